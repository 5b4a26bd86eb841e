#include "route/column.h"

#include <string.h>

#include "route/chooser.h"

enum { LEADS_NOWHERE = UNREACHED - 1 };

void column_init(Column *column, const Graph *graph)
{
    size_t n = graph->n_switches;
    *column = (Column){.graph = graph,
                       .ports = g_new0(uint8_t, n),
                       .depth = g_new(uint16_t, n),
                       .out = g_new(PortId, n),
                       .flow = g_new(uint32_t, n),
                       .order = g_new(Switch, n),
                       .chain = g_new(Switch, n)};
}

void column_clear(Column *column)
{
    g_free(column->ports);
    g_free(column->depth);
    g_free(column->out);
    g_free(column->flow);
    g_free(column->order);
    g_free(column->chain);
}

void column_read(Column *column, const Routing *routing, size_t lid)
{
    uint8_t *restrict ports = column->ports;
    for (size_t s = 0, n = routing->n_switches; s < n; s++)
        ports[s] = routing_row(routing, s)[lid];
}

void column_read_old(Column *column, const OldTable *tables, size_t lid)
{
    for (size_t s = 0; s < column->graph->n_switches; s++)
        column->ports[s] = old_entry(&tables[s], lid);
}

void column_begin(Column *column, Switch to)
{
    memset(column->depth, 0xFF, column->graph->n_switches * sizeof *column->depth);
    column->to = column->order[0] = to;
    column->n_settled = 1;
    column->goes_round = false;
    column->depth[to] = 0;
    column->out[to] = NO_ID;
}

void column_unsettle(Column *column, Switch s)
{
    size_t at = --column->n_settled;
    while (column->order[at] != s)
        at--;
    memmove(column->order + at, column->order + at + 1, (column->n_settled - at) * sizeof(Switch));
    column->depth[s] = UNREACHED;
}

/* Each chain of unsettled switches is marked on the way down, which also ends a forwarding loop,
 * and settled on the way back. */
void column_follow(Column *column, const uint8_t *ports, Waits *waits)
{
    const Graph *graph = column->graph;
    uint16_t *depth = column->depth;
    for (Switch start = 0; start < graph->n_switches; start++) {
        if (column->hosts_only && !graph->hosts[start])
            continue;
        size_t length = 0;
        Switch s = start;
        while (s != NO_SWITCH && depth[s] == UNREACHED) {
            depth[column->chain[length++] = s] = LEADS_NOWHERE;
            s = graph_peer_by_port(graph, s, ports[s]);
        }
        if (s == NO_SWITCH || depth[s] == LEADS_NOWHERE) {
            while (length-- > 0)
                column->goes_round |= column->chain[length] == s;
            continue;
        }
        while (length-- > 0) {
            s = column->chain[length];
            PortId channel = graph->first[s] + ports[s];
            if (waits && !column_admit(column, waits, channel))
                break;
            column_settle(column, s, channel);
        }
    }
    for (size_t s = 0; column->n_settled < graph->n_switches && s < graph->n_switches; s++)
        depth[s] = depth[s] == LEADS_NOWHERE ? UNREACHED : depth[s];
}

void column_count_flows(Column *column, bool is_host_lid)
{
    const Graph *graph = column->graph;
    if (!is_host_lid) {
        memset(column->flow, 0, graph->n_switches * sizeof *column->flow);
        return;
    }
    memcpy(column->flow, graph->hosts, graph->n_switches * sizeof *column->flow);
    for (size_t i = column->n_settled; i-- > 1;)
        column->flow[graph->peer[column->out[column->order[i]]]] += column->flow[column->order[i]];
}

void column_trace(Column *column, const Routing *routing, size_t lid)
{
    column_read(column, routing, lid);
    column_begin(column, routing->exits[lid].at);
    column_follow(column, column->ports, NULL);
    column_count_flows(column, column->graph->is_host_lid[lid]);
}

void column_add_to(const Column *column, int64_t *loads, int sign)
{
    for (size_t i = 1; i < column->n_settled; i++)
        loads[column->out[column->order[i]]] += sign * (int64_t)column->flow[column->order[i]];
}

bool column_write(const Column *column, Routing *routing, size_t lid)
{
    bool has_changed = false;
    for (size_t s = 0; s < column->graph->n_switches; s++) {
        if (!column_is_settled(column, s) || s == column->to)
            continue;
        uint8_t *entry = &routing_row(routing, s)[lid];
        uint8_t port = channel_port(column->graph, s, column->out[s]);
        has_changed |= *entry != port;
        *entry = port;
    }
    return has_changed;
}

void columns_count_loads(Routing *routing, const Graph *graph)
{
    g_auto(Column) column;
    column_init(&column, graph);
    g_free(routing->loads);
    routing->loads = g_new0(int64_t, graph->n_channels);
    for (size_t lid = 0; lid < routing->n_lids; lid++) {
        if (graph->is_host_lid[lid]) {
            column_trace(&column, routing, lid);
            column_add_to(&column, routing->loads, 1);
        }
    }
    chooser_find_busiest_link(routing, graph);
}
