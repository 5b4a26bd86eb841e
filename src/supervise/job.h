/* The supervisor: grant CPUs, confine, start, account, enforce, clean up, report.
 *
 *     g_autoptr(Job) job = job_new(&spec, &error);
 *     job_start(job, argv, &error);
 *     const JobReport *report = job_supervise(job, NULL);
 *
 * A process supervises one job at a time, from its first thread. From job_new to job_free it adopts
 * orphans, reaps every child and holds most signals, so a daemon forks a process for each job. The
 * job inherits that process's user, folder, descriptors, process group and environment. */
#pragma once

#include "supervise/report.h"
#include "supervise/spec.h"

typedef struct Job Job;

/* Claims the CPUs and makes the cgroups. The spec is copied, and its strings are not kept. */
Job *job_new(const JobSpec *spec, GError **error);
/* A job that was started must have been supervised. */
void job_free(Job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

/* Sets a variable of a job that has yet to start. */
void job_setenv(Job *job, const char *name, const char *value);

/* Starts a command, searching PATH. If it fails, nothing has run, and the report's exit code is
 * what a shell would give: 127 for no such command, 126 for one that cannot be run, else 125. */
bool job_start(Job *job, char *const *argv, GError **error);

/* For a caller that will exec by itself, as a Slurm task does. Returns like fork: 0 in a confined
 * child, which has the job's environment and must not use or free job. argv is for the report. */
pid_t job_fork(Job *job, char *const *argv, GError **error);

/* Any of these may be NULL. They run in the supervisor's loop, and their cost counts as its own. */
typedef struct {
    /* After each sample. */
    void (*sampled)(Job *job, void *data);
    /* For a signal sent to the supervisor. Returns true to keep it from the job. */
    bool (*signalled)(Job *job, int signal_number, void *data);
    /* When the job is found to hang, with the note that has just been added to the report. */
    void (*hung)(Job *job, const char *note, void *data);
    void *data;
} JobHooks;

/* Returns once no process of the job is left. The report is the job's, as below. */
const JobReport *job_supervise(Job *job, const JobHooks *hooks);

/* Borrowed, and as fresh as the last sample. Hooks may add notes and extras. */
JobReport *job_report(Job *job);
/* Adds the I/O so far to the report, which takes a read for each process. */
void job_read_io(Job *job);
/* Sends a signal to every process of the job. */
void job_signal(const Job *job, int signal_number);

/* Ends the job as a limit would, warning included. The reason, a static word, becomes ended_by. */
void job_stop(Job *job, const char *reason);
