#include "unit/unit.h"

#include "fabric/topology_file.h"

static const char clean[] =
    "switchguid=0x10(10)\n"
    "Switch\t4 \"S-0000000000000010\"\t\t# \"leaf #1\" base port 0 lid 9 lmc 0\n"
    "[3]\t\"H-0000000000000020\"[2](22) \t\t# \"4xSDR lid 5\" lid 7 2xHDR\n\n"
    "caguid=0x20\n"
    "Ca\t2 \"H-0000000000000020\"\t\t# \"4xSDR lid 5\"\n"
    "[2](22) \t\"S-0000000000000010\"[3]\t\t# lid 7 lmc 0 \"leaf #1\" lid 9 2xHDR\n";

static Snapshot *read_text(const char *text, GError **error)
{
    g_autoptr(ScratchFile) path = scratch_file(text);
    return topology_file_read(path, error);
}

static char *replaced(const char *text, const char *old, const char *new)
{
    g_auto(GStrv) parts = g_strsplit(text, old, -1);
    return g_strjoinv(new, parts);
}

TEST(a_capture_reads_the_same_however_it_was_saved)
{
    static const char *const changes[][2] = {
        {"\n", "\n"},
        {"\n", "\r\n"},
        {"\t", " "},
        {"\n", "\n  "},
        {"Switch", "SWITCH"},
        {"\n", "\n> "},
        {"\n", "\nadmin1: "},
        {"\n", "\n[2026-01-02 10:15:00.123] "},
        {"caguid=0x20\n", "caguid=0x20\n[1]+ Done echo \"a\"\n"},
        {"caguid=0x20\n", "caguid=0x20\n[1]+ Done\nSwitch 2 is in rack 4\n\x1b[?2004l"},
        {"lid 7 2xHDR", "lid 7\n2xHDR"},
        {"lid 9 2xHDR", "LID 9 2XHDR s=4 w=2 v=4"},
        {"[2](22) \t\"S", "[2] \"S"},
        {"[3]\t", "[3][ext 3]\t"},
        {"switchguid", "\xef\xbb\xbf[root@admin ~]# ibnetdiscover\nsrc/query_smp.c:195; bad status "
                       "110\nswitchguid"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        g_autofree char *text = replaced(clean, changes[i][0], changes[i][1]);
        g_autoptr(Snapshot) snap = read_text(text, NULL);
        assert_non_null(snap);
        const Port *host = snapshot_find_port(snap, 0x22), *leaf = port_peer(snap, host);
        assert_int_equal(snap->n_nodes, 2);
        assert_int_equal(host->number, 2);
        assert_int_equal(host->lid, 7);
        assert_int_equal(link_rate_mbps(host->rate), 100000);
        assert_int_equal(leaf->number, 3);
        assert_string_equal(port_node(snap, leaf)->description, "leaf #1");
        assert_int_equal(snapshot_find_port(snap, 0x10)->lid, 9);
    }
}

TEST(the_short_form_needs_no_guids)
{
    g_autoptr(Snapshot) snap =
        read_text("Switch 2 \"S\"\n[1] \"H\"[1]\n\nHca 1 \"H\"\n[1] \"S\"[1]\n", NULL);
    assert_int_equal(snap->n_end_ports, 2);
    assert_string_equal(snap->nodes[1].description, "H");
}

TEST(a_listing_of_ports_is_read_too)
{
    g_autoptr(Snapshot) snap =
        read_text("SW     9  4 0x0000000000000010 4x SDR                         'leaf - 1'\n"
                  "SW     9  3 0x0000000000000010 2x HDR - CA     7  2 0x0000000000000022 ( 'leaf "
                  "- 1' - 'a' )\n"
                  "CA     7  2 0x0000000000000022 2x HDR - SW     9  3 0x0000000000000010 ( 'a' - "
                  "'leaf - 1' )\n",
                  NULL);
    const Port *host = snapshot_find_port(snap, 0x22);
    assert_int_equal(host->lid, 7);
    assert_int_equal(link_rate_mbps(host->rate), 100000);
    assert_int_equal(port_peer(snap, host)->number, 3);
    assert_int_equal(snap->nodes[0].n_ports, 4);
    assert_string_equal(snap->nodes[0].description, "leaf - 1");
}

TEST(a_cable_that_one_end_lists_has_a_guid_and_the_fastest_rate)
{
    g_autofree char *text = replaced(clean, "\ncaguid", "[1] \"new\"[1]\nCa 1 \"new\"\ncaguid");
    g_autoptr(Snapshot) snap = read_text(text, NULL);
    const Port *added = port_peer(snap, node_port(snap, &snap->nodes[0], 1));
    assert_ptr_equal(snapshot_find_port(snap, added->guid), added);
    assert_int_equal(link_rate_mbps(added->rate), 100000);
}

TEST(too_many_switches_are_refused)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i <= MAX_SWITCHES; i++)
        g_string_append_printf(text, "Switch 1 \"%d\"\n", i);
    g_autoptr(GError) error = NULL;
    assert_null(read_text(text->str, &error));
    assert_error(error, ":16001: more than the limit");
}

TEST(a_broken_file_is_refused_with_its_line)
{
    static const char *const cases[][3] = {
        {"Ca\t2", "#Ca\t2", ":3: the file has no node"},
        {"[3]\t\"H", "[5]\t\"H", ":3: the node above has no port 5"},
        {"[3]\t\t#", "[4]\t\t#", ":7: one of these ports already has another cable"},
        {"caguid=0x20", "caguid=0x10", ":6: this node's GUID is already"},
        {"Switch\t4", "Switch\t999", ":2: a node needs 1 to 254 ports"},
        {"(22)", "(10)", "another port has this node's port GUID"},
        {"Switch\t4", "#", ":3: a port comes before any node"},
        {"caguid=0x20", clean, ":6: this node is already on line 2"},
        {"leaf #1\" base", "leaf\n#1\" base", ":2: the description is not closed"},
        {"lid 5\" lid 7", "\nlid 5\" lid 7", ":3: the description is not closed"},
        {clean, "hello\n", "expected ibnetdiscover's output"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = replaced(clean, cases[i][0], cases[i][1]);
        g_autoptr(GError) error = NULL;
        assert_null(read_text(text, &error));
        assert_error(error, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_capture_reads_the_same_however_it_was_saved),
        cmocka_unit_test(the_short_form_needs_no_guids),
        cmocka_unit_test(a_listing_of_ports_is_read_too),
        cmocka_unit_test(a_cable_that_one_end_lists_has_a_guid_and_the_fastest_rate),
        cmocka_unit_test(too_many_switches_are_refused),
        cmocka_unit_test(a_broken_file_is_refused_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
