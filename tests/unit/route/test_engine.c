#include "unit/planner.h"

static Layout *damaged_layout(uint32_t seed)
{
    Layout *layout = layout_any(seed);
    for (unsigned left = layout_draw(layout, 1 + layout->links->len / 5); left-- > 0;)
        layout_draw_trunk(layout)->is_cut = true;
    return layout;
}

TEST(any_fabric_gets_verified_routes_from_every_switch_to_every_lid)
{
    for (uint32_t seed = 0; seed < 600; seed++) {
        g_autoptr(Layout) layout = damaged_layout(seed);
        g_auto(Planner) planner = planner_with(&(RouteSettings){.routing_engine = "tree"});
        planner.request.lmc = seed % 7 == 0;
        assert_true(judge_delivers_everything(planner_run(&planner, layout)));
    }
}

TEST(tables_do_not_depend_on_threads_instructions_or_discovery_order)
{
    static const Machine machines[] = {{1, true}, {2, false}, {3, true}, {8, false}};
    for (uint32_t seed = 0; seed < 40; seed++) {
        g_autoptr(Layout) layout = seed ? damaged_layout(seed) : layout_fat_tree(seed, 14, 10);
        layout_draw_trunk(layout)->is_cut = true;
        g_auto(Planner) reference = planner_make();
        planner_run(&reference, layout);
        for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
            g_auto(Planner) planner = planner_make();
            planner.request.machine = machines[i];
            assert_true(
                same_tables(planner_run(&planner, layout)->routing, reference.plan->routing));
        }
    }
}

TEST(a_whole_fat_tree_is_balanced_to_the_bound)
{
    for (unsigned radix = 4; radix <= 12; radix += 2) {
        g_autoptr(Layout) layout = layout_fat_tree(radix, radix, radix);
        g_auto(Planner) planner = planner_make();
        unsigned on_a_leaf = radix / 2, n_hosts = radix * on_a_leaf * on_a_leaf;
        const Routing *routing = planner_run(&planner, layout)->routing;
        assert_int_equal(routing->n_levels, 3);
        assert_int_equal(routing->busiest_link, n_hosts - on_a_leaf);
        assert_int_equal(judge_worst_shift(planner.plan), 1);
    }
}

TEST(a_host_on_every_switch_does_not_hide_the_levels)
{
    g_autoptr(Layout) layout = layout_fat_tree(1, 8, 8);
    for (unsigned node = layout->nodes->len; node-- > 0;)
        if (layout_node(layout, node)->is_switch)
            layout_add_host(layout, node);
    g_auto(Planner) planner = planner_make();
    assert_int_equal(planner_run(&planner, layout)->routing->n_levels, 3);
}

TEST(the_lids_of_one_port_take_different_ways)
{
    for (int is_graph = 0; is_graph < 2; is_graph++) {
        g_autoptr(Layout) layout = layout_fat_tree(2, 8, 3);
        g_auto(Planner) planner =
            planner_with(&(RouteSettings){.routing_engine = is_graph ? "graph" : "tree"});
        planner.request.lmc = 2;
        const Plan *plan = planner_run(&planner, layout);
        NodeId leaf = port_peer(plan->snap, &plan->snap->ports[plan->snap->own_port])->node;
        Lid far = planner_lid(&planner, layout, layout->nodes->len - 1);
        for (Lid a = far; a < far + 4; a++)
            for (Lid b = far; b < a; b++)
                assert_ptr_not_equal(plan_next_port(plan, leaf, a), plan_next_port(plan, leaf, b));
    }
}

TEST(a_slow_trunk_gets_a_share_by_its_rate)
{
    for (int is_graph = 0; is_graph < 2; is_graph++) {
        g_autoptr(Layout) layout = layout_new(3);
        unsigned a = layout_add_switch(layout, 20), b = layout_add_switch(layout, 20);
        layout_join(layout, a, b);
        layout_join(layout, a, b)->rate.lanes = 1;
        g_auto(Planner) planner =
            planner_with(&(RouteSettings){.routing_engine = is_graph ? "graph" : "tree"});
        assert_int_equal(planner_run(&planner, layout)->routing->busiest_link, 20 * 16);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_fabric_gets_verified_routes_from_every_switch_to_every_lid),
        cmocka_unit_test(tables_do_not_depend_on_threads_instructions_or_discovery_order),
        cmocka_unit_test(a_whole_fat_tree_is_balanced_to_the_bound),
        cmocka_unit_test(a_host_on_every_switch_does_not_hide_the_levels),
        cmocka_unit_test(the_lids_of_one_port_take_different_ways),
        cmocka_unit_test(a_slow_trunk_gets_a_share_by_its_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
