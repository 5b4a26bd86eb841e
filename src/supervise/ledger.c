/* A note is named after its job's id, "SCOPE-PID-START_TICKS". Its first line is the format's
 * version; each other line is a cgroup's path, or a process's "PID START_TICKS". */
#include "supervise/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/quantity.h"
#include "proc/procfs.h"
#include "proc/tree.h"

#define HEADING "tacet job 1"
enum { SWEEP_ROUNDS = 100, SWEEP_PAUSE_US = 10000 };

struct Ledger {
    char *path;
    int fd;
    size_t length;
};

char *ledger_job_id(void)
{
    char boot[9];
    struct stat pids = {0};
    ProcStat self = {0};
    procfs_boot_id(boot, sizeof boot);
    stat("/proc/self/ns/pid", &pids);
    proc_stat_read(getpid(), &self);
    return g_strdup_printf("%s%jx-%d-%" PRIu64, boot, (uintmax_t)pids.st_ino, getpid(),
                           self.start_ticks);
}

/* The pid in "PID START_TICKS" or "PID-START_TICKS", if that very process lives; else 0. */
static pid_t living_process(const char *text)
{
    char *end;
    pid_t pid = (pid_t)strtol(text, &end, 10);
    ProcStat stat;
    bool lives = pid > 0 && *end && proc_stat_read(pid, &stat) &&
                 (stat.state != 'Z' || stat.n_threads > 1) &&
                 stat.start_ticks == strtoull(end + 1, NULL, 10);
    return lives ? pid : 0;
}

static bool is_cgroup_of(const char *line, const char *id)
{
    return *line == '/' && g_str_has_suffix(line, id);
}

/* The mark also travels, by "qsub -V" and the like, to jobs that this one submitted. Their parents
 * are younger than the supervisor, while an orphan's new parent is older. */
static bool is_orphan_of(pid_t pid, const char *id)
{
    g_autofree char *mark = proc_getenv(pid, JOB_VARIABLE);
    ProcStat own, parent;
    return g_strcmp0(mark, id) == 0 && proc_stat_read(pid, &own) &&
           (own.parent == 1 || (proc_stat_read(own.parent, &parent) &&
                                parent.start_ticks < strtoull(strrchr(id, '-') + 1, NULL, 10)));
}

static void append_orphans(GArray *pids, const char *id)
{
    g_autoptr(GArray) all = proc_all();
    for (unsigned i = 0; i < all->len; i++) {
        pid_t pid = g_array_index(all, pid_t, i);
        if (is_orphan_of(pid, id))
            proc_append_tree(pids, pid);
    }
}

/* With no cgroup, a job's processes are those in its note, orphans that bear its mark, and the
 * descendants of both. */
static GArray *find_leftovers(GStrv lines, const char *id)
{
    GArray *pids = pid_list_new();
    bool contained = false;
    for (GStrv line = lines; *line; line++) {
        pid_t pid = living_process(*line);
        if (pid) {
            proc_append_tree(pids, pid);
        } else if (is_cgroup_of(*line, id)) {
            cgroup_path_append_members(*line, pids);
            contained = true;
        }
    }
    if (!contained)
        append_orphans(pids, id);
    return pids;
}

static bool holds_self(const GArray *pids)
{
    for (unsigned i = 0; i < pids->len; i++)
        if (g_array_index(pids, pid_t, i) == getpid())
            return true;
    return false;
}

static bool end_leftovers(GStrv lines, const char *id)
{
    for (int round = 0; round < SWEEP_ROUNDS; round++) {
        g_autoptr(GArray) pids = find_leftovers(lines, id);
        if (holds_self(pids))
            return false;
        if (pid_list_signal(pids, SIGKILL) == 0)
            return pids->len == 0;
        g_usleep(SWEEP_PAUSE_US);
    }
    return false;
}

static void sweep_job(const char *path, const char *id)
{
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid())
        return;
    g_autofree char *text = file_read_text(path, MIB(256), NULL);
    if (!text || (*text && !g_str_has_prefix(text, HEADING "\n")))
        return;
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    bool clean = end_leftovers(lines, id);
    for (GStrv line = lines; *line && clean; line++)
        clean = !is_cgroup_of(*line, id) || cgroup_path_remove(*line);
    if (clean)
        unlink(path);
}

/* The folder may be shared with other machines, whose notes have another scope. */
static void sweep(const char *folder, const char *own_id)
{
    size_t scope_length = strcspn(own_id, "-") + 1;
    g_autoptr(GDir) notes = g_dir_open(folder, 0, NULL);
    for (const char *id; notes && (id = g_dir_read_name(notes));) {
        if (strncmp(id, own_id, scope_length) != 0 || living_process(id + scope_length))
            continue;
        g_autofree char *path = g_build_filename(folder, id, NULL);
        sweep_job(path, id);
    }
}

Ledger *ledger_open(const char *id, GError **error)
{
    g_autofree char *run_dir = file_run_dir();
    g_autofree char *folder = g_strdup_printf("%s/jobs.%u", run_dir, geteuid());
    g_autofree char *path = g_build_filename(folder, id, NULL);
    sweep(folder, id);
    /* Others must be able to reach the sockets beside the notes. */
    int fd = g_mkdir_with_parents(run_dir, 0755) < 0 || g_mkdir_with_parents(folder, 0700) < 0
                 ? -1
                 : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        error_set_errno(error, errno, "%s", folder);
        return NULL;
    }
    Ledger *ledger = g_new(Ledger, 1);
    *ledger = (Ledger){g_steal_pointer(&path), fd, 0};
    return ledger;
}

void ledger_update(Ledger *ledger, const Cgroup *cgroup, const Census *census)
{
    g_autoptr(GString) text = g_string_new(HEADING "\n");
    const GPtrArray *paths = cgroup_paths(cgroup);
    for (unsigned i = 0; i < paths->len; i++)
        g_string_append_printf(text, "%s\n", (const char *)paths->pdata[i]);
    if (paths->len == 0)
        census_describe(census, text);
    if (pwrite(ledger->fd, text->str, text->len, 0) < 0 ||
        (text->len < ledger->length && ftruncate(ledger->fd, (off_t)text->len) < 0))
        g_debug("%s: %s", ledger->path, g_strerror(errno));
    ledger->length = text->len;
}

void ledger_close(Ledger *ledger, bool left_nothing)
{
    if (left_nothing)
        unlink(ledger->path);
    close(ledger->fd);
    g_free(ledger->path);
    g_free(ledger);
}
