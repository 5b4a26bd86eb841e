/* The switches of a snapshot and the trunks between them, as the flat arrays that routing reads.
 * A channel, one direction of a trunk, goes by the PortId that it leaves from. */
#pragma once

#include "route/routing.h"

typedef enum { HOST_COMPUTE, HOST_IO, HOST_OTHER, N_HOST_KINDS } HostKind;

typedef struct {
    const Snapshot *snap;
    uint32_t n_switches, n_served, n_channels;
    PortId *first;           /* by switch, its port 0; one more marks the end */
    Switch *peer;            /* by channel; NO_SWITCH where routes may not go */
    uint16_t *slowness;      /* by channel, in inverse proportion to its rate */
    uint32_t *hosts;         /* by switch */
    uint32_t *compute_hosts; /* by switch: those that make it a leaf */
    uint8_t *host_kind;      /* by a switch port's id */
    bool *is_host_lid;
} Graph;

enum { SLOWNESS_OF_FASTEST = 16 };

/* Takes every trunk that carries traffic, and counts hosts by the routing's exits. */
void graph_init(Graph *graph, const Snapshot *snap, const Routing *routing);
void graph_clear(Graph *graph);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Graph, graph_clear)

/* Tells the kinds of hosts apart, and makes channels with a hop weight so much slower. */
void graph_apply_options(Graph *graph, const Routing *routing, const RouteOptions *options);
/* The switch port at which a listed port or node is, or NO_ID. */
PortId graph_listed_exit(const Graph *graph, Guid guid);

/* Takes out the resting and drained trunks, but for those without which something is cut off.
 * Leaves, the switches of level 0, get all of theirs back then; other switches get one. */
void graph_avoid_links(Graph *graph, const uint16_t *level);

/* Hops from the nearest switch that has 0 on entry; all others must have UNREACHED. */
enum { UNREACHED = UINT16_MAX };
void graph_spread_distances(const Graph *graph, uint16_t *distance);

void graph_distances_from(const Graph *graph, Switch from, uint16_t *distance);

/* Picks about 32 of a count, unevenly so as not to fall in step with the cabling. */
static inline bool is_sampled(size_t nth, size_t count)
{
    return (uint32_t)(nth * UINT32_C(0x9E3779B9)) * (uint64_t)count >> 32 < 32;
}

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

/* NO_SWITCH unless the port, which need not exist, is a trunk. */
static inline Switch graph_peer_by_port(const Graph *graph, size_t s, uint8_t port)
{
    PortId channel = graph->first[s] + port;
    return channel < graph->first[s + 1] ? graph->peer[channel] : NO_SWITCH;
}

/* A load as the fastest channel would feel it, small enough to square and sum. */
static inline uint64_t channel_use(const Graph *graph, PortId channel, int64_t load)
{
    enum { HIGHEST_USE = 1 << 25 };
    int64_t use = load * graph->slowness[channel] / SLOWNESS_OF_FASTEST;
    return (uint64_t)CLAMP(use, 0, HIGHEST_USE);
}

uint64_t graph_highest_use(const Graph *graph, const int64_t *loads);
