#include "route/grid.h"

#include <string.h>

#include "route/column.h"
#include "route/places.h"

typedef struct {
    Switch next[N_DIRECTIONS];
    uint8_t reach[N_DIRECTIONS]; /* how many hops in a row there are; its length on a whole ring */
} Crossing;

typedef struct {
    Routing *routing;
    const Graph *graph;
    const TorusFile *torus;
    const Place *places;
    Switch *switch_at;   /* by place */
    Crossing *crossings; /* by switch */
} Grid;

static void find_crossings(Grid *grid)
{
    const Graph *graph = grid->graph;
    memset(grid->crossings, 0xFF, graph->n_switches * sizeof *grid->crossings);
    memset(grid->switch_at, 0xFF, torus_size(grid->torus) * sizeof *grid->switch_at);
    for (Switch s = 0; s < graph->n_switches; s++) {
        if (graph_serves(graph, s))
            grid->switch_at[place_index(grid->places[s], grid->torus)] = s;
        for_each_trunk (channel, graph, s) {
            Switch next = graph->peer[channel];
            grid->crossings[s]
                .next[place_direction(grid->places[s], grid->places[next], grid->torus)] = next;
        }
    }
    for (Switch s = 0; s < graph->n_switches; s++) {
        for (unsigned direction = 0; direction < N_DIRECTIONS; direction++) {
            uint8_t reach = 0;
            for (Switch at = s; reach < grid->torus->length[direction / 2] &&
                                (at = grid->crossings[at].next[direction]) != NO_SWITCH;)
                reach++;
            grid->crossings[s].reach[direction] = reach;
        }
    }
}

/* The direction along an axis, and the hops that way. A tie does not cross the dateline. */
static unsigned shorter_way(const Grid *grid, Switch s, Place to, unsigned axis, unsigned *hops)
{
    unsigned from = grid->places[s].at[axis], length = grid->torus->length[axis];
    unsigned is_negative = to.at[axis] < from;
    *hops = is_negative ? from - to.at[axis] : to.at[axis] - from;
    if (grid->torus->wraps[axis] && 2 * *hops > length) {
        *hops = length - *hops;
        is_negative ^= 1;
    }
    return 2 * axis + is_negative;
}

static Switch next_hop(const Grid *grid, Switch s, Place to)
{
    const Crossing *crossing = &grid->crossings[s];
    for (unsigned axis = 0; axis < N_AXES; axis++) {
        Place corner = grid->places[s];
        if (corner.at[axis] == to.at[axis])
            continue;
        corner.at[axis] = to.at[axis];
        unsigned stops_short = grid->switch_at[place_index(corner, grid->torus)] == NO_SWITCH;
        unsigned hops, direction = shorter_way(grid, s, to, axis, &hops);
        if (hops == stops_short)
            continue;
        if (crossing->reach[direction] >= hops - stops_short)
            return crossing->next[direction];
        bool may_go_round =
            crossing->reach[direction ^ 1] >= grid->torus->length[axis] - hops - stops_short;
        return may_go_round ? crossing->next[direction ^ 1] : NO_SWITCH;
    }
    return NO_SWITCH;
}

static uint8_t port_towards(const Graph *graph, Switch s, Switch next, const uint32_t *n_lids)
{
    uint8_t best = LFT_DROP;
    uint64_t least = UINT64_MAX;
    for_each_trunk (channel, graph, s) {
        uint8_t port = channel_port(graph, s, channel);
        uint64_t use = (uint64_t)(n_lids[port] + 1) * graph->slowness[channel];
        if (graph->peer[channel] == next && use < least) {
            least = use;
            best = port;
        }
    }
    return best;
}

static bool fill_row(const Grid *grid, Switch s, const OldTable *const *old)
{
    const Graph *graph = grid->graph;
    Routing *routing = grid->routing;
    uint32_t n_lids[UINT8_MAX + 1] = {0};
    Switch next = NO_SWITCH, next_is_for = NO_SWITCH;
    for (size_t lid = 1; lid < routing->n_lids; lid++) {
        Exit exit = routing->exits[lid];
        uint8_t *entry = &routing_row(routing, s)[lid];
        if (exit.at == NO_SWITCH || exit.at == s) {
            *entry = exit.port;
            continue;
        }
        if (exit.at != next_is_for)
            next = next_hop(grid, s, grid->places[next_is_for = exit.at]);
        if (next == NO_SWITCH)
            return false;
        for (size_t i = 0; old[i] && *entry == LFT_DROP; i++)
            if (graph_peer_by_port(graph, s, old_entry(&old[i][s], lid)) == next)
                *entry = old_entry(&old[i][s], lid);
        if (*entry == LFT_DROP)
            *entry = port_towards(graph, s, next, n_lids);
        n_lids[*entry] += graph->is_host_lid[lid];
    }
    return true;
}

/* A line that crosses no dateline of a whole ring. */
static size_t grow_line(const Grid *grid, Switch s, unsigned direction, Switch *joined)
{
    static const uint32_t no_lids[UINT8_MAX + 1];
    unsigned axis = direction / 2, length = grid->torus->length[axis],
             at = grid->places[s].at[axis];
    size_t count = grid->crossings[s].reach[direction];
    if (count == length)
        count = direction % 2 ? at : length - 1 - at;
    for (size_t i = 0; i < count; s = joined[i++]) {
        joined[i] = grid->crossings[s].next[direction];
        grid->routing->tree_port[joined[i]] = port_towards(grid->graph, joined[i], s, no_lids);
    }
    return count;
}

/* A line through the root that branches axis by axis. Returns whether it reaches every switch. */
static bool grow_tree(const Grid *grid, Switch root)
{
    g_autofree Switch *joined = g_new(Switch, grid->graph->n_switches);
    size_t n_joined = 1;
    grid->routing->tree_port[joined[0] = root] = 0;
    for (unsigned axis = 0; axis < N_AXES; axis++)
        for (size_t i = 0, n_bases = n_joined; i < n_bases; i++)
            for (unsigned direction = 2 * axis; direction < 2 * axis + 2; direction++)
                n_joined += grow_line(grid, joined[i], direction, joined + n_joined);
    return n_joined == grid->graph->n_served;
}

static bool find_tree(const Grid *grid)
{
    const TorusFile *torus = grid->torus;
    Place middle = {{torus->length[0] / 2, torus->length[1] / 2, torus->length[2] / 2}};
    for (size_t i = 0; i < torus_size(torus); i++) {
        Switch root = grid->switch_at[(place_index(middle, torus) + i) % torus_size(torus)];
        if (root != NO_SWITCH && grow_tree(grid, root))
            return true;
    }
    return false;
}

static void order_hosts(const Grid *grid, const RouteOptions *options)
{
    g_autofree Switch *switches = g_new(Switch, grid->graph->n_switches);
    for (size_t i = 0, count = 0; i < torus_size(grid->torus); i++)
        if (grid->switch_at[i] != NO_SWITCH)
            switches[count++] = grid->switch_at[i];
    g_auto(HostOrder) order;
    host_order_init(&order, grid->routing, grid->graph, switches, options);
}

bool grid_route(Routing *routing, const Graph *graph, const RouteOptions *options,
                const OldTable *const *old)
{
    g_autofree Switch *switch_at = g_new(Switch, torus_size(options->torus));
    g_autofree Crossing *crossings = g_new(Crossing, graph->n_switches);
    Grid grid = {routing, graph, options->torus, routing->lanes.places, switch_at, crossings};
    find_crossings(&grid);
    for (Switch s = 0; s < graph->n_switches; s++) {
        routing->tables[s] = table_new_dropping(routing->n_lids);
        if (graph_serves(graph, s) && !fill_row(&grid, s, old))
            return false;
    }
    if (!find_tree(&grid))
        return false;
    order_hosts(&grid, options);
    columns_count_loads(routing, graph);
    return true;
}
