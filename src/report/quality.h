/* How good a plan's tables are, found by following them, whoever made them. A host is a port of an
 * adapter or router that is cabled to a switch, and its traffic goes to its first LID. */
#pragma once

#include "plan/plan.h"

typedef struct {
    uint32_t n_hosts, n_trunks;
    uint64_t lost_pairs; /* from one host to another */
    uint64_t
        lost_management; /* from a switch with hosts to a switch, or from one without to a host */
    uint64_t lost_among_spines; /* from a switch without hosts to a switch */
    Lid lost_lid;               /* an example of a lost pair, unless this is LID_NONE */
    NodeId lost_from;

    unsigned longest; /* in trunks */
    double stretch;   /* all routes' length over that of the shortest paths */
    uint64_t *loads;  /* by a switch port's id: the host pairs that leave by it */
    uint64_t busiest_link;
    uint64_t lower_bound;  /* which no routing's busiest link can be under */
    uint32_t fastest_mbps; /* of the trunks */
} Quality;

/* Follows hosts' traffic alone, which is enough where the verifier has passed the rest. */
void quality_measure(Quality *quality, const Plan *plan, unsigned n_threads);
/* Follows every route but those to one LID, which may be LID_NONE. */
void quality_audit(Quality *quality, const Plan *plan, Lid unknown, unsigned n_threads);
void quality_clear(Quality *quality);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Quality, quality_clear)

/* A port's load, scaled up by as much as its link is slower than the fastest trunk. */
static inline double quality_pressure(const Quality *quality, const Snapshot *snap, PortId id)
{
    return quality->loads[id] ? (double)quality->loads[id] * quality->fastest_mbps /
                                    link_rate_mbps(snap->ports[id].rate)
                              : 0;
}

/* Finds the ports under most pressure, most first and one for each cable, and returns how many. */
size_t quality_busiest(const Quality *quality, const Snapshot *snap, PortId *ports, size_t most);

static inline bool port_is_host(const Snapshot *snap, const Port *port)
{
    return !port_on_switch(snap, port) && port_exit(snap, port);
}

/* Whether host traffic goes to the LID. */
static inline bool plan_is_host_lid(const Plan *plan, size_t lid)
{
    const Port *port = plan_port(plan, (Lid)lid);
    return port && port_is_host(plan->snap, port) && plan_lid(plan, port) == lid;
}
