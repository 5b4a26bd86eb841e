/* Every switch's forwarding table for one snapshot. Never changes once verified. */
#pragma once

#include "fabric/addresses.h"
#include "route/options.h"
#include "route/table.h"

/* A switch's NodeId, in the width that the hot loops want. */
typedef uint16_t Switch;
#define NO_SWITCH UINT16_MAX

static inline Switch switch_with_guid(const Snapshot *snap, Guid guid)
{
    const Node *node = snapshot_find_node(snap, guid);
    return node && node->type == NODE_SWITCH ? (Switch)(node - snap->nodes) : NO_SWITCH;
}

/* The 64-bit words that hold a set of any switch's ports; a power of two. */
size_t port_set_size(const Snapshot *snap);

/* The switch port by which a LID's packets leave the fabric. */
typedef struct {
    Switch at; /* NO_SWITCH: every switch drops them */
    uint8_t port;
} Exit;

/* What became of the tables that a router's first routing found on the switches. */
typedef struct {
    bool was_tried;
    const char *flaw; /* NULL, or what was wrong with them, such as "a credit loop" */
    /* Entries that led somewhere and were changed: those that host traffic passed, and the rest. */
    uint64_t n_host_moved, n_other_moved;
} Adoption;

typedef struct {
    uint32_t n_switches;
    uint32_t n_lids; /* the length of every table */
    Table **tables;
    Exit *exits; /* by LID; a host that is away keeps its exit, so that its return is free */
    /* A spanning tree whose every turn is safe beside the tables; multicast prunes it. By switch,
     * the port that leads to its parent, and 0 at the root. */
    uint8_t *tree_port;
    /* By a switch port's id: the pairs of a source host and a host LID that leave by that trunk. */
    int64_t *loads;
    uint64_t busiest_link;
    Engine engine; /* never ENGINE_AUTO */
    char *reason;  /* why that one, as a clause to follow its name */
    /* Sentences for the log, on what the router had to do beyond the usual; often none. */
    GPtrArray *notes;
    Adoption adoption;
    Lanes lanes;
    uint32_t n_levels; /* 0 unless it is a tree */
    uint16_t *levels;  /* by switch, 0 for a leaf; NULL unless it is a tree */
    /* The first LID of each host port, in the order in which ranks are best placed. */
    Lid *host_order;
    uint32_t n_ordered_hosts;
    /* By channel and lane, the set of ports that its packets may take next: all that the verifier
     * found, and no cycle. NULL on a torus's lanes. */
    uint64_t *turns;
    size_t n_rebalanced; /* entries, of the request's most_moves */
    bool has_grown; /* by trunks that no earlier routing could use, or by many switches' hosts */
} Routing;

/* With no tables yet, and no LID routed. */
Routing *routing_new(uint32_t n_switches, Lid top);
Routing *routing_ref(Routing *routing);
void routing_unref(Routing *routing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Routing, routing_unref)

static inline uint8_t *routing_row(const Routing *routing, size_t s)
{
    return routing->tables[s]->entries;
}

/* Back to no tables and no loads. */
void routing_drop_tables(Routing *routing);
/* A routing of nothing but the same tables. */
Routing *routing_share_tables(const Routing *routing);
/* Each is for the caller to free: the tables by switch, borrowed; and by LID, whether some entry
 * that `old` has is different here. */
OldTable *routing_as_old(const Routing *routing);
bool *routing_changed_lids(const Routing *routing, const OldTable *old);

bool routing_has_same_exits(const Routing *a, const Routing *b);

/* One block of every switch's table, gathered so that following a path misses no cache. */
typedef uint8_t Block[LFT_BLOCK_SIZE];
void routing_gather(const Routing *routing, size_t block, Block *out);

/* The lanes in which two blocks differ. */
uint64_t block_difference(const uint8_t *a, const uint8_t *b);
