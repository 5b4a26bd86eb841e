/* The answer in one sentence: who does what, the odd one out first. */
#pragma once

#include "stacks/report.h"

/* The threads that tell the story: one for each rank or, in a job without ranks, all. The list is
 * in the report's order, and the caller frees it. */
GPtrArray *summary_key_threads(const Report *report);

/* "rank 2", "ranks 0-1,3" or "threads 410,412", for threads in the report's order. */
void summary_append_members(GString *text, const GPtrArray *threads);

/* The thread's "where", by the name that programs call it. */
const char *summary_where(const ThreadReport *thread);

/* As in "rank 2 spins in push; ranks 0-1,3 wait in MPI_Barrier". The caller frees the result. */
char *summary_sentence(const Report *report);

/* Whether every process and every rank was sampled, and no thread progresses. */
bool summary_is_stuck(const Report *report);

/* A location without its folders. */
const char *location_brief(const char *location);
