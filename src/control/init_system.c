#include "control/init_system.h"

#include <glib.h>
#include <systemd/sd-daemon.h>

bool init_system_is_watching(void)
{
    return sd_watchdog_enabled(false, NULL) > 0;
}

static gboolean feed_watchdog(void *data G_GNUC_UNUSED)
{
    sd_notify(false, "WATCHDOG=1");
    return G_SOURCE_CONTINUE;
}

void init_system_ready(void)
{
    enum { MEALS_PER_PERIOD = 3 };
    uint64_t micros;
    if (sd_watchdog_enabled(false, &micros) > 0)
        g_timeout_add_full(G_PRIORITY_HIGH, (guint)(micros / 1000 / MEALS_PER_PERIOD),
                           feed_watchdog, NULL, NULL);
    sd_notify(false, "READY=1");
}
