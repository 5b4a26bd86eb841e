#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/throttle.h"

enum { BURST_OF_LINES = 40 };
#define LINE_PERIOD SECONDS(2)

typedef struct {
    Throttle throttle;
    unsigned n_left_out;
    char sample[48]; /* the start of the last that was written */
} Kind;

struct Log {
    Clock *clock;
    char *path, *prefix;
    unsigned levels;
    uint64_t max_bytes;
    bool syslog;
    int fd;
    GHashTable *kinds; /* by the address of the format */
    Timer reckoning;
};

static void own_up(void *data);

static int open_path(const char *path, bool erase, GError **error)
{
    int fd;
    if (strcmp(path, "-") == 0 || strcmp(path, "stdout") == 0)
        fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else if (strcmp(path, "stderr") == 0)
        fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    else
        fd =
            open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | (erase ? O_TRUNC : 0),
                 0644);
    if (fd < 0)
        error_set_errno(error, errno, "cannot open the log file %s", path);
    return fd;
}

Log *log_open(Clock *clock, const LogSettings *settings, GError **error)
{
    int fd = open_path(settings->path, settings->erase, error);
    if (fd < 0)
        return NULL;
    Log *log = g_new(Log, 1);
    *log =
        (Log){.clock = clock,
              .path = g_strdup(settings->path),
              .prefix = settings->prefix ? g_strconcat(settings->prefix, ": ", NULL) : g_strdup(""),
              .levels = settings->levels,
              .max_bytes = settings->max_bytes,
              .syslog = settings->syslog,
              .fd = fd,
              .kinds = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    timer_init(&log->reckoning, clock, own_up, log);
    return log;
}

void log_free(Log *log)
{
    timer_stop(&log->reckoning);
    close(log->fd);
    g_free(log->path);
    g_free(log->prefix);
    g_hash_table_unref(log->kinds);
    g_free(log);
}

void log_replace(Log *log, Log *replacement)
{
    timer_stop(&log->reckoning);
    own_up(log);
    Log old = *log;
    *log = *replacement;
    log->reckoning.data = log;
    *replacement = old;
    log_free(replacement);
}

bool log_reopen(Log *log, GError **error)
{
    int fd = open_path(log->path, false, error);
    if (fd < 0)
        return false;
    close(log->fd);
    log->fd = fd;
    return true;
}

void log_set_levels(Log *log, unsigned levels)
{
    log->levels = levels;
}

static void rotate_if_full(Log *log)
{
    struct stat file;
    if (!log->max_bytes || lstat(log->path, &file) < 0 || !S_ISREG(file.st_mode) ||
        (uint64_t)file.st_size < log->max_bytes)
        return;
    g_autofree char *old = g_strconcat(log->path, ".1", NULL);
    if (rename(log->path, old) == 0)
        log_reopen(log, NULL);
}

static void write_line(Log *log, LogLevel level, const char *text)
{
    gint64 now = g_get_real_time();
    time_t seconds = now / G_USEC_PER_SEC;
    struct tm local;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%b %d %H:%M:%S", localtime_r(&seconds, &local));

    rotate_if_full(log);
    if (poll(&(struct pollfd){log->fd, POLLOUT, 0}, 1, 0) >
        0) /* a pipe's reader may have stalled */
        dprintf(log->fd, "%s %06d [%X] 0x%02x -> %s%s\n", stamp, (int)(now % G_USEC_PER_SEC),
                (unsigned)getpid(), level, log->prefix, text);
    if (log->syslog && level & (LEVEL_MILESTONE | LEVEL_ERROR))
        syslog(LOG_DAEMON | (level == LEVEL_ERROR ? LOG_ERR : LOG_NOTICE), "%s%s", log->prefix,
               text);
}

static void own_up(void *data)
{
    Log *log = data;
    GHashTableIter kinds;
    g_hash_table_iter_init(&kinds, log->kinds);
    for (Kind *kind; g_hash_table_iter_next(&kinds, NULL, (void **)&kind); kind->n_left_out = 0) {
        g_autofree char *sample = g_utf8_make_valid(kind->sample, -1);
        g_autofree char *text =
            g_strdup_printf("%u lines were left out, like: %s...", kind->n_left_out, sample);
        if (kind->n_left_out)
            write_line(log, LEVEL_INFO, text);
    }
}

void log_line(Log *log, LogLevel level, const char *format, ...)
{
    if (!(level & (log->levels | LEVEL_MILESTONE)))
        return;
    Kind *kind = g_hash_table_lookup(log->kinds, format);
    if (!kind)
        g_hash_table_insert(log->kinds, (void *)format, kind = g_new0(Kind, 1));
    Micros now = clock_now(log->clock);
    if (throttle_wait(&kind->throttle, now, BURST_OF_LINES, LINE_PERIOD)) {
        kind->n_left_out++;
        timer_start(&log->reckoning, LINE_PERIOD);
        return;
    }
    throttle_count(&kind->throttle, now, LINE_PERIOD);

    g_autoptr(GString) text = g_string_new(NULL);
    va_list args;
    va_start(args, format);
    g_string_vprintf(text, format, args);
    va_end(args);
    g_strlcpy(kind->sample, text->str, sizeof kind->sample);
    if (kind->n_left_out)
        g_string_append_printf(text, " (%u more such lines left out)", kind->n_left_out);
    kind->n_left_out = 0;
    write_line(log, level, text->str);
}
