/* What a job that has no command line of ours may ask of its supervisor, through its variables:
 * TACET_REPORT, TACET_ON_HANG, TACET_HANG_AFTER and TACET_CPU_VIEW. */
#pragma once

#include "supervise/report.h"

/* A bad value changes nothing, and adds a line to complaints. */
void wishes_apply(char **environment, JobSpec *spec, GString *complaints);

/* TACET_REPORT, from the job's folder: a .json or .html file in whose name %j stands for job_name,
 * or a folder for JOB_NAME.json. If it is not set, default_folder stands in. NULL for no report. */
char *wishes_report_path(char **environment, const char *folder, const char *job_name,
                         const char *default_folder);

/* Takes report_format's text, so that a supervisor can give up its privileges in between. */
bool wishes_save_report(const char *path, const char *text, GError **error);
