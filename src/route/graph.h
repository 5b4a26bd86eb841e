/* The switches of a snapshot and the trunks between them, as the flat arrays that routing reads.
 * A channel, one direction of a trunk, goes by the PortId that it leaves from. */
#pragma once

#include "route/routing.h"

typedef struct {
    const Snapshot *snap;
    uint32_t n_switches, n_channels;
    PortId *first;      /* by switch, its port 0; one more marks the end */
    Switch *peer;       /* by channel; NO_SWITCH where routes may not go */
    uint16_t *slowness; /* by channel, in inverse proportion to its rate */
    uint32_t *hosts;    /* by switch */
    bool *is_host_lid;
} Graph;

enum { SLOWNESS_OF_FASTEST = 16 };

/* Takes every trunk that carries traffic, and counts hosts by the routing's exits. */
void graph_init(Graph *graph, const Snapshot *snap, const Routing *routing);
void graph_clear(Graph *graph);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Graph, graph_clear)

/* Takes out the resting and drained trunks, but for those without which something is cut off.
 * Leaves, the switches of level 0, get all of theirs back then; other switches get one. */
void graph_avoid_links(Graph *graph, const uint16_t *level);

/* Hops from the nearest switch that has 0 on entry; all others must have UNREACHED. */
enum { UNREACHED = UINT16_MAX };
void graph_spread_distances(const Graph *graph, uint16_t *distance);

#define for_each_trunk(channel, graph, s)                                                          \
    for (PortId(channel) = (graph)->first[s] + 1; (channel) < (graph)->first[(s) + 1];             \
         (channel)++)                                                                              \
        if ((graph)->peer[channel] != NO_SWITCH)

static inline uint8_t channel_port(const Graph *graph, size_t s, PortId channel)
{
    return (uint8_t)(channel - graph->first[s]);
}

static inline PortId channel_reverse(const Graph *graph, PortId channel)
{
    return graph->snap->ports[channel].peer;
}

static inline bool graph_serves(const Graph *graph, size_t s)
{
    return graph->snap->ports[graph->first[s]].served;
}
