#include "cpuview/view.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "cpuview/numbering.h"
#include "proc/procfs.h"

const char *const cpu_view_names[] = {"preload", "mounts", "off", NULL};

/* Never "possible" or "present", and never renumbered: allocators size arrays by the first two,
 * and hwloc finds no CPU at all if "online" and the cpuset disagree. */
enum { COVER_ONLINE = CPU_FILE_STAT + 1, N_COVERS };
static const char *const covered[N_COVERS] = {
    [CPU_FILE_CPUINFO] = "/proc/cpuinfo",
    [CPU_FILE_STAT] = "/proc/stat",
    [COVER_ONLINE] = "/sys/devices/system/cpu/online",
};

struct CpuView {
    CpuViewKind kind;
    bool whole_machine;
    char *cpus, *library;
    char *covers[N_COVERS];
    char *uid_map, *gid_map;
};
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CpuView, cpu_view_free)

static bool is_whole_machine(const char *cpus)
{
    char online[4096];
    procfs_read_at(AT_FDCWD, covered[COVER_ONLINE], online, sizeof online);
    return strcmp(g_strchomp(online), cpus) == 0;
}

static bool find_library(CpuView *view, const char *library, GError **error)
{
    view->library = library ? g_canonicalize_filename(library, NULL)
                            : file_beside_program("../lib/libtacet-cpus.so");
    if (strpbrk(view->library, " :"))
        return error_set(error, ERR_INVALID,
                         "%s cannot be preloaded, because its path holds a blank or a colon",
                         view->library);
    return access(view->library, R_OK) == 0 || error_set_errno(error, errno, "%s", view->library);
}

static bool fill_cover(const CpuView *view, int cover, int fd)
{
    if (cover == COVER_ONLINE)
        return dprintf(fd, "%s\n", view->cpus) > 0;
    g_autofree Numbering *numbering = g_new(Numbering, 1);
    int original = open(covered[cover], O_RDONLY | O_CLOEXEC);
    bool filled = numbering_parse(numbering, view->cpus) &&
                  numbering_filter(numbering, (CpuFile)cover, false, original, fd);
    close(original);
    return filled;
}

static bool make_covers(CpuView *view, GError **error)
{
    view->uid_map = g_strdup_printf("%u %u 1", geteuid(), geteuid());
    view->gid_map = g_strdup_printf("%u %u 1", getegid(), getegid());
    for (int cover = 0; cover < N_COVERS; cover++) {
        int fd = g_file_open_tmp("tacet-cpus.XXXXXX", &view->covers[cover], error);
        if (fd < 0)
            return false;
        bool filled = (fill_cover(view, cover, fd) && fchmod(fd, 0444) == 0) ||
                      error_set_errno(error, errno, "cannot copy %s", covered[cover]);
        close(fd);
        if (!filled)
            return false;
    }
    return true;
}

CpuView *cpu_view_new(CpuViewKind kind, const CpuSet *cpus, const char *library, GError **error)
{
    g_autoptr(CpuView) view = g_new0(CpuView, 1);
    view->cpus = cpu_set_format(cpus);
    view->whole_machine = is_whole_machine(view->cpus);
    /* Within another job's mounts, "online" is that job's grant and says nothing of the machine. */
    view->whole_machine &= !g_getenv(GRANT_VARIABLE);
    view->kind = view->whole_machine ? CPU_VIEW_OFF : kind;
    if (view->kind != CPU_VIEW_OFF && !find_library(view, library, error))
        return NULL;
    if (view->kind == CPU_VIEW_MOUNTS && !make_covers(view, error))
        return NULL;
    return g_steal_pointer(&view);
}

void cpu_view_entered(CpuView *view)
{
    for (int cover = 0; cover < N_COVERS && view->covers[cover]; cover++) {
        unlink(view->covers[cover]);
        g_clear_pointer(&view->covers[cover], g_free);
    }
}

void cpu_view_free(CpuView *view)
{
    cpu_view_entered(view);
    g_free(view->cpus);
    g_free(view->library);
    g_free(view->uid_map);
    g_free(view->gid_map);
    g_free(view);
}

CpuViewKind cpu_view_kind(const CpuView *view)
{
    return view->kind;
}

bool cpu_view_has_whole_machine(const CpuView *view)
{
    return view->whole_machine;
}

static GStrv prepend_to_list(GStrv environment, const char *name, const char *item)
{
    const char *old = g_environ_getenv(environment, name);
    if (old && strstr(old, item))
        return environment;
    g_autofree char *list = g_strjoin(":", item, old && *old ? old : NULL, NULL);
    return g_environ_setenv(environment, name, list, TRUE);
}

/* Unless the user has chosen: Open MPI 4 and 5 bind ranks to the machine's first cores whatever
 * their affinity, and refuse to start more ranks than the cores they see. */
static GStrv steer_open_mpi(GStrv environment, bool fenced)
{
    environment = g_environ_setenv(environment, "OMPI_MCA_rmaps_base_oversubscribe", "1", FALSE);
    environment = g_environ_setenv(environment, "PRTE_MCA_rmaps_default_mapping_policy",
                                   ":oversubscribe", FALSE);
    if (fenced)
        return environment;
    environment =
        g_environ_setenv(environment, "OMPI_MCA_hwloc_base_binding_policy", "none", FALSE);
    return g_environ_setenv(environment, "PRTE_MCA_hwloc_default_binding_policy", "none", FALSE);
}

GStrv cpu_view_environment(const CpuView *view, GStrv environment, bool fenced)
{
    if (!view->whole_machine)
        environment = steer_open_mpi(environment, fenced);
    if (view->kind == CPU_VIEW_OFF)
        return g_environ_unsetenv(environment, GRANT_VARIABLE);
    environment = g_environ_setenv(environment, GRANT_VARIABLE, view->cpus, TRUE);
    environment = prepend_to_list(environment, "LD_PRELOAD", view->library);
    return prepend_to_list(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
}

static bool unshare_mounts(const CpuView *view)
{
    return unshare(CLONE_NEWNS) == 0 ||
           (unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
            procfs_write_at(AT_FDCWD, "/proc/self/setgroups", "deny") &&
            procfs_write_at(AT_FDCWD, "/proc/self/uid_map", view->uid_map) &&
            procfs_write_at(AT_FDCWD, "/proc/self/gid_map", view->gid_map));
}

bool cpu_view_enter(const CpuView *view)
{
    if (view->kind != CPU_VIEW_MOUNTS)
        return true;
    /* As a slave, the job still sees what the host mounts later, automounted homes among them. */
    if (!unshare_mounts(view) || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return false;
    for (int cover = 0; cover < N_COVERS; cover++)
        if (mount(view->covers[cover], covered[cover], NULL, MS_BIND, NULL) < 0)
            return false;
    return true;
}
