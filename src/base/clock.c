#include "base/clock.h"

#include <stdatomic.h>

/* So that, on virtual time too, things can happen while background work runs. */
#define VIRTUAL_WORK_TIME MILLISECONDS(1)

struct Clock {
    GSequence *timers; /* the running ones, soonest first */
    GSource *source;   /* NULL on virtual time */
    Micros virtual_now;
    atomic_uint n_working;
};

struct Background {
    Clock *clock;
    Callback *work, *done;
    void *data;
    Thread *thread;
    GSource *finished;
    Timer virtually_finished;
};

static Timer *soonest(const Clock *clock)
{
    GSequenceIter *first = g_sequence_get_begin_iter(clock->timers);
    return g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);
}

static void set_alarm(Clock *clock)
{
    if (!clock->source)
        return;
    const Timer *timer = soonest(clock);
    g_source_set_ready_time(clock->source, timer ? timer->due : -1);
}

static bool fire_one(Clock *clock, Micros limit)
{
    Timer *timer = soonest(clock);
    if (!timer || timer->due > limit)
        return false;
    clock->virtual_now = MAX(clock->virtual_now, timer->due);
    timer_stop(timer);
    timer->fire(timer->data);
    return true;
}

static gboolean on_alarm(void *data)
{
    /* One at a time, so that a timer that restarts itself cannot starve the loop. */
    fire_one(data, clock_now(data));
    return G_SOURCE_CONTINUE;
}

static gboolean dispatch(GSource *source G_GNUC_UNUSED, GSourceFunc callback, void *data)
{
    return callback(data);
}

static GSource *alarm_source_new(GSourceFunc callback, void *data)
{
    static GSourceFuncs functions = {.dispatch = dispatch};
    GSource *source = g_source_new(&functions, sizeof *source);
    g_source_set_callback(source, callback, data, NULL);
    g_source_attach(source, NULL);
    return source;
}

static void source_free(GSource *source)
{
    g_source_destroy(source);
    g_source_unref(source);
}

Clock *clock_new_virtual(void)
{
    Clock *clock = g_new0(Clock, 1);
    clock->timers = g_sequence_new(NULL);
    return clock;
}

Clock *clock_new_real(void)
{
    Clock *clock = clock_new_virtual();
    clock->source = alarm_source_new(on_alarm, clock);
    return clock;
}

void clock_free(Clock *clock)
{
    g_clear_pointer(&clock->source, source_free);
    g_sequence_free(clock->timers);
    g_free(clock);
}

Micros clock_now(const Clock *clock)
{
    return clock->source ? g_get_monotonic_time() : clock->virtual_now;
}

bool clock_step(Clock *clock, Micros limit)
{
    g_assert(!clock->source);
    if (fire_one(clock, limit))
        return true;
    clock_skip(clock, limit);
    return false;
}

void clock_skip(Clock *clock, Micros to)
{
    clock->virtual_now = MAX(clock->virtual_now, to);
}

Micros clock_next_due(const Clock *clock)
{
    const Timer *timer = soonest(clock);
    return timer ? timer->due : G_MAXINT64;
}

void timer_init(Timer *timer, Clock *clock, Callback *fire, void *data)
{
    *timer = (Timer){.clock = clock, .fire = fire, .data = data};
}

static int compare_due(const void *a, const void *b, void *data G_GNUC_UNUSED)
{
    const Timer *x = a, *y = b;
    return (x->due > y->due) - (x->due < y->due);
}

void timer_start(Timer *timer, Micros delay)
{
    g_clear_pointer(&timer->place, g_sequence_remove);
    timer->due = clock_now(timer->clock) + MAX(delay, 0);
    timer->place = g_sequence_insert_sorted(timer->clock->timers, timer, compare_due, NULL);
    set_alarm(timer->clock);
}

void timer_start_within(Timer *timer, Micros delay)
{
    if (!timer->place || timer->due > clock_now(timer->clock) + delay)
        timer_start(timer, delay);
}

void timer_stop(Timer *timer)
{
    if (!timer->place)
        return;
    g_clear_pointer(&timer->place, g_sequence_remove);
    set_alarm(timer->clock);
}

bool timer_is_running(const Timer *timer)
{
    return timer->place != NULL;
}

void background_abandon(Background *job)
{
    g_clear_pointer(&job->thread, thread_join);
    g_clear_pointer(&job->finished, source_free);
    timer_stop(&job->virtually_finished);
    g_free(job);
}

static void finish(void *data)
{
    Background job = *(Background *)data;
    background_abandon(data);
    job.done(job.data);
}

static gboolean on_finished(void *data)
{
    finish(data);
    return G_SOURCE_REMOVE;
}

static void run_work(void *data)
{
    thread_give_way();
    Background *job = data;
    job->work(job->data);
    job->clock->n_working--;
    g_source_set_ready_time(job->finished, 0);
}

bool background_is_working(const Clock *clock)
{
    return clock->n_working;
}

Background *background_start(Clock *clock, Callback *work, Callback *done, void *data)
{
    Background *job = g_new(Background, 1);
    *job = (Background){.clock = clock, .work = work, .done = done, .data = data};
    if (clock->source) {
        job->finished = alarm_source_new(on_finished, job);
        clock->n_working++;
        job->thread = thread_start("work", run_work, job);
    } else {
        work(data);
        timer_init(&job->virtually_finished, clock, finish, job);
        timer_start(&job->virtually_finished, VIRTUAL_WORK_TIME);
    }
    return job;
}
