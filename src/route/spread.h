#pragma once

#include "route/hops.h"

/* Counts the host pairs on every channel, then moves each open entry that carries any to the
 * allowed port whose onward path is least loaded for its rate. `open` is from fill_tables.
 * Sets the routing's loads and busiest_link, and returns whether there was such an entry. */
bool spread_load(Routing *routing, const Hops *hops, const uint64_t *open);
