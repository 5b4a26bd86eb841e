/* Finding each switch's place in the torus that a file describes. */
#pragma once

#include "route/graph.h"

/* Sets the places, rings and axes of `lanes`. Switches that `earlier`, which may be NULL, placed in
 * its snapshot stay where they were, so that losing a seed changes nothing. Returns NULL, or else
 * why the fabric is not that torus. */
const char *places_find(Lanes *lanes, const Graph *graph, const TorusFile *torus,
                        const Lanes *earlier, const Snapshot *earlier_snap);

/* One step in a direction; false at the edge of a mesh. */
bool place_step(Place *place, const TorusFile *torus, unsigned direction);
/* The direction in which `to` is next to `from`, or N_DIRECTIONS. */
unsigned place_direction(Place from, Place to, const TorusFile *torus);

static inline size_t place_index(Place place, const TorusFile *torus)
{
    return ((size_t)place.at[0] * torus->length[1] + place.at[1]) * torus->length[2] + place.at[2];
}

static inline size_t torus_size(const TorusFile *torus)
{
    return (size_t)torus->length[0] * torus->length[1] * torus->length[2];
}
