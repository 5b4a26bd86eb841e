/* Making a plan off the loop. While it runs, the map, the router and the installed tables are its
 * own. */
#pragma once

#include "plan/write_order.h"
#include "sm/rollout.h"

typedef struct {
    PlanRequest request;
    LidMap *lids;
    Router *router;
    OldTable *installed;

    /* The result: either error, or the rest. Whoever wants one of these takes it. */
    GError *error;
    Plan *plan;
    GArray *writes;
    GString *lid_file; /* NULL if no LID is new */
} Planning;

/* Sets the request up for the rollout's snapshot, with no option chosen. */
void planning_init(Planning *planning, const Rollout *rollout, Snapshot *snap, LidMap *lids,
                   Router *router);
void planning_clear(Planning *planning);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Planning, planning_clear)
void planning_run(Planning *planning);

/* About the most that a snapshot and a plan of the inventory take. */
size_t planning_bytes(const Subnet *subnet);
