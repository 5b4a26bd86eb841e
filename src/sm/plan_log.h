/* What a sweep tells the administrator of its plan and of its result. */
#pragma once

#include "sm/hold.h"
#include "sm/planning.h"

/* What was last said, so that it is not said again. Start with {0}. */
typedef struct {
    size_t n_links_held;
    Engine engine;
    bool has_been_up;
} PlanLog;

/* Once the rollout has its plan. */
void plan_log_published(PlanLog *said, const Rollout *rollout, const PlanRequest *request,
                        const Hold *hold);
/* Once the fabric matches it. */
void plan_log_installed(PlanLog *said, const Rollout *rollout, const Hold *hold);
