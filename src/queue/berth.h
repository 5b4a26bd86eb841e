/* Where a running task and the daemon meet, whichever daemon that is by now. A berth is two files,
 * used by one task after another:
 *
 *   N.record  what the shepherd has to tell, overwritten in place so that a full disk loses nothing
 *   N.line    a FIFO that the shepherd holds open. It hangs up when the shepherd ends, however it
 *             ends, and it carries the daemon's orders. So no process id is ever trusted. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Grid Engine's numbers, for the accounting file's "failed". */
typedef enum {
    FAILED_NOT = 0,
    FAILED_BEFORE_JOB = 11,
    FAILED_LOST = 19,
    FAILED_RESCHEDULING = 25,
    FAILED_OUTPUT = 26,
    FAILED_FOLDER = 28,
    FAILED_APPLICATION = 30,
    FAILED_LIMIT = 37,
    FAILED_SIGNAL = 100,
} Failure;

/* A daemon may read the record of an older shepherd: add fields only at the end. */
enum { RECORD_VERSION = 1 };
typedef struct {
    uint32_t version, has_ended;
    int64_t serial; /* of the run; until the shepherd writes this, nothing has started */
    int32_t failed, exit_status;
    int64_t started, ended;                   /* microseconds since 1970 */
    int64_t cpu_time, user_time, system_time; /* microseconds */
    uint64_t memory, peak_memory, io_bytes;
    double byte_seconds;
    int64_t peak_rss_kib, minor_faults, major_faults, blocks_in, blocks_out, waits, preemptions;
    char cpus[256], reason[512];
} RunRecord;

/* Grid Engine's unit for a run's memory over time and its I/O. */
static inline double gibibytes(double bytes)
{
    return bytes / 0x1p30;
}

enum { ORDER_STOP = 's', ORDER_KILL = 'k' };

/* Which run of a job a shepherd is to make. */
typedef struct {
    int64_t serial;
    unsigned task, slots;
    bool restarted;
} Assignment;

/* The shepherd's two descriptors. */
typedef struct {
    int record, line;
} BerthEnds;

/* Makes the files if they are missing, and leaves them alone otherwise. */
bool berth_make(const char *berth, GError **error);
/* The daemon's end of the line, to watch for G_IO_HUP; -1 if no shepherd holds the other. */
int berth_listen(const char *berth);
bool berth_open_ends(const char *berth, BerthEnds *ends);
void berth_close_ends(const BerthEnds *ends);
void berth_order(const char *berth, char order);

/* False, with a blank record, if that run has written none. */
bool berth_read(const char *berth, int64_t serial, RunRecord *record);
bool record_read(int fd, RunRecord *record);
bool record_write(int fd, const RunRecord *record);
