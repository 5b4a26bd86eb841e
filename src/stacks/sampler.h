/* Samples every thread of some process trees, again and again. For one thread's use; the program
 * must have no other, or Ctrl-Z could suspend it while it holds a target stopped. */
#pragma once

#include "base/clock.h"
#include "stacks/targets.h"
#include "stacks/verdict.h"

typedef struct {
    pid_t pid;
    Rank rank;
    Space *space;      /* NULL until one of its threads has been read */
    GPtrArray *tracks; /* of Track */
} Process;

/* One thread's history. */
typedef struct {
    Process *process;
    pid_t tid;
    char name[64];   /* untrusted */
    GArray *samples; /* of Sample */
    Judgement judgement;
    int failure; /* an errno value, if it could not be read */
    bool ended;
    bool started_late;
    struct {
        RunCount run;
        Micros time;
    } first, last; /* at those samples */

    /* The sampler's own. */
    unsigned wanted, fresh_wanted; /* samples in all, and those of them that must be new looks */
    unsigned n_probes_out;
    Micros probed_at;
    bool was_running;
    int tripwire; /* behind the first blocking call that it was seen in; or -1 */
} Track;

/* The kernel's letter for what the thread does now, or 0. */
char track_state(const Track *track);

typedef struct Sampler Sampler;

/* Covers roots, a GArray of pid_t, and their descendants, but never this process. With
 * children_only, not the roots themselves. Refuses more threads than there is room for, with
 * n_samples of each. It makes the stacks of all this process's later threads small. */
Sampler *sampler_new(const GArray *roots, bool children_only, unsigned n_samples, GError **error);
void sampler_free(Sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sampler, sampler_free)

/* Adds n_samples to each thread's history, or to only's. A thread that waits for a CPU draws this
 * out, and one that is starved or stays in the kernel gets fewer. */
void sampler_take(Sampler *sampler, unsigned n_samples, Micros interval, Track *only);

/* Starts every history afresh, but for keep's, which may be NULL. Threads that ended are freed. */
void sampler_forget(Sampler *sampler, const Track *keep);

/* Whether threads that started later were left out, for lack of that room. */
bool sampler_has_overflowed(const Sampler *sampler);

/* Sets each track's judgement, and returns all tracks, in the order found. The caller frees the
 * list; the tracks are the sampler's. */
GPtrArray *sampler_judge(Sampler *sampler);
