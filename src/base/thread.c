#include "base/thread.h"

#include <glib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

struct Thread {
    pthread_t id;
    const char *name;
    Callback *run;
    void *data;
};

typedef struct {
    ParallelTask *task;
    void *data;
    size_t count;
    atomic_size_t next_index;
    atomic_uint next_worker;
} ParallelLoop;

static void *thread_main(void *data)
{
    Thread *thread = data;
    pthread_setname_np(pthread_self(), thread->name);
    thread->run(thread->data);
    return NULL;
}

Thread *thread_start(const char *name, Callback *run, void *data)
{
    Thread *thread = g_new(Thread, 1);
    *thread = (Thread){.name = name, .run = run, .data = data};
    int failure = pthread_create(&thread->id, NULL, thread_main, thread);
    if (failure)
        g_error("cannot start a thread: %s", g_strerror(failure));
    return thread;
}

void thread_join(Thread *thread)
{
    pthread_join(thread->id, NULL);
    g_free(thread);
}

/* Not the idle policy: on a busy machine the thread could then sit on the allocator's lock. */
void thread_step_back(void)
{
    enum { NICENESS = 5 };
    if (gettid() == getpid() || sched_getscheduler(0) == SCHED_BATCH)
        return;
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
}

/* Since Linux 6.12, whoever wakes with a shorter slice runs at once. Earlier ones ignore it. */
void thread_give_way(void)
{
    enum { KEEP_POLICY = 0x08, LONG_SLICE_NS = 20000000 };
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice, priority;
        uint64_t slice_ns, deadline, period;
    } wish = {sizeof wish, .flags = KEEP_POLICY, .nice = getpriority(PRIO_PROCESS, 0),
              .slice_ns = LONG_SLICE_NS};
    syscall(SYS_sched_setattr, 0, &wish, 0);
}

static void take_tasks(void *data)
{
    ParallelLoop *loop = data;
    unsigned worker = loop->next_worker++;
    for (size_t index; (index = loop->next_index++) < loop->count;)
        loop->task(loop->data, index, worker);
}

void parallel_for(unsigned n_workers, size_t count, ParallelTask *task, void *data)
{
    ParallelLoop loop = {.task = task, .data = data, .count = count};
    size_t n_threads = MIN(n_workers, count);
    g_autofree Thread **threads = g_new(Thread *, n_threads);
    for (size_t i = 1; i < n_threads; i++)
        threads[i] = thread_start("parallel", take_tasks, &loop);
    take_tasks(&loop);
    for (size_t i = 1; i < n_threads; i++)
        thread_join(threads[i]);
}
