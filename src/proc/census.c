#include "proc/census.h"

#include <inttypes.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/quantity.h"
#include "proc/procfs.h"
#include "proc/tree.h"

/* Pages of one kind that a process maps, and how many of them are surely its part of the total. */
typedef struct {
    uint64_t mapped, share;
} Pages;

typedef struct {
    pid_t pid;
    clockid_t clock;
    Micros cpu_time;
    ProcStat stat;
    Pages anonymous; /* swapped ones included */
    Pages shared;
    uint64_t rss, swap;
    bool known, active, gone;
    bool borrows_memory; /* it runs in its parent's address space, as after vfork */
} Process;

struct Census {
    GPtrArray *processes; /* parents first, so that a child reaped meanwhile is not counted twice */
    GHashTable *by_pid, *strangers;
    CensusTotals totals;
    uint64_t unexplained; /* bytes whose sharing may have changed since the last measurement */
    uint64_t first_huge_page_bytes, huge_page_bytes;
    Micros discarded_cpu_time;
    IoBytes earlier_io;
};

static Process *process_at(const Census *census, unsigned index)
{
    return census->processes->pdata[index];
}

static Process *find_process(const Census *census, pid_t pid)
{
    return g_hash_table_lookup(census->by_pid, GINT_TO_POINTER(pid));
}

static Micros reaped_time(const Process *process)
{
    return SECONDS(process->stat.reaped_ticks) / sysconf(_SC_CLK_TCK);
}

/* A tid of zero stands for the whole process. */
static IoBytes io_of(pid_t pid, pid_t tid)
{
    char text[512];
    if (tid)
        procfs_read_thread(pid, tid, "io", text, sizeof text);
    else
        procfs_read(pid, "io", text, sizeof text);
    return (IoBytes){procfs_number(text, "rchar:"), procfs_number(text, "wchar:"),
                     procfs_number(text, "read_bytes:"), procfs_number(text, "write_bytes:")};
}

static IoBytes io_less(IoBytes a, IoBytes b)
{
    return (IoBytes){less(a.read, b.read), less(a.written, b.written),
                     less(a.storage_read, b.storage_read),
                     less(a.storage_written, b.storage_written)};
}

/* The kernel adds a reaped child's counts to its parent's process, but not to any thread. */
static IoBytes reaped_io(void)
{
    IoBytes all = io_of(getpid(), 0);
    return io_less(all, io_of(getpid(), gettid()));
}

IoBytes census_read_io(const Census *census)
{
    IoBytes sum = io_less(reaped_io(), census->earlier_io);
    for (unsigned i = 0; i < census->processes->len; i++) {
        IoBytes io = io_of(process_at(census, i)->pid, 0);
        sum =
            (IoBytes){sum.read + io.read, sum.written + io.written,
                      sum.storage_read + io.storage_read, sum.storage_written + io.storage_written};
    }
    return sum;
}

uint64_t census_read_huge_page_bytes(const Census *census)
{
    return less(procfs_huge_page_bytes(), census->first_huge_page_bytes);
}

Census *census_new(void)
{
    Census *census = g_new0(Census, 1);
    census->processes = g_ptr_array_new();
    census->by_pid = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    census->strangers = g_hash_table_new(NULL, NULL);
    census->earlier_io = reaped_io();
    census->first_huge_page_bytes = census->huge_page_bytes = procfs_huge_page_bytes();
    g_autoptr(GArray) children = proc_children(getpid());
    for (unsigned i = 0; i < children->len; i++)
        census_add_stranger(census, g_array_index(children, pid_t, i));
    return census;
}

void census_free(Census *census)
{
    g_ptr_array_unref(census->processes);
    g_hash_table_unref(census->by_pid);
    g_hash_table_unref(census->strangers);
    g_free(census);
}

const CensusTotals *census_totals(const Census *census)
{
    return &census->totals;
}

void census_add_stranger(Census *census, pid_t child)
{
    g_hash_table_add(census->strangers, GINT_TO_POINTER(child));
}

bool census_reap(Census *census, Reaped *reaped)
{
    siginfo_t ended = {0};
    if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0 || !ended.si_pid)
        return false;
    reaped->pid = ended.si_pid;
    reaped->was_stranger = g_hash_table_remove(census->strangers, GINT_TO_POINTER(reaped->pid));
    IoBytes ours = reaped->was_stranger ? io_less(reaped_io(), census->earlier_io) : (IoBytes){0};
    wait4(reaped->pid, &reaped->status, __WALL, &reaped->usage);
    if (reaped->was_stranger)
        census->earlier_io = io_less(reaped_io(), ours);
    return true;
}

static bool is_stranger(const Census *census, pid_t pid)
{
    return g_hash_table_contains(census->strangers, GINT_TO_POINTER(pid));
}

bool census_has_children(const Census *census)
{
    unsigned n_strangers = g_hash_table_size(census->strangers);
    if (n_strangers == 0)
        return waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
    g_autoptr(GArray) children = proc_children(getpid());
    return children->len > n_strangers;
}

GArray *census_walk(const Census *census)
{
    GArray *all = pid_list_new();
    g_autoptr(GArray) children = proc_children(getpid());
    for (unsigned i = 0; i < children->len; i++) {
        pid_t child = g_array_index(children, pid_t, i);
        if (!is_stranger(census, child))
            proc_append_tree(all, child);
    }
    return all;
}

static void enrol_children(Census *census, pid_t parent, bool threaded)
{
    g_autoptr(GArray) children = threaded ? proc_children(parent) : pid_list_new();
    if (!threaded)
        proc_append_thread_children(children, parent, parent);
    for (unsigned i = 0; i < children->len; i++) {
        Process found = {.pid = g_array_index(children, pid_t, i), .cpu_time = -1};
        if (find_process(census, found.pid) || is_stranger(census, found.pid) ||
            clock_getcpuclockid(found.pid, &found.clock) != 0)
            continue;
        Process *process = g_memdup2(&found, sizeof found);
        g_ptr_array_add(census->processes, process);
        g_hash_table_insert(census->by_pid, GINT_TO_POINTER(found.pid), process);
        census->totals.changes++;
    }
}

/* Once the first thread has ended, the process's memory shows only through the others. */
static pid_t memory_holder(const Process *process)
{
    if (process->stat.state != 'Z' || process->stat.n_threads < 2)
        return process->pid;
    g_autoptr(GArray) threads = proc_threads(process->pid);
    return threads->len ? g_array_index(threads, pid_t, threads->len - 1) : process->pid;
}

/* Pages that were let go come off the share, whoever's they were. Returns how many were gained. */
static uint64_t remap(Census *census, Pages *pages, uint64_t mapped)
{
    uint64_t gained = less(mapped, pages->mapped), lost = less(pages->mapped, mapped);
    census->unexplained += lost;
    *pages = (Pages){mapped, less(pages->share, lost)};
    return gained;
}

/* Returns how many anonymous bytes were gained. */
static uint64_t read_memory(Census *census, Process *process)
{
    /* The groups of a user who is in thousands come before these fields. */
    g_autoptr(GString) status = procfs_read_all(memory_holder(process), "status");
    const char *text = status ? status->str : "";
    process->rss = KIB(procfs_number(text, "VmRSS:"));
    process->swap = KIB(procfs_number(text, "VmSwap:"));
    census->totals.most_file_rss =
        MAX(census->totals.most_file_rss, KIB(procfs_number(text, "RssFile:")));
    uint64_t shared = remap(census, &process->shared, KIB(procfs_number(text, "RssShmem:")));
    census->unexplained += shared;
    return remap(census, &process->anonymous, KIB(procfs_number(text, "RssAnon:")) + process->swap);
}

static void follow_memory(Census *census, Process *process, const ProcStat *before)
{
    bool new_program = !process->stat.only_forked && (!process->known || before->only_forked);
    uint64_t gained = read_memory(census, process);
    uint64_t faulted = less(process->stat.faults, before->faults) * (uint64_t)getpagesize();
    if (new_program) {
        process->borrows_memory = false;
        process->anonymous.share = process->anonymous.mapped;
    } else if (!process->known) {
        /* It shares what it has with its parent, but for what either has faulted in since. */
        const Process *parent = find_process(census, process->stat.parent);
        census->unexplained += MAX(faulted, less(gained, parent ? parent->anonymous.mapped : 0));
    } else if (!process->borrows_memory) {
        process->anonymous.share += gained;
        census->unexplained += less(faulted, gained); /* writes may have copied shared pages */
    }
}

/* Returns false if the process has gone. The clock is read first, so that whatever happens during
 * the other reads is seen at the next update. */
static bool refresh(Census *census, Process *process)
{
    struct timespec clock;
    if (clock_gettime(process->clock, &clock) < 0)
        return false;
    Micros cpu_time = timespec_micros(clock);
    process->active = cpu_time != process->cpu_time;
    if (!process->active)
        return true;

    ProcStat before = process->stat, now;
    if (!proc_stat_read(process->pid, &now) ||
        (process->known && now.start_ticks != before.start_ticks))
        return false;
    process->stat = now;
    process->cpu_time = cpu_time;
    if (!process->known || now.faults != before.faults || now.rss_pages != before.rss_pages)
        follow_memory(census, process, &before);
    process->known = true;
    enrol_children(census, process->pid, now.n_threads > 1);
    return true;
}

static void forget_the_gone(Census *census)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < census->processes->len; i++) {
        Process *process = process_at(census, i);
        if (!process->gone) {
            census->processes->pdata[kept++] = process;
            continue;
        }
        const Process *parent = find_process(census, process->stat.parent);
        if (parent && parent->stat.ignores_children)
            census->discarded_cpu_time += process->cpu_time + reaped_time(process);
        census->unexplained += process->anonymous.share + process->shared.share;
        census->totals.changes++;
        g_hash_table_remove(census->by_pid, GINT_TO_POINTER(process->pid));
    }
    g_ptr_array_set_size(census->processes, (int)kept);
}

/* The total for one kind of page lies between what the largest process maps and what all do. */
typedef struct {
    uint64_t shares, largest, all;
} Bounds;

static void widen(Bounds *bounds, const Pages *pages)
{
    bounds->shares += pages->share;
    bounds->largest = MAX(bounds->largest, pages->mapped);
    bounds->all += pages->mapped;
}

/* Counts of faults say little of huge pages, so any that the machine has made are in doubt. */
static void allow_for_huge_pages(Census *census)
{
    uint64_t bytes = procfs_huge_page_bytes();
    census->unexplained += less(bytes, census->huge_page_bytes);
    census->huge_page_bytes = bytes;
}

static void add_up(Census *census)
{
    CensusTotals sum = {.n_processes = census->processes->len,
                        .cpu_time = census->discarded_cpu_time,
                        .most_file_rss = census->totals.most_file_rss,
                        .changes = census->totals.changes};
    Bounds anonymous = {0}, shared = {0};
    for (unsigned i = 0; i < census->processes->len; i++) {
        const Process *process = process_at(census, i);
        sum.n_active_threads += process->active ? process->stat.n_threads : 0;
        sum.cpu_time += process->cpu_time + reaped_time(process);
        if (process->borrows_memory)
            continue;
        sum.rss += process->rss;
        sum.swap += process->swap;
        sum.virtual_size += process->stat.virtual_bytes;
        widen(&anonymous, &process->anonymous);
        widen(&shared, &process->shared);
    }
    sum.pss = MAX(anonymous.shares, anonymous.largest) + MAX(shared.shares, shared.largest);
    uint64_t gap = less(anonymous.all + shared.all, sum.pss);
    if (sum.n_active_threads && gap > census->unexplained + MIB(1))
        allow_for_huge_pages(census);
    sum.doubt = MIN(census->unexplained, gap);
    census->totals = sum;
}

void census_update(Census *census)
{
    /* Orphans go to the first thread, which is also the one that started the job. */
    enrol_children(census, getpid(), false);
    for (unsigned i = 0; i < census->processes->len; i++)
        process_at(census, i)->gone = !refresh(census, process_at(census, i));
    forget_the_gone(census);
    add_up(census);
}

static bool shares_parents_address_space(const Census *census, const Process *process)
{
    const Process *parent = find_process(census, process->stat.parent);
    if (!parent || !process->stat.only_forked)
        return false;
    long order = syscall(SYS_kcmp, process->pid, parent->pid, KCMP_VM, 0, 0);
    /* Containers forbid the call. A true fork starts without its parent's mapped file pages. */
    return order < 0 ? process->rss == parent->rss : order == 0;
}

static void read_shares(const Census *census, Process *process)
{
    char text[2048];
    process->borrows_memory = shares_parents_address_space(census, process);
    if (process->borrows_memory) {
        process->anonymous.share = process->shared.share = 0;
    } else if (procfs_read(memory_holder(process), "smaps_rollup", text, sizeof text)) {
        uint64_t anonymous =
            KIB(procfs_number(text, "Pss_Anon:") + procfs_number(text, "SwapPss:"));
        uint64_t shared = KIB(procfs_number(text, "Pss_Shmem:"));
        process->anonymous.share = MIN(anonymous, process->anonymous.mapped);
        process->shared.share = MIN(shared, process->shared.mapped);
    }
}

/* Processes are read one by one, so a page that one of them let go or began to share meanwhile may
 * be in two shares. A second look at the counters takes all such pages off. */
static void discount_moves(Census *census, Process *process)
{
    uint64_t shared_before = process->shared.mapped;
    follow_memory(census, process, &process->stat);
    process->shared.share =
        less(process->shared.share, less(process->shared.mapped, shared_before));
}

void census_measure(Census *census)
{
    for (unsigned i = 0; i < census->processes->len; i++)
        read_shares(census, process_at(census, i));
    allow_for_huge_pages(census);
    census->unexplained = 0;
    for (unsigned i = 0; i < census->processes->len; i++)
        discount_moves(census, process_at(census, i));
    add_up(census);
}

unsigned census_count_busy_threads(const Census *census)
{
    unsigned busy = 0;
    for (unsigned i = 0; i < census->processes->len; i++) {
        const Process *process = process_at(census, i);
        if (!process->active)
            continue;
        g_autoptr(GArray) threads = proc_threads(process->pid);
        for (unsigned t = 0; t < threads->len; t++) {
            ProcStat stat;
            busy += proc_stat_read_thread(process->pid, g_array_index(threads, pid_t, t), &stat) &&
                    stat.state == 'R';
        }
    }
    return busy;
}

void census_describe(const Census *census, GString *text)
{
    for (unsigned i = 0; i < census->processes->len; i++) {
        const Process *process = process_at(census, i);
        g_string_append_printf(text, "%d %" PRIu64 "\n", process->pid, process->stat.start_ticks);
    }
}
