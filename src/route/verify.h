#pragma once

#include "route/routing.h"

/* Proves that every served switch delivers every LID, and that no cycle of turns exists in all that
 * traffic together with multicast on the routing's tree. Shares no code with the engines. */
bool routing_verify(const Routing *routing, const Snapshot *snap, const Addresses *addresses,
                    unsigned n_threads, GError **error);
