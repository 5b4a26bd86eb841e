/* Gives every table entry one of its allowed ports, without looking at loads. */
#pragma once

#include "route/backbones.h"
#include "route/hops.h"

/* An entry takes the first of these that is allowed: its port in `homes`, its port in `installed`,
 * the way to its backbone, or the allowed ports in rotation. Both arrays are by switch; a home, or
 * all of `installed`, may be NULL.
 *
 * Returns a bit for each entry, a word for each block of each switch, set where rotation chose
 * it, so that spreading may choose again. The caller frees it. */
uint64_t *fill_tables(Routing *routing, const Hops *hops, const Backbones *backbones,
                      Table *const *homes, const OldTable *installed);
