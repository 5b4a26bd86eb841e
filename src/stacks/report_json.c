#include "stacks/report_json.h"

#include <jansson.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "stacks/render.h"
#include "stacks/summary.h"

enum { FORMAT_VERSION = 1, MAX_FILE_BYTES = 1 << 30, MAX_STACK_FRAMES = 4096 };

static json_t *stack_to_json(const Stack *stack)
{
    json_t *functions = json_array(), *locations = json_array(), *inlined = json_array();
    for (unsigned i = 0; i < stack->frames->len; i++) {
        const StackFrame *frame = stack_frame(stack, i);
        json_array_append_new(functions, json_string(frame->function));
        json_array_append_new(locations, json_string(frame->location));
        if (frame->inlined)
            json_array_append_new(inlined, json_integer(i));
    }
    return json_pack("{si so so so}", "count", (int)stack->count, "frames", functions, "locations",
                     locations, "inlined", inlined);
}

static json_t *thread_to_json(const ThreadReport *thread)
{
    json_t *stacks = json_array();
    for (unsigned i = 0; i < thread->stacks->len; i++)
        json_array_append_new(stacks, stack_to_json(thread_stack(thread, i)));
    return json_pack("{ss si si ss so ss sb ss ss? ss si so}", "host", thread->host, "pid",
                     thread->pid, "tid", thread->tid, "name", thread->name, "rank",
                     thread->rank == NO_RANK ? json_null() : json_integer(thread->rank), "verdict",
                     verdict_names[thread->verdict], "waits", thread->waits, "where", thread->where,
                     "call", thread->call, "evidence", thread->evidence, "cpu_percent",
                     thread->cpu_percent, "stacks", stacks);
}

static int append_to_string(const char *bytes, size_t size, void *out)
{
    g_string_append_len(out, bytes, (gssize)size);
    return 0;
}

void render_json(const Report *report, GString *out)
{
    g_autofree char *sentence = summary_sentence(report);
    g_autoptr(GString) tree = g_string_new(NULL);
    render_tree(report, tree);
    json_t *problems = json_array();
    for (unsigned i = 0; i < report->problems->len; i++)
        json_array_append_new(problems, json_string(report->problems->pdata[i]));
    json_auto_t *head = json_pack("{si ss ss sb si so}", "version", FORMAT_VERSION, "summary",
                                  sentence, "tree", tree->str, "stuck", summary_is_stuck(report),
                                  "ranks", report->n_ranks, "problems", problems);

    /* A thread at a time: as objects, a large job's would take many times the room. */
    g_string_append_c(out, '{');
    json_dump_callback(head, append_to_string, out, JSON_COMPACT | JSON_EMBED);
    g_string_append(out, ",\"threads\":[");
    for (unsigned i = 0; i < report->threads->len; i++) {
        json_auto_t *thread = thread_to_json(report->threads->pdata[i]);
        g_string_append(out, i ? "," : "");
        json_dump_callback(thread, append_to_string, out, JSON_COMPACT);
    }
    g_string_append(out, "]}\n");
}

static bool read_stack(Report *report, ThreadReport *thread, json_t *object, GError **error)
{
    json_int_t count;
    json_t *functions, *locations, *inlined;
    json_error_t fault;
    if (json_unpack_ex(object, &fault, 0, "{sI so so so}", "count", &count, "frames", &functions,
                       "locations", &locations, "inlined", &inlined) != 0)
        return error_set(error, ERR_INVALID, "%s", fault.text);
    size_t depth = json_array_size(functions);
    if (count < 1 || count > INT_MAX || !json_is_array(functions) || depth > MAX_STACK_FRAMES)
        return error_set(error, ERR_INVALID, "a stack needs a positive count and at most %d frames",
                         MAX_STACK_FRAMES);

    Stack *stack = thread_add_stack(thread, (unsigned)count);
    for (size_t i = 0, n_inlined = 0; i < depth; i++) {
        const char *function = json_string_value(json_array_get(functions, i));
        const char *location = json_string_value(json_array_get(locations, i));
        if (!function || !location)
            return error_set(error, ERR_INVALID, "frame %zu lacks its name or location", i);
        json_t *next_inlined = json_array_get(inlined, n_inlined);
        StackFrame frame = {report_string(report, function), report_string(report, location),
                            next_inlined && (size_t)json_integer_value(next_inlined) == i};
        n_inlined += frame.inlined;
        g_array_append_val(stack->frames, frame);
    }
    return true;
}

static bool read_verdict(ThreadReport *thread, const char *name, GError **error)
{
    int index = text_index(name, verdict_names);
    thread->verdict = (Verdict)MAX(index, 0);
    return index >= 0 ||
           error_set(error, ERR_INVALID, "the verdict is not spinning, blocked or progressing");
}

static bool read_rank(ThreadReport *thread, const json_t *rank, GError **error)
{
    json_int_t number = json_is_integer(rank) ? json_integer_value(rank) : NO_RANK;
    thread->rank = (int)number;
    return json_is_null(rank) || (number >= 0 && number <= MAX_RANK) ||
           error_set(error, ERR_INVALID, "the rank is not null or a number up to %d", MAX_RANK);
}

static bool read_thread(Report *report, json_t *object, GError **error)
{
    ThreadReport *thread = report_add_thread(report);
    const char *verdict;
    json_t *rank, *call, *stacks, *stack;
    int waits;
    json_error_t fault;
    if (json_unpack_ex(object, &fault, 0, "{ss si si ss so ss sb ss so ss si so}", "host",
                       &thread->host, "pid", &thread->pid, "tid", &thread->tid, "name",
                       &thread->name, "rank", &rank, "verdict", &verdict, "waits", &waits, "where",
                       &thread->where, "call", &call, "evidence", &thread->evidence, "cpu_percent",
                       &thread->cpu_percent, "stacks", &stacks) != 0)
        return error_set(error, ERR_INVALID, "%s", fault.text);
    if (thread->pid < 1 || thread->tid < 1 || !json_is_array(stacks))
        return error_set(error, ERR_INVALID,
                         "it needs a positive pid and tid, and a list of stacks");
    thread->waits = waits;
    thread->call = json_string_value(call);
    const char **texts[] = {&thread->host, &thread->name, &thread->where, &thread->call,
                            &thread->evidence};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = *texts[i] ? report_string(report, *texts[i]) : NULL;

    for (size_t i = 0; (stack = json_array_get(stacks, i)); i++)
        if (!read_stack(report, thread, stack, error))
            return false;
    return read_verdict(thread, verdict, error) && read_rank(thread, rank, error);
}

static bool read_report(Report *report, json_t *document, GError **error)
{
    json_t *object = json_object_get(document, "stacks") ?: document;
    json_t *threads = json_object_get(object, "threads"), *item;
    json_int_t version = json_integer_value(json_object_get(object, "version"));
    if (!json_is_array(threads))
        return error_set(error, ERR_INVALID,
                         "this is not from \"tacet stacks --json\": it has no threads");
    if (version != FORMAT_VERSION)
        return error_set(error, ERR_INVALID,
                         "its version is not %d; merge with the tacet that wrote it",
                         FORMAT_VERSION);

    const json_t *ranks = json_object_get(object, "ranks");
    if (ranks && !json_is_integer(ranks))
        return error_set(error, ERR_INVALID, "its count of ranks is not a whole number");
    json_int_t n_ranks = json_integer_value(ranks);
    report->n_ranks = (int)CLAMP(n_ranks, report->n_ranks, MAX_RANK);
    for (size_t i = 0; (item = json_array_get(json_object_get(object, "problems"), i)); i++)
        if (json_is_string(item))
            g_ptr_array_add(report->problems,
                            (char *)report_string(report, json_string_value(item)));
    for (size_t i = 0; (item = json_array_get(threads, i)); i++)
        if (!read_thread(report, item, error)) {
            g_prefix_error(error, "threads[%zu]: ", i);
            return false;
        }
    return true;
}

static unsigned line_at(const char *text, const char *place)
{
    unsigned line = 1;
    for (; text < place; text++)
        line += *text == '\n';
    return line;
}

bool report_merge_file(Report *report, const char *path, GError **error)
{
    g_autofree char *text = file_read_text(path, MAX_FILE_BYTES, error);
    if (!text)
        return false;
    const char *at = text, *end = text + strlen(g_strchomp(text));
    if (at == end)
        return error_set(error, ERR_INVALID, "%s: it is empty; did that node's sampler fail?",
                         path);
    while (at < end) {
        at += strspn(at, " \t\r\n");
        json_error_t fault;
        json_auto_t *document = json_loadb(at, (size_t)(end - at), JSON_DISABLE_EOF_CHECK, &fault);
        if (!document)
            error_set(error, ERR_INVALID,
                      "%s; if the launcher labels or mixes lines, give each node a file with "
                      "--output",
                      report_string(report, fault.text));
        if (!document || !read_report(report, document, error)) {
            g_prefix_error(error, "%s:%u: ", path,
                           line_at(text, document ? at : at + fault.position));
            return false;
        }
        at += fault.position;
    }
    return true;
}
