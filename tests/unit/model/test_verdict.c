#include "unit/model/probe.h"

#include "model/verdict.h"

static Probe *sound_fabric(void)
{
    Probe *probe = probe_new_active();
    model_unplug(probe_port(probe, "A:4"));
    probe_get(probe, TO_A, IB_ATTR_PORT_INFO, 4);
    probe_wait(probe, SECONDS(2));
    field_set(probe->bytes, IB_MAD_METHOD_F, IB_MAD_METHOD_TRAP_REPRESS);
    model_file_send(probe->file, &(ModelMessage){.agent = AGENT_TRAPS, .mad = probe->received});
    model_run_for(probe->model, SECONDS(1));
    return probe;
}

static ModelVerdict judge(const Probe *probe)
{
    return model_judge(probe_port(probe, "self"));
}

TEST(a_sound_fabric_has_no_flaw_and_a_fresh_one_has_many)
{
    g_autoptr(Probe) sound = sound_fabric();
    ModelVerdict verdict = judge(sound);
    assert_string_equal(verdict.first, "");
    assert_int_equal(verdict.hosts, 2);
    assert_int_equal(verdict.switches, 2);

    g_autoptr(Probe) fresh = probe_new();
    assert_int_equal(judge(fresh).bad_lids, 5);
    assert_true(judge(fresh).inactive_ports > 0);
}

TEST(lost_and_looping_routes_are_told_apart)
{
    g_autoptr(Probe) probe = sound_fabric();
    probe_route(probe, TO_A, (uint8_t[]){1, 0, 2, WIRE_NO_ROUTE});
    assert_int_equal(judge(probe).lost_routes, 1);
    probe_route(probe, TO_A, (uint8_t[]){1, 0, 5, 2});
    assert_int_equal(judge(probe).lost_management, 1);
    probe_route(probe, TO_B, (uint8_t[]){1, 1, 0, 3});
    assert_int_equal(judge(probe).forwarding_loops, 2);
}

TEST(an_erased_change_a_pending_trap_and_an_active_clone_are_flaws)
{
    g_autoptr(Probe) probe = sound_fabric();
    model_cut(probe_port(probe, "A:3"));
    assert_int_equal(judge(probe).unrepressed_traps, 2);
    assert_int_equal(judge(probe).unread_changes, 0);
    probe_route(probe, TO_A, (uint8_t[]){1, 0, 2, 2});
    assert_int_equal(judge(probe).unread_changes, 1);
    probe_port(probe, "host")->guid = probe_port(probe, "self")->guid;
    assert_int_equal(judge(probe).active_clones, 1);
}

enum { RING = 4 };

/* Switch i has LID i + 1 and its host RING + i + 1; port 1 leads clockwise and 2 back. */
static ModelVerdict judge_ring(bool always_clockwise)
{
    g_autoptr(Clock) clock = clock_new_virtual();
    g_autoptr(Model) model = model_new(clock, &MODEL_DEFAULTS);
    for (unsigned i = 0; i < 2 * RING; i++)
        model_add_node(model, (char[]){(char)('a' + i), 0}, i < RING, i < RING ? 3 : 1);
    for (unsigned i = 0; i < RING; i++) {
        ModelPort *ports = model_node(model, i)->ports;
        model_add_cable(&ports[1], &model_node(model, (i + 1) % RING)->ports[2]);
        model_add_cable(&ports[3], &model_node(model, RING + i)->ports[1]);
    }
    model_start(model);
    for (ModelPort *port = NULL; (port = model_next_port(model, port));) {
        field_set(port->info, IB_PORT_STATE_F, LINK_ACTIVE);
        field_set(port->info, IB_PORT_LID_F, port->node->index + 1);
        field_set(port->info, IB_PORT_SMLID_F, 1);
    }
    for (unsigned i = 0; i < RING; i++) {
        uint8_t lft[2 * RING + 1] = {WIRE_NO_ROUTE};
        for (unsigned to = 0; to < RING; to++)
            lft[1 + to] = lft[1 + RING + to] = always_clockwise || to > i ? 1 : 2;
        lft[1 + i] = 0;
        lft[1 + RING + i] = 3;
        g_byte_array_append(model_node(model, i)->lft, lft, sizeof lft);
        field_set(model_node(model, i)->switch_info, IB_SW_LINEAR_FDB_TOP_F, 2 * RING);
    }
    return model_judge(model_node(model, 0)->ports);
}

TEST(routes_all_round_a_ring_are_a_credit_loop_and_those_that_spare_a_link_are_not)
{
    assert_string_equal(judge_ring(false).first, "");
    ModelVerdict verdict = judge_ring(true);
    assert_int_equal(verdict.lost_routes, 0);
    assert_int_equal(verdict.credit_loops, 1);
    assert_int_equal(verdict.management_credit_loops, 1);
}

static void mark_ports(Probe *probe, const char *path, unsigned mask)
{
    word_set(probe->data, mask);
    probe_set(probe, path, IB_ATTR_MULTICASTFORWTBL, 0);
}

TEST(multicast_follows_the_marked_ports_and_a_loop_is_seen)
{
    g_autoptr(Probe) probe = sound_fabric();
    const ModelPort *sender = probe_port(probe, "self");
    assert_int_equal(model_multicast_reach(sender, 0xC000), 0);
    mark_ports(probe, TO_A, 0x6);
    mark_ports(probe, TO_B, 0x6);
    assert_int_equal(model_multicast_reach(sender, 0xC000), 1);
    mark_ports(probe, TO_B, 0xE);
    assert_int_equal(model_multicast_reach(sender, 0xC000), -1);
}

static Model *read_text(Clock *clock, const char *text, GError **error)
{
    Model *model = model_new(clock, &(ModelOptions){.lids_from_file = true});
    model_read_topology(model, text, error);
    return model;
}

TEST(a_dump_gives_guids_lids_and_speeds_whatever_its_line_ends)
{
    g_autoptr(Clock) clock = clock_new_virtual();
    g_autoptr(Model) model = read_text(
        clock,
        "Case 1: scan failed\r\nswitchguid=0xa0(a0)\r\n"
        "SWITCH\t4 \"S\"\t# \"rack # 1\" enhanced port 0 lid 7 lmc 0\r\n"
        "[3]\t\"H\"[2](b2) # \"n1\" lid 9 2xNDR\r\n\r\n"
        "Ca 2 \"H\" # \"n1\"\r\n[2](b2) \"S\"[3] # lid 9 lmc 0 \"rack # 1\" lid 7 2xNDR\r\n",
        NULL);
    const ModelPort *host = model_find_port(model, "n1");
    assert_ptr_equal(host->peer, model_find_port(model, "rack # 1:3"));
    assert_int_equal(host->guid, 0xB2);
    assert_int_equal(model_end_port(host->peer)->guid, 0xA0);
    assert_int_equal(model_lid(host), 9);
    assert_int_equal(model_lid(host->peer), 7);
    assert_int_equal(model_link_rate(host), 2000);
}

TEST(a_wrong_topology_names_line_and_cause)
{
    static const char *const cases[][2] = {
        {"", "no node"},
        {"Ca 1 \"a\"\n[2] \"a\"[1]", "line 2: no node has this port"},
        {"Ca 1 \"a\"\n[1] \"b\"[1]", "line 2: there is no port 1 of b"},
        {"Ca 1 \"a\"\n[1] \"a", "line 2: a port needs a peer"},
        {"Ca 1 \"a\"\nCa 1 \"a\"", "line 2: a second node"},
        {"Switch 3 \"a\"\n[1] \"a\"[2]\n[3] \"a\"[2]", "line 3: a port has two cables"},
    };
    g_autoptr(Clock) clock = clock_new_virtual();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        model_free(read_text(clock, cases[i][0], &error));
        assert_error(error, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_fabric_has_no_flaw_and_a_fresh_one_has_many),
        cmocka_unit_test(lost_and_looping_routes_are_told_apart),
        cmocka_unit_test(an_erased_change_a_pending_trap_and_an_active_clone_are_flaws),
        cmocka_unit_test(
            routes_all_round_a_ring_are_a_credit_loop_and_those_that_spare_a_link_are_not),
        cmocka_unit_test(multicast_follows_the_marked_ports_and_a_loop_is_seen),
        cmocka_unit_test(a_dump_gives_guids_lids_and_speeds_whatever_its_line_ends),
        cmocka_unit_test(a_wrong_topology_names_line_and_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
