/* From samples to names, lines and words. */
#pragma once

#include "stacks/report.h"
#include "stacks/sampler.h"

/* The caller frees the result. */
Report *describe_samples(Sampler *sampler);
