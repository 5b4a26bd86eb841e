/* The real manager on the model, in the cases that random schedules reach too seldom or judge too
 * leniently. */
#include "unit/unit.h"

#include "model/faults.h"
#include "model/hosts.h"
#include "model/trial/shapes.h"
#include "model/trial/subject.h"

typedef struct {
    Clock *clock;
    Model *model;
    Subject *subject;
} Bench;

/* The manager is on h0, and not yet started. */
static Bench *bench_of(const char *topology)
{
    Bench *bench = g_new(Bench, 1);
    bench->clock = clock_new_virtual();
    bench->model = model_new(bench->clock, &MODEL_DEFAULTS);
    if (topology)
        assert_true(model_read_topology(bench->model, topology, NULL));
    else
        shape_build_tree(bench->model, 4, 2, 3);
    model_start_hosts(bench->model);
    bench->subject = subject_new(model_find_port(bench->model, "h0"), false);
    return bench;
}

/* Leaves s0 to s3 have uplinks 1 and 2, to spines s4 and s5, and three hosts each. */
static Bench *bench_new(void)
{
    return bench_of(NULL);
}

static void bench_free(Bench *bench)
{
    subject_free(bench->subject);
    model_free(bench->model);
    clock_free(bench->clock);
    g_free(bench);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bench, bench_free)

#define assert_passes(check, subject)                                                              \
    do {                                                                                           \
        GError *error = NULL;                                                                      \
        if (!check(subject, &error))                                                               \
            fail_msg("%s", error->message);                                                        \
    } while (0)

static Bench *bench_new_up(void)
{
    Bench *bench = bench_new();
    subject_start(bench->subject);
    assert_passes(subject_settle, bench->subject);
    return bench;
}

static ModelPort *port(const Bench *bench, const char *name)
{
    return model_find_port(bench->model, name);
}

/* Each return to a node after a second or more of leaving it alone is a try. */
static GArray *time_tries(Bench *bench, const ModelNode *node, Micros duration)
{
    GArray *gaps = g_array_new(false, false, sizeof(Micros));
    Micros last = clock_now(bench->clock), end = last + duration;
    for (uint64_t seen = node->n_requests; clock_step(bench->clock, end);) {
        if (node->n_requests == seen)
            continue;
        Micros gap = clock_now(bench->clock) - last;
        if (gap >= SECONDS(1))
            g_array_append_val(gaps, gap);
        seen = node->n_requests;
        last += gap;
    }
    return gaps;
}

static void check_sick_node(const char *name, const char *named_as, ModelHealth health)
{
    g_autoptr(Bench) bench = bench_new();
    ModelNode *node = port(bench, name)->node;
    node->health = health;
    subject_start(bench->subject);
    g_autoptr(GArray) gaps = time_tries(bench, node, SECONDS(1800));
    assert_passes(subject_settle, bench->subject);
    assert_int_equal(subject_count_in_log(bench->subject, named_as), 1);
    assert_in_range(subject_count_in_log(bench->subject, ""), 1, 20);

    assert_in_range(gaps->len, 10, 60);
    assert_true(g_array_index(gaps, Micros, 0) < SECONDS(5));
    assert_true(g_array_index(gaps, Micros, gaps->len - 1) > SECONDS(30));

    node->health = NODE_HEALTHY;
    assert_passes(subject_settle, bench->subject);
    assert_passes(subject_check_paths, bench->subject);
}

TEST(a_bad_host_is_named_once_and_retried_ever_more_slowly)
{
    for (ModelHealth health = NODE_MUTE; health <= NODE_BABBLES; health++)
        check_sick_node("h7", "behind \"s2\"", health);
}

TEST(a_bad_spine_is_routed_around_and_retried_ever_more_slowly)
{
    for (ModelHealth health = NODE_MUTE; health <= NODE_BABBLES; health++)
        check_sick_node("s5", "behind \"s0\"", health);
}

TEST(repair_after_a_single_fault_is_held_to_every_rule)
{
    g_autoptr(Bench) bench = bench_new_up();
    static const char *const nodes[] = {"h4", "s1", "s4", "s0"};
    for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++) {
        ModelNode *node = port(bench, nodes[i])->node;
        model_power_off(node);
        model_run_for(bench->model, SECONDS(60));
        model_power_on(node);
        assert_passes(subject_settle, bench->subject);
        assert_passes(subject_check_paths, bench->subject);
    }
    model_cut(port(bench, "s2:1"));
    model_end_excuses(bench->model);
    assert_passes(subject_settle, bench->subject);
    assert_passes(subject_check_paths, bench->subject);
}

TEST(a_clone_waits_in_init_while_the_original_stays_in_service)
{
    static const char *const pairs[][2] = {{"h9", "h4"}, {"h4", "h9"}, {"s5", "s4"}, {"s4", "s2"}};
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        g_autoptr(Bench) bench = bench_new_up();
        ModelNode *clone = port(bench, pairs[i][0])->node;
        const ModelNode *original = port(bench, pairs[i][1])->node;
        model_power_off(clone);
        assert_passes(subject_settle, bench->subject);
        model_shift_guids(clone, original->guid - clone->guid);
        model_power_on(clone);
        assert_passes(subject_check_calm, bench->subject);
        assert_int_equal(model_state(&clone->ports[1]), LINK_INIT);
        assert_int_equal(model_state(&original->ports[original->is_switch ? 3 : 1]), LINK_ACTIVE);
        assert_int_not_equal(subject_count_in_log(bench->subject, "duplicate GUID"), 0);
    }
}

TEST(a_clone_that_went_into_service_while_the_original_was_cut_off_is_evicted)
{
    g_autoptr(Bench) bench = bench_new_up();
    ModelNode *clone = port(bench, "h4")->node;
    model_cut(port(bench, "s3:1"));
    model_cut(port(bench, "s3:2"));
    model_power_off(clone);
    assert_passes(subject_settle, bench->subject);
    model_shift_guids(clone, port(bench, "h9")->node->guid - clone->guid);
    model_power_on(clone);
    assert_passes(subject_settle, bench->subject);
    assert_int_equal(model_state(port(bench, "h4")), LINK_ACTIVE);
    model_mend(port(bench, "s3:1"));
    assert_passes(subject_settle, bench->subject);
}

TEST(a_dual_port_host_rejoins_on_the_port_that_was_cut_off)
{
    g_autoptr(Bench) bench = bench_of("Ca 1 \"h0\"\n[1] \"a\"[1]\n"
                                      "Switch 3 \"a\"\n[2] \"b\"[1]\n[3] \"dual\"[1]\n"
                                      "Switch 3 \"b\"\n[2] \"dual\"[2]\nCa 2 \"dual\"\n");
    subject_start(bench->subject);
    assert_passes(subject_settle, bench->subject);
    model_cut(port(bench, "a:2"));
    assert_passes(subject_settle, bench->subject);
    model_mend(port(bench, "a:2"));
    assert_passes(subject_settle, bench->subject);
    assert_passes(subject_check_paths, bench->subject);
}

TEST(bring_up_survives_heavy_packet_noise)
{
    for (uint32_t seed = 1; seed <= 100; seed++) {
        g_autoptr(Bench) bench = bench_new();
        g_rand_set_seed(bench->model->random, seed);
        bench->model->noise =
            (ModelNoise){.lost = 0.1, .late = 0.1, .repeated = 0.1, .garbled = 0.1};
        subject_start(bench->subject);
        model_run_for(bench->model, SECONDS(seed % 10 + 1));
        bench->model->noise = (ModelNoise){0};
        assert_passes(subject_settle, bench->subject);
        assert_passes(subject_check_paths, bench->subject);
    }
}

TEST(a_trap_that_cannot_be_repressed_does_not_cause_sweeps_for_ever)
{
    g_autoptr(Bench) bench = bench_new_up();
    ModelPort *host = port(bench, "h7");
    /* Without the key it answers a Get and ignores the repress. */
    field_set64(host->info, IB_PORT_MKEY_F, 0x5EC);
    field_set(host->info, IB_PORT_MKEY_PROT_BITS_F, 1);
    model_describe(host->node, "renamed");
    model_run_for(bench->model, SECONDS(60));
    uint64_t before = bench->subject->manager->scheduler.n_sweeps;
    model_run_for(bench->model, SECONDS(100));
    assert_non_null(host->traps);
    assert_in_range(bench->subject->manager->scheduler.n_sweeps - before, 1, 20);
}

TEST(a_change_whose_traps_cannot_arrive_is_found_by_a_light_sweep)
{
    g_autoptr(Bench) bench = bench_new();
    bench->subject->config->sweep_on_trap = false;
    subject_start(bench->subject);
    assert_passes(subject_settle, bench->subject);
    model_cut(port(bench, "s3:1"));
    model_end_excuses(bench->model);
    assert_passes(subject_settle, bench->subject);
}

typedef struct {
    void (*strike)(ModelPort *victim);
    ModelPort *victim;
    unsigned countdown;
} Ambush;

static void spring(void *observer, const ModelAccess *access G_GNUC_UNUSED)
{
    Ambush *ambush = observer;
    if (ambush->countdown && --ambush->countdown == 0)
        ambush->strike(ambush->victim);
}

/* Returns whether the manager sent that many requests. */
static bool survives(Bench *bench, Ambush ambush)
{
    bench->model->observe = spring;
    bench->model->observer = &ambush;
    model_run_for(bench->model, SECONDS(5));
    bench->model->observe = NULL;
    assert_passes(subject_settle, bench->subject);
    assert_passes(subject_check_paths, bench->subject);
    return ambush.countdown == 0;
}

static bool ambush_bring_up(void (*strike)(ModelPort *), unsigned after)
{
    g_autoptr(Bench) bench = bench_new();
    ModelPort *victim = port(bench, after % 2 ? "s0:1" : "s2:4");
    if (strike == model_mend)
        model_cut(victim);
    /* Slow enough for a link to finish training in mid-sweep. */
    bench->model->options.agent_time = MILLISECONDS(5);
    subject_start(bench->subject);
    return survives(bench, (Ambush){strike, victim, after});
}

TEST(a_link_may_fail_or_come_up_after_any_request_of_the_bring_up)
{
    for (unsigned after = 1; ambush_bring_up(model_cut, after); after++)
        ambush_bring_up(model_mend, after);
}

static void reboot(ModelPort *victim)
{
    model_reboot(victim->node);
}

TEST(a_switch_may_reboot_after_any_request_of_a_repair)
{
    for (unsigned after = 1, sprung = true; sprung; after++) {
        g_autoptr(Bench) bench = bench_new_up();
        model_cut(port(bench, "s2:4"));
        sprung = survives(bench, (Ambush){reboot, port(bench, "s2"), after});
    }
}

TEST(a_switch_may_reboot_after_any_request_of_the_bring_up)
{
    for (unsigned after = 1; ambush_bring_up(reboot, after);)
        after++;
}

TEST(a_restarted_manager_writes_no_table_and_gets_its_members_back)
{
    g_autoptr(Bench) bench = bench_new_up();
    uint64_t n_blocks = bench->model->counts.table_blocks;
    subject_stop(bench->subject);
    subject_start(bench->subject);
    assert_passes(subject_settle, bench->subject);
    assert_passes(subject_check_paths, bench->subject);
    assert_int_equal(bench->model->counts.table_blocks, n_blocks);
}

TEST(a_better_manager_is_handed_the_fabric_and_a_standby_takes_it_back)
{
    g_autoptr(Bench) bench = bench_new_up();
    g_autoptr(Subject) better = subject_new(port(bench, "h10"), false);
    better->config->sm_priority = 9;
    subject_start(better);
    assert_passes(subject_settle, better);
    assert_passes(subject_check_paths, better);
    assert_int_equal(subject_count_in_log(bench->subject, "Entering STANDBY state"), 1);

    subject_stop(better);
    assert_passes(subject_settle, bench->subject);
    assert_passes(subject_check_paths, bench->subject);
}

/* As when the host's switch is given up for a moment, between the probe and the read. */
static void break_the_path_once_h8_is_found(void *data, const ModelAccess *access)
{
    Bench *bench = data;
    Inventory *inventory = &bench->subject->manager->subnet.inventory;
    if (access->entry != port(bench, "h8"))
        return;
    inventory_cut(inventory, inventory_find(inventory, access->entry->peer->node->guid)->via->peer);
    bench->model->observe = NULL;
}

TEST(a_host_whose_read_had_no_path_is_read_later)
{
    /* On the last port, so that no read of the switch is skipped with it. */
    g_autoptr(Bench) bench = bench_of("Ca 1 \"h0\"\n[1] \"s0\"[1]\n\n"
                                      "Switch 2 \"s0\"\n[1] \"h0\"[1]\n[2] \"s1\"[1]\n\n"
                                      "Switch 2 \"s1\"\n[1] \"s0\"[2]\n[2] \"h8\"[1]\n\n"
                                      "Ca 1 \"h8\"\n[1] \"s1\"[2]\n");
    model_cut(port(bench, "h8"));
    subject_start(bench->subject);
    assert_passes(subject_settle, bench->subject);
    bench->model->observe = break_the_path_once_h8_is_found;
    bench->model->observer = bench;
    model_mend(port(bench, "h8"));
    model_run_for(bench->model, SECONDS(15));
    assert_passes(subject_settle, bench->subject);
    assert_null(bench->model->observe);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_whose_read_had_no_path_is_read_later),
        cmocka_unit_test(a_bad_host_is_named_once_and_retried_ever_more_slowly),
        cmocka_unit_test(a_bad_spine_is_routed_around_and_retried_ever_more_slowly),
        cmocka_unit_test(repair_after_a_single_fault_is_held_to_every_rule),
        cmocka_unit_test(a_clone_waits_in_init_while_the_original_stays_in_service),
        cmocka_unit_test(a_clone_that_went_into_service_while_the_original_was_cut_off_is_evicted),
        cmocka_unit_test(a_dual_port_host_rejoins_on_the_port_that_was_cut_off),
        cmocka_unit_test(bring_up_survives_heavy_packet_noise),
        cmocka_unit_test(a_trap_that_cannot_be_repressed_does_not_cause_sweeps_for_ever),
        cmocka_unit_test(a_change_whose_traps_cannot_arrive_is_found_by_a_light_sweep),
        cmocka_unit_test(a_link_may_fail_or_come_up_after_any_request_of_the_bring_up),
        cmocka_unit_test(a_switch_may_reboot_after_any_request_of_a_repair),
        cmocka_unit_test(a_switch_may_reboot_after_any_request_of_the_bring_up),
        cmocka_unit_test(a_restarted_manager_writes_no_table_and_gets_its_members_back),
        cmocka_unit_test(a_better_manager_is_handed_the_fabric_and_a_standby_takes_it_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
