/* Starts shepherds. They are forked from a small process of their own, which has read the CPU
 * topology once, so a start costs the same however many jobs the daemon holds. */
#pragma once

#include "queue/shepherd.h"

/* The flag by which the daemon's own program becomes that process. */
#define LAUNCHER_FLAG "--launcher"

typedef struct {
    const ShepherdSettings *settings;
    int socket; /* -1 until the first start */
} Launcher;

/* The caller still closes its copies of the ends. The line hangs up if no shepherd comes of it. */
void launcher_start(Launcher *launcher, const Assignment *assignment, const BerthEnds *ends,
                    const char *request);

/* The process itself, which serves its standard input until that ends. argv follows the flag. */
int launcher_main(char **argv);
