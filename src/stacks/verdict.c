#include "stacks/verdict.h"

#include "stacks/syscalls.h"

/* A loop shows its few pcs in any order, so a shorter run of them proves no change of course. */
enum { SHORTEST_ERA = 8, FEWEST_NEW_PLACES = 3 };

/* A computation reaches states that it has not been in. A loop that waits goes round the same few.
 * Only samples taken at the same place can be compared. */
typedef struct {
    size_t n_states;
    size_t repeats;  /* samples in a state seen before */
    size_t returns;  /* of those, the ones whose place had been in another state since */
    size_t advances; /* samples in a new state at a known place */
    size_t late_new_places, late_running_repeats; /* in the second half */
    bool moved_on; /* there is a moment that no state from before outlives */
} Tally;

/* A sample, through the view that the thread is judged by. */
typedef struct {
    const Sample *sample;
    void *place, *state; /* digests, as keys */
} Glimpse;

static size_t count_waits(const Sample *samples, size_t n, WaitKind kind, const Sample **last)
{
    size_t count = 0;
    for (size_t i = 0; i < n; i++)
        if (samples[i].wait == kind) {
            count++;
            *last = &samples[i];
        }
    return count;
}

static bool ever_polls(const Sample *samples, size_t n)
{
    for (size_t i = 0; i < n; i++)
        if (samples[i].polls)
            return true;
    return false;
}

/* Between two calls of MPI_Test, the caller's scratch registers still hold the library's counters.
 * So where most samples are in such calls, those in their caller, or its stub, are left out. */
static GArray *take_glimpses(const Sample *samples, size_t n, bool heed_memory)
{
    const Sample *poller = NULL;
    bool mostly_polling = count_waits(samples, n, WAIT_POLLING, &poller) > n / 2;
    bool polls = ever_polls(samples, n);
    GArray *glimpses = g_array_sized_new(FALSE, FALSE, sizeof(Glimpse), (unsigned)n);
    for (const Sample *sample = samples; sample < samples + n; sample++) {
        if (mostly_polling && !sample->wait &&
            poller->outer_stack_pointer - sample->outer_stack_pointer <= sizeof(void *))
            continue;
        const View *view = polls ? &sample->outer : &sample->whole;
        Glimpse glimpse = {sample, (void *)view->place,
                           (void *)(heed_memory ? view->memory : view->state)};
        g_array_append_val(glimpses, glimpse);
    }
    return glimpses;
}

static bool rests(const Sample *sample)
{
    return sample->asleep || sample->wait == WAIT_BLOCKING;
}

static bool moves_on(const GArray *glimpses, GHashTable *last_seen)
{
    size_t n = glimpses->len, reach = 0;
    for (size_t i = 1; i < n; i++) {
        const Glimpse *now = &g_array_index(glimpses, Glimpse, i), *before = now - 1;
        reach = MAX(reach, GPOINTER_TO_SIZE(g_hash_table_lookup(last_seen, before->state)));
        bool telling = rests(before->sample) && rests(now->sample)
                           ? before->sample->outer.chain != now->sample->outer.chain
                           : i >= SHORTEST_ERA && n - i >= SHORTEST_ERA;
        if (reach < i && i >= n / 4 && telling)
            return true;
    }
    return false;
}

static Tally tally_states(const Sample *samples, size_t n, bool heed_memory)
{
    g_autoptr(GArray) glimpses = take_glimpses(samples, n, heed_memory);
    g_autoptr(GHashTable) last_seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) state_at_place = g_hash_table_new(NULL, NULL);
    Tally tally = {0};
    for (size_t i = 0; i < glimpses->len; i++) {
        const Glimpse *now = &g_array_index(glimpses, Glimpse, i);
        void *state_before = g_hash_table_lookup(state_at_place, now->place);
        bool is_new = g_hash_table_insert(last_seen, now->state, GSIZE_TO_POINTER(i));
        bool late = i >= glimpses->len / 2;
        g_hash_table_insert(state_at_place, now->place, now->state);

        tally.repeats += !is_new;
        tally.returns += !is_new && now->state != state_before;
        tally.advances += is_new && state_before;
        tally.late_new_places += late && !state_before;
        tally.late_running_repeats += late && !is_new && !now->sample->asleep;
    }
    tally.n_states = g_hash_table_size(last_seen);
    tally.moved_on = moves_on(glimpses, last_seen);
    return tally;
}

static bool moved_data(const Sample *before, const Sample *sample)
{
    bool woke_in_transfer = before->asleep && sample->asleep && sample->woke &&
                            before->syscall == sample->syscall &&
                            syscall_has(sample->syscall, SYSCALL_MOVES_DATA);
    return woke_in_transfer || sample->moved_data || sample->io_bytes != before->io_bytes;
}

static bool left_call(const Sample *before, const Sample *sample)
{
    return before->wait == WAIT_BLOCKING && before->complete && sample->complete &&
           sample->outer.chain != before->outer.chain;
}

static bool ran(const Sample *before G_GNUC_UNUSED, const Sample *sample)
{
    return sample->woke;
}

static bool ever(bool (*happened)(const Sample *, const Sample *), const Sample *samples, size_t n)
{
    for (size_t i = 1; i < n; i++)
        if (happened(&samples[i - 1], &samples[i]))
            return true;
    return false;
}

static bool keeps_changing(const Tally *tally)
{
    return tally->repeats == 0 || tally->advances > tally->returns ||
           (tally->late_new_places >= FEWEST_NEW_PLACES &&
            tally->late_new_places > tally->late_running_repeats);
}

static Reason find_reason(const Sample *samples, size_t n, bool heed_memory, size_t *n_states)
{
    Tally tally = tally_states(samples, n, false);
    *n_states = tally.n_states;
    if (n > 0 && samples[0].asleep && !ever(ran, samples, n))
        return BECAUSE_NEVER_RAN;
    if (n < 2)
        return BECAUSE_TOO_FEW_SAMPLES;
    if (keeps_changing(&tally))
        return BECAUSE_STATE_CHANGES;
    if (ever(moved_data, samples, n))
        return BECAUSE_DATA_MOVED;
    if (ever(left_call, samples, n))
        return BECAUSE_CALL_RETURNED;
    if (tally.moved_on)
        return BECAUSE_MOVED_ON;
    if (!heed_memory)
        return BECAUSE_STATES_RECUR;
    tally = tally_states(samples, n, true);
    return keeps_changing(&tally) || tally.moved_on ? BECAUSE_MEMORY_CHANGES : BECAUSE_STATES_RECUR;
}

Judgement verdict_judge(const Sample *samples, size_t n_samples, bool heed_memory)
{
    Judgement judgement = {.verdict = VERDICT_PROGRESSING};
    judgement.reason = find_reason(samples, n_samples, heed_memory, &judgement.n_states);
    if (judgement.reason == BECAUSE_STATES_RECUR || judgement.reason == BECAUSE_NEVER_RAN) {
        size_t n_asleep = 0, n_waiting = 0;
        for (size_t i = 0; i < n_samples; i++) {
            n_asleep += samples[i].asleep;
            n_waiting += samples[i].wait != WAIT_NONE;
        }
        judgement.waits = 2 * n_waiting > n_samples && ever_polls(samples, n_samples);
        judgement.verdict = 2 * n_asleep > n_samples ? VERDICT_BLOCKED : VERDICT_SPINNING;
    }
    return judgement;
}
