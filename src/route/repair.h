/* The quick way to a new routing when only trunks have come or gone. It looks at just the entries
 * whose allowed ports can have changed, and shares every table that stays as it was. */
#pragma once

#include "route/hops.h"

typedef struct {
    Switch from, to;
} SwitchPair;

/* The two routings have the same switches and the same exits, and `homes` has a table for each
 * served switch. An entry goes home if that is allowed, else stays, else is placed by load. Those
 * of `new_homes`, an array of SwitchPair, are looked at in any case.
 *
 * Returns, by LID, whether any of its entries has moved, which the caller frees; or NULL, having
 * done nothing, if so much has changed that filling every table is quicker. */
bool *repair_tables(Routing *routing, const Hops *hops, const Routing *old_routing,
                    const Hops *old_hops, Table *const *homes, const GArray *new_homes);
