/* Every switch's forwarding table for one snapshot. Never changes once verified. */
#pragma once

#include "fabric/addresses.h"

/* A switch's NodeId, in the width that the hot loops want. */
typedef uint16_t Switch;
#define NO_SWITCH UINT16_MAX

/* The switch port by which a LID's packets leave the fabric. */
typedef struct {
    Switch at; /* NO_SWITCH: every switch drops them */
    uint8_t port;
} Exit;

typedef struct {
    uint32_t n_switches;
    uint32_t n_lids;  /* the length of a table: whole blocks */
    uint8_t *entries; /* a row for each switch; a block is a cache line */
    Exit *exits;      /* by LID; a host that is away keeps its exit, so that its return is free */
    /* A spanning tree whose every turn is safe beside the tables; multicast prunes it. By switch,
     * the port that leads to its parent, and 0 at the root. */
    uint8_t *tree_port;
    int64_t *loads; /* by a switch's PortId: the pairs of a source host and a host LID that leave by
                       it */
    uint64_t busiest_link;
    uint32_t n_levels;
    bool has_new_trunks; /* that no earlier routing could use */
} Routing;

Routing *routing_new(uint32_t n_switches, Lid top);
void routing_free(Routing *routing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Routing, routing_free)

static inline uint8_t *routing_row(const Routing *routing, size_t s)
{
    return routing->entries + s * routing->n_lids;
}

/* One block of every switch's table, gathered so that following a path misses no cache. */
typedef uint8_t Block[LFT_BLOCK_SIZE];
void routing_gather(const Routing *routing, size_t block, Block *out);

/* Zeroed memory on huge pages, for the arrays that grow with the square of the fabric. */
void *matrix_new(size_t bytes);
void matrix_free(void *matrix, size_t bytes);
