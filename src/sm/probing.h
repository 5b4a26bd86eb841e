/* Discovery's questions through a port, which find what lies behind it.
 *
 * A GUID does not prove whom one has met, since two devices may share it. So a link to a switch
 * that is already known is only a claim until a probe from that switch finds the way back. */
#pragma once

#include "sm/discovery.h"

void probing_own_port(Discovery *discovery);
void probing_behind(Discovery *discovery, DevicePort *port);

/* Between rounds, with fresh paths. Accepts, challenges or rejects each claim. */
void probing_settle_claims(Discovery *discovery);
void probing_drop_claims(Discovery *discovery);
