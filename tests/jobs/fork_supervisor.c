/* The supervisor as a scheduler's hook uses it: the child returns here to exec by itself. SIGUSR1
 * stops the job. Prints the JSON report, to which each hook has added. */
#include <stdio.h>
#include <unistd.h>

#include "supervise/job.h"

static void count_processes(Job *job, void *key)
{
    g_autoptr(GArray) pids = job_processes(job);
    job_read_io(job);
    json_object_set_new(job_report(job)->extras, key, json_integer(pids->len));
}

static void on_sample(Job *job, void *data G_GNUC_UNUSED)
{
    count_processes(job, "at_sample");
}

static void on_limit(Job *job, void *data G_GNUC_UNUSED)
{
    count_processes(job, "at_limit");
}

static bool on_signal(Job *job, int signal_number, void *data G_GNUC_UNUSED)
{
    if (signal_number == SIGUSR1)
        job_stop(job, "deleted");
    return signal_number == SIGUSR1;
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    g_autoptr(GError) error = NULL;
    JobSpec spec = {.slots = 1, .limits.wall_time = MILLISECONDS(atol(argv[1]))};
    g_autoptr(Job) job = job_new(&spec, &error);
    pid_t pid = job ? job_fork(job, argv + 2, &error) : -1;
    if (pid == 0)
        _exit(execvp(argv[2], argv + 2));
    g_assert_no_error(error);
    g_autofree char *text = report_json(job_supervise(
        job, &(JobHooks){.sampled = on_sample, .limit_reached = on_limit, .signalled = on_signal}));
    return fputs(text, stdout) < 0;
}
