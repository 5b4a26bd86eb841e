#pragma once

#include <stdbool.h>

typedef enum { FORM_TEXT, FORM_XML, FORM_JSON } Form;

/* qstat -j, for a comma-separated list of jobs. Returns the exit status. */
int qstat_show_jobs(const char *list, Form form);
