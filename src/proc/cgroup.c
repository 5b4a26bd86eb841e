#include "proc/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/quantity.h"
#include "proc/hierarchy.h"
#include "proc/procfs.h"
#include "proc/tree.h"

#define CONTROLLERS "cgroup.subtree_control"
enum { TEXT_SIZE = 8192 };

typedef struct {
    CgroupVersion version;
    int folder;
} Group;

struct Cgroup {
    Group groups[CGROUP_N_ROLES]; /* the one for CPU time is the v2 group, if there is one */
    GPtrArray *paths;
    char *refuge; /* the leaf that the caller moved to, if it had to */
    /* Kept open, because they are read at every sample. */
    int cpu_time, memory_stat, memory_usage, swap_usage, oom_events;
};

static bool write_in(const char *folder, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return procfs_write_at(AT_FDCWD, path, text);
}

static bool read_in(const char *folder, const char *name, char text[TEXT_SIZE])
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return procfs_read_at(AT_FDCWD, path, text, TEXT_SIZE);
}

static Group make_group(Cgroup *cgroup, CgroupVersion version, const char *parent, const char *name)
{
    g_autofree char *path = parent ? g_build_filename(parent, name, NULL) : NULL;
    /* Two v1 controllers may be mounted together, and so share one group. */
    if (!path || (mkdir(path, 0755) < 0 && errno != EEXIST))
        return (Group){CGROUP_NONE, -1};
    Group group = {version, open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)};
    g_ptr_array_add(cgroup->paths, g_steal_pointer(&path));
    return group;
}

static void group_close(Group *group)
{
    if (group->version)
        close(group->folder);
    *group = (Group){CGROUP_NONE, -1};
}

/* Below the root, v2 gives no controllers to the children of a group that holds a process. A caller
 * that is alone in its group, as under "systemd-run --scope", can move out of the way. */
static void step_aside(Cgroup *cgroup, const char *parent, const char *name)
{
    char members[TEXT_SIZE];
    g_autofree char *alone = g_strdup_printf("%d\n", getpid());
    if (!read_in(parent, "cgroup.procs", members) || strcmp(members, alone) != 0)
        return;
    g_autofree char *refuge = g_strdup_printf("%s/%s.supervisor", parent, name);
    if (mkdir(refuge, 0755) == 0 && write_in(refuge, "cgroup.procs", "0"))
        cgroup->refuge = g_steal_pointer(&refuge);
    else
        rmdir(refuge);
}

static void step_back(const char *refuge)
{
    g_autofree char *parent = g_path_get_dirname(refuge);
    write_in(parent, CONTROLLERS, "-memory -cpuset");
    write_in(parent, "cgroup.procs", "0");
    rmdir(refuge);
}

static bool enable_controller(const char *parent, const char *controller)
{
    char enabled[TEXT_SIZE];
    g_autofree char *request = g_strconcat("+", controller, NULL);
    return (read_in(parent, CONTROLLERS, enabled) && hierarchy_lists(enabled, controller)) ||
           write_in(parent, CONTROLLERS, request);
}

static void make_v2(Cgroup *cgroup, const char *parent, const CgroupSpec *spec)
{
    /* Moving a process takes the right to write this file, not only to make a folder. */
    g_autofree char *procs = g_build_filename(parent, "cgroup.procs", NULL);
    char type[TEXT_SIZE];
    if (access(procs, W_OK) < 0 || (read_in(parent, "cgroup.type", type) && strstr(type, "thread")))
        return;
    bool memory = enable_controller(parent, "memory");
    if (!memory && errno == EBUSY) {
        step_aside(cgroup, parent, spec->name);
        memory = enable_controller(parent, "memory");
    }
    /* Where memory is refused for being busy, cpuset would make the parent a threaded group. */
    bool cpuset = memory && spec->cpus && enable_controller(parent, "cpuset");

    Group group = cgroup->groups[CGROUP_CPU_TIME] =
        make_group(cgroup, CGROUP_V2, parent, spec->name);
    if (group.version && memory)
        cgroup->groups[CGROUP_MEMORY] = (Group){CGROUP_V2, fcntl(group.folder, F_DUPFD_CLOEXEC, 0)};
    if (group.version && cpuset)
        cgroup->groups[CGROUP_CPUSET] = (Group){CGROUP_V2, fcntl(group.folder, F_DUPFD_CLOEXEC, 0)};
}

static GStrv own_lines(const char *name)
{
    g_autoptr(GString) text = procfs_read_all(getpid(), name);
    return g_strsplit(text ? text->str : "", "\n", 0);
}

static void make_groups(Cgroup *cgroup, const CgroupSpec *spec)
{
    static const char *const v1_controllers[CGROUP_N_ROLES] = {"cpuacct", "memory", "cpuset"};
    g_auto(GStrv) groups = own_lines("cgroup"), mounts = own_lines("mountinfo");
    g_autofree char *v2 =
        spec->v2_parent ? g_strdup(spec->v2_parent) : hierarchy_find_group(groups, mounts, NULL);
    if (v2)
        make_v2(cgroup, v2, spec);
    for (int role = 0; role < CGROUP_N_ROLES; role++) {
        if (cgroup->groups[role].version || (role == CGROUP_CPUSET && !spec->cpus))
            continue;
        g_autofree char *parent = hierarchy_find_group(groups, mounts, v1_controllers[role]);
        cgroup->groups[role] = make_group(cgroup, CGROUP_V1, parent, spec->name);
    }
}

static bool fence(const Group *group, const char *cpus)
{
    char nodes[TEXT_SIZE];
    /* A v1 cpuset starts with no memory nodes, and admits nobody until it has some. */
    if (group->version == CGROUP_V1 &&
        !(procfs_read_at(group->folder, "../cpuset.mems", nodes, sizeof nodes) &&
          procfs_write_at(group->folder, "cpuset.mems", nodes)))
        return false;
    return procfs_write_at(group->folder, "cpuset.cpus", cpus);
}

static void cap_memory(const Group *group, uint64_t bytes)
{
    g_autofree char *text = g_strdup_printf("%" PRIu64, bytes);
    if (group->version == CGROUP_V2) {
        procfs_write_at(group->folder, "memory.max", text);
        procfs_write_at(group->folder, "memory.swap.max", text);
        procfs_write_at(group->folder, "memory.oom.group", "1");
    } else {
        procfs_write_at(group->folder, "memory.limit_in_bytes", text);
        procfs_write_at(group->folder, "memory.memsw.limit_in_bytes", text);
    }
}

static int open_counter(const Cgroup *cgroup, CgroupRole role, const char *v1, const char *v2)
{
    const Group *group = &cgroup->groups[role];
    const char *name = group->version == CGROUP_V1 ? v1 : v2;
    return group->version && name ? openat(group->folder, name, O_RDONLY | O_CLOEXEC) : -1;
}

Cgroup *cgroup_create(const CgroupSpec *spec)
{
    Cgroup *cgroup = g_new0(Cgroup, 1);
    cgroup->paths = g_ptr_array_new_with_free_func(g_free);
    if (spec->name)
        make_groups(cgroup, spec);

    Group *cpuset = &cgroup->groups[CGROUP_CPUSET], *memory = &cgroup->groups[CGROUP_MEMORY];
    if (cpuset->version && !fence(cpuset, spec->cpus))
        group_close(cpuset);
    if (memory->version && spec->memory_max)
        cap_memory(memory, spec->memory_max);

    cgroup->cpu_time = open_counter(cgroup, CGROUP_CPU_TIME, "cpuacct.usage", "cpu.stat");
    cgroup->memory_stat = open_counter(cgroup, CGROUP_MEMORY, "memory.stat", "memory.stat");
    cgroup->memory_usage =
        open_counter(cgroup, CGROUP_MEMORY, "memory.usage_in_bytes", "memory.current");
    cgroup->swap_usage = open_counter(cgroup, CGROUP_MEMORY, NULL, "memory.swap.current");
    cgroup->oom_events = open_counter(cgroup, CGROUP_MEMORY, "memory.oom_control", "memory.events");
    return cgroup;
}

void cgroup_free(Cgroup *cgroup)
{
    int counters[] = {cgroup->cpu_time, cgroup->memory_stat, cgroup->memory_usage,
                      cgroup->swap_usage, cgroup->oom_events};
    for (size_t i = 0; i < G_N_ELEMENTS(counters); i++)
        if (counters[i] >= 0)
            close(counters[i]);
    for (int role = 0; role < CGROUP_N_ROLES; role++)
        group_close(&cgroup->groups[role]);
    for (unsigned i = 0; i < cgroup->paths->len; i++)
        cgroup_path_remove(cgroup->paths->pdata[i]);
    if (cgroup->refuge)
        step_back(cgroup->refuge);
    g_ptr_array_unref(cgroup->paths);
    g_free(cgroup->refuge);
    g_free(cgroup);
}

CgroupVersion cgroup_version(const Cgroup *cgroup, CgroupRole role)
{
    return cgroup->groups[role].version;
}

const GPtrArray *cgroup_paths(const Cgroup *cgroup)
{
    return cgroup->paths;
}

int cgroup_v2_folder(const Cgroup *cgroup)
{
    const Group *group = &cgroup->groups[CGROUP_CPU_TIME];
    return group->version == CGROUP_V2 ? group->folder : -1;
}

bool cgroup_enter(const Cgroup *cgroup, bool born_in_v2)
{
    /* A thread that moves itself through "tasks" is spared a wait of some milliseconds for a lock
     * that "cgroup.procs" takes. */
    for (int role = 0; role < CGROUP_N_ROLES; role++)
        if (cgroup->groups[role].version == CGROUP_V1 &&
            !procfs_write_at(cgroup->groups[role].folder, "tasks", "0"))
            return false;
    int v2 = cgroup_v2_folder(cgroup);
    return v2 < 0 || born_in_v2 || procfs_write_at(v2, "cgroup.procs", "0");
}

bool cgroup_kill(const Cgroup *cgroup)
{
    int v2 = cgroup_v2_folder(cgroup);
    return v2 >= 0 && procfs_write_at(v2, "cgroup.kill", "1");
}

/* The key is empty for a file that holds one number. */
static uint64_t read_counter(int fd, const char *key)
{
    char text[1024];
    return fd >= 0 && procfs_reread(fd, text, sizeof text) ? procfs_number(text, key) : 0;
}

Micros cgroup_cpu_time(const Cgroup *cgroup)
{
    return (Micros)(cgroup_version(cgroup, CGROUP_CPU_TIME) == CGROUP_V1
                        ? read_counter(cgroup->cpu_time, "") / 1000
                        : read_counter(cgroup->cpu_time, "usage_usec "));
}

CgroupMemory cgroup_memory(const Cgroup *cgroup)
{
    bool v1 = cgroup_version(cgroup, CGROUP_MEMORY) == CGROUP_V1;
    char stat[TEXT_SIZE];
    procfs_reread(cgroup->memory_stat, stat, sizeof stat);
    /* The lists that reclaim works from: "anon" there takes in shared memory and the swap cache. */
    uint64_t resident = procfs_number(stat, v1 ? "total_active_anon " : "active_anon ") +
                        procfs_number(stat, v1 ? "total_inactive_anon " : "inactive_anon ") +
                        procfs_number(stat, v1 ? "total_unevictable " : "unevictable ");
    uint64_t swap = v1 ? procfs_number(stat, "total_swap ") : read_counter(cgroup->swap_usage, "");
    /* v2 alone charges a page of the swap cache both as memory and as swap. */
    uint64_t twice = v1 ? 0 : MIN(swap, procfs_number(stat, "swapcached "));
    uint64_t usage = read_counter(cgroup->memory_usage, "");
    return (CgroupMemory){resident + swap - twice, less(usage, resident)};
}

uint64_t cgroup_memory_peak(const Cgroup *cgroup)
{
    int fd = open_counter(cgroup, CGROUP_MEMORY, "memory.max_usage_in_bytes", "memory.peak");
    uint64_t peak = read_counter(fd, "");
    if (fd >= 0)
        close(fd);
    return peak;
}

uint64_t cgroup_oom_kills(const Cgroup *cgroup)
{
    return read_counter(cgroup->oom_events, "oom_kill ");
}

static GPtrArray *groups_below(const char *path)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *below = g_build_filename(path, name, NULL);
        if (g_file_test(below, G_FILE_TEST_IS_DIR))
            g_ptr_array_add(groups, g_steal_pointer(&below));
    }
    return groups;
}

void cgroup_path_append_members(const char *path, GArray *pids)
{
    g_autofree char *list = g_build_filename(path, "cgroup.procs", NULL);
    g_autofree char *text = NULL;
    if (g_file_get_contents(list, &text, NULL, NULL))
        pid_list_parse(pids, text);
    g_autoptr(GPtrArray) below = groups_below(path);
    for (unsigned i = 0; i < below->len; i++)
        cgroup_path_append_members(below->pdata[i], pids);
}

bool cgroup_path_remove(const char *path)
{
    if (rmdir(path) == 0 || errno == ENOENT)
        return true;
    g_autoptr(GPtrArray) below = groups_below(path);
    for (unsigned i = 0; i < below->len; i++)
        cgroup_path_remove(below->pdata[i]);
    return rmdir(path) == 0;
}
