#include "proc/procfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The numbers that proc(5) gives to the fields of "stat". */
enum {
    STAT_PPID = 4,
    STAT_PGRP = 5,
    STAT_FLAGS = 9,
    STAT_MINFLT = 10,
    STAT_MAJFLT = 12,
    STAT_UTIME = 14,
    STAT_STIME = 15,
    STAT_CUTIME = 16,
    STAT_CSTIME = 17,
    STAT_NUM_THREADS = 20,
    STAT_STARTTIME = 22,
    STAT_VSIZE = 23,
    STAT_RSS = 24,
    STAT_SIGIGNORE = 33,
};
enum { PF_FORKNOEXEC = 0x40, STAT_SIZE = 1024 };

int procfs_open(pid_t pid, const char *name)
{
    char path[128];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool procfs_reread(int fd, char *text, size_t size)
{
    ssize_t length = pread(fd, text, size - 1, 0);
    text[MAX(length, 0)] = 0;
    return length >= 0;
}

static bool read_and_close(int fd, char *text, size_t size)
{
    *text = 0;
    if (fd < 0)
        return false;
    bool done = procfs_reread(fd, text, size);
    close(fd);
    return done;
}

bool procfs_read(pid_t pid, const char *name, char *text, size_t size)
{
    return read_and_close(procfs_open(pid, name), text, size);
}

bool procfs_read_thread(pid_t pid, pid_t tid, const char *name, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "task/%d/%s", tid, name);
    return procfs_read(pid, path, text, size);
}

bool procfs_read_at(int folder, const char *path, char *text, size_t size)
{
    return read_and_close(openat(folder, path, O_RDONLY | O_CLOEXEC), text, size);
}

bool procfs_write_at(int folder, const char *path, const char *text)
{
    int fd = openat(folder, path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool done = write(fd, text, strlen(text)) >= 0;
    close(fd);
    return done;
}

GString *procfs_read_all(pid_t pid, const char *name)
{
    int fd = procfs_open(pid, name);
    if (fd < 0)
        return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    char chunk[16384];
    ssize_t length;
    while ((length = read(fd, chunk, sizeof chunk)) > 0)
        g_string_append_len(text, chunk, length);
    close(fd);
    return length < 0 ? NULL : g_steal_pointer(&text);
}

const char *procfs_field(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = text; (at = strstr(at, key)); at += length)
        if (at == text || at[-1] == '\n')
            return at + length + strspn(at + length, " \t");
    return NULL;
}

uint64_t procfs_number(const char *text, const char *key)
{
    const char *value = procfs_field(text, key);
    return value ? strtoull(value, NULL, 10) : 0;
}

bool proc_stat_parse(const char *text, ProcStat *stat)
{
    /* The name may itself hold brackets and blanks. */
    const char *name = strchr(text, '('), *name_end = strrchr(text, ')');
    if (!name || !name_end || name_end < name || strlen(name_end) < strlen(") R "))
        return false;

    uint64_t field[STAT_SIGIGNORE + 1];
    const char *at = name_end + strlen(") R");
    for (int i = STAT_PPID; i <= STAT_SIGIGNORE; i++) {
        char *end;
        field[i] = strtoull(at, &end, 10);
        if (end == at)
            return false;
        at = end;
    }
    *stat = (ProcStat){
        .state = name_end[2],
        .parent = (pid_t)field[STAT_PPID],
        .group = (pid_t)field[STAT_PGRP],
        .n_threads = (unsigned)field[STAT_NUM_THREADS],
        .faults = field[STAT_MINFLT] + field[STAT_MAJFLT],
        .user_ticks = field[STAT_UTIME],
        .system_ticks = field[STAT_STIME],
        .reaped_ticks = field[STAT_CUTIME] + field[STAT_CSTIME],
        .start_ticks = field[STAT_STARTTIME],
        .virtual_bytes = field[STAT_VSIZE],
        .rss_pages = field[STAT_RSS],
        .only_forked = field[STAT_FLAGS] & PF_FORKNOEXEC,
        .ignores_children = field[STAT_SIGIGNORE] >> (SIGCHLD - 1) & 1,
    };
    memcpy(stat->name, name + 1, MIN((size_t)(name_end - name - 1), sizeof stat->name - 1));
    return true;
}

bool proc_stat_read(pid_t pid, ProcStat *stat)
{
    char text[STAT_SIZE];
    return procfs_read(pid, "stat", text, sizeof text) && proc_stat_parse(text, stat);
}

bool proc_stat_read_thread(pid_t pid, pid_t tid, ProcStat *stat)
{
    char text[STAT_SIZE];
    return procfs_read_thread(pid, tid, "stat", text, sizeof text) && proc_stat_parse(text, stat);
}

char *proc_getenv(pid_t pid, const char *name)
{
    g_autoptr(GString) block = procfs_read_all(pid, "environ");
    if (!block)
        return NULL;
    size_t length = strlen(name);
    for (const char *at = block->str; at < block->str + block->len; at += strlen(at) + 1)
        if (strncmp(at, name, length) == 0 && at[length] == '=')
            return g_strdup(at + length + 1);
    return NULL;
}

void procfs_boot_id(char *text, size_t size)
{
    procfs_read_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id", text, size);
}

uint64_t procfs_huge_page_bytes_in(const char *vmstat, const char *sizes)
{
    uint64_t page = (uint64_t)getpagesize(), largest = page * (page / sizeof(void *));
    g_autofree char *events = NULL;
    uint64_t bytes = g_file_get_contents(vmstat, &events, NULL, NULL)
                         ? procfs_number(events, "thp_fault_alloc ") * largest
                         : 0;
    char text[32];
    /* The smaller sizes of newer kernels, from four pages up, are each counted apart. */
    for (uint64_t size = 4 * page; size < largest; size *= 2) {
        g_autofree char *path =
            g_strdup_printf("%s/hugepages-%" PRIu64 "kB/stats/anon_fault_alloc", sizes, size >> 10);
        if (!procfs_read_at(AT_FDCWD, path, text, sizeof text))
            break;
        bytes += procfs_number(text, "") * size;
    }
    return bytes;
}

uint64_t procfs_huge_page_bytes(void)
{
    return procfs_huge_page_bytes_in("/proc/vmstat", "/sys/kernel/mm/transparent_hugepage");
}
