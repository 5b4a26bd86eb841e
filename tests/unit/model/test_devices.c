#include "unit/model/probe.h"

TEST(port_info_written_back_unchanged_is_refused)
{
    g_autoptr(Probe) probe = probe_new();
    probe_get(probe, TO_A, IB_ATTR_PORT_INFO, 2);
    assert_int_equal(probe_set(probe, TO_A, IB_ATTR_PORT_INFO, 2), BAD_VALUE);
    assert_breach(probe, RULE_NO_CHANGE_FIELD);
}

TEST(each_illegal_field_of_port_info_names_its_rule)
{
    static const struct {
        const char *path;
        unsigned number;
        enum MAD_FIELDS field;
        unsigned value;
        ModelRule rule;
    } cases[] = {
        {TO_HOST, 1, IB_PORT_LID_F, 0, RULE_LID},
        {TO_HOST, 1, IB_PORT_LID_F, 0xC000, RULE_LID},
        {TO_HOST, 1, IB_PORT_SMLID_F, 0, RULE_LID},
        {TO_HOST, 1, IB_PORT_LMC_F, 3, RULE_LID},
        {TO_HOST, 1, IB_PORT_STATE_F, LINK_INIT, RULE_NO_CHANGE_FIELD},
        {TO_HOST, 1, IB_PORT_PHYS_STATE_F, LINK_UP, RULE_NO_CHANGE_FIELD},
        {TO_HOST, 1, IB_PORT_STATE_F, LINK_ACTIVE, RULE_STATE_ORDER},
        {TO_HOST, 1, IB_PORT_NEIGHBOR_MTU_F, 5, RULE_LINK_PARAMETERS},
        {TO_HOST, 1, IB_PORT_OPER_VLS_F, 5, RULE_LINK_PARAMETERS},
        {TO_HOST, 1, IB_PORT_LINK_SPEED_ENABLED_F, 7, RULE_LINK_PARAMETERS},
        {TO_HOST, 2, IB_PORT_LID_F, 9, RULE_OWN_LINK},
        {TO_A, 5, IB_PORT_STATE_F, LINK_ARMED, RULE_STATE_ORDER},
        {TO_A, 0, IB_PORT_CLIENT_REREG_F, 1, RULE_REREGISTER},
        {TO_B, 0, IB_PORT_STATE_F, LINK_ARMED, RULE_BASE_PORT_0},
    };
    g_autoptr(Probe) probe = probe_new();
    probe_give_lids(probe);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_int_equal(
            probe_set_port(probe, cases[i].path, cases[i].number, cases[i].field, cases[i].value),
            BAD_VALUE);
        assert_breach(probe, cases[i].rule);
    }
}

TEST(a_state_cannot_be_repeated_or_run_ahead_of_the_peer)
{
    g_autoptr(Probe) probe = probe_new();
    assert_int_equal(probe_set_port(probe, TO_A, 2, IB_PORT_STATE_F, LINK_ARMED), 0);
    for (LinkState wanted = LINK_ARMED; wanted <= LINK_ACTIVE; wanted++) {
        assert_int_equal(probe_set_port(probe, TO_A, 2, IB_PORT_STATE_F, wanted), BAD_VALUE);
        assert_breach(probe, RULE_STATE_ORDER);
    }
}

TEST(a_fault_excuses_a_racy_rule_for_a_while_and_no_other)
{
    g_autoptr(Probe) probe = probe_new();
    model_cut(probe_port(probe, "A:3"));
    assert_int_equal(probe_set_port(probe, TO_A, 3, IB_PORT_STATE_F, LINK_ARMED), BAD_VALUE);
    assert_null(model_first_breach(probe->model));
    probe_set_port(probe, TO_A, 3, IB_PORT_STATE_F, LINK_INIT);
    assert_breach(probe, RULE_NO_CHANGE_FIELD);
    model_run_for(probe->model, SECONDS(31));
    probe_set_port(probe, TO_A, 3, IB_PORT_STATE_F, LINK_ARMED);
    assert_breach(probe, RULE_STATE_ORDER);
}

TEST(a_host_made_active_before_its_routes_is_a_breach)
{
    g_autoptr(Probe) probe = probe_new();
    probe_give_lids(probe);
    probe_raise_ports(probe, LINK_ARMED);
    probe_set_port(probe, TO_HOST, 1, IB_PORT_STATE_F, LINK_ACTIVE);
    assert_breach(probe, RULE_READY_BEFORE_ACTIVE);
}

TEST(ends_that_differ_in_mtu_must_not_go_active)
{
    g_autoptr(Probe) probe = probe_new();
    probe_set_port(probe, TO_A, 2, IB_PORT_NEIGHBOR_MTU_F, 3);
    probe_set_port(probe, TO_A, 2, IB_PORT_STATE_F, LINK_ARMED);
    probe_set_port(probe, TO_B, 1, IB_PORT_STATE_F, LINK_ARMED);
    probe_set_port(probe, TO_A, 2, IB_PORT_STATE_F, LINK_ACTIVE);
    assert_breach(probe, RULE_LINK_PARAMETERS);
}

TEST(a_live_port_keeps_its_lid_mtu_and_pkey_indexes)
{
    g_autoptr(Probe) probe = probe_new_active();
    probe_set_port(probe, TO_HOST, 1, IB_PORT_LID_F, 9);
    assert_breach(probe, RULE_LIVE_LID);
    probe_set_port(probe, TO_HOST, 1, IB_PORT_NEIGHBOR_MTU_F, 3);
    assert_breach(probe, RULE_LINK_PARAMETERS);
    probe_get(probe, TO_HOST, IB_ATTR_PKEY_TBL, 0);
    memcpy(probe->data, (uint8_t[]){0x80, 0x01, 0x7F, 0xFF}, 4);
    probe_set(probe, TO_HOST, IB_ATTR_PKEY_TBL, 0);
    assert_breach(probe, RULE_PKEY_INDEX);
}

TEST(an_echoed_client_reregister_is_a_breach)
{
    g_autoptr(Probe) probe = probe_new_active();
    probe_set_port(probe, TO_HOST, 1, IB_PORT_CLIENT_REREG_F, 1);
    assert_true(model_claim_manager(probe_port(probe, "self")));
    probe_set_port(probe, TO_HOST, 1, IB_PORT_CLIENT_REREG_F, 1);
    assert_null(model_first_breach(probe->model));
    probe_get(probe, TO_HOST, IB_ATTR_PORT_INFO, 1);
    assert_true(field_get(probe->data, IB_PORT_CLIENT_REREG_F));
    probe_set_port(probe, TO_HOST, 1, IB_PORT_CLIENT_REREG_F, 1);
    assert_breach(probe, RULE_REREGISTER);
}

TEST(down_retrains_a_link_and_disabled_lasts_until_polling)
{
    g_autoptr(Probe) probe = probe_new_active();
    const ModelPort *far_end = probe_port(probe, "B:3");
    probe_set_port(probe, TO_A, 3, IB_PORT_STATE_F, LINK_DOWN);
    assert_int_equal(model_state(far_end), LINK_DOWN);
    assert_false(field_get(probe_port(probe, "A")->node->switch_info, IB_SW_STATE_CHANGE_F));
    assert_true(field_get(far_end->node->switch_info, IB_SW_STATE_CHANGE_F));
    model_run_for(probe->model, SECONDS(1));
    assert_int_equal(model_state(far_end), LINK_INIT);

    probe_set_port(probe, TO_A, 3, IB_PORT_PHYS_STATE_F, LINK_DISABLED);
    model_run_for(probe->model, SECONDS(1));
    assert_int_equal(model_state(far_end), LINK_DOWN);
    probe_set_port(probe, TO_A, 3, IB_PORT_PHYS_STATE_F, LINK_POLLING);
    model_run_for(probe->model, SECONDS(1));
    assert_int_equal(model_state(far_end), LINK_INIT);
}

TEST(port_state_change_is_cleared_by_one_and_kept_by_zero)
{
    g_autoptr(Probe) probe = probe_new();
    probe_get(probe, TO_A, IB_ATTR_SWITCH_INFO, 0);
    for (unsigned written = 0; written <= 1; written++) {
        field_set(probe->data, IB_SW_STATE_CHANGE_F, written);
        probe_set(probe, TO_A, IB_ATTR_SWITCH_INFO, 0);
        assert_int_equal(field_get(probe->data, IB_SW_STATE_CHANGE_F), !written);
    }
}

TEST(tables_end_at_their_caps)
{
    static const unsigned cases[][2] = {
        {IB_ATTR_LINEARFORWTBL, 768},        {IB_ATTR_MULTICASTFORWTBL, 32},
        {IB_ATTR_MULTICASTFORWTBL, 1 << 28}, {IB_ATTR_PKEY_TBL, 2 << 16 | 1},
        {IB_ATTR_VL_ARBITRATION, 2 << 16},   {IB_ATTR_GUID_INFO, 1},
    };
    g_autoptr(Probe) probe = probe_new();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_int_equal(probe_get(probe, TO_A, cases[i][0], cases[i][1]), BAD_VALUE);
        assert_breach(probe, RULE_TABLE_CAP);
    }
    field_set(probe->data, IB_SW_LINEAR_FDB_TOP_F, 0xC000);
    assert_int_equal(probe_set(probe, TO_A, IB_ATTR_SWITCH_INFO, 0), BAD_VALUE);
    assert_breach(probe, RULE_TABLE_CAP);
    probe_route(probe, TO_A, (uint8_t[]){1, 0, 9, 2});
    assert_breach(probe, RULE_TABLE_ENTRY);
    memset(probe->data, 0x88, sizeof probe->data);
    probe_set(probe, TO_A, IB_ATTR_SLVL_TABLE, 1 << 8 | 2);
    assert_breach(probe, RULE_TABLE_ENTRY);
    probe_get(probe, TO_HOST, IB_ATTR_SWITCH_INFO, 0);
    assert_breach(probe, RULE_ATTRIBUTE);
}

TEST(a_switch_forwards_up_to_its_top_and_forgets_on_reboot)
{
    g_autoptr(Probe) probe = probe_new_active();
    ModelNode *node = probe_port(probe, "A")->node;
    memset(probe->data, 2, sizeof probe->data);
    probe_set(probe, TO_A, IB_ATTR_LINEARFORWTBL, 0);
    assert_int_equal(model_route(node, LID_HOST), 2);
    assert_int_equal(model_route(node, LID_HOST + 1), WIRE_NO_ROUTE);
    model_reboot(node);
    assert_int_equal(model_route(node, LID_HOST), WIRE_NO_ROUTE);
    assert_int_equal(model_lid(node->ports), 0);
}

TEST(a_write_that_closes_a_loop_is_a_breach_on_request)
{
    g_autoptr(Probe) probe = probe_new_active();
    probe->model->waived[RULE_TRANSIENT_LOOP] = false;
    probe_route(probe, TO_A, (uint8_t[]){1, 0, 2, 3});
    assert_null(model_first_breach(probe->model));
    probe_route(probe, TO_B, (uint8_t[]){1, 1, 0, 1});
    assert_breach(probe, RULE_TRANSIENT_LOOP);
}

TEST(an_adapter_does_not_forward)
{
    g_autoptr(Probe) probe = probe_new();
    assert_int_equal(probe_get(probe, TO_HOST "\2", IB_ATTR_NODE_INFO, 0), SILENCE);
    assert_breach(probe, RULE_ONLY_SWITCHES_FORWARD);
    probe_get(probe, TO_HOST_PORT_2, IB_ATTR_NODE_INFO, 0);
    assert_int_equal(field_get(probe->data, IB_NODE_LOCAL_PORT_F), 2);
    assert_int_equal(field_get64(probe->data, IB_NODE_PORT_GUID_F),
                     probe_port(probe, "host:2")->guid);
}

static void protect_host(Probe *probe, unsigned level)
{
    probe->mkey = 0x5EC;
    probe_edit_port(probe, TO_HOST, 1);
    field_set64(probe->data, IB_PORT_MKEY_F, probe->mkey);
    field_set(probe->data, IB_PORT_MKEY_PROT_BITS_F, level);
    field_set(probe->data, IB_PORT_MKEY_LEASE_F, 5);
    assert_int_equal(probe_set(probe, TO_HOST, IB_ATTR_PORT_INFO, 1), 0);
    probe->mkey = 0;
}

TEST(m_key_levels_show_hide_and_refuse)
{
    g_autoptr(Probe) probe = probe_new_active();
    for (unsigned level = 0; level <= 1; level++) {
        protect_host(probe, level);
        assert_int_equal(probe_set_port(probe, TO_HOST, 1, IB_PORT_SMSL_F, 1), SILENCE);
        assert_int_equal(field_get64(probe->data, IB_PORT_MKEY_F), level ? 0 : 0x5EC);
    }
    protect_host(probe, 2);
    assert_int_equal(probe_get(probe, TO_HOST, IB_ATTR_NODE_INFO, 0), SILENCE);
    assert_int_equal(model_port_get(probe_port(probe, "host"), IB_PORT_MKEY_VIOL_F), 3);
    assert_true(probe_wait(probe, SECONDS(1)));
    assert_int_equal(field_get(probe->bytes + IB_SMP_DATA_OFFS, IB_NOTICE_TRAP_NUMBER_F), 256);
}

TEST(a_lease_runs_out_unless_the_key_is_shown)
{
    g_autoptr(Probe) probe = probe_new_active();
    protect_host(probe, 2);
    probe_get(probe, TO_HOST, IB_ATTR_NODE_INFO, 0);
    protect_host(probe, 2);
    model_run_for(probe->model, SECONDS(6));
    assert_int_equal(probe_get(probe, TO_HOST, IB_ATTR_NODE_INFO, 0), SILENCE);
    model_run_for(probe->model, SECONDS(6));
    assert_int_equal(probe_get(probe, TO_HOST, IB_ATTR_NODE_INFO, 0), 0);
}

static void repress(Probe *probe, uint64_t tid_mask)
{
    field_set(probe->bytes, IB_MAD_METHOD_F, IB_MAD_METHOD_TRAP_REPRESS);
    field_set64(probe->bytes, IB_MAD_TRID_F, field_get64(probe->bytes, IB_MAD_TRID_F) & tid_mask);
    model_file_send(probe->file, &(ModelMessage){.agent = AGENT_TRAPS, .mad = probe->received});
}

TEST(a_trap_is_repeated_until_it_is_repressed_with_its_whole_tid)
{
    g_autoptr(Probe) probe = probe_new_active();
    model_cut(probe_port(probe, "A:4"));
    model_end_excuses(probe->model);
    assert_true(probe_wait(probe, SECONDS(2)));
    assert_int_equal(field_get(probe->bytes + IB_SMP_DATA_OFFS, IB_NOTICE_TRAP_NUMBER_F), 128);
    assert_int_equal(probe->received.peer.lid, LID_A);
    repress(probe, UINT32_MAX);
    assert_true(probe_wait(probe, SECONDS(2)));
    assert_breach(probe, RULE_TRAP_REPRESS);
    repress(probe, UINT64_MAX);
    assert_false(probe_wait(probe, SECONDS(60)));
}

TEST(a_switch_drops_requests_beyond_its_queue_and_takes_time_for_each)
{
    g_autoptr(Probe) probe = probe_new();
    for (unsigned i = 0; i < 5; i++) {
        uint8_t mad[IB_MAD_SIZE];
        ModelMessage message = probe_directed(probe, mad, TO_B, IB_MAD_METHOD_GET, 0x11, 0);
        model_file_send(probe->file, &message);
    }
    for (Micros served = 1; served <= 4; served++) {
        probe_wait(probe, SECONDS(1));
        assert_in_range(clock_now(probe->clock), served * 100 + 4, served * 100 + 6);
    }
    probe_wait(probe, SECONDS(1));
    assert_true(probe->received.timed_out);
    assert_breach(probe, RULE_AGENT_QUEUE);
}

TEST(sick_nodes_fail_each_in_its_own_way)
{
    static const struct {
        ModelHealth health;
        int status;
        unsigned stored;
    } cases[] = {{NODE_MUTE, SILENCE, 0},
                 {NODE_DROPS_WRITES, SILENCE, 0},
                 {NODE_REFUSES_WRITES, BAD_VALUE, 0},
                 {NODE_BABBLES, 0, 0},
                 {NODE_HIDES_WRITES, SILENCE, 7}};
    g_autoptr(Probe) probe = probe_new();
    ModelNode *node = probe_port(probe, "B")->node;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        node->health = cases[i].health;
        assert_int_equal(probe_get(probe, TO_B, IB_ATTR_SWITCH_INFO, 0) == SILENCE, i == 0);
        field_set(probe->data, IB_SW_LINEAR_FDB_TOP_F, 7);
        assert_int_equal(probe_set(probe, TO_B, IB_ATTR_SWITCH_INFO, 0), cases[i].status);
        assert_int_equal(field_get(node->switch_info, IB_SW_LINEAR_FDB_TOP_F), cases[i].stored);
    }
}

static void count_sets(void *observer, const ModelAccess *access)
{
    *(unsigned *)observer += access->is_set;
}

TEST(noise_loses_repeats_and_garbles)
{
    g_autoptr(Probe) probe = probe_new();
    unsigned n_sets = 0;
    probe->model->observe = count_sets;
    probe->model->observer = &n_sets;
    probe->model->noise = (ModelNoise){.lost = 1};
    assert_int_equal(probe_set(probe, TO_A, IB_ATTR_LINEARFORWTBL, 0), SILENCE);
    probe->model->noise = (ModelNoise){.repeated = 1};
    assert_int_equal(probe_set(probe, TO_A, IB_ATTR_LINEARFORWTBL, 0), 0);
    assert_false(probe_wait(probe, SECONDS(1)));
    assert_int_equal(n_sets, 2);
    probe->model->noise = (ModelNoise){.garbled = 1};
    assert_true(probe_get(probe, TO_A, IB_ATTR_NODE_INFO, 0) != 0 ||
                field_get(probe->bytes, IB_MAD_ATTRID_F) != IB_ATTR_NODE_INFO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(port_info_written_back_unchanged_is_refused),
        cmocka_unit_test(each_illegal_field_of_port_info_names_its_rule),
        cmocka_unit_test(a_state_cannot_be_repeated_or_run_ahead_of_the_peer),
        cmocka_unit_test(a_fault_excuses_a_racy_rule_for_a_while_and_no_other),
        cmocka_unit_test(a_host_made_active_before_its_routes_is_a_breach),
        cmocka_unit_test(ends_that_differ_in_mtu_must_not_go_active),
        cmocka_unit_test(a_live_port_keeps_its_lid_mtu_and_pkey_indexes),
        cmocka_unit_test(an_echoed_client_reregister_is_a_breach),
        cmocka_unit_test(down_retrains_a_link_and_disabled_lasts_until_polling),
        cmocka_unit_test(port_state_change_is_cleared_by_one_and_kept_by_zero),
        cmocka_unit_test(tables_end_at_their_caps),
        cmocka_unit_test(a_switch_forwards_up_to_its_top_and_forgets_on_reboot),
        cmocka_unit_test(a_write_that_closes_a_loop_is_a_breach_on_request),
        cmocka_unit_test(an_adapter_does_not_forward),
        cmocka_unit_test(m_key_levels_show_hide_and_refuse),
        cmocka_unit_test(a_lease_runs_out_unless_the_key_is_shown),
        cmocka_unit_test(a_trap_is_repeated_until_it_is_repressed_with_its_whole_tid),
        cmocka_unit_test(a_switch_drops_requests_beyond_its_queue_and_takes_time_for_each),
        cmocka_unit_test(sick_nodes_fail_each_in_its_own_way),
        cmocka_unit_test(noise_loses_repeats_and_garbles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
