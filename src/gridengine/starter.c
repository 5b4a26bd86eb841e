#include "gridengine/starter.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/quantity.h"
#include "proc/procfs.h"
#include "supervise/exit_codes.h"
#include "supervise/hook.h"

static const char *variable(const char *name, const char *fallback)
{
    const char *value = g_getenv(name);
    return value && *value ? value : fallback;
}

/* The job's own settings, as "key=value" lines. Empty if they cannot be read. */
static char *read_config(void)
{
    g_autofree char *path = g_build_filename(variable("SGE_JOB_SPOOL_DIR", "/"), "config", NULL);
    return file_read_text(path, MIB(16), NULL) ?: g_strdup("");
}

/* A binding may be wider than the slots. */
static unsigned count_slots(const char *config)
{
    g_autofree char *binding = g_strdup(variable("SGE_BINDING", ""));
    g_auto(GStrv) bound = g_strsplit(g_strstrip(binding), " ", 0);
    uint64_t slots =
        procfs_number(config, "host_slots=") ?: strtoull(variable("NSLOTS", "0"), NULL, 10);
    return (unsigned)MAX(slots, g_strv_length(bound));
}

static char *name_job(void)
{
    const char *task = variable("SGE_TASK_ID", "");
    g_autoptr(GString) name = g_string_new(NULL);
    g_string_printf(name, "sge-%s", variable("JOB_ID", "0"));
    if (g_ascii_isdigit(*task))
        g_string_append_printf(name, ".%s", task);
    /* A parallel job has a starter for each qrsh -inherit. */
    if (g_getenv("QRSH_PORT"))
        g_string_append_printf(name, "-%s-%d", g_get_host_name(), getpid());
    return g_strdup(name->str);
}

/* Returns the program, and fills in its argv. */
static const char *plan(const char *config, char **words, GPtrArray *argv)
{
    const char *shell = variable("SGE_STARTER_SHELL_PATH", "/bin/sh");
    const char *mode = variable("SGE_STARTER_SHELL_START_MODE", "unix_behavior");
    bool is_login = strcmp(variable("SGE_STARTER_USE_LOGIN_SHELL", ""), "true") == 0;
    bool is_command = procfs_number(config, "handle_as_binary=") || g_getenv("QRSH_PORT");
    bool is_direct = *words && (is_command ? procfs_number(config, "no_shell=") != 0
                                           : strcmp(mode, "unix_behavior") == 0);
    g_autofree char *name = g_path_get_basename(shell);
    if (!is_direct)
        g_ptr_array_add(argv, g_strconcat(is_login ? "-" : "", name, NULL));
    if (!is_direct && *words && is_command) {
        g_ptr_array_add(argv, g_strdup("-c"));
        g_ptr_array_add(argv, g_strjoinv(" ", words));
        words += g_strv_length(words);
    } else if (!is_direct && *words && strcmp(mode, "script_from_stdin") == 0) {
        dup2(open(*words++, O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        g_ptr_array_add(argv, g_strdup("-s"));
    }
    for (; *words; words++)
        g_ptr_array_add(argv, g_strdup(*words));
    g_ptr_array_add(argv, NULL);
    return is_direct ? argv->pdata[0] : shell;
}

int starter_main(char **words)
{
    g_autofree char *config = read_config(), *name = name_job();
    g_autoptr(GPtrArray) argv = g_ptr_array_new_with_free_func(g_free);
    const char *program = plan(config, words, argv);
    /* Grid Engine signals the whole process group, which the job shares. */
    hook_supervise(&(Hook){name, count_slots(config), (char **)argv->pdata, false, NULL});
    execvp(program, (char **)argv->pdata);
    int status = exit_code_of_exec_failure(errno);
    perror(program);
    return status;
}
