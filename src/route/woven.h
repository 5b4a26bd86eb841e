/* A run whose tables the graph engine makes or mends, whatever engine it goes by. */
#pragma once

#include "route/column.h"
#include "route/run.h"
#include "route/weave.h"

/* Each sets the routing's lane plan. The second takes as many lanes as there are. */
void woven_use_one_lane(Run *run);
void woven_use_lanes(Run *run);

void woven_afresh(Run *run);
/* As weave_mend, with the last run's spanning tree or the tree engine's, if there is one. */
bool woven_mend(Run *run, const OldTable *tables, Keeping last_resort, Keeping *kept);
/* Keeps every whole route of the last run, and returns to `homes`, by switch, where it can. */
void woven_repair(Run *run, const OldTable *homes);

/* For a Relief, whose data is the run. */
bool woven_allows(void *run, const Column *column, Switch s, Lid lid);
