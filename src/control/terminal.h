/* A daemon's commands for a person at a terminal, or for a script. */
#pragma once

#include <stdbool.h>

typedef struct {
    const char *program; /* begins each error message */
    const char *daemon;
    const char *socket;
} Terminal;

/* Prints the reply, as JSON if words has --json, and returns whether the command succeeded. */
bool terminal_run(const Terminal *terminal, char **words);

/* Reads commands until quit or the end of input, with history and completion on a terminal.
 * Returns false if the daemon cannot be reached, or if a script's command failed. */
bool terminal_converse(const Terminal *terminal);
