#include "unit/unit.h"

#include "fabric/lookup.h"
#include "fabric/topology_file.h"

static const char fabric[] = "switchguid=0x10\nSwitch 4 \"a\" # \"MF0;core1:CS8500/L12/U1\"\n"
                             "switchguid=0x20\nSwitch 4 \"b\" # \"rack:2\"\n"
                             "caguid=0x30\nCa 1 \"c\" # \"login.cluster HCA-1\"\n"
                             "caguid=0x40\nCa 1 \"d\" # \"gpu1 mlx5_0\"\n"
                             "caguid=0x50\nCa 1 \"e\" # \"gpu1 mlx5_1\"\n";

TEST(every_command_names_a_node_or_a_port_in_the_same_ways)
{
    static const struct {
        const char *word;
        Guid node;
        unsigned number;
    } cases[] = {{"core1/L12", 0x10, 0}, {"core1/L12:3", 0x10, 3},   {"0x10/3", 0x10, 3},
                 {"0x20[4]", 0x20, 4},   {"rack:2", 0x20, 0},        {"rack:2:1", 0x20, 1},
                 {"login", 0x30, 0},     {"login.cluster", 0x30, 0}, {"gpu1 mlx5_1:1", 0x50, 1},
                 {"gpu1", GUID_NONE, 0}, {"0x10:999", GUID_NONE, 0}, {"]", GUID_NONE, 0},
                 {"7", GUID_NONE, 0},    {"", GUID_NONE, 0}};
    g_autoptr(ScratchFile) path = scratch_file(fabric);
    g_autoptr(Snapshot) snap = topology_file_read(path, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *word = g_strdup(cases[i].word);
        assert_int_equal(lookup_cut_port(snap, word), cases[i].number);
        const Node *node = snapshot_lookup(snap, word, NULL);
        assert_int_equal(node ? node->guid : GUID_NONE, cases[i].node);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_command_names_a_node_or_a_port_in_the_same_ways),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
