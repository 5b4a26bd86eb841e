#include "unit/planner.h"

#include "plan/lids.h"

enum { SWITCH, MANAGER, FIRST, SECOND };

static Layout *one_switch(unsigned n_hosts)
{
    Layout *layout = layout_new(1);
    layout_add_switch(layout, n_hosts);
    return layout;
}

static void show(Layout *layout, size_t node, Lid lid, bool live)
{
    layout_node(layout, node)->lid = lid;
    layout_node(layout, node)->live = live;
}

static void save(Planner *planner, const Layout *layout, size_t node, Lid lid)
{
    lid_map_set(planner->lids, layout_node(layout, node)->guid + 1, lid, 1);
}

TEST(a_live_lid_beats_the_saved_one_which_beats_one_that_is_merely_shown)
{
    g_autoptr(Layout) layout = one_switch(3);
    g_auto(Planner) planner = planner_make();
    save(&planner, layout, MANAGER, 50);
    save(&planner, layout, SECOND, 70);
    show(layout, FIRST, 50, true);
    show(layout, SECOND, 80, false);
    show(layout, SWITCH, 90, false);
    planner_run(&planner, layout);
    assert_int_equal(planner_lid(&planner, layout, FIRST), 50);
    assert_int_equal(planner_lid(&planner, layout, SECOND), 70);
    assert_int_equal(planner_lid(&planner, layout, SWITCH), 90);
    assert_int_equal(planner_lid(&planner, layout, MANAGER), 1);
}

TEST(a_map_that_a_live_port_contradicts_does_not_renumber_a_port_in_init)
{
    g_autoptr(Layout) layout = one_switch(3);
    g_auto(Planner) planner = planner_make();
    save(&planner, layout, FIRST, 60);
    save(&planner, layout, SECOND, 70);
    show(layout, FIRST, 50, true);
    show(layout, SECOND, 80, false);
    planner_run(&planner, layout);
    assert_int_equal(planner_lid(&planner, layout, FIRST), 50);
    assert_int_equal(planner_lid(&planner, layout, SECOND), 80);
}

TEST(of_two_live_ports_with_one_lid_the_known_one_keeps_it)
{
    g_autoptr(Layout) layout = one_switch(3);
    g_auto(Planner) planner = planner_make();
    save(&planner, layout, SECOND, 7);
    show(layout, FIRST, 7, true);
    show(layout, SECOND, 7, true);
    show(layout, MANAGER, LID_PERMISSIVE, true);
    planner_run(&planner, layout);
    assert_int_equal(planner_lid(&planner, layout, SECOND), 7);
    assert_int_equal(planner_lid(&planner, layout, MANAGER), 1);
    assert_int_equal(planner_lid(&planner, layout, FIRST), 2);
}

TEST(an_absent_ports_lid_stays_reserved)
{
    g_autoptr(Layout) layout = one_switch(2);
    g_auto(Planner) planner = planner_make();
    planner_run(&planner, layout);
    Lid reserved = planner_lid(&planner, layout, FIRST);
    layout_node(layout, FIRST)->is_off = true;
    show(layout, layout_add_host(layout, SWITCH), reserved, false);
    planner_run(&planner, layout);
    assert_int_not_equal(planner_lid(&planner, layout, SECOND), reserved);
    layout_node(layout, FIRST)->is_off = false;
    planner_run(&planner, layout);
    assert_int_equal(planner_lid(&planner, layout, FIRST), reserved);
}

TEST(reserved_lids_are_taken_last_and_then_ports_go_without)
{
    g_autoptr(Layout) layout = one_switch(4);
    g_autoptr(Snapshot) snap = layout_snapshot(layout);
    g_autoptr(LidMap) map = lid_map_new();
    lid_map_set(map, 0x99, 128, 128);
    snap->nodes[0].lft_capacity = 4 * 128;
    g_autoptr(Addresses) addresses = lids_assign(snap, map, 7, true);
    assert_int_equal(addresses->lid_of_port[snap->own_port], 256);
    assert_int_not_equal(addresses->port_of_lid[255], NO_ID);
    assert_int_equal(addresses->lid_of_port[0], 1);
    assert_int_equal(addresses->n_left_without, 1);
}

static LidMap *read_text(const char *text, GError **flaw, GError **error)
{
    g_autoptr(ScratchFile) path = scratch_file(text);
    return lid_map_read(path, flaw, error);
}

TEST(the_first_format_and_opensms_read_alike_and_write_back)
{
    static const char version_1[] = "tacet-lids 1\n0x0002c90300000005 0x0004 0x0007\n"
                                    "0x0002c90000000004 0x0009 0x0009\n";
    static const char *const texts[] = {
        version_1, "\xef\xbb\xbf# saved\r\n0x0002C90000000004\t0x0009 0x0009\r\n\r\n"
                   "  0x0002c90300000005 0x0004 0x0007"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(GError) flaw = NULL;
        g_autoptr(LidMap) map = read_text(texts[i], &flaw, NULL);
        g_autoptr(GString) written = lid_map_format(map);
        assert_null(flaw);
        assert_string_equal(written->str, version_1);
    }
}

TEST(a_damaged_line_is_named_and_the_rest_is_kept)
{
    static const char *const damaged[] = {"0x22 0x00", "0x22 0x5 0x5", "0x22 0xc000 0xc000",
                                          "words"};
    for (size_t i = 0; i < G_N_ELEMENTS(damaged); i++) {
        g_autofree char *text = g_strconcat("0x11 0x5 0x5\n", damaged[i], "\n0x33 0x6 0x6\n", NULL);
        g_autoptr(GError) flaw = NULL;
        g_autoptr(LidMap) map = read_text(text, &flaw, NULL);
        assert_error(flaw, ":2: ");
        assert_int_equal(lid_map_find(map, 0x11), 5);
        assert_int_equal(lid_map_find(map, 0x22), LID_NONE);
        assert_int_equal(lid_map_find(map, 0x33), 6);
    }
}

TEST(a_later_format_is_refused_rather_than_overwritten)
{
    g_autoptr(GError) error = NULL;
    assert_null(read_text("tacet-lids 2\n", NULL, &error));
    assert_error(error, "later version");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_live_lid_beats_the_saved_one_which_beats_one_that_is_merely_shown),
        cmocka_unit_test(a_map_that_a_live_port_contradicts_does_not_renumber_a_port_in_init),
        cmocka_unit_test(of_two_live_ports_with_one_lid_the_known_one_keeps_it),
        cmocka_unit_test(an_absent_ports_lid_stays_reserved),
        cmocka_unit_test(reserved_lids_are_taken_last_and_then_ports_go_without),
        cmocka_unit_test(the_first_format_and_opensms_read_alike_and_write_back),
        cmocka_unit_test(a_damaged_line_is_named_and_the_rest_is_kept),
        cmocka_unit_test(a_later_format_is_refused_rather_than_overwritten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
