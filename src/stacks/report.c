#include "stacks/report.h"

#include <string.h>

#include "base/text.h"

const char *const verdict_names[] = {"spinning", "blocked", "progressing", NULL};

static void stack_clear(void *stack)
{
    g_array_unref(((Stack *)stack)->frames);
}

static void thread_free(void *thread)
{
    g_array_unref(((ThreadReport *)thread)->stacks);
    g_free(thread);
}

Report *report_new(void)
{
    Report *report = g_new0(Report, 1);
    report->threads = g_ptr_array_new_with_free_func(thread_free);
    report->problems = g_ptr_array_new();
    report->strings = g_string_chunk_new(65536);
    return report;
}

void report_free(Report *report)
{
    g_ptr_array_unref(report->threads);
    g_ptr_array_unref(report->problems);
    g_string_chunk_free(report->strings);
    g_free(report);
}

static bool is_plain_ascii(const char *text)
{
    while (g_ascii_isprint(*text))
        text++;
    return !*text;
}

const char *report_string(Report *report, const char *untrusted)
{
    g_autofree char *mended = is_plain_ascii(untrusted) ? NULL : text_printable(untrusted, -1);
    return g_string_chunk_insert_const(report->strings, mended ?: untrusted);
}

ThreadReport *report_add_thread(Report *report)
{
    ThreadReport *thread = g_new0(ThreadReport, 1);
    thread->stacks = g_array_new(FALSE, FALSE, sizeof(Stack));
    g_array_set_clear_func(thread->stacks, stack_clear);
    g_ptr_array_add(report->threads, thread);
    return thread;
}

Stack *thread_add_stack(ThreadReport *thread, unsigned count)
{
    Stack stack = {count, g_array_new(FALSE, FALSE, sizeof(StackFrame))};
    g_array_append_val(thread->stacks, stack);
    return &g_array_index(thread->stacks, Stack, thread->stacks->len - 1);
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_threads(const void *a, const void *b)
{
    const ThreadReport *x = *(ThreadReport *const *)a, *y = *(ThreadReport *const *)b;
    return COMPARE(x->rank, y->rank)
               ?: strverscmp(x->host, y->host) ?: COMPARE(x->pid, y->pid) ?: COMPARE(x->tid, y->tid);
}

static int compare_stacks(const void *a, const void *b)
{
    return COMPARE(((const Stack *)b)->count, ((const Stack *)a)->count);
}

void report_finish(Report *report)
{
    g_ptr_array_sort(report->threads, compare_threads);
    gsize n_threads;
    g_autofree ThreadReport **threads =
        (ThreadReport **)g_ptr_array_steal(report->threads, &n_threads);
    for (size_t i = 0; i < n_threads; i++) {
        if (i + 1 < n_threads && compare_threads(&threads[i], &threads[i + 1]) == 0) {
            thread_free(threads[i]);
        } else {
            g_array_sort(threads[i]->stacks, compare_stacks);
            g_ptr_array_add(report->threads, threads[i]);
        }
    }
}

const Stack *thread_anchor(const ThreadReport *thread, size_t *index)
{
    for (size_t s = 0; s < thread->stacks->len; s++) {
        const Stack *stack = thread_stack(thread, s);
        for (*index = stack->frames->len; (*index)-- > 0;)
            if (stack_frame(stack, *index)->function == thread->where)
                return stack;
    }
    return NULL;
}
