#include "unit/unit.h"

#include <unistd.h>

#include "fabric/dump_reader.h"
#include "fabric/lft_dump.h"
#include "fabric/node_names.h"

static LftDump *read_dump(const char *text, GError **error)
{
    g_autoptr(ScratchFile) path = scratch_file(text);
    return lft_dump_read(path, error);
}

static void assert_table(const LftDump *dump, Guid guid, const uint8_t *expected)
{
    uint8_t entries[4];
    assert_true(lft_dump_fill(dump, guid, (Lid[]){0, 1, 2, 3}, sizeof entries, entries));
    assert_memory_equal(entries, expected, sizeof entries);
}

TEST(every_kind_of_dump_gives_the_same_table)
{
    static const char *const dumps[] = {
        "Unicast lids [0-3] of switch Lid 1 guid 0x0000000000000010 ('guid 0x99'):\n"
        "0x0001 000 # Switch portguid 0x0000000000000010: 'a'\n0x0003 017 # x\n3 lids dumped\n",
        "\xef\xbb\xbf$ dump_fts\r\nUnicast lids [0x0-0x3] of switch DR path slid 0; dlid 0; 0,1 "
        "guid 0x10 (a):\r\n"
        "  Lid  Out   Destination\r\n0x0001 000 : (x)\r\n0x0002 255 : (illegal port)\r\n0x0003 017 "
        ": (x)\r\n"
        "Multicast mlids [0xc000-0xc3ff] of switch Lid 1 guid 0x10 (a):\r\n0xc000  x x",
        "osm_ucast_mgr_dump_ucast_routes: Switch\xc2\xa0\x1b[1m0x10\x1b[0m\nLID : Port : Hops : "
        "Optimal\n"
        "0x0001 : 000  : 00   : yes\n0x0002 : UNREACHABLE\n0x0003 : 017  : 02   : yes\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(dumps); i++) {
        g_autoptr(LftDump) dump = read_dump(dumps[i], NULL);
        assert_non_null(dump);
        assert_table(dump, 0x10, (uint8_t[]){LFT_DROP, 0, LFT_DROP, 17});
    }
}

TEST(lines_are_counted_rightly_wherever_a_read_ends)
{
    for (size_t padding = 0; padding < 12; padding++) {
        g_autoptr(GString) text = g_string_new(NULL);
        g_string_printf(text, "Unicast guid 0x10%*s\r\n", (int)padding, "");
        for (int i = 0; i < 20000; i++)
            g_string_append(text, "0x0001 255\r\n");
        g_autoptr(GError) error = NULL;
        assert_null(read_dump(g_string_append(text, "0x0002 one")->str, &error));
        assert_error(error, ":20002: expected a port number");
    }
}

TEST(a_broken_dump_is_refused)
{
    g_autofree char *endless = g_strnfill(DUMP_MAX_LINE + 1, 'x');
    g_autofree char *blank = g_strnfill(DUMP_MAX_LINES_WITHOUT_HEX + 1, '\n');
    const char *const cases[][2] = {
        {blank, ":100001: past the limit"},
        {"Unicast guid 0x10\n0xc000 001\n", ":2: LIDs end at 0xbfff"},
        {"Unicast guid 0x10\n0x0001 256\n", ":2: LIDs end at 0xbfff, and ports at 255"},
        {"Unicast guid 0x10\nUnicast guid 0x10\n", ":2: a second table"},
        {"Unicast guid 0x10\n0x0001 001\n0x0001 002\n", ":3: a second entry"},
        {"Unicast lids of switch\n", ":1: expected the switch's"},
        {"0x0001 001\n", "holds no table"},
        {endless, "longer than the limit of 65536 bytes"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(read_dump(cases[i][0], &error));
        assert_error(error, cases[i][1]);
    }
    g_autoptr(ScratchFile) huge = scratch_file("");
    g_autoptr(GError) error = NULL;
    assert_int_equal(truncate(huge, DUMP_MAX_BYTES + 1), 0);
    assert_null(lft_dump_read(huge, &error));
    assert_error(error, "longer than the limit of 32 GiB");
}

TEST(names_are_read_as_people_write_them)
{
    g_autoptr(ScratchFile) path =
        scratch_file("# racks\r\n0x10 \"leaf #1  (a)\" # old\r\n\r\n  0X20\tbare name # b\n"
                     "48 \"\x1b[31m\"\n0x10 \"second\"\n");
    g_autoptr(NodeNames) names = node_names_read(path, NULL);
    assert_string_equal(node_names_find(names, 0x10, NULL), "leaf #1  (a)");
    assert_string_equal(node_names_find(names, 0x20, NULL), "bare name");
    assert_string_equal(node_names_find(names, 0x30, NULL), "\\x1b[31m");
    assert_string_equal(node_names_find(names, 0x40, "own"), "own");
}

TEST(a_broken_name_map_is_refused)
{
    g_autofree char *too_long = g_strdup_printf("0x10 \"%*s\"", NODE_NAME_MAX_BYTES + 1, "");
    const char *const cases[][2] = {
        {"\n0002c90300000010 \"a\"", ":2: expected a node GUID with 0x in front"},
        {"0002000300000010 \"a\"", ":1: expected a node GUID with 0x in front"},
        {"0x10 \"a", ":1: the name's quote is not closed"},
        {too_long, "limit of 256 bytes"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(ScratchFile) path = scratch_file(cases[i][0]);
        g_autoptr(GError) error = NULL;
        assert_null(node_names_read(path, &error));
        assert_error(error, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_dump_gives_the_same_table),
        cmocka_unit_test(lines_are_counted_rightly_wherever_a_read_ends),
        cmocka_unit_test(a_broken_dump_is_refused),
        cmocka_unit_test(names_are_read_as_people_write_them),
        cmocka_unit_test(a_broken_name_map_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
