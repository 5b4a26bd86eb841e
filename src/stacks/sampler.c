#include "stacks/sampler.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "base/error.h"
#include "proc/procfs.h"
#include "proc/tree.h"
#include "stacks/tripwire.h"

enum {
    MAX_THREADS = 50000,
    MAX_SAMPLES_IN_ALL = 5000000,
    MAX_PROBERS = 512,
    PROBER_STACK_BYTES = 128 << 10,
    TICKS_PER_DISCOVERY = 10,
    FRESH_SAMPLES = 20, /* enough for a verdict */
    /* Being stopped costs a thread less CPU than this, so one that used more has really run. */
    LEAST_RUN_NANOSECONDS = 50000,
};
#define STRAGGLER_AGE MILLISECONDS(500)
#define LONGEST_SILENCE SECONDS(2)
#define LONGEST_OVERRUN SECONDS(30)

struct Sampler {
    GArray *roots;
    bool children_only;
    bool has_looked, has_overflowed;
    unsigned n_tracks, most_tracks;
    GHashTable *modules;
    GPtrArray *processes;
    GHashTable *living; /* Track by tid */

    /* Each probe has a thread to itself while it lasts. So a target is let go at once, whatever the
     * sampler or another target is waiting for. */
    GThreadPool *probers;
    GAsyncQueue *results;
    unsigned n_probes_out;
    Micros last_news;
};

static void hold_off_suspension(bool hold)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTSTP);
    sigaddset(&signals, SIGTTIN);
    sigaddset(&signals, SIGTTOU);
    pthread_sigmask(hold ? SIG_BLOCK : SIG_UNBLOCK, &signals, NULL);
}

static void run_probe(void *probe, void *results)
{
    probe_take(probe);
    g_async_queue_push(results, probe);
}

char track_state(const Track *track)
{
    ProcStat stat = {0};
    proc_stat_read_thread(track->process->pid, track->tid, &stat);
    return stat.state;
}

static void forget_history(Track *track)
{
    g_array_set_size(track->samples, 0);
    if (track->tripwire >= 0)
        close(track->tripwire);
    track->tripwire = -1;
}

static void track_free(void *data)
{
    Track *track = data;
    forget_history(track);
    g_array_unref(track->samples);
    g_free(track);
}

static void process_free(void *data)
{
    Process *process = data;
    g_ptr_array_unref(process->tracks);
    g_clear_pointer(&process->space, space_free);
    g_free(process);
}

/* Each process once, and never this one. */
static GArray *list_processes(const GArray *roots, bool children_only)
{
    GArray *pids = pid_list_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_hash_table_add(seen, GINT_TO_POINTER(getpid()));
    for (unsigned r = 0; r < roots->len; r++) {
        pid_t root = g_array_index(roots, pid_t, r);
        if (g_hash_table_contains(seen, GINT_TO_POINTER(root)))
            continue;
        g_autoptr(GArray) tree = proc_tree(root);
        for (unsigned i = children_only; i < tree->len; i++)
            if (g_hash_table_add(seen, GINT_TO_POINTER(g_array_index(tree, pid_t, i))))
                g_array_append_val(pids, g_array_index(tree, pid_t, i));
    }
    return pids;
}

static unsigned count_threads(const GArray *roots, bool children_only)
{
    g_autoptr(GArray) pids = list_processes(roots, children_only);
    unsigned count = 0;
    ProcStat stat;
    for (unsigned i = 0; i < pids->len; i++)
        count += proc_stat_read(g_array_index(pids, pid_t, i), &stat) ? stat.n_threads : 0;
    return count;
}

/* A job's limit on address space, as from Grid Engine's h_vmem, binds its sampler too. By default
 * each prober would reserve 8 MiB of stack, and many of them 64 MiB of heap. */
static void make_threads_small(void)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PROBER_STACK_BYTES);
    pthread_setattr_default_np(&small);
    pthread_attr_destroy(&small);
    mallopt(M_ARENA_MAX, 1);
}

Sampler *sampler_new(const GArray *roots, bool children_only, unsigned n_samples, GError **error)
{
    if (!ARCH_SUPPORTED) {
        error_set(error, ERR_SYSTEM, "stacks can be sampled on x86-64 only");
        return NULL;
    }
    unsigned most = MIN(MAX_THREADS, MAX_SAMPLES_IN_ALL / n_samples);
    unsigned count = count_threads(roots, children_only);
    if (count > most) {
        error_set(error, ERR_LIMIT,
                  "%u samples of %u threads pass the limit of %d threads and %d samples in all",
                  n_samples, count, MAX_THREADS, MAX_SAMPLES_IN_ALL);
        return NULL;
    }
    make_threads_small();
    Sampler *sampler = g_new0(Sampler, 1);
    sampler->most_tracks = most;
    sampler->roots = g_array_copy((GArray *)roots);
    sampler->children_only = children_only;
    sampler->modules = module_table_new();
    sampler->processes = g_ptr_array_new_with_free_func(process_free);
    sampler->living = g_hash_table_new(NULL, NULL);
    sampler->results = g_async_queue_new_full(g_free);
    hold_off_suspension(true); /* GLib may start a thread here, which inherits the mask */
    sampler->probers = g_thread_pool_new(run_probe, sampler->results, MAX_PROBERS, FALSE, NULL);
    hold_off_suspension(false);
    return sampler;
}

void sampler_free(Sampler *sampler)
{
    g_thread_pool_free(sampler->probers, TRUE, FALSE);
    if (sampler->n_probes_out == 0) /* or else a straggler may yet use it */
        g_async_queue_unref(sampler->results);
    g_hash_table_unref(sampler->living);
    g_ptr_array_unref(sampler->processes);
    g_hash_table_unref(sampler->modules);
    g_array_unref(sampler->roots);
    g_free(sampler);
}

static void want(Track *track, unsigned n_samples)
{
    track->wanted = n_samples;
    track->fresh_wanted = MIN(n_samples, FRESH_SAMPLES);
}

static Track *find_track(const Sampler *sampler, pid_t tid)
{
    return g_hash_table_lookup(sampler->living, GINT_TO_POINTER(tid));
}

static Process *find_or_add_process(Sampler *sampler, pid_t pid, const GArray *tids)
{
    for (unsigned i = 0; i < tids->len; i++) {
        const Track *track = find_track(sampler, g_array_index(tids, pid_t, i));
        if (track)
            return track->process;
    }
    Process *process = g_new(Process, 1);
    *process = (Process){pid, {.rank = NO_RANK}, NULL, g_ptr_array_new_with_free_func(track_free)};
    g_ptr_array_add(sampler->processes, process);
    return process;
}

static void discover_threads(Sampler *sampler, pid_t pid, unsigned wanted)
{
    g_autoptr(GArray) tids = proc_threads(pid);
    Process *process = NULL;
    for (unsigned i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        ProcStat stat;
        if (find_track(sampler, tid) || !proc_stat_read_thread(pid, tid, &stat) ||
            stat.state == 'Z')
            continue;
        if (sampler->n_tracks == sampler->most_tracks) {
            sampler->has_overflowed = true;
            return;
        }
        sampler->n_tracks++;
        process = process ?: find_or_add_process(sampler, pid, tids);
        Track *track = g_new(Track, 1);
        *track = (Track){.process = process,
                         .tid = tid,
                         .samples = g_array_new(FALSE, FALSE, sizeof(Sample)),
                         .tripwire = -1,
                         .started_late = sampler->has_looked};
        want(track, wanted);
        g_strlcpy(track->name, stat.name, sizeof track->name);
        g_array_set_clear_func(track->samples, (GDestroyNotify)sample_clear);
        g_ptr_array_add(process->tracks, track);
        g_hash_table_insert(sampler->living, GINT_TO_POINTER(tid), track);
    }
}

static void discover(Sampler *sampler, unsigned wanted)
{
    g_autoptr(GArray) pids = list_processes(sampler->roots, sampler->children_only);
    for (unsigned i = 0; i < pids->len; i++)
        discover_threads(sampler, g_array_index(pids, pid_t, i), wanted);
    sampler->has_looked = true;
}

static void note_end(Sampler *sampler, Track *track)
{
    track->ended = true;
    want(track, 0);
    g_hash_table_remove(sampler->living, GINT_TO_POINTER(track->tid));
}

static void add_sample(Sampler *sampler, Track *track, const Sample *sample, RunCount run)
{
    g_array_append_vals(track->samples, sample, 1);
    track->last.run = run;
    track->last.time = sampler->last_news = g_get_monotonic_time();
    if (track->samples->len == 1)
        track->first = track->last;
    track->wanted--;
    track->fresh_wanted -= track->fresh_wanted > 0;
}

static void take_in(Sampler *sampler, Track *track, const Probe *probe)
{
    /* Had it only stopped and started, it would seem to be spinning. */
    if (track->samples->len && track->was_running && !probe->asleep && probe->cpu.syscall < 0 &&
        probe->run.cpu_nanoseconds - track->last.run.cpu_nanoseconds < LEAST_RUN_NANOSECONDS)
        return;
    Process *process = track->process;
    if (!process->space) {
        process->space = space_new(sampler->modules);
        process->rank = target_rank(track->tid);
    }
    Sample sample;
    sample_init(&sample, probe, process->space);
    add_sample(sampler, track, &sample, probe->run);
    track->was_running = !probe->asleep;
    /* Ranks that only talk are nearly always found in the same call, though it returns. */
    if (sample.wait == WAIT_BLOCKING && track->tripwire < 0)
        track->tripwire = tripwire_set(track->tid, sample.outer_pc);
}

static void receive(Sampler *sampler, const Probe *probe)
{
    sampler->n_probes_out--;
    Track *track = find_track(sampler, probe->tid);
    if (!track || !track->n_probes_out)
        return;
    track->n_probes_out--;
    track->probed_at = 0;
    if (probe->failure == ESRCH || probe->failure == ENOENT) {
        note_end(sampler, track);
    } else if (probe->failure && track->n_probes_out) {
        return; /* refused because our own straggler has it */
    } else if (probe->failure && track->wanted) {
        track->failure = probe->failure;
        track->wanted--; /* another sampler may have had it for a moment */
    } else if (track->wanted) {
        take_in(sampler, track, probe);
    }
}

static void send_probe(Sampler *sampler, Track *track, Micros now)
{
    Probe *probe = g_new0(Probe, 1);
    probe->pid = track->process->pid;
    probe->tid = track->tid;
    track->probed_at = now;
    track->n_probes_out++;
    if (sampler->n_probes_out++ == 0)
        hold_off_suspension(true);
    g_thread_pool_push(sampler->probers, probe, NULL);
}

static Sample *last_sample(const Track *track)
{
    return &g_array_index(track->samples, Sample, track->samples->len - 1);
}

/* A thread that waits for a CPU is where it last was. That counts in its histogram, but is no
 * evidence that it is stuck. */
static void count_as_queued(Track *track)
{
    if (track->samples->len && track->wanted > track->fresh_wanted) {
        last_sample(track)->weight++;
        track->wanted--;
    }
}

static void count_as_still_asleep(Sampler *sampler, Track *track)
{
    Sample same = *last_sample(track);
    same.sites = g_bytes_ref(same.sites);
    same.weight = 1;
    same.woke = false;
    add_sample(sampler, track, &same, track->last.run);
}

static bool has_run(const Track *track, RunCount run)
{
    return !track->samples->len || !run.turns || run.turns != track->last.run.turns ||
           run.cpu_nanoseconds != track->last.run.cpu_nanoseconds;
}

static void visit(Sampler *sampler, Track *track, Micros now)
{
    /* A thread may fall into uninterruptible sleep just as it is told to stop. A second probe can
     * then read it as a sleeper. */
    bool awaited =
        track->n_probes_out >= 2 || (track->probed_at && now - track->probed_at < STRAGGLER_AGE);
    RunCount run;
    if (!run_count_read(track->process->pid, track->tid, &run))
        note_end(sampler, track);
    else if (!awaited && has_run(track, run))
        send_probe(sampler, track, now);
    else if (awaited || track->was_running)
        count_as_queued(track);
    else
        count_as_still_asleep(sampler, track);
}

static bool wants_more(const GList *tracks)
{
    for (; tracks; tracks = tracks->next)
        if (((const Track *)tracks->data)->wanted)
            return true;
    return false;
}

/* False if none came in time. */
static bool receive_within(Sampler *sampler, Micros patience)
{
    g_autofree Probe *probe = g_async_queue_timeout_pop(sampler->results, (guint64)patience);
    if (probe)
        receive(sampler, probe);
    return probe != NULL;
}

/* Each probe holds a copy of a stack, so they may not pile up. */
static void visit_all(Sampler *sampler, const GList *tracks, Micros now)
{
    for (bool results_come = true; tracks; tracks = tracks->next) {
        if (((Track *)tracks->data)->wanted)
            visit(sampler, tracks->data, now);
        while (results_come && sampler->n_probes_out > MAX_PROBERS)
            results_come = receive_within(sampler, STRAGGLER_AGE);
    }
}

/* Takes in results until the time comes. Returns false, at once, if no more samples are wanted. */
static bool collect(Sampler *sampler, const GList *tracks, Micros until)
{
    for (;;) {
        if (sampler->n_probes_out == 0) {
            hold_off_suspension(false);
            if (!wants_more(tracks))
                return false;
        }
        Micros left = until - g_get_monotonic_time();
        if (!receive_within(sampler, MAX(left, 0)))
            return wants_more(tracks);
    }
}

void sampler_take(Sampler *sampler, unsigned n_samples, Micros interval, Track *only)
{
    g_autoptr(GList) known = g_hash_table_get_values(sampler->living);
    for (const GList *at = known; at; at = at->next)
        want(at->data, !only || at->data == only ? n_samples : 0);

    Micros now = sampler->last_news = g_get_monotonic_time();
    const Micros deadline = now + n_samples * interval + LONGEST_OVERRUN;
    for (unsigned tick = 0; now < deadline; tick++, now = g_get_monotonic_time()) {
        if (!only && tick < n_samples && tick % TICKS_PER_DISCOVERY == 0)
            discover(sampler, n_samples - tick);
        g_autoptr(GList) tracks = g_hash_table_get_values(sampler->living);
        visit_all(sampler, tracks, now);
        /* Uneven, so as not to fall in step with the target. */
        Micros pause = (Micros)((double)interval * g_random_double_range(0.9, 1.1));
        if (!collect(sampler, tracks, now + pause) ||
            (tick >= n_samples && now - sampler->last_news > LONGEST_SILENCE + interval))
            break;
    }
}

void sampler_forget(Sampler *sampler, const Track *keep)
{
    for (unsigned p = sampler->processes->len; p-- > 0;) {
        Process *process = sampler->processes->pdata[p];
        for (unsigned t = process->tracks->len; t-- > 0;) {
            Track *track = process->tracks->pdata[t];
            track->started_late = false;
            if (track != keep)
                forget_history(track);
            if (track->ended && track != keep) {
                g_ptr_array_remove_index(process->tracks, t);
                sampler->n_tracks--;
            }
        }
        g_clear_pointer(&process->space, space_free); /* it may have loaded other code by now */
        if (!process->tracks->len)
            g_ptr_array_remove_index(sampler->processes, p);
    }
    sampler->has_looked = sampler->has_overflowed = false;
}

bool sampler_has_overflowed(const Sampler *sampler)
{
    return sampler->has_overflowed;
}

static Judgement judge_track(const Track *track, bool heed_memory)
{
    if (track->ended)
        return (Judgement){.verdict = VERDICT_PROGRESSING, .reason = BECAUSE_ENDED};
    Judgement judgement =
        verdict_judge((const Sample *)track->samples->data, track->samples->len, heed_memory);
    if (judgement.verdict != VERDICT_PROGRESSING && tripwire_is_tripped(track->tripwire))
        return (Judgement){.verdict = VERDICT_PROGRESSING, .reason = BECAUSE_CALL_RETURNED};
    return judgement;
}

/* Returns whether any of its threads progresses. */
static bool judge_process(const Process *process, bool heed_memory)
{
    bool any_progress = false;
    for (unsigned i = 0; i < process->tracks->len; i++) {
        Track *track = process->tracks->pdata[i];
        track->judgement = judge_track(track, heed_memory);
        any_progress |= track->judgement.verdict == VERDICT_PROGRESSING;
    }
    return any_progress;
}

GPtrArray *sampler_judge(Sampler *sampler)
{
    GPtrArray *tracks = g_ptr_array_new();
    for (unsigned i = 0; i < sampler->processes->len; i++) {
        const Process *process = sampler->processes->pdata[i];
        if (!judge_process(process, false))
            judge_process(process, true);
        g_ptr_array_extend(tracks, process->tracks, NULL, NULL);
    }
    return tracks;
}
