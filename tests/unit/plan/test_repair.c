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

/* Writes of one wave may land in any order. Returns how many of them closed a loop. */
static unsigned replay(const Planner *planner, Layout *layout, bool in_waves)
{
    g_autoptr(GArray) order = write_order_plan(planner->plan, planner->installed, 2);
    BlockWrite *writes = (BlockWrite *)order->data;
    Switches switches = before_the_writes(planner);
    g_autofree uint8_t *owned = switches.entries;
    unsigned n_loops = 0;
    for (size_t i = 0, end = 0; i < order->len; i++) {
        while (end < order->len && (!in_waves || writes[end].wave == writes[i].wave))
            end++;
        BlockWrite *drawn = &writes[i + layout_draw(layout, end - i)], write = *drawn;
        *drawn = writes[i];
        block_write_apply(&write, planner->plan,
                          entry_at(&switches, write.at, write.block * LFT_BLOCK_SIZE));
        for (size_t lane = 0; lane < LFT_BLOCK_SIZE; lane++)
            n_loops += write.lanes >> lane & 1 &&
                       goes_round(&switches, write.at, (Lid)(write.block * LFT_BLOCK_SIZE + lane));
    }
    for (size_t s = 0; s < planner->plan->snap->n_switches; s++)
        assert_memory_equal(owned + s * planner->plan->routing->n_lids,
                            routing_row(planner->plan->routing, s), planner->installed[s].length);
    return n_loops;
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

static void mend_everything(Layout *layout)
{
    for (size_t i = 0; i < layout->nodes->len; i++)
        layout_node(layout, i)->is_off = false;
    for (size_t i = 0; i < layout->links->len; i++) {
        layout_link(layout, i)->is_cut = false;
        layout_link(layout, i)->use = LINK_IN_USE;
    }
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
            (step < 12 ? break_or_mend_something : mend_everything)(layout);
            const Plan *plan = planner_run(&planner, layout);
            g_autoptr(Proof) proof =
                routing_verify(plan->routing, plan->snap, plan->addresses, NULL, 1, NULL);
            assert_non_null(proof);
            assert_int_equal(replay(&planner, layout, true), 0);
            n_loops_without_waves += replay(&planner, layout, false);
            assert_loads_match_the_tables(plan);
        }
        if (!same_tables(planner.plan->routing, original->routing))
            fail_msg("seed %u did not come back to its first tables", seed);
        assert_int_equal(planner.plan->routing->busiest_link, original->routing->busiest_link);
    }
    assert_true(n_loops_without_waves > 0);
}

static bool is_whole(const Plan *old, const Snapshot *now, NodeId s, Lid lid)
{
    for (const Port *out; s != old->routing->exits[lid].at; s = port_peer(old->snap, out)->node) {
        out = plan_next_port(old, s, lid);
        if (now->ports[out - old->snap->ports].peer == NO_ID)
            return false;
    }
    return true;
}

/* From the leaves, by walking both plans together. */
static void assert_only_broken_routes_moved(const Plan *old, const Plan *new)
{
    for (Lid source = 1; source <= old->addresses->top; source++) {
        for (Lid lid = 1; lid <= old->addresses->top && old->routing->exits[source].port; lid++) {
            NodeId s = old->routing->exits[source].at;
            if (!old->routing->exits[lid].port || !is_whole(old, new->snap, s, lid))
                continue;
            for (; s != old->routing->exits[lid].at;
                 s = port_peer(old->snap, plan_next_port(old, s, lid))->node)
                assert_int_equal(routing_row(new->routing, s)[lid],
                                 routing_row(old->routing, s)[lid]);
        }
    }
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
        assert_only_broken_routes_moved(planner.previous, plan);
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
        mend_everything(layout);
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
        cmocka_unit_test(any_one_lost_trunk_moves_only_broken_routes_and_spreads_them),
        cmocka_unit_test(a_host_that_goes_and_comes_back_moves_nothing),
        cmocka_unit_test(hosts_that_boot_one_by_one_end_up_balanced),
        cmocka_unit_test(spines_that_are_powered_on_late_are_used_unless_that_is_forbidden),
        cmocka_unit_test(a_drained_trunk_is_left_unless_a_leaf_needs_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
