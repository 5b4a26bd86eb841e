#include "route/graph.h"

#include <string.h>

static void read_trunks(Graph *graph)
{
    const Snapshot *snap = graph->snap;
    uint32_t fastest = 0;
    for (PortId channel = 0; channel < graph->n_channels; channel++) {
        const Port *port = &snap->ports[channel], *far = port_peer(snap, port);
        bool trunk = port_carries(port) && port_is_trunk(snap, port);
        graph->peer[channel] = trunk ? (Switch)far->node : NO_SWITCH;
        if (trunk)
            fastest = MAX(fastest, link_rate_mbps(port->rate));
    }
    for (PortId channel = 0; channel < graph->n_channels; channel++)
        if (graph->peer[channel] != NO_SWITCH)
            graph->slowness[channel] = (uint16_t)(SLOWNESS_OF_FASTEST * fastest /
                                                  link_rate_mbps(snap->ports[channel].rate));
}

static void count_hosts(Graph *graph, const Routing *routing)
{
    g_autofree bool *counted = g_new0(bool, graph->n_channels + 1);
    memset(graph->hosts, 0, graph->n_switches * sizeof *graph->hosts);
    memset(graph->compute_hosts, 0, graph->n_switches * sizeof *graph->compute_hosts);
    for (uint32_t lid = 0; lid < routing->n_lids; lid++) {
        Exit exit = routing->exits[lid];
        graph->is_host_lid[lid] = exit.at != NO_SWITCH && exit.port != 0;
        if (graph->is_host_lid[lid] && !counted[graph->first[exit.at] + exit.port]) {
            counted[graph->first[exit.at] + exit.port] = true;
            graph->hosts[exit.at]++;
            graph->compute_hosts[exit.at] +=
                graph->host_kind[graph->first[exit.at] + exit.port] == HOST_COMPUTE;
        }
    }
}

void graph_init(Graph *graph, const Snapshot *snap, const Routing *routing)
{
    uint32_t n = snap->n_switches;
    uint32_t n_channels = n < snap->n_nodes ? snap->nodes[n].port_0 : snap->n_ports;
    *graph = (Graph){.snap = snap,
                     .n_switches = n,
                     .n_channels = n_channels,
                     .first = g_new(PortId, n + 1),
                     .peer = g_new(Switch, n_channels + 1),
                     .slowness = g_new0(uint16_t, n_channels + 1),
                     .hosts = g_new(uint32_t, n + 1),
                     .compute_hosts = g_new(uint32_t, n + 1),
                     .host_kind = g_new0(uint8_t, n_channels + 1),
                     .is_host_lid = g_new(bool, routing->n_lids)};
    for (uint32_t s = 0; s < n; s++) {
        graph->first[s] = snap->nodes[s].port_0;
        graph->n_served += graph_serves(graph, s);
    }
    graph->first[n] = n_channels;
    read_trunks(graph);
    count_hosts(graph, routing);
}

void graph_clear(Graph *graph)
{
    g_free(graph->first);
    g_free(graph->peer);
    g_free(graph->slowness);
    g_free(graph->hosts);
    g_free(graph->compute_hosts);
    g_free(graph->host_kind);
    g_free(graph->is_host_lid);
}

PortId graph_listed_exit(const Graph *graph, Guid guid)
{
    const Port *port = snapshot_find_listed(graph->snap, guid);
    const Port *exit = port && port->served ? port_exit(graph->snap, port) : NULL;
    return exit ? (PortId)(exit - graph->snap->ports) : NO_ID;
}

static void mark_hosts(Graph *graph, const GuidList *list, HostKind kind)
{
    for_each_listed (line, list) {
        PortId exit = graph_listed_exit(graph, line->guid);
        if (exit != NO_ID)
            graph->host_kind[exit] = (uint8_t)kind;
    }
}

void graph_apply_options(Graph *graph, const Routing *routing, const RouteOptions *options)
{
    for_each_listed (line, options->hop_weights) {
        const uint8_t *numbers = options->hop_weights->numbers->data + line->first_number;
        Switch s = switch_with_guid(graph->snap, line->guid);
        if (s == NO_SWITCH || graph_peer_by_port(graph, s, numbers[0]) == NO_SWITCH)
            continue;
        uint16_t *slowness = &graph->slowness[graph->first[s] + numbers[0]];
        *slowness = (uint16_t)MIN(*slowness * MAX(numbers[1], 1), UINT16_MAX);
    }
    /* The port of a host that is away counts as a compute host's, so that its leaf stays one. */
    for (PortId exit = 0; options->compute && exit < graph->n_channels; exit++)
        if (graph->snap->ports[exit].peer != NO_ID)
            graph->host_kind[exit] = HOST_OTHER;
    mark_hosts(graph, options->compute, HOST_COMPUTE);
    mark_hosts(graph, options->io, HOST_IO);
    if (options->compute || options->io)
        count_hosts(graph, routing);
}

uint64_t graph_highest_use(const Graph *graph, const int64_t *loads)
{
    uint64_t highest = 0;
    for (PortId channel = 0; channel < graph->n_channels; channel++)
        highest = MAX(highest, channel_use(graph, channel, loads[channel]));
    return highest;
}

void graph_distances_from(const Graph *graph, Switch from, uint16_t *distance)
{
    memset(distance, 0xFF, graph->n_switches * sizeof *distance);
    distance[from] = 0;
    graph_spread_distances(graph, distance);
}

void graph_spread_distances(const Graph *graph, uint16_t *distance)
{
    g_autofree Switch *queue = g_new(Switch, graph->n_switches + 1);
    size_t n_queued = 0;
    for (Switch s = 0; s < graph->n_switches; s++)
        if (distance[s] == 0)
            queue[n_queued++] = s;
    for (size_t i = 0; i < n_queued; i++) {
        for_each_trunk (channel, graph, queue[i]) {
            Switch next = graph->peer[channel];
            if (distance[next] == UNREACHED) {
                distance[next] = (uint16_t)(distance[queue[i]] + 1);
                queue[n_queued++] = next;
            }
        }
    }
}

/* Which switches the trunks taken so far join, as a union-find forest. */
typedef struct {
    Graph *graph;
    Switch *leader;
    GArray *avoided; /* channels, one for each trunk */
} Islands;

static Switch island_of(Islands *islands, NodeId s)
{
    while (islands->leader[s] != s)
        s = islands->leader[s] = islands->leader[islands->leader[s]];
    return (Switch)s;
}

static void take(Islands *islands, PortId channel)
{
    const Port *near = &islands->graph->snap->ports[channel];
    const Port *far = port_peer(islands->graph->snap, near);
    islands->graph->peer[channel] = (Switch)far->node;
    islands->graph->peer[near->peer] = (Switch)near->node;
    islands->leader[island_of(islands, near->node)] = island_of(islands, far->node);
}

static bool bridges(Islands *islands, PortId channel, LinkUse use)
{
    const Port *near = &islands->graph->snap->ports[channel];
    const Port *far = port_peer(islands->graph->snap, near);
    return near->use == use && island_of(islands, near->node) != island_of(islands, far->node);
}

static bool leaves_are_apart(Islands *islands, const uint16_t *level)
{
    NodeId first = NO_ID;
    for (NodeId s = 0; s < islands->graph->n_switches; s++) {
        if (level[s] == 0 && first == NO_ID)
            first = s;
        if (level[s] == 0 && island_of(islands, s) != island_of(islands, first))
            return true;
    }
    return false;
}

static void take_every_bridge(Islands *islands, LinkUse use)
{
    g_autoptr(GArray) chosen = g_array_new(FALSE, FALSE, sizeof(PortId));
    for (size_t i = 0; i < islands->avoided->len; i++)
        if (bridges(islands, g_array_index(islands->avoided, PortId, i), use))
            g_array_append_val(chosen, g_array_index(islands->avoided, PortId, i));
    for (size_t i = 0; i < chosen->len; i++)
        take(islands, g_array_index(chosen, PortId, i));
}

static void take_fewest_bridges(Islands *islands, LinkUse use)
{
    for (size_t i = 0; i < islands->avoided->len; i++)
        if (bridges(islands, g_array_index(islands->avoided, PortId, i), use))
            take(islands, g_array_index(islands->avoided, PortId, i));
}

void graph_avoid_links(Graph *graph, const uint16_t *level)
{
    g_autofree Switch *leader = g_new(Switch, graph->n_switches + 1);
    g_autoptr(GArray) avoided = g_array_new(FALSE, FALSE, sizeof(PortId));
    Islands islands = {graph, leader, avoided};
    for (size_t s = 0; s < graph->n_switches; s++)
        leader[s] = (Switch)s;

    for (PortId channel = 0; channel < graph->n_channels; channel++) {
        const Port *port = &graph->snap->ports[channel];
        if (graph->peer[channel] == NO_SWITCH || port->peer < channel)
            continue;
        if (port->use == LINK_IN_USE) {
            take(&islands, channel);
        } else {
            g_array_append_val(avoided, channel);
            graph->peer[channel] = graph->peer[port->peer] = NO_SWITCH;
        }
    }
    for (LinkUse use = LINK_RESTING; use <= LINK_DRAINED; use++)
        if (leaves_are_apart(&islands, level))
            take_every_bridge(&islands, use);
    for (LinkUse use = LINK_RESTING; use <= LINK_DRAINED; use++)
        take_fewest_bridges(&islands, use);
}
