/* The subnet administrator of a whole manager: its records against the model's own state, the keys
 * that it must keep, and its share of time and memory for each host. */
#include "unit/unit.h"

#include "model/faults.h"
#include "model/hosts.h"
#include "model/trial/shapes.h"
#include "model/trial/subject.h"
#include "sa/fair_queue.h"

enum { GET = 1, GET_TABLE = 0x12, RECORDS_AT = 56, MOST_LIDS = 256 };
enum { NODE = 0x11, PORT = 0x12, SWITCH = 0x14, LFT = 0x15, MFT = 0x17, MANAGER = 0x18 };
enum { LINK = 0x20, PKEYS = 0x33, PATH = 0x35 };
static const uint64_t keys[] = {0x1122334455667701, 0x1122334455667702, 0x1122334455667703};

typedef struct {
    Clock *clock;
    Model *model;
    Subject *subject;
    bool (*send)(Transport *, const Mad *, unsigned, GError **);
    uint8_t request[256];
    GByteArray *reply;
    size_t n_replies[MOST_LIDS], n_bytes[MOST_LIDS], n_all_replies;
} Rig;
static Rig rig;

/* The model's own hosts use queue pair 1. */
enum { TEST_QP = 77 };

static bool keep_reply(Transport *transport, const Mad *mad, unsigned timeout_ms, GError **error)
{
    if (mad->peer.qp != TEST_QP)
        return rig.send(transport, mad, timeout_ms, error);
    g_byte_array_append(g_byte_array_set_size(rig.reply, 0), mad->bytes, (guint)mad->length);
    rig.n_replies[mad->peer.lid]++;
    rig.n_bytes[mad->peer.lid] += mad->length;
    rig.n_all_replies++;
    return true;
}

static void settle(void)
{
    g_autoptr(GError) error = NULL;
    if (!subject_settle(rig.subject, &error))
        fail_msg("%s", error->message);
}

static ModelPort *port_of(const char *name)
{
    return model_find_port(rig.model, name);
}

static int set_up(void **state G_GNUC_UNUSED)
{
    rig = (Rig){clock_new_virtual(), .reply = g_byte_array_new()};
    rig.model = model_new(rig.clock, &MODEL_DEFAULTS);
    shape_build_tree(rig.model, 4, 2, 12);
    model_start_hosts(rig.model);
    rig.subject = subject_new(port_of("h0"), false);
    rig.subject->config->sa_key = keys[0];
    rig.subject->config->sm_key = keys[1];
    rig.subject->config->m_key = keys[2];
    subject_start(rig.subject);
    rig.send = rig.subject->transport->send;
    rig.subject->transport->send = keep_reply;
    settle();
    return 0;
}

static int tear_down(void **state G_GNUC_UNUSED)
{
    subject_free(rig.subject);
    model_free(rig.model);
    clock_free(rig.clock);
    g_byte_array_unref(rig.reply);
    return 0;
}

static void post(const char *host, unsigned method, unsigned attribute, uint64_t mask)
{
    wire_start(rig.request, IB_SA_CLASS, method, attribute);
    field_set64(rig.request, IB_SA_COMPMASK_F, mask);
    MadAddress from = {.lid = (uint16_t)model_lid(port_of(host)), .qp = TEST_QP};
    sa_receive(rig.subject->manager->sa, &(Mad){from, .length = 256, .bytes = rig.request});
}

static void await_replies(size_t count)
{
    Micros limit = clock_now(rig.clock) + SECONDS(1);
    while (rig.n_all_replies < count)
        assert_true(clock_step(rig.clock, limit));
}

static unsigned ask(unsigned method, unsigned attribute, uint64_t mask)
{
    size_t n_before = rig.n_all_replies;
    post("h1", method, attribute, mask);
    await_replies(n_before + 1);
    return field_get(rig.reply->data, IB_MAD_STATUS_F);
}

static size_t count_records(unsigned attribute, uint64_t mask, size_t size)
{
    assert_int_equal(ask(GET_TABLE, attribute, mask), 0);
    assert_int_equal((rig.reply->len - RECORDS_AT) % size, 0);
    assert_int_equal(word_get(rig.reply->data + 44), rig.reply->len > RECORDS_AT ? size / 8 : 0);
    return (rig.reply->len - RECORDS_AT) / size;
}

static uint8_t *record_at(size_t number, size_t size)
{
    return rig.reply->data + RECORDS_AT + number * size;
}

static ModelPort *port_with(const uint8_t *lid, unsigned number)
{
    for (ModelPort *port = NULL; (port = model_next_port(rig.model, port));)
        if (model_lid(port) == word_get(lid) && port->number == number)
            return port;
    g_error("there is no port %u at LID %u", number, word_get(lid));
}

static size_t count_linked_ports(void)
{
    size_t count = 0;
    for (ModelPort *port = NULL; (port = model_next_port(rig.model, port));)
        count += port->peer && model_state(port) == LINK_ACTIVE;
    return count;
}

static void check_records_against_the_fabric(void)
{
    enum { FROM_PREFIX = 8, TO_COUNTERS = 36, KNOWS_EXTENDED_SPEEDS = 0x80 };
    rig.request[RECORDS_AT + 3] = KNOWS_EXTENDED_SPEEDS;
    assert_int_equal(count_records(PORT, 4, 72), 48 + 6 * 25);
    for (size_t i = 0; i < 48 + 6 * 25; i++) {
        uint8_t *record = record_at(i, 72);
        const ModelPort *port = port_with(record, record[2]);
        record[4 + 28] = port->info[28]; /* the port by which it was asked */
        assert_memory_equal(record + 4 + FROM_PREFIX, port->info + FROM_PREFIX, TO_COUNTERS);
    }
    assert_int_equal(count_records(LINK, 0, 8), count_linked_ports());
    for (size_t i = 0; i < count_linked_ports(); i++) {
        const uint8_t *link = record_at(i, 8);
        assert_ptr_equal(port_with(link, link[2])->peer, port_with(link + 4, link[3]));
    }
    assert_int_equal(count_records(SWITCH, 0, 24), 6);
    for (size_t i = 0; i < 6; i++)
        assert_memory_equal(record_at(i, 24) + 4, port_with(record_at(i, 24), 0)->node->switch_info,
                            20);
    assert_int_equal(count_records(LFT, 0, 72), 6);
    for (size_t i = 0; i < 6; i++)
        for (unsigned lid = 0; lid < 64; lid++)
            assert_int_equal(record_at(i, 72)[8 + lid],
                             model_route(port_with(record_at(i, 72), 0)->node, lid));
    assert_int_equal(count_records(MFT, 0, 72), 2 * 6);
    for (size_t i = 0; i < 12; i++) {
        const uint8_t *record = record_at(i, 72);
        for (unsigned bit = 0, first = 16U * (record[2] >> 4); bit < 16 && first + bit < 25; bit++)
            if (port_with(record, 0)->node->index < 4)
                assert_int_equal(word_get(record + 8) >> bit & 1,
                                 model_multicasts_to(port_with(record, first + bit), 0xC000));
    }
}

TEST(records_show_what_the_fabric_holds_after_each_rollout)
{
    check_records_against_the_fabric();
    model_cut(port_of("s1:1"));
    settle();
    check_records_against_the_fabric();
    model_mend(port_of("s1:1"));
    settle();
    check_records_against_the_fabric();
}

TEST(no_host_is_active_before_its_queries_can_arrive)
{
    assert_true(model_host_carrier(port_of("h47")->host));
    assert_int_equal(rig.model->counts.sa_resends, 0);
}

TEST(srp_daemon_finds_its_targets)
{
    enum { DEVICE_MANAGEMENT = 0x80000, MATCHES_CAPABILITIES = 0x2000 };
    ModelPort *target = port_of("h7");
    field_set(target->info, IB_PORT_CAPMASK_F,
              model_port_get(target, IB_PORT_CAPMASK_F) | DEVICE_MANAGEMENT);
    scheduler_request(&rig.subject->manager->scheduler, (SweepOrder){.look = LOOK_AT_EVERY_PORT});
    settle();
    assert_int_equal(ask(GET, CLASS_PORT_INFO, 0), 0);
    assert_true(word_get(record_at(0, 0) + 2) & MATCHES_CAPABILITIES);

    field_set(rig.request + RECORDS_AT + 4, IB_PORT_CAPMASK_F, DEVICE_MANAGEMENT);
    assert_int_equal(count_records(PORT, 0x80, 72), 0);
    rig.request[20] = 0x80;
    assert_int_equal(count_records(PORT, 0x80, 72), 1);
    assert_int_equal(word_get(record_at(0, 0)), model_lid(target));

    rig.request[20] = 0;
    word_set(rig.request + RECORDS_AT, model_lid(target));
    assert_int_equal(ask(GET, NODE, 1), 0);
    assert_int_equal(field_get64(record_at(0, 0) + 4, IB_NODE_PORT_GUID_F), target->guid);
    assert_string_equal((char *)record_at(0, 0) + 44, target->node->description);
    assert_int_equal(ask(GET, PORT, 1), 0);
    assert_int_equal(field_get64(record_at(0, 0) + 4, IB_PORT_GID_PREFIX_F), LINK_LOCAL_PREFIX);
    assert_int_equal(count_records(NODE, 0, 112), 48 + 6);
}

TEST(paths_run_at_ndr_and_xdr_unless_the_site_caps_them)
{
    static const struct {
        ModelSpeed speed;
        bool has_old_hosts;
        uint8_t rate;
    } cases[] = {{SPEED_NDR, false, 21}, {SPEED_XDR, false, 23}, {SPEED_XDR, true, 18}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *hosts[] = {"h1", "h2"};
        for (size_t h = 0; h < 2; h++) {
            ModelPort *port = port_of(hosts[h]);
            port->speed = port->peer->speed = cases[i].speed;
            model_power_off(port->node);
            model_power_off(port->peer->node);
            model_power_on(port->peer->node);
            model_power_on(port->node);
        }
        rig.subject->config->use_original_extended_sa_rates_only = cases[i].has_old_hosts;
        manager_configure(rig.subject->manager, rig.subject->config);
        settle();
        word_set(rig.request + RECORDS_AT + 40, model_lid(port_of("h2")));
        word_set(rig.request + RECORDS_AT + 42, model_lid(port_of("h1")));
        assert_int_equal(ask(GET, PATH, 0x30), 0);
        assert_int_equal(record_at(0, 0)[55], 0x80 | cases[i].rate);
    }
}

TEST(no_reply_holds_a_key_or_confirms_a_guess_at_one)
{
    for (int is_trusted = 0; is_trusted < 2; is_trusted++) {
        field_set64(rig.request, IB_SA_MKEY_F, is_trusted ? keys[0] : 0);
        for (unsigned attribute = 0; attribute < 256; attribute++) {
            ask(GET_TABLE, attribute, 0);
            for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
                assert_null(memmem(rig.reply->data, rig.reply->len,
                                   &(uint64_t){GUINT64_TO_BE(keys[i])}, 8));
        }
        assert_int_equal(ask(GET_TABLE, PKEYS, 0), is_trusted ? 0 : 0x200);
    }
    field_set64(rig.request + RECORDS_AT + 4, IB_PORT_MKEY_F, keys[2]);
    assert_int_equal(count_records(PORT, 8, 72), 0);
    assert_int_equal(count_records(MANAGER, 8, 32), 1);
}

TEST(a_flood_costs_its_sender_alone)
{
    unsigned noisy = model_lid(port_of("h1")), quiet = model_lid(port_of("h2"));
    rig.subject->transport->is_behind = true;
    for (int i = 0; i < 10000; i++)
        post("h1", GET, CLASS_PORT_INFO, 0);
    post("h2", GET, CLASS_PORT_INFO, 0);
    rig.subject->transport->is_behind = false;
    await_replies(1);
    assert_int_equal(rig.n_replies[quiet], 1);
    model_run_for(rig.model, SECONDS(1));
    assert_int_equal(rig.n_replies[noisy], MOST_WAITING_OF_A_HOST);
}

TEST(a_long_table_holds_up_no_query_and_outlives_its_plan)
{
    unsigned noisy = model_lid(port_of("h1")), quiet = model_lid(port_of("h2"));
    for (int i = 0; i < 100; i++)
        post("h1", GET_TABLE, PATH, 0);
    post("h1", GET, CLASS_PORT_INFO, 0);
    assert_int_equal(rig.n_bytes[noisy], 256);
    post("h2", GET_TABLE, PATH, 0);

    clock_step(rig.clock, clock_now(rig.clock));
    assert_int_equal(rig.n_all_replies, 1);
    Sa *sa = rig.subject->manager->sa;
    sa_publish(sa, (Plan *)sa_context(sa)->plan);
    await_replies(3);
    assert_int_equal(rig.n_bytes[quiet], RECORDS_AT + 54 * 54 * 64);
}

TEST(tables_that_the_kernel_may_hold_are_rationed_by_host)
{
    enum { TABLE = RECORDS_AT + 54 * 54 * 64, CREDIT = 64000000, A_SECOND = 8000000 };
    unsigned noisy = model_lid(port_of("h1")), quiet = model_lid(port_of("h2"));
    for (int i = 0; i < 500; i++) {
        post("h1", GET_TABLE, PATH, 0);
        model_run_for(rig.model, MILLISECONDS(1));
    }
    assert_in_range(rig.n_bytes[noisy], CREDIT, CREDIT + A_SECOND);
    post("h2", GET_TABLE, PATH, 0);
    model_run_for(rig.model, MILLISECONDS(1));
    assert_int_equal(rig.n_bytes[quiet], TABLE);

    rig.subject->config->max_msg_fifo_timeout = 100;
    manager_configure(rig.subject->manager, rig.subject->config);
    model_run_for(rig.model, SECONDS(5));
    assert_in_range(rig.n_bytes[noisy], CREDIT, CREDIT + A_SECOND);
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(records_show_what_the_fabric_holds_after_each_rollout),
        RIGGED(no_host_is_active_before_its_queries_can_arrive),
        RIGGED(srp_daemon_finds_its_targets),
        RIGGED(paths_run_at_ndr_and_xdr_unless_the_site_caps_them),
        RIGGED(no_reply_holds_a_key_or_confirms_a_guess_at_one),
        RIGGED(a_flood_costs_its_sender_alone),
        RIGGED(a_long_table_holds_up_no_query_and_outlives_its_plan),
        RIGGED(tables_that_the_kernel_may_hold_are_rationed_by_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
