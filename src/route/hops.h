/* The tree engine's rule: which next hops each switch may use towards each other switch. Any mix
 * of allowed hops is free of credit loops, so the rest of routing is only about balance. */
#pragma once

#include "route/shape.h"

/* How work is split and which instructions do it. No choice here changes a result. */
typedef struct {
    unsigned n_threads;
    bool baseline_instructions;
} Machine;

typedef enum {
    WAY_DOWN,
    WAY_UP,         /* and then down */
    WAY_UP_NO_SIDE, /* the same, at a leaf through which others' packets pass */
    WAY_TO_HUB,     /* no way leads up and then down, so on to an earlier switch */
    N_WAYS,
} Way;

/* Hops times four, plus the Way. */
typedef int16_t Cost;

typedef struct {
    const Graph *graph;
    const Shape *shape;
    Machine machine;
    size_t stride; /* destination switches, in whole tiles */
    Cost *costs;   /* by tile of destinations, then by switch */
    /* By Way and switch, where its neighbours by that way begin in `neighbours`. */
    uint32_t *first_neighbour[N_WAYS];
    Switch *neighbours;
    bool *pinned; /* by destination: the hub has no way to it but down the spanning tree */
} Hops;

void hops_init(Hops *hops, const Graph *graph, const Shape *shape, Machine machine);
void hops_clear(Hops *hops);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Hops, hops_clear)

/* Destinations are taken a tile at a time, in loops that the compiler turns into vector code. */
enum { TILE = 128 };

static inline Cost *hops_costs_at(const Hops *hops, size_t from, size_t to)
{
    return hops->costs + (to / TILE * hops->graph->n_switches + from) * TILE + to % TILE;
}

static inline Cost hops_cost(const Hops *hops, size_t from, size_t to)
{
    return *hops_costs_at(hops, from, to);
}

static inline Way hops_way(const Hops *hops, size_t from, size_t to)
{
    return hops_cost(hops, from, to) % N_WAYS;
}

/* A set of ports takes this many 64-bit words. */
enum { MAX_SET_WORDS = 4 };
static inline size_t port_set_words(const Graph *graph, size_t s)
{
    return (graph->first[s + 1] - graph->first[s] + 63) / 64;
}

/* The ports allowed at `from`, as a set for each destination switch in turn. */
void hops_allowed_sets(const Hops *hops, Switch from, uint64_t *sets);
/* The ports allowed at `from` for one destination; returns their count. */
size_t hops_allowed_ports(const Hops *hops, Switch from, Switch to, uint8_t *ports);

/* For two rules over the same switches: a row of `stride` bits for each switch, set for the
 * destinations whose allowed ports there may differ. The caller frees it. */
uint64_t *hops_compare(const Hops *a, const Hops *b);
