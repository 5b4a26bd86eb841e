#include "supervise/wishes.h"

#include <string.h>

#include "base/file.h"
#include "base/quantity.h"
#include "base/text.h"

static void choose(char **environment, const char *variable, const char *const *names,
                   unsigned *choice, GString *complaints)
{
    const char *value = g_environ_getenv(environment, variable);
    if (!value)
        return;
    int index = text_index(value, names);
    if (index >= 0) {
        *choice = (unsigned)index;
        return;
    }
    g_autofree char *list = g_strjoinv(", ", (char **)names);
    g_string_append_printf(complaints, "tacet: %s was ignored: it is none of %s\n", variable, list);
}

void wishes_apply(char **environment, JobSpec *spec, GString *complaints)
{
    const char *hang_after = g_environ_getenv(environment, "TACET_HANG_AFTER");
    Micros time = 0;
    choose(environment, "TACET_ON_HANG", on_hang_names, &spec->on_hang, complaints);
    choose(environment, "TACET_CPU_VIEW", cpu_view_names, &spec->view, complaints);
    if (hang_after && duration_parse(hang_after, &time, NULL) && time >= MILLISECONDS(1))
        spec->hang_time = time;
    else if (hang_after)
        g_string_append(complaints, "tacet: TACET_HANG_AFTER was ignored: it is no duration\n");
}

char *wishes_report_path(char **environment, const char *folder, const char *job_name,
                         const char *default_folder)
{
    const char *wish = g_environ_getenv(environment, "TACET_REPORT") ?: default_folder;
    if (!wish || !*wish || strcmp(wish, "off") == 0)
        return NULL;
    g_autoptr(GString) path = g_string_new(wish);
    if (!g_str_has_suffix(wish, ".json") && !g_str_has_suffix(wish, ".html"))
        g_string_append(path, "/%j.json");
    g_string_replace(path, "%j", job_name, 0);
    return *wish == '/' ? g_strdup(path->str) : g_build_filename(folder, path->str, NULL);
}

char *wishes_format_report(const JobReport *report, const char *path)
{
    return g_str_has_suffix(path, ".html") ? report_html(report) : report_json(report);
}

bool wishes_save_report(const char *path, const char *text, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    return file_replace(path, text, strlen(text), 0666, error);
}

bool report_needs_telling(const JobReport *report)
{
    return report->breach.kind || json_object_get(report->extras, "stacks");
}
