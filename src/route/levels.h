#pragma once

#include "route/graph.h"

/* Finds a fat tree's levels from where its hosts are: 0 for a leaf, and for any other switch its
 * distance from the nearest leaf. UNREACHED marks one that is not served. The caller frees it. */
uint16_t *levels_find(const Graph *graph);

/* The same with the top switches given; a host's GUID stands for its switch. NULL if the list is
 * NULL or names no switch that is served. */
uint16_t *levels_from_roots(const Graph *graph, const GuidList *roots);
