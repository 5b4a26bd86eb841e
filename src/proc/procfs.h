/* Reading /proc, and the kernel's other small text files. A process may end at any moment, so a
 * failure here is no error: it gives false, NULL or an empty list, and leaves errno set. A thread's
 * id serves wherever a pid does. Any thread may call these. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A read-only descriptor for /proc/PID/NAME, or -1. */
int procfs_open(pid_t pid, const char *name);

/* Reads an open file afresh from its start, in one call, as a string of at most size - 1 bytes. */
bool procfs_reread(int fd, char *text, size_t size);

/* The same for /proc/PID/NAME, and for one thread's file of that name. */
bool procfs_read(pid_t pid, const char *name, char *text, size_t size);
bool procfs_read_thread(pid_t pid, pid_t tid, const char *name, char *text, size_t size);

/* All of /proc/PID/NAME, however long; it may hold NULs. The caller frees the result. */
GString *procfs_read_all(pid_t pid, const char *name);

/* Both take a path that is relative to an open folder, or absolute. A write is one call. */
bool procfs_read_at(int folder, const char *path, char *text, size_t size);
bool procfs_write_at(int folder, const char *path, const char *text);

/* What follows key and its blanks on the line that starts with it, or NULL. The key includes its
 * separator, as in "VmRSS:" or "usage_usec ". */
const char *procfs_field(const char *text, const char *key);

/* That field as a decimal number; 0 if there is none. */
uint64_t procfs_number(const char *text, const char *key);

typedef struct {
    char name[64]; /* untrusted */
    char state;    /* R, S, D, T, t, Z and so on */
    pid_t parent, group;
    unsigned n_threads;
    uint64_t faults;                   /* minor and major */
    uint64_t user_ticks, system_ticks; /* of sysconf(_SC_CLK_TCK) */
    uint64_t reaped_ticks;             /* of the children that it has waited for */
    uint64_t start_ticks;              /* since boot; with the pid, it names one process */
    uint64_t virtual_bytes, rss_pages;
    bool only_forked;      /* it has run no program of its own, so may share its parent's pages */
    bool ignores_children; /* the kernel discards their use of resources when they end */
} ProcStat;

bool proc_stat_parse(const char *text, ProcStat *stat);
/* The whole process's figures. */
bool proc_stat_read(pid_t pid, ProcStat *stat);
/* One thread's figures. */
bool proc_stat_read_thread(pid_t pid, pid_t tid, ProcStat *stat);

/* A variable of the environment that the process started with. The caller frees the result. */
char *proc_getenv(pid_t pid, const char *name);

/* As much as fits of a text that differs from one boot to the next. */
void procfs_boot_id(char *text, size_t size);

/* The transparent huge pages that the whole machine has faulted in since boot. They are the only
 * anonymous memory of which one fault brings more than one page. */
uint64_t procfs_huge_page_bytes(void);
/* The same, from a copy of /proc/vmstat and of the folder that has one for each size. */
uint64_t procfs_huge_page_bytes_in(const char *vmstat, const char *sizes);
