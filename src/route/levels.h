#pragma once

#include "route/graph.h"

/* Finds a fat tree's levels from where its hosts are: 0 for a leaf, and for any other switch its
 * distance from the nearest leaf. UNREACHED marks one that is not served. The caller frees it. */
uint16_t *levels_find(const Graph *graph);
