/* Threads on plain pthreads, which ThreadSanitizer can follow; GLib's futex locks it cannot. */
#pragma once

#include <stddef.h>

typedef void Callback(void *data);

typedef struct Thread Thread;
Thread *thread_start(const char *name, Callback *run, void *data);
void thread_join(Thread *thread);
/* From now on the calling thread gives way whenever the daemon's own work wants its CPU. */
void thread_step_back(void);
/* Lets threads that wake go before this one and its children, which keep their share of the CPU. */
void thread_give_way(void);

/* Calls task(data, index, worker) once for each index below count, on up to n_workers threads, the
 * caller's among them. Calls with the same worker number, which is below n_workers, never overlap.
 */
typedef void ParallelTask(void *data, size_t index, unsigned worker);
void parallel_for(unsigned n_workers, size_t count, ParallelTask *task, void *data);
