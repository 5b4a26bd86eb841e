/* The graph engine's spanning tree. All its routes are admitted, in both directions, so multicast
 * may use it, and so may any switch that finds no other way. A tree is an array, by switch, of the
 * port that leads to its parent, with 0 at the root. */
#pragma once

#include "route/waits.h"

/* A tree of shortest paths from the first switch, so that faults change little of it. With `axis`,
 * by channel, they follow the lowest axis first. The caller frees it. */
uint8_t *escape_propose(const Graph *graph, const uint8_t *axis);

/* Grows a tree whose routes `waits` admits, with as many trunks of `wanted` as it can. Returns
 * false if some switch cannot be joined, which never happens to empty waits. */
bool escape_grow(uint8_t *tree, const uint8_t *wanted, Waits *waits);

/* Sets the ports, by switch, along the tree's path between two switches. */
void escape_pin(const uint8_t *tree, const Graph *graph, Switch from, Switch to, uint8_t *ports);
