/* spank_tacet.so: puts the supervisor above each of Slurm's tasks. Its arguments in plugstack.conf
 * are NAME=VALUE defaults for a job's variables, such as TACET_ON_HANG=report. */
#include <dlfcn.h>
#include <glib.h>
#include <slurm/slurm.h>
#include <slurm/spank.h>
#include <string.h>
#include <unistd.h>

#include "supervise/hook.h"

SPANK_PLUGIN(tacet, 1)

static char *own_prefix(void)
{
    Dl_info self;
    return dladdr(plugin_name, &self) ? g_canonicalize_filename("../..", self.dli_fname) : NULL;
}

static char *name_of(const char *setting)
{
    return g_strndup(setting, strcspn(setting, "="));
}

static GStrv with_defaults(GStrv environment, int n_settings, char **settings)
{
    for (int i = 0; i < n_settings; i++) {
        g_autofree char *name = name_of(settings[i]);
        if (*name && settings[i][strlen(name)])
            environment =
                g_environ_setenv(environment, name, settings[i] + strlen(name) + 1, FALSE);
    }
    return environment;
}

/* Slurm execs the task with its own copy of the variables. */
static void hand_back(spank_t spank, GStrv before, GStrv after)
{
    for (GStrv setting = after; *setting; setting++) {
        g_autofree char *name = name_of(*setting);
        if ((*setting)[strlen(name)] && !g_strv_contains((const char **)before, *setting))
            spank_setenv(spank, name, *setting + strlen(name) + 1, true);
    }
    for (GStrv setting = before; *setting; setting++) {
        g_autofree char *name = name_of(*setting);
        if (!g_environ_getenv(after, name))
            spank_unsetenv(spank, name);
    }
}

/* Runs in the task's process, as the user, once Slurm has bound it. It never fails a task. */
int slurm_spank_task_init(spank_t spank, int ac, char **argv)
{
    uint32_t job, step, task;
    int n_words;
    char **words, **variables;
    if (spank_get_item(spank, S_JOB_ID, &job) || spank_get_item(spank, S_JOB_STEPID, &step) ||
        spank_get_item(spank, S_TASK_GLOBAL_ID, &task) || step == SLURM_EXTERN_CONT ||
        spank_get_item(spank, S_JOB_ARGV, &n_words, &words) ||
        spank_get_item(spank, S_JOB_ENV, &variables))
        return ESPANK_SUCCESS;

    bool is_batch = step == SLURM_BATCH_SCRIPT;
    g_autofree char *name = is_batch ? g_strdup_printf("slurm-%u", job)
                                     : g_strdup_printf("slurm-%u.%u.%u", job, step, task);
    g_autofree char *prefix = own_prefix();
    g_autofree char **command =
        memcpy(g_new0(char *, (size_t)n_words + 1), words, (size_t)n_words * sizeof *words);
    g_auto(GStrv) before = g_strdupv(variables);
    char **slurms_own = environ;
    environ = with_defaults(g_strdupv(variables), ac, argv);
    unsigned slots = (unsigned)strtoul(g_getenv("SLURM_CPUS_ON_NODE") ?: "0", NULL, 10);
    /* A step's signals go to each of its processes, but "scancel --batch" to the first alone. */
    hook_supervise(&(Hook){name, slots, command, is_batch, prefix});
    GStrv after = environ;
    environ = slurms_own;
    hand_back(spank, before, after);
    return ESPANK_SUCCESS;
}
