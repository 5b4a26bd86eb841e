#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "control/terminal.h"

static const char usage[] =
    "Usage: tacet fabric COMMAND [ARGUMENT...] [--json]\n"
    "       tacet fabric console\n\n"
    "Sends one command to the running tacet-sm, or opens a console on it. \"tacet fabric help\" "
    "lists\n"
    "the commands. The manager's socket is in TACET_RUN_DIR, or else in " SYSTEM_RUN_DIR ".\n";

/* An ordinary user with no manager of their own is asking after the system's. */
static char *find_socket(void)
{
    g_autofree char *folder = file_run_dir();
    g_autofree char *own = g_build_filename(folder, SM_SOCKET_NAME, NULL);
    if (g_getenv("TACET_RUN_DIR") || g_file_test(own, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&own);
    return g_build_filename(SYSTEM_RUN_DIR, SM_SOCKET_NAME, NULL);
}

int main(int argc, char **argv)
{
    if (argc < 2 || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        fputs(usage, argc < 2 ? stderr : stdout);
        return argc < 2 ? 2 : EXIT_SUCCESS;
    }
    setlocale(LC_CTYPE, "");
    g_autofree char *socket = find_socket();
    Terminal terminal = {.program = "tacet fabric", .daemon = "tacet-sm", .socket = socket};
    if (argc == 2 && strcmp(argv[1], "console") == 0)
        return terminal_converse(&terminal) ? EXIT_SUCCESS : EXIT_FAILURE;
    g_auto(GStrv) words = g_strdupv(argv + 1);
    return terminal_run(&terminal, words) ? EXIT_SUCCESS : EXIT_FAILURE;
}
