/* tacet queue, and Grid Engine's commands, which are links to this program. */
#include <string.h>

#include "gridengine/caller.h"
#include "gridengine/commands.h"
#include "gridengine/flags.h"

#define JOBS "[-u USERS] [ID[.TASKS] [-t TASKS] | NAME | PATTERN]..."

static const struct {
    const char *name;
    QCommand *run;
    const char *usage;
} commands[] = {
    {"qsub", qsub_main, "[--json] [OPTION...] [SCRIPT | COMMAND] [ARGUMENT...]"},
    {"qalter", qalter_main, "OPTION... JOB..."},
    {"qstat", qstat_main, "[-j JOBS] [-u USERS] [-s r|p|h] [-f] [-r] [-g c|d] [-xml | --json]"},
    {"qacct", qacct_main,
     "[-j [ID | NAME]] [-t TASKS] [-o OWNER] [-P PROJECT] [-d DAYS] [-f FILE] [--json]"},
    {"qdel", qdel_main, "[-f] " JOBS},
    {"qhold", qhold_main, JOBS},
    {"qrls", qrls_main, JOBS},
    {"qmod", qmod_main, "-cj " JOBS},
    {"qconf", qconf_main, "-sconf | -sc | -spl | -sp NAME | -sql | -sq NAME | -sel | -se HOST"},
    {"qhost", qhost_main, "[-xml | --json]"},
    {"queue", queue_main, "status [--json] | stop"},
};

/* After qsub's first word, --json may belong to the job. */
static bool take_json(char **words, bool first_only)
{
    char **word = words;
    while (*word && !first_only && strcmp(*word, "--json") != 0)
        word++;
    if (g_strcmp0(*word, "--json") != 0)
        return false;
    memmove(word, word + 1, g_strv_length(word) * sizeof *word);
    return true;
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    size_t i = 0;
    while (i + 1 < G_N_ELEMENTS(commands) && !g_str_has_suffix(argv[0], commands[i].name))
        i++;
    g_set_prgname(commands[i].name);
    if (argv[1] && g_strv_contains(WORDS("-help", "--help"), argv[1])) {
        printf("SGE 8.1.9 interface of tacet " TACET_VERSION "\nusage: %s %s\n", commands[i].name,
               commands[i].usage);
        if (commands[i].run == qsub_main || commands[i].run == qalter_main)
            submission_print_flags();
        return EXIT_SUCCESS;
    }
    if (g_strcmp0(argv[1], "--version") == 0)
        return printf("tacet %s " TACET_VERSION "\n", commands[i].name) < 0;
    bool json = take_json(argv + 1, commands[i].run == qsub_main);
    int status = commands[i].run(argv + 1, json);
    return fflush(stdout) == 0 ? status : complain(EXIT_FAILURE, "cannot write to standard output");
}
