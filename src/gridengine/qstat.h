#pragma once

#include <stdbool.h>

typedef enum { FORM_TEXT, FORM_XML, FORM_JSON } Form;

/* qstat -j, for a comma-separated list of jobs. Returns the exit status. */
int qstat_show_jobs(const char *list, Form form);

/* Prints <TAG>text</TAG> on a line at that depth. */
void print_element(int depth, const char *tag, const char *text);
#define XML_HEADING "<?xml version='1.0'?>\n"
