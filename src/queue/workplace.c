#include "queue/workplace.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "cpuview/numbering.h"
#include "queue/places.h"

#define DEFAULT_SHELL "/bin/sh"
#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
enum { OPEN_FOLDERS = 32 };

G_GNUC_PRINTF(3, 4) static void set(GPtrArray *variables, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *value = g_strdup_vprintf(format, args);
    va_end(args);
    g_ptr_array_add(variables, g_strconcat(name, "=", value, NULL));
}

static char *task_number(const Request *request, int64_t number)
{
    return request_is_array(request) ? g_strdup_printf("%" PRId64, number) : g_strdup("undefined");
}

static void set_task_number(GPtrArray *variables, const char *name, const Request *request,
                            int64_t number)
{
    g_autofree char *text = task_number(request, number);
    set(variables, name, "%s", text);
}

/* Grid Engine's few variables, in a path that starts from folder. */
static char *expand(const Workplace *w, const char *path, const char *folder)
{
    const Request *r = w->request;
    g_autofree char *id = g_strdup_printf("%" PRId64, r->id);
    g_autofree char *task = task_number(r, w->assignment->task);
    const char *pairs[][2] = {{"$JOB_ID", id},
                              {"$TASK_ID", task},
                              {"$SGE_TASK_ID", task},
                              {"$USER", r->owner},
                              {"$HOME", r->home},
                              {"$JOB_NAME", r->name},
                              {"$HOSTNAME", g_get_host_name()}};
    bool from_home = path[0] == '~' && (path[1] == '/' || !path[1]);
    g_autoptr(GString) text = g_string_new(from_home ? r->home : "");
    /* In one pass, so that a dollar in a job's name stays one. */
    for (path += from_home; *path;) {
        size_t i = 0;
        while (i < G_N_ELEMENTS(pairs) && !g_str_has_prefix(path, pairs[i][0]))
            i++;
        bool is_variable = i < G_N_ELEMENTS(pairs);
        g_string_append_len(text, is_variable ? pairs[i][1] : path, is_variable ? -1 : 1);
        path += is_variable ? strlen(pairs[i][0]) : 1;
    }
    return text->str[0] == '/' ? g_strdup(text->str) : g_build_filename(folder, text->str, NULL);
}

static char *in_folder(const Workplace *w, const char *folder, char stream)
{
    const Request *r = w->request;
    g_autoptr(GString) name = g_string_new(NULL);
    g_string_printf(name, "%s.%c%" PRId64, r->name, stream, r->id);
    if (request_is_array(r))
        g_string_append_printf(name, ".%u", w->assignment->task);
    return g_build_filename(folder, name->str, NULL);
}

static char *stream_path(const Workplace *w, const char *path, char stream)
{
    return path ? expand(w, path, w->folder) : in_folder(w, w->folder, stream);
}

/* These come after the submitter's variables, which may be those of the job that it ran in. */
static void set_job_variables(GPtrArray *v, const Workplace *w, const char *state)
{
    const Request *r = w->request;
    const char *texts[][2] = {
        {"JOB_NAME", r->name},
        {"REQUEST", r->name},
        {"REQNAME", r->name},
        {"JOB_SCRIPT", r->binary ? r->command->pdata[0] : w->script},
        {"QUEUE", QUEUE_NAME},
        {"HOSTNAME", g_get_host_name()},
        {"ENVIRONMENT", "BATCH"},
        {"RESTARTED", w->assignment->restarted ? "1" : "0"},
        {"ARC", QUEUE_ARCH},
        {"SGE_ARCH", QUEUE_ARCH},
        {"SGE_ACCOUNT", r->account ?: "sge"},
        {"NHOSTS", "1"},
        {"NQUEUES", "1"},
        {"PE", r->parallel},
        {"PE_HOSTFILE", r->parallel ? w->host_file : NULL},
        {"TMPDIR", w->scratch},
        {"TMP", w->scratch},
        {"SGE_JOB_SPOOL_DIR", w->spool},
        {"PWD", w->folder},
        {"SGE_CWD_PATH", w->folder},
        {"SGE_STDIN_PATH", w->input},
        {"SGE_ROOT", state},
        {"SGE_CELL", QUEUE_CELL},
        {"SGE_O_HOME", r->home},
        {"SGE_O_HOST", g_get_host_name()},
        {"SGE_O_PATH", r->path},
        {"SGE_O_SHELL", r->login_shell},
        {"SGE_O_WORKDIR", r->submit_folder},
        {"SGE_O_LOGNAME", r->owner},
        {QUEUE_JOB_VARIABLE, "1"},
        {GRANT_VARIABLE, NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_ptr_array_add(v, g_strconcat(texts[i][0], texts[i][1] ? "=" : NULL, texts[i][1], NULL));
    set(v, "JOB_ID", "%" PRId64, r->id);
    set(v, "NSLOTS", "%u", w->assignment->slots);
    set_task_number(v, "SGE_TASK_ID", r, w->assignment->task);
    set_task_number(v, "SGE_TASK_FIRST", r, r->first_task);
    set_task_number(v, "SGE_TASK_LAST", r, r->last_task);
    set_task_number(v, "SGE_TASK_STEPSIZE", r, r->task_step);
}

/* The last for each name holds, and a name with no value unsets it. Consumes the list. */
static GStrv settle(GPtrArray *variables)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GStrv environment = g_new0(char *, variables->len + 1), next = environment;
    for (unsigned i = variables->len; i-- > 0;) {
        char *item = variables->pdata[i];
        if (g_hash_table_add(seen, g_strndup(item, strcspn(item, "="))) && strchr(item, '='))
            *next++ = item;
        else
            g_free(item);
    }
    g_ptr_array_unref(variables);
    return environment;
}

static GStrv plan_environment(const Workplace *w, const char *state)
{
    const Request *r = w->request;
    GPtrArray *v = g_ptr_array_new();
    set(v, "HOME", "%s", r->home);
    set(v, "USER", "%s", r->owner);
    set(v, "LOGNAME", "%s", r->owner);
    set(v, "SHELL", "%s", r->login_shell ?: DEFAULT_SHELL);
    set(v, "PATH", "%s", r->path ?: DEFAULT_PATH);
    for (unsigned i = 0; i < r->environment->len; i++)
        g_ptr_array_add(v, g_strdup(r->environment->pdata[i]));
    set_job_variables(v, w, state);
    return settle(v);
}

/* The #! line is read here and not by the kernel, so the spool need not allow execution. */
static void add_interpreter(GPtrArray *words, const Request *r)
{
    const char *script = r->script ?: "";
    g_autofree char *line = g_strndup(script, strcspn(script, "\n"));
    g_auto(GStrv) parts =
        g_strsplit_set(g_str_has_prefix(line, "#!") ? g_strstrip(line + 2) : "", " \t", 2);
    if (!parts[0] || (r->shell && strcmp(r->shell, parts[0]) != 0)) {
        g_ptr_array_add(words, g_strdup(r->shell ?: DEFAULT_SHELL));
        return;
    }
    for (char **part = parts; *part; part++)
        g_ptr_array_add(words, g_strdup(g_strstrip(*part)));
}

/* Words that a shell would only pass on are run without one, as make does. */
static bool needs_shell(const Request *r)
{
    static const char *const built_in[] = {".",    ":",      "cd",    "command", "eval",
                                           "exec", "exit",   "kill",  "export",  "set",
                                           "type", "ulimit", "umask", "echo",    NULL};
    const char *program = r->command->pdata[0];
    bool special = r->shell || strchr(program, '=') || g_strv_contains(built_in, program);
    for (unsigned i = 0; i < r->command->len; i++) {
        const char *word = r->command->pdata[i];
        special |= !*word || strpbrk(word, " \t\n\"'`\\$&|;<>()[]{}*?!#~");
    }
    return special && !r->no_shell;
}

static GStrv plan_command(const Workplace *w)
{
    const Request *r = w->request;
    GPtrArray *words = g_ptr_array_new();
    if (r->binary && needs_shell(r)) {
        g_ptr_array_add(words, g_strdup(r->shell ?: DEFAULT_SHELL));
        g_ptr_array_add(words, g_strdup("-c"));
        g_ptr_array_add(words, list_join(r->command, " "));
    } else {
        if (!r->binary)
            add_interpreter(words, r);
        for (unsigned i = 0; i < r->command->len; i++)
            g_ptr_array_add(words, g_strdup(i || r->binary ? r->command->pdata[i] : w->script));
    }
    g_ptr_array_add(words, NULL);
    return (GStrv)g_ptr_array_free(words, FALSE);
}

Workplace workplace_plan(const Request *r, const Assignment *assignment, const char *state)
{
    Workplace w = {.request = r, .assignment = assignment};
    w.spool = g_strdup_printf("%s/tacet-job.%" PRIx64, g_get_tmp_dir(), assignment->serial);
    w.scratch = g_strdup_printf("%s/%" PRId64 ".%u." QUEUE_NAME, w.spool, r->id, assignment->task);
    w.script = g_strconcat(w.spool, "/script", NULL);
    w.host_file = g_strconcat(w.spool, "/pe_hostfile", NULL);
    w.folder = r->folder ? expand(&w, r->folder, r->submit_folder) : g_strdup(r->home);
    w.input = expand(&w, r->input ?: "/dev/null", w.folder);
    w.output = stream_path(&w, r->output, 'o');
    w.errors = r->merge ? g_strdup(w.output) : stream_path(&w, r->errors, 'e');
    w.command = plan_command(&w);
    w.environment = plan_environment(&w, state);
    return w;
}

void workplace_clear(Workplace *w)
{
    char *texts[] = {w->spool,  w->scratch, w->script, w->host_file,
                     w->folder, w->input,   w->output, w->errors};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_strfreev(w->command);
    g_strfreev(w->environment);
}

/* A FIFO with nobody at its other end is an error, and never a wait that qdel could not end. */
static bool open_as(int target, const char *path, int flags, GError **error)
{
    int fd = open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_set_errno(error, errno, "can't open %s file \"%s\"",
                               target == STDIN_FILENO ? "input" : "output", path);
    fcntl(fd, F_SETFL, flags);
    dup2(fd, target);
    close(fd);
    return true;
}

static bool open_output(const Workplace *w, int target, GError **error)
{
    bool is_output = target == STDOUT_FILENO;
    const char *given = is_output ? w->output : w->errors;
    g_autofree char *path = g_file_test(given, G_FILE_TEST_IS_DIR)
                                ? in_folder(w, given, is_output || w->request->merge ? 'o' : 'e')
                                : g_strdup(given);
    setenv(is_output ? "SGE_STDOUT_PATH" : "SGE_STDERR_PATH", path, 1);
    return open_as(target, path, O_WRONLY | O_CREAT | O_APPEND, error);
}

static bool write_file(const char *path, const char *text, GError **error)
{
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0700, error);
}

static bool make_spool(const Workplace *w, GError **error)
{
    if (mkdir(w->spool, 0700) < 0 || mkdir(w->scratch, 0700) < 0)
        return error_set_errno(error, errno, "can't make %s", w->scratch);
    g_autofree char *hosts =
        g_strdup_printf("%s %u " QUEUE_NAME "@%s UNDEFINED\n", g_get_host_name(),
                        w->assignment->slots, g_get_host_name());
    return (w->request->binary || write_file(w->script, w->request->script ?: "", error)) &&
           (!w->request->parallel || write_file(w->host_file, hosts, error));
}

Failure workplace_enter(const Workplace *w, GError **error)
{
    if (!make_spool(w, error))
        return FAILED_BEFORE_JOB;
    if (chdir(w->folder) < 0) {
        error_set_errno(error, errno, "can't chdir to %s", w->folder);
        return FAILED_FOLDER;
    }
    bool opened = open_output(w, STDOUT_FILENO, error) && open_output(w, STDERR_FILENO, error) &&
                  open_as(STDIN_FILENO, w->input, O_RDONLY, error);
    return opened ? FAILED_NOT : FAILED_OUTPUT;
}

void workplace_tell(const Workplace *w, const char *text)
{
    if (open_output(w, STDERR_FILENO, NULL))
        fputs(text, stderr);
}

static int unlock_folder(const char *path, const struct stat *status G_GNUC_UNUSED, int kind,
                         struct FTW *walk G_GNUC_UNUSED)
{
    if (kind == FTW_D || kind == FTW_DNR)
        chmod(path, 0700);
    return 0;
}

static int remove_one(const char *path, const struct stat *status G_GNUC_UNUSED,
                      int kind G_GNUC_UNUSED, struct FTW *walk G_GNUC_UNUSED)
{
    remove(path);
    return 0;
}

void workplace_remove(const Workplace *w)
{
    rmdir(w->scratch);
    if (rmdir(w->spool) == 0)
        return;
    nftw(w->spool, unlock_folder, OPEN_FOLDERS, FTW_PHYS | FTW_MOUNT);
    nftw(w->spool, remove_one, OPEN_FOLDERS, FTW_PHYS | FTW_MOUNT | FTW_DEPTH);
}
