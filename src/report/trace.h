/* Follows one LID through every switch's table, in a step for each switch. It trusts nothing in the
 * tables. One thread uses a column at a time. */
#pragma once

#include "route/graph.h"

enum { HOPS_LOST = UINT16_MAX };

typedef struct {
    const Graph *graph;
    Block *entries;  /* by switch; the caller gathers the LID's block here */
    uint16_t *hops;  /* by switch: the trunks that a packet crosses from there, or HOPS_LOST */
    PortId *channel; /* by switch: where it leaves */
    Switch *order;   /* the switches that deliver it, each after the next on its way */
    uint32_t n_delivering;
} Trace;

void trace_init(Trace *column, const Graph *graph);
void trace_clear(Trace *column);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trace, trace_clear)

void trace_follow(Trace *column, size_t lid, Exit exit);

/* Where a switch's entry leads; a port that it lacks leads to its port 0, and so to no switch. */
static inline PortId channel_of_entry(const Graph *graph, size_t s, uint8_t entry)
{
    PortId channel = graph->first[s] + entry;
    return channel < graph->first[s + 1] ? channel : graph->first[s];
}

/* By pairs of switches, the trunks on a shortest path, up to DISTANCE_NONE. The caller frees it. */
enum { DISTANCE_NONE = UINT8_MAX };
uint8_t *distances_find(const Graph *graph);
