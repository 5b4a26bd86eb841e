/* A group's tree is the routing's spanning tree, pruned to the members. The verifier has passed
 * every turn of that tree, so no group can add a credit loop. */
#pragma once

#include "plan/plan.h"

typedef struct {
    Guid port;
    bool receives; /* a member that only sends needs a way in, but no delivery */
} TreeMember;

typedef struct {
    uint16_t masks[(MAX_PORT_NUMBER + MFT_PORTS_PER_MASK) / MFT_PORTS_PER_MASK];
} PortMask;

/* Fills ports, which has an element for each switch. Members that are not served are passed over.
 */
void multicast_tree(const Plan *plan, const TreeMember *members, size_t n_members, PortMask *ports);
