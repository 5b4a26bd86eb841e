/* PortInfo: addresses, link parameters and states. Hardware wants them in the order below, with the
 * tables written before the link parameters, and each stage answered before the next. */
#pragma once

#include "sm/rollout.h"

/* How many data lanes the port has, or will have once its link is Active. */
uint8_t port_setup_lane_count(const SmConfig *config, const DevicePort *port);

/* Has every port compared with the settings again. */
void port_setup_forget(Inventory *inventory);

void port_setup_own_address(Rollout *rollout);
void port_setup_addresses(Rollout *rollout);
void port_setup_switch_ports(Rollout *rollout);
void port_setup_arm(Rollout *rollout);
/* And our own port. A host asks the moment that it is Active, so its way here must be open. */
void port_setup_activate_switches(Rollout *rollout);
void port_setup_activate(Rollout *rollout);
/* Retrains, and so leaves in Init, the link to a node that is left out but can still send harm: a
 * duplicate, which uses another's LID, or one that the partitions in force have never been put on.
 */
void port_setup_evict(Rollout *rollout);
/* A port that the plan leaves out loses its groups, so it must join again when it is back. */
void port_setup_note_absent(Rollout *rollout);
