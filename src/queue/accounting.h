/* Grid Engine's accounting file: a line of 45 fields for each run. */
#pragma once

#include "queue/berth.h"
#include "queue/request.h"

/* The caller frees the line. */
char *accounting_line(const Request *request, unsigned task, unsigned slots,
                      const RunRecord *record);

/* Appends all of the line or none. */
bool accounting_append(const char *path, const char *line, GError **error);

/* Whether the line is among the last, as it is if a daemon died between writing it and committing
 * the end of its run. */
bool accounting_has(const char *path, const char *line);
