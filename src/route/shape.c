#include "route/shape.h"

#include <stdlib.h>
#include <string.h>

/* The best hub touches the most switches, so that the tree needs no other leaf as a bridge. One
 * with a trunk to another leaf would lose its side trunks. */
static uint32_t merit_as_hub(const Graph *graph, const uint16_t *level, Switch s, Switch *seen_by)
{
    uint32_t neighbours = 0;
    bool touches_a_leaf = false;
    for_each_trunk (channel, graph, s) {
        Switch next = graph->peer[channel];
        neighbours += seen_by[next] != s;
        seen_by[next] = s;
        touches_a_leaf |= level[next] == 0;
    }
    return (uint32_t)!touches_a_leaf << 16 | neighbours << 8 | (MAX_PORT_NUMBER - graph->hosts[s]);
}

Switch shape_choose_hub(const Graph *graph, const uint16_t *level)
{
    g_autofree Switch *seen_by = g_new(Switch, graph->n_switches);
    memset(seen_by, 0xFF, graph->n_switches * sizeof *seen_by);
    Switch hub = NO_SWITCH;
    uint32_t best = 0;
    for (Switch s = 0; s < graph->n_switches; s++) {
        uint32_t merit = level[s] == 0 ? merit_as_hub(graph, level, s, seen_by) + 1 : 0;
        if (merit > best) {
            best = merit;
            hub = s;
        }
    }
    return hub;
}

static int compare_keys(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

/* Within a level, nearer the hub is higher. A fabric that is all leaves, such as a torus, then gets
 * plain up and down routing round the hub. */
static void order_by_height(Shape *shape, const Graph *graph, uint16_t *height)
{
    g_autofree uint16_t *from_hub = g_new(uint16_t, graph->n_switches);
    g_autofree uint64_t *keys = g_new(uint64_t, graph->n_switches);
    graph_distances_from(graph, shape->hub, from_hub);

    for (size_t s = 0; s < graph->n_switches; s++)
        if (from_hub[s] != UNREACHED)
            keys[shape->n_served++] =
                (uint64_t)shape->level[s] << 32 | (uint64_t)(UNREACHED - from_hub[s]) << 16 | s;
    qsort(keys, shape->n_served, sizeof *keys, compare_keys);
    for (size_t i = 0; i < shape->n_served; i++) {
        shape->by_height[i] = (Switch)keys[i];
        height[shape->by_height[i]] = (uint16_t)i;
    }
}

static Switch take_highest(const Shape *shape, uint64_t *within_reach)
{
    size_t word = shape->n_served / 64;
    while (!within_reach[word])
        word--;
    unsigned bit = 63 - (unsigned)__builtin_clzll(within_reach[word]);
    within_reach[word] ^= UINT64_C(1) << bit;
    return shape->by_height[word * 64 + bit];
}

static void grow_tree(Shape *shape, const Graph *graph, const uint16_t *height)
{
    g_autofree uint64_t *within_reach = g_new0(uint64_t, shape->n_served / 64 + 1);
    g_autofree bool *added = g_new0(bool, graph->n_switches);
    for (size_t i = 0; i < shape->n_served; i++) {
        Switch s = i == 0 ? shape->hub : take_highest(shape, within_reach);
        shape->by_growth[i] = s;
        added[s] = true;
        PortId parent = NO_ID;
        for_each_trunk (channel, graph, s) {
            Switch next = graph->peer[channel];
            shape->trunk[channel] =
                (height[next] > height[s] ? TRUNK_UP : 0) | (added[next] ? TRUNK_EARLIER : 0);
            if (!added[next])
                within_reach[height[next] / 64] |= UINT64_C(1) << height[next] % 64;
            else if (parent == NO_ID || height[next] > height[graph->peer[parent]])
                parent = channel;
        }
        shape->to_parent[s] = parent;
    }
}

static bool has_lower_neighbour(const Shape *shape, const Graph *graph, Switch s)
{
    for_each_trunk (channel, graph, s) {
        if (!(shape->trunk[channel] & TRUNK_UP))
            return true;
    }
    return false;
}

static void mark_side_trunks(Shape *shape, Graph *graph, Switch lower)
{
    bool must_drop = has_lower_neighbour(shape, graph, lower);
    for_each_trunk (channel, graph, lower) {
        Switch higher = graph->peer[channel];
        if (shape->trunk[channel] != TRUNK_UP || graph->peer[shape->to_parent[higher]] == lower)
            continue;
        PortId reverse = channel_reverse(graph, channel);
        shape->trunk[channel] |= TRUNK_SIDE;
        shape->trunk[reverse] |= TRUNK_SIDE;
        if (must_drop)
            graph->peer[channel] = graph->peer[reverse] = NO_SWITCH;
    }
}

void shape_init(Shape *shape, Graph *graph, const uint16_t *level, Switch hub)
{
    *shape = (Shape){.hub = hub,
                     .by_height = g_new(Switch, graph->n_switches),
                     .by_growth = g_new(Switch, graph->n_switches),
                     .to_parent = g_new(PortId, graph->n_switches),
                     .trunk = g_new0(uint8_t, graph->n_channels),
                     .level = level};
    g_autofree uint16_t *height = g_new(uint16_t, graph->n_switches);
    order_by_height(shape, graph, height);
    grow_tree(shape, graph, height);
    for (size_t i = 0; i < shape->n_served; i++)
        mark_side_trunks(shape, graph, shape->by_height[i]);
}

void shape_clear(Shape *shape)
{
    g_free(shape->by_height);
    g_free(shape->by_growth);
    g_free(shape->to_parent);
    g_free(shape->trunk);
}
