#include "route/router.h"

#include <string.h>

#include "base/thread.h"
#include "route/levels.h"
#include "route/spread.h"
#include "route/verify.h"

typedef struct {
    Guid guid;
    uint8_t *entries; /* LFT_DROP: it has no home yet */
    uint32_t length;
    bool was_leaf;
    bool was_trunk[MAX_PORT_NUMBER + 1];
} HomeTable;

/* Where a LID was last routed to. */
typedef struct {
    Guid at;
    uint8_t port;
    Climb climb;
} Berth;

struct Router {
    GHashTable *homes; /* by switch GUID, absent switches included */
    GArray *berths;    /* by LID */
    Guid hub;          /* taken again whenever it is there */
};

/* One call of router_route. */
typedef struct {
    Router *router;
    const RouteRequest *request;
    Routing *routing;
    HomeTable **homes; /* by switch; NULL for a new one */
    Climb *climbs;
    Graph graph;
    uint16_t *level;
    Guid hub;
} Run;

static void home_table_free(void *data)
{
    HomeTable *home = data;
    g_free(home->entries);
    g_free(home);
}

Router *router_new(void)
{
    Router *router = g_new0(Router, 1);
    router->homes = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, home_table_free);
    router->berths = g_array_new(FALSE, TRUE, sizeof(Berth));
    return router;
}

void router_free(Router *router)
{
    g_hash_table_unref(router->homes);
    g_array_unref(router->berths);
    g_free(router);
}

static Berth *berth_of(const Router *router, uint32_t lid)
{
    return lid < router->berths->len ? &g_array_index(router->berths, Berth, lid) : NULL;
}

/* A host that is away is still routed to its switch port, unless someone else is served there. */
static const Port *exit_for_absentee(const Snapshot *snap, const Berth *berth)
{
    const Node *node = berth && berth->port ? snapshot_find_node(snap, berth->at) : NULL;
    if (!node || node->type != NODE_SWITCH || berth->port > node->n_ports)
        return NULL;
    const Port *exit = node_port(snap, node, berth->port);
    return exit->served && !port_carries(exit) ? exit : NULL;
}

static void find_exits(Run *run)
{
    const Snapshot *snap = run->request->snap;
    for (uint32_t lid = 0; lid < run->routing->n_lids; lid++) {
        const Port *owner = port_with_lid(run->request->addresses, snap, (Lid)lid);
        const Berth *berth = berth_of(run->router, lid);
        const Port *exit = owner ? port_exit(snap, owner) : exit_for_absentee(snap, berth);
        if (!exit)
            continue;
        run->routing->exits[lid] = (Exit){(Switch)exit->node, exit->number};
        if (berth && berth->at == port_node(snap, exit)->guid && !run->request->afresh)
            run->climbs[lid] = berth->climb;
    }
}

static Switch find_hub(Run *run, const Graph *graph)
{
    const Snapshot *snap = graph->snap;
    const Node *kept = run->request->afresh ? NULL : snapshot_find_node(snap, run->router->hub);
    size_t s = kept ? (size_t)(kept - snap->nodes) : snap->n_switches;
    bool present = s < snap->n_switches && graph_serves(graph, s);
    Switch hub = present && run->level[s] == 0 ? (Switch)s : shape_choose_hub(graph, run->level);
    bool is_stand_in = !present && run->router->hub != GUID_NONE && !run->request->afresh;
    run->hub = is_stand_in ? run->router->hub : snap->nodes[hub].guid;
    return hub;
}

static uint64_t *fill(Run *run, const Hops *hops, const Backbones *backbones)
{
    const RouteRequest *request = run->request;
    g_autofree OldTable *nothing = g_new0(OldTable, run->routing->n_switches);
    g_autofree OldTable *home = g_new0(OldTable, run->routing->n_switches);
    for (size_t s = 0; s < run->routing->n_switches; s++)
        if (run->homes[s] && !request->afresh)
            home[s] = (OldTable){run->homes[s]->entries, run->homes[s]->length};
    bool keeps_installed = request->installed && !request->afresh;
    return fill_tables(run->routing, hops, backbones, home,
                       keeps_installed ? request->installed : nothing);
}

static void run_tree_engine(Run *run)
{
    Routing *routing = run->routing;
    Graph *graph = &run->graph;
    graph_init(graph, run->request->snap, routing);
    run->level = levels_find(graph);
    graph_avoid_links(graph, run->level);

    g_auto(Shape) shape = {0};
    g_auto(Hops) hops = {0};
    g_auto(Backbones) backbones = {0};
    shape_init(&shape, graph, run->level, find_hub(run, graph));
    hops_init(&hops, graph, &shape, run->request->machine);
    backbones_init(&backbones, graph, &shape, routing, run->climbs);
    g_autofree uint64_t *open = fill(run, &hops, &backbones);
    spread_load(routing, &hops, open);

    for (size_t i = 1; i < shape.n_served; i++) {
        Switch s = shape.by_growth[i];
        routing->tree_port[s] = channel_port(graph, s, shape.to_parent[s]);
    }
    routing->n_levels = run->level[shape.by_height[shape.n_served - 1]] + 1U;
}

/* Homes that were chosen when a leaf was taken for something else are not worth going back to. */
static bool found_new_leaves(const Run *run)
{
    for (size_t s = 0; s < run->routing->n_switches; s++)
        if (run->homes[s] && !run->homes[s]->was_leaf && run->level[s] == 0)
            return true;
    return false;
}

static void forget_home(void *guid G_GNUC_UNUSED, void *data, void *lid)
{
    HomeTable *home = data;
    if (GPOINTER_TO_UINT(lid) < home->length)
        home->entries[GPOINTER_TO_UINT(lid)] = LFT_DROP;
}

static void remember_berths(Run *run)
{
    Router *router = run->router;
    g_array_set_size(router->berths, MAX(router->berths->len, run->routing->n_lids));
    for (uint32_t lid = 0; lid < run->routing->n_lids; lid++) {
        Exit exit = run->routing->exits[lid];
        if (exit.at == NO_SWITCH)
            continue;
        Berth *berth = &g_array_index(router->berths, Berth, lid);
        Guid at = run->request->snap->nodes[exit.at].guid;
        if (berth->at != GUID_NONE && berth->at != at)
            g_hash_table_foreach(router->homes, forget_home, GUINT_TO_POINTER(lid));
        *berth = (Berth){at, exit.port, run->climbs[lid]};
    }
}

static void remember_row(void *data, size_t s, unsigned worker G_GNUC_UNUSED)
{
    const Run *run = data;
    HomeTable *home = run->homes[s];
    if (!home)
        return;
    const uint8_t *restrict row = routing_row(run->routing, s);
    size_t n_lids = run->routing->n_lids, n_known = MIN(home->length, n_lids);
    if (home->length < n_lids) {
        home->entries = g_realloc(home->entries, n_lids);
        home->length = (uint32_t)n_lids;
        memcpy(home->entries + n_known, row + n_known, n_lids - n_known);
    }
    uint8_t *restrict entries = home->entries;
    for (size_t lid = 0; lid < n_known; lid++)
        entries[lid] = entries[lid] == LFT_DROP ? row[lid] : entries[lid];
}

static void remember_switch(Run *run, size_t s, bool is_first_routing)
{
    HomeTable *home = run->homes[s];
    if (!home) {
        home = run->homes[s] = g_new0(HomeTable, 1);
        home->guid = run->request->snap->nodes[s].guid;
        g_hash_table_insert(run->router->homes, &home->guid, home);
    }
    home->was_leaf |= run->level[s] == 0;
    for_each_trunk (channel, &run->graph, s) {
        bool *was_trunk = &home->was_trunk[channel_port(&run->graph, s, channel)];
        run->routing->has_new_trunks |= !*was_trunk && !is_first_routing;
        *was_trunk = true;
    }
}

static void remember(Run *run)
{
    Router *router = run->router;
    const Snapshot *snap = run->request->snap;
    bool is_first_routing = router->hub == GUID_NONE;
    if (run->request->afresh || found_new_leaves(run) ||
        g_hash_table_size(router->homes) > 2 * MAX_SWITCHES) {
        g_hash_table_remove_all(router->homes);
        memset(run->homes, 0, snap->n_switches * sizeof *run->homes);
    }
    router->hub = run->hub;
    remember_berths(run);

    for (size_t s = 0; s < snap->n_switches; s++)
        if (graph_serves(&run->graph, s))
            remember_switch(run, s, is_first_routing);
    parallel_for(run->request->machine.n_threads, snap->n_switches, remember_row, run);
}

static bool serves_a_switch(const Snapshot *snap)
{
    for (size_t s = 0; s < snap->n_switches; s++)
        if (node_port(snap, &snap->nodes[s], 0)->served)
            return true;
    return false;
}

Routing *router_route(Router *router, const RouteRequest *request, GError **error)
{
    const Snapshot *snap = request->snap;
    const Addresses *addresses = request->addresses;
    /* Tables never shrink, so that a host's absence changes nothing. */
    uint32_t n_remembered = MIN(router->berths->len, addresses->limit);
    Lid top = (Lid)(MAX(addresses->top + 1U, n_remembered) - 1);
    g_autoptr(Routing) routing = routing_new(snap->n_switches, top);
    if (!serves_a_switch(snap))
        return g_steal_pointer(&routing);

    g_autofree HomeTable **homes = g_new(HomeTable *, snap->n_switches);
    g_autofree Climb *climbs = g_new0(Climb, routing->n_lids);
    for (size_t s = 0; s < snap->n_switches; s++)
        homes[s] = g_hash_table_lookup(router->homes, &snap->nodes[s].guid);
    Run run = {router, request, routing, homes, climbs, .hub = GUID_NONE};
    find_exits(&run);
    run_tree_engine(&run);

    bool sound = routing_verify(routing, snap, addresses, request->machine.n_threads, error);
    if (sound && !request->trial)
        remember(&run);
    graph_clear(&run.graph);
    g_free(run.level);
    return sound ? g_steal_pointer(&routing) : NULL;
}
