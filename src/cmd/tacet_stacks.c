/* tacet stacks: says where each thread of a job is, and whether it gets anywhere. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/file.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cmd/version.h"
#include "proc/procfs.h"
#include "proc/tree.h"
#include "stacks/describe.h"
#include "stacks/render.h"
#include "stacks/report_json.h"
#include "stacks/watch.h"

enum { EXIT_USAGE = 2, DEFAULT_SAMPLES = 100, MAX_SAMPLES = 100000 };
#define DEFAULT_INTERVAL MILLISECONDS(10)
#define MAX_INTERVAL SECONDS(3600)

typedef struct {
    int n_samples;
    char *interval, *watch, *job, *name, *output;
    gboolean children, merge, json, folded, svg, brief;
    char **arguments;
} Options;

static void options_clear(Options *options)
{
    char *texts[] = {options->interval, options->watch, options->job, options->name,
                     options->output};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_strfreev(options->arguments);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static bool check_options(const Options *o, GError **error)
{
    if (o->json + o->folded + o->svg + o->brief > 1)
        return error_set(error, ERR_INVALID, "choose one of --json, --folded, --svg and --brief");
    if (o->n_samples < 2 || o->n_samples > MAX_SAMPLES)
        return error_set(error, ERR_INVALID,
                         "--samples must be from 2 to %d: a verdict compares them", MAX_SAMPLES);
    if (o->merge && (o->job || o->name || o->watch || o->interval || o->children))
        return error_set(error, ERR_INVALID, "--merge reads files, and samples nothing");
    if (!o->merge && (o->job || o->name) == (o->arguments != NULL))
        return error_set(error, ERR_INVALID, "give either process ids, or --job or --name");
    return true;
}

static bool parse_options(Options *o, int argc, char **argv, GError **error)
{
    const GOptionEntry entries[] = {
        {"job", 'j', 0, G_OPTION_ARG_FILENAME, &o->job,
         "This node's part of a Slurm, Grid Engine or tacet job", "ID"},
        {"name", 0, 0, G_OPTION_ARG_FILENAME, &o->name, "The processes that run this program",
         "PROGRAM"},
        {"children", 0, 0, G_OPTION_ARG_NONE, &o->children,
         "Only the descendants of the processes given", NULL},
        {"samples", 'n', 0, G_OPTION_ARG_INT, &o->n_samples, "Samples of each thread (100)", "N"},
        {"interval", 'i', 0, G_OPTION_ARG_STRING, &o->interval, "Time between samples (10ms)",
         "DURATION"},
        {"watch", 0, 0, G_OPTION_ARG_STRING, &o->watch,
         "Wait until no thread has progressed for this long, then report", "DURATION"},
        {"merge", 0, 0, G_OPTION_ARG_NONE, &o->merge,
         "Join the JSON reports in FILEs, or on standard input", NULL},
        {"brief", 0, 0, G_OPTION_ARG_NONE, &o->brief, "Only the merged tree and the summary", NULL},
        {"json", 0, 0, G_OPTION_ARG_NONE, &o->json, "Write JSON", NULL},
        {"folded", 0, 0, G_OPTION_ARG_NONE, &o->folded,
         "Write folded stacks, for flame-graph tools", NULL},
        {"svg", 0, 0, G_OPTION_ARG_NONE, &o->svg, "Draw the merged tree", NULL},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &o->output,
         "Write to FILE, in whose name %h stands for the host's", "FILE"},
        version_option(),
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &o->arguments, NULL,
         "PID... | FILE..."},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context,
                                 "Samples every thread of processes and their descendants, and "
                                 "says which spin,\nare blocked or progress.");
    g_option_context_add_main_entries(context, entries, NULL);
    return g_option_context_parse(context, &argc, &argv, error) && check_options(o, error);
}

static bool read_duration(const char *option, const char *text, Micros most, Micros *duration,
                          GError **error)
{
    if (!text || duration_parse_up_to(text, most, duration, error))
        return true;
    g_prefix_error(error, "%s: ", option);
    return false;
}

static bool find_roots(const Options *options, GArray *roots, GError **error)
{
    if (!options->arguments) {
        targets_find(roots, options->job, options->name);
        return roots->len ||
               error_set(error, ERR_NOT_FOUND, "no process of yours on %s matches --%s %s",
                         g_get_host_name(), options->name ? "name" : "job",
                         options->name ?: options->job);
    }
    for (char **word = options->arguments; *word; word++) {
        gint64 number;
        if (!g_ascii_string_to_signed(*word, 10, 1, INT_MAX, &number, NULL))
            return error_set(error, ERR_INVALID,
                             "\"%s\" is not a process id; see --name and --merge", *word);
        g_autoptr(GString) status = procfs_read_all((pid_t)number, "status");
        if (!status)
            return error_set(error, ERR_NOT_FOUND, "there is no process %s", *word);
        pid_t pid = (pid_t)procfs_number(status->str, "Tgid:"); /* it may have been a thread's id */
        g_array_append_val(roots, pid);
    }
    return true;
}

static Report *sample(const Options *options, GError **error)
{
    Micros interval = DEFAULT_INTERVAL, quiet_time = 0;
    g_autoptr(GArray) roots = pid_list_new();
    if (!read_duration("--interval", options->interval, MAX_INTERVAL, &interval, error) ||
        !read_duration("--watch", options->watch, WATCH_LONGEST_QUIET_TIME, &quiet_time, error) ||
        !find_roots(options, roots, error))
        return NULL;
    unsigned n_samples = quiet_time ? WATCH_MOST_SAMPLES : (unsigned)options->n_samples;
    g_autoptr(Sampler) sampler = sampler_new(roots, options->children, n_samples, error);
    if (!sampler)
        return NULL;
    if (quiet_time)
        watch_for_hang(sampler, quiet_time);
    else
        sampler_take(sampler, n_samples, interval, NULL);
    return describe_samples(sampler);
}

static Report *merge(char **paths, GError **error)
{
    char *standard_input[] = {"-", NULL};
    g_autoptr(Report) report = report_new();
    for (paths = paths ?: standard_input; *paths; paths++)
        if (!report_merge_file(report, *paths, error))
            return NULL;
    report_finish(report);
    return g_steal_pointer(&report);
}

static bool write_report(const Options *options, const Report *report, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    (options->json     ? render_json
     : options->folded ? render_folded
     : options->svg    ? render_svg
     : options->brief  ? render_brief
                       : render_text)(report, out);

    g_autoptr(GString) path = g_string_new(options->output ?: "standard output");
    g_string_replace(path, "%h", g_get_host_name(), 0);
    if (options->output)
        return file_write_output(path->str, out->str, out->len, 0666, error);
    bool written = fwrite(out->str, 1, out->len, stdout) == out->len && fflush(stdout) == 0;
    return written || error_set_errno(error, errno, "cannot write to %s", path->str);
}

static bool run(const Options *options, GError **error)
{
    g_autoptr(Report) report =
        options->merge ? merge(options->arguments, error) : sample(options, error);
    if (!report)
        return false;
    for (unsigned i = 0; i < report->problems->len; i++)
        fprintf(stderr, "tacet stacks: %s\n", (const char *)report->problems->pdata[i]);
    if (!report->threads->len)
        return error_set(error, ERR_NOT_FOUND,
                         report->problems->len ? "no thread could be sampled"
                                               : "no thread is left to sample");
    return write_report(options, report, error);
}

int main(int argc, char **argv)
{
    g_set_prgname("tacet stacks");
    /* Or libdw would ask a server about every library, from every node, and wait for it. */
    g_unsetenv("DEBUGINFOD_URLS");

    g_auto(Options) options = {.n_samples = DEFAULT_SAMPLES};
    g_autoptr(GError) error = NULL;
    bool understood = parse_options(&options, argc, argv, &error);
    if (understood && run(&options, &error))
        return EXIT_SUCCESS;
    g_autofree char *message = text_printable(error->message, -1);
    fprintf(stderr, "tacet stacks: %s\n", message);
    return understood ? EXIT_FAILURE : EXIT_USAGE;
}
