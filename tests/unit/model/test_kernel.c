#include "unit/model/probe.h"

#include <errno.h>

#include "model/hosts.h"

#define GET IB_MAD_METHOD_GET

TEST(a_timeout_returns_the_header_alone_after_every_retry)
{
    g_autoptr(Probe) probe = probe_new();
    uint8_t mad[IB_MAD_SIZE];
    ModelMessage message = probe_directed(probe, mad, TO_A "\7", GET, IB_ATTR_NODE_INFO, 0);
    message.retries = 2;
    model_file_send(probe->file, &message);
    assert_true(probe_wait(probe, SECONDS(1)));
    assert_int_equal(clock_now(probe->clock), MILLISECONDS(600));
    assert_true(probe->received.timed_out);
    assert_int_equal(probe->received.length, 24);
    uint64_t tid = field_get64(probe->bytes, IB_MAD_TRID_F);
    assert_int_equal((uint32_t)tid, probe->last_tid);
    assert_int_not_equal(tid >> 32, 0);
}

TEST(a_late_answer_vanishes)
{
    g_autoptr(Probe) probe = probe_new();
    probe_port(probe, "A")->node->busy_until = MILLISECONDS(300);
    assert_int_equal(probe_get(probe, TO_A, IB_ATTR_NODE_INFO, 0), SILENCE);
    assert_false(probe_wait(probe, SECONDS(1)));
}

TEST(the_kernel_refuses_what_it_cannot_send)
{
    g_autoptr(Probe) probe = probe_new();
    uint8_t mad[2 * IB_MAD_SIZE] = {0};
    ModelMessage message = probe_directed(probe, mad, "\2", GET, IB_ATTR_NODE_INFO, 0);
    assert_int_equal(model_file_send(probe->file, &message), -EINVAL);
    assert_breach(probe, RULE_DIRECTED_ROUTE);

    message = probe_directed(probe, mad, TO_A, GET, IB_ATTR_NODE_INFO, 0);
    assert_int_equal(model_file_send(probe->file, &message), 0);
    assert_int_equal(model_file_send(probe->file, &message), -EINVAL);
    assert_breach(probe, RULE_UNIQUE_TID);
    message.mad.peer.qp = 1;
    assert_int_equal(model_file_send(probe->file, &message), -EINVAL);
    assert_breach(probe, RULE_MAD_ADDRESS);
    message.agent = AGENT_SA;
    assert_int_equal(model_file_send(probe->file, &message), -EINVAL);
    assert_breach(probe, RULE_MAD_HEADER);
    message.mad.length = sizeof mad;
    assert_int_equal(model_file_send(probe->file, &message), -EINVAL);
    assert_breach(probe, RULE_MAD_LENGTH);
}

TEST(a_request_without_a_timeout_is_never_answered)
{
    g_autoptr(Probe) probe = probe_new();
    uint8_t mad[IB_MAD_SIZE];
    ModelMessage message = probe_directed(probe, mad, TO_A, GET, IB_ATTR_NODE_INFO, 0);
    message.timeout_ms = 0;
    model_file_send(probe->file, &message);
    assert_false(probe_wait(probe, SECONDS(1)));
    assert_breach(probe, RULE_TIMEOUT);
}

TEST(a_port_has_one_manager_whose_agents_come_first)
{
    g_autoptr(Probe) probe = probe_new();
    ModelAgent rival = {IB_SA_CLASS, 2, .methods = {1 << GET}};
    assert_int_equal(model_file_register(probe->file, &rival), -EINVAL);
    assert_int_equal(probe_get(probe, TO_HOST, IB_ATTR_SMINFO, 0), 0x0C);
    assert_true(model_claim_manager(probe_port(probe, "host")));
    assert_breach(probe, RULE_AGENTS_FIRST);
    assert_null(model_transport_new(probe_port(probe, "host")));
    probe_get(probe, TO_HOST, IB_ATTR_PORT_INFO, 1);
    assert_true(field_get(probe->data, IB_PORT_CAPMASK_F) & 2);
}

/* Has the client ask the SA at the probe's port; returns whether the request arrived. */
static bool ask_sa(Probe *client, Probe *sa, unsigned method, unsigned pkey_index)
{
    uint8_t mad[IB_MAD_SIZE] = {0};
    wire_start(mad, IB_SA_CLASS, method, IB_SA_ATTR_NODERECORD);
    field_set64(mad, IB_MAD_TRID_F, ++client->last_tid);
    MadAddress to = {.lid = LID_SELF, .qp = 1, .pkey_index = (uint16_t)pkey_index};
    model_file_send(client->file, &(ModelMessage){AGENT_SA, 200, 0, IB_DEFAULT_QP1_QKEY,
                                                  .mad = {to, false, sizeof mad, mad}});
    return probe_wait(sa, MILLISECONDS(1)) && !wire_is_smp(sa->bytes);
}

/* Sends back what the probe last received, as a reply of that length. */
static void reply(Probe *sa, size_t length, bool rmpp)
{
    field_set(sa->bytes, IB_MAD_RESPONSE_F, 1);
    field_set(sa->bytes, IB_SA_RMPP_FLAGS_F, rmpp);
    sa->received.length = length;
    model_file_send(sa->file, &(ModelMessage){AGENT_SA, 0, 3, IB_DEFAULT_QP1_QKEY, sa->received});
}

TEST(a_table_arrives_whole_and_must_be_rmpp)
{
    g_autoptr(Probe) sa = probe_new_active();
    Probe client = {.clock = sa->clock, .model = sa->model};
    probe_open(&client, "host");
    assert_true(ask_sa(&client, sa, IB_MAD_METHOD_GET_TABLE, 0));
    field_set(sa->bytes, IB_SA_ATTROFFS_F, 14);
    reply(sa, 56 + 5 * 112, true);
    assert_true(probe_wait(&client, SECONDS(1)));
    assert_int_equal(client.received.length, 56 + 5 * 112);
    assert_null(model_first_breach(sa->model));

    reply(sa, 56 + 100, true);
    assert_breach(sa, RULE_SA_REPLY);
    reply(sa, 56 + 112, false);
    assert_breach(sa, RULE_RMPP);
    assert_true(ask_sa(&client, sa, GET, 0));
    field_set(sa->bytes, IB_SA_ATTROFFS_F, 14);
    sa->received.peer.has_grh = true;
    reply(sa, 56 + 112, true);
    assert_breach(sa, RULE_RMPP);
    assert_false(probe_wait(&client, MILLISECONDS(1)));
    assert_breach(sa, RULE_MAD_ADDRESS);
    model_file_close(client.file);
}

TEST(a_client_with_its_own_queue_pair_is_answered_there_alone)
{
    g_autoptr(Probe) sa = probe_new_active();
    Probe client = {.clock = sa->clock, .model = sa->model};
    probe_open(&client, "host");
    model_file_unregister(client.file, AGENT_SA);
    model_file_register(client.file, &(ModelAgent){IB_SA_CLASS, 2, .own_qp = 77});
    assert_true(ask_sa(&client, sa, GET, 0));
    assert_int_equal(sa->received.peer.qp, 77);
    sa->received.peer.qp = 1;
    reply(sa, IB_MAD_SIZE, false);
    assert_false(probe_wait(&client, MILLISECONDS(1)));
    assert_breach(sa, RULE_MAD_ADDRESS);
    sa->received.peer.qp = 77;
    reply(sa, IB_MAD_SIZE, false);
    assert_true(probe_wait(&client, MILLISECONDS(1)));
    model_file_close(client.file);
}

static void set_pkeys(Probe *probe, const char *path, unsigned modifier, unsigned second)
{
    probe_get(probe, path, IB_ATTR_PKEY_TBL, modifier);
    word_set(probe->data + 2, second);
    assert_int_equal(probe_set(probe, path, IB_ATTR_PKEY_TBL, modifier), 0);
}

TEST(packets_pass_only_within_a_partition_that_has_a_full_member)
{
    g_autoptr(Probe) sa = probe_new_active();
    Probe client = {.clock = sa->clock, .model = sa->model};
    probe_open(&client, "host");
    set_pkeys(sa, TO_HOST, 0, 0x0005);
    assert_false(ask_sa(&client, sa, GET, 1));
    set_pkeys(sa, TO_SELF, 0, 0x0005);
    assert_false(ask_sa(&client, sa, GET, 1));
    set_pkeys(sa, TO_SELF, 0, 0x8005);
    assert_true(ask_sa(&client, sa, GET, 1));
    assert_int_equal(sa->received.peer.pkey_index, 1);

    probe_set_port(sa, TO_B, 2, IB_PORT_PART_EN_INB_F, 1);
    assert_false(ask_sa(&client, sa, GET, 1));
    set_pkeys(sa, TO_B, 2 << 16, 0x0005);
    assert_true(ask_sa(&client, sa, GET, 1));
    assert_int_equal(sa->model->counts.key_violations, 3);
    model_file_close(client.file);
}

static void await_query(Probe *sa, uint64_t mask)
{
    do
        assert_true(probe_wait(sa, SECONDS(30)));
    while (field_get64(sa->bytes, IB_SA_COMPMASK_F) != mask);
}

static void accept_join(Probe *sa, uint8_t mtu)
{
    await_query(sa, 0x10083);
    uint8_t *record = sa->bytes + IB_SA_DATA_OFFS;
    field_set(sa->bytes, IB_MAD_METHOD_F, GET);
    field_set(record, IB_SA_MCM_MLID_F, 0xC000);
    field_set(record, IB_SA_MCM_QKEY_F, 0xB1B);
    record[38] = mtu;
    record[42] = 0x83;
    reply(sa, IB_MAD_SIZE, false);
    model_run_for(sa->model, 10);
}

static ModelHost *start_one_host(Probe *sa)
{
    ModelPort *port = probe_port(sa, "host");
    model_start_host(port);
    return port->host;
}

TEST(a_host_insists_on_its_join_and_repeats_it_when_told_to_reregister)
{
    g_autoptr(Probe) sa = probe_new_active();
    const ModelHost *host = start_one_host(sa);
    model_run_for(sa->model, SECONDS(100));
    assert_int_equal(model_host_carrier(host), 0);
    accept_join(sa, 0x84);
    assert_int_equal(model_host_carrier(host), 0xC000);
    assert_null(model_first_breach(sa->model));

    probe_set_port(sa, TO_HOST, 1, IB_PORT_CLIENT_REREG_F, 1);
    assert_int_equal(model_host_carrier(host), 0);
    accept_join(sa, 0x04);
    assert_breach(sa, RULE_SA_REPLY);
}

static void answer_path(Probe *sa, ModelHost *host, unsigned lid, uint8_t rate)
{
    model_host_ask_path(host, QUERY_PATH_CM_IPV4, probe_port(sa, "self"));
    await_query(sa, 0x780F);
    uint8_t *record = sa->bytes + IB_SA_DATA_OFFS;
    field_set(record, IB_SA_PR_DLID_F, lid);
    field_set(record, IB_SA_PR_SLID_F, LID_HOST);
    record[47] = 0;
    memcpy(record + 54, (uint8_t[]){0x84, rate, 0x92}, 3);
    reply(sa, IB_MAD_SIZE, false);
    model_run_for(sa->model, 10);
}

TEST(a_path_record_must_be_true_of_the_route)
{
    g_autoptr(Probe) sa = probe_new_active();
    ModelHost *host = start_one_host(sa);
    accept_join(sa, 0x84);
    answer_path(sa, host, LID_SELF, 0x83);
    assert_int_equal(host->queries[QUERY_PATH_CM_IPV4].status, 0);
    assert_null(model_first_breach(sa->model));
    answer_path(sa, host, LID_A, 0x83);
    assert_breach(sa, RULE_PATH_RECORD);
    answer_path(sa, host, LID_SELF, 0x86);
    assert_breach(sa, RULE_PATH_RECORD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_timeout_returns_the_header_alone_after_every_retry),
        cmocka_unit_test(a_late_answer_vanishes),
        cmocka_unit_test(the_kernel_refuses_what_it_cannot_send),
        cmocka_unit_test(a_request_without_a_timeout_is_never_answered),
        cmocka_unit_test(a_port_has_one_manager_whose_agents_come_first),
        cmocka_unit_test(a_table_arrives_whole_and_must_be_rmpp),
        cmocka_unit_test(a_client_with_its_own_queue_pair_is_answered_there_alone),
        cmocka_unit_test(packets_pass_only_within_a_partition_that_has_a_full_member),
        cmocka_unit_test(a_host_insists_on_its_join_and_repeats_it_when_told_to_reregister),
        cmocka_unit_test(a_path_record_must_be_true_of_the_route),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
