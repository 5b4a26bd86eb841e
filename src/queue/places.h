/* Where a queue keeps its files, for the daemon and its clients alike. Callers free each path. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Marks the jobs of a queue, from inside which no daemon may be started. */
#define QUEUE_JOB_VARIABLE "TACET_QUEUE_JOB"

/* The system service's folder stays when the service stops, so that no user's commands turn to a
 * queue of their own meanwhile. */
char *place_of_socket(bool system);
/* SGE_ROOT. A personal queue's is named after the host, since machines often share a home. */
char *place_of_state(bool system);
/* A link to the socket, for a caller whose XDG_RUNTIME_DIR is not the daemon's. */
char *place_of_signpost(const char *state);
char *place_of_accounting(const char *state);
