/* Numbering the directions of a grid, so that routes can go axis by axis. Such routes make few
 * waits, and no cycle but round a ring. Each result is for the caller to free. */
#pragma once

#include "route/graph.h"

/* By channel, as dor has it: a port's place in `port_order`, which may be NULL, and else its
 * number. Parallel trunks share the lowest. */
uint8_t *axes_by_port(const Graph *graph, const GuidList *port_order);

/* By channel, from the cables alone, for a torus, a mesh or a hypercube, even with some of them
 * missing. NULL for any other fabric. */
uint8_t *axes_by_squares(const Graph *graph);
