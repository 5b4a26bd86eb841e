/* What a daemon owes systemd. Under anything else these do nothing. */
#pragma once

#include <stdbool.h>

/* Whether systemd watches this very process, which therefore must not fork into the background. */
bool init_system_is_watching(void);

/* Says that the daemon serves, and feeds the watchdog, if there is one, from the event loop. */
void init_system_ready(void);
