/* Who descends from whom. Each list is a GArray of pid_t that the caller frees; it is empty for a
 * process that has ended. The cost follows the size of the tree, not of the machine. A process
 * that starts or changes parent during a walk may be missed. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* Every process in sight: the one list whose cost follows the machine. */
GArray *proc_all(void);

GArray *proc_threads(pid_t pid);

/* The children of all of its threads. */
GArray *proc_children(pid_t pid);

/* The process itself and all its descendants, each after its parent. */
GArray *proc_tree(pid_t root);
void proc_append_tree(GArray *pids, pid_t root);

/* Appends the children of one thread, which is quicker where a process has no others. */
void proc_append_thread_children(GArray *pids, pid_t pid, pid_t tid);

GArray *pid_list_new(void);

/* Appends the blank-separated ids in text. */
void pid_list_parse(GArray *pids, const char *text);

/* Returns how many took the signal. */
unsigned pid_list_signal(const GArray *pids, int signal_number);
