/* The real manager beside another that does not keep to the rules. */
#include "unit/unit.h"

#include "model/faults.h"
#include "model/kernel.h"
#include "model/trial/shapes.h"
#include "model/trial/subject.h"

typedef struct {
    Transport *transport;
    Guid guid;
    unsigned priority, n_offers;
    SmState state;
} Stubborn;

static void refuse_every_order(void *data, const Mad *request)
{
    Stubborn *rival = data;
    uint8_t bytes[MAD_SIZE], *info = bytes + SMP_DATA_AT;
    memcpy(bytes, request->bytes, sizeof bytes);
    bool is_order = get8(bytes, MAD_METHOD) == METHOD_SET;
    rival->n_offers += is_order;
    mad_make_response(bytes, is_order ? STATUS_BAD_VALUE : STATUS_OK);
    put(info, SM_INFO_GUID, rival->guid);
    put(info, SM_INFO_KEY, 1);
    put(info, SM_INFO_PRIORITY, rival->priority);
    put(info, SM_INFO_STATE, rival->state);
    rival->transport->send(rival->transport, &(Mad){request->peer, false, sizeof bytes, bytes}, 0,
                           NULL);
}

static void beside(Stubborn rival, void (*check)(Subject *subject, Stubborn *rival))
{
    g_autoptr(Clock) clock = clock_new_virtual();
    g_autoptr(Model) model = model_new(clock, &MODEL_DEFAULTS);
    shape_build_tree(model, 4, 2, 3);
    g_autoptr(Subject) subject = subject_new(model_find_port(model, "h0"), false);
    subject->config->sm_priority = 5;
    subject_start(subject);
    assert_true(subject_settle(subject, NULL));

    rival.guid = model_find_port(model, "h5")->guid;
    rival.transport = model_transport_new(model_find_port(model, "h5"));
    rival.transport->receive = refuse_every_order;
    rival.transport->receiver = &rival;
    model_run_for(model, SECONDS(2));
    model_cut(model_find_port(model, "s2:1"));
    check(subject, &rival);
    rival.transport->free(rival.transport);
}

static void check_it_heals_and_offers_again(Subject *subject, Stubborn *rival)
{
    assert_true(subject_settle(subject, NULL));
    model_run_for(subject->model, SECONDS(60));
    assert_in_range(rival->n_offers, 2, 100);
}

TEST(a_better_standby_that_will_not_take_over_does_not_stop_repair)
{
    beside((Stubborn){.priority = 9, .state = SM_STANDBY}, check_it_heals_and_offers_again);
}

static void check_it_waits_and_says_why(Subject *subject, Stubborn *rival)
{
    uint64_t n_blocks = subject->model->counts.table_blocks;
    model_run_for(subject->model, SECONDS(60));
    assert_int_equal(subject->model->counts.table_blocks, n_blocks);
    assert_int_equal(subject_count_in_log(subject, "is master too"), 1);
    rival->state = SM_STANDBY;
    assert_true(subject_settle(subject, NULL));
}

TEST(no_table_is_written_while_a_worse_master_has_not_given_way)
{
    beside((Stubborn){.priority = 1, .state = SM_MASTER}, check_it_waits_and_says_why);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_better_standby_that_will_not_take_over_does_not_stop_repair),
        cmocka_unit_test(no_table_is_written_while_a_worse_master_has_not_given_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
