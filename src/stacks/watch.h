/* Waiting, at next to no cost, for a job to hang. */
#pragma once

#include "stacks/sampler.h"

#define WATCH_LONGEST_QUIET_TIME SECONDS(30 * 24 * 3600)
enum { WATCH_MOST_SAMPLES = 50 /* of one thread, at one time */ };

/* Returns once no thread has made progress for at least quiet_time, with fresh samples
 * in the sampler; or once nothing is left that can be sampled. */
void watch_for_hang(Sampler *sampler, Micros quiet_time);
