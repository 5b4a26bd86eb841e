/* A daemon's log. Each line is written at once, and each kind of line is limited in rate. Only the
 * event loop's thread calls it. Callers make untrusted text printable first. */
#pragma once

#include "base/clock.h"

/* The bits of OpenSM's log_flags. Milestones are always written, and go to syslog too. */
typedef enum {
    LEVEL_ERROR = 0x01,
    LEVEL_INFO = 0x02,
    LEVEL_VERBOSE = 0x04,
    LEVEL_MILESTONE = 0x80,
} LogLevel;

typedef struct {
    const char *path; /* or "-", "stdout" or "stderr" */
    bool erase;
    unsigned levels;
    uint64_t max_bytes; /* past this the file becomes PATH.1; 0 for no limit */
    const char *prefix;
    bool syslog;
} LogSettings;

typedef struct Log Log;

/* The caller owns the result; NULL means *error is set. */
Log *log_open(Clock *clock, const LogSettings *settings, GError **error);
void log_free(Log *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Log, log_free)

/* Makes log write as replacement would have, and frees replacement. */
void log_replace(Log *log, Log *replacement);
/* For logrotate. On failure the old file stays in use. */
bool log_reopen(Log *log, GError **error);
void log_set_levels(Log *log, unsigned levels);

void log_line(Log *log, LogLevel level, const char *format, ...) G_GNUC_PRINTF(3, 4);
