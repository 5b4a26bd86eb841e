#include "stacks/describe.h"

#include <inttypes.h>

#include "stacks/source.h"
#include "stacks/symbols.h"
#include "stacks/syscalls.h"

typedef struct {
    Report *report;
    GHashTable *frames_of_site; /* a GArray of StackFrame for each */
} Describer;

/* The samples of a thread that have the very same sites. */
typedef struct {
    const Sample *sample;
    unsigned count;
} Variant;

static const char *take_string(Report *report, char *text)
{
    const char *kept = report_string(report, text);
    g_free(text);
    return kept;
}

static const GArray *frames_of(const Describer *describer, Site *site)
{
    GArray *frames = g_hash_table_lookup(describer->frames_of_site, site);
    if (frames)
        return frames;
    frames = g_array_new(FALSE, FALSE, sizeof(StackFrame));
    /* Every stack passes through libc, whose lines tell a user nothing, and whose debug file takes
     * ten times as long to unpack as all the rest of a quick look. */
    const GArray *lines = site_is_libc(site) ? NULL : site_lines(site);
    for (unsigned i = 0; i < (lines ? lines->len : 1); i++) {
        const SourceLine *line = lines ? &g_array_index(lines, SourceLine, i) : &(SourceLine){0};
        char *function = line->inlined ? symbol_readable(line->inlined) : g_strdup(site->function);
        char *location =
            line->file && line->line > 0
                ? g_strdup_printf("%s:%d", line->file, line->line)
                : g_strdup_printf("%s+0x%" PRIx64, module_name(site->module), site->address);
        StackFrame frame = {take_string(describer->report, function),
                            take_string(describer->report, location), line->inlined != NULL};
        g_array_append_val(frames, frame);
    }
    g_hash_table_insert(describer->frames_of_site, site, frames);
    return frames;
}

static int compare_variants(const void *a, const void *b)
{
    return (int)((const Variant *)b)->count - (int)((const Variant *)a)->count;
}

/* Commonest first. */
static GArray *count_variants(const Track *track)
{
    GArray *variants = g_array_new(FALSE, FALSE, sizeof(Variant));
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_bytes_hash, g_bytes_equal); /* from 1 */
    for (unsigned i = 0; i < track->samples->len; i++) {
        const Sample *sample = &g_array_index(track->samples, Sample, i);
        unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, sample->sites));
        if (!number) {
            number = g_array_append_vals(variants, &(Variant){sample, 0}, 1)->len;
            g_hash_table_insert(numbers, sample->sites, GUINT_TO_POINTER(number));
        }
        g_array_index(variants, Variant, number - 1).count += sample->weight;
    }
    g_array_sort(variants, compare_variants);
    return variants;
}

static GBytes *function_names(const Stack *stack)
{
    const char **names = g_new(const char *, stack->frames->len);
    for (unsigned i = 0; i < stack->frames->len; i++)
        names[i] = stack_frame(stack, i)->function;
    return g_bytes_new_take(names, stack->frames->len * sizeof *names);
}

static void add_stacks(const Describer *describer, ThreadReport *thread, const GArray *variants)
{
    g_autoptr(GHashTable) numbers =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    for (unsigned v = 0; v < variants->len; v++) {
        const Variant *variant = &g_array_index(variants, Variant, v);
        Stack *stack = thread_add_stack(thread, variant->count);
        size_t depth;
        Site *const *sites = sample_sites(variant->sample, &depth);
        for (size_t i = 0; i < depth; i++) {
            const GArray *frames = frames_of(describer, sites[i]);
            g_array_append_vals(stack->frames, frames->data, frames->len);
        }
        g_autoptr(GBytes) names = function_names(stack);
        unsigned twin = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, names));
        if (twin) {
            g_array_index(thread->stacks, Stack, twin - 1).count += variant->count;
            g_array_set_size(thread->stacks, thread->stacks->len - 1);
        } else {
            g_hash_table_insert(numbers, g_bytes_ref(names), GUINT_TO_POINTER(thread->stacks->len));
        }
    }
}

static const StackFrame *from_root(const Stack *stack, size_t level)
{
    return stack_frame(stack, stack->frames->len - 1 - level);
}

/* How many of a sample's sites, from the top, are a library's rather than its caller's. */
static size_t library_depth(const Sample *sample, bool count_wait)
{
    if (count_wait && sample->wait)
        return sample->wait_depth;
    size_t depth, n_inside = 0;
    Site *const *sites = sample_sites(sample, &depth);
    while (n_inside + 1 < depth && site_is_libc(sites[n_inside]))
        n_inside++;
    return n_inside;
}

/* The innermost function that every sample is in, since the loop must be there, less the first
 * stack's top n_skipped real functions. Samples that were not unwound to the same root have no say.
 */
static const char *loop_function(const ThreadReport *thread, size_t n_skipped)
{
    const Stack *first = thread_stack(thread, 0);
    size_t n_common = first->frames->len;
    for (size_t i = 0; n_skipped > 0; i++, n_common--)
        n_skipped -= !stack_frame(first, i)->inlined;
    for (size_t s = 1; s < thread->stacks->len; s++) {
        const Stack *other = thread_stack(thread, s);
        size_t level = 0;
        while (level < MIN(n_common, other->frames->len) &&
               from_root(first, level)->function == from_root(other, level)->function)
            level++;
        n_common = level ?: n_common;
    }
    /* Nearly all of a loop's time may go to one instruction, in an inlined wrapper. */
    const StackFrame *innermost = from_root(first, n_common - 1);
    bool is_wrapper = innermost->inlined && n_common == first->frames->len &&
                      strcmp(innermost[1].function, "main") != 0;
    return innermost[is_wrapper].function;
}

/* For a thread that waits or is blocked, the library function that the program called. */
static const char *find_where(Report *report, const ThreadReport *thread, const GArray *variants)
{
    const Variant *variant = &g_array_index(variants, Variant, 0);
    while (thread->waits && !variant->sample->wait)
        variant++;
    size_t depth;
    Site *const *sites = sample_sites(variant->sample, &depth);
    if (!depth)
        return report_string(report, "an unknown place");
    bool stuck_in_own_loop = thread->verdict == VERDICT_SPINNING && !thread->waits;
    size_t n_inside = library_depth(variant->sample, !stuck_in_own_loop);
    if (thread->waits || thread->verdict == VERDICT_BLOCKED)
        return report_string(report, sites[MAX(n_inside, 1) - 1]->function);
    return loop_function(thread, n_inside);
}

static const char *find_call(Report *report, const Sample *sample)
{
    if (sample->syscall < 0)
        return NULL;
    const char *name = syscall_name(sample->syscall);
    return name ?: take_string(report, g_strdup_printf("system call %ld", sample->syscall));
}

static const char *kind_of_sleep(const Track *track)
{
    char state = track_state(track);
    return state == 'D'                    ? "in uninterruptible sleep"
           : g_ascii_tolower(state) == 't' ? "stopped"
                                           : "asleep";
}

static char *explain(const Track *track)
{
    unsigned n = track->samples->len;
    size_t n_states = track->judgement.n_states;
    const char *whose = track->judgement.waits ? "its caller's " : "";
    switch (track->judgement.reason) {
    case BECAUSE_STATES_RECUR:
        if (n_states == 1)
            return g_strdup_printf("%sregisters and stack are the same in all %u samples", whose,
                                   n);
        return g_strdup_printf("%sregisters and stack go round %zu states in %u samples", whose,
                               n_states, n);
    case BECAUSE_NEVER_RAN:
        return g_strdup_printf("%s, and never ran between %u samples", kind_of_sleep(track), n);
    case BECAUSE_TOO_FEW_SAMPLES:
        return g_strdup("too few samples to tell");
    case BECAUSE_DATA_MOVED:
        return g_strdup("it reads or writes data");
    case BECAUSE_CALL_RETURNED:
        return g_strdup("the calls that it waits in return");
    case BECAUSE_STATE_CHANGES:
        return g_strdup_printf("registers and stack show %zu states in %u samples", n_states, n);
    case BECAUSE_MEMORY_CHANGES:
        return g_strdup("registers and stack recur, but the memory that it works on changes");
    case BECAUSE_MOVED_ON:
        return g_strdup("it has moved on from where it was at first");
    case BECAUSE_ENDED:
        return g_strdup("it ended");
    }
    g_assert_not_reached();
}

static int cpu_percent(const Track *track)
{
    uint64_t used = track->last.run.cpu_nanoseconds - track->first.run.cpu_nanoseconds;
    Micros span = track->last.time - track->first.time;
    return span > 0 ? (int)MIN(100, (used / 10 + (uint64_t)span / 2) / (uint64_t)span) : 0;
}

static void add_thread(const Describer *describer, const Track *track, int rank)
{
    Report *report = describer->report;
    ThreadReport *thread = report_add_thread(report);
    thread->host = report_string(report, g_get_host_name());
    thread->name = report_string(report, track->name);
    thread->pid = track->process->pid;
    thread->tid = track->tid;
    thread->rank = rank;
    thread->verdict = track->judgement.verdict;
    thread->waits = track->judgement.waits;
    thread->evidence = take_string(report, explain(track));
    thread->cpu_percent = cpu_percent(track);

    g_autoptr(GArray) variants = count_variants(track);
    add_stacks(describer, thread, variants);
    thread->where = find_where(report, thread, variants);
    if (thread->verdict == VERDICT_BLOCKED)
        thread->call = find_call(report, g_array_index(variants, Variant, 0).sample);
}

static void add_problem(Report *report, const Track *track)
{
    pid_t pid = track->process->pid;
    g_autofree char *why =
        track->failure
            ? target_explain_refusal(pid, track->tid, track->failure)
            : g_strdup_printf("thread %d does not leave the kernel, or gets no CPU", track->tid);
    char *sentence = g_strdup_printf("cannot sample process %d (%s) on %s: %s", pid, track->name,
                                     g_get_host_name(), why);
    g_ptr_array_add(report->problems, (char *)take_string(report, sentence));
}

Report *describe_samples(Sampler *sampler)
{
    g_autoptr(GPtrArray) tracks = sampler_judge(sampler);
    g_autoptr(GHashTable) frames_of_site =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    Describer describer = {report_new(), frames_of_site};

    bool has_mpi = false;
    for (unsigned i = 0; i < tracks->len; i++)
        has_mpi |= ((const Track *)tracks->pdata[i])->process->rank.from_mpi;

    const Process *complained_of = NULL;
    for (unsigned i = 0; i < tracks->len; i++) {
        const Track *track = tracks->pdata[i];
        Rank rank = track->process->rank;
        if (rank.from_mpi != has_mpi)
            rank = (Rank){.rank = NO_RANK};
        describer.report->n_ranks = MAX(describer.report->n_ranks, rank.n_ranks);
        if (track->samples->len) {
            add_thread(&describer, track, rank.rank);
        } else if (!track->ended && track->process != complained_of) {
            add_problem(describer.report, track);
            complained_of = track->process;
        }
    }
    if (sampler_has_overflowed(sampler))
        g_ptr_array_add(describer.report->problems,
                        "so many threads started meanwhile that some were left out");
    report_finish(describer.report);
    return describer.report;
}
