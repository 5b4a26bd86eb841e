#include "unit/planner.h"

#include "plan/write_order.h"
#include "route/verify.h"

/* The switches' tables as the writes reach them, one by one. */
typedef struct {
    const Plan *plan;
    uint8_t *entries;
} Switches;

static uint8_t *entry_at(const Switches *switches, size_t s, size_t lid)
{
    return switches->entries + s * switches->plan->routing->n_lids + lid;
}

static bool goes_round(const Switches *switches, NodeId s, Lid lid)
{
    const Snapshot *snap = switches->plan->snap;
    for (size_t hops = 0; hops <= snap->n_switches; hops++) {
        uint8_t number = *entry_at(switches, s, lid);
        const Port *out = number == LFT_DROP ? NULL : node_port(snap, &snap->nodes[s], number);
        if (!out || !port_carries(out) || !port_is_trunk(snap, out))
            return false;
        s = port_peer(snap, out)->node;
    }
    return true;
}

/* A new switch's table is written whole before its links come up, so here it starts out dropping.
 */
static Switches before_the_writes(const Planner *planner)
{
    const Routing *routing = planner->plan->routing;
    Switches switches = {planner->plan, g_malloc(routing->n_switches * routing->n_lids + 1)};
    for (size_t s = 0; s < routing->n_switches; s++) {
        memset(entry_at(&switches, s, 0), LFT_DROP, routing->n_lids);
        if (planner->installed[s].length)
            memcpy(entry_at(&switches, s, 0), planner->installed[s].entries,
                   planner->installed[s].length);
    }
    return switches;
}

typedef enum { IN_WAVES, WITHOUT_DROPS, IN_ANY_ORDER } Manner;

typedef struct {
    unsigned n_forwarding, n_credit;
} Loops;

static bool has_credit_loop(const Switches *switches)
{
    const Routing *routing = switches->plan->routing;
    g_autofree OldTable *tables = g_new0(OldTable, routing->n_switches + 1);
    for (size_t s = 0; s < routing->n_switches; s++)
        tables[s] = (OldTable){entry_at(switches, s, 0), routing->n_lids};
    return judge_has_credit_loop(switches->plan, tables);
}

/* Writes of one wave may land in any order. Counts those that closed a forwarding loop, and of a
 * few drawn at random, those after which there was a credit loop. */
static Loops replay(const Planner *planner, Layout *layout, Manner manner, unsigned n_drawn)
{
    g_autoptr(GArray) order = write_order_plan(planner->plan, planner->installed, 2);
    BlockWrite *writes = (BlockWrite *)order->data;
    Switches switches = before_the_writes(planner);
    g_autofree uint8_t *owned = switches.entries;
    Loops loops = {0};
    for (size_t i = 0, end = 0; i < order->len; i++) {
        while (end < order->len && (manner == IN_ANY_ORDER || writes[end].wave == writes[i].wave))
            end++;
        BlockWrite *drawn = &writes[i + layout_draw(layout, end - i)], write = *drawn;
        *drawn = writes[i];
        if (write.wave == WAVE_THAT_DROPS && manner != IN_WAVES)
            continue;
        block_write_apply(&write, planner->plan,
                          entry_at(&switches, write.at, write.block * LFT_BLOCK_SIZE));
        for (size_t lane = 0; lane < LFT_BLOCK_SIZE; lane++)
            loops.n_forwarding +=
                write.lanes >> lane & 1 &&
                goes_round(&switches, write.at, (Lid)(write.block * LFT_BLOCK_SIZE + lane));
        loops.n_credit += write.wave != WAVE_THAT_DROPS &&
                          layout_draw(layout, order->len) < n_drawn && has_credit_loop(&switches);
    }
    for (size_t s = 0; s < planner->plan->snap->n_switches; s++)
        assert_memory_equal(owned + s * planner->plan->routing->n_lids,
                            routing_row(planner->plan->routing, s), planner->installed[s].length);
    return loops;
}

static void assert_loads_match_the_tables(const Plan *plan)
{
    const Snapshot *snap = plan->snap;
    const Routing *routing = plan->routing;
    g_autofree int64_t *loads = g_new0(int64_t, snap->n_ports);
    for (Lid source = 1; source < routing->n_lids; source++) {
        for (Lid lid = 1; lid < routing->n_lids; lid++) {
            Exit from = routing->exits[source], to = routing->exits[lid];
            for (NodeId s = from.at; from.port % LFT_DROP && to.port % LFT_DROP && s != to.at;) {
                const Port *out = plan_next_port(plan, s, lid);
                loads[out - snap->ports]++;
                s = port_peer(snap, out)->node;
            }
        }
    }
    for (PortId id = 0; routing->loads && port_on_switch(snap, &snap->ports[id]); id++)
        assert_int_equal(routing->loads[id], loads[id]);
}

static void break_or_mend_something(Layout *layout)
{
    LayoutLink *trunk = layout_draw_trunk(layout);
    LayoutNode *node = layout_node(layout, layout_draw(layout, layout->nodes->len));
    const LayoutLink *managers = layout_link(layout, 0);
    for (size_t i = 0; layout_node(layout, managers->nodes[0])->is_switch; i++)
        managers = layout_link(layout, i);
    unsigned kind = layout_draw(layout, 8);
    if (kind == 0 && node != layout_node(layout, managers->nodes[0]))
        node->is_off = !node->is_off;
    else if (kind == 1)
        trunk->use = layout_draw(layout, LINK_HELD);
    else
        trunk->is_cut = !trunk->is_cut;
}

TEST(faults_and_mends_verify_never_loop_and_end_where_they_began)
{
    unsigned n_loops_without_waves = 0;
    for (uint32_t seed = 0; seed < 150; seed++) {
        g_autoptr(Layout) layout = layout_any(seed);
        g_auto(Planner) planner = planner_make();
        planner_run(&planner, layout);
        g_autoptr(Plan) original = plan_ref(planner.plan);
        for (int step = 0; step <= 12; step++) {
            (step < 12 ? break_or_mend_something : layout_mend)(layout);
            const Plan *plan = planner_run(&planner, layout);
            g_autoptr(Proof) proof =
                routing_verify(plan->routing, plan->snap, plan->addresses, NULL, 1, NULL);
            assert_non_null(proof);
            Loops loops = replay(&planner, layout, IN_WAVES, 1);
            assert_int_equal(loops.n_forwarding + loops.n_credit, 0);
            n_loops_without_waves += replay(&planner, layout, IN_ANY_ORDER, 0).n_forwarding;
            assert_loads_match_the_tables(plan);
        }
        if (!same_tables(planner.plan->routing, original->routing))
            fail_msg("seed %u did not come back to its first tables", seed);
        assert_int_equal(planner.plan->routing->busiest_link, original->routing->busiest_link);
    }
    assert_true(n_loops_without_waves > 0);
}

TEST(a_badly_damaged_tree_moves_whole_routes_only_with_a_note)
{
    unsigned n_notes = 0;
    for (uint32_t seed = 0; seed < 20; seed++) {
        g_autoptr(Layout) layout = layout_fat_tree(seed, 4, 4);
        g_auto(Planner) planner = planner_make();
        size_t n_hosts = planner_run(&planner, layout)->routing->n_ordered_hosts;
        for (int step = 0; step < 8; step++) {
            layout_draw_trunk(layout)->is_cut = true;
            const Plan *plan = planner_run(&planner, layout);
            if (plan->routing->n_ordered_hosts < n_hosts)
                break;
            assert_int_equal(judge_needless_moves(planner.previous, plan) > 0,
                             plan->routing->notes->len);
            n_notes += plan->routing->notes->len;
        }
    }
    assert_true(n_notes > 0);
}

TEST(a_change_of_engine_passes_through_no_credit_loop)
{
    static const char *const engines[] = {"tree", "graph", "dor", "tree"};
    unsigned n_loops_without_drops = 0;
    for (uint32_t seed = 0; seed < 12; seed++) {
        g_autoptr(Layout) layout = layout_no_tree(seed);
        layout_set_vls(layout, seed % 2 ? 1 : 2);
        g_auto(Planner) planner = planner_make();
        for (size_t i = 0; i < G_N_ELEMENTS(engines); i++) {
            planner_set(&planner, &(RouteSettings){.routing_engine = engines[i]});
            planner_run(&planner, layout);
            if (i == 0)
                continue;
            Loops loops = replay(&planner, layout, IN_WAVES, 6);
            assert_int_equal(loops.n_forwarding + loops.n_credit, 0);
            n_loops_without_drops += replay(&planner, layout, WITHOUT_DROPS, 2).n_credit;
        }
    }
    assert_true(n_loops_without_drops > 10);
}

TEST(a_lost_trunks_routes_do_not_all_fall_on_its_twin)
{
    g_autoptr(Layout) layout = layout_new(9);
    unsigned leaves[6];
    for (size_t i = 0; i < G_N_ELEMENTS(leaves); i++)
        leaves[i] = layout_add_switch(layout, 8);
    for (int spines = 0; spines < 4; spines++)
        for (unsigned spine = layout_add_switch(layout, 0), i = 0; i < 2 * G_N_ELEMENTS(leaves);
             i++)
            layout_join(layout, leaves[i / 2], spine);
    g_auto(Planner) planner = planner_make();
    planner_run(&planner, layout);
    g_autoptr(Plan) original = plan_ref(planner.plan);
    layout_draw_trunk(layout)->is_cut = true;
    assert_in_range(planner_run(&planner, layout)->routing->busiest_link, 40, 56);
    assert_int_equal(judge_needless_moves(original, planner.plan), 0);
    planner_run(&planner, layout);
    assert_true(same_tables(planner.plan->routing, planner.previous->routing));
    layout_mend(layout);
    assert_true(same_tables(planner_run(&planner, layout)->routing, original->routing));
}

TEST(any_one_lost_trunk_moves_only_broken_routes_and_spreads_them)
{
    g_autoptr(Layout) layout = layout_fat_tree(4, 10, 3);
    g_auto(Planner) planner = planner_make();
    uint64_t busiest = planner_run(&planner, layout)->routing->busiest_link;
    for (size_t i = 0; i < layout->links->len; i++) {
        if (!layout_node(layout, layout_link(layout, i)->nodes[0])->is_switch)
            continue;
        layout_link(layout, i)->is_cut = true;
        const Plan *plan = planner_run(&planner, layout);
        assert_int_equal(judge_needless_moves(planner.previous, plan), 0);
        assert_in_range(plan->routing->busiest_link, busiest, busiest * 3 / 2);
        layout_link(layout, i)->is_cut = false;
        planner_run(&planner, layout);
    }
}

static size_t count_writes(const Planner *planner)
{
    g_autoptr(GArray) writes = write_order_plan(planner->plan, planner->installed, 1);
    return writes->len;
}

TEST(a_host_that_goes_and_comes_back_moves_nothing)
{
    g_autoptr(Layout) layout = layout_fat_tree(5, 6, 3);
    g_auto(Planner) planner = planner_make();
    planner_run(&planner, layout);
    for (int is_off = 1; is_off >= 0; is_off--) {
        layout_node(layout, layout->nodes->len - 1)->is_off = is_off;
        planner_run(&planner, layout);
        assert_int_equal(count_writes(&planner), 0);
    }
}

TEST(hosts_that_boot_one_by_one_end_up_balanced)
{
    g_autoptr(Layout) layout = layout_new(6);
    unsigned leaves[6];
    for (size_t i = 0; i < G_N_ELEMENTS(leaves); i++)
        leaves[i] = layout_add_switch(layout, 4);
    for (int spines = 0; spines < 4; spines++)
        for (unsigned spine = layout_add_switch(layout, 0), i = 0; i < G_N_ELEMENTS(leaves); i++)
            layout_join(layout, leaves[i], spine);
    for (size_t i = 2; i < layout->nodes->len; i++)
        layout_node(layout, i)->is_off = !layout_node(layout, i)->is_switch;

    g_auto(Planner) planner = planner_make();
    for (int round = 0; round < 400; round++) {
        layout_node(layout, layout_draw(layout, layout->nodes->len))->is_off = false;
        planner_run(&planner, layout);
    }
    assert_int_equal(planner.plan->routing->busiest_link, 20);
}

TEST(spines_that_are_powered_on_late_are_used_unless_that_is_forbidden)
{
    for (int may_rebalance = 0; may_rebalance < 2; may_rebalance++) {
        g_autoptr(Layout) layout = layout_fat_tree(7, 8, 4);
        g_auto(Planner) planner = planner_make();
        planner.request.may_rebalance = may_rebalance;
        for (size_t core = 0; core < 16; core++)
            layout_node(layout, core)->is_off = core % 4 != 0;
        uint64_t crowded = planner_run(&planner, layout)->routing->busiest_link;
        layout_mend(layout);
        assert_int_equal(planner_run(&planner, layout)->routing->busiest_link,
                         may_rebalance ? 60 : crowded);
    }
}

TEST(a_drained_trunk_is_left_unless_a_leaf_needs_it)
{
    g_autoptr(Layout) layout = layout_new(8);
    unsigned a = layout_add_switch(layout, 4), b = layout_add_switch(layout, 4);
    layout_join(layout, a, b);
    layout_join(layout, a, b)->use = LINK_DRAINED;
    g_auto(Planner) planner = planner_make();
    assert_int_equal(planner_run(&planner, layout)->routing->busiest_link, 16);
    layout_link(layout, layout->links->len - 2)->is_cut = true;
    assert_int_equal(planner_run(&planner, layout)->routing->busiest_link, 16);
    assert_true(count_writes(&planner) > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(faults_and_mends_verify_never_loop_and_end_where_they_began),
        cmocka_unit_test(a_badly_damaged_tree_moves_whole_routes_only_with_a_note),
        cmocka_unit_test(a_change_of_engine_passes_through_no_credit_loop),
        cmocka_unit_test(a_lost_trunks_routes_do_not_all_fall_on_its_twin),
        cmocka_unit_test(any_one_lost_trunk_moves_only_broken_routes_and_spreads_them),
        cmocka_unit_test(a_host_that_goes_and_comes_back_moves_nothing),
        cmocka_unit_test(hosts_that_boot_one_by_one_end_up_balanced),
        cmocka_unit_test(spines_that_are_powered_on_late_are_used_unless_that_is_forbidden),
        cmocka_unit_test(a_drained_trunk_is_left_unless_a_leaf_needs_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
