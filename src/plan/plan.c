#include "plan/plan.h"

#include "plan/lids.h"

static bool is_much_busier(const Routing *routing, const Routing *than)
{
    return 4 * routing->busiest_link > 5 * than->busiest_link;
}

static bool rebalance_if_worth_it(Plan *plan, Router *router, RouteRequest request, bool is_allowed,
                                  GError **error)
{
    request.afresh = request.trial = true;
    g_autoptr(Routing) fresh = router_route(router, &request, NULL);
    if (!fresh || !is_much_busier(plan->routing, fresh))
        return true;

    plan->busiest_if_kept = plan->routing->busiest_link;
    plan->busiest_if_afresh = fresh->busiest_link;
    if (!is_allowed)
        return true;
    g_clear_pointer(&fresh, routing_unref);
    g_clear_pointer(&plan->routing, routing_unref);
    request.trial = false;
    plan->routing = router_route(router, &request, error);
    return plan->routing != NULL;
}

/* Moving an entry at a time can end far from the best. */
static void compare_with_afresh(Routing *routing, Router *router, RouteRequest request)
{
    request.afresh = request.trial = true;
    request.most_moves = 0;
    g_autoptr(Routing) fresh = router_route(router, &request, NULL);
    if (fresh && is_much_busier(routing, fresh))
        g_ptr_array_add(
            routing->notes,
            g_strdup_printf("No single move helps any more, but \"tacet fabric reroute\" "
                            "would leave %" PRIu64 " host pairs on the busiest link",
                            fresh->busiest_link));
}

Plan *plan_make(const PlanRequest *request, LidMap *lids, Router *router, GError **error)
{
    g_autoptr(Plan) plan = g_atomic_rc_box_new0(Plan);
    plan->snap = snapshot_ref(request->snap);
    plan->grants = grants_make(request->policy, plan->snap);
    plan->addresses = lids_assign(plan->snap, lids, request->lmc, !request->ignore_shown_lids);

    RouteRequest routes = {plan->snap,       plan->addresses,    request->installed,
                           request->machine, request->afresh,    request->trial,
                           request->options, request->n_classes, request->most_moves};
    plan->routing = router_route(router, &routes, error);
    if (!plan->routing)
        return NULL;
    if (request->trial)
        return g_steal_pointer(&plan);
    if (plan->routing->has_grown && !request->afresh &&
        !rebalance_if_worth_it(plan, router, routes, request->may_rebalance, error))
        return NULL;
    if (request->most_moves && !plan->routing->n_rebalanced)
        compare_with_afresh(plan->routing, router, routes);
    plan->lids_changed = lids_record(lids, plan->snap, plan->addresses);
    return g_steal_pointer(&plan);
}

Plan *plan_ref(Plan *plan)
{
    return g_atomic_rc_box_acquire(plan);
}

static void plan_clear(void *data)
{
    Plan *plan = data;
    g_clear_pointer(&plan->routing, routing_unref);
    grants_free(plan->grants);
    addresses_free(plan->addresses);
    snapshot_unref(plan->snap);
}

void plan_unref(Plan *plan)
{
    g_atomic_rc_box_release_full(plan, plan_clear);
}
