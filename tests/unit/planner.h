/* Plans a layout again and again, as a manager does whose every write succeeds. */
#pragma once

#include "unit/unit.h"

#include "plan/plan.h"
#include "unit/judge.h"
#include "unit/layout.h"

typedef struct {
    LidMap *lids;
    Router *router;
    PlanRequest request;
    Plan *plan, *previous;
    OldTable *installed; /* the previous plan's tables, by the present plan's switches */
} Planner;

static inline Planner planner_make(void)
{
    return (Planner){lid_map_new(), router_new(), .request.machine.n_threads = 1};
}

static inline void planner_set(Planner *planner, const RouteSettings *settings)
{
    g_autoptr(GError) error = NULL;
    g_clear_pointer(&planner->request.options, route_options_unref);
    if (!(planner->request.options = route_options_load(settings, &error)))
        g_error("%s", error->message);
}

static inline Planner planner_with(const RouteSettings *settings)
{
    Planner planner = planner_make();
    planner_set(&planner, settings);
    return planner;
}

/* The switches keep their tables, and the ports their LIDs. */
static inline void planner_restart(Planner *planner)
{
    router_free(planner->router);
    planner->router = router_new();
}

static inline void planner_clear(Planner *planner)
{
    g_clear_pointer(&planner->request.options, route_options_unref);
    lid_map_free(planner->lids);
    router_free(planner->router);
    g_clear_pointer(&planner->plan, plan_unref);
    g_clear_pointer(&planner->previous, plan_unref);
    g_free(planner->installed);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Planner, planner_clear)

static inline const Plan *planner_run(Planner *planner, Layout *layout)
{
    g_autoptr(Snapshot) snap = layout_snapshot(layout);
    g_clear_pointer(&planner->previous, plan_unref);
    const Plan *old = planner->previous = planner->plan;
    g_free(planner->installed);
    planner->installed = g_new0(OldTable, snap->n_switches + 1);
    for (size_t s = 0; old && s < snap->n_switches; s++) {
        const Node *same = snapshot_find_node(old->snap, snap->nodes[s].guid);
        if (same && node_is_served(old->snap, same) && node_is_served(snap, &snap->nodes[s]))
            planner->installed[s] = (OldTable){
                routing_row(old->routing, (size_t)(same - old->snap->nodes)), old->routing->n_lids};
    }
    g_autoptr(GError) error = NULL;
    planner->request.snap = snap;
    planner->request.installed = planner->installed;
    planner->plan = plan_make(&planner->request, planner->lids, planner->router, &error);
    if (!planner->plan)
        g_error("no plan: %s", error->message);
    return planner->plan;
}

static inline Lid planner_lid(const Planner *planner, const Layout *layout, size_t node)
{
    const LayoutNode *source = layout_node(layout, node);
    return plan_lid(planner->plan,
                    snapshot_find_port(planner->plan->snap, source->guid + !source->is_switch));
}

static inline size_t count_differences(const Routing *a, const Routing *b)
{
    size_t count = 0;
    for (size_t s = 0; s < a->n_switches; s++)
        for (size_t lid = 0; lid < a->n_lids; lid++)
            count += routing_row(a, s)[lid] != routing_row(b, s)[lid];
    return count;
}

static inline bool same_tables(const Routing *a, const Routing *b)
{
    return a->n_switches == b->n_switches && a->n_lids == b->n_lids && !count_differences(a, b);
}
