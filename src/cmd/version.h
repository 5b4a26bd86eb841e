/* --version, as a row of a program's options. */
#pragma once

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

G_NORETURN static inline gboolean version_print_and_exit(const char *option G_GNUC_UNUSED,
                                                         const char *value G_GNUC_UNUSED,
                                                         void *data G_GNUC_UNUSED,
                                                         GError **error G_GNUC_UNUSED)
{
    exit(printf("%s " TACET_VERSION "\n", g_get_prgname()) < 0);
}

static inline GOptionEntry version_option(void)
{
    return (GOptionEntry){"version",
                          0,
                          G_OPTION_FLAG_NO_ARG,
                          G_OPTION_ARG_CALLBACK,
                          (void *)version_print_and_exit,
                          "Print the version",
                          NULL};
}
