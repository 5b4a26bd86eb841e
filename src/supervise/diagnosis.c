#include "supervise/diagnosis.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "proc/procfs.h"

struct Diagnosis {
    char *program;
    const Identity *owner;
    Census *census;
    pid_t supervisor, pid;
    int output, complaints; /* files in memory, which unlike pipes need no reading meanwhile */
};

Diagnosis *diagnosis_new(const char *program, const Identity *owner, Census *census)
{
    Diagnosis *diagnosis = g_new0(Diagnosis, 1);
    diagnosis->program = program ? g_canonicalize_filename(program, NULL)
                                 : file_beside_program("../bin/tacet-stacks");
    diagnosis->owner = owner;
    diagnosis->census = census;
    diagnosis->supervisor = getpid();
    return diagnosis;
}

static void end_run(Diagnosis *diagnosis)
{
    close(diagnosis->output);
    close(diagnosis->complaints);
    diagnosis->pid = 0;
}

void diagnosis_free(Diagnosis *diagnosis)
{
    if (diagnosis->pid)
        end_run(diagnosis);
    g_free(diagnosis->program);
    g_free(diagnosis);
}

/* Out of reach of what is sent to the job's process group, and never outliving the supervisor. */
static void set_apart(void *data)
{
    const Diagnosis *diagnosis = data;
    sigset_t none;
    sigemptyset(&none);
    setpgid(0, 0);
    if (!identity_assume(diagnosis->owner))
        _exit(EXIT_FAILURE);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != diagnosis->supervisor)
        _exit(EXIT_FAILURE);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

bool diagnosis_start(Diagnosis *diagnosis, Micros quiet_time, GError **error)
{
    g_autofree char *root = g_strdup_printf("%d", diagnosis->supervisor);
    g_autofree char *watch = g_strdup_printf("--watch=%" G_GINT64_FORMAT "ms", quiet_time / 1000);
    const char *argv[] = {
        diagnosis->program,        "--json", "--children", root, "--samples=20", "--interval=5ms",
        quiet_time ? watch : NULL, NULL};
    diagnosis->output = memfd_create("stacks", MFD_CLOEXEC);
    diagnosis->complaints = memfd_create("complaints", MFD_CLOEXEC);
    bool started =
        diagnosis->output < 0 || diagnosis->complaints < 0
            ? error_set_errno(error, errno, "cannot make a file in memory")
            : g_spawn_async_with_fds(NULL, (char **)argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD,
                                     set_apart, diagnosis, &diagnosis->pid, -1, diagnosis->output,
                                     diagnosis->complaints, error);
    if (started)
        census_add_stranger(diagnosis->census, diagnosis->pid);
    else
        end_run(diagnosis);
    return started;
}

pid_t diagnosis_pid(const Diagnosis *diagnosis)
{
    return diagnosis->pid;
}

json_t *diagnosis_finish(Diagnosis *diagnosis, GError **error)
{
    char complaint[512];
    procfs_reread(diagnosis->complaints, complaint, sizeof complaint);
    complaint[strcspn(complaint, "\n")] = 0;

    off_t size = lseek(diagnosis->output, 0, SEEK_END);
    g_autofree char *text = g_malloc((size_t)MAX(size, 0) + 1);
    procfs_reread(diagnosis->output, text, (size_t)MAX(size, 0) + 1);
    json_t *stacks = json_loads(text, 0, NULL);
    end_run(diagnosis);
    if (!stacks)
        error_set(error, ERR_SYSTEM, "%s", *complaint ? complaint : "tacet stacks did not finish");
    return stacks;
}
