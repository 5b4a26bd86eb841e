#pragma once

#include "plan/lid_map.h"

/* Gives every served end port its LIDs, as long as there are any. A port keeps, in this order of
 * preference: the LID that traffic may be using, the one in the map, the one that it shows. If
 * the live ports prove the map stale, the last two change places. New
 * LIDs run on through each switch's hosts, and take an absent port's only when nothing else is
 * left. With trust_fabric false, what the ports show counts for nothing. The caller owns the
 * result. */
Addresses *lids_assign(const Snapshot *snap, const LidMap *map, uint8_t lmc, bool trust_fabric);

/* Puts the addresses in the map, and returns whether that changed it. */
bool lids_record(LidMap *map, const Snapshot *snap, const Addresses *addresses);
/* The same for the LIDs that another master has put to use. */
bool lids_record_live(LidMap *map, const Snapshot *snap, uint8_t lmc);
