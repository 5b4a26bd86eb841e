/* The files that list CPUs. Each is opened as usual, and then a private copy takes the place of
 * the descriptor, so that errors, flags and streams are all libc's own. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cpuview/preload/preload.h"

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier) */

/* What fortified programs call. */
int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
int __openat_2(int folder, const char *path, int flags);
int __openat64_2(int folder, const char *path, int flags);

/* A copy of /proc/stat is told from other files by this unlikely mode. */
enum { STAT_COPY_MODE = S_IFREG | S_ISVTX | 0444 };
static atomic_bool stat_was_copied;

static bool write_filtered(int copy, CpuFile file)
{
    const char *path = file == CPU_FILE_STAT ? "/proc/stat" : "/proc/cpuinfo";
    int original = NEXT(open)(path, O_RDONLY | O_CLOEXEC);
    if (original < 0)
        return false;
    bool written = numbering_filter(job_grant(), file, true, original, copy);
    close(original);
    return written;
}

static bool write_cpuinfo(int copy)
{
    return write_filtered(copy, CPU_FILE_CPUINFO);
}

static bool write_stat(int copy)
{
    stat_was_copied = true;
    return write_filtered(copy, CPU_FILE_STAT) && fchmod(copy, STAT_COPY_MODE & ~S_IFMT) == 0;
}

/* hwloc, and so mpirun, then keeps to the grant even where no cpuset could be made. */
static bool write_cpuset(int copy)
{
    const Numbering *grant = job_grant();
    for (unsigned cpu = 0; cpu < grant->count; cpu++)
        if (dprintf(copy, "%u%c", grant->real[cpu], cpu + 1 < grant->count ? ',' : '\n') < 0)
            return false;
    return true;
}

static void replace(int fd, bool (*write_copy)(int copy))
{
    int saved_errno = errno, copy = memfd_create("tacet-cpus", MFD_CLOEXEC);
    if (copy >= 0) {
        if (write_copy(copy) && NEXT(lseek)(copy, 0, SEEK_SET) == 0)
            dup3(copy, fd, fcntl(fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
        close(copy);
    }
    errno = saved_errno;
}

static bool names_cpuset(const char *path)
{
    const char *name = strrchr(path, '/');
    return name && strstr(path, "sys/fs/cgroup/") &&
           (strcmp(name, "/cpuset.cpus") == 0 || strcmp(name, "/cpuset.cpus.effective") == 0 ||
            strcmp(name, "/cpuset.effective_cpus") == 0);
}

static int opened(const void *caller, const char *path, int fd)
{
    if (fd < 0 || !job_grant())
        return fd;
    if (strcmp(path, "/proc/cpuinfo") == 0 && view_for(caller))
        replace(fd, write_cpuinfo);
    else if (strcmp(path, "/proc/stat") == 0 && view_for(caller))
        replace(fd, write_stat);
    else if (names_cpuset(path) && !view_for(caller) &&
             (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
        replace(fd, write_cpuset);
    return fd;
}

static FILE *opened_stream(const void *caller, const char *path, FILE *stream)
{
    if (stream)
        opened(caller, path, fileno(stream));
    return stream;
}

#define MODE_AFTER(flags)                                                                          \
    ({                                                                                             \
        va_list args;                                                                              \
        va_start(args, flags);                                                                     \
        bool creates = (flags)&O_CREAT || ((flags)&O_TMPFILE) == O_TMPFILE;                        \
        mode_t mode = creates ? va_arg(args, mode_t) : 0;                                          \
        va_end(args);                                                                              \
        mode;                                                                                      \
    })

static bool is_stat_copy(int fd)
{
    struct statx status;
    int saved_errno = errno;
    bool found = NEXT(syscall)(SYS_statx, fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status) == 0;
    errno = saved_errno;
    return found && status.stx_mode == STAT_COPY_MODE && status.stx_nlink == 0;
}

/* Monitors such as top keep /proc/stat open, and go back to its start for fresh counts. */
static void refresh(int fd, bool at_start)
{
    if (at_start && stat_was_copied && is_stat_copy(fd))
        replace(fd, write_stat);
}

/* libc has each of these twice: once plain, and once with "64" in its name. */
#define WRAP_FILE_CALLS(bits)                                                                      \
    EXPORT int open##bits(const char *path, int flags, ...)                                        \
    {                                                                                              \
        return opened(CALLER, path, NEXT(open##bits)(path, flags, MODE_AFTER(flags)));             \
    }                                                                                              \
    EXPORT int openat##bits(int folder, const char *path, int flags, ...)                          \
    {                                                                                              \
        return opened(CALLER, path, NEXT(openat##bits)(folder, path, flags, MODE_AFTER(flags)));   \
    }                                                                                              \
    EXPORT int __open##bits##_2(const char *path, int flags)                                       \
    {                                                                                              \
        return opened(CALLER, path, NEXT(__open##bits##_2)(path, flags));                          \
    }                                                                                              \
    EXPORT int __openat##bits##_2(int folder, const char *path, int flags)                         \
    {                                                                                              \
        return opened(CALLER, path, NEXT(__openat##bits##_2)(folder, path, flags));                \
    }                                                                                              \
    EXPORT FILE *fopen##bits(const char *path, const char *mode)                                   \
    {                                                                                              \
        return opened_stream(CALLER, path, NEXT(fopen##bits)(path, mode));                         \
    }                                                                                              \
    EXPORT off##bits##_t lseek##bits(int fd, off##bits##_t offset, int whence)                     \
    {                                                                                              \
        refresh(fd, offset == 0 && whence == SEEK_SET);                                            \
        return NEXT(lseek##bits)(fd, offset, whence);                                              \
    }                                                                                              \
    EXPORT ssize_t pread##bits(int fd, void *buffer, size_t size, off##bits##_t offset)            \
    {                                                                                              \
        refresh(fd, offset == 0);                                                                  \
        return NEXT(pread##bits)(fd, buffer, size, offset);                                        \
    }

WRAP_FILE_CALLS()
WRAP_FILE_CALLS(64)

/* A stream that stays within its buffer would not notice the new copy, so the buffer goes first. */
static void refresh_stream(FILE *stream, bool at_start)
{
    if (at_start && stat_was_copied && is_stat_copy(fileno(stream))) {
        fflush(stream);
        replace(fileno(stream), write_stat);
    }
}

EXPORT void rewind(FILE *stream)
{
    refresh_stream(stream, true);
    NEXT(rewind)(stream);
}

EXPORT int fseek(FILE *stream, long offset, int whence)
{
    refresh_stream(stream, offset == 0 && whence == SEEK_SET);
    return NEXT(fseek)(stream, offset, whence);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier) */
