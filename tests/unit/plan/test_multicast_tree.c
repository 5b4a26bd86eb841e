#include "unit/planner.h"

#include "plan/multicast_tree.h"

typedef struct {
    const Port *port;
    bool receives;
} Joined;

static bool is_marked(const MulticastTrees *trees, size_t number, const Port *port)
{
    const uint8_t *masks =
        multicast_trees_block(trees, number / 32, port->node, port->number / 16U);
    size_t at = number % 32 * 2;
    return masks && (masks[at] << 8 | masks[at + 1]) >> port->number % 16 & 1;
}

/* A link of the spanning tree belongs if there are members on both sides of it. */
static void assert_is_smallest_tree(const MulticastTrees *trees, size_t number, const Plan *plan,
                                    const GArray *members)
{
    const Snapshot *snap = plan->snap;
    g_autofree unsigned *n_below = g_new0(unsigned, snap->n_ports);
    g_autofree bool *delivers = g_new0(bool, snap->n_ports);
    for (size_t i = 0; i < members->len; i++) {
        Joined member = g_array_index(members, Joined, i);
        const Port *exit = port_exit(snap, member.port);
        delivers[exit - snap->ports] |= member.receives;
        for (NodeId s = exit->node; plan->routing->tree_port[s];) {
            const Port *up = node_port(snap, &snap->nodes[s], plan->routing->tree_port[s]);
            n_below[up - snap->ports] = ++n_below[up->peer];
            s = port_peer(snap, up)->node;
        }
    }
    for (PortId id = 0; id < snap->n_ports && port_on_switch(snap, &snap->ports[id]); id++)
        assert_int_equal(is_marked(trees, number, &snap->ports[id]),
                         delivers[id] || (n_below[id] && n_below[id] < members->len));
}

static void come_or_go(MulticastTrees *trees, size_t number, Layout *layout, const Snapshot *snap,
                       GArray *members)
{
    guint leaver = layout_draw(layout, 8);
    Joined member = {&snap->ports[snap->end_ports[layout_draw(layout, snap->n_end_ports)]],
                     layout_draw(layout, 3)};
    if (leaver < members->len) {
        member = g_array_index(members, Joined, leaver);
        multicast_trees_remove(trees, number, member.port, member.receives);
        g_array_remove_index_fast(members, leaver);
        return;
    }
    if (members->len && layout_draw(layout, 4) == 0)
        member.port = g_array_index(members, Joined, 0).port;
    if (member.port->served) {
        multicast_trees_add(trees, number, member.port, member.receives);
        g_array_append_val(members, member);
    }
}

TEST(after_any_joins_and_leaves_a_tree_is_the_smallest_that_reaches_its_members)
{
    static const size_t numbers[] = {0, 1, MOST_TREES - 1};
    for (uint32_t seed = 1; seed <= 30; seed++) {
        g_autoptr(Layout) layout = layout_any(seed);
        g_auto(Planner) planner = planner_make();
        const Plan *plan = planner_run(&planner, layout);
        g_autoptr(MulticastTrees) trees = multicast_trees_new(plan);
        for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
            g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(Joined));
            for (int step = 0; step < 60; step++) {
                come_or_go(trees, numbers[i], layout, plan->snap, members);
                assert_is_smallest_tree(trees, numbers[i], plan, members);
            }
        }
    }
}

TEST(only_a_block_whose_ports_change_is_marked_as_changed)
{
    g_autoptr(Layout) layout = layout_fat_tree(1, 4, 4);
    g_auto(Planner) planner = planner_make();
    const Snapshot *snap = planner_run(&planner, layout)->snap;
    g_autoptr(MulticastTrees) trees = multicast_trees_new(planner.plan);
    multicast_trees_add(trees, 70, &snap->ports[snap->own_port], true);
    assert_true(multicast_trees_extent(trees) == 3 && multicast_trees_have_changed(trees));
    for (size_t block = 0; block <= 3; block++)
        assert_int_equal(multicast_trees_take_change(trees, block), block < 3);
    multicast_trees_add(trees, 70, &snap->ports[snap->own_port], true);
    multicast_trees_remove(trees, 70, &snap->ports[snap->own_port], true);
    assert_false(multicast_trees_have_changed(trees));
    multicast_trees_remove(trees, 70, &snap->ports[snap->own_port], true);
    assert_true(!multicast_trees_take_change(trees, 1) && multicast_trees_take_change(trees, 2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            after_any_joins_and_leaves_a_tree_is_the_smallest_that_reaches_its_members),
        cmocka_unit_test(only_a_block_whose_ports_change_is_marked_as_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
