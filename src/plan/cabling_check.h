/* What looks wrong in the cabling of equipment that waits to be admitted. */
#pragma once

#include "plan/plan.h"

/* Whether the port's link is held, or lies among held equipment. */
static inline bool port_waits(const Port *port)
{
    return port->peer != NO_ID && !port_carries(port);
}

/* An array of sentences, which the caller owns. expected may be NULL; its nodes are matched by
 * GUID, or else by description. */
GPtrArray *cabling_check(const Plan *plan, const Snapshot *expected);
