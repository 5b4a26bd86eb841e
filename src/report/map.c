#include "report/map.h"

#include <math.h>

#include "fabric/labels.h"
#include "report/stacking.h"

enum { LONGEST_LABEL = 22, SWITCH_HEIGHT = 16, HOSTS_WIDTH = 24, MARGIN = 50, STACK_GAP = 14 };
enum { GRID_GAP = 64, LEAST_ROW_GAP = 120 };
#define CHARACTER_WIDTH (0.61 * MAP_FONT_SIZE)

typedef struct {
    Map *map;
    GArray *places; /* of Stacked: each stack's first */
    double stack_width, tallest;
    unsigned n_columns;
} Placer;

static MapBox *stack_box(const Map *map, size_t stack)
{
    return &g_array_index(map->stacks, MapBox, stack);
}

static const Stacked *stack_place(const Placer *placer, size_t stack)
{
    return &g_array_index(placer->places, Stacked, stack);
}

static uint32_t count_hosts(const Snapshot *snap, const Node *node)
{
    uint32_t count = 0;
    for_each_port (port, snap, node)
        count += port->peer != NO_ID && !port_on_switch(snap, port_peer(snap, port));
    return count;
}

/* Leaves each switch's place relative to its stack. */
static void build_stacks(Placer *placer, const Snapshot *snap, const Stacked *stacked)
{
    Map *map = placer->map;
    double width = 0;
    for (char **label = map->labels; *label; label++)
        width = MAX(width, ceil(CHARACTER_WIDTH * (double)(g_utf8_strlen(*label, -1) + 1)));
    placer->stack_width = width + HOSTS_WIDTH;
    for (const Stacked *at = stacked; at < stacked + snap->n_switches; at++) {
        if (at == stacked || at->row != at[-1].row || at->column != at[-1].column) {
            g_array_append_vals(map->stacks, &(MapBox){.width = placer->stack_width}, 1);
            g_array_append_vals(placer->places, at, 1);
        }
        MapBox *stack = stack_box(map, map->stacks->len - 1);
        map->switches[at->node] = (MapSwitch){{0, stack->height, width, SWITCH_HEIGHT},
                                              {width, stack->height, HOSTS_WIDTH, SWITCH_HEIGHT},
                                              count_hosts(snap, &snap->nodes[at->node]),
                                              map->stacks->len - 1,
                                              at->row};
        map->order[at - stacked] = at->node;
        stack->height += SWITCH_HEIGHT;
        placer->tallest = MAX(placer->tallest, stack->height);
        map->n_rows = at->row + 1;
        placer->n_columns = MAX(placer->n_columns, at->column + 1);
    }
}

static void place_in_rows(Placer *placer)
{
    Map *map = placer->map;
    double width = placer->n_columns * (placer->stack_width + STACK_GAP), y = 0;
    for (size_t first = 0, end = 0; first < map->stacks->len; first = end) {
        double height = 0;
        for (; end < map->stacks->len &&
               stack_place(placer, end)->row == stack_place(placer, first)->row;
             end++)
            height = MAX(height, stack_box(map, end)->height);
        for (size_t i = first; i < end; i++) {
            stack_box(map, i)->x = width * ((double)(i - first) + 0.5) / (double)(end - first);
            stack_box(map, i)->y = y + (first ? 0 : height - stack_box(map, i)->height);
        }
        double room = CLAMP(width / 3 / MAX(map->n_rows - 1, 1), LEAST_ROW_GAP, 4 * LEAST_ROW_GAP);
        y += height + (end - first > 1 ? room : LEAST_ROW_GAP / 2.0);
    }
}

static void place_in_grid(Placer *placer)
{
    for (size_t i = 0; i < placer->map->stacks->len; i++) {
        stack_box(placer->map, i)->x =
            stack_place(placer, i)->column * (placer->stack_width + GRID_GAP);
        stack_box(placer->map, i)->y = stack_place(placer, i)->row * (placer->tallest + GRID_GAP);
    }
}

static void place_in_ring(Placer *placer)
{
    enum { LEAST_RADIUS = 160 };
    size_t n = placer->map->stacks->len;
    double step = hypot(placer->stack_width, placer->tallest) + STACK_GAP;
    double radius = MAX(LEAST_RADIUS, step / 2 / sin(G_PI / (double)MAX(n, 2)));
    for (size_t i = 0; i < n; i++) {
        MapBox *stack = stack_box(placer->map, i);
        double angle = 2 * G_PI * (double)i / (double)n;
        stack->x = radius * sin(angle);
        stack->y = -radius * cos(angle) - stack->height / 2;
    }
}

static void move_into_view(Map *map, size_t n_switches)
{
    MapPoint least = {INFINITY, INFINITY};
    for (size_t i = 0; i < map->stacks->len; i++)
        least = (MapPoint){MIN(least.x, stack_box(map, i)->x), MIN(least.y, stack_box(map, i)->y)};
    for (size_t i = 0; i < map->stacks->len; i++) {
        MapBox *stack = stack_box(map, i);
        stack->x = round(stack->x - least.x) + MARGIN;
        stack->y = round(stack->y - least.y) + MARGIN;
        map->width = MAX(map->width, stack->x + stack->width + MARGIN);
        map->height = MAX(map->height, stack->y + stack->height + MARGIN);
    }
    for (MapSwitch *at = map->switches; at < map->switches + n_switches; at++) {
        const MapBox *stack = stack_box(map, at->stack);
        at->box.x += stack->x;
        at->hosts.x += stack->x;
        at->hosts.y = at->box.y += stack->y;
    }
}

Map *map_new(const Plan *plan)
{
    static void (*const place[])(Placer *) = {
        [MAP_ROWS] = place_in_rows, [MAP_GRID] = place_in_grid, [MAP_RING] = place_in_ring};
    const Snapshot *snap = plan->snap;
    Map *map = g_new(Map, 1);
    *map = (Map){.switches = g_new0(MapSwitch, snap->n_switches + 1),
                 .labels = labels_for_switches(snap, LONGEST_LABEL),
                 .order = g_new(NodeId, snap->n_switches + 1),
                 .stacks = g_array_new(FALSE, FALSE, sizeof(MapBox))};
    g_autofree Stacked *stacked = g_new(Stacked, snap->n_switches + 1);
    map->kind = stacking_find(stacked, plan, map->labels);

    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(Stacked));
    Placer placer = {.map = map, .places = places};
    build_stacks(&placer, snap, stacked);
    place[map->kind](&placer);
    move_into_view(map, snap->n_switches);
    return map;
}

void map_free(Map *map)
{
    g_free(map->switches);
    g_free(map->order);
    g_strfreev(map->labels);
    g_array_unref(map->stacks);
    g_free(map);
}

/* u and v run from 0 to 1 across the box and down it. */
static MapPoint on_box(const MapBox *box, double u, double v)
{
    return (MapPoint){box->x + u * box->width, box->y + v * box->height};
}

static MapPoint between(MapPoint a, MapPoint b, double share)
{
    return (MapPoint){a.x + (b.x - a.x) * share, a.y + (b.y - a.y) * share};
}

static MapCurve bowed(MapPoint from, MapPoint to, double dx, double dy)
{
    return (MapCurve){from, {from.x + dx, from.y + dy}, {to.x + dx, to.y + dy}, to};
}

/* Where the line from a box's middle to a point leaves the box. */
static MapPoint edge_towards(const MapBox *box, MapPoint point)
{
    MapPoint middle = on_box(box, 0.5, 0.5);
    double stretch =
        MAX(fabs(point.x - middle.x) / box->width, fabs(point.y - middle.y) / box->height);
    return between(middle, point, 0.5 / MAX(stretch, 0.5));
}

static MapCurve curve_in_rows(const MapBox *upper, const MapBox *lower)
{
    if (upper->y + upper->height > lower->y)
        return bowed(on_box(upper, 0.5, 0), on_box(lower, 0.5, 0), 0, -MARGIN);
    MapPoint from = on_box(upper, 0.5, 1), to = on_box(lower, 0.5, 0);
    return (MapCurve){from, between(from, to, 0.25), between(from, to, 0.75), to};
}

/* A link that passes other stacks, as one that closes a ring does, goes round them. */
static MapCurve curve_in_grid(const MapBox *a, const MapBox *b, bool are_adjacent)
{
    if (!are_adjacent && a->y == b->y)
        return bowed(on_box(a, 0.75, 0), on_box(b, 0.25, 0), 0, -CLAMP((b->x - a->x) / 16, 16, 48));
    if (!are_adjacent && a->x == b->x)
        return bowed(on_box(a, 1, 0.75), on_box(b, 1, 0.25), CLAMP((b->y - a->y) / 16, 16, 40), 0);
    MapPoint from = edge_towards(a, on_box(b, 0.5, 0.5)), to = edge_towards(b, on_box(a, 0.5, 0.5));
    return (MapCurve){from, between(from, to, 0.25), between(from, to, 0.75), to};
}

static MapCurve curve_in_ring(const Map *map, const MapBox *a, const MapBox *b)
{
    MapPoint centre = {map->width / 2, map->height / 2};
    MapPoint from = edge_towards(a, centre), to = edge_towards(b, centre);
    return (MapCurve){from, between(between(from, to, 0.25), centre, 0.2),
                      between(between(from, to, 0.75), centre, 0.2), to};
}

MapCurve map_curve(const Map *map, NodeId a, NodeId b)
{
    const MapSwitch *one = &map->switches[a], *other = &map->switches[b];
    if (one->stack == other->stack)
        return bowed(on_box(&one->box, 0, 0.5), on_box(&other->box, 0, 0.5),
                     -MIN(4 + fabs(one->box.y - other->box.y) / 4, 40), 0);
    const MapBox *first = stack_box(map, MIN(one->stack, other->stack));
    const MapBox *last = stack_box(map, MAX(one->stack, other->stack));
    if (map->kind == MAP_ROWS)
        return curve_in_rows(first, last);
    if (map->kind == MAP_RING)
        return curve_in_ring(map, first, last);
    return curve_in_grid(first, last,
                         last->x - first->x < first->width + 2 * GRID_GAP &&
                             last->y - first->y < first->height + 2 * GRID_GAP);
}
