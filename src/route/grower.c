#include "route/grower.h"

#include <string.h>

#include "route/escape.h"

enum { PINS_ONE_BY_ONE = 4, SIBLINGS_SHUNNED = 7 };

typedef struct {
    Grower *grower;
    Lid lid;
    unsigned n_siblings; /* the LIDs just below this one that its port also has */
    bool keeps;
    uint64_t ceiling;
    bool has_tastes; /* beyond hops and price */
} Task;

void grower_init(Grower *grower, const Graph *graph, Routing *routing)
{
    size_t n = graph->n_switches;
    *grower = (Grower){.routing = routing,
                       .ceiling = UINT64_MAX,
                       .surveyed = NO_SWITCH,
                       .by_distance = g_new(Switch, n),
                       .distance = g_new(uint16_t, n),
                       .first_nearer = g_new(uint32_t, n + 1),
                       .nearer = g_new(PortId, graph->n_channels + 1),
                       .pins = g_new(uint8_t, n),
                       .price = g_new(uint64_t, n),
                       .left_over = g_new(Switch, n)};
    column_init(&grower->column, graph);
}

void grower_clear(Grower *grower)
{
    column_clear(&grower->column);
    g_free(grower->by_distance);
    g_free(grower->distance);
    g_free(grower->first_nearer);
    g_free(grower->nearer);
    g_free(grower->pins);
    g_free(grower->price);
    g_free(grower->left_over);
}

static void survey(Grower *grower, Switch to)
{
    const Graph *graph = grower->column.graph;
    uint16_t *restrict distance = grower->distance;
    PortId *restrict nearer = grower->nearer;
    uint32_t n_nearer = 0;
    size_t n_found = 1;
    memset(distance, 0xFF, graph->n_switches * sizeof *distance);
    distance[grower->by_distance[0] = grower->surveyed = to] = 0;
    for (size_t i = 0; i < n_found; i++) {
        Switch s = grower->by_distance[i];
        grower->first_nearer[i] = n_nearer;
        for_each_trunk (channel, graph, s) {
            Switch next = graph->peer[channel];
            if (distance[next] == UNREACHED)
                distance[grower->by_distance[n_found++] = next] = (uint16_t)(distance[s] + 1);
            nearer[n_nearer] = channel;
            n_nearer += distance[next] < distance[s];
        }
    }
    grower->first_nearer[n_found] = n_nearer;
}

/* Squares, so that one hot channel outweighs several warm ones. */
static inline uint64_t price_by(const Grower *grower, PortId channel)
{
    const Graph *graph = grower->column.graph;
    uint64_t use = channel_use(graph, channel, grower->routing->loads[channel] + 1);
    return grower->price[graph->peer[channel]] + use * use;
}

/* The least key is the best: by hops, then the axis, then a way that the port's other LIDs do not
 * take, then the price. An old entry has a discount, to spare writes. The lowest byte is free. */
static inline uint64_t key_of(const Task *task, Switch s, PortId channel)
{
    enum { PRICE_BITS = 40, DEEPEST = 254, LAST_AXIS = 31 };
    const Grower *grower = task->grower;
    const Column *column = &grower->column;
    uint64_t key = (uint64_t)MIN(column->depth[column->graph->peer[channel]], DEEPEST) << 8;
    uint64_t price = price_by(grower, channel);
    if (task->has_tastes) {
        uint8_t port = channel_port(column->graph, s, channel);
        price -= task->keeps && port == column->ports[s] ? price / 8 : 0;
        key += grower->axis ? (uint64_t)MIN(grower->axis[channel], LAST_AXIS) << 3 : 0;
        for (unsigned back = 1; back <= task->n_siblings; back++)
            key += routing_row(grower->routing, s)[task->lid - back] == port;
    }
    return (key << PRICE_BITS | MIN(price, (UINT64_C(1) << PRICE_BITS) - 1)) << 8;
}

static inline void settle(Grower *grower, Switch s, PortId channel)
{
    grower->price[s] = price_by(grower, channel);
    column_settle(&grower->column, s, channel);
}

static inline bool settle_if_admitted(const Task *task, Switch s, PortId channel)
{
    Grower *grower = task->grower;
    if (channel_use(grower->column.graph, channel, grower->routing->loads[channel]) > task->ceiling)
        return false;
    if (grower->waits && !column_admit(&grower->column, grower->waits, channel))
        return false;
    settle(grower, s, channel);
    return true;
}

/* By the best of the channels that leads to a switch less deep than `depth`. */
static inline bool join(const Task *task, Switch s, const PortId *channels, size_t count,
                        unsigned depth)
{
    const Column *column = &task->grower->column;
    const Switch *peer = column->graph->peer;
    if (count == 1)
        return column->depth[peer[*channels]] < depth && settle_if_admitted(task, s, *channels);
    uint64_t keys[MAX_PORT_NUMBER], least = UINT64_MAX;
    task->grower->effort += count;
    for (size_t i = 0; i < count; i++) {
        keys[i] = column->depth[peer[channels[i]]] < depth ? key_of(task, s, channels[i]) | i
                                                           : UINT64_MAX;
        least = MIN(least, keys[i]);
    }
    while (least != UINT64_MAX && !settle_if_admitted(task, s, channels[(uint8_t)least])) {
        keys[(uint8_t)least] = UINT64_MAX;
        least = UINT64_MAX;
        for (size_t i = 0; i < count; i++)
            least = MIN(least, keys[i]);
    }
    return least != UINT64_MAX;
}

static size_t join_by_shortest_ways(const Task *task)
{
    Grower *grower = task->grower;
    size_t n_left = 0;
    for (size_t i = 1; i < grower->column.graph->n_served; i++) {
        Switch s = grower->by_distance[i];
        uint32_t first = grower->first_nearer[i];
        if (!column_is_settled(&grower->column, s) &&
            !join(task, s, grower->nearer + first, grower->first_nearer[i + 1] - first,
                  grower->distance[s]))
            grower->left_over[n_left++] = s;
    }
    return n_left;
}

/* Detours of one hop come before those of two. Returns how many switches are stranded. */
static size_t join_by_detours(const Task *task, size_t n_left)
{
    Grower *grower = task->grower;
    const Graph *graph = grower->column.graph;
    for (unsigned extra = 1; n_left; extra = MIN(extra + 1 + extra / 4, MAX_SWITCHES)) {
        size_t n_before = n_left;
        bool has_deeper_ways = false;
        n_left = 0;
        for (size_t i = 0; i < n_before; i++) {
            Switch s = grower->left_over[i];
            unsigned depth = grower->distance[s] + extra;
            PortId channels[MAX_PORT_NUMBER];
            size_t count = 0;
            for_each_trunk (channel, graph, s) {
                unsigned theirs = grower->column.depth[graph->peer[channel]];
                channels[count] = channel;
                count += theirs < depth;
                has_deeper_ways |= theirs >= depth && theirs != UNREACHED;
            }
            if (!join(task, s, channels, count, depth))
                grower->left_over[n_left++] = s;
        }
        if (n_left == n_before && !has_deeper_ways)
            break;
    }
    return n_left;
}

static bool is_fed(const Column *column, Switch s)
{
    for_each_trunk (channel, column->graph, s) {
        Switch other = column->graph->peer[channel];
        if (column_is_settled(column, other) && column->out[other] != NO_ID &&
            column->graph->peer[column->out[other]] == s)
            return true;
    }
    return false;
}

/* Turns a neighbour that no route passes to a way along which s can follow it. */
static bool join_by_turning(Grower *grower, Switch s, PortId to_neighbour)
{
    Column *column = &grower->column;
    const Graph *graph = column->graph;
    Switch neighbour = graph->peer[to_neighbour];
    if (!column_is_settled(column, neighbour) || neighbour == column->to ||
        is_fed(column, neighbour) || (grower->has_pins && grower->pins[neighbour] != LFT_DROP))
        return false;
    PortId best = NO_ID;
    for_each_trunk (channel, graph, neighbour) {
        unsigned depth = column->depth[graph->peer[channel]];
        if (depth < (best == NO_ID ? UNREACHED : column->depth[graph->peer[best]]) &&
            column_admit(column, grower->waits, channel) &&
            waits_admit_route(grower->waits, to_neighbour, channel, column_next(column, channel)))
            best = channel;
    }
    if (best == NO_ID)
        return false;
    column_unsettle(column, neighbour);
    settle(grower, neighbour, best);
    settle(grower, s, to_neighbour);
    return true;
}

static size_t rescue(const Task *task, size_t n_stranded)
{
    Grower *grower = task->grower;
    for (size_t i = 0; i < n_stranded;) {
        Switch s = grower->left_over[i];
        bool is_joined = false;
        for_each_trunk (channel, grower->column.graph, s)
            is_joined = is_joined || join_by_turning(grower, s, channel);
        if (!is_joined) {
            i++;
            continue;
        }
        memmove(grower->left_over + i, grower->left_over + i + 1,
                (--n_stranded - i) * sizeof(Switch));
        n_stranded = join_by_detours(task, n_stranded);
        i = 0;
    }
    return n_stranded;
}

static size_t grow(const Task *task, Switch to)
{
    Grower *grower = task->grower;
    Column *column = &grower->column;
    column_begin(column, to);
    if (grower->has_pins)
        column_follow(column, grower->pins, NULL);
    if (task->keeps)
        column_follow(column, column->ports, grower->waits);
    if (column->n_settled == column->graph->n_served)
        return 0;
    grower->price[to] = 0;
    for (size_t i = 1; i < column->n_settled; i++)
        grower->price[column->order[i]] = price_by(grower, column->out[column->order[i]]);
    if (grower->surveyed != to)
        survey(grower, to);
    grower->effort += column->graph->n_served;
    size_t n_stranded = join_by_detours(task, join_by_shortest_ways(task));
    Task at_any_cost = *task;
    at_any_cost.ceiling = UINT64_MAX;
    return rescue(&at_any_cost, join_by_detours(&at_any_cost, n_stranded));
}

static unsigned count_siblings(const Routing *routing, Lid lid)
{
    Exit exit = routing->exits[lid];
    unsigned count = 0;
    while (count < SIBLINGS_SHUNNED && routing->exits[lid - count - 1].at == exit.at &&
           routing->exits[lid - count - 1].port == exit.port)
        count++;
    return count;
}

/* A stranded switch is pinned to the escape tree, and all starts over. Pins only grow, and the
 * whole tree is admitted, so that always ends. */
void grower_route(Grower *grower, Lid lid, bool keeps)
{
    Routing *routing = grower->routing;
    Column *column = &grower->column;
    Task task = {grower, lid, count_siblings(routing, lid), keeps, grower->ceiling, false};
    task.has_tastes = keeps || task.n_siblings || grower->axis;
    Switch to = routing->exits[lid].at;
    if (keeps)
        column_read(column, routing, lid);
    grower->has_pins = false;
    for (size_t n_tries = 0, n_stranded; (n_stranded = grow(&task, to)); n_tries++) {
        if (!grower->has_pins)
            memset(grower->pins, LFT_DROP, routing->n_switches);
        grower->has_pins = true;
        for (size_t i = 0; i < (n_tries < PINS_ONE_BY_ONE ? 1 : n_stranded); i++)
            escape_pin(routing->tree_port, column->graph, grower->left_over[i], to, grower->pins);
    }
    column_write(column, routing, lid);
    column_count_flows(column, column->graph->is_host_lid[lid]);
    column_add_to(column, routing->loads, 1);
}
