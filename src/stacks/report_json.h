/* The report as JSON, which docs/hung-jobs.md describes. */
#pragma once

#include "stacks/report.h"

/* Appends one line. */
void render_json(const Report *report, GString *out);

/* Adds to report the reports in a file: one, or several in a row, or a "tacet run" report that
 * holds one. "-" is standard input. */
bool report_merge_file(Report *report, const char *path, GError **error);
