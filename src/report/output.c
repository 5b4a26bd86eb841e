#include "report/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

enum { BYTES_A_WRITE = 128 << 10 };

static void flush(Output *out)
{
    for (size_t done = 0; done < out->text->len && !out->failure;) {
        ssize_t count = write(out->fd, out->text->str + done, out->text->len - done);
        out->failure = count < 0 && errno != EINTR ? errno : 0;
        done += (size_t)MAX(count, 0);
    }
    g_string_truncate(out->text, 0);
}

bool output_goes_on(Output *out)
{
    if (out->is_cancelled && *out->is_cancelled)
        out->failure = ECANCELED;
    if (out->fd >= 0 && out->text->len >= BYTES_A_WRITE)
        flush(out);
    return !out->failure;
}

/* Closes fd, and returns an errno value or 0. */
static int write_to(int fd, Writer *writer, const void *source, const atomic_bool *is_cancelled)
{
    if (fd < 0)
        return errno;
    g_autoptr(GString) text = g_string_new(NULL);
    Output out = {text, fd, 0, is_cancelled};
    writer(&out, source);
    flush(&out);
    return close(fd) < 0 && !out.failure ? errno : out.failure;
}

bool output_replace(const char *path, Writer *writer, const void *source,
                    const atomic_bool *is_cancelled, GError **error)
{
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
    int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0644);
    int failure = write_to(fd, writer, source, is_cancelled);
    if (!failure && rename(draft, path) < 0)
        failure = errno;
    if (failure && fd >= 0)
        unlink(draft);
    return !failure || error_set_errno(error, failure, "cannot write %s", path);
}

bool output_write(const char *path, Writer *writer, const void *source, GError **error)
{
    bool is_standard = strcmp(path, "-") == 0;
    if (!is_standard && !file_is_stream(path)) {
        g_autofree char *target = realpath(path, NULL);
        return output_replace(target ?: path, writer, source, NULL, error);
    }
    int fd = is_standard ? dup(STDOUT_FILENO) : open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    int failure = write_to(fd, writer, source, NULL);
    return !failure || error_set_errno(error, failure, "cannot write %s",
                                       is_standard ? "to standard output" : path);
}

void output_name(GString *text, const char *name, const char *delimiters)
{
    size_t limit = text->len + OUTPUT_LONGEST_NAME;
    for (const char *at = name; *at && text->len < limit; at = g_utf8_next_char(at)) {
        if (strchr(delimiters, *at))
            g_string_append_printf(text, "\\x%02x", *at);
        else
            g_string_append_len(text, at, g_utf8_next_char(at) - at);
    }
}
