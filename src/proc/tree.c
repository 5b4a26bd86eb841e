#include "proc/tree.h"

#include <dirent.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "proc/procfs.h"

GArray *pid_list_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(pid_t));
}

void pid_list_parse(GArray *pids, const char *text)
{
    for (char *end;; text = end) {
        pid_t pid = (pid_t)strtol(text, &end, 10);
        if (end == text)
            return;
        g_array_append_val(pids, pid);
    }
}

static GArray *list_ids_in(const char *path)
{
    GArray *ids = pid_list_new();
    DIR *folder = opendir(path);
    if (!folder)
        return ids;
    for (const struct dirent *entry; (entry = readdir(folder));)
        pid_list_parse(ids, entry->d_name);
    closedir(folder);
    return ids;
}

GArray *proc_all(void)
{
    return list_ids_in("/proc");
}

GArray *proc_threads(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return list_ids_in(path);
}

void proc_append_thread_children(GArray *pids, pid_t pid, pid_t tid)
{
    char name[32];
    snprintf(name, sizeof name, "task/%d/children", tid);
    g_autoptr(GString) text = procfs_read_all(pid, name);
    if (text)
        pid_list_parse(pids, text->str);
}

/* Returns whether the process exists. */
static bool append_children(GArray *pids, pid_t pid)
{
    g_autoptr(GArray) threads = proc_threads(pid);
    for (unsigned i = 0; i < threads->len; i++)
        proc_append_thread_children(pids, pid, g_array_index(threads, pid_t, i));
    return threads->len > 0;
}

GArray *proc_children(pid_t pid)
{
    GArray *children = pid_list_new();
    append_children(children, pid);
    return children;
}

GArray *proc_tree(pid_t root)
{
    GArray *tree = pid_list_new();
    g_autoptr(GArray) found = pid_list_new();
    /* A process that is adopted during the walk turns up under both of its parents. */
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_array_append_val(found, root);
    for (unsigned i = 0; i < found->len; i++) {
        pid_t pid = g_array_index(found, pid_t, i);
        if (g_hash_table_add(seen, GINT_TO_POINTER(pid)) && append_children(found, pid))
            g_array_append_val(tree, pid);
    }
    return tree;
}

void proc_append_tree(GArray *pids, pid_t root)
{
    g_autoptr(GArray) tree = proc_tree(root);
    g_array_append_vals(pids, tree->data, tree->len);
}

unsigned pid_list_signal(const GArray *pids, int signal_number)
{
    unsigned reached = 0;
    for (unsigned i = 0; i < pids->len; i++) {
        /* A cgroup lists a member from another namespace as 0, which would mean our own group. */
        pid_t pid = g_array_index(pids, pid_t, i);
        reached += pid > 0 && kill(pid, signal_number) == 0;
    }
    return reached;
}
