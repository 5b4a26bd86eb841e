#include "unit/planner.h"

#include "route/verify.h"

static Routing *copy_of(const Routing *routing)
{
    Routing *copy = routing_new(routing->n_switches, (Lid)(routing->n_lids - 1));
    copy->lanes = routing->lanes;
    memcpy(copy->exits, routing->exits, routing->n_lids * sizeof(Exit));
    memcpy(copy->tree_port, routing->tree_port, routing->n_switches);
    for (size_t s = 0; s < routing->n_switches; s++)
        copy->tables[s] = table_copy(routing->tables[s]);
    return copy;
}

/* The whole check, and the check of differences from the sound plan, must agree. */
static GError *verdict_on(const Plan *plan, Routing *changed, const Snapshot *snap)
{
    GError *error = NULL;
    g_autoptr(Proof) earlier =
        routing_verify(plan->routing, plan->snap, plan->addresses, NULL, 1, NULL);
    g_autoptr(Proof) whole = routing_verify(changed, snap, plan->addresses, NULL, 2, &error);
    g_autoptr(Proof) quick = routing_verify(changed, snap, plan->addresses, earlier, 1, NULL);
    assert_non_null(earlier);
    assert_int_equal(whole != NULL, quick != NULL);
    return error;
}

/* Port 1 of each switch has a host, port 2 leads on round the ring, and port 3 back. */
static Layout *ring_of(unsigned count)
{
    Layout *layout = layout_new(1);
    for (unsigned i = 0; i < count; i++)
        layout_node(layout, layout_add_switch(layout, 1))->n_ports = 3;
    for (unsigned i = 0; i < count; i++) {
        LayoutLink link = {{2 * i, 2 * ((i + 1) % count)}, {2, 3}, .rate = {4, EDR}};
        g_array_append_val(layout->links, link);
    }
    return layout;
}

TEST(a_credit_loop_is_refused_though_every_packet_arrives)
{
    g_autoptr(Layout) layout = ring_of(5);
    g_auto(Planner) planner = planner_make();
    const Plan *plan = planner_run(&planner, layout);
    g_autoptr(Routing) clockwise = copy_of(plan->routing);
    for (size_t s = 0; s < clockwise->n_switches; s++)
        for (Lid lid = 1; lid <= plan->addresses->top; lid++)
            if (clockwise->exits[lid].at != s)
                routing_row(clockwise, s)[lid] = 2;
    g_autoptr(GError) error = verdict_on(plan, clockwise, plan->snap);
    assert_error(error, "credit loop");
}

TEST(a_multicast_tree_that_closes_a_loop_is_refused)
{
    g_autoptr(Layout) layout = ring_of(5);
    g_auto(Planner) planner = planner_make();
    const Plan *plan = planner_run(&planner, layout);
    g_autoptr(Routing) changed = copy_of(plan->routing);
    memset(changed->tree_port, 2, changed->n_switches);
    g_autoptr(GError) error = verdict_on(plan, changed, plan->snap);
    assert_error(error, "credit loop");
}

TEST(tables_that_use_a_dead_trunk_are_refused)
{
    g_autoptr(Layout) layout = layout_fat_tree(1, 4, 4);
    g_auto(Planner) planner = planner_make();
    const Plan *plan = planner_run(&planner, layout);
    layout_draw_trunk(layout)->is_cut = true;
    g_autoptr(Snapshot) broken = layout_snapshot(layout);
    g_autoptr(GError) error = verdict_on(plan, plan->routing, broken);
    assert_error(error, "are lost at");
}

static bool arrives(const Plan *plan, const Routing *routing, NodeId from, Lid lid)
{
    const Snapshot *snap = plan->snap;
    for (size_t hops = 0; hops <= snap->n_switches; hops++) {
        unsigned number = routing_row(routing, from)[lid];
        if (number > snap->nodes[from].n_ports)
            return false;
        const Port *out = node_port(snap, &snap->nodes[from], number), *far = port_peer(snap, out);
        if (!far || !port_on_switch(snap, far))
            return out == port_exit(snap, plan_port(plan, lid));
        from = far->node;
    }
    return false;
}

TEST(every_wrong_entry_that_loses_packets_is_found)
{
    unsigned n_lost = 0, n_passed = 0;
    for (uint32_t seed = 0; seed < 60; seed++) {
        g_autoptr(Layout) layout = layout_any(seed);
        g_auto(Planner) planner = planner_make();
        const Plan *plan = planner_run(&planner, layout);
        for (int round = 0; round < 20; round++) {
            g_autoptr(Routing) changed = copy_of(plan->routing);
            NodeId s = layout_draw(layout, changed->n_switches);
            Lid lid = (Lid)(1 + layout_draw(layout, plan->addresses->top));
            if (!node_is_served(plan->snap, &plan->snap->nodes[s]))
                continue;
            routing_row(changed, s)[lid] =
                (uint8_t)layout_draw(layout, round % 4 ? plan->snap->nodes[s].n_ports + 1 : 256);
            g_autoptr(GError) error = verdict_on(plan, changed, plan->snap);
            assert_true(error || arrives(plan, changed, s, lid));
            *(error ? &n_lost : &n_passed) += 1;
        }
    }
    assert_true(n_lost > 100 && n_passed > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_credit_loop_is_refused_though_every_packet_arrives),
        cmocka_unit_test(a_multicast_tree_that_closes_a_loop_is_refused),
        cmocka_unit_test(tables_that_use_a_dead_trunk_are_refused),
        cmocka_unit_test(every_wrong_entry_that_loses_packets_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
