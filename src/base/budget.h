/* A share of one CPU for one kind of bookkeeping. Work may start whenever the budget is out of
 * debt, and is paid for afterwards, so its cost need not be known. */
#pragma once

#include <stdbool.h>
#include <sys/resource.h>
#include <time.h>

#include "base/clock.h"

typedef struct {
    double share;  /* of one CPU */
    Micros credit; /* CPU time that it starts with, and can save up again */
    Micros repaid; /* when all spending so far will have been earned */
} Budget;

/* When the budget is next out of debt. */
static inline Micros budget_ready(const Budget *budget)
{
    return budget->repaid - (Micros)((double)budget->credit / budget->share);
}

static inline bool budget_allows(const Budget *budget, Micros now)
{
    return now >= budget_ready(budget);
}

static inline void budget_spend(Budget *budget, Micros now, Micros cost)
{
    budget->repaid = MAX(budget->repaid, now) + (Micros)((double)cost / budget->share);
}

static inline Micros own_cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return timespec_micros(time);
}

static inline Micros thread_cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return timespec_micros(time);
}

static inline Micros rusage_cpu_time(const struct rusage *usage)
{
    return timeval_micros(usage->ru_utime) + timeval_micros(usage->ru_stime);
}
