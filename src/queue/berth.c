#include "queue/berth.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

static int open_part(const char *berth, const char *part, int flags)
{
    g_autofree char *path = g_strconcat(berth, part, NULL);
    return open(path, flags | O_CLOEXEC | O_NONBLOCK, 0600);
}

/* The line comes last, so a berth that has one is whole. */
bool berth_make(const char *berth, GError **error)
{
    g_autofree char *line = g_strconcat(berth, ".line", NULL);
    if (access(line, F_OK) == 0)
        return true;
    int fd = open_part(berth, ".record", O_WRONLY | O_CREAT);
    bool made = (fd >= 0 && record_write(fd, &(RunRecord){0}) && mkfifo(line, 0600) == 0) ||
                error_set_errno(error, errno, "cannot make %s", berth);
    if (fd >= 0)
        close(fd);
    return made;
}

/* A FIFO opens for writing only while it has a reader, and hangs up only on a reader that has seen
 * a writer. So a shepherd that ends between the two calls is not missed. */
int berth_listen(const char *berth)
{
    int probe = open_part(berth, ".line", O_WRONLY);
    if (probe < 0)
        return -1;
    int fd = open_part(berth, ".line", O_RDONLY);
    close(probe);
    return fd;
}

bool berth_open_ends(const char *berth, BerthEnds *ends)
{
    *ends = (BerthEnds){open_part(berth, ".record", O_RDWR), open_part(berth, ".line", O_RDWR)};
    return ends->record >= 0 && ends->line >= 0;
}

void berth_close_ends(const BerthEnds *ends)
{
    if (ends->record >= 0)
        close(ends->record);
    if (ends->line >= 0)
        close(ends->line);
}

void berth_order(const char *berth, char order)
{
    int fd = open_part(berth, ".line", O_WRONLY);
    if (fd >= 0) {
        G_GNUC_UNUSED ssize_t written = write(fd, &order, 1);
        close(fd);
    }
}

bool record_read(int fd, RunRecord *record)
{
    *record = (RunRecord){0};
    return pread(fd, record, sizeof *record, 0) > 0;
}

bool record_write(int fd, const RunRecord *record)
{
    return pwrite(fd, record, sizeof *record, 0) == sizeof *record;
}

bool berth_read(const char *berth, int64_t serial, RunRecord *record)
{
    int fd = open_part(berth, ".record", O_RDONLY);
    bool found = record_read(fd, record) && record->serial == serial;
    if (fd >= 0)
        close(fd);
    if (!found)
        *record = (RunRecord){0};
    return found;
}
