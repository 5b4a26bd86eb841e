#include "unit/planner.h"

enum { RADIX = 8, HALF = RADIX / 2, N_PODS = 5, HOSTS_IN_A_POD = HALF * HALF };
/* A leaf's hosts each reach the other leaves' hosts by its HALF trunks. */
enum { EVEN_LOAD = (N_PODS - 1) * HOSTS_IN_A_POD - HALF };

/* The manager's own host is in the first pod, so this takes the last. */
static void turn_last_pod_off(Layout *layout, bool with_its_leaves)
{
    for (size_t n = layout->nodes->len, n_hosts = 0; n_hosts < HOSTS_IN_A_POD;) {
        if (layout_node(layout, --n)->is_switch)
            continue;
        layout_node(layout, n)->is_off = true;
        if (++n_hosts % HALF == 0)
            layout_node(layout, n - 1)->is_off = with_its_leaves;
    }
}

TEST(a_pod_with_no_host_costs_the_others_nothing)
{
    for (uint32_t seed = 0; seed < 4; seed++) {
        g_autoptr(Layout) layout = layout_fat_tree(seed, RADIX, N_PODS);
        turn_last_pod_off(layout, seed % 2);
        g_auto(Planner) planner = planner_make();
        const Routing *routing = planner_run(&planner, layout)->routing;
        assert_int_equal(routing->n_levels, 3);
        assert_int_equal(routing->busiest_link, EVEN_LOAD);
    }
}

TEST(a_pod_whose_racks_are_turned_off_moves_no_route)
{
    for (uint32_t seed = 0; seed < 4; seed++) {
        g_autoptr(Layout) layout = layout_fat_tree(seed, RADIX, N_PODS);
        g_auto(Planner) planner = planner_make();
        planner_run(&planner, layout);
        turn_last_pod_off(layout, true);
        const Routing *routing = planner_run(&planner, layout)->routing;
        assert_int_equal(routing->notes->len, 0);
        assert_int_equal(routing->busiest_link, EVEN_LOAD);
    }
}

static uint64_t busiest_link(Layout *layout, const char *engine)
{
    g_auto(Planner) planner = planner_with(&(RouteSettings){.routing_engine = engine});
    return planner_run(&planner, layout)->routing->busiest_link;
}

/* The cores are the layout's first nodes. */
TEST(storage_under_the_cores_costs_the_pods_no_trunk)
{
    for (unsigned n_hosts = 0; n_hosts <= HALF; n_hosts++) {
        g_autoptr(Layout) layout = layout_fat_tree(n_hosts, RADIX, N_PODS);
        unsigned storage = layout_add_switch(layout, n_hosts);
        for (unsigned core = 0; core < HALF * HALF; core += n_hosts ? HALF : 1)
            layout_join(layout, storage, core);
        assert_in_range(busiest_link(layout, NULL), 1, busiest_link(layout, "graph") * 5 / 4);
    }
}

TEST(hosts_on_a_core_do_not_make_it_a_leaf)
{
    g_autoptr(Layout) layout = layout_fat_tree(1, RADIX, N_PODS);
    for (unsigned i = 0; i < HALF; i++)
        layout_add_host(layout, 0);
    g_auto(Planner) planner = planner_make();
    const Plan *plan = planner_run(&planner, layout);
    Switch core = switch_with_guid(plan->snap, layout_node(layout, 0)->guid);
    assert_int_equal(plan->routing->levels[core], 2);
}

TEST(cables_between_the_cores_cost_the_pods_no_trunk)
{
    g_autoptr(Layout) layout = layout_fat_tree(1, RADIX, N_PODS);
    uint64_t without = busiest_link(layout, NULL);
    for (unsigned core = 1; core < HALF * HALF; core++)
        layout_join(layout, core - 1, core);
    assert_in_range(busiest_link(layout, NULL), 1, without * 5 / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pod_with_no_host_costs_the_others_nothing),
        cmocka_unit_test(a_pod_whose_racks_are_turned_off_moves_no_route),
        cmocka_unit_test(storage_under_the_cores_costs_the_pods_no_trunk),
        cmocka_unit_test(hosts_on_a_core_do_not_make_it_a_leaf),
        cmocka_unit_test(cables_between_the_cores_cost_the_pods_no_trunk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
