/* The record of one job, and its three forms. */
#pragma once

#include <jansson.h>

#include "proc/cgroup.h"
#include "supervise/spec.h"
#include "supervise/usage.h"

typedef enum { LIMIT_NONE, LIMIT_MEMORY, LIMIT_WALL_TIME, LIMIT_CPU_TIME } LimitKind;

typedef struct {
    LimitKind kind;
    uint64_t value, used; /* bytes or microseconds */
} Breach;

#define STOPPED_BY_HANG "hang"

typedef struct {
    GStrv command;
    int64_t started; /* microseconds since 1970 */
    pid_t pid;       /* of the first process */
    CpuSet *cpus;
    JobLimits limits;

    CgroupVersion cgroups[CGROUP_N_ROLES];
    CpuViewKind view;
    const char *memory_source;

    Usage usage;
    Micros supervisor_cpu_time;

    bool ended;
    int wait_status;        /* of the first process */
    Breach breach;          /* the limit that ended the job, if any did */
    const char *stopped_by; /* the word given to job_stop, if that ended it */
    unsigned n_leftovers;   /* processes that outlived the first, and were killed */

    GPtrArray *notes; /* sentences for the user */
    json_t *extras;   /* an object whose members join those of the JSON form */
} JobReport;

void report_init(JobReport *report);
void report_clear(JobReport *report);
void report_note(JobReport *report, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The job's own status, or 128 plus its signal; 124 after a time limit or a hang, 137 after a
 * memory limit. */
int report_exit_code(const JobReport *report);

/* Whether the owner should be told without having asked: the job met a limit, or hung. */
bool report_needs_telling(const JobReport *report);

/* How the job ended, as in "exited with status 3". The caller frees this and the three forms. */
char *report_ending(const JobReport *report);

char *report_summary(const JobReport *report);
char *report_json(const JobReport *report);
char *report_html(const JobReport *report);

/* The path's ending, .json or .html, chooses the form. */
bool report_path_has_form(const char *path);
char *report_format(const JobReport *report, const char *path);
/* The first says before a job starts whether the second is likely to work. */
bool report_check_path(const char *path, GError **error);
bool report_save(const JobReport *report, const char *path, GError **error);

/* What the summary and the page both list: pairs of a label and its printable text. */
GPtrArray *report_facts(const JobReport *report);
