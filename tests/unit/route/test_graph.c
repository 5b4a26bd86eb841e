#include "unit/planner.h"

static void assert_sound(const Plan *plan)
{
    g_autofree OldTable *tables = routing_as_old(plan->routing);
    assert_true(judge_delivers_everything(plan));
    assert_false(judge_has_credit_loop(plan, tables));
}

TEST(every_engine_is_sound_on_any_fabric_with_any_lanes)
{
    static const char *const engines[] = {"auto", "ftree", "nue", "dor"};
    unsigned n_looping_on_one_lane = 0;
    for (uint32_t seed = 0; seed < 240; seed++) {
        g_autoptr(Layout) layout = seed / 4 % 2 ? layout_any(seed / 8) : layout_no_tree(seed / 8);
        for (unsigned left = layout_draw(layout, 1 + layout->links->len / 10); left-- > 0;)
            layout_draw_trunk(layout)->is_cut = true;
        for (unsigned left = layout_draw(layout, 2) * layout->links->len; left-- > 0;)
            layout_draw_trunk(layout)->n_vls = (uint8_t)(1U << layout_draw(layout, 3));
        g_auto(Planner) planner =
            planner_with(&(RouteSettings){.routing_engine = engines[seed % 4]});
        planner.request.lmc = seed % 7 == 0;
        planner.request.n_classes = seed % 5 == 0 ? 2 : 0;
        const Plan *plan = planner_run(&planner, layout);
        assert_sound(plan);

        g_autofree OldTable *tables = routing_as_old(plan->routing);
        plan->routing->lanes.plan = LANES_FLAT;
        n_looping_on_one_lane += judge_has_credit_loop(plan, tables);
    }
    assert_true(n_looping_on_one_lane > 20);
}

TEST(the_graph_engine_does_not_depend_on_threads_or_discovery_order)
{
    for (uint32_t seed = 0; seed < 12; seed++) {
        g_autoptr(Layout) layout = layout_no_tree(seed);
        g_auto(Planner) one = planner_make(), several = planner_make();
        several.request.machine = (Machine){3, true};
        for (int step = 0; step < 2; step++) {
            assert_true(same_tables(planner_run(&one, layout)->routing,
                                    planner_run(&several, layout)->routing));
            layout_draw_trunk(layout)->is_cut = true;
        }
    }
}

TEST(auto_tells_trees_from_the_rest_and_keeps_to_its_choice)
{
    g_autoptr(Layout) tree = layout_fat_tree(1, 8, 4), torus = layout_torus(1, 5, 5, 1, 2);
    g_auto(Planner) for_tree = planner_make(), for_torus = planner_make();
    assert_int_equal(planner_run(&for_torus, torus)->routing->engine, ENGINE_GRAPH);
    assert_contains(for_torus.plan->routing->reason, "% of host pairs");
    for (int n_cut = 0; n_cut < 60; n_cut++) {
        assert_int_equal(planner_run(&for_tree, tree)->routing->engine, ENGINE_TREE);
        layout_draw_trunk(tree)->is_cut = true;
    }
    planner_run(&for_tree, tree);
    planner_restart(&for_tree);
    assert_int_equal(planner_run(&for_tree, tree)->routing->engine, ENGINE_TREE);
    assert_true(same_tables(for_tree.plan->routing, for_tree.previous->routing));
    for_tree.request.afresh = true;
    assert_int_equal(planner_run(&for_tree, tree)->routing->engine, ENGINE_GRAPH);
}

TEST(a_torus_whose_hosts_boot_late_still_gets_the_graph_engine)
{
    g_autoptr(Layout) layout = layout_torus(4, 5, 5, 2, 1);
    g_auto(Planner) planner = planner_make(), at_once = planner_make();
    planner.request.may_rebalance = true;
    uint64_t best = planner_run(&at_once, layout)->routing->busiest_link;
    for (size_t host = 3; host < layout->nodes->len; host += 2)
        layout_node(layout, host)->is_off = true;
    assert_int_equal(planner_run(&planner, layout)->routing->engine, ENGINE_TREE);
    for (size_t host = 3; host < layout->nodes->len; host += 2) {
        layout_node(layout, host)->is_off = false;
        planner_run(&planner, layout);
    }
    assert_int_equal(planner.plan->routing->engine, ENGINE_GRAPH);
    assert_in_range(planner.plan->routing->busiest_link, best, best * 5 / 4);
}

TEST(lanes_keep_the_shortest_paths_on_a_dragonfly_and_a_torus)
{
    g_autoptr(Layout) dragonfly = layout_dragonfly(2, 4, 2, 2), torus = layout_torus(2, 5, 5, 5, 1);
    g_auto(Planner) for_dragonfly = planner_make(), for_torus = planner_make();
    /* Two groups of eight hosts share one cable, and some others' shortest ways take it too. */
    assert_in_range(planner_run(&for_dragonfly, dragonfly)->routing->busiest_link, 64, 80);
    assert_int_equal(planner_run(&for_torus, torus)->routing->busiest_link, 25 * 3);
}

TEST(a_lost_trunk_moves_only_broken_routes_or_the_plan_says_why)
{
    unsigned n_repairs = 0, n_explained = 0;
    for (uint32_t seed = 0; seed < 24; seed++) {
        g_autoptr(Layout) layout = layout_no_tree(seed);
        g_auto(Planner) planner =
            planner_with(&(RouteSettings){.routing_engine = seed % 4 ? "graph" : "dor"});
        planner_run(&planner, layout);
        g_autoptr(Plan) original = plan_ref(planner.plan);
        for (int step = 0; step < 4; step++, n_repairs++) {
            layout_draw_trunk(layout)->is_cut = true;
            const Plan *plan = planner_run(&planner, layout);
            assert_sound(plan);
            assert_int_equal(judge_needless_moves(planner.previous, plan) > 0,
                             plan->routing->notes->len);
            n_explained += plan->routing->notes->len;
        }
        layout_mend(layout);
        assert_true(same_tables(planner_run(&planner, layout)->routing, original->routing));
    }
    assert_true(n_explained * 10 < n_repairs);
}

TEST(a_restart_moves_nothing_even_after_faults_and_with_a_host_away)
{
    unsigned n_renamed = 0;
    for (uint32_t seed = 0; seed < 60; seed++) {
        g_autoptr(Layout) layout = seed % 2 ? layout_any(seed / 2) : layout_no_tree(seed / 2);
        g_auto(Planner) planner = planner_make();
        for (int step = 0; step < 3; step++) {
            planner_run(&planner, layout);
            layout_draw_trunk(layout)->is_cut = true;
        }
        unsigned host = layout_add_host(layout, layout_draw_trunk(layout)->nodes[0]);
        planner_run(&planner, layout);
        layout_node(layout, host)->is_off = true;
        planner_run(&planner, layout);
        planner_restart(&planner);
        const Routing *routing = planner_run(&planner, layout)->routing;
        if (!same_tables(routing, planner.previous->routing) || routing->adoption.flaw)
            fail_msg("seed %u: %s", seed, routing->reason);
        n_renamed += routing->engine != planner.previous->routing->engine;
        assert_true(routing->adoption.was_tried && !routing->has_grown);
    }
    assert_in_range(n_renamed, 0, 5); /* some tables suit both engines */
}

TEST(another_engines_sound_tables_are_kept_whole_and_can_be_repaired)
{
    for (uint32_t seed = 0; seed < 12; seed++) {
        g_autoptr(Layout) layout = layout_fat_tree(seed, 6, 4);
        layout_set_vls(layout, 1);
        g_auto(Planner) planner = planner_with(&(RouteSettings){.routing_engine = "graph"});
        planner_run(&planner, layout);
        planner_restart(&planner);
        planner_set(&planner, &(RouteSettings){.routing_engine = "tree"});
        const Routing *routing = planner_run(&planner, layout)->routing;
        assert_true(same_tables(routing, planner.previous->routing));
        assert_null(routing->adoption.flaw);
        layout_draw_trunk(layout)->is_cut = true;
        assert_sound(planner_run(&planner, layout));
        assert_int_equal(judge_needless_moves(planner.previous, planner.plan) > 0,
                         planner.plan->routing->notes->len);
    }
}

TEST(looping_tables_are_mended_and_the_plan_says_so)
{
    g_autoptr(Layout) layout = layout_torus(3, 7, 1, 1, 2);
    g_auto(Planner) planner = planner_make();
    planner_run(&planner, layout);
    layout_set_vls(layout, 1);
    planner_restart(&planner);
    const Plan *plan = planner_run(&planner, layout);
    assert_sound(plan);
    assert_string_equal(plan->routing->adoption.flaw, "a credit loop");
    assert_in_range(plan->routing->adoption.n_host_moved, 1, 7 * 14 / 5);
}

TEST(rebalancing_moves_no_more_than_it_may_and_what_it_moves_stays)
{
    for (int is_tree = 0; is_tree < 2; is_tree++) {
        g_autoptr(Layout) layout =
            is_tree ? layout_fat_tree(7, 8, 4) : layout_dragonfly(7, 4, 2, 3);
        unsigned n_links = layout->links->len;
        for (unsigned i = 0; is_tree && i < 3 * n_links; i++)
            if (!layout_node(layout, layout_link(layout, i / 3)->nodes[0])->is_switch)
                layout_add_host(layout, layout_link(layout, i / 3)->nodes[1]);
        for (unsigned i = 0; i < n_links; i++)
            if (layout_node(layout, layout_link(layout, i)->nodes[0])->is_switch)
                layout_join(layout, layout_link(layout, i)->nodes[0],
                            layout_link(layout, i)->nodes[1])
                    ->is_cut = true;
        g_auto(Planner) planner = planner_make();
        planner_run(&planner, layout);
        layout_mend(layout);
        uint64_t crowded = planner_run(&planner, layout)->routing->busiest_link;
        planner.request.most_moves = 200;
        do {
            const Plan *plan = planner_run(&planner, layout);
            assert_in_range(count_differences(plan->routing, planner.previous->routing), 0, 200);
            assert_true(plan->routing->busiest_link <= planner.previous->routing->busiest_link);
        } while (planner.plan->routing->n_rebalanced);
        assert_sound(planner.plan);
        assert_in_range(planner.plan->routing->busiest_link, 1, crowded * 6 / 10);

        g_autoptr(Plan) balanced = plan_ref(planner.plan);
        planner.request.most_moves = 0;
        layout_draw_trunk(layout)->is_cut = true;
        planner_run(&planner, layout);
        layout_mend(layout);
        assert_true(same_tables(planner_run(&planner, layout)->routing, balanced->routing));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_engine_is_sound_on_any_fabric_with_any_lanes),
        cmocka_unit_test(the_graph_engine_does_not_depend_on_threads_or_discovery_order),
        cmocka_unit_test(auto_tells_trees_from_the_rest_and_keeps_to_its_choice),
        cmocka_unit_test(a_torus_whose_hosts_boot_late_still_gets_the_graph_engine),
        cmocka_unit_test(lanes_keep_the_shortest_paths_on_a_dragonfly_and_a_torus),
        cmocka_unit_test(a_lost_trunk_moves_only_broken_routes_or_the_plan_says_why),
        cmocka_unit_test(a_restart_moves_nothing_even_after_faults_and_with_a_host_away),
        cmocka_unit_test(another_engines_sound_tables_are_kept_whole_and_can_be_repaired),
        cmocka_unit_test(looping_tables_are_mended_and_the_plan_says_so),
        cmocka_unit_test(rebalancing_moves_no_more_than_it_may_and_what_it_moves_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
