#include "stacks/watch.h"

#include "base/budget.h"
#include "stacks/syscalls.h"

/* A verdict overlooks a change in the first quarter of the samples, so the other three quarters
 * must span the quiet time. */
enum { ROUNDS = 24, ROUNDS_IN_QUIET_TIME = 17, CONFIRMING_SAMPLES = WATCH_MOST_SAMPLES };

#define SHORT_INTERVAL MILLISECONDS(10)

typedef struct {
    Sampler *sampler;
    Micros interval;
    Budget budget;
    Micros cpu_paid;
} Watch;

static void rest_then_sample(Watch *watch, Track *only)
{
    Micros now = g_get_monotonic_time(), used = own_cpu_time();
    budget_spend(&watch->budget, now, used - watch->cpu_paid);
    watch->cpu_paid = used;
    g_usleep((gulong)MAX(watch->interval, budget_ready(&watch->budget) - now));
    sampler_take(watch->sampler, 1, SHORT_INTERVAL, only);
}

static bool is_fit_witness(const Track *track)
{
    return !track->ended && track->judgement.reason == BECAUSE_STATE_CHANGES;
}

static bool last_state_is_new(const Track *track)
{
    const Sample *samples = (const Sample *)track->samples->data;
    const Sample *last = &samples[track->samples->len - 1];
    for (const Sample *earlier = samples; earlier < last; earlier++)
        if (earlier->outer.state == last->outer.state)
            return false;
    return true;
}

/* One thread that gets on shows that the job does, so the others are left in peace meanwhile. */
static void follow_witness(Watch *watch, Track *witness)
{
    sampler_forget(watch->sampler, witness);
    for (;;) {
        unsigned n_before = witness->samples->len;
        rest_then_sample(watch, witness);
        if (witness->samples->len == n_before || !last_state_is_new(witness))
            return;
        if (witness->samples->len > ROUNDS)
            g_array_remove_index(witness->samples, 0);
    }
}

/* It sleeps by the clock throughout, as against napping between looks at a flag; or it has been
 * suspended, by Ctrl-Z or a scheduler. */
static bool is_only_paused(const Track *track)
{
    return track->judgement.verdict == VERDICT_BLOCKED &&
           (g_ascii_tolower(track_state(track)) == 't' ||
            (track->judgement.reason == BECAUSE_NEVER_RAN &&
             syscall_has(g_array_index(track->samples, Sample, 0).syscall,
                         SYSCALL_ENDS_BY_ITSELF)));
}

typedef struct {
    bool any_sampled, any_progress, any_paused;
    Track *witness;
} Findings;

static Findings examine(Sampler *sampler)
{
    g_autoptr(GPtrArray) tracks = sampler_judge(sampler);
    Findings findings = {0};
    for (unsigned i = 0; i < tracks->len; i++) {
        Track *track = tracks->pdata[i];
        if (track->failure && !track->samples->len && !track->ended)
            continue;
        findings.any_sampled = true;
        findings.any_progress |=
            track->started_late || track->judgement.verdict == VERDICT_PROGRESSING;
        findings.any_paused |= is_only_paused(track);
        if (is_fit_witness(track) &&
            (!findings.witness || track->judgement.n_states > findings.witness->judgement.n_states))
            findings.witness = track;
    }
    return findings;
}

void watch_for_hang(Sampler *sampler, Micros quiet_time)
{
    Watch watch = {.sampler = sampler,
                   .interval = quiet_time / ROUNDS_IN_QUIET_TIME,
                   .budget = {.share = 0.0001, .credit = MILLISECONDS(500)}};
    for (;;) {
        for (unsigned round = 0; round < ROUNDS; round++)
            rest_then_sample(&watch, NULL);
        Findings findings = examine(sampler);
        findings.any_progress |= findings.any_paused;
        if (!findings.any_progress) {
            /* Rare samples can miss the moments between a busy program's calls. */
            sampler_forget(sampler, NULL);
            sampler_take(sampler, CONFIRMING_SAMPLES, SHORT_INTERVAL, NULL);
            findings = examine(sampler);
        }
        if (!findings.any_sampled || !findings.any_progress)
            return;
        if (findings.witness)
            follow_witness(&watch, findings.witness);
        sampler_forget(sampler, NULL);
    }
}
