#include "route/axes.h"

#include <string.h>

enum { MOST_NEIGHBOURS = 12 };

uint8_t *axes_by_port(const Graph *graph, const GuidList *port_order)
{
    uint8_t *axis = g_new0(uint8_t, graph->n_channels);
    for (size_t s = 0; s < graph->n_switches; s++)
        for_each_trunk (channel, graph, s)
            axis[channel] = channel_port(graph, s, channel);
    for_each_listed (line, port_order) {
        Switch s = switch_with_guid(graph->snap, line->guid);
        if (s == NO_SWITCH)
            continue;
        const uint8_t *listed = port_order->numbers->data + line->first_number;
        for_each_trunk (channel, graph, s) {
            uint8_t port = channel_port(graph, s, channel);
            const uint8_t *at = memchr(listed, port, line->n_numbers);
            axis[channel] = (uint8_t)(at ? at - listed : MIN(line->n_numbers + port, UINT8_MAX));
        }
    }
    for (size_t s = 0; s < graph->n_switches; s++)
        for_each_trunk (channel, graph, s)
            for_each_trunk (twin, graph, s)
                if (graph->peer[twin] == graph->peer[channel])
                    axis[channel] = MIN(axis[channel], axis[twin]);
    return axis;
}

/* Opposite sides of a square lie along one axis, which sorts the trunks into slices. Two slices
 * that meet at a switch and share no square lie along one axis too. */
typedef struct {
    const Graph *graph;
    PortId *leader;  /* by channel, a union-find forest */
    GArray *corners; /* of Corner: two sides of one square */
} Slicer;

typedef struct {
    PortId a, b;
} Corner;

static PortId slice_of(const Slicer *slicer, PortId channel)
{
    while (slicer->leader[channel] != channel)
        channel = slicer->leader[channel] = slicer->leader[slicer->leader[channel]];
    return channel;
}

static void unite(const Slicer *slicer, PortId a, PortId b)
{
    PortId x = slice_of(slicer, a), y = slice_of(slicer, b);
    slicer->leader[MAX(x, y)] = MIN(x, y);
}

/* The first of s's channels to another switch, or NO_ID. */
static PortId channel_between(const Graph *graph, size_t s, Switch to)
{
    for_each_trunk (channel, graph, s) {
        if (graph->peer[channel] == to)
            return channel;
    }
    return NO_ID;
}

/* One channel to each neighbour. */
static size_t list_sides(const Graph *graph, size_t s, PortId *sides)
{
    size_t count = 0;
    for_each_trunk (channel, graph, s) {
        if (channel_between(graph, s, graph->peer[channel]) == channel)
            sides[count++] = channel;
    }
    return count;
}

static void close_squares(Slicer *slicer, size_t s, Corner corner)
{
    const Graph *graph = slicer->graph;
    for_each_trunk (beside_b, graph, graph->peer[corner.a]) {
        Switch far = graph->peer[beside_b];
        PortId beside_a = far == s ? NO_ID : channel_between(graph, graph->peer[corner.b], far);
        if (beside_a == NO_ID)
            continue;
        unite(slicer, corner.a, beside_a);
        unite(slicer, corner.b, beside_b);
        g_array_append_val(slicer->corners, corner);
    }
}

static bool find_slices(Slicer *slicer)
{
    const Graph *graph = slicer->graph;
    for (size_t s = 0; s < graph->n_switches; s++) {
        PortId sides[MAX_PORT_NUMBER];
        size_t count = list_sides(graph, s, sides);
        if (count > MOST_NEIGHBOURS)
            return false;
        for_each_trunk (channel, graph, s) {
            unite(slicer, channel, channel_reverse(graph, channel));
            unite(slicer, channel, channel_between(graph, s, graph->peer[channel]));
        }
        for (size_t i = 0; i < count; i++)
            for (size_t j = 0; j < i; j++)
                close_squares(slicer, s, (Corner){sides[i], sides[j]});
    }
    return true;
}

static unsigned count_meeting(const Slicer *slicer, GHashTable *meetings, Corner corner,
                              unsigned more)
{
    PortId x = slice_of(slicer, corner.a), y = slice_of(slicer, corner.b);
    gint64 pair = (gint64)MIN(x, y) << 32 | MAX(x, y);
    unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(meetings, &pair)) + more;
    g_hash_table_insert(meetings, g_memdup2(&pair, sizeof pair), GUINT_TO_POINTER(count));
    return count;
}

/* A slice that damage has cut off crosses too few others to tell anything, so only pairs that meet
 * at several switches count. */
static void join_slices_in_line(Slicer *slicer)
{
    enum { ENOUGH_MEETINGS = 3 };
    g_autoptr(GHashTable) meetings =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GArray) in_line = g_array_new(FALSE, FALSE, sizeof(Corner));
    for (size_t i = 0; i < slicer->corners->len; i++)
        count_meeting(slicer, meetings, g_array_index(slicer->corners, Corner, i), ENOUGH_MEETINGS);
    for (size_t s = 0; s < slicer->graph->n_switches; s++) {
        PortId sides[MAX_PORT_NUMBER];
        for (size_t i = list_sides(slicer->graph, s, sides); i-- > 0;)
            for (size_t j = 0; j < i; j++)
                if (count_meeting(slicer, meetings, (Corner){sides[i], sides[j]}, 1) ==
                    ENOUGH_MEETINGS)
                    g_array_append_val(in_line, ((Corner){sides[i], sides[j]}));
    }
    for (size_t i = 0; i < in_line->len; i++)
        unite(slicer, g_array_index(in_line, Corner, i).a, g_array_index(in_line, Corner, i).b);
}

/* An axis has a fair share of the trunks. It takes two of them, which leave few trunks out. */
static uint8_t *number_axes(const Slicer *slicer)
{
    const Graph *graph = slicer->graph;
    g_autofree uint32_t *size = g_new0(uint32_t, graph->n_channels);
    g_autofree uint8_t *axis = g_new0(uint8_t, graph->n_channels);
    size_t n_trunks = 0, n_on_axes = 0;
    uint8_t n_axes = 0;
    for (PortId channel = 0; channel < graph->n_channels; channel++) {
        size[slice_of(slicer, channel)]++;
        n_trunks += graph->peer[channel] != NO_SWITCH;
    }
    for (PortId channel = 0; channel < graph->n_channels; channel++) {
        if (graph->peer[channel] == NO_SWITCH)
            continue;
        PortId slice = slice_of(slicer, channel);
        bool is_axis = (size_t)size[slice] * MOST_NEIGHBOURS >= n_trunks && size[slice] > 2;
        axis[channel] = !is_axis ? UINT8_MAX : slice == channel ? n_axes++ : axis[slice];
        n_on_axes += is_axis;
    }
    return n_axes >= 2 && 8 * n_on_axes >= 7 * n_trunks ? g_steal_pointer(&axis) : NULL;
}

uint8_t *axes_by_squares(const Graph *graph)
{
    g_autofree PortId *leader = g_new(PortId, graph->n_channels);
    g_autoptr(GArray) corners = g_array_new(FALSE, FALSE, sizeof(Corner));
    Slicer slicer = {graph, leader, corners};
    for (PortId channel = 0; channel < graph->n_channels; channel++)
        leader[channel] = channel;
    if (!find_slices(&slicer))
        return NULL;
    join_slices_in_line(&slicer);
    return number_axes(&slicer);
}
