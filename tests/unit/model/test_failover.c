/* Two real managers on the model, in the cases that the schedules judge too leniently. */
#include "unit/unit.h"

#include "model/faults.h"
#include "model/hosts.h"
#include "model/trial/shapes.h"
#include "model/trial/subject.h"

/* Leaves s0 to s3 have uplinks 1 and 2, to spines s4 and s5. The first manager is on h0, at s0, and
 * outranks the second, on h10 at s3. */
typedef struct {
    Clock *clock;
    Model *model;
    Subject *first, *second;
} Pair;

static Subject *subject_on(Model *model, const char *name, unsigned priority)
{
    Subject *subject = subject_new(model_find_port(model, name), false);
    subject->can_freeze = true;
    subject->config->sm_priority = priority;
    return subject;
}

static Pair *pair_new_with_one_up(void)
{
    Pair *pair = g_new(Pair, 1);
    pair->clock = clock_new_virtual();
    pair->model = model_new(pair->clock, &MODEL_DEFAULTS);
    shape_build_tree(pair->model, 4, 2, 3);
    model_start_hosts(pair->model);
    pair->first = subject_on(pair->model, "h0", 5);
    pair->second = subject_on(pair->model, "h10", 1);
    subject_start(pair->first);
    assert_true(subject_settle(pair->first, NULL));
    model_run_for(pair->model, SECONDS(2));
    return pair;
}

static Pair *pair_new(void)
{
    Pair *pair = pair_new_with_one_up();
    subject_start(pair->second);
    model_run_for(pair->model, SECONDS(2));
    return pair;
}

static void pair_free(Pair *pair)
{
    subject_free(pair->first);
    subject_free(pair->second);
    model_free(pair->model);
    clock_free(pair->clock);
    g_free(pair);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pair, pair_free)

static SmState state_of(const Subject *subject)
{
    return subject->manager->election.state;
}

static Micros time_until_settled(const Pair *pair, const Subject *subject)
{
    Micros began = clock_now(pair->clock);
    while (!manager_is_settled(subject->manager))
        assert_true(clock_step(pair->clock, began + SECONDS(120)));
    return clock_now(pair->clock) - began;
}

static void assert_never_left_standby(const Pair *pair)
{
    assert_int_equal(state_of(pair->second), SM_STANDBY);
    assert_int_equal(subject_count_in_log(pair->second, "Entering"), 2);
}

TEST(an_idle_standby_sends_two_requests_a_second)
{
    g_autoptr(Pair) pair = pair_new();
    const Requests *requests = pair->second->manager->subnet.requests;
    uint64_t n_sent = requests_counts(requests).sent, n_sets = pair->model->counts.sets;
    model_run_for(pair->model, SECONDS(60));
    assert_in_range(requests_counts(requests).sent - n_sent, 119, 120);
    assert_int_equal(pair->model->counts.sets, n_sets);
}

TEST(no_single_trunk_or_spine_makes_a_standby_doubt_the_master)
{
    static const char *const trunks[] = {"s0:1", "s0:2", "s3:1", "s3:2"};
    for (size_t i = 0; i < G_N_ELEMENTS(trunks) * 2; i++) {
        g_autoptr(Pair) pair = pair_new();
        ModelPort *port = model_find_port(pair->model, trunks[i / 2]);
        if (i % 2)
            model_cut(port);
        else
            model_power_off(port->peer->node);
        model_run_for(pair->model, SECONDS(20));
        assert_never_left_standby(pair);
    }
}

TEST(a_master_that_is_busy_for_a_while_stays_master)
{
    g_autoptr(Pair) pair = pair_new();
    for (int round = 0; round < 10; round++) {
        process_freeze(pair->first->process);
        model_run_for(pair->model, MILLISECONDS(1200));
        process_thaw(pair->first->process, round % 2);
        model_run_for(pair->model, MILLISECONDS(1050));
    }
    assert_never_left_standby(pair);
    assert_true(subject_settle(pair->first, NULL));
}

TEST(an_exit_is_seen_at_once_even_with_the_patience_of_opensms_template)
{
    g_autoptr(Pair) pair = pair_new();
    pair->second->config->sminfo_polling_timeout = 10000;
    pair->second->config->polling_retry_number = 4;
    process_freeze(pair->first->process);
    model_run_for(pair->model, SECONDS(35));
    assert_never_left_standby(pair);
    subject_stop(pair->first);
    assert_in_range(time_until_settled(pair, pair->second), 0, SECONDS(1));
}

TEST(a_silent_master_is_replaced_within_three_and_a_half_seconds)
{
    g_autoptr(Pair) pair = pair_new();
    process_freeze(pair->first->process);
    assert_in_range(time_until_settled(pair, pair->second), LEAST_PATIENCE, MILLISECONDS(3500));
}

static void count_write(void *count, const uint8_t *mad)
{
    *(unsigned *)count += field_get(mad, IB_MAD_METHOD_F) == IB_MAD_METHOD_SET;
}

/* It keeps no pulse, since it knows of no rival, and none of its timers falls due meanwhile. */
static void check_lone_master_wakes_harmlessly(bool sweeps, bool packets_first)
{
    g_autoptr(Pair) pair = pair_new_with_one_up();
    unsigned n_writes = 0;
    pair->first->manager->hold.sweeping_is_off = !sweeps;
    pair->first->process->sending = count_write;
    pair->first->process->data = &n_writes;
    process_freeze(pair->first->process);
    model_reboot(model_find_port(pair->model, "h4")->node);
    pair->second->config->sm_priority = 9;
    subject_start(pair->second);
    time_until_settled(pair, pair->second);
    model_cut(model_find_port(pair->model, "s1:1"));
    process_thaw(pair->first->process, packets_first);
    model_run_for(pair->model, SECONDS(2));
    assert_int_equal(state_of(pair->first), SM_STANDBY);
    assert_int_equal(n_writes, 0);
}

TEST(a_lone_master_that_is_frozen_and_replaced_writes_nothing)
{
    for (int choices = 0; choices < 4; choices++)
        check_lone_master_wakes_harmlessly(choices & 1, choices & 2);
}

static void set_cables_of_s3(const Pair *pair, void (*change)(ModelPort *port))
{
    change(model_find_port(pair->model, "s3:1"));
    change(model_find_port(pair->model, "s3:2"));
    model_run_for(pair->model, SECONDS(20));
}

static void set_hold(Subject *subject, bool is_on)
{
    process_enter(subject->process);
    subject_set_hold(subject, is_on);
}

TEST(the_later_word_on_the_hold_stands_when_two_masters_meet)
{
    for (int choices = 0; choices < 4; choices++) {
        g_autoptr(Pair) pair = pair_new();
        bool ends_on = choices & 1;
        set_hold(pair->first, !ends_on);
        model_run_for(pair->model, SECONDS(1));
        set_cables_of_s3(pair, model_cut);
        assert_int_equal(state_of(pair->second), SM_MASTER);
        set_hold(choices & 2 ? pair->first : pair->second, ends_on);
        set_cables_of_s3(pair, model_mend);
        assert_int_equal(state_of(pair->second), SM_STANDBY);
        assert_int_equal(pair->first->manager->hold.is_on, ends_on);
        assert_int_equal(pair->second->manager->hold.is_on, ends_on);
    }
}

static void take_status(void *status, const ModelMessage *message)
{
    *(unsigned *)status = field_get(message->mad.bytes, IB_DRSMP_STATUS_F);
}

/* From a program on the second manager's own host. Returns the status of the answer. */
static unsigned order(const Pair *pair, uint32_t modifier, uint64_t key, SmState senders_state)
{
    uint8_t bytes[MAD_SIZE];
    smp_init(bytes, METHOD_SET, ATTR_SM_INFO, modifier);
    smp_direct(bytes, &(Path){0});
    put(bytes + SMP_DATA_AT, SM_INFO_KEY, key);
    put(bytes + SMP_DATA_AT, SM_INFO_STATE, senders_state);
    unsigned status = STATUS_SILENCE;
    g_autoptr(ModelFile) file = model_file_open(pair->second->port, take_status, &status);
    model_file_register(file, &(ModelAgent){.class = CLASS_DIRECTED_SMP, .version = 1});
    Mad mad = {{.lid = LID_PERMISSIVE}, false, sizeof bytes, bytes};
    model_file_send(file, &(ModelMessage){.timeout_ms = 100, .mad = mad});
    model_run_for(pair->model, SECONDS(2));
    return status;
}

TEST(only_a_master_with_the_key_gives_orders)
{
    g_autoptr(Pair) pair = pair_new();
    assert_int_equal(order(pair, SM_HANDOVER, 2, SM_MASTER), STATUS_BAD_VALUE);
    assert_int_equal(order(pair, SM_HANDOVER, 1, SM_STANDBY), STATUS_BAD_VALUE);
    assert_int_equal(order(pair, SM_STAND_BY, 1, SM_MASTER), STATUS_BAD_VALUE);
    assert_int_equal(order(pair, 0x74000000, 1, SM_MASTER), STATUS_BAD_VALUE);
    assert_never_left_standby(pair);

    assert_int_equal(order(pair, SM_DISABLE, 1, SM_MASTER), STATUS_OK);
    assert_int_equal(state_of(pair->second), SM_NOT_ACTIVE);
    assert_int_equal(order(pair, SM_HANDOVER, 1, SM_MASTER), STATUS_BAD_VALUE);
    assert_int_equal(order(pair, SM_STAND_BY, 1, SM_MASTER), STATUS_OK);
    assert_int_equal(order(pair, SM_DISCOVER, 1, SM_MASTER), STATUS_OK);
    assert_int_equal(subject_count_in_log(pair->second, "Entering STANDBY"), 3);

    /* A handover that the true master did not make is undone. */
    assert_int_equal(order(pair, SM_HANDOVER, 1, SM_MASTER), STATUS_OK);
    assert_int_equal(subject_count_in_log(pair->second, "Entering MASTER"), 1);
    assert_int_equal(state_of(pair->second), SM_STANDBY);
    assert_true(subject_settle(pair->first, NULL));
}

TEST(a_small_change_to_a_long_text_takes_few_packets)
{
    g_autoptr(Pair) pair = pair_new();
    Manager *master = pair->first->manager;
    for (Guid guid = 1; guid <= 20000; guid++)
        cables_add_known(&master->cables, cable_between(guid * 7919, 1, guid << 20, 2));
    pair->model->noise.lost = 0.05;
    set_hold(pair->first, true);
    model_run_for(pair->model, SECONDS(120));
    pair->model->noise.lost = 0;
    assert_true(g_hash_table_size(pair->second->manager->cables.known) > 20000);

    unsigned n_writes = 0;
    pair->first->process->sending = count_write;
    pair->first->process->data = &n_writes;
    cables_set_drained(&master->cables, (Drain){1, 1}, true);
    set_hold(pair->first, true);
    model_run_for(pair->model, SECONDS(1));
    assert_int_equal(pair->second->manager->cables.drains->len, 1);
    assert_in_range(n_writes, 1, 10);
}

TEST(the_hold_reaches_a_standby_even_if_the_groups_are_too_many_to_tell)
{
    g_autoptr(Pair) pair = pair_new();
    pair->first->manager->legacy.registry_text = g_strnfill(64 << 20, '#');
    subject_set_hold(pair->first, true);
    model_run_for(pair->model, SECONDS(2));
    assert_true(pair->second->manager->hold.is_on);
}

TEST(both_managers_say_so_if_a_takeover_would_change_the_partitions)
{
    static const char complaint[] = "has other partitions";
    g_autoptr(Pair) pair = pair_new();
    assert_int_equal(subject_count_in_log(pair->first, complaint), 0);
    pair->first->config->policy = policy_with_partitions(policy_default(), "0x7fff,ipoib: ALL;");
    manager_configure(pair->first->manager, pair->first->config);
    model_run_for(pair->model, SECONDS(90));
    assert_int_equal(subject_count_in_log(pair->first, complaint), 1);
    assert_int_equal(subject_count_in_log(pair->second, complaint), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_idle_standby_sends_two_requests_a_second),
        cmocka_unit_test(no_single_trunk_or_spine_makes_a_standby_doubt_the_master),
        cmocka_unit_test(a_master_that_is_busy_for_a_while_stays_master),
        cmocka_unit_test(an_exit_is_seen_at_once_even_with_the_patience_of_opensms_template),
        cmocka_unit_test(a_silent_master_is_replaced_within_three_and_a_half_seconds),
        cmocka_unit_test(a_lone_master_that_is_frozen_and_replaced_writes_nothing),
        cmocka_unit_test(the_later_word_on_the_hold_stands_when_two_masters_meet),
        cmocka_unit_test(only_a_master_with_the_key_gives_orders),
        cmocka_unit_test(a_small_change_to_a_long_text_takes_few_packets),
        cmocka_unit_test(the_hold_reaches_a_standby_even_if_the_groups_are_too_many_to_tell),
        cmocka_unit_test(both_managers_say_so_if_a_takeover_would_change_the_partitions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
