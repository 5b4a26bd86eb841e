#include "stacks/summary.h"

#include <string.h>

enum { MAX_CLAUSES = 12, BUSY_PERCENT = 1 };

/* How much a thread says about its rank. A helper that wakes now and then says little. */
static int interest(const ThreadReport *thread)
{
    if (thread->verdict == VERDICT_SPINNING && !thread->waits)
        return 6;
    if (thread->verdict == VERDICT_PROGRESSING && thread->cpu_percent >= BUSY_PERCENT)
        return 5;
    if (thread->waits)
        return strcasestr(thread->where, "MPI") ? 4 : 1;
    if (thread->tid == thread->pid && g_strcmp0(thread->call, "wait4") != 0) /* not a wrapper */
        return thread->verdict == VERDICT_PROGRESSING ? 3 : 2;
    return 0;
}

static const ThreadReport *last_of(const GPtrArray *threads)
{
    return threads->len ? threads->pdata[threads->len - 1] : NULL;
}

GPtrArray *summary_key_threads(const Report *report)
{
    GPtrArray *keys = g_ptr_array_new();
    bool has_ranks = report->threads->len && last_of(report->threads)->rank != NO_RANK;
    for (unsigned i = 0; i < report->threads->len; i++) {
        ThreadReport *thread = report->threads->pdata[i];
        const ThreadReport *rival = last_of(keys);
        if (has_ranks && thread->rank == NO_RANK)
            continue;
        if (!has_ranks || !rival || rival->rank != thread->rank)
            g_ptr_array_add(keys, thread);
        else if (interest(thread) > interest(rival))
            keys->pdata[keys->len - 1] = thread;
    }
    return keys;
}

static int number_of(const ThreadReport *thread)
{
    return thread->rank == NO_RANK ? thread->tid : thread->rank;
}

static void append_range(GString *text, int first, int last)
{
    if (!g_str_has_suffix(text->str, " "))
        g_string_append_c(text, ',');
    g_string_append_printf(text, first == last ? "%d" : "%d-%d", first, last);
}

void summary_append_members(GString *text, const GPtrArray *threads)
{
    g_string_append(text, last_of(threads)->rank == NO_RANK ? "thread" : "rank");
    g_string_append(text, threads->len > 1 ? "s " : " ");
    for (unsigned i = 0; i < threads->len; i++) {
        int first = number_of(threads->pdata[i]), last = first;
        for (; i + 1 < threads->len && number_of(threads->pdata[i + 1]) - 1 == last; i++)
            last++;
        append_range(text, first, last);
    }
}

/* Programs call PMPI_Recv by its other name, and Open MPI's MPI_Finalize leaves no frame. */
const char *summary_where(const ThreadReport *thread)
{
    if (strcmp(thread->where, "ompi_mpi_finalize") == 0)
        return "MPI_Finalize";
    return thread->where + g_str_has_prefix(thread->where, "PMPI_");
}

static void append_doing(GString *text, const ThreadReport *thread, bool plural)
{
    static const char *const verbs[][2] = {
        [VERDICT_SPINNING] = {"spins", "spin"},
        [VERDICT_BLOCKED] = {"is blocked", "are blocked"},
        [VERDICT_PROGRESSING] = {"progresses", "progress"},
        [N_VERDICTS] = {"waits", "wait"},
    };
    g_string_append_printf(text, "%s in %s",
                           verbs[thread->waits ? N_VERDICTS : thread->verdict][plural],
                           summary_where(thread));
}

const char *location_brief(const char *location)
{
    const char *slash = strrchr(location, '/');
    return slash ? slash + 1 : location;
}

/* Threads that do the same in the same function, called from the same line. */
typedef struct {
    GPtrArray *threads;
    char *doing;
    const char *called_at;
} Group;

static void group_free(void *data)
{
    Group *group = data;
    g_ptr_array_unref(group->threads);
    g_free(group->doing);
    g_free(group);
}

/* Empty for a thread that progresses, which may be found anywhere. */
static const char *called_at(const ThreadReport *thread)
{
    size_t index;
    const Stack *stack = thread_anchor(thread, &index);
    if (!stack || index + 1 == stack->frames->len || thread->verdict == VERDICT_PROGRESSING)
        return "";
    return location_brief(stack_frame(stack, index + 1)->location);
}

static int compare_oddness(const void *a, const void *b)
{
    const GPtrArray *x = (*(Group *const *)a)->threads, *y = (*(Group *const *)b)->threads;
    return (int)x->len - (int)y->len ?: interest(last_of(y)) - interest(last_of(x));
}

/* Adds to n_alike, by each group's doing, how many groups do that. */
static GPtrArray *group_threads(const GPtrArray *threads, GHashTable *n_alike)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func(group_free);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < threads->len; i++) {
        g_autoptr(GString) doing = g_string_new(NULL);
        append_doing(doing, threads->pdata[i], false);
        const char *caller = called_at(threads->pdata[i]);
        g_autofree char *key = g_strconcat(doing->str, "\n", caller, NULL);
        Group *group = g_hash_table_lookup(by_key, key);
        if (!group) {
            group = g_new(Group, 1);
            *group = (Group){g_ptr_array_new(), g_strdup(doing->str), caller};
            g_ptr_array_add(groups, group);
            g_hash_table_insert(by_key, g_steal_pointer(&key), group);
            size_t before = GPOINTER_TO_SIZE(g_hash_table_lookup(n_alike, group->doing));
            g_hash_table_insert(n_alike, group->doing, GSIZE_TO_POINTER(before + 1));
        }
        g_ptr_array_add(group->threads, threads->pdata[i]);
    }
    g_ptr_array_sort(groups, compare_oddness);
    return groups;
}

/* Appends the ranks that no key thread has, and returns how many there are. */
static int append_missing(GString *text, const GPtrArray *keys, int n_ranks)
{
    int n_missing = 0, next = 0;
    for (unsigned i = 0; i <= keys->len && next < n_ranks; i++) {
        int rank = i < keys->len ? ((const ThreadReport *)keys->pdata[i])->rank : n_ranks;
        rank = MIN(rank, n_ranks);
        if (rank > next) {
            append_range(text, next, rank - 1);
            n_missing += rank - next;
        }
        next = rank + 1;
    }
    return n_missing;
}

static void append_clause(GString *text, const Group *group, bool name_caller)
{
    summary_append_members(text, group->threads);
    g_string_append_c(text, ' ');
    append_doing(text, last_of(group->threads), group->threads->len > 1);
    if (name_caller && *group->called_at)
        g_string_append_printf(text, " at %s", group->called_at);
}

char *summary_sentence(const Report *report)
{
    g_autoptr(GPtrArray) keys = summary_key_threads(report);
    g_autoptr(GHashTable) n_alike = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) groups = group_threads(keys, n_alike);
    GString *text = g_string_new(groups->len ? "" : "no thread was sampled");
    for (unsigned i = 0; i < groups->len; i++) {
        if (i == MAX_CLAUSES - 1 && groups->len > MAX_CLAUSES) {
            g_string_append_printf(text, "; %u more groups", groups->len - MAX_CLAUSES);
            i = groups->len - 1; /* the largest */
        }
        const Group *group = groups->pdata[i];
        g_string_append(text, i ? "; " : "");
        append_clause(text, group,
                      GPOINTER_TO_SIZE(g_hash_table_lookup(n_alike, group->doing)) > 1);
    }
    g_autoptr(GString) missing = g_string_new(" ");
    int n_missing = append_missing(missing, keys, report->n_ranks);
    if (n_missing)
        g_string_append_printf(
            text, n_missing > 1 ? "; ranks%s were not sampled" : "; rank%s was not sampled",
            missing->str);
    return g_string_free(text, FALSE);
}

bool summary_is_stuck(const Report *report)
{
    for (unsigned i = 0; i < report->threads->len; i++)
        if (((const ThreadReport *)report->threads->pdata[i])->verdict == VERDICT_PROGRESSING)
            return false;
    g_autoptr(GPtrArray) keys = summary_key_threads(report);
    g_autoptr(GString) missing = g_string_new(NULL);
    return keys->len && !report->problems->len && !append_missing(missing, keys, report->n_ranks);
}
