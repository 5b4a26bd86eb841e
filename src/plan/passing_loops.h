/* While tables change, packets make the turns of the old routes, of the new ones, and of the places
 * where an old one runs into a new one. Together those can have a credit loop that neither set of
 * tables has. Each turn that the new routes lack takes an old entry, so having that entry drop its
 * packets for a moment rules the turn out. */
#pragma once

#include "plan/plan.h"

/* `changed` has a bit for each entry that differs from `installed`, in a word for each block and
 * switch, and `has_changes` tells by block whether any does. Returns the same for the entries that
 * must drop first, which the caller frees, or NULL if there are none. */
uint64_t *passing_loops_break(const Plan *plan, const OldTable *installed, const uint64_t *changed,
                              const atomic_bool *has_changes);
