#include "sm/planning.h"

#include "sm/lane_tables.h"
#include "sm/unicast_tables.h"

enum { MOST_THREADS_UNASKED = 16 };

void planning_init(Planning *planning, const Rollout *rollout, Snapshot *snap, LidMap *lids,
                   Router *router)
{
    const SmConfig *config = rollout->subnet->config;
    unsigned n_threads = (unsigned)config->routing_threads_num;
    if (!n_threads)
        n_threads = MIN(g_get_num_processors(), MOST_THREADS_UNASKED);
    *planning =
        (Planning){.lids = lids, .router = router, .installed = unicast_tables_installed(rollout)};
    planning->request = (PlanRequest){.snap = snap,
                                      .installed = planning->installed,
                                      .machine.n_threads = n_threads,
                                      .lmc = (uint8_t)config->lmc};
    planning->request.policy = policy_ref(policy_in_force(&rollout->subnet->policies));
    planning->request.options = config->routes ? route_options_ref(config->routes) : NULL;
    planning->request.n_classes = lane_tables_classes(planning->request.policy);
}

void planning_clear(Planning *planning)
{
    g_free(planning->installed);
    g_clear_pointer(&planning->request.policy, policy_unref);
    g_clear_pointer(&planning->request.options, route_options_unref);
    g_clear_error(&planning->error);
    g_clear_pointer(&planning->plan, plan_unref);
    g_clear_pointer(&planning->writes, g_array_unref);
    if (planning->lid_file)
        g_string_free(planning->lid_file, TRUE);
    *planning = (Planning){0};
}

void planning_run(Planning *planning)
{
    planning->plan =
        plan_make(&planning->request, planning->lids, planning->router, &planning->error);
    if (!planning->plan)
        return;
    planning->writes =
        write_order_plan(planning->plan, planning->installed, planning->request.machine.n_threads);
    if (planning->plan->lids_changed)
        planning->lid_file = lid_map_format(planning->lids);
}

size_t planning_bytes(const Subnet *subnet)
{
    const Inventory *inventory = &subnet->inventory;
    size_t n_lids =
        MIN((size_t)inventory->devices->len << subnet->config->lmc, LID_FIRST_MULTICAST);
    return inventory->n_switches * (n_lids * 9 / 8 + inventory->n_switches * sizeof(Cost)) +
           inventory->n_ports * 3 * sizeof(Port);
}
