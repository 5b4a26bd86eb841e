#include "queue/accounting.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/quantity.h"

#define HEADING "# Version: 8.1.9\n# Grid Engine's format, written by tacet-execd\n"
enum { TAIL_BYTES = 8 << 20 };

/* Colons part the fields, and so a time cannot keep its own. */
static char *category(const Request *request)
{
    g_autofree char *resources = list_join(request->resources, ",");
    g_autofree char *printable = g_strescape(resources, NULL);
    return *resources ? g_strdelimit(g_strconcat("-l ", printable, NULL), ":", '.')
                      : g_strdup("NONE");
}

char *accounting_line(const Request *request, unsigned task, unsigned slots, const RunRecord *r)
{
    g_autofree char *asked = category(request);
    g_autofree char *parallel =
        g_strdelimit(g_strescape(request->parallel ?: "NONE", NULL), ":", '.');
    int64_t started = r->started / SECONDS(1), ended = r->ended / SECONDS(1);
    GString *line = g_string_new(NULL);
    g_string_printf(line, QUEUE_NAME ":%s:%s:%s:%s:%" PRId64 ":%s:0:", g_get_host_name(),
                    request->group, request->owner, request->name, request->id,
                    request->account ?: "sge");
    g_string_append_printf(line, "%" PRId64 ":%" PRId64 ":%" PRId64 ":%d:%d:%" PRId64 ":",
                           request->submitted, started, ended, r->failed, r->exit_status,
                           ended - started);
    g_string_append_printf(line, "%f:%f:%f:0:0:0:0:%" PRId64 ":%" PRId64 ":0:%f:%" PRId64 ":0:0:0:",
                           duration_seconds(r->user_time), duration_seconds(r->system_time),
                           (double)r->peak_rss_kib, r->minor_faults, r->major_faults,
                           (double)r->blocks_in, r->blocks_out);
    g_string_append_printf(line, "%" PRId64 ":%" PRId64 ":%s:defaultdepartment:%s:%u:%u:", r->waits,
                           r->preemptions, request->project ?: "NONE", parallel, slots,
                           request_is_array(request) ? task : 0);
    g_string_append_printf(line, "%f:%f:%f:%s:0.000000:NONE:%f:0:0\n",
                           duration_seconds(r->cpu_time), gibibytes(r->byte_seconds),
                           gibibytes((double)r->io_bytes), asked, (double)r->peak_memory);
    return g_string_free(line, FALSE);
}

/* A power cut may have left part of a line. */
static const char *lead_in(int fd, off_t size)
{
    char last = '\n';
    return size == 0 ? HEADING : pread(fd, &last, 1, size - 1) == 1 && last != '\n' ? "\n" : "";
}

/* Opened each time, so that the file can be rotated without a word to the daemon. */
bool accounting_append(const char *path, const char *line, GError **error)
{
    int fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0)
        return error_set_errno(error, errno, "%s", path);
    off_t size = lseek(fd, 0, SEEK_END);
    g_autofree char *text = g_strconcat(lead_in(fd, size), line, NULL);
    errno = ENOSPC;
    bool written = write(fd, text, strlen(text)) == (ssize_t)strlen(text) ||
                   error_set_errno(error, errno, "%s", path);
    if (!written && ftruncate(fd, size) < 0)
        g_prefix_error(error, "half a line is left in ");
    close(fd);
    return written;
}

static size_t read_tail(const char *path, char *tail)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    off_t size = lseek(fd, 0, SEEK_END);
    ssize_t length = pread(fd, tail, TAIL_BYTES, MAX(size - TAIL_BYTES, 0));
    close(fd);
    return (size_t)MAX(length, 0);
}

bool accounting_append_missing(const char *path, char *const *lines, size_t n_lines, GError **error)
{
    g_autofree char *tail = n_lines ? g_malloc(TAIL_BYTES) : NULL;
    size_t length = n_lines ? read_tail(path, tail) : 0;
    for (size_t i = 0; i < n_lines; i++)
        if (!memmem(tail, length, lines[i], strlen(lines[i])) &&
            !accounting_append(path, lines[i], error))
            return false;
    return true;
}

static bool sync_path(const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || error_set_errno(error, errno, "%s", path);
    bool synced = fsync(fd) == 0 || error_set_errno(error, errno, "%s", path);
    close(fd);
    return synced;
}

bool accounting_sync(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return sync_path(path, error) && sync_path(folder, error);
}
