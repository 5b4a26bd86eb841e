#include "route/router.h"

#include "route/engines.h"

struct Router {
    Homes homes;
    GArray *berths; /* by LID */
    Run *last;
    size_t n_with_hosts; /* switches, when the engine's choice was last weighed */
};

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

/* An engine that was chosen when few hosts had booted may not suit the whole fabric. */
static bool has_many_new_leaves(Router *router, const Run *run)
{
    size_t count = 0;
    for (size_t s = 0; s < run->graph.n_switches; s++)
        count += run->graph.hosts[s] != 0;
    bool has_grown = run->has_new_hosts && 2 * count >= 3 * router->n_with_hosts;
    if (has_grown || !run->last)
        router->n_with_hosts = count;
    return has_grown;
}

static void remember(Router *router, Run *run, const Routing *before_rebalancing)
{
    if (!run->last)
        homes_forget(&router->homes);
    if (run->has_new_hosts && run->tree.is_in_charge)
        homes_review(&router->homes, run->snap, run->level);
    bool has_new_trunks = homes_note_shape(&router->homes, &run->graph, run->level);
    run->routing->has_grown = (has_many_new_leaves(router, run) || has_new_trunks) && run->last;
    if (!run->tree.is_repair) {
        g_autofree bool *has_moved = remember_berths(router, run);
        homes_settle(&router->homes, run->snap, run->routing, has_moved,
                     run->request->machine.n_threads);
    }
    if (before_rebalancing)
        homes_move(&router->homes, run->snap, before_rebalancing, run->routing);
    waits_clear(&run->waits);
    g_clear_pointer(&router->last, run_free);
    router->last = run;
}

static Routing *route_nothing(const RouteRequest *request)
{
    Routing *routing = routing_new(request->snap->n_switches, request->addresses->top);
    routing->reason = g_strdup("there is no switch to route");
    for (size_t s = 0; s < routing->n_switches; s++)
        routing->tables[s] = table_new_dropping(routing->n_lids);
    return routing;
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
    if (!serves_a_switch(request->snap))
        return route_nothing(request);
    const Run *last = router->last;
    bool has_new_options = last && !route_options_equal(request->options, last->options);
    g_autoptr(Run) run = run_new(request, router->berths, last, request->afresh || has_new_options);
    Routing *routing = run->routing;
    run->homes = &router->homes;
    if (has_new_options)
        run_note(run, "The routing settings have changed, so the fabric is routed afresh");
    engines_route(run);

    g_autoptr(Routing) unbalanced = request->most_moves ? routing_share_tables(routing) : NULL;
    if (request->most_moves)
        routing->n_rebalanced = engines_rebalance(run, request->most_moves);

    run->proof = routing_verify(routing, run->snap, request->addresses,
                                last && run->tree.is_repair ? last->proof : NULL,
                                request->machine.n_threads, error);
    if (!run->proof)
        return NULL;
    routing->turns = proof_copy_turns(run->proof);
    routing_ref(routing);
    if (!request->trial)
        remember(router, g_steal_pointer(&run), unbalanced);
    return routing;
}
