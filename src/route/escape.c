#include "route/escape.h"

#include <string.h>

uint8_t *escape_propose(const Graph *graph, const uint8_t *axis)
{
    uint8_t *tree = g_new0(uint8_t, graph->n_switches + 1);
    g_autofree uint16_t *distance = g_new(uint16_t, graph->n_switches);
    Switch root = 0;
    while (!graph_serves(graph, root))
        root++;
    graph_distances_from(graph, root, distance);
    for (size_t s = 0; s < graph->n_switches; s++) {
        uint64_t least = UINT64_MAX;
        for_each_trunk (channel, graph, s) {
            uint64_t key = (uint64_t)graph->slowness[channel] << 32 |
                           (uint64_t)(axis ? UINT8_MAX - axis[channel] : 0) << 16 |
                           graph->peer[channel];
            if (distance[graph->peer[channel]] < distance[s] && key < least) {
                least = key;
                tree[s] = channel_port(graph, s, channel);
            }
        }
    }
    return tree;
}

typedef struct {
    const Graph *graph;
    Waits *waits;
    uint8_t *tree;
    bool *on_tree;   /* by channel */
    bool *is_wanted; /* by channel */
    bool *is_joined; /* by switch */
    Switch *joined;
    size_t n_joined;
} Growth;

/* `up` leads from a new leaf to the tree. Only routes that begin or end there are new. */
static bool admit_leaf(Growth *growth, PortId up)
{
    const Graph *graph = growth->graph;
    PortId down = channel_reverse(graph, up);
    for_each_trunk (second, graph, graph->peer[up]) {
        if (!growth->on_tree[second])
            continue;
        PortId back = channel_reverse(graph, second);
        if (!waits_admit_route(growth->waits, up, second, NO_ID) ||
            !waits_admit_route(growth->waits, back, down, NO_ID))
            return false;
        for_each_trunk (third, graph, graph->peer[second]) {
            if (growth->on_tree[third] && third != back &&
                (!waits_admit_route(growth->waits, up, second, third) ||
                 !waits_admit_route(growth->waits, channel_reverse(graph, third), back, down)))
                return false;
        }
    }
    return true;
}

static bool join(Growth *growth, PortId down)
{
    const Graph *graph = growth->graph;
    Switch s = graph->peer[down];
    PortId up = channel_reverse(graph, down);
    if (growth->is_joined[s] || !admit_leaf(growth, up))
        return false;
    growth->on_tree[up] = growth->on_tree[down] = growth->is_joined[s] = true;
    growth->tree[s] = channel_port(graph, s, up);
    growth->joined[growth->n_joined++] = s;
    return true;
}

/* Any other trunk is taken only when the wanted ones lead no further. */
static void grow(Growth *growth)
{
    const Graph *graph = growth->graph;
    for (size_t n_spread = 0, n_exhausted = 0; n_exhausted < growth->n_joined;) {
        bool only_wanted = n_spread < growth->n_joined, has_grown = false;
        Switch s = growth->joined[only_wanted ? n_spread++ : n_exhausted];
        for_each_trunk (channel, graph, s) {
            if (only_wanted ? growth->is_wanted[channel] : !has_grown)
                has_grown |= join(growth, channel);
        }
        n_exhausted += !only_wanted && !has_grown;
    }
}

bool escape_grow(uint8_t *tree, const uint8_t *wanted, Waits *waits)
{
    const Graph *graph = waits->graph;
    g_autofree bool *on_tree = g_new0(bool, graph->n_channels);
    g_autofree bool *is_wanted = g_new0(bool, graph->n_channels);
    g_autofree bool *is_joined = g_new0(bool, graph->n_switches);
    g_autofree Switch *joined = g_new0(Switch, graph->n_switches);
    Growth growth = {graph, waits, tree, on_tree, is_wanted, is_joined, joined, 1};
    memset(tree, 0, graph->n_switches);

    Switch root = NO_SWITCH;
    for (Switch s = 0; s < graph->n_switches; s++) {
        PortId up = graph->first[s] + wanted[s];
        if (graph_peer_by_port(graph, s, wanted[s]) != NO_SWITCH)
            is_wanted[up] = is_wanted[channel_reverse(graph, up)] = true;
        if (graph_serves(graph, s) && (root == NO_SWITCH || (wanted[root] && !wanted[s])))
            root = s;
    }
    is_joined[joined[0] = root] = true;
    grow(&growth);
    return growth.n_joined == graph->n_served;
}

void escape_pin(const uint8_t *tree, const Graph *graph, Switch from, Switch to, uint8_t *ports)
{
    /* Down from the root to `to`, of which only the part below the meeting point is kept. */
    g_autofree uint8_t *down = g_new0(uint8_t, graph->n_switches);
    for (Switch s = to; tree[s];) {
        PortId up = graph->first[s] + tree[s];
        s = graph->peer[up];
        down[s] = channel_port(graph, s, channel_reverse(graph, up));
    }
    for (Switch s = from; s != to; s = graph_peer_by_port(graph, s, ports[s]))
        ports[s] = down[s] ? down[s] : tree[s];
}
