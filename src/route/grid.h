/* The grid engine on a torus or mesh whose switches have places: axis by axis, the shorter way
 * round. A ring that is cut once is taken the other way, and a route that would turn at a dead
 * switch turns one hop early. */
#pragma once

#include "route/hosts.h"

/* Gives the routing tables, a tree and loads. Among parallel trunks an entry keeps its port in the
 * first of `old`, a list of arrays by switch that NULL ends, that has one. Returns false if the
 * faults are beyond these rules. */
bool grid_route(Routing *routing, const Graph *graph, const RouteOptions *options,
                const OldTable *const *old);
