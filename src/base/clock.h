/* Time, timers and background work, so that a daemon runs unchanged on real or virtual time.
 * Only the event loop's thread calls these. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#include "base/thread.h"

typedef int64_t Micros;
#define MILLISECONDS(n) ((Micros)(n)*1000)
#define SECONDS(n) ((Micros)(n)*1000000)

static inline Micros timespec_micros(struct timespec time)
{
    return SECONDS(time.tv_sec) + time.tv_nsec / 1000;
}

static inline Micros timeval_micros(struct timeval time)
{
    return SECONDS(time.tv_sec) + time.tv_usec;
}

typedef struct Clock Clock;

/* Monotonic time; timers fire from GLib's default main context. */
Clock *clock_new_real(void);
/* Time that stands still until clock_step moves it. */
Clock *clock_new_virtual(void);
/* Every timer must have been stopped and every background job ended. */
void clock_free(Clock *clock);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Clock, clock_free)

Micros clock_now(const Clock *clock);

/* Virtual clocks only. Fires the next timer and returns true if one is due by the time limit;
 * otherwise moves the time to limit. */
bool clock_step(Clock *clock, Micros limit);
/* Virtual clocks only. Moves the time on and fires nothing, as in a process that is frozen. */
void clock_skip(Clock *clock, Micros to);
/* When the next timer is due; G_MAXINT64 if none is running. */
Micros clock_next_due(const Clock *clock);

/* Embedded in its owner, who stops it before freeing it. It fires once for each start. Timers that
 * are due together fire in the order in which they were started. */
typedef struct {
    Clock *clock;
    Callback *fire;
    void *data;
    Micros due;
    GSequenceIter *place; /* NULL unless running */
} Timer;

void timer_init(Timer *timer, Clock *clock, Callback *fire, void *data);
/* Replaces any earlier start. */
void timer_start(Timer *timer, Micros delay);
/* Keeps an earlier start that is due sooner. */
void timer_start_within(Timer *timer, Micros delay);
void timer_stop(Timer *timer);
bool timer_is_running(const Timer *timer);

/* Runs work(data) off the loop, then done(data) on it. The handle is void once done is called. */
typedef struct Background Background;
Background *background_start(Clock *clock, Callback *work, Callback *done, void *data);
bool background_is_working(const Clock *clock);
/* Waits for work to return and never calls done. */
void background_abandon(Background *job);
