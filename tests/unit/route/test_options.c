#include "unit/planner.h"

#include "base/error.h"

static ScratchFile *list_of(const Layout *layout, const unsigned *nodes, size_t count)
{
    g_autoptr(GString) text = g_string_new("\xEF\xBB\xBFmy_group\r\n# a comment\r\n");
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, " 0X%016" PRIX64 " # node\r\n",
                               layout_node(layout, nodes[i])->guid);
    return scratch_file(text->str);
}

static unsigned level_of(const Plan *plan, const Layout *layout, unsigned node)
{
    return plan->routing->levels[switch_with_guid(plan->snap, layout_node(layout, node)->guid)];
}

/* Nodes 0 to 3 are the spines, and each of four leaves is followed by its hosts. */
static Layout *two_levels(unsigned n_hosts)
{
    Layout *layout = layout_new(1);
    for (int i = 0; i < 4; i++)
        layout_add_switch(layout, 0);
    for (int i = 0; i < 4; i++)
        for (unsigned leaf = layout_add_switch(layout, n_hosts), spine = 0; spine < 4; spine++)
            layout_join(layout, leaf, spine);
    return layout;
}

TEST(the_first_name_that_can_be_served_wins)
{
    static const struct {
        const char *names;
        Engine engine;
    } cases[] = {{"minhop", ENGINE_AUTO},
                 {"AR_UPDN,minhop", ENGINE_TREE},
                 {"file, dfp2", ENGINE_GRAPH},
                 {"torus-2QoS,dor", ENGINE_GRID},
                 {"no_fallback,lash", ENGINE_GRAPH}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(RouteOptions) options =
            route_options_load(&(RouteSettings){.routing_engine = cases[i].names}, NULL);
        assert_int_equal(options->engine, cases[i].engine);
    }
    g_autoptr(RouteOptions) lacking = route_options_load(
        &(RouteSettings){"torus-2QoS,no_fallback", .root_guid_file = "/no/roots"}, NULL);
    assert_int_equal(lacking->engine, ENGINE_AUTO);
    assert_contains((char *)lacking->warnings->pdata[0], "torus_config names no file");
    assert_contains((char *)lacking->warnings->pdata[1], "There is no /no/roots");
}

TEST(a_bad_file_is_refused_with_its_line)
{
    static const struct {
        bool is_torus;
        const char *text, *complaint;
    } cases[] = {
        {false, "0x1 1 2\nspine 1 2\n", ":2: \"spine\" is not a GUID"},
        {false, "0x1z 1 2\n", ":1: \"0x1z\" is not a GUID"},
        {false, "0x1 1\n", ":1: 2 or more numbers"},
        {false, "0x1 1 256\n", "from 0 to 255"},
        {false, "a banner\n", "no line begins with a GUID"},
        {true, "xp_link 0x1 0x2\n", "torus or mesh"},
        {true, "torus 3 4q 5\n", ":1: three sizes"},
        {true, "torus 255 255 255\n", "more than 65536 switches"},
        {true, "mesh 3 3 1\nxp_link 0x1 0x2\nyp_link 0x2 0x3\n", ":3: all links of a seed"},
        {true, "mesh 3 3 1\nxp_link 0x1 0x2\n", "seed 1 has no yp_link"},
        {true, "mesh 3 1 1\nxp_lnk 0x1 0x2\n", ":2: there is no keyword xp_lnk"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(ScratchFile) file = scratch_file(cases[i].text);
        g_autoptr(GError) error = NULL;
        RouteSettings settings = {0};
        *(cases[i].is_torus ? &settings.torus_config : &settings.hop_weights_file) = file;
        assert_null(route_options_load(&settings, &error));
        assert_error(error, cases[i].complaint);
    }
}

TEST(a_file_past_its_limit_is_refused)
{
    g_autofree char *text = g_strnfill(GUID_LIST_MAX_BYTES + 1, '\n');
    g_autoptr(ScratchFile) file = scratch_file(text);
    g_autoptr(GError) list_error = NULL, torus_error = NULL;
    assert_null(guid_list_read(file, 0, &list_error));
    assert_null(torus_file_read(file, &torus_error));
    assert_true(error_is(list_error, ERR_LIMIT) && error_is(torus_error, ERR_LIMIT));
}

TEST(roots_or_a_compute_list_fix_the_levels_where_hosts_mislead)
{
    g_autoptr(Layout) layout = two_levels(2);
    for (unsigned i = 0; i < 8; i++)
        layout_add_host(layout, i % 4);
    g_autoptr(ScratchFile) spines = list_of(layout, (unsigned[]){0, 1, 2, 3}, 4);
    g_autoptr(ScratchFile) compute = list_of(layout, (unsigned[]){5, 8, 11, 14}, 4);
    g_auto(Planner) planner = planner_with(&(RouteSettings){.routing_engine = "tree"});
    assert_int_equal(level_of(planner_run(&planner, layout), layout, 0), 0);
    planner_set(&planner, &(RouteSettings){"tree", .root_guid_file = spines});
    assert_int_equal(level_of(planner_run(&planner, layout), layout, 0), 1);
    assert_contains((char *)planner.plan->routing->notes->pdata[0], "settings have changed");
    planner_set(&planner, &(RouteSettings){"tree", .cn_guid_file = compute});
    assert_int_equal(level_of(planner_run(&planner, layout), layout, 0), 1);
    assert_int_equal(level_of(planner.plan, layout, 4), 0);
}

static size_t count_ways_to(const Planner *planner, const Layout *layout, const unsigned *hosts,
                            size_t count, unsigned from)
{
    NodeId s = switch_with_guid(planner->plan->snap, layout_node(layout, from)->guid);
    uint64_t ports = 0;
    for (size_t i = 0; i < count; i++)
        ports |=
            UINT64_C(1)
            << plan_next_port(planner->plan, s, planner_lid(planner, layout, hosts[i]))->number;
    return (size_t)__builtin_popcountll(ports);
}

TEST(io_hosts_are_balanced_among_themselves_and_listed_ones_come_first)
{
    static const unsigned last_of_each_leaf[] = {18, 8, 13};
    g_autoptr(Layout) layout = two_levels(4);
    g_autoptr(ScratchFile) list = list_of(layout, last_of_each_leaf, 3);
    g_auto(Planner) planner = planner_make();
    planner_run(&planner, layout);
    assert_int_equal(count_ways_to(&planner, layout, last_of_each_leaf, 3, 19), 1);
    for (int is_graph = 0; is_graph < 2; is_graph++) {
        planner_set(&planner, &(RouteSettings){is_graph ? "graph" : "tree", .io_guid_file = list});
        planner_run(&planner, layout);
        assert_int_equal(count_ways_to(&planner, layout, last_of_each_leaf, 3, 19), 3);
    }
    planner_set(&planner, &(RouteSettings){.guid_routing_order_file = list});
    const Routing *routing = planner_run(&planner, layout)->routing;
    assert_int_equal(routing->n_ordered_hosts, 16);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(routing->host_order[i],
                         planner_lid(&planner, layout, last_of_each_leaf[i]));
}

static ScratchFile *line_about(const Layout *layout, unsigned node, const char *numbers)
{
    g_autofree char *text =
        g_strdup_printf("0x%" PRIx64 " %s\n", layout_node(layout, node)->guid, numbers);
    return scratch_file(text);
}

TEST(a_hop_weight_sheds_routes)
{
    g_autoptr(Layout) layout = two_levels(4);
    g_autoptr(ScratchFile) weights = line_about(layout, 4, "5 50");
    g_auto(Planner) planner = planner_with(&(RouteSettings){"graph", .hop_weights_file = weights});
    const Plan *plan = planner_run(&planner, layout);
    const Port *port_0 = snapshot_find_port(plan->snap, layout_node(layout, 4)->guid);
    assert_in_range(plan->routing->loads[port_0 + 5 - plan->snap->ports], 0, 4);
}

TEST(the_port_order_gives_dor_its_axes)
{
    g_autoptr(Layout) layout = layout_torus(1, 2, 2, 1, 1);
    g_autoptr(ScratchFile) order = line_about(layout, 0, "3 2");
    for (int is_given = 0; is_given < 2; is_given++) {
        g_auto(Planner) planner = planner_with(
            &(RouteSettings){"dor", .port_search_ordering_file = is_given ? order : NULL});
        const Plan *plan = planner_run(&planner, layout);
        NodeId s = switch_with_guid(plan->snap, layout_node(layout, 0)->guid);
        assert_int_equal(plan_next_port(plan, s, planner_lid(&planner, layout, 7))->number,
                         2 + is_given);
    }
}

static ScratchFile *dump_of(const Plan *plan, Lid left_out)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t s = 0; s < plan->snap->n_switches; s++) {
        g_string_append_printf(text,
                               "Unicast lids [0-%u] of switch Lid 1 guid 0x%016" PRIx64 " ('a'):\n",
                               plan->addresses->top, plan->snap->nodes[s].guid);
        for (Lid lid = 1; lid <= plan->addresses->top; lid++)
            if (lid != left_out)
                g_string_append_printf(text, "0x%04x %03u\n", lid,
                                       routing_row(plan->routing, s)[lid]);
    }
    return scratch_file(text->str);
}

TEST(the_file_engine_loads_sound_tables_and_mends_the_rest)
{
    g_autoptr(Layout) layout = layout_torus(1, 7, 3, 1, 2);
    g_auto(Planner) planner = planner_make();
    planner_run(&planner, layout);
    g_autoptr(Plan) source = plan_ref(planner.plan);
    g_autoptr(ScratchFile) whole = dump_of(source, LID_NONE), lacking = dump_of(source, 5);
    planner_set(&planner, &(RouteSettings){"file", .lfts_file = whole});
    assert_true(same_tables(planner_run(&planner, layout)->routing, source->routing));
    assert_int_equal(planner.plan->routing->engine, ENGINE_FILE);
    layout_draw_trunk(layout)->is_cut = true;
    assert_true(judge_delivers_everything(planner_run(&planner, layout)));
    layout_mend(layout);
    assert_true(same_tables(planner_run(&planner, layout)->routing, source->routing));

    layout_set_vls(layout, 1);
    planner_set(&planner, &(RouteSettings){"file", .lfts_file = lacking});
    const Plan *plan = planner_run(&planner, layout);
    g_autofree OldTable *tables = routing_as_old(plan->routing);
    assert_true(judge_delivers_everything(plan) && !judge_has_credit_loop(plan, tables));
    assert_contains((char *)plan->routing->notes->pdata[1], "routes are changed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_name_that_can_be_served_wins),
        cmocka_unit_test(a_bad_file_is_refused_with_its_line),
        cmocka_unit_test(a_file_past_its_limit_is_refused),
        cmocka_unit_test(roots_or_a_compute_list_fix_the_levels_where_hosts_mislead),
        cmocka_unit_test(io_hosts_are_balanced_among_themselves_and_listed_ones_come_first),
        cmocka_unit_test(a_hop_weight_sheds_routes),
        cmocka_unit_test(the_port_order_gives_dor_its_axes),
        cmocka_unit_test(the_file_engine_loads_sound_tables_and_mends_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
