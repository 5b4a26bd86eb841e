/* Grid Engine's accounting file: a line of 45 fields for each run. */
#pragma once

#include "queue/berth.h"
#include "queue/request.h"

/* The caller frees the line. */
char *accounting_line(const Request *request, unsigned task, unsigned slots,
                      const RunRecord *record);

/* Appends all of the line or none. */
bool accounting_append(const char *path, const char *line, GError **error);

/* The same for each line that is not among the file's last. One is there already if a daemon died
 * between writing it and noting that in the store. */
bool accounting_append_missing(const char *path, char *const *lines, size_t n_lines,
                               GError **error);

bool accounting_sync(const char *path, GError **error);
