/* The P_Key tables of end ports, and of the switch ports that enforce them. */
#pragma once

#include "sm/rollout.h"

/* Stages, in this order; the first two come before planning. */
void partition_keys_read(Rollout *rollout);
/* With no partitions configured but tenants' keys on the fabric, puts those in force. */
void partition_keys_inherit(Rollout *rollout);
void partition_keys_write(Rollout *rollout);

/* Whether switches are to keep any ports apart. */
bool partition_keys_isolate(const Subnet *subnet);
/* Whether the port's table is as the plan has it, or it needs none. */
bool partition_keys_are_set(const Rollout *rollout, const DevicePort *port);
/* What a linked switch port's PORT_PKEY_ENFORCEMENT should be. */
unsigned partition_keys_enforcement(const Rollout *rollout, const DevicePort *port);

/* Fills data with what the port holds. False if that is not known, or there is no such block. */
bool partition_keys_block(const DevicePort *port, unsigned block, uint8_t *data);
