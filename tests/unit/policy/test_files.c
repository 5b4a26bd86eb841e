/* The partition and QoS files, from text to what ports are granted. */
#include "unit/unit.h"

#include "policy/key_slots.h"
#include "unit/layout.h"

static Snapshot *fabric(void)
{
    g_autoptr(Layout) layout = layout_fat_tree(1, 4, 1);
    return layout_snapshot(layout);
}

/* A host that is not the manager's. */
static PortId host(const Snapshot *snap, unsigned index)
{
    for (size_t i = 0;; i++)
        if (snap->end_ports[i] != snap->own_port &&
            !port_on_switch(snap, &snap->ports[snap->end_ports[i]]) && !index--)
            return snap->end_ports[i];
}

static Policy *policy_of(const char *partitions, const char *rules, GError **error)
{
    PolicySource source = {partitions, "p.conf", rules, "q.conf", .has_qos = rules != NULL};
    for (size_t kind = 0; kind < N_QOS_KINDS; kind++)
        source.tables[kind] = qos_tables_default();
    source.tables[QOS_SWITCH_PORT].lane_of[9] = LANE_DROP;
    return policy_make(&source, NULL, error);
}

/* The keys of one host, and the groups. In the text, HOST stands for its GUID. */
static char *outcome(const char *text)
{
    g_autoptr(Snapshot) snap = fabric();
    g_autoptr(GString) filled = g_string_new(text);
    g_autofree char *guid = g_strdup_printf(GUID_FMT, snap->ports[host(snap, 0)].guid);
    g_string_replace(filled, "HOST", guid, 0);
    g_autoptr(GError) error = NULL;
    g_autoptr(Policy) policy = policy_of(filled->str, NULL, &error);
    if (!policy)
        return g_strdup(error->message);
    g_autoptr(Grants) grants = grants_make(policy, snap);
    const KeySet *set = grants_keys(grants, host(snap, 0));
    GString *out = g_string_new(NULL);
    for (size_t i = 0; i < set->n_keys; i++)
        g_string_append_printf(out, "%04x ", set->keys[i]);
    for (size_t i = 0; i < grants_groups(grants)->len; i++) {
        const PolicyGroup *group = &g_array_index(grants_groups(grants), PolicyGroup, i);
        g_string_append_printf(out, "[%012" PRIx64 "..%02x %u %u %x]",
                               get64(group->mgid, BYTES(0, 6)), group->mgid[15], group->mtu,
                               group->rate, group->qkey);
    }
    return g_strchomp(g_string_free(out, FALSE));
}

TEST(each_form_of_the_grammar_means_what_it_does_to_opensm)
{
    static const char *const cases[][2] = {
        {"# nothing\n", "ffff [ff12401bffff..ff 4 3 b1b]"},
        {"a=5 : ;", "7fff"},
        {"a=0x8005, defmember=full : HOST;", "8005 7fff"},
        {"a=5, defmember=f : HOST=limi; Default : ALL_CAS=full;", "0005 ffff"},
        {"a=5 : HOST=full; 5 : ALL;", "0005 7fff"},
        {"a=5 : ALL; b=5 : HOST=both;", "8005 7fff"},
        {"a=1 : NONE; b : ALL_VCAS, ALL_SWITCHES, ALL_ROUTERS, SELF; b : HOST;", "0002 7fff"},
        {"a=5, ipoib, mtu=5 rate=7, scope=2, scope=5 : ;",
         "7fff [ff12401b8005..ff 5 7 b1b][ff15401b8005..ff 5 7 b1b]"},
        {"a=5 :\n mgid=ff12:601b::2 # routers\n mgid=ff12::1,Q_Key=7,mtu=2\n HOST;",
         "0005 7fff [ff12601b8005..02 4 3 b1b][ff1200000000..01 2 3 7]"},
        {"a=5 : mgid=ff12:401b:8006::1\n mgid=ff12:401b::1, mtu=5\n;", "7fff"},
        {"# site\r\n\r\n Our Racks = 5 ,\r\n\tDefMember = FULL\r\n:\r\n HOST,\r\n;", "8005 7fff"},
        {"a=5 : HOST\n", "0005 7fff"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *found = outcome(cases[i][0]);
        assert_string_equal(found, cases[i][1]);
    }
}

TEST(a_fault_in_the_partitions_is_named_with_its_line)
{
    static const char *const cases[][2] = {
        {"\na=5, mtu=4096 : ALL;", "p.conf:2: \"4096\" is not an mtu code; the codes are 1 (256"},
        {"a=5, rate=100 : ALL;", "16 (100)"},
        {"a=5, defmember=ful1 : ALL;", "\"ful1\" is not full, limited or both"},
        {"a=5, ipiob : ALL;", "\"ipiob\" is not a flag"},
        {"a=5 : ALL\nb=6 : ALL;", "p.conf:2: \"b\" is not a port GUID"},
        {"a=5 ALL;", "is not a P_Key"},
        {"a=0x10000 : ALL;", "is not a P_Key"},
        {"a=5, ipoib;", "needs a \":\""},
        {"a=5, defmember=full : ALL", "cut short"},
        {"a : HOST;\nb=1 : ALL;", "would be merged"},
        {"a=5 : mgid=fe80::1\n;", "is not a multicast GID"},
        {"a=5 : \x1b[2J;", "\"\\x1b[2J\""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *found = outcome(cases[i][0]);
        assert_contains(found, cases[i][1]);
    }
}

TEST(a_fault_in_the_qos_policy_is_named_with_its_line)
{
    static const char *const cases[][2] = {
        {"qos-levels\nqos-level\nmtu-limit: 4096", "q.conf:3: \"4096\" is not an mtu code"},
        {"qos-levels\nqos-level\nsl: 1\nend-qos-level", "has no name"},
        {"qos-levels\nqos-level\nspeed: 1", "\"speed\" is not among a qos-level's fields"},
        {"qos-levels\n", "ends without end-qos-levels"},
        {"qos-level\n", "does not belong"},
        {"qos-ulps\nipoib : 16\n", "from 0 to 15"},
        {"qos-ulps\nsrp, pkey 1 : 1\n", "does not go with srp"},
        {"qos-match-rules\nqos-match-rule\nqos-level-name: X\nend-qos-match-rule\n"
         "end-qos-match-rules",
         "q.conf:2: \"X\" is not the name of any qos-level"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(policy_of(NULL, cases[i][0], &error));
        assert_error(error, cases[i][1]);
    }
}

static void check_limit(const char *start, const char *repeated, unsigned limit, bool is_qos)
{
    g_autoptr(GString) text = g_string_new(start);
    for (unsigned i = 0; i <= limit; i++)
        g_string_append(text, repeated);
    g_autoptr(GError) error = NULL;
    assert_null(policy_of(is_qos ? NULL : text->str, is_qos ? text->str : NULL, &error));
    assert_error(error, "more than");
}

TEST(a_file_past_a_limit_is_refused)
{
    check_limit("a=5 : ", "ALL,", MAX_WILDCARDS, false);
    check_limit("a=5 : ", "NONE,", MAX_PARTITION_MEMBERS, false);
    check_limit("", ", ipoib : ;", MAX_POLICY_GROUPS, false);
    check_limit("qos-ulps\n", "rds : 1\n", MAX_QOS_BLOCKS, true);
}

TEST(a_path_needs_a_shared_key_with_a_full_member_and_a_level_that_is_carried)
{
    g_autoptr(Snapshot) snap = fabric();
    PortId a = host(snap, 0), b = host(snap, 1), c = host(snap, 2);
    g_autofree char *text =
        g_strdup_printf("blue=5, ipoib, sl=2 : ALL, " GUID_FMT "=full;", snap->ports[a].guid);
    g_autoptr(Policy) policy =
        policy_of(text, "QOS-ULPS\r\n IPoIB, pkey 0x8005 : 3\r\n rds, : 9\r\nend-qos-ulps", NULL);
    g_autoptr(Grants) grants = grants_make(policy, snap);
    PathTerms terms;
    assert_false(grants_path(grants, b, c, &(PathWish){0}, &terms));
    assert_false(grants_path(grants, a, b, &(PathWish){true, .pkey = PKEY_DEFAULT}, &terms));
    assert_true(grants_path(grants, b, a, &(PathWish){true, .pkey = 0x8005}, &terms));
    assert_true(terms.pkey == 0x8005 && terms.sl == 3);
    assert_int_equal(g_array_index(grants_groups(grants), PolicyGroup, 0).sl, 3);
    assert_false(grants_path(grants, b, a, &(PathWish){true, true, .pkey = 5, .sl = 1}, &terms));
    PathWish rds = {.has_service = true, .service_id = 0x10648CA};
    assert_false(grants_path(grants, a, b, &rds, &terms));
}

static size_t slot_of(const uint16_t *keys, size_t n_slots, unsigned pkey)
{
    size_t slot = 0;
    while (slot < n_slots && (keys[slot] ^ pkey) & PKEY_BASE)
        slot++;
    return slot;
}

TEST(a_key_keeps_its_index_through_any_changes)
{
    enum { N_SLOTS = 8, N_PARTITIONS = 10 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint16_t keys[N_SLOTS] = {PKEY_DEFAULT};
    KeySlots slots = {keys, N_SLOTS, 0};
    for (int round = 0; round < 2000; round++) {
        uint16_t wanted[N_PARTITIONS + 1], before[N_SLOTS];
        KeySet set = {wanted, 0, 0};
        for (uint16_t pkey = 1; pkey <= (uint16_t)N_PARTITIONS; pkey++)
            if (g_rand_boolean(random))
                wanted[set.n_keys++] = g_rand_boolean(random) ? pkey | PKEY_FULL_MEMBER : pkey;
        wanted[set.n_keys++] = round % 2 ? PKEY_DEFAULT : PKEY_BASE;
        memcpy(before, keys, sizeof keys);
        size_t n_left_out = key_slots_assign(&slots, &set, true), n_held = 0;

        for (const uint16_t *key = wanted; key < wanted + set.n_keys; key++) {
            size_t was = slot_of(before, N_SLOTS, *key), is = slot_of(keys, N_SLOTS, *key);
            assert_true(was == N_SLOTS || is == was);
            n_held += is < N_SLOTS && keys[is] == *key;
        }
        assert_int_equal(n_held, MIN(set.n_keys, N_SLOTS));
        assert_int_equal(n_held + n_left_out, set.n_keys);
        for (size_t i = 0; i < N_SLOTS; i++)
            n_held -= keys[i] != 0;
        assert_int_equal(n_held, 0);
    }
}

TEST(a_freed_slot_is_reused_last_and_index_0_is_never_left_empty)
{
    uint16_t keys[4] = {PKEY_DEFAULT, 1};
    KeySlots slots = {keys, 4, 0};
    key_slots_assign(&slots, &(KeySet){(uint16_t[]){PKEY_DEFAULT}, 1, 0}, true);
    key_slots_assign(&slots, &(KeySet){(uint16_t[]){2, PKEY_DEFAULT}, 2, 0}, true);
    assert_memory_equal(keys, ((uint16_t[]){PKEY_DEFAULT, 0, 2, 0}), sizeof keys);
    key_slots_assign(&slots, &(KeySet){(uint16_t[]){2, 3, PKEY_DEFAULT}, 3, 3}, true);
    assert_memory_equal(keys, ((uint16_t[]){3, 0, 2, PKEY_DEFAULT}), sizeof keys);
    key_slots_assign(&slots, &(KeySet){(uint16_t[]){2, PKEY_DEFAULT}, 2, 0}, true);
    assert_memory_equal(keys, ((uint16_t[]){PKEY_DEFAULT, 0, 2, 0}), sizeof keys);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_of_the_grammar_means_what_it_does_to_opensm),
        cmocka_unit_test(a_fault_in_the_partitions_is_named_with_its_line),
        cmocka_unit_test(a_fault_in_the_qos_policy_is_named_with_its_line),
        cmocka_unit_test(a_file_past_a_limit_is_refused),
        cmocka_unit_test(a_path_needs_a_shared_key_with_a_full_member_and_a_level_that_is_carried),
        cmocka_unit_test(a_key_keeps_its_index_through_any_changes),
        cmocka_unit_test(a_freed_slot_is_reused_last_and_index_0_is_never_left_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
