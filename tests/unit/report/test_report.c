#include "unit/planner.h"

#include "report/change.h"
#include "report/credit_loop.h"
#include "report/map.h"
#include "report/quality.h"

enum { N_SEEDS = 40 };

/* Walks one route hop by hop, and returns its length, or -1 if it is lost. */
static int walk(const Plan *plan, const Port *from, const Port *to, PortId *path)
{
    const Snapshot *snap = plan->snap;
    const Port *at = port_peer(snap, from);
    for (int n = 0; n < (int)snap->n_switches && port_on_switch(snap, at); n++) {
        const Node *node = port_node(snap, at);
        uint8_t number = routing_row(plan->routing, at->node)[plan_lid(plan, to)];
        if (number > node->n_ports || !(at = port_peer(snap, node_port(snap, node, number))))
            break;
        if (at == to)
            return n;
        path[n] = at->peer;
    }
    return -1;
}

static void spoil_entries(const Plan *plan, Layout *layout, unsigned count)
{
    while (count--) {
        size_t s = layout_draw(layout, plan->snap->n_switches);
        routing_row(plan->routing, s)[1 + layout_draw(layout, plan->addresses->top)] =
            (uint8_t)layout_draw(layout, plan->snap->nodes[s].n_ports + 3U);
    }
}

TEST(the_figures_are_those_of_walking_every_pair)
{
    uint64_t n_lost_in_all = 0;
    for (uint32_t seed = 0; seed < N_SEEDS; seed++) {
        g_autoptr(Layout) layout = layout_any(seed);
        g_auto(Planner) planner = planner_make();
        const Plan *plan = planner_run(&planner, layout);
        const Snapshot *snap = plan->snap;
        spoil_entries(plan, layout, seed % 2 * 30);

        g_autofree uint64_t *loads = g_new0(uint64_t, snap->n_ports);
        g_autofree PortId *path = g_new(PortId, snap->n_switches);
        uint64_t n_lost = 0;
        for (const Port *from = snap->ports; from < snap->ports + snap->n_ports; from++) {
            for (const Port *to = snap->ports; to < snap->ports + snap->n_ports; to++) {
                if (from == to || !port_is_host(snap, from) || !port_is_host(snap, to))
                    continue;
                int n = walk(plan, from, to, path);
                for (n_lost += n<0; n> 0;)
                    loads[path[--n]]++;
            }
        }
        g_auto(Quality) quality;
        if (seed % 4 < 2)
            quality_measure(&quality, plan, 1 + seed % 3);
        else
            quality_audit(&quality, plan, LID_NONE, 1 + seed % 3);
        assert_int_equal(quality.lost_pairs, n_lost);
        assert_memory_equal(quality.loads, loads, snap->n_ports * sizeof *loads);
        assert_true(n_lost ||
                    (quality.lower_bound <= quality.busiest_link && quality.stretch >= 1));
        n_lost_in_all += n_lost;
    }
    assert_true(n_lost_in_all > 0);
}

static Layout *ring_of(unsigned n_switches)
{
    Layout *layout = layout_new(1);
    unsigned first = layout_add_switch(layout, 1), last = first;
    for (unsigned i = 1, next; i < n_switches; i++, last = next)
        layout_join(layout, last, next = layout_add_switch(layout, 1));
    layout_join(layout, last, first);
    return layout;
}

TEST(routes_that_all_go_one_way_round_make_a_loop_of_the_whole_ring)
{
    g_autoptr(Layout) layout = ring_of(5);
    g_auto(Planner) planner = planner_make();
    const Plan *plan = planner_run(&planner, layout);
    const Snapshot *snap = plan->snap;
    for (NodeId s = 0, before = NO_ID, n = 0; n < snap->n_switches; n++) {
        const Port *onward = NULL;
        for_each_port (port, snap, &snap->nodes[s])
            onward =
                port_is_trunk(snap, port) && port_peer(snap, port)->node != before ? port : onward;
        g_assert(onward);
        for (size_t lid = 1; lid <= plan->addresses->top; lid++)
            if (plan->routing->exits[lid].at != s)
                routing_row(plan->routing, s)[lid] = onward->number;
        before = s;
        s = port_peer(snap, onward)->node;
    }
    g_autoptr(GArray) loop = credit_loop_find(plan, &(LoopTraffic){0});
    assert_int_equal(loop->len, 5);
    for (size_t i = 0; i < loop->len; i++) {
        LoopStep step = g_array_index(loop, LoopStep, i),
                 next = g_array_index(loop, LoopStep, (i + 1) % 5);
        const Port *from = &snap->ports[step.from];
        assert_ptr_equal(plan_next_port(plan, from->node, step.lid), from);
        assert_ptr_equal(plan_next_port(plan, port_peer(snap, from)->node, step.lid),
                         &snap->ports[next.from]);
    }
}

TEST(a_change_counts_the_routes_that_used_the_lost_link)
{
    g_autoptr(Layout) layout = layout_fat_tree(3, 6, 6);
    g_auto(Planner) planner = planner_make();
    planner_run(&planner, layout);
    layout_draw_trunk(layout)->is_cut = true;
    const Plan *after = planner_run(&planner, layout), *before = planner.previous;
    g_auto(Quality) quality;
    g_auto(Change) change;
    quality_measure(&quality, before, 1);
    change_measure(&change, before, after);
    uint64_t n_pairs = 0;
    for (PortId id = 0; id < after->snap->n_ports; id++)
        n_pairs += after->snap->ports[id].peer == NO_ID ? quality.loads[id] : 0;
    assert_int_equal(change.links_removed, 1);
    assert_int_equal(change.forced_moves * 3, n_pairs);
    assert_int_equal(change.needless_moves, 0);
    assert_true(change.forced_moves > 0 && change.entries_changed >= change.blocks_changed);
}

static bool overlap(MapBox a, MapBox b)
{
    return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height &&
           b.y < a.y + a.height;
}

TEST(no_switch_hides_another_or_leaves_the_map)
{
    for (uint32_t seed = 0; seed < N_SEEDS; seed++) {
        g_autoptr(Layout) layout = seed ? layout_any(seed) : ring_of(70);
        g_auto(Planner) planner = planner_make();
        const Plan *plan = planner_run(&planner, layout);
        g_autoptr(Map) map = map_new(plan);
        for (size_t a = 0; a < plan->snap->n_switches; a++) {
            MapBox box = map->switches[a].box;
            assert_true(box.x > 0 && box.x + box.width < map->width && box.y > 0 &&
                        box.y + box.height < map->height);
            for (size_t b = 0; b < a; b++)
                assert_false(overlap(box, map->switches[b].box));
        }
    }
}

TEST(a_trees_stacks_are_its_pods_and_planes)
{
    g_autoptr(Layout) layout = layout_fat_tree(5, 12, 12);
    g_auto(Planner) planner = planner_make();
    g_autoptr(Map) map = map_new(planner_run(&planner, layout));
    assert_int_equal(map->kind, MAP_ROWS);
    assert_int_equal(map->n_rows, 3);
    assert_int_equal(map->stacks->len, 12 + 12 + 2 * 6);
}

TEST(a_lost_trunk_moves_no_switch_on_a_large_trees_map)
{
    g_autoptr(Layout) layout = layout_fat_tree(7, 14, 14);
    g_auto(Planner) planner = planner_make();
    g_autoptr(Map) whole = map_new(planner_run(&planner, layout));
    for (int round = 0; round < 8; round++) {
        layout_draw_trunk(layout)->is_cut = true;
        g_autoptr(Map) map = map_new(planner_run(&planner, layout));
        for (size_t s = 0; s < planner.plan->snap->n_switches; s++)
            assert_memory_equal(&map->switches[s].box, &whole->switches[s].box, sizeof(MapBox));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_figures_are_those_of_walking_every_pair),
        cmocka_unit_test(routes_that_all_go_one_way_round_make_a_loop_of_the_whole_ring),
        cmocka_unit_test(a_change_counts_the_routes_that_used_the_lost_link),
        cmocka_unit_test(no_switch_hides_another_or_leaves_the_map),
        cmocka_unit_test(a_lost_trunk_moves_no_switch_on_a_large_trees_map),
        cmocka_unit_test(a_trees_stacks_are_its_pods_and_planes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
