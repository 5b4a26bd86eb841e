#include "route/tree.h"

#include <string.h>

#include "route/relieve.h"
#include "route/repair.h"
#include "route/spread.h"

static Switch first_leaf_on_the_way(const Run *run, Switch s, size_t lid)
{
    for (size_t hops = run->level[s]; hops > 0 && s != NO_SWITCH; hops--)
        s = graph_peer_by_port(&run->graph, s, old_entry(&run->installed[s], lid));
    return s != NO_SWITCH && run->level[s] == 0 ? s : NO_SWITCH;
}

/* The leaf through which the installed tables most often lead from one upper switch to another. */
static Guid installed_hub(const Run *run)
{
    const Graph *graph = &run->graph;
    g_autofree uint32_t *votes = g_new0(uint32_t, graph->n_switches);
    Switch hub = 0;
    for (Switch s = 0; s < graph->n_switches; s++) {
        if (!graph_serves(graph, s) || run->level[s] == 0 || !is_sampled(s, graph->n_switches / 4))
            continue;
        for (size_t lid = 1; lid < run->routing->n_lids; lid++) {
            Switch to = run->routing->exits[lid].at;
            Switch leaf =
                to != NO_SWITCH && run->level[to] ? first_leaf_on_the_way(run, s, lid) : NO_SWITCH;
            if (leaf != NO_SWITCH && ++votes[leaf] > votes[hub])
                hub = leaf;
        }
    }
    return votes[hub] ? run->snap->nodes[hub].guid : GUID_NONE;
}

static Switch find_hub(Run *run)
{
    Guid usual = run->last ? run->last->tree.hub : run->installed ? installed_hub(run) : GUID_NONE;
    Switch s = switch_with_guid(run->snap, usual);
    bool is_there = s != NO_SWITCH && graph_serves(&run->graph, s);
    Switch hub = is_there && run->level[s] == 0 ? s : shape_choose_hub(&run->graph, run->level);
    run->tree.hub = usual != GUID_NONE && !(is_there && run->has_new_hosts)
                        ? usual
                        : run->snap->nodes[hub].guid;
    return hub;
}

void tree_survey(Run *run)
{
    Tree *tree = &run->tree;
    tree->graph = run->graph;
    tree->graph.peer = g_memdup2(run->graph.peer, (run->graph.n_channels + 1) * sizeof(Switch));
    tree->detours = g_array_new(FALSE, FALSE, sizeof(Detour));
    shape_init(&tree->shape, &tree->graph, run->level, find_hub(run));
    hops_init(&tree->hops, &tree->graph, &tree->shape, run->request->machine);
}

double tree_share_of_shortest(const Run *run)
{
    const Graph *graph = &run->graph;
    g_autofree uint16_t *distance = g_new(uint16_t, graph->n_switches);
    size_t n_with_hosts = 0, nth = 0;
    for (size_t s = 0; s < graph->n_switches; s++)
        n_with_hosts += graph->hosts[s] != 0;
    uint64_t n_pairs = 0, n_shortest = 0;
    for (Switch s = 0; s < graph->n_switches; s++) {
        if (!graph->hosts[s] || !is_sampled(nth++, n_with_hosts))
            continue;
        graph_distances_from(graph, s, distance);
        for (size_t to = 0; to < graph->n_switches; to++) {
            uint64_t count = to == s ? 0 : (uint64_t)graph->hosts[s] * graph->hosts[to];
            n_pairs += count;
            if (count && hops_cost(&run->tree.hops, s, to) / N_WAYS <= distance[to])
                n_shortest += count;
        }
    }
    return n_pairs ? (double)n_shortest / (double)n_pairs : 1;
}

Switch tree_find_choked_switch(const Run *run)
{
    for (Switch s = 0; s < run->graph.n_switches; s++) {
        unsigned n_kept = 0, n_left_out = 0;
        for_each_trunk (channel, &run->graph, s) {
            if (run->tree.shape.trunk[channel] & TRUNK_UP)
                ++*(run->tree.graph.peer[channel] == NO_SWITCH ? &n_left_out : &n_kept);
        }
        if (n_left_out > n_kept)
            return s;
    }
    return NO_SWITCH;
}

void tree_list_parents(const Run *run, uint8_t *ports)
{
    const Shape *shape = &run->tree.shape;
    memset(ports, 0, run->graph.n_switches);
    for (size_t i = 1; i < shape->n_served; i++) {
        Switch s = shape->by_growth[i];
        ports[s] = channel_port(&run->graph, s, shape->to_parent[s]);
    }
}

bool tree_allows(void *run, const Column *column, Switch s, Lid lid G_GNUC_UNUSED)
{
    uint8_t ports[MAX_PORT_NUMBER];
    size_t count = hops_allowed_ports(&((Run *)run)->tree.hops, s, column->to, ports);
    return memchr(ports, channel_port(column->graph, s, column->out[s]), count);
}

/* Each switch's homes, with the detours laid over them that are still called for. Those that are
 * not are added to `ended`. */
static GPtrArray *homes_with_detours(Run *run, GArray *ended)
{
    g_autofree Table **homes = homes_tables(run->homes, run->snap);
    g_autofree OldTable *home_entries = run_home_tables(run);
    GPtrArray *tables = g_ptr_array_new_full(run->snap->n_switches, table_release);
    for (size_t s = 0; s < run->snap->n_switches; s++)
        g_ptr_array_add(tables, run->last && homes[s] ? table_ref(homes[s]) : NULL);
    const GArray *detours = run->last ? run->last->tree.detours : NULL;
    for (size_t i = 0; detours && i < detours->len; i++) {
        Detour detour = g_array_index(detours, Detour, i);
        Switch s = switch_with_guid(run->snap, detour.at);
        if (s == NO_SWITCH || !homes[s] || detour.lid >= run->routing->n_lids ||
            run->routing->exits[detour.lid].at == NO_SWITCH)
            continue;
        if (run_path_is_whole(run, home_entries, s, detour.lid)) {
            g_array_append_val(ended, ((SwitchPair){s, run->routing->exits[detour.lid].at}));
        } else {
            table_set((Table **)&tables->pdata[s], detour.lid, detour.port);
            g_array_append_val(run->tree.detours, detour);
        }
    }
    return tables;
}

static bool allows_detour(void *data, const Column *column, Switch s, Lid lid)
{
    Run *run = data;
    return tree_allows(run, column, s, lid) && !run_path_is_whole(run, run->present, s, lid);
}

static void note_detour(void *data, Switch s, Lid lid, uint8_t port)
{
    Run *run = data;
    g_array_append_val(run->tree.detours, ((Detour){run->snap->nodes[s].guid, lid, port}));
}

/* A repair changes the last switch that has a choice, which can heap all on one channel, such as a
 * lost trunk's twin. Then the broken routes are turned aside sooner. */
static void spread_broken_routes(Run *run, const bool *has_moved)
{
    uint64_t before = graph_highest_use(&run->last->graph, run->last->routing->loads);
    if (graph_highest_use(&run->graph, run->routing->loads) > before + before / 8)
        relieve(&(Relief){&run->graph, run->routing, allows_detour, note_detour, run, has_moved,
                          SIZE_MAX, BRIEF_EFFORT, false});
}

static bool differ_in_trunks_alone(const Run *a, const Run *b)
{
    if (a->snap->n_switches != b->snap->n_switches ||
        !routing_has_same_exits(a->routing, b->routing))
        return false;
    for (size_t s = 0; s < a->snap->n_switches; s++)
        if (a->snap->nodes[s].guid != b->snap->nodes[s].guid ||
            a->snap->nodes[s].n_ports != b->snap->nodes[s].n_ports ||
            graph_serves(&a->graph, s) != graph_serves(&b->graph, s))
            return false;
    return true;
}

static bool repair(Run *run, Table *const *homes, const GArray *ended_detours)
{
    const Run *last = run->last;
    if (!last || !last->tree.is_in_charge || !differ_in_trunks_alone(run, last))
        return false;
    g_autofree bool *has_moved = repair_tables(run->routing, &run->tree.hops, last->routing,
                                               &last->tree.hops, homes, ended_detours);
    if (has_moved)
        spread_broken_routes(run, has_moved);
    return has_moved;
}

void tree_route(Run *run)
{
    Tree *tree = &run->tree;
    Routing *routing = run->routing;
    routing_drop_tables(routing);
    routing->lanes = (Lanes){.n_lanes = 1};
    tree_list_parents(run, routing->tree_port);
    g_autofree Switch *switches = switches_depth_first(&run->graph, run->level);
    g_auto(HostOrder) order;
    host_order_init(&order, routing, &run->graph, switches, run->options);

    g_autoptr(GArray) ended = g_array_new(FALSE, FALSE, sizeof(SwitchPair));
    g_autoptr(GPtrArray) homes = homes_with_detours(run, ended);
    tree->is_in_charge = true;
    tree->is_repair = repair(run, (Table **)homes->pdata, ended);
    if (tree->is_repair)
        return;
    g_auto(Backbones) backbones = {0};
    backbones_init(&backbones, &tree->graph, &tree->shape, routing, &order, run->climbs);
    g_autofree uint64_t *open =
        fill_tables(routing, &tree->hops, &backbones, (Table **)homes->pdata, run->installed);
    bool is_uneven = spread_load(routing, &tree->hops, open);
    if (is_uneven && !run->last && !run->installed)
        relieve(&(Relief){&run->graph, routing, tree_allows, .data = run, .most_moves = SIZE_MAX,
                          .most_effort = BRIEF_EFFORT});
}
