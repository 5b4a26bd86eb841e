/* The verifier's graph of dependencies: a node for each lane of each channel, and an edge for each
 * turn, a pair of them that some packet takes one after the other. A cycle in it is a credit loop.
 */
#pragma once

#include "route/routing.h"

typedef struct {
    const Snapshot *snap; /* this and the next are valid only while a routing is being verified */
    const Lanes *lanes;
    size_t n_switches, n_channels, n_nodes;
    unsigned n_lanes;
    /* A turn's bit is the next port times this, plus the next lane if the ports do not fix that. */
    unsigned bits_per_port;
    size_t n_words;    /* in a set of turns; a power of two */
    PortId *first;     /* by switch, its port 0; one more marks the end */
    Switch *beyond;    /* by channel: the next switch, if it is a trunk that carries traffic */
    uint8_t *lanes_on; /* by channel */
    uint64_t *taken;   /* by node: the set of turns that its packets take there */
} Turns;

/* With no turn yet. */
void turns_init(Turns *turns, const Snapshot *snap, const Lanes *lanes);
void turns_clear(Turns *turns);

static inline size_t turns_set_bytes(const Turns *turns)
{
    return turns->n_nodes * turns->n_words * sizeof *turns->taken;
}

static inline uint64_t *turns_new_sets(const Turns *turns)
{
    return g_malloc0(turns_set_bytes(turns) + 1);
}

/* A port past the end of the set is a fault that its own switch's check reports. */
static inline void turns_add(uint64_t *taken, size_t n_words, size_t node, size_t bit)
{
    taken[node * n_words + (bit / 64 & (n_words - 1))] |= UINT64_C(1) << bit % 64;
}

/* Under lanes by port: the node of the trunk `out` for packets that came by the trunk `in`. */
static inline size_t turns_node_after(const Turns *turns, PortId in, PortId out)
{
    unsigned arrival = turns->snap->ports[in].peer - turns->first[turns->beyond[in]];
    return (size_t)out * turns->n_lanes + lane_of_transit(turns->lanes_on[out], arrival);
}

/* For a packet of this SL that comes in by the port `in`, and leaves by one trunk and then another.
 */
void turns_add_passage(const Turns *turns, uint64_t *taken, PortId in, PortId out, PortId next,
                       unsigned sl);

/* A packet may enter a multicast tree anywhere, so each pair of its links at a switch is a turn. */
void turns_add_tree(Turns *turns, const uint8_t *tree_port);

/* How many nodes lie on a cycle or wait for one. */
size_t turns_count_blocked(const Turns *turns);
