#include "unit/unit.h"

#include "transport/requests.h"

enum { MOST_SENT = 64, TIMEOUT_MS = 200 };

typedef struct {
    Transport transport;
    Clock *clock;
    Log *log;
    Requests *requests;
    Batch batch;
    Lane lanes[4];
    uint8_t sent[MOST_SENT][MAD_SIZE];
    unsigned n_sent, n_finished, n_done, last_status;
} Rig;

static bool record(Transport *transport, const Mad *mad, unsigned timeout_ms,
                   GError **error G_GNUC_UNUSED)
{
    Rig *rig = (Rig *)transport;
    assert_int_equal(timeout_ms, TIMEOUT_MS);
    memcpy(rig->sent[rig->n_sent++], mad->bytes, MAD_SIZE);
    return true;
}

static bool prepare(const Request *request, uint8_t *mad)
{
    smp_init(mad, METHOD_GET, ATTR_PORT_INFO, request->index);
    return true;
}

static void finish(const Request *request, const uint8_t *data, unsigned status)
{
    Rig *rig = request->owner;
    assert_int_equal(data != NULL, status == STATUS_OK);
    rig->n_finished++;
    rig->last_status = status;
}

static void done(void *rig)
{
    ((Rig *)rig)->n_done++;
}

static int set_up(void **state)
{
    Rig *rig = *state = g_new(Rig, 1);
    *rig = (Rig){.transport.send = record, .clock = clock_new_virtual(), .batch = {done, rig}};
    rig->log = log_open(rig->clock, &(LogSettings){.path = "/dev/null"}, NULL);
    rig->requests = requests_new(&rig->transport, rig->clock, rig->log,
                                 (RequestLimits){5, 2, TIMEOUT_MS, 3, 0});
    return 0;
}

static int tear_down(void **state)
{
    Rig *rig = *state;
    requests_free(rig->requests);
    log_free(rig->log);
    clock_free(rig->clock);
    g_free(rig);
    return 0;
}

static void run_for(Rig *rig, Micros time)
{
    for (Micros end = clock_now(rig->clock) + time; clock_step(rig->clock, end);) {
    }
}

static void submit(Rig *rig, Lane *lane, unsigned count)
{
    static const RequestKind kind = {prepare, finish, false};
    for (uint32_t i = 0; i < count; i++)
        requests_submit(rig->requests, lane, (Request){&kind, &rig->batch, rig, .index = i});
    run_for(rig, 0);
}

static void answer(Rig *rig, unsigned nth, unsigned status)
{
    uint8_t bytes[MAD_SIZE];
    mad_make_response(memcpy(bytes, rig->sent[nth], sizeof bytes), status);
    requests_receive(rig->requests, &(Mad){.length = sizeof bytes, .bytes = bytes});
}

TEST(neither_a_devices_window_nor_the_whole_one_is_exceeded)
{
    Rig *rig = *state;
    submit(rig, &rig->lanes[0], 4);
    assert_int_equal(rig->n_sent, 2);
    for (size_t lane = 1; lane < 4; lane++)
        submit(rig, &rig->lanes[lane], 4);
    for (unsigned answered = 0; answered < 16; answered++) {
        assert_in_range(rig->n_sent - answered, 1, 5);
        assert_int_equal(rig->n_done, 0);
        answer(rig, answered, STATUS_OK);
    }
    assert_true(rig->n_finished == 16 && rig->n_done == 1);
}

TEST(silence_is_retried_and_then_reported_without_the_kernels_help)
{
    Rig *rig = *state;
    submit(rig, &rig->lanes[0], 1);
    run_for(rig, MILLISECONDS(TIMEOUT_MS));
    assert_int_equal(rig->n_sent, 1);
    run_for(rig, SECONDS(2));
    assert_true(rig->n_sent == 4 && rig->n_finished == 1 && rig->last_status == STATUS_SILENCE);
    assert_int_equal(clock_next_due(rig->clock), G_MAXINT64);
}

TEST(late_repeated_busy_and_mismatched_answers_are_not_taken)
{
    Rig *rig = *state;
    submit(rig, &rig->lanes[0], 1);
    requests_receive(rig->requests,
                     &(Mad){.timed_out = true, .length = MAD_HEADER_SIZE, .bytes = rig->sent[0]});
    assert_int_equal(rig->n_sent, 2);
    answer(rig, 0, STATUS_OK);
    answer(rig, 1, STATUS_BUSY);
    memcpy(rig->sent[2], rig->sent[1], MAD_SIZE);
    put(rig->sent[2], MAD_ATTRIBUTE, ATTR_NODE_INFO);
    answer(rig, 2, STATUS_OK);
    assert_int_equal(rig->n_finished, 0);
    answer(rig, 1, STATUS_BAD_VALUE);
    answer(rig, 1, STATUS_OK);
    assert_true(rig->n_finished == 1 && rig->last_status == STATUS_BAD_VALUE);
}

TEST(silent_nodes_soon_stop_holding_up_the_rest)
{
    Rig *rig = *state;
    submit(rig, NULL, 6);
    assert_int_equal(rig->n_sent, 2);
    run_for(rig, MILLISECONDS(TIMEOUT_MS * 3 / 4));
    assert_int_equal(rig->n_sent, 6);
}

TEST(a_cancelled_batch_ends_once_the_wire_is_clear)
{
    Rig *rig = *state;
    submit(rig, &rig->lanes[0], 9);
    rig->batch.cancelled = true;
    answer(rig, 0, STATUS_OK);
    assert_int_equal(rig->n_done, 0);
    answer(rig, 1, STATUS_OK);
    assert_true(rig->n_sent == 2 && rig->n_finished == 0 && rig->n_done == 1);
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static bool prepare_set(const Request *request, uint8_t *mad)
{
    smp_init(mad, METHOD_SET, ATTR_PORT_INFO, request->index);
    return true;
}

TEST(a_set_is_sent_again_only_to_the_node_that_it_was_meant_for)
{
    static const RequestKind kind = {prepare_set, finish, false};
    Rig *rig = *state;
    rig->lanes[0].node = 1;
    requests_submit(rig->requests, rig->lanes, (Request){&kind, &rig->batch, .owner = rig});
    for (Guid found = 1; found <= 2; found++) {
        run_for(rig, MILLISECONDS(TIMEOUT_MS * 3 / 2));
        uint8_t *check = rig->sent[rig->n_sent - 1];
        assert_int_equal(get16(check, MAD_ATTRIBUTE), ATTR_NODE_INFO);
        put(check + SMP_DATA_AT, NODE_GUID, found);
        answer(rig, rig->n_sent - 1, STATUS_OK);
    }
    assert_int_equal(get8(rig->sent[2], MAD_METHOD), METHOD_SET);
    assert_true(rig->n_sent == 4 && rig->n_finished == 1 && rig->last_status == STATUS_SILENCE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(neither_a_devices_window_nor_the_whole_one_is_exceeded),
        RIGGED(a_set_is_sent_again_only_to_the_node_that_it_was_meant_for),
        RIGGED(silence_is_retried_and_then_reported_without_the_kernels_help),
        RIGGED(late_repeated_busy_and_mismatched_answers_are_not_taken),
        RIGGED(silent_nodes_soon_stop_holding_up_the_rest),
        RIGGED(a_cancelled_batch_ends_once_the_wire_is_clear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
