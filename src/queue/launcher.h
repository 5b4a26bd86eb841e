/* Starts shepherds. They are forked from a small program of their own, which has read the CPU
 * topology once, so a start pays for none of the daemon's jobs or libraries. */
#pragma once

#include "queue/shepherd.h"

typedef struct {
    const ShepherdSettings *settings;
    int program; /* kept open, so that it stays the daemon's own version through an upgrade */
    int socket;  /* -1 until the first start */
} Launcher;

/* Close it whether or not this succeeds. */
bool launcher_open(Launcher *launcher, const ShepherdSettings *settings, GError **error);
void launcher_close(Launcher *launcher);

/* The caller still closes its copies of the ends. The line hangs up if no shepherd comes of it. */
void launcher_start(Launcher *launcher, const Assignment *assignment, const BerthEnds *ends,
                    const char *request);

/* That program, which serves its standard input until it ends. words are STATE OPEN_FILES [CGROUP].
 */
int launcher_main(char **words);
