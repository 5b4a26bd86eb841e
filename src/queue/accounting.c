#include "queue/accounting.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/quantity.h"

#define HEADING "# Version: 8.1.9\n# Grid Engine's format, written by tacet-execd\n"
#define GIB ((double)MIB(1024))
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
                           duration_seconds(r->cpu_time), r->byte_seconds / GIB,
                           (double)r->io_bytes / GIB, asked, (double)r->peak_memory);
    return g_string_free(line, FALSE);
}

/* Opened each time, so that the file can be rotated without a word to the daemon. */
bool accounting_append(const char *path, const char *line, GError **error)
{
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0)
        return error_set_errno(error, errno, "%s", path);
    off_t size = lseek(fd, 0, SEEK_END);
    g_autofree char *text = g_strconcat(size ? "" : HEADING, line, NULL);
    errno = ENOSPC;
    bool written = write(fd, text, strlen(text)) == (ssize_t)strlen(text) ||
                   error_set_errno(error, errno, "%s", path);
    if (!written && ftruncate(fd, size) < 0)
        g_prefix_error(error, "half a line is left in ");
    close(fd);
    return written;
}

bool accounting_has(const char *path, const char *line)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    off_t size = lseek(fd, 0, SEEK_END);
    g_autofree char *tail = g_malloc(TAIL_BYTES);
    ssize_t length = pread(fd, tail, TAIL_BYTES, MAX(size - TAIL_BYTES, 0));
    close(fd);
    return length > 0 && memmem(tail, (size_t)length, line, strlen(line));
}
