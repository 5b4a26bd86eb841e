#include "route/router.h"

#include <string.h>

#include "route/homes.h"
#include "route/levels.h"
#include "route/repair.h"
#include "route/spread.h"
#include "route/verify.h"

/* Where a LID was last routed to. */
typedef struct {
    Guid at;
    uint8_t port;
    Climb climb;
} Berth;

/* One routing, with what was worked out on the way to it. */
typedef struct {
    Snapshot *snap;
    Routing *routing;
    uint16_t *level;
    Graph graph;
    Shape shape;
    Hops hops;
    Proof *proof;
    Climb *climbs; /* by LID */
    Guid hub;      /* to be taken whenever it is there */
    /* Faults too can change what looks like a leaf, but only new hosts make that last. */
    bool has_new_hosts;
    bool is_repair;
} Run;

struct Router {
    Homes homes;
    GArray *berths; /* by LID */
    Run *last;
};

static void run_free(Run *run)
{
    g_clear_pointer(&run->proof, proof_free);
    hops_clear(&run->hops);
    shape_clear(&run->shape);
    graph_clear(&run->graph);
    g_free(run->level);
    g_free(run->climbs);
    routing_unref(run->routing);
    snapshot_unref(run->snap);
    g_free(run);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

Router *router_new(void)
{
    Router *router = g_new0(Router, 1);
    homes_init(&router->homes);
    router->berths = g_array_new(FALSE, TRUE, sizeof(Berth));
    return router;
}

void router_free(Router *router)
{
    g_clear_pointer(&router->last, run_free);
    homes_clear(&router->homes);
    g_array_unref(router->berths);
    g_free(router);
}

/* A host that is away is still routed to its switch port, unless someone else is served there. */
static const Port *exit_for_absentee(const Snapshot *snap, const Berth *berth)
{
    const Node *node = berth->port ? snapshot_find_node(snap, berth->at) : NULL;
    if (!node || node->type != NODE_SWITCH || berth->port > node->n_ports)
        return NULL;
    const Port *exit = node_port(snap, node, berth->port);
    return exit->served && !port_carries(exit) ? exit : NULL;
}

static void find_exits(const Router *router, Run *run, const RouteRequest *request)
{
    static const Berth none;
    const Snapshot *snap = run->snap;
    for (uint32_t lid = 0; lid < run->routing->n_lids; lid++) {
        const Port *owner = port_with_lid(request->addresses, snap, (Lid)lid);
        const Berth *berth =
            lid < router->berths->len ? &g_array_index(router->berths, Berth, lid) : &none;
        const Port *exit = owner ? port_exit(snap, owner) : exit_for_absentee(snap, berth);
        if (!exit)
            continue;
        run->routing->exits[lid] = (Exit){(Switch)exit->node, exit->number};
        run->has_new_hosts |= exit->number != 0 && berth->at == GUID_NONE;
        if (berth->at == port_node(snap, exit)->guid && !request->afresh)
            run->climbs[lid] = berth->climb;
    }
}

static Switch find_hub(Run *run, Guid usual)
{
    const Snapshot *snap = run->snap;
    const Node *node = snapshot_find_node(snap, usual);
    size_t s = node ? (size_t)(node - snap->nodes) : snap->n_switches;
    bool is_there = s < snap->n_switches && graph_serves(&run->graph, s);
    Switch hub =
        is_there && run->level[s] == 0 ? (Switch)s : shape_choose_hub(&run->graph, run->level);
    run->hub =
        usual != GUID_NONE && !(is_there && run->has_new_hosts) ? usual : snap->nodes[hub].guid;
    return hub;
}

static void find_allowed_hops(Run *run, Guid usual_hub, Machine machine)
{
    Routing *routing = run->routing;
    graph_init(&run->graph, run->snap, routing);
    run->level = levels_find(&run->graph);
    graph_avoid_links(&run->graph, run->level);
    shape_init(&run->shape, &run->graph, run->level, find_hub(run, usual_hub));
    hops_init(&run->hops, &run->graph, &run->shape, machine);

    const Shape *shape = &run->shape;
    for (size_t i = 1; i < shape->n_served; i++) {
        Switch s = shape->by_growth[i];
        routing->tree_port[s] = channel_port(&run->graph, s, shape->to_parent[s]);
    }
    routing->reason = g_strdup("it is the only one");
    routing->levels = g_memdup2(run->level, routing->n_switches * sizeof *run->level);
    routing->n_levels = run->level[shape->by_height[shape->n_served - 1]] + 1U;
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

static void choose_ports(const Router *router, Run *run, const RouteRequest *request)
{
    size_t n_switches = run->snap->n_switches;
    const Run *last = request->afresh ? NULL : router->last;
    g_autofree Table **homes =
        last ? homes_tables(&router->homes, run->snap) : g_new0(Table *, n_switches);
    run->is_repair = last && differ_in_trunks_alone(run, last) &&
                     repair_tables(run->routing, &run->hops, last->routing, &last->hops, homes);
    if (run->is_repair)
        return;

    g_auto(Backbones) backbones = {0};
    backbones_init(&backbones, &run->graph, &run->shape, run->routing, run->climbs);
    g_autofree uint64_t *open = fill_tables(run->routing, &run->hops, &backbones, homes,
                                            request->afresh ? NULL : request->installed);
    spread_load(run->routing, &run->hops, open);
}

/* Returns, by LID, whether it leaves the fabric elsewhere than before. */
static bool *remember_berths(Router *router, const Run *run)
{
    bool *has_moved = g_new0(bool, run->routing->n_lids);
    g_array_set_size(router->berths, MAX(router->berths->len, run->routing->n_lids));
    for (uint32_t lid = 0; lid < run->routing->n_lids; lid++) {
        Exit exit = run->routing->exits[lid];
        if (exit.at == NO_SWITCH)
            continue;
        Berth *berth = &g_array_index(router->berths, Berth, lid);
        has_moved[lid] = berth->at != run->snap->nodes[exit.at].guid || berth->port != exit.port;
        *berth = (Berth){run->snap->nodes[exit.at].guid, exit.port, run->climbs[lid]};
    }
    return has_moved;
}

static void remember(Router *router, Run *run, const RouteRequest *request)
{
    if (request->afresh)
        homes_forget(&router->homes);
    if (run->has_new_hosts)
        homes_review(&router->homes, run->snap, run->level);
    run->routing->has_new_trunks =
        homes_note_shape(&router->homes, &run->graph, run->level) && router->last;
    if (!run->is_repair) {
        g_autofree bool *has_moved = remember_berths(router, run);
        homes_settle(&router->homes, run->snap, run->routing, has_moved,
                     request->machine.n_threads);
    }
    g_clear_pointer(&router->last, run_free);
    router->last = run;
}

static bool serves_a_switch(const Snapshot *snap)
{
    for (size_t s = 0; s < snap->n_switches; s++)
        if (node_is_served(snap, &snap->nodes[s]))
            return true;
    return false;
}

Routing *router_route(Router *router, const RouteRequest *request, GError **error)
{
    Snapshot *snap = request->snap;
    const Addresses *addresses = request->addresses;
    /* Tables never shrink, so that a host's absence changes nothing. */
    uint32_t n_remembered = MIN(router->berths->len, addresses->limit);
    Routing *routing =
        routing_new(snap->n_switches, (Lid)(MAX(addresses->top + 1U, n_remembered) - 1));
    if (!serves_a_switch(snap)) {
        for (size_t s = 0; s < snap->n_switches; s++)
            routing->tables[s] = table_new_dropping(routing->n_lids);
        return routing;
    }
    g_autoptr(Run) run = g_new(Run, 1);
    *run = (Run){snapshot_ref(snap), routing, .climbs = g_new0(Climb, routing->n_lids)};
    const Run *last = router->last;
    find_exits(router, run, request);
    find_allowed_hops(run, last && !request->afresh ? last->hub : GUID_NONE, request->machine);
    choose_ports(router, run, request);

    run->proof =
        routing_verify(routing, snap, addresses, last && run->is_repair ? last->proof : NULL,
                       request->machine.n_threads, error);
    if (!run->proof)
        return NULL;
    routing_ref(routing);
    if (!request->trial)
        remember(router, g_steal_pointer(&run), request);
    return routing;
}
