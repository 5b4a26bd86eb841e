/* The SL-to-VL and VL arbitration tables: what QoS asks for, composed with the routing's lanes.
 * With neither, no table is touched. */
#pragma once

#include "sm/rollout.h"

/* Stages. New routes may need their lanes, so ports that carry traffic get those first. The rest
 * follows the link parameters, since a table may name only the lanes that its link has. */
void lane_tables_write_live(Rollout *rollout);
void lane_tables_write(Rollout *rollout);

/* How many runs of lanes the policy needs on a link between switches. */
uint8_t lane_tables_classes(const Policy *policy);

/* What the plan has the ports hold, as an attribute. On an adapter, in is out. Blocks 1 and 2 are
 * of low priority, 3 and 4 of high. False if there is no such table, or it is left alone. */
bool lane_tables_map(const Plan *plan, const DevicePort *in, const DevicePort *out, uint8_t *data);
bool lane_tables_arbitration(const Plan *plan, const DevicePort *port, unsigned block,
                             uint8_t *data);
