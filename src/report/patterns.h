/* What flows get when every host sends to one other at once. Results never vary between runs. */
#pragma once

#include "plan/plan.h"

typedef struct {
    /* Under random permutations, a flow's mean share of link speed: one over the flows on the
     * busiest trunk of its path. The margin is that of 95% confidence. */
    double bandwidth, margin;
    unsigned n_permutations;

    /* The most flows on a trunk when each host sends to the one a fixed number of places on in the
     * routing's host order. A large fabric's shifts are sampled. */
    unsigned worst_shift;
    double mean_shift;
    unsigned n_shifts; /* 0 without a host order */
} Patterns;

Patterns patterns_try(const Plan *plan, unsigned n_threads);
