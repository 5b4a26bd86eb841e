/* From the inventory to a snapshot. */
#pragma once

#include "sm/hold.h"
#include "sm/subnet.h"

/* Trunks that are about to come up in a live fabric begin their rest. The caller owns the result.
 */
Snapshot *survey_take(Subnet *subnet, Hold *hold, const LidMap *lids);

/* The fabric as it would be with the links at these DevicePorts admitted and rested. */
Snapshot *survey_imagine(Subnet *subnet, Hold *hold, const LidMap *lids, const GPtrArray *admitted);
