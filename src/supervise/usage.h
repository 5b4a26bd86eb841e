/* What a job has used. "Memory" is PSS+swap without the pages of files, which can be dropped. */
#pragma once

#include <stdint.h>

#include "base/clock.h"
#include "proc/census.h"

typedef struct {
    Micros time; /* since the start */
    Micros cpu_time;
    uint64_t memory;
} Sample;

/* A job's whole life in bounded space: the older it gets, the more samples each point stands for.
 * A point keeps the last time and the highest memory of its samples. */
enum { TIMELINE_POINTS = 512 };
typedef struct {
    Sample points[TIMELINE_POINTS];
    unsigned length;
    Micros spacing;
} Timeline;

void timeline_add(Timeline *timeline, Sample sample);

typedef struct {
    Micros wall_time, cpu_time;
    uint64_t memory, peak_memory;
    bool peak_was_sampled; /* if not, it comes from the kernel's high-water marks */
    uint64_t rss, peak_rss, virtual_size, peak_virtual_size; /* summed over processes */
    unsigned n_processes, peak_processes;
    unsigned busy_threads; /* the most seen for long, if far more than the CPUs; else 0 */
    uint64_t oom_kills;
    IoBytes io;
    unsigned n_samples, n_page_walks;
    Timeline timeline;
} Usage;
