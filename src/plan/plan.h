/* What the fabric should be set to. Never changes once made, so any thread may read it. */
#pragma once

#include "plan/lid_map.h"
#include "policy/grants.h"
#include "route/router.h"

typedef struct {
    Snapshot *snap;
    Addresses *addresses;
    Routing *routing;
    Grants *grants;
    bool lids_changed; /* the map differs from what it was before this plan */
    /* Where new trunks made routing afresh worth it, the busiest link without and with; else 0. */
    uint64_t busiest_if_kept, busiest_if_afresh;
} Plan;

typedef struct {
    Snapshot *snap;
    const OldTable *installed;
    Machine machine;
    uint8_t lmc;
    bool ignore_shown_lids;
    bool afresh;
    /* Route afresh if trunks that never carried routes would relieve the busiest link by much, as
     * when a cluster's switches are powered on one by one. */
    bool may_rebalance;
    bool trial;            /* neither the map nor the router learns from it */
    Policy *policy;        /* NULL for the default one */
    RouteOptions *options; /* or NULL */
    uint8_t n_classes;     /* of traffic that QoS keeps on VLs of their own; 0 is 1 */
    size_t most_moves;     /* of entries, to take load off the busiest links */
} PlanRequest;

/* The caller owns the result; NULL means *error is set, and that nothing may be written. */
Plan *plan_make(const PlanRequest *request, LidMap *lids, Router *router, GError **error);
Plan *plan_ref(Plan *plan);
void plan_unref(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_unref)

static inline Lid plan_lid(const Plan *plan, const Port *port)
{
    return plan->addresses->lid_of_port[port - plan->snap->ports];
}

static inline const Port *plan_port(const Plan *plan, Lid lid)
{
    return port_with_lid(plan->addresses, plan->snap, lid);
}

/* The port by which a packet for lid leaves a switch; NULL if the switch drops it. */
static inline const Port *plan_next_port(const Plan *plan, NodeId s, Lid lid)
{
    uint8_t number = lid < plan->routing->n_lids ? routing_row(plan->routing, s)[lid] : LFT_DROP;
    return number == LFT_DROP ? NULL : node_port(plan->snap, &plan->snap->nodes[s], number);
}
