/* The graph engine: routes for any topology, whose waits have no cycle on the routing's lanes. It
 * also completes and mends tables from elsewhere. */
#pragma once

#include "route/hosts.h"
#include "route/waits.h"

typedef struct {
    const Graph *graph;
    Routing *routing;    /* with its exits and lanes; it gets tables, a tree and loads */
    Waits *waits;        /* afterwards, those of the tables and the tree, and perhaps more */
    const uint8_t *axis; /* by channel, or NULL: routes take the lowest axis first if they can */
    bool met_a_cycle;    /* set if the tables to be mended had one by themselves */
} Weave;

/* `order` has the host LIDs. */
void weave_afresh(Weave *weave, const HostOrder *order);

typedef enum {
    KEEP_ALL,         /* every entry whose path is whole */
    KEEP_HOST_ROUTES, /* those of them that host traffic passes, and the others where it can */
    KEEP_WHAT_IT_CAN, /* the busiest first; this never fails */
} Keeping;

/* Starts from `tables`, by switch, and tries each way of keeping them up to `last_resort`, with
 * each of the trees in the list, which NULL ends. Returns false if none of that leaves the waits
 * without a cycle. A switch that finds no other way may still force some entries to move. */
bool weave_mend(Weave *weave, const OldTable *tables, const uint8_t *const *trees,
                Keeping last_resort, Keeping *kept);
