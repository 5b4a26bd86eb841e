#include "supervise/wishes.h"

#include <string.h>

#include "base/file.h"
#include "base/quantity.h"
#include "base/text.h"

enum { LONGEST_ECHO = 200 };

static void complain(GString *complaints, const char *variable, const GError *error)
{
    g_autofree char *cause = text_printable(error->message, LONGEST_ECHO);
    g_string_append_printf(complaints, "tacet: %s was ignored: %s\n", variable, cause);
}

static void choose(char **environment, const char *variable, const char *const *names,
                   unsigned *choice, GString *complaints)
{
    const char *value = g_environ_getenv(environment, variable);
    g_autoptr(GError) error = NULL;
    if (value && !spec_parse_choice(value, names, choice, &error))
        complain(complaints, variable, error);
}

void wishes_apply(char **environment, JobSpec *spec, GString *complaints)
{
    const char *hang_after = g_environ_getenv(environment, "TACET_HANG_AFTER");
    g_autoptr(GError) error = NULL;
    Micros time;
    choose(environment, "TACET_ON_HANG", on_hang_names, &spec->on_hang, complaints);
    choose(environment, "TACET_CPU_VIEW", cpu_view_names, &spec->view, complaints);
    if (hang_after && duration_parse_up_to(hang_after, LONGEST_HANG_TIME, &time, &error))
        spec->hang_time = time;
    else if (hang_after)
        complain(complaints, "TACET_HANG_AFTER", error);
}

char *wishes_report_path(char **environment, const char *folder, const char *job_name,
                         const char *default_folder)
{
    const char *wish = g_environ_getenv(environment, "TACET_REPORT") ?: default_folder;
    if (!wish || !*wish || strcmp(wish, "off") == 0)
        return NULL;
    g_autoptr(GString) path = g_string_new(wish);
    if (!report_path_has_form(wish))
        g_string_append(path, "/%j.json");
    g_string_replace(path, "%j", job_name, 0);
    return *wish == '/' ? g_strdup(path->str) : g_build_filename(folder, path->str, NULL);
}

bool wishes_save_report(const char *path, const char *text, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    return file_write_output(path, text, strlen(text), 0666, error);
}
