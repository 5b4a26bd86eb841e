#include "queue/places.h"

#include <unistd.h>

#include "base/file.h"
#include "queue/request.h"

char *place_of_socket(bool system)
{
    const char *chosen = g_getenv("TACET_RUN_DIR");
    g_autofree char *folder =
        system && !(chosen && *chosen) ? g_strdup(SYSTEM_RUN_DIR) : file_run_dir();
    g_autofree char *name =
        system ? g_strdup("queue/socket") : g_strdup_printf("queue.%u/socket", geteuid());
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_canonicalize_filename(path, NULL);
}

char *place_of_state(bool system)
{
    g_autofree char *folder = file_state_dir();
    return system ? g_strconcat(folder, "/queue", NULL)
                  : g_strconcat(folder, "/queue.", g_get_host_name(), NULL);
}

char *place_of_signpost(const char *state)
{
    return g_build_filename(state, "socket", NULL);
}

char *place_of_accounting(const char *state)
{
    return g_build_filename(state, QUEUE_CELL, "common", "accounting", NULL);
}
