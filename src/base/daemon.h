/* Going into the background. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Opens /dev/null for any that is closed, so that no other file takes its number. */
void daemon_reserve_standard_streams(void);

/* Forks, so it comes before any thread. The parent stays until the child calls daemon_ready, and
 * exits with a failure if the child ends first; the child's errors still reach the terminal.
 * Returns, in the child alone, what to pass to daemon_ready; -1 means *error is set. */
int daemon_detach(GError **error);
/* Lets the parent go, and gives up the standard streams. */
void daemon_ready(int handle);
