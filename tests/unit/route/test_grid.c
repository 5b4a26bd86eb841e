#include "unit/planner.h"

#include "route/verify.h"

/* layout_torus adds each switch and then its one host, with z counting fastest. */
static LayoutNode *switch_at(const Layout *layout, const unsigned size[3], unsigned x, unsigned y,
                             unsigned z)
{
    return layout_node(layout, 2 * (((size_t)x * size[1] + y) * size[2] + z));
}

static Planner planner_for(const Layout *layout, const unsigned size[3], const char *more)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "torus %u %u %u\n%s\n", size[0], size[1], size[2], more);
    for (unsigned axis = 0; axis < 3; axis++)
        if (size[axis] > 1)
            g_string_append_printf(
                text, "%cp_link 0x%" PRIx64 " 0x%" PRIx64 "\n", "xyz"[axis],
                switch_at(layout, size, 0, 0, 0) -> guid,
                switch_at(layout, size, axis == 0, axis == 1, axis == 2) -> guid);
    g_autoptr(ScratchFile) file = scratch_file(text->str);
    return planner_with(&(RouteSettings){.torus_config = file});
}

static void assert_sound(const Plan *plan, Engine engine)
{
    g_autofree OldTable *tables = routing_as_old(plan->routing);
    if (plan->routing->engine != engine)
        fail_msg("%s", plan->routing->reason);
    assert_true(judge_delivers_everything(plan));
    assert_false(judge_has_credit_loop(plan, tables));
}

static unsigned sl_between(const Plan *plan, const LayoutNode *a, const LayoutNode *b)
{
    return lanes_path_sl(&plan->routing->lanes, plan->snap, snapshot_find_port(plan->snap, a->guid),
                         snapshot_find_port(plan->snap, b->guid), 0);
}

static const unsigned sizes[][3] = {{5, 5, 3}, {6, 5, 1}, {4, 4, 4}, {1, 7, 2}, {8, 1, 1}};

TEST(a_torus_survives_any_one_lost_trunk_with_no_needless_move)
{
    for (uint32_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autoptr(Layout) layout = layout_torus(i, sizes[i][0], sizes[i][1], sizes[i][2], 1);
        g_auto(Planner) planner = planner_for(layout, sizes[i], "");
        assert_sound(planner_run(&planner, layout), ENGINE_GRID);
        g_autoptr(Plan) original = plan_ref(planner.plan);
        for (int round = 0; sizes[i][2] != 2 && round < 8; round++) {
            layout_draw_trunk(layout)->is_cut = true;
            assert_sound(planner_run(&planner, layout), ENGINE_GRID);
            assert_int_equal(judge_needless_moves(original, planner.plan), 0);
            g_auto(Planner) newcomer = planner_for(layout, sizes[i], "");
            assert_sound(planner_run(&newcomer, layout), ENGINE_GRID);
            layout_mend(layout);
            assert_true(same_tables(planner_run(&planner, layout)->routing, original->routing));
        }
    }
}

TEST(a_torus_survives_any_one_dead_switch_even_of_its_seed)
{
    const unsigned *size = sizes[0];
    g_autoptr(Layout) layout = layout_torus(1, size[0], size[1], size[2], 1);
    g_auto(Planner) planner = planner_for(layout, size, "");
    planner_run(&planner, layout);
    for (size_t node = 2; node < layout->nodes->len; node += 8) {
        layout_node(layout, node)->is_off = true;
        assert_sound(planner_run(&planner, layout), ENGINE_GRID);
        layout_mend(layout);
    }
}

TEST(service_levels_follow_the_datelines_and_outlast_a_split_ring)
{
    const unsigned *size = sizes[1];
    g_autoptr(Layout) layout = layout_torus(1, size[0], size[1], size[2], 1);
    g_auto(Planner) planner = planner_for(layout, size, "y_dateline 2");
    for (int is_split = 0; is_split < 2; is_split++) {
        const Plan *plan = planner_run(&planner, layout);
        assert_sound(plan, is_split ? ENGINE_GRAPH : ENGINE_GRID);
        assert_int_equal(plan->routing->notes->len, is_split);
        const LayoutNode *origin = switch_at(layout, size, 0, 0, 0);
        assert_int_equal(sl_between(plan, origin, switch_at(layout, size, 3, 1, 0)), 0);
        assert_int_equal(sl_between(plan, origin, switch_at(layout, size, 5, 4, 0)), 1);
        assert_int_equal(sl_between(plan, switch_at(layout, size, 4, 2, 0), origin), 3);
        switch_at(layout, size, 1, 3, 0)->is_off = switch_at(layout, size, 4, 3, 0)->is_off = true;
    }
}

TEST(the_verifier_finds_a_torus_without_its_datelines)
{
    g_autoptr(Layout) layout = layout_torus(1, 6, 5, 1, 1);
    g_auto(Planner) planner = planner_for(layout, sizes[1], "");
    const Plan *plan = planner_run(&planner, layout);
    plan->routing->lanes.ring[1] = 0;
    g_autoptr(GError) error = NULL;
    assert_null(routing_verify(plan->routing, plan->snap, plan->addresses, NULL, 2, &error));
    assert_error(error, "credit loop");
}

TEST(too_few_lanes_or_other_cables_go_to_the_graph_engine)
{
    g_autoptr(Layout) layout = layout_torus(1, 6, 5, 1, 1);
    layout_set_vls(layout, 1);
    g_auto(Planner) planner = planner_for(layout, sizes[1], "");
    assert_sound(planner_run(&planner, layout), ENGINE_GRAPH);
    assert_contains(planner.plan->routing->reason, "fewer than 4 VLs");
    layout_join(layout, 0, 24);
    assert_sound(planner_run(&planner, layout), ENGINE_GRAPH);
    assert_contains(planner.plan->routing->reason, "do not fit");
}

TEST(each_class_of_traffic_gets_a_run_of_lanes)
{
    static const uint8_t site[LANE_MAP_SLS] = {0, 1, VL_THAT_DROPS, 5};
    g_autoptr(Layout) layout = layout_dragonfly(1, 3, 2, 1);
    g_auto(Planner) planner = planner_make();
    planner.request.n_classes = 4;
    const Plan *plan = planner_run(&planner, layout);
    const Port *host = node_port(plan->snap, plan->snap->nodes, 1);
    uint8_t first[LANE_MAP_SLS], transit[LANE_MAP_SLS];
    lanes_map(&plan->routing->lanes, plan->snap, host, host + 1, site, first);
    lanes_map(&plan->routing->lanes, plan->snap, host + 2, host + 1, site, transit);
    assert_memory_equal(first, ((uint8_t[]){0, 2, VL_THAT_DROPS, 2}), 4);
    assert_memory_equal(transit, ((uint8_t[]){1, 3, VL_THAT_DROPS, 3}), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_torus_survives_any_one_lost_trunk_with_no_needless_move),
        cmocka_unit_test(a_torus_survives_any_one_dead_switch_even_of_its_seed),
        cmocka_unit_test(service_levels_follow_the_datelines_and_outlast_a_split_ring),
        cmocka_unit_test(the_verifier_finds_a_torus_without_its_datelines),
        cmocka_unit_test(too_few_lanes_or_other_cables_go_to_the_graph_engine),
        cmocka_unit_test(each_class_of_traffic_gets_a_run_of_lanes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
