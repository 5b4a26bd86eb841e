/* Judging tables by walking every route, with no code of the router's but its lanes. */
#pragma once

#include "plan/plan.h"

/* NULL where the entry leads over no working trunk. `tables` is by switch. */
const Port *judge_next(const Snapshot *snap, const OldTable *tables, NodeId s, Lid lid);

/* In the traffic from every switch to every LID, on the plan's lanes. */
bool judge_has_credit_loop(const Plan *plan, const OldTable *tables);
bool judge_delivers_everything(const Plan *plan);

/* Routes between hosts that differ in `now`, though its fabric still has their old path. The two
 * plans have the same nodes. */
size_t judge_needless_moves(const Plan *old, const Plan *now);

/* The most flows on one channel when each host sends to the one so far on in the host order. */
unsigned judge_worst_shift(const Plan *plan);
