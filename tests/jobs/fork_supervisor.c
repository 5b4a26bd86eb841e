/* The supervisor as a scheduler's hook uses it: the child returns here to exec by itself. SIGUSR1
 * stops the job. Prints the JSON report, to which the hook for samples has added. */
#include <stdio.h>
#include <unistd.h>

#include "supervise/job.h"

static void on_sample(Job *job, void *data G_GNUC_UNUSED)
{
    JobReport *report = job_report(job);
    json_object_set_new(report->extras, "at_sample", json_integer(report->usage.n_processes));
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
    g_autofree char *text =
        report_json(job_supervise(job, &(JobHooks){.sampled = on_sample, .signalled = on_signal}));
    return fputs(text, stdout) < 0;
}
