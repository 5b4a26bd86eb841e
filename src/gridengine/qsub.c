#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "gridengine/caller.h"
#include "gridengine/commands.h"
#include "gridengine/flags.h"

enum { EXIT_NO_SCRIPT = 14, LONGEST_DEFAULT_NAME = 48 };

static bool read_defaults(Submission *s, GError **error)
{
    g_autofree char *personal = g_build_filename(g_get_home_dir(), ".sge_request", NULL);
    const char *paths[] = {personal, ".sge_request"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        if (access(paths[i], F_OK) == 0 && !submission_read_file(s, paths[i], error))
            return false;
    return true;
}

static char *read_script(const char *path, GError **error)
{
    char *text = file_read_text(path ?: "-", LONGEST_SCRIPT, error);
    if (!text)
        return NULL;
    bool ends_lines_with_cr = !strchr(text, '\n');
    char *kept = text;
    for (const char *next = text; *next; next++)
        if (*next != '\r' || next[1] != '\n')
            *kept++ = *next == '\r' && ends_lines_with_cr ? '\n' : *next;
    *kept = 0;
    return text;
}

/* A file's name may hold what a job's may not. */
static char *default_name(const char *command)
{
    g_autofree char *program =
        g_strndup(command, g_file_test(command, G_FILE_TEST_EXISTS) ? strlen(command)
                                                                    : strcspn(command, " \t\n;"));
    g_autofree char *base = g_path_get_basename(program);
    g_autofree char *printable = text_printable(base, -1);
    char *name =
        g_utf8_substring(printable, 0, MIN(g_utf8_strlen(printable, -1), LONGEST_DEFAULT_NAME));
    return g_strdelimit(name, NOT_IN_NAMES, '_');
}

static void export_variables(Request *request, bool all)
{
    static const char *const always[] = {
        "TERM",           "TZ", "LANG", "TACET_RUN_DIR", "TACET_STATE_DIR", "XDG_RUNTIME_DIR",
        "XDG_STATE_HOME", NULL};
    GPtrArray *variables = list_new();
    for (char **item = environ; *item; item++) {
        g_autofree char *name = g_strndup(*item, strcspn(*item, "="));
        if (all || g_strv_contains(always, name))
            g_ptr_array_add(variables, g_strdup(*item));
    }
    g_ptr_array_extend_and_steal(variables, request->environment);
    request->environment = variables;
}

static void complete(Submission *s, char **command)
{
    Request *request = s->request;
    g_ptr_array_add(request->command, g_strdup(*command ?: "STDIN"));
    while (*command && *++command)
        g_ptr_array_add(request->command, g_strdup(*command));
    request->name = request->name ?: default_name(request->command->pdata[0]);
    request->min_slots = request->min_slots ?: 1;
    request->max_slots = request->max_slots ?: 1;
    request->home = g_strdup(g_get_home_dir());
    request->path = g_strdup(g_getenv("PATH"));
    request->login_shell = g_strdup(g_getenv("SHELL"));
    request->submit_folder = g_get_current_dir();
    request->umask = umask(0);
    umask((mode_t)request->umask);
    export_variables(request, s->export_all);
}

/* Only a warning, since an earlier job may yet make the folder. */
static void check_folder(Submission *s, const char *flag, const char *path, const char *base)
{
    g_autofree char *whole = g_canonicalize_filename(path, base);
    if (*path != '~' && !strstr(path, "$JOB_") && !strstr(path, "TASK_ID") &&
        !strstr(path, "$HO") && !strstr(path, "$USER") && !g_file_test(whole, G_FILE_TEST_IS_DIR))
        g_ptr_array_add(s->warnings,
                        g_strdup_printf("%s: the folder %s does not exist, and the job "
                                        "cannot start without it",
                                        flag, whole));
}

static void check_folders(Submission *s)
{
    const Request *r = s->request;
    const char *streams[][2] = {{"-o", r->output}, {"-e", r->merge ? NULL : r->errors}};
    g_autofree char *base = g_canonicalize_filename(r->folder ?: r->home, NULL);
    if (r->folder)
        check_folder(s, "-wd", r->folder, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(streams) && g_file_test(base, G_FILE_TEST_IS_DIR); i++) {
        g_autofree char *folder = streams[i][1] ? g_path_get_dirname(streams[i][1]) : NULL;
        if (folder)
            check_folder(s, streams[i][0], folder, base);
    }
}

static volatile sig_atomic_t interrupted;

static void on_interrupt(int signal_number G_GNUC_UNUSED)
{
    interrupted = true;
}

static int print_outcomes(const json_t *outcomes)
{
    int status = json_array_size(outcomes) ? 0 : complain(1, "the job's ending is not known");
    for (size_t i = 0; i < json_array_size(outcomes); i++) {
        const json_t *outcome = json_array_get(outcomes, i);
        int code = (int)json_integer_value(json_object_get(outcome, "exit_code"));
        fprintf(code ? stderr : stdout, "%s\n",
                json_string_value(json_object_get(outcome, "text")));
        status = status ?: code;
    }
    return status;
}

/* It outlasts any number of daemons. As in Grid Engine, an interrupt deletes the job. */
static int await_end(const char *id)
{
    struct sigaction action = {.sa_handler = on_interrupt};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    fflush(stdout);
    while (!interrupted) {
        g_autoptr(GError) error = NULL;
        json_auto_t *reply = daemon_call(WORDS("wait", id), NULL, &error);
        if (reply)
            return print_outcomes(reply_member(reply, "outcomes"));
        if (!error_is(error, ERR_CONFLICT) && !error_is(error, ERR_NOT_FOUND))
            return complain(1, "cannot wait for job %s: %s", id, error->message);
        g_usleep(MILLISECONDS(100));
    }
    json_auto_t *reply = daemon_ask(WORDS("delete", "warn", "", id), NULL);
    fprintf(stderr, "Interrupted!\n%s", reply_text(reply));
    return EXIT_FAILURE;
}

static void acknowledge(const Submission *s, const char *id, bool json)
{
    const Request *r = s->request;
    TaskRange range = request_tasks(r);
    bool is_array = request_is_array(r);
    g_autofree char *label =
        g_strdup_printf(is_array ? "%s.%u-%u:%u" : "%s", id, range.first, range.last, range.step);
    if (json)
        print_json(json_pack("{s:I, s:s}", "id", strtoll(id, NULL, 10), "name", r->name));
    else if (s->terse)
        puts(label);
    else
        printf("Your job%s %s (\"%s\") has been submitted\n", is_array ? "-array" : "", label,
               r->name);
}

static int submit(const Submission *s, bool json)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *text = request_encode(s->request, PART_ALL);
    json_auto_t *reply = daemon_call(WORDS(s->verify ? "verify" : "submit", text), NULL, &error);
    if (error_is(error, ERR_CONFLICT))
        return submission_refuse_job(
            "the daemon ended before it answered; qstat shows whether it has the job");
    if (!reply)
        return submission_refuse_job(error->message);
    submission_print_warnings(s);
    print_remarks(stderr, "qsub: warning: ", reply, "warnings");
    if (print_remarks(stderr, "", reply, "refusals"))
        return EXIT_FAILURE;
    if (s->verify)
        return puts("verification: found suitable queue(s)") < 0;
    g_autofree char *id = g_strdup_printf("%lld", json_integer_value(reply_member(reply, "id")));
    acknowledge(s, id, json);
    return s->request->sync ? await_end(id) : EXIT_SUCCESS;
}

int qsub_main(char **words, bool json)
{
    g_autoptr(GError) error = NULL;
    /* The command line says where the script is, and then overrides it, so it is read twice. */
    g_auto(Submission) first = submission_new(request_new(), NULL);
    g_auto(Submission) s = submission_new(request_new(), &first);
    char **command =
        read_defaults(&first, &error) ? submission_read_words(&first, words, &error) : NULL;
    if (!command)
        return submission_refuse(error);
    if (first.request->binary && !*command)
        return complain(EXIT_NO_SCRIPT, "-b y needs a command");
    g_autofree char *script = first.request->binary ? NULL : read_script(*command, &error);
    if (error)
        return complain(EXIT_NO_SCRIPT, "Unable to read script file: %s%s", error->message,
                        error_is(error, ERR_DENIED) ? "" : " (to run a program, add -b y)");
    if (script && !*script)
        return complain(EXIT_NO_SCRIPT, "Unable to read script file: it is empty");

    const char *prefix = first.prefix ?: "#$";
    if (!read_defaults(&s, &error) ||
        (script && *prefix &&
         !submission_read_lines(&s, script, prefix, *command ?: "STDIN", &error)))
        return submission_refuse(error);
    s.soft = false;
    if (!submission_read_words(&s, words, &error))
        return submission_refuse(error);
    s.request->binary = !script;
    s.request->script = g_steal_pointer(&script);
    complete(&s, command);
    check_folders(&s);
    return submit(&s, json);
}
