/* The living descendants of this process, which must be a subreaper, and what they use.
 *
 * Reading a process's CPU clock takes under a microsecond, and a process that has not run has not
 * changed, so only those that have run cost a read of /proc. Memory here is what the kernel cannot
 * drop: anonymous and shared pages and swap, but no pages of files. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/clock.h"

typedef struct Census Census;

/* Children that the caller has already are strangers, and are never counted. */
Census *census_new(void);
void census_free(Census *census);

typedef struct {
    unsigned n_processes;
    unsigned n_active_threads;        /* in the processes that ran since the update before */
    Micros cpu_time;                  /* all but that of the children which the caller has reaped */
    uint64_t pss;                     /* PSS+swap, counting only what is sure */
    uint64_t doubt;                   /* how much more census_measure could find */
    uint64_t rss, swap, virtual_size; /* plain sums */
    uint64_t most_file_rss;           /* of one process, ever */
    uint64_t changes;                 /* grows whenever a process is found or lost */
} CensusTotals;

/* Borrowed, and kept up to date by the two calls below. */
const CensusTotals *census_totals(const Census *census);
void census_update(Census *census);
/* Ends all doubt by having the kernel walk every page, at some 10 ms for each GiB. Call it straight
 * after an update. A process that forks or ends meanwhile can lower the result but not raise it. */
void census_measure(Census *census);

/* How many threads are running or waiting for a CPU. */
unsigned census_count_busy_threads(const Census *census);

typedef struct {
    uint64_t read, written;                 /* through system calls */
    uint64_t storage_read, storage_written; /* to and from disks and file servers */
} IoBytes;
/* Everything since census_new, by the living and the reaped. */
IoBytes census_read_io(const Census *census);

/* The huge pages that the whole machine has faulted in since census_new. */
uint64_t census_read_huge_page_bytes(const Census *census);

/* Appends "PID START_TICKS" and a line feed for each process. */
void census_describe(const Census *census, GString *text);

/* For a child that the caller starts for its own ends. */
void census_add_stranger(Census *census, pid_t child);

typedef struct {
    pid_t pid;
    int status;
    struct rusage usage;
    bool was_stranger;
} Reaped;
/* Reaps one child of the caller; false if none has ended. */
bool census_reap(Census *census, Reaped *reaped);

/* Whether the caller has any child but strangers. */
bool census_has_children(const Census *census);
/* A fresh list of all descendants, whenever they were last counted. The caller frees it. */
GArray *census_walk(const Census *census);
