/* Shows the subnet administrator what the devices hold. Both live on the event loop, so it reads
 * the inventory in place: records are as fresh as the last answer, and a sweep copies nothing. */
#pragma once

#include "sa/context.h"

/* A Holdings' read, whose data is the Manager. */
bool holdings_read(void *data, const Plan *plan, const Port *planned, unsigned attribute,
                   uint32_t index, uint8_t *out);
