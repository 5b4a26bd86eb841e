#include "unit/unit.h"

#include <sys/syscall.h>

#include "stacks/verdict.h"

/* A running sample for each pair of characters: its place, then its state there. */
static GArray *history(const char *pairs)
{
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(Sample));
    for (; *pairs; pairs += pairs[2] ? 3 : 2) {
        uint64_t place = (uint8_t)pairs[0], state = place << 8 | (uint8_t)pairs[1];
        View view = {place, place, state, state};
        Sample sample = {
            .complete = true, .woke = true, .syscall = -1, .outer = view, .whole = view};
        g_array_append_val(samples, sample);
    }
    return samples;
}

static Sample *at(const GArray *samples, size_t index)
{
    return &g_array_index(samples, Sample, index);
}

static Judgement judge(const GArray *samples, bool heed_memory)
{
    return verdict_judge((const Sample *)samples->data, samples->len, heed_memory);
}

static Verdict verdict_of(const char *pairs)
{
    g_autoptr(GArray) samples = history(pairs);
    return judge(samples, true).verdict;
}

TEST(a_loop_that_goes_round_a_few_states_spins)
{
    assert_int_equal(verdict_of("a0 a0"), VERDICT_SPINNING);
    assert_int_equal(verdict_of("a0 b0 b0 c0 c0"), VERDICT_SPINNING);
    assert_int_equal(verdict_of("a0 a1 a0 a2 a1 a0 a2 a1"), VERDICT_SPINNING);
}

TEST(without_a_repeat_there_is_no_evidence_of_a_hang)
{
    assert_int_equal(verdict_of("a0"), VERDICT_PROGRESSING);
    assert_int_equal(verdict_of("a0 b0 c0"), VERDICT_PROGRESSING);
}

TEST(one_step_forward_is_progress_even_in_the_last_sample)
{
    assert_int_equal(verdict_of("a0 a0 a0 a0 a0 a0 a0 a0 a0 a1"), VERDICT_PROGRESSING);
}

TEST(a_slow_counter_round_a_short_inner_loop_is_progress)
{
    assert_int_equal(verdict_of("a0 a1 a0 a1 a0 a1 a0 a1 a0 a1 a2 a3 a2 a3 a2 a3 a2 a3 a2 a3"),
                     VERDICT_PROGRESSING);
}

TEST(a_server_that_mostly_sleeps_but_also_works_progresses)
{
    g_autoptr(GArray) samples = history("s0 s0 s0 s0 s0 s0 s0 s0 a0 s0 s0 b0 s0 c0 s0 s0");
    for (Sample *sample = at(samples, 0); sample < at(samples, samples->len); sample++)
        sample->asleep = sample->outer.place == 's';
    assert_int_equal(judge(samples, true).verdict, VERDICT_PROGRESSING);
}

TEST(changing_memory_counts_only_when_no_other_thread_explains_it)
{
    g_autoptr(GArray) samples = history("a0 a0 a0 a0");
    for (Sample *sample = at(samples, 0); sample < at(samples, samples->len); sample++)
        sample->whole.memory = (uintptr_t)sample;
    assert_int_equal(judge(samples, false).verdict, VERDICT_SPINNING);
    assert_int_equal(judge(samples, true).reason, BECAUSE_MEMORY_CHANGES);
}

TEST(a_library_s_changing_state_is_progress_unless_it_is_seen_to_poll)
{
    g_autoptr(GArray) samples = history("a0 a0 a0 a0");
    for (Sample *sample = at(samples, 0); sample < at(samples, samples->len); sample++) {
        sample->wait = WAIT_BLOCKING;
        sample->whole.state = (uintptr_t)sample;
    }
    assert_int_equal(judge(samples, true).verdict, VERDICT_PROGRESSING);
    at(samples, 2)->polls = true;
    assert_true(judge(samples, true).waits);
}

TEST(a_spin_inside_a_library_is_not_called_waiting)
{
    g_autoptr(GArray) samples = history("a0 a0 a0 a0");
    for (Sample *sample = at(samples, 0); sample < at(samples, samples->len); sample++)
        sample->wait = WAIT_BLOCKING;
    assert_int_equal(judge(samples, true).verdict, VERDICT_SPINNING);
    assert_false(judge(samples, true).waits);
}

TEST(a_blocking_call_that_returns_is_progress)
{
    g_autoptr(GArray) samples = history("a0 b0 a0 b0 a0 b0");
    for (Sample *sample = at(samples, 0); sample < at(samples, samples->len); sample++)
        sample->wait = WAIT_BLOCKING;
    assert_int_equal(judge(samples, true).reason, BECAUSE_CALL_RETURNED);
}

TEST(a_sleeper_that_wakes_is_blocked_unless_it_wakes_for_data)
{
    g_autoptr(GArray) samples = history("a0 a0 a0");
    for (Sample *sample = at(samples, 0); sample < at(samples, samples->len); sample++) {
        sample->asleep = true;
        sample->syscall = SYS_futex;
    }
    assert_int_equal(judge(samples, true).verdict, VERDICT_BLOCKED);
    for (Sample *sample = at(samples, 0); sample < at(samples, samples->len); sample++)
        sample->syscall = SYS_recvfrom;
    assert_int_equal(judge(samples, true).reason, BECAUSE_DATA_MOVED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_that_goes_round_a_few_states_spins),
        cmocka_unit_test(without_a_repeat_there_is_no_evidence_of_a_hang),
        cmocka_unit_test(one_step_forward_is_progress_even_in_the_last_sample),
        cmocka_unit_test(a_slow_counter_round_a_short_inner_loop_is_progress),
        cmocka_unit_test(a_server_that_mostly_sleeps_but_also_works_progresses),
        cmocka_unit_test(changing_memory_counts_only_when_no_other_thread_explains_it),
        cmocka_unit_test(a_library_s_changing_state_is_progress_unless_it_is_seen_to_poll),
        cmocka_unit_test(a_spin_inside_a_library_is_not_called_waiting),
        cmocka_unit_test(a_blocking_call_that_returns_is_progress),
        cmocka_unit_test(a_sleeper_that_wakes_is_blocked_unless_it_wakes_for_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
