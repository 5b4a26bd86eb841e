/* babbling_port_policy: a link whose errors raise trap after trap is disabled at its switch. */
#pragma once

#include "sm/rollout.h"

/* Takes a trap from this end port. Returns true if a link is now to be disabled. */
bool babblers_hear(Subnet *subnet, Guid source, const uint8_t *notice);
void babblers_disable(Rollout *rollout);
