/* The performance manager and the verdicts on links, with the real manager on the model. */
#include "unit/unit.h"

#include "model/counters.h"
#include "model/faults.h"
#include "model/hosts.h"
#include "model/trial/shapes.h"
#include "model/trial/subject.h"
#include "perf/listing.h"

#define INTERVAL SECONDS(10)

/* Leaves s0 to s3 have uplinks 1 and 2, to spines s4 and s5, then three hosts. The manager is on
 * h0. */
typedef struct {
    Clock *clock;
    Model *model;
    Subject *subject;
    GHashTable *agents; /* by end port */
} Rig;

static Rig *rig_new(void)
{
    Rig *rig = g_new(Rig, 1);
    rig->clock = clock_new_virtual();
    rig->model = model_new(rig->clock, &MODEL_DEFAULTS);
    shape_build_tree(rig->model, 4, 2, 3);
    model_start_hosts(rig->model);
    rig->agents = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)model_counters_free);
    for (ModelPort *port = NULL; (port = model_next_port(rig->model, port));)
        if (model_is_end_port(port) && (port->node->is_switch || port->number))
            g_hash_table_insert(rig->agents, port, model_counters_new(port));
    rig->subject = subject_new(model_find_port(rig->model, "h0"), false);
    rig->subject->config->perfmgr = true;
    rig->subject->config->perfmgr_sweep_time_s = INTERVAL / SECONDS(1);
    return rig;
}

static void rig_free(Rig *rig)
{
    subject_free(rig->subject);
    g_hash_table_unref(rig->agents);
    model_free(rig->model);
    clock_free(rig->clock);
    g_free(rig);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rig, rig_free)

static ModelPort *port(const Rig *rig, const char *name)
{
    return model_find_port(rig->model, name);
}

static ModelCounters *agent(const Rig *rig, const char *name)
{
    return g_hash_table_lookup(rig->agents, model_end_port(port(rig, name)));
}

static Health *health(const Rig *rig)
{
    return &rig->subject->manager->health;
}

static const Readings *readings(const Rig *rig)
{
    return collector_readings(health(rig)->collector);
}

static void settle(Rig *rig)
{
    g_autoptr(GError) error = NULL;
    if (!subject_settle(rig->subject, &error))
        fail_msg("%s", error->message);
}

static void start(Rig *rig)
{
    subject_start(rig->subject);
    settle(rig);
    model_end_excuses(rig->model);
}

static void await_round(Rig *rig)
{
    uint64_t before = readings(rig) ? readings(rig)->serial : 0;
    Micros limit = clock_now(rig->clock) + 3 * INTERVAL;
    while (!readings(rig) || readings(rig)->serial == before)
        assert_true(clock_step(rig->clock, limit));
    assert_null(model_first_breach(rig->model));
}

static void count(Rig *rig, const char *name, enum MAD_FIELDS counter, uint64_t amount)
{
    model_count(agent(rig, name), port(rig, name)->number, counter, amount);
}

static const Port *planned(const Rig *rig, const char *name)
{
    const Snapshot *snap = sweep_plan(rig->subject->manager->scheduler.sweep)->snap;
    return node_port(snap, snapshot_find_node(snap, port(rig, name)->node->guid),
                     port(rig, name)->number);
}

static const PortTally *tally(const Rig *rig, const char *name)
{
    return readings_tally(readings(rig), sweep_plan(rig->subject->manager->scheduler.sweep)->snap,
                          planned(rig, name));
}

/* As "s1:2 errors down", for each link with a problem, by its leaf's port. */
static void assert_problems(const Rig *rig, const char *expected)
{
    FabricView view = health_view(health(rig));
    g_autoptr(Listing) listing = listing_new(&view, &(Question){.kind = LIST_PROBLEMS}, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < listing->ids->len; i++) {
        Link link = listing_link(listing, &view, i);
        const char *far = link.ends[1].description;
        const LinkEnd *end = &link.ends[*far == 's' && strcmp(far, link.ends[0].description) < 0];
        g_string_append_printf(text, "%s%s:%u", i ? ", " : "", end->description, end->number);
        for (Problem problem = 0; problem < N_PROBLEMS; problem++)
            if (link.problems >> problem & 1)
                g_string_append_printf(text, " %s", problem_names[problem]);
    }
    fabric_view_clear(&view);
    assert_string_equal(text->str, expected);
}

/* Against libibmad's layout, with every kind of agent. */
TEST(each_counter_is_read_from_its_own_field)
{
    static const enum MAD_FIELDS fields[] = {
        IB_PC_ERR_SYM_F,        IB_PC_LINK_RECOVERS_F,  IB_PC_LINK_DOWNED_F,
        IB_PC_ERR_RCV_F,        IB_PC_ERR_PHYSRCV_F,    IB_PC_ERR_SWITCH_REL_F,
        IB_PC_XMT_DISCARDS_F,   IB_PC_ERR_XMTCONSTR_F,  IB_PC_ERR_RCVCONSTR_F,
        IB_PC_ERR_LOCALINTEG_F, IB_PC_ERR_EXCESS_OVR_F, IB_PC_VL15_DROPPED_F,
        IB_PC_XMT_BYTES_F,      IB_PC_RCV_BYTES_F,      IB_PC_XMT_PKTS_F,
        IB_PC_RCV_PKTS_F,       IB_PC_XMT_WAIT_F};
    static const char *const places[] = {"s0:2", "s1:3", "s2:1", "s3:5", "h4:1", "h7:1"};
    g_autoptr(Rig) rig = rig_new();
    agent(rig, "s1")->capabilities = AGENT_WAIT;
    agent(rig, "s2")->has_extended_errors = true;
    agent(rig, "s3")->capabilities = AGENT_WITHOUT_CASTS | AGENT_WAIT;
    agent(rig, "h7")->redirects = true;
    start(rig);
    for (size_t place = 0; place < G_N_ELEMENTS(places); place++)
        for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
            count(rig, places[place], fields[i], i + 1);
    unsigned n_gets = agent(rig, "s2")->n_gets;
    await_round(rig);
    assert_int_equal(agent(rig, "s2")->n_gets - n_gets, 5);
    await_round(rig);
    for (size_t place = 0; place < G_N_ELEMENTS(places); place++)
        for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
            assert_int_equal(tally(rig, places[place])->total[i],
                             (i + 1) *
                                 (i == COUNTER_SENT_BYTES || i == COUNTER_RECEIVED_BYTES ? 4 : 1));
    assert_int_equal(counters_sum(tally(rig, "s0:1")->total, ~0U), 0);
    assert_int_equal(readings(rig)->n_agents_failed, 0);
}

TEST(a_switchs_sums_spare_questions_and_hide_nothing)
{
    g_autoptr(Rig) rig = rig_new();
    agent(rig, "s2")->sums_omit_waiting = true;
    count(rig, "s3:1", IB_PC_ERR_SYM_F, 65535);
    model_cut(port(rig, "s0:2"));
    count(rig, "s0:2", IB_PC_ERR_SYM_F, 3);
    rig->subject->config->perfmgr = false;
    rig->subject->config->http_listen = g_strdup("9683");
    start(rig);
    count(rig, "s2:1", IB_PC_XMT_WAIT_F, 5);
    count(rig, "s3:2", IB_PC_ERR_SYM_F, 1);
    unsigned n_gets = agent(rig, "s1")->n_gets;
    await_round(rig);
    assert_int_equal(tally(rig, "s3:2")->total[COUNTER_SYMBOL_ERRORS], 1);
    model_mend(port(rig, "s0:2"));
    await_round(rig);
    assert_int_equal(tally(rig, "s0:2")->total[COUNTER_SYMBOL_ERRORS], 3);
    for (int round = 2; round < 16; round++)
        await_round(rig);
    assert_int_equal(agent(rig, "s1")->n_gets - n_gets, 16 * (1 + 5) + 5);
    assert_int_equal(tally(rig, "s2:1")->total[COUNTER_WAIT], 5);
}

TEST(totals_stay_exact_far_past_the_width_of_their_counters)
{
    g_autoptr(Rig) rig = rig_new();
    agent(rig, "s1")->capabilities = AGENT_WAIT;
    agent(rig, "s2")->hides_sets = true;
    start(rig);
    uint64_t n_errors = 0, n_words = 0;
    for (int round = 0; round < 40; round++) {
        unsigned errors = model_pick(rig->model, 1, 7), words = model_pick(rig->model, 0, 1 << 30);
        for (size_t i = 0; i < 2; i++) {
            count(rig, i ? "s1:1" : "s2:1", IB_PC_ERR_LOCALINTEG_F, errors);
            count(rig, i ? "s1:1" : "s2:1", IB_PC_XMT_BYTES_F, words);
            count(rig, i ? "s1:1" : "s2:1", IB_PC_XMT_WAIT_F, words);
        }
        n_errors += errors;
        n_words += words;
        await_round(rig);
    }
    for (size_t i = 0; i < 2; i++) {
        const PortTally *read = tally(rig, i ? "s1:1" : "s2:1");
        assert_int_equal(read->total[COUNTER_INTEGRITY_ERRORS], n_errors);
        assert_int_equal(read->total[COUNTER_SENT_BYTES], 4 * n_words);
        assert_int_equal(read->total[COUNTER_WAIT], n_words);
        assert_int_equal(read->saturated, 0);
    }
    assert_int_equal(agent(rig, "s3")->n_sets, 0);
}

TEST(a_full_counter_is_a_lower_bound_and_is_cleared_only_by_perfmgr)
{
    for (int is_on = 0; is_on < 2; is_on++) {
        g_autoptr(Rig) rig = rig_new();
        rig->subject->config->perfmgr = is_on;
        rig->subject->config->http_listen = g_strdup("9683");
        start(rig);
        count(rig, "s1:1", IB_PC_ERR_SYM_F, 100000);
        await_round(rig);
        count(rig, "s1:1", IB_PC_ERR_SYM_F, 5);
        await_round(rig);
        assert_int_equal(tally(rig, "s1:1")->total[COUNTER_SYMBOL_ERRORS], is_on ? 65540 : 65535);
        assert_int_equal(tally(rig, "s1:1")->saturated, COUNTER_BIT(COUNTER_SYMBOL_ERRORS));
        assert_int_equal(agent(rig, "s1")->n_sets, is_on);
    }
}

TEST(an_outside_reset_loses_nothing_that_was_read_and_invents_nothing)
{
    g_autoptr(Rig) rig = rig_new();
    count(rig, "s1:1", IB_PC_ERR_RCV_F, 40);
    count(rig, "s1:1", IB_PC_XMT_BYTES_F, 1000000);
    start(rig);
    model_reset_counters(agent(rig, "s1"), 1);
    await_round(rig);
    assert_int_equal(tally(rig, "s1:1")->total[COUNTER_RECEIVE_ERRORS], 40);
    assert_problems(rig, "");

    count(rig, "s1:1", IB_PC_XMT_BYTES_F, 500);
    await_round(rig);
    model_reset_counters(agent(rig, "s1"), 1);
    count(rig, "s1:1", IB_PC_ERR_RCV_F, 2);
    count(rig, "s1:1", IB_PC_XMT_BYTES_F, 250);
    await_round(rig);
    assert_int_equal(tally(rig, "s1:1")->total[COUNTER_RECEIVE_ERRORS], 42);
    assert_int_equal(tally(rig, "s1:1")->total[COUNTER_SENT_BYTES], 4 * 1000750);
    assert_float_equal(tally(rig, "s1:1")->sent_rate, 100, 1);
    assert_problems(rig, "s1:1 errors");
    model_run_for(rig->model, MARK_TIME);
    assert_problems(rig, "");
}

TEST(agents_that_lie_redirect_or_keep_silent_spoil_nothing_else)
{
    g_autoptr(Rig) rig = rig_new();
    rig->subject->config->perfmgr_redir = false;
    agent(rig, "s1")->refuses_extended = true;
    agent(rig, "s2")->is_mute = true;
    agent(rig, "s3")->redirects = true;
    agent(rig, "s4")->capabilities = 0;
    count(rig, "s1:1", IB_PC_XMT_BYTES_F, 9);
    start(rig);
    await_round(rig);
    assert_int_equal(tally(rig, "s1:1")->total[COUNTER_SENT_BYTES], 36);
    assert_false(tally(rig, "s4:1")->known & COUNTER_BIT(COUNTER_WAIT));
    assert_null(tally(rig, "s2:1"));
    assert_null(tally(rig, "s3:1"));
    assert_int_equal(readings(rig)->n_agents_failed, 2);

    agent(rig, "s2")->is_mute = false;
    rig->subject->config->perfmgr_redir = true;
    health_configure(health(rig));
    await_round(rig);
    assert_int_equal(readings(rig)->n_agents_failed, 0);
    assert_int_equal(readings(rig)->n_ports_read, 2 * (8 + 12));
}

TEST(lost_late_and_repeated_packets_never_change_a_total)
{
    g_autoptr(Rig) rig = rig_new();
    rig->subject->config->sweep_interval = 0;
    start(rig);
    rig->model->noise = (ModelNoise){.lost = 0.1, .late = 0.05, .repeated = 0.1};
    for (int round = 0; round < 50; round++) {
        count(rig, "s2:2", IB_PC_ERR_SYM_F, 100);
        await_round(rig);
    }
    rig->model->noise = (ModelNoise){0};
    await_round(rig);
    assert_int_equal(tally(rig, "s2:2")->total[COUNTER_SYMBOL_ERRORS], 5000);
}

TEST(no_counter_is_asked_for_while_a_repair_runs)
{
    g_autoptr(Rig) rig = rig_new();
    rig->subject->config->perfmgr_max_outstanding_queries = 1;
    start(rig);
    Collector *collector = health(rig)->collector;
    const Sweep *sweep = rig->subject->manager->scheduler.sweep;
    uint64_t serial = readings(rig)->serial, n_yields = 0;
    collector_start(collector);
    model_cut(port(rig, "s3:1"));
    while (collector_is_running(collector)) {
        bool was_repairing = sweep_is_running(sweep);
        RequestCounts before = collector_counts(collector);
        assert_true(clock_step(rig->clock, G_MAXINT64));
        RequestCounts after = collector_counts(collector);
        if (was_repairing && sweep_is_running(sweep) && ++n_yields > 1)
            assert_int_equal(after.sent - after.retried, before.sent - before.retried);
    }
    assert_true(n_yields > 1);
    assert_int_equal(readings(rig)->serial, serial + 1);
}

TEST(nothing_is_asked_for_or_timed_unless_it_is_wanted)
{
    g_autoptr(Rig) rig = rig_new();
    rig->subject->config->perfmgr = false;
    start(rig);
    model_run_for(rig->model, 3 * INTERVAL);
    assert_int_equal(collector_counts(health(rig)->collector).sent, 0);
    assert_false(timer_is_running(&health(rig)->next_round));
}

TEST(links_that_are_slow_congested_lost_or_flapping_are_flagged)
{
    g_autoptr(Rig) rig = rig_new();
    start(rig);
    assert_problems(rig, "");
    count(rig, "s0:1", IB_PC_XMT_WAIT_F, 1000000);
    count(rig, "s0:2", IB_PC_XMT_WAIT_F, 1000000);
    count(rig, "s0:2", IB_PC_XMT_BYTES_F, 100000000);
    await_round(rig);
    assert_problems(rig, "s0:1 congested");

    for (int flap = 0; flap < 4; flap++) {
        model_mend(port(rig, "s1:3"));
        model_run_for(rig->model, SECONDS(5));
        model_cut(port(rig, "s1:3"));
        model_run_for(rig->model, SECONDS(1));
    }
    model_cut(port(rig, "s2:2"));
    settle(rig);
    assert_problems(rig, "s1:3 flapping down, s2:2 down, s0:1 congested");
    model_run_for(rig->model, SECONDS(1000));
    assert_problems(rig, "s2:2 down");

    field_set(port(rig, "s2:2")->info, IB_PORT_LINK_WIDTH_ACTIVE_F, 1);
    model_mend(port(rig, "s2:2"));
    model_run_for(rig->model, SECONDS(20));
    assert_problems(rig, "s2:2 degraded");
}

TEST(the_busiest_links_come_first_by_their_busier_direction)
{
    g_autoptr(Rig) rig = rig_new();
    start(rig);
    await_round(rig);
    count(rig, "s1:1", IB_PC_XMT_BYTES_F, 10000000000);
    count(rig, "s2:4", IB_PC_RCV_BYTES_F, 25000000000);
    await_round(rig);
    FabricView view = health_view(health(rig));
    g_autoptr(Listing) top = listing_new(&view, &(Question){LIST_TOP, .count = "2"}, NULL);
    Link first = listing_link(top, &view, 0), second = listing_link(top, &view, 1);
    assert_string_equal(first.ends[0].description, "h7");
    assert_float_equal(first.load, 0.8, 0.001);
    assert_string_equal(second.ends[0].description, "s1");
    assert_float_equal(second.bytes_per_second[0], 4e9, 1e7);
    fabric_view_clear(&view);
}

TEST(a_port_that_could_not_be_read_shows_no_old_load_and_then_no_double_one)
{
    for (int is_mute = 0; is_mute < 2; is_mute++) {
        g_autoptr(Rig) rig = rig_new();
        start(rig);
        await_round(rig);
        for (int round = 0; round < 3; round++) {
            *(is_mute ? &agent(rig, "s1")->is_mute : &agent(rig, "s1")->refuses_extended) =
                round == 1;
            count(rig, "s1:1", IB_PC_XMT_BYTES_F, 10000000000);
            await_round(rig);
            assert_int_equal(tally(rig, "s1:1")->has_rates, round != 1);
            assert_float_equal(tally(rig, "s1:1")->sent_rate, round == 1 ? 0 : 4e9, 3e8);
        }
    }
}

TEST(one_refusal_does_not_cost_a_switch_its_wide_counters)
{
    g_autoptr(Rig) rig = rig_new();
    start(rig);
    await_round(rig);
    collector_forget(health(rig)->collector, FORGET_TOTALS);
    agent(rig, "s1")->refuses_extended = true;
    await_round(rig);
    agent(rig, "s1")->refuses_extended = false;
    count(rig, "s1:1", IB_PC_XMT_BYTES_F, 10000000000);
    await_round(rig);
    assert_int_equal(tally(rig, "s1:1")->total[COUNTER_SENT_BYTES], 40000000000);
}

static void spoil(Rig *rig, const char *const *places, unsigned n_errors)
{
    for (; *places; places++)
        count(rig, *places, IB_PC_ERR_SYM_F, n_errors);
    await_round(rig);
    settle(rig);
}

TEST(a_bad_link_is_drained_only_if_asked_for_and_only_if_it_can_be_spared)
{
    const char *const places[] = {"s1:1", "s1:2", "s2:3", NULL};
    g_autoptr(Rig) rig = rig_new();
    start(rig);
    const GArray *drains = rig->subject->manager->cables.drains;
    spoil(rig, places, 60);
    assert_int_equal(drains->len, 0);
    rig->subject->config->link_drain_errors = 100;
    spoil(rig, places, 30);
    assert_int_equal(drains->len, 0);
    spoil(rig, places, 30);
    spoil(rig, places, 300);
    assert_int_equal(drains->len, 1);
    assert_int_equal(planned(rig, "s1:1")->use, LINK_DRAINED);
    assert_int_equal(planned(rig, "s1:2")->use, LINK_IN_USE);
    assert_true(subject_count_in_log(rig->subject, "there is no other way"));
    assert_true(subject_count_in_log(rig->subject, "a host's own link"));
    assert_true(subject_check_paths(rig->subject, NULL));

    subject_stop(rig->subject);
    start(rig);
    assert_int_equal(planned(rig, "s1:1")->use, LINK_DRAINED);
}

TEST(errors_that_come_of_going_down_drain_nothing)
{
    g_autoptr(Rig) rig = rig_new();
    rig->subject->config->link_drain_errors = 100;
    start(rig);
    await_round(rig);
    count(rig, "s1:1", IB_PC_LINK_DOWNED_F, 1);
    spoil(rig, (const char *[]){"s1:1", NULL}, 5000);
    assert_int_equal(rig->subject->manager->cables.drains->len, 0);
    spoil(rig, (const char *[]){"s1:1", NULL}, 100);
    assert_int_equal(rig->subject->manager->cables.drains->len, 1);
}

TEST(a_sick_switch_keeps_half_of_its_trunks)
{
    g_autoptr(Rig) rig = rig_new();
    rig->subject->config->link_drain_errors = 1;
    start(rig);
    spoil(rig, (const char *[]){"s4:1", "s4:2", "s4:3", "s4:4", NULL}, 1);
    assert_int_equal(rig->subject->manager->cables.drains->len, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_counter_is_read_from_its_own_field),
        cmocka_unit_test(a_switchs_sums_spare_questions_and_hide_nothing),
        cmocka_unit_test(totals_stay_exact_far_past_the_width_of_their_counters),
        cmocka_unit_test(a_full_counter_is_a_lower_bound_and_is_cleared_only_by_perfmgr),
        cmocka_unit_test(an_outside_reset_loses_nothing_that_was_read_and_invents_nothing),
        cmocka_unit_test(agents_that_lie_redirect_or_keep_silent_spoil_nothing_else),
        cmocka_unit_test(lost_late_and_repeated_packets_never_change_a_total),
        cmocka_unit_test(no_counter_is_asked_for_while_a_repair_runs),
        cmocka_unit_test(nothing_is_asked_for_or_timed_unless_it_is_wanted),
        cmocka_unit_test(links_that_are_slow_congested_lost_or_flapping_are_flagged),
        cmocka_unit_test(the_busiest_links_come_first_by_their_busier_direction),
        cmocka_unit_test(a_bad_link_is_drained_only_if_asked_for_and_only_if_it_can_be_spared),
        cmocka_unit_test(a_port_that_could_not_be_read_shows_no_old_load_and_then_no_double_one),
        cmocka_unit_test(one_refusal_does_not_cost_a_switch_its_wide_counters),
        cmocka_unit_test(errors_that_come_of_going_down_drain_nothing),
        cmocka_unit_test(a_sick_switch_keeps_half_of_its_trunks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
