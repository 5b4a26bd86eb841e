/* Supervisors agree through locks on a folder that every user can read. Each CPU has a range of
 * offsets in it, and a job that holds the CPU keeps a read lock on one random byte of the range.
 * So there is no file to create, to share between users or to clean up. */
#include "proc/grant.h"

#include <errno.h>
#include <fcntl.h>
#include <hwloc/glibc-sched.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "proc/cpu_mask.h"

#define MEETING_PLACE "/sys/devices/system/cpu"
#define TURN_PATIENCE SECONDS(2)
enum { RANGE = G_MAXINT32, FIRST_PAUSE_US = 20, LONGEST_PAUSE_US = 1000 };

static CpuSet *own_affinity(GError **error)
{
    CpuMask mask;
    if (sched_getaffinity(0, sizeof mask, mask.sets) < 0) {
        error_set_errno(error, errno, "cannot read the CPU affinity");
        return NULL;
    }
    CpuSet *cpus = hwloc_bitmap_alloc();
    hwloc_cpuset_from_glibc_sched_affinity(NULL, cpus, mask.sets, sizeof mask);
    return cpus;
}

unsigned grant_count_own_cpus(void)
{
    g_autoptr(CpuSet) cpus = own_affinity(NULL);
    return cpus ? cpu_set_count(cpus) : 1;
}

bool grant_bind_self(const Grant *grant)
{
    CpuMask mask;
    hwloc_cpuset_to_glibc_sched_affinity(NULL, grant->cpus, mask.sets, sizeof mask);
    return sched_setaffinity(0, sizeof mask, mask.sets) == 0;
}

static const char *const slot_variables[] = {"NSLOTS", "SLURM_CPUS_PER_TASK"};

void grant_forget_scheduler(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(slot_variables); i++)
        g_unsetenv(slot_variables[i]);
}

static unsigned cut_to_scheduler_slots(unsigned count)
{
    for (size_t i = 0; i < G_N_ELEMENTS(slot_variables); i++) {
        const char *text = g_getenv(slot_variables[i]);
        guint64 slots;
        if (text && g_ascii_string_to_unsigned(text, 10, 1, count, &slots, NULL))
            count = (unsigned)slots;
    }
    return count;
}

/* Anyone can take this lock, so a holder that has stopped delays a job but cannot block it. */
static void wait_for_turn(int fd)
{
    Micros deadline = g_get_monotonic_time() + TURN_PATIENCE;
    for (gulong pause = FIRST_PAUSE_US;
         flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EAGAIN && g_get_monotonic_time() < deadline;
         pause = MIN(pause * 2, LONGEST_PAUSE_US))
        g_usleep(pause);
}

/* The kernel names any one lock in a range, so the rest are on either side of it. */
static unsigned count_locks(int fd, off_t start, off_t end)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = start, .l_len = end - start};
    if (start >= end || fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
        return 0;
    return 1 + count_locks(fd, start, lock.l_start) +
           (lock.l_len ? count_locks(fd, lock.l_start + lock.l_len, end) : 0);
}

static unsigned *read_load(int fd, const CpuSet *cpus)
{
    unsigned *load = g_new0(unsigned, MOST_CPUS);
    for (int cpu = -1; (cpu = hwloc_bitmap_next(cpus, cpu)) >= 0;)
        load[cpu] = count_locks(fd, (off_t)cpu * RANGE, (off_t)(cpu + 1) * RANGE);
    return load;
}

static bool claim(const Grant *grant, GError **error)
{
    off_t byte = g_random_int_range(0, RANGE);
    for (int cpu = -1; (cpu = hwloc_bitmap_next(grant->cpus, cpu)) >= 0;) {
        struct flock lock = {.l_type = F_RDLCK, .l_start = (off_t)cpu * RANGE + byte, .l_len = 1};
        if (fcntl(grant->claim, F_OFD_SETLK, &lock) < 0)
            return error_set_errno(error, errno, "cannot claim CPU %d", cpu);
    }
    return true;
}

/* Cores, packages and nodes only. hwloc's plug-ins, which find devices, take longer to load than
 * all else in a job's start, and its x86 probe would run on every other job's CPUs. */
static hwloc_topology_t load_topology(GError **error)
{
    hwloc_topology_t topology;
    bool ours = !g_getenv("HWLOC_PLUGINS_PATH");
    g_setenv("HWLOC_PLUGINS_PATH", "", FALSE);
    hwloc_topology_init(&topology);
    if (ours)
        g_unsetenv("HWLOC_PLUGINS_PATH");
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    if (hwloc_topology_load(topology) == 0)
        return topology;
    error_set_errno(error, errno, "cannot read the CPU topology");
    hwloc_topology_destroy(topology);
    return NULL;
}

static hwloc_topology_t kept_topology;

void grant_keep_topology(void)
{
    kept_topology = load_topology(NULL);
}

/* Returns holding the turn, so that the choice stays good until it is claimed. */
static CpuSet *pick(const Grant *grant, unsigned slots, const char *binding, GError **error)
{
    hwloc_topology_t topology = kept_topology ?: load_topology(error);
    if (!topology)
        return NULL;
    wait_for_turn(grant->claim);
    g_autofree unsigned *load = read_load(grant->claim, grant->caller_cpus);
    Machine machine = {topology, grant->caller_cpus, load};
    CpuSet *cpus =
        binding ? cores_bind(&machine, binding, slots, error) : cores_choose(&machine, slots);
    if (!cpus && !binding)
        error_set(error, ERR_SYSTEM, "hwloc's topology lacks some of this machine's CPUs");
    if (topology != kept_topology)
        hwloc_topology_destroy(topology);
    return cpus;
}

Grant *grant_acquire(unsigned slots, const char *binding, GError **error)
{
    g_autoptr(Grant) grant = g_new0(Grant, 1);
    grant->claim = open(MEETING_PLACE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (grant->claim < 0) {
        error_set_errno(error, errno, MEETING_PLACE);
        return NULL;
    }
    if (!(grant->caller_cpus = own_affinity(error)))
        return NULL;

    unsigned all = cpu_set_count(grant->caller_cpus), available = cut_to_scheduler_slots(all);
    if (slots > available) {
        error_set(error, ERR_LIMIT, "%u slots were asked for, but %s allows only %u", slots,
                  available < all ? "the scheduler's job" : "the caller's CPU affinity", available);
        return NULL;
    }
    slots = slots ? slots : available;
    grant->cpus = binding || slots < all ? pick(grant, slots, binding, error)
                                         : hwloc_bitmap_dup(grant->caller_cpus);
    if (!grant->cpus || !claim(grant, error))
        return NULL;
    flock(grant->claim, LOCK_UN);
    return g_steal_pointer(&grant);
}

void grant_free(Grant *grant)
{
    hwloc_bitmap_free(grant->cpus);
    hwloc_bitmap_free(grant->caller_cpus);
    if (grant->claim >= 0)
        close(grant->claim);
    g_free(grant);
}
