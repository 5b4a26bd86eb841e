#include "stacks/watch.h"

#include <time.h>

#include "stacks/syscalls.h"

/* A verdict overlooks a change in the first quarter of the samples, so the other three quarters
 * must span the quiet time. */
enum { ROUNDS = 24, ROUNDS_IN_QUIET_TIME = 17, CONFIRMING_SAMPLES = 50 };

/* The watch may use this share of a CPU, and save it up to the limit. It starts with the limit. */
#define CPU_SHARE 0.0001
#define SAVINGS_LIMIT MILLISECONDS(500)
#define SHORT_INTERVAL MILLISECONDS(10)

typedef struct {
    Sampler *sampler;
    Micros interval;
    Micros savings, cpu_accounted;
} Watch;

static Micros cpu_used(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return SECONDS(used.tv_sec) + used.tv_nsec / 1000;
}

static void rest_then_sample(Watch *watch, Track *only)
{
    Micros used = cpu_used();
    watch->savings -= used - watch->cpu_accounted;
    watch->cpu_accounted = used;
    Micros rest = MAX(watch->interval, (Micros)((double)-watch->savings / CPU_SHARE));
    g_usleep((gulong)rest);
    watch->savings = MIN(watch->savings + (Micros)((double)rest * CPU_SHARE), SAVINGS_LIMIT);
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

/* As against naps between looks at a flag. */
static bool is_in_one_long_nap(const Track *track)
{
    return track->judgement.reason == BECAUSE_NEVER_RAN &&
           syscall_has(g_array_index(track->samples, Sample, 0).syscall, SYSCALL_ENDS_BY_ITSELF);
}

typedef struct {
    bool any_sampled, any_progress, any_long_nap;
    Track *witness;
} Findings;

static Findings examine(Sampler *sampler)
{
    g_autoptr(GPtrArray) tracks = sampler_judge(sampler);
    Findings findings = {0};
    for (unsigned i = 0; i < tracks->len; i++) {
        Track *track = tracks->pdata[i];
        findings.any_sampled |= track->samples->len || track->ended || !track->failure;
        findings.any_progress |=
            track->started_late || track->judgement.verdict == VERDICT_PROGRESSING;
        findings.any_long_nap |= is_in_one_long_nap(track);
        if (is_fit_witness(track) &&
            (!findings.witness || track->judgement.n_states > findings.witness->judgement.n_states))
            findings.witness = track;
    }
    return findings;
}

void watch_for_hang(Sampler *sampler, Micros quiet_time)
{
    Watch watch = {sampler, quiet_time / ROUNDS_IN_QUIET_TIME, SAVINGS_LIMIT, 0};
    for (;;) {
        for (unsigned round = 0; round < ROUNDS; round++)
            rest_then_sample(&watch, NULL);
        Findings findings = examine(sampler);
        findings.any_progress |= findings.any_long_nap;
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
