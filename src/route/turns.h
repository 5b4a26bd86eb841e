/* The verifier's graph of dependencies: a node for each channel, and an edge for each turn, a pair
 * of channels that some packet takes one after the other. A cycle in it is a credit loop. */
#pragma once

#include "route/routing.h"

typedef struct {
    size_t n_switches, n_channels;
    size_t n_words;  /* in a set of ports; a power of two */
    PortId *first;   /* by switch, its port 0; one more marks the end */
    Switch *beyond;  /* by channel: the next switch, if it is a trunk that carries traffic */
    uint64_t *taken; /* by channel: the set of ports that its packets take there */
} Turns;

/* With no turn yet. */
void turns_init(Turns *turns, const Snapshot *snap);
void turns_clear(Turns *turns);

static inline uint64_t *turns_new_sets(const Turns *turns)
{
    return g_new0(uint64_t, turns->n_channels * turns->n_words + 1);
}

/* A port past the end of the set is a fault that its own switch's check reports. */
static inline void turns_add(uint64_t *taken, size_t n_words, size_t channel, size_t next_port)
{
    taken[channel * n_words + (next_port / 64 & (n_words - 1))] |= UINT64_C(1) << next_port % 64;
}

/* A packet may enter a multicast tree anywhere, so each pair of its links at a switch is a turn. */
void turns_add_tree(Turns *turns, const Snapshot *snap, const uint8_t *tree_port);

/* How many channels lie on a cycle or wait for one. */
size_t turns_count_blocked(const Turns *turns);
