#include "stacks/render.h"

#include <inttypes.h>

#include "stacks/calltree.h"
#include "stacks/summary.h"

enum { HISTOGRAM_ROWS = 6 };

static int compare_counts(const void *a, const void *b)
{
    const CallNode *x = *(CallNode *const *)a, *y = *(CallNode *const *)b;
    return (x->count < y->count) - (x->count > y->count);
}

/* As in "lifo_push > cmpset_ptr": the real function, then what is inlined in it. */
static char *top_label(const Stack *stack)
{
    GString *label = g_string_new(stack->frames->len ? "" : "(unknown)");
    for (size_t i = 0; i < stack->frames->len; i++) {
        g_string_prepend(g_string_prepend(label, i ? " > " : ""), stack_frame(stack, i)->function);
        if (!stack_frame(stack, i)->inlined)
            break;
    }
    return g_string_free(label, FALSE);
}

static void append_histogram(GString *out, const ThreadReport *thread)
{
    /* One level of top frames, with a location below each. */
    g_autoptr(CallNode) tops = call_node_new("");
    for (size_t s = 0; s < thread->stacks->len; s++) {
        const Stack *stack = thread_stack(thread, s);
        g_autofree char *label = top_label(stack);
        const char *location = stack->frames->len ? stack_frame(stack, 0)->location : "";
        call_node_enter(call_node_enter(tops, label, thread, stack->count),
                        location_brief(location), thread, stack->count);
    }
    g_ptr_array_sort(tops->children, compare_counts);
    uint64_t n_left_out = 0;
    for (unsigned i = 0; i < tops->children->len; i++) {
        const CallNode *top = tops->children->pdata[i], *location = top->children->pdata[0];
        if (i < HISTOGRAM_ROWS)
            g_string_append_printf(out, "%7" PRIu64 " %-40s  %s\n", top->count, top->label,
                                   location->label);
        else
            n_left_out += top->count;
    }
    if (n_left_out)
        g_string_append_printf(out, "%7" PRIu64 " elsewhere\n", n_left_out);
}

static void append_thread(GString *out, const ThreadReport *thread)
{
    if (thread->rank != NO_RANK)
        g_string_append_printf(out, "rank %d, ", thread->rank);
    g_string_append_printf(out, "thread %d (%s) of process %d on %s, at %d%% CPU\n", thread->tid,
                           thread->name, thread->pid, thread->host, thread->cpu_percent);
    g_string_append_printf(out, "  %s%s in %s", verdict_names[thread->verdict],
                           thread->waits ? " as it waits" : "", summary_where(thread));
    if (thread->call && strcmp(thread->call, thread->where) != 0)
        g_string_append_printf(out, " (%s)", thread->call);
    g_string_append_printf(out, ": %s\n", thread->evidence);
    append_histogram(out, thread);
    g_string_append_c(out, '\n');
}

/* The way to what each thread does. Below that, ranks differ by mere chance. */
static void add_path(CallNode *node, const ThreadReport *thread)
{
    size_t anchor;
    const Stack *stack = thread_anchor(thread, &anchor);
    for (size_t i = stack ? stack->frames->len : 0; stack && --i > anchor;) {
        const StackFrame *frame = stack_frame(stack, i);
        g_autofree char *label =
            g_strconcat(frame->function, "  ", location_brief(frame->location), NULL);
        node = call_node_enter(node, label, thread, 1);
    }
    g_autofree char *leaf =
        g_strdup_printf("%s: %s", summary_where(thread),
                        thread->waits ? "waiting" : verdict_names[thread->verdict]);
    call_node_enter(node, leaf, thread, 1);
}

/* Indents only where the tree forks. */
static void append_branches(GString *out, const CallNode *fork, GString *margin)
{
    for (unsigned i = 0; i < fork->children->len; i++) {
        const CallNode *node = fork->children->pdata[i];
        bool is_last = i + 1 == fork->children->len;
        g_string_append_printf(out, "%s%s", margin->str, is_last ? "`- " : "+- ");
        summary_append_members(out, node->threads);
        size_t margin_before = margin->len;
        g_string_append(margin, is_last ? "   " : "|  ");
        g_string_append_printf(out, "\n%s%s\n", margin->str, node->label);
        while (node->children->len == 1) {
            node = node->children->pdata[0];
            g_string_append_printf(out, "%s%s\n", margin->str, node->label);
        }
        append_branches(out, node, margin);
        g_string_truncate(margin, margin_before);
    }
}

void render_tree(const Report *report, GString *out)
{
    g_autoptr(GPtrArray) keys = summary_key_threads(report);
    g_autoptr(CallNode) root = call_node_new("");
    for (unsigned i = 0; i < keys->len; i++)
        add_path(root, keys->pdata[i]);
    g_autoptr(GString) margin = g_string_new(NULL);
    append_branches(out, root, margin);
}

void render_brief(const Report *report, GString *out)
{
    render_tree(report, out);
    g_autofree char *sentence = summary_sentence(report);
    g_string_append_printf(out, "\n%s\n", sentence);
}

void render_text(const Report *report, GString *out)
{
    for (unsigned i = 0; i < report->threads->len; i++)
        append_thread(out, report->threads->pdata[i]);
    render_brief(report, out);
}

static void append_folded(GString *out, const CallNode *node, GString *path)
{
    uint64_t n_here = node->count;
    for (unsigned i = 0; i < node->children->len; i++) {
        const CallNode *child = node->children->pdata[i];
        size_t length = path->len;
        g_autofree char *name = g_strdelimit(g_strdup(child->label), ";", ':');
        g_string_append(g_string_append(path, length ? ";" : ""), name);
        append_folded(out, child, path);
        g_string_truncate(path, length);
        n_here -= child->count;
    }
    if (n_here)
        g_string_append_printf(out, "%s %" PRIu64 "\n", path->len ? path->str : "(unknown)",
                               n_here);
}

void render_folded(const Report *report, GString *out)
{
    g_autoptr(CallNode) root = call_tree_of_samples(report->threads);
    g_autoptr(GString) path = g_string_new(NULL);
    append_folded(out, root, path);
}
