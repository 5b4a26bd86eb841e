/* Following tables in which nothing is trusted. One thread uses a trace at a time. */
#pragma once

#include "plan/plan.h"
#include "route/column.h"

/* As graph_init, but without the hosts that are away, for whom the router keeps routes. */
void graph_init_present(Graph *graph, const Plan *plan);

typedef struct {
    Column column;
    Block *entries; /* by switch; the caller gathers the LID's block here */
} Trace;

void trace_init(Trace *trace, const Graph *graph);
void trace_clear(Trace *trace);

/* Settles the switches that deliver the LID: none, if its last hop is wrong. */
void trace_follow(Trace *trace, size_t lid, Exit exit);

/* By pairs of switches, the trunks on a shortest path, up to DISTANCE_NONE. The caller frees it. */
enum { DISTANCE_NONE = UINT8_MAX };
uint8_t *distances_find(const Graph *graph);
