#include "report/trace.h"

#include <string.h>

enum { HOPS_UNKNOWN = 0xFEFE };

void trace_init(Trace *column, const Graph *graph)
{
    size_t n = graph->n_switches + 1;
    *column = (Trace){graph, g_new(Block, n), g_new(uint16_t, n), g_new(PortId, n),
                      .order = g_new(Switch, 2 * n)};
}

void trace_clear(Trace *column)
{
    g_free(column->entries);
    g_free(column->hops);
    g_free(column->channel);
    g_free(column->order);
}

/* A switch counts as lost while it is on the trail, which is right if the trail comes back to it.
 */
void trace_follow(Trace *column, size_t lid, Exit exit)
{
    const Graph graph = *column->graph;
    size_t lane = lid % LFT_BLOCK_SIZE, n = graph.n_switches, n_delivering = 0;
    uint16_t *hops = column->hops;
    PortId *channel = column->channel;
    Switch *order = column->order, *trail = order + n;
    for (size_t s = 0; s < n; s++)
        channel[s] = channel_of_entry(&graph, s, column->entries[s][lane]);
    memset(hops, HOPS_UNKNOWN & 0xFF, n * sizeof *hops);
    if (exit.at != NO_SWITCH && column->entries[exit.at][lane] == exit.port) {
        hops[exit.at] = 0;
        order[n_delivering++] = exit.at;
    }

    for (size_t start = 0; start < n; start++) {
        size_t length = 0, s = start;
        for (; s != NO_SWITCH && hops[s] == HOPS_UNKNOWN; s = graph.peer[channel[s]]) {
            hops[s] = HOPS_LOST;
            trail[length++] = (Switch)s;
        }
        if (s == NO_SWITCH || hops[s] == HOPS_LOST)
            continue;
        for (unsigned count = hops[s]; length-- > 0;) {
            hops[trail[length]] = (uint16_t)++count;
            order[n_delivering++] = trail[length];
        }
    }
    column->n_delivering = (uint32_t)n_delivering;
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
