/* Hands "tacet NAME" to the program tacet-NAME beside this one. Each command then loads only its
 * own libraries, and the fabric side and the job side install apart. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, EXIT_NOT_INSTALLED = 127 };

static const struct {
    const char *name, *summary;
} commands[] = {
    {"fabric", "ask or instruct the running subnet manager"},
    {"route", "route a topology file, try a fault, or audit another manager's tables"},
    {"run", "run a command on CPUs of its own, within limits, and report its use"},
    {"stacks", "say where a job's threads are, and whether they are stuck"},
    {"qsub", "submit a job to this machine's queue, as to Grid Engine"},
    {"qstat", "list the queue's jobs, or describe one"},
    {"qdel", "delete jobs"},
    {"qacct", "report on finished jobs"},
    {"qhold", "keep jobs from starting"},
    {"qrls", "release held jobs"},
    {"qalter", "change waiting jobs"},
    {"qmod", "clear a job's error state"},
    {"qconf", "show the queue's configuration"},
    {"qhost", "show the machine's size and load"},
    {"queue", "describe or stop the queue's daemon"},
};
static const size_t n_commands = sizeof commands / sizeof *commands;

static void print_usage(FILE *out)
{
    fputs("Usage: tacet COMMAND [ARGUMENT...]\n\nCommands:\n", out);
    for (size_t i = 0; i < n_commands; i++)
        fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
    fputs("\n\"tacet COMMAND --help\" describes one; \"tacet --version\" prints the version.\n",
          out);
}

static int run_sibling(const char *name, char **argv)
{
    char self[PATH_MAX] = "", program[PATH_MAX + NAME_MAX];
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0) {
        perror("tacet: /proc/self/exe");
        return EXIT_NOT_INSTALLED;
    }
    snprintf(program, sizeof program, "%s/tacet-%s", dirname(self), name);
    argv[0] = program;
    execv(program, argv);
    fprintf(stderr, "tacet: cannot run %s: %s\n", program, strerror(errno));
    return EXIT_NOT_INSTALLED;
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    for (size_t i = 0; i < n_commands; i++)
        if (strcmp(name, commands[i].name) == 0)
            return run_sibling(name, argv + 1);

    if (strcmp(name, "--version") == 0) {
        puts("tacet " TACET_VERSION);
        return 0;
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_usage(stdout);
        return 0;
    }
    if (argc > 1)
        fprintf(stderr, "tacet: there is no command \"%s\"\n\n", name);
    print_usage(stderr);
    return EXIT_USAGE;
}
