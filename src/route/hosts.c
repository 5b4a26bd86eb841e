#include "route/hosts.h"

typedef struct {
    HostOrder *order;
    Routing *routing;
    const Graph *graph;
    Lid *first_lid; /* by switch port, until it is taken */
    Lid *next_lid;
} Lister;

static void take_port(Lister *lister, PortId exit, HostKind kind)
{
    Lid first = lister->first_lid[exit];
    if (first == LID_NONE || lister->graph->host_kind[exit] != kind)
        return;
    if (port_carries(&lister->graph->snap->ports[exit]))
        lister->routing->host_order[lister->routing->n_ordered_hosts++] = first;
    for (Lid lid = first; lid != LID_NONE; lid = lister->next_lid[lid])
        lister->order->lids[lister->order->count++] = lid;
    lister->first_lid[exit] = LID_NONE;
}

void host_order_init(HostOrder *order, Routing *routing, const Graph *graph, const Switch *switches,
                     const RouteOptions *options)
{
    *order = (HostOrder){.lids = g_new(Lid, routing->n_lids)};
    routing->host_order = g_renew(Lid, routing->host_order, routing->n_lids);
    routing->n_ordered_hosts = 0;
    g_autofree Lid *first_lid = g_new0(Lid, graph->n_channels);
    g_autofree Lid *next_lid = g_new(Lid, routing->n_lids);
    Lister lister = {order, routing, graph, first_lid, next_lid};
    for (size_t lid = routing->n_lids; lid-- > 1;) {
        if (!graph->is_host_lid[lid])
            continue;
        PortId exit = graph->first[routing->exits[lid].at] + routing->exits[lid].port;
        next_lid[lid] = first_lid[exit];
        first_lid[exit] = (Lid)lid;
    }
    for (HostKind kind = HOST_COMPUTE; kind < N_HOST_KINDS; kind++) {
        for_each_listed (line, options->order) {
            PortId exit = graph_listed_exit(graph, line->guid);
            if (exit != NO_ID)
                take_port(&lister, exit, kind);
        }
        for (size_t i = 0; i < graph->n_served; i++)
            for (PortId exit = graph->first[switches[i]]; exit < graph->first[switches[i] + 1];
                 exit++)
                take_port(&lister, exit, kind);
        order->first[kind + 1] = order->count;
    }
}

void host_order_clear(HostOrder *order)
{
    g_free(order->lids);
}

Switch *switches_depth_first(const Graph *graph, const uint16_t *level)
{
    Switch *order = g_new(Switch, graph->n_switches);
    g_autofree Switch *stack = g_new(Switch, graph->n_switches);
    g_autofree bool *is_seen = g_new0(bool, graph->n_switches);
    size_t count = 0;
    unsigned top = 0;
    for (size_t s = 0; level && s < graph->n_switches; s++)
        top = graph_serves(graph, s) ? MAX(top, level[s]) : top;
    for (top++; top-- > 0;) {
        for (Switch start = 0; start < graph->n_switches; start++) {
            if (is_seen[start] || !graph_serves(graph, start) || (level && level[start] != top))
                continue;
            is_seen[stack[0] = start] = true;
            for (size_t height = 1; height > 0;) {
                Switch s = order[count++] = stack[--height];
                for_each_trunk (channel, graph, s) {
                    Switch next = graph->peer[channel];
                    if (!is_seen[next] && (!level || level[next] < level[s]))
                        is_seen[stack[height++] = next] = true;
                }
            }
        }
    }
    return order;
}
