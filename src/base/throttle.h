/* Allows a burst of events, and then one in each period. Start with {0}. */
#pragma once

#include "base/clock.h"

typedef struct {
    Micros rested_at; /* when a whole burst is allowed again */
} Throttle;

/* How long until the next event is allowed; 0 if it is now. */
static inline Micros throttle_wait(const Throttle *throttle, Micros now, int burst, Micros period)
{
    return MAX(0, throttle->rested_at - now - (burst - 1) * period);
}

static inline void throttle_count(Throttle *throttle, Micros now, Micros period)
{
    throttle->rested_at = MAX(throttle->rested_at, now) + period;
}
