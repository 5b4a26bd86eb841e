/* What a task finds when it starts: its command, variables, folders and streams. */
#pragma once

#include "queue/berth.h"
#include "queue/resources.h"

typedef struct {
    const Request *request;
    const Assignment *assignment;
    char *spool;   /* a private folder for the script, the host file and TMPDIR */
    char *scratch; /* TMPDIR */
    char *script, *host_file;
    char *folder, *input, *output, *errors;
    GStrv command, environment;
} Workplace;

/* Touches no file of the owner's. It borrows its arguments. */
Workplace workplace_plan(const Request *request, const Assignment *assignment, const char *state);
void workplace_clear(Workplace *workplace);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Workplace, workplace_clear)

/* The rest are called as the owner. */

/* For the task's first process. Sets the paths that depend on what is a folder in its variables. */
Failure workplace_enter(const Workplace *workplace, GError **error);
/* Appends to the task's standard error. */
void workplace_tell(const Workplace *workplace, const char *text);
void workplace_remove(const Workplace *workplace);
