#include "supervise/report.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/quantity.h"
#include "base/text.h"
#include "supervise/exit_codes.h"

enum { REPORT_VERSION = 1 };

static const char *const cgroup_names[] = {"none", "v1", "v2"};
static const struct {
    const char *key, *words, *ended_by;
} limit_names[] = {
    [LIMIT_MEMORY] = {"memory", "memory", "memory"},
    [LIMIT_WALL_TIME] = {"wall_time", "time", "time"},
    [LIMIT_CPU_TIME] = {"cpu_time", "CPU time", "time"},
};

void report_init(JobReport *report)
{
    report->notes = g_ptr_array_new_with_free_func(g_free);
    report->extras = json_object();
}

void report_clear(JobReport *report)
{
    g_strfreev(report->command);
    hwloc_bitmap_free(report->cpus);
    g_ptr_array_unref(report->notes);
    json_decref(report->extras);
}

void report_note(JobReport *report, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *note = g_strdup_vprintf(format, args);
    va_end(args);
    g_ptr_array_add(report->notes, text_printable(note, -1));
}

int report_exit_code(const JobReport *report)
{
    if (report->breach.kind)
        return report->breach.kind == LIMIT_MEMORY ? EXIT_SIGNAL_BASE + SIGKILL : EXIT_TIMED_OUT;
    if (g_strcmp0(report->stopped_by, STOPPED_BY_HANG) == 0)
        return EXIT_TIMED_OUT;
    return exit_code_of_status(report->wait_status);
}

bool report_needs_telling(const JobReport *report)
{
    return report->breach.kind || json_object_get(report->extras, "stacks");
}

static char *format_amount(LimitKind kind, uint64_t amount)
{
    return kind == LIMIT_MEMORY ? size_format(amount) : duration_format((Micros)amount);
}

char *report_ending(const JobReport *report)
{
    const Breach *breach = &report->breach;
    int status = report->wait_status;
    if (breach->kind) {
        g_autofree char *value = format_amount(breach->kind, breach->value);
        g_autofree char *used = format_amount(breach->kind, breach->used);
        return g_strdup_printf("reached its %s limit of %s, having used %s",
                               limit_names[breach->kind].words, value, used);
    }
    if (report->stopped_by)
        return g_strdup_printf("was stopped (%s)", report->stopped_by);
    if (!report->ended)
        return g_strdup("is running");
    if (WIFSIGNALED(status))
        return g_strdup_printf("was ended by signal %d (%s)%s", WTERMSIG(status),
                               strsignal(WTERMSIG(status)),
                               WCOREDUMP(status) ? " and dumped core" : "");
    return g_strdup_printf("exited with status %d", WEXITSTATUS(status));
}

/* A list of strings that also owns the pieces they are made from. */
typedef struct {
    GPtrArray *facts, *pieces;
} Facts;

static const char *keep(Facts *list, char *piece)
{
    g_ptr_array_add(list->pieces, piece);
    return piece;
}

G_GNUC_PRINTF(3, 4) static void add_fact(Facts *list, const char *label, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_ptr_array_add(list->facts, g_strdup(label));
    g_ptr_array_add(list->facts, g_strdup_vprintf(format, args));
    va_end(args);
}

static const char *cgroup_phrase(Facts *list, CgroupVersion version, const char *otherwise)
{
    return version ? keep(list, g_strconcat("cgroup ", cgroup_names[version], NULL)) : otherwise;
}

GPtrArray *report_facts(const JobReport *report)
{
    const Usage *usage = &report->usage;
    g_autoptr(GPtrArray) pieces = g_ptr_array_new_with_free_func(g_free);
    Facts list = {g_ptr_array_new_with_free_func(g_free), pieces};
    bool from_cgroup = strcmp(report->memory_source, "cgroup") == 0;

    add_fact(&list, "time", "%s wall, %s CPU; supervisor %s",
             keep(&list, duration_format(usage->wall_time)),
             keep(&list, duration_format(usage->cpu_time)),
             keep(&list, duration_format(report->supervisor_cpu_time)));
    add_fact(&list, "memory", "peak %s %s+swap, from %s (summed RSS %s, virtual %s)",
             keep(&list, size_format(usage->peak_memory)),
             strcmp(report->memory_source, "rss") == 0 ? "RSS" : "PSS",
             cgroup_phrase(&list, from_cgroup ? report->cgroups[CGROUP_MEMORY] : 0, "/proc"),
             keep(&list, size_format(usage->peak_rss)),
             usage->peak_virtual_size ? keep(&list, size_format(usage->peak_virtual_size))
                                      : "not sampled");
    add_fact(&list, "I/O", "%s read, %s written", keep(&list, size_format(usage->io.read)),
             keep(&list, size_format(usage->io.written)));
    add_fact(&list, "CPUs", "%s, held by %s; view %s", keep(&list, cpu_set_format(report->cpus)),
             cgroup_phrase(&list, report->cgroups[CGROUP_CPUSET], "affinity"),
             cpu_view_names[report->view]);
    for (unsigned i = 0; i < report->notes->len; i++)
        add_fact(&list, "note", "%s", (const char *)report->notes->pdata[i]);
    return list.facts;
}

char *report_summary(const JobReport *report)
{
    g_autofree char *name = text_printable(report->command[0], -1);
    g_autofree char *ending = report_ending(report);
    g_autoptr(GPtrArray) facts = report_facts(report);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "tacet: %s %s\n", name, ending);
    for (unsigned i = 0; i < facts->len; i += 2)
        g_string_append_printf(text, "  %-7s %s\n", (const char *)facts->pdata[i],
                               (const char *)facts->pdata[i + 1]);
    return g_string_free(text, FALSE);
}

static json_t *seconds(Micros duration)
{
    return json_real(duration_seconds(duration));
}

static json_t *number(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *amount(LimitKind kind, uint64_t value)
{
    if (!value)
        return json_null();
    return kind == LIMIT_MEMORY ? number(value) : seconds((Micros)value);
}

static json_t *strings(char *const *items, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) {
        g_autofree char *valid = g_utf8_make_valid(items[i], -1);
        json_array_append_new(array, json_string(valid));
    }
    return array;
}

static const char *ended_by(const JobReport *report)
{
    if (!report->ended)
        return NULL;
    if (report->breach.kind)
        return limit_names[report->breach.kind].ended_by;
    if (report->stopped_by)
        return report->stopped_by;
    return WIFSIGNALED(report->wait_status) ? "signal" : "exit";
}

static json_t *ending_json(const JobReport *report)
{
    const Breach *breach = &report->breach;
    g_autoptr(GDateTime) started = g_date_time_new_from_unix_utc(report->started / SECONDS(1));
    g_autofree char *date = g_date_time_format_iso8601(started);
    json_t *limit = !breach->kind ? NULL
                                  : json_pack("{ss so so}", "name", limit_names[breach->kind].key,
                                              "value", amount(breach->kind, breach->value), "used",
                                              amount(breach->kind, breach->used));
    return json_pack(
        "{si so ss si so? ss? so? so? si}", "version", REPORT_VERSION, "command",
        strings(report->command, g_strv_length(report->command)), "started", date, "pid",
        report->pid, "exit_code", report->ended ? json_integer(report_exit_code(report)) : NULL,
        "ended_by", ended_by(report), "signal",
        WIFSIGNALED(report->wait_status) ? json_integer(WTERMSIG(report->wait_status)) : NULL,
        "limit", limit, "leftovers_killed", report->n_leftovers);
}

static json_t *setting_json(const JobReport *report)
{
    const JobLimits *limits = &report->limits;
    json_t *cpus = json_array();
    for (int cpu = -1; (cpu = hwloc_bitmap_next(report->cpus, cpu)) >= 0;)
        json_array_append_new(cpus, json_integer(cpu));
    // clang-format off
    return json_pack("{so s{so so so} s{s{ss ss ss} ss ss}}",
        "cpus", cpus,
        "limits",
            "memory", amount(LIMIT_MEMORY, limits->memory),
            "wall_time", amount(LIMIT_WALL_TIME, (uint64_t)limits->wall_time),
            "cpu_time", amount(LIMIT_CPU_TIME, (uint64_t)limits->cpu_time),
        "means",
            "cgroup",
                "cpu_time", cgroup_names[report->cgroups[CGROUP_CPU_TIME]],
                "memory", cgroup_names[report->cgroups[CGROUP_MEMORY]],
                "cpuset", cgroup_names[report->cgroups[CGROUP_CPUSET]],
            "memory", report->memory_source,
            "cpu_view", cpu_view_names[report->view]);
    // clang-format on
}

static void add_usage(json_t *object, const JobReport *report)
{
    const Usage *usage = &report->usage;
    const struct {
        const char *key;
        json_t *value;
    } members[] = {
        {"wall_seconds", seconds(usage->wall_time)},
        {"cpu_seconds", seconds(usage->cpu_time)},
        {"supervisor_cpu_seconds", seconds(report->supervisor_cpu_time)},
        {"memory_bytes", number(usage->memory)},
        {"peak_memory_bytes", number(usage->peak_memory)},
        {"peak_memory_was_sampled", json_boolean(usage->peak_was_sampled)},
        {"peak_rss_bytes", number(usage->peak_rss)},
        {"peak_virtual_bytes", number(usage->peak_virtual_size)},
        {"read_bytes", number(usage->io.read)},
        {"written_bytes", number(usage->io.written)},
        {"storage_read_bytes", number(usage->io.storage_read)},
        {"storage_written_bytes", number(usage->io.storage_written)},
        {"peak_processes", number(usage->peak_processes)},
        {"excess_busy_threads", usage->busy_threads ? number(usage->busy_threads) : json_null()},
        {"samples", number(usage->n_samples)},
        {"page_walks", number(usage->n_page_walks)},
        {"notes", strings((char **)report->notes->pdata, report->notes->len)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        json_object_set_new(object, members[i].key, members[i].value);
}

static json_t *timeline_json(const Timeline *timeline)
{
    json_t *points = json_array();
    for (const Sample *at = timeline->points; at < timeline->points + timeline->length; at++)
        json_array_append_new(points,
                              json_pack("{so so so}", "seconds", seconds(at->time), "cpu_seconds",
                                        seconds(at->cpu_time), "memory_bytes", number(at->memory)));
    return points;
}

char *report_json(const JobReport *report)
{
    json_auto_t *object = ending_json(report);
    json_object_update_new(object, setting_json(report));
    add_usage(object, report);
    json_object_update(object, report->extras);
    json_object_set_new(object, "timeline", timeline_json(&report->usage.timeline));
    g_autofree char *text =
        json_dumps(object, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(14));
    return g_strconcat(text, "\n", NULL);
}

static bool names_page(const char *path)
{
    const char *ending = strrchr(path, '.') ?: "";
    return !g_ascii_strcasecmp(ending, ".html") || !g_ascii_strcasecmp(ending, ".htm");
}

bool report_path_has_form(const char *path)
{
    return names_page(path) || !g_ascii_strcasecmp(strrchr(path, '.') ?: "", ".json");
}

char *report_format(const JobReport *report, const char *path)
{
    return names_page(path) ? report_html(report) : report_json(report);
}

bool report_check_path(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *inside = g_strconcat(folder, "/.", NULL);
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return error_set_errno(error, EISDIR, "%s", path);
    if (!report_path_has_form(path))
        return error_set(error, ERR_INVALID, "%s: a report's name must end in .json or .html",
                         path);
    if (access(path, F_OK) < 0 && errno == ENAMETOOLONG)
        return error_set_errno(error, errno, "cannot write %s", path);
    return access(inside, W_OK | X_OK) == 0 ||
           error_set_errno(error, errno, "cannot write %s", path);
}

bool report_save(const JobReport *report, const char *path, GError **error)
{
    g_autofree char *text = report_format(report, path);
    return file_write_output(path, text, strlen(text), 0666, error);
}
