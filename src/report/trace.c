#include "report/trace.h"

#include <string.h>

void graph_init_present(Graph *graph, const Plan *plan)
{
    const Snapshot *snap = plan->snap;
    graph_init(graph, snap, plan->routing);
    memset(graph->hosts, 0, graph->n_switches * sizeof *graph->hosts);
    for (PortId id = 0; id < graph->n_channels; id++) {
        const Port *far = port_peer(snap, &snap->ports[id]);
        graph->hosts[snap->ports[id].node] +=
            far && !port_on_switch(snap, far) && plan_lid(plan, far);
    }
}

void trace_init(Trace *trace, const Graph *graph)
{
    column_init(&trace->column, graph);
    trace->entries = g_new(Block, graph->n_switches + 1);
}

void trace_clear(Trace *trace)
{
    column_clear(&trace->column);
    g_free(trace->entries);
}

void trace_follow(Trace *trace, size_t lid, Exit exit)
{
    Column *column = &trace->column;
    uint8_t *restrict ports = column->ports;
    const uint8_t *entries = trace->entries[0] + lid % LFT_BLOCK_SIZE;
    for (size_t s = 0, n = column->graph->n_switches; s < n; s++)
        ports[s] = entries[s * LFT_BLOCK_SIZE];
    column_begin(column, exit.at);
    if (ports[exit.at] == exit.port) {
        column_follow(column, ports, NULL);
    } else {
        column->depth[exit.at] = UNREACHED;
        column->n_settled = 0;
    }
}

/* A flood from up to 64 switches at once, each a bit. */
static void flood(const Graph *graph, size_t first, uint8_t *distances)
{
    size_t n = graph->n_switches;
    g_autofree uint64_t *seen = g_new0(uint64_t, n), *arrived = g_new0(uint64_t, n);
    g_autofree uint64_t *front = g_new(uint64_t, n);
    for (size_t s = first; s < MIN(n, first + 64); s++)
        arrived[s] = UINT64_C(1) << (s - first);
    for (unsigned distance = 0, goes_on = true; goes_on && distance < DISTANCE_NONE; distance++) {
        goes_on = false;
        for (size_t s = 0; s < n; s++) {
            front[s] = arrived[s] & ~seen[s];
            seen[s] |= front[s];
            goes_on |= front[s] != 0;
            for (uint64_t bits = front[s]; bits; bits &= bits - 1)
                distances[s * n + first + (size_t)__builtin_ctzll(bits)] = (uint8_t)distance;
        }
        for (size_t s = 0; s < n; s++) {
            if (!front[s])
                continue;
            for_each_trunk (channel, graph, s)
                arrived[graph->peer[channel]] |= front[s];
        }
    }
}

uint8_t *distances_find(const Graph *graph)
{
    size_t n = graph->n_switches;
    uint8_t *distances = memset(g_malloc(n * n + 1), DISTANCE_NONE, n * n);
    for (size_t first = 0; first < n; first += 64)
        flood(graph, first, distances);
    return distances;
}
