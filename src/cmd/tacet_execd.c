/* tacet-execd: one node's job queue. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/quantity.h"
#include "cmd/version.h"
#include "proc/grant.h"
#include "queue/service.h"

enum { MOST_QUEUE_SLOTS = 16384 };

static bool read_capacity(const char *slots, const char *memory, Room *capacity, GError **error)
{
    guint64 count = grant_count_own_cpus();
    if (slots && !g_ascii_string_to_unsigned(slots, 10, 1, MOST_QUEUE_SLOTS, &count, NULL))
        return error_set(error, ERR_INVALID, "--slots or TACET_SLOTS must be from 1 to %d",
                         MOST_QUEUE_SLOTS);
    *capacity = (Room){(unsigned)count,
                       (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE)};
    if (!memory || size_parse(memory, &capacity->memory, error))
        return true;
    g_prefix_error(error, "--memory or TACET_MEMORY: ");
    return false;
}

/* The daemon may have been started from a job of another scheduler, and leaves its own folder. */
static void settle_environment(void)
{
    g_autofree char *run_dir = file_run_dir();
    g_autofree char *absolute = g_canonicalize_filename(run_dir, NULL);
    g_setenv("TACET_RUN_DIR", absolute, TRUE);
    grant_forget_scheduler();
    if (!g_path_is_absolute(g_getenv("TMPDIR") ?: "/"))
        g_unsetenv("TMPDIR");
}

static bool run(int argc, char **argv, GError **error)
{
    gboolean system = FALSE, detach = FALSE;
    g_autofree char *slots = NULL, *memory = NULL, *cgroup = NULL, *address = NULL;
    const GOptionEntry entries[] = {
        {"system", 0, 0, G_OPTION_ARG_NONE, &system, "Serve every user; takes root", NULL},
        {"detach", 0, 0, G_OPTION_ARG_NONE, &detach, "Go into the background", NULL},
        {"slots", 0, 0, G_OPTION_ARG_STRING, &slots,
         "Slots to grant (default: TACET_SLOTS, or one for each CPU)", "N"},
        {"memory", 0, 0, G_OPTION_ARG_STRING, &memory,
         "Memory to grant (default: TACET_MEMORY, or all)", "SIZE"},
        {"cgroup", 0, 0, G_OPTION_ARG_FILENAME, &cgroup, "Make jobs' cgroups in this v2 group",
         "FOLDER"},
        {"http-listen", 0, 0, G_OPTION_ARG_STRING, &address,
         "Serve metrics here (default: TACET_HTTP_LISTEN, or nowhere)", "[ADDRESS:]PORT"},
        {"http_listen", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_STRING, &address, NULL, NULL},
        version_option(),
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, "The job queue of this machine. qsub starts it when it "
                                          "is needed, unless it runs as a system service.");
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    if (argc > 1)
        return error_set(error, ERR_INVALID, "it takes no arguments; see --help");
    if (system && geteuid() != 0)
        return error_set(error, ERR_DENIED, "--system runs jobs as their owners, so it takes root");

    const char *place = address ?: g_getenv("TACET_HTTP_LISTEN");
    ServiceOptions options = {system, detach, .cgroup = cgroup,
                              .http_listen = place && *place ? place : NULL};
    settle_environment();
    return read_capacity(slots ?: g_getenv("TACET_SLOTS"), memory ?: g_getenv("TACET_MEMORY"),
                         &options.capacity, error) &&
           service_run(&options, error);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    if (run(argc, argv, &error))
        return EXIT_SUCCESS;
    fprintf(stderr, "tacet-execd: %s\n", error->message);
    return EXIT_FAILURE;
}
