/* Whether the fabric can do without a link. */
#pragma once

#include "fabric/snapshot.h"

/* NULL if routes can be kept off the link at this port, and otherwise why not. is_idle, by PortId,
 * marks both ends of the links that routes already keep off. */
const char *why_link_is_needed(const Snapshot *snap, const bool *is_idle, const Port *port);
