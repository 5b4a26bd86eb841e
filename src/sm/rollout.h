/* Writing a plan to the fabric: what its stages share. Each stage queues only what differs. */
#pragma once

#include "plan/plan.h"
#include "sm/subnet.h"

typedef struct {
    Subnet *subnet;
    const Snapshot *snap;
    Device **devices; /* by NodeId; valid until a discovery changes the inventory */
    const Plan *plan; /* once there is one */
    bool had_setback; /* something is not as planned, so another sweep must follow */
} Rollout;

/* Borrows snap, which must be the inventory's latest. */
void rollout_begin(Rollout *rollout, Subnet *subnet, const Snapshot *snap);
void rollout_clear(Rollout *rollout);

static inline DevicePort *rollout_device_port(const Rollout *rollout, const Port *port)
{
    return &rollout->devices[port->node]->ports[port->number];
}

static inline const Port *rollout_planned_port(const Rollout *rollout, const DevicePort *port)
{
    return node_port(rollout->snap, &rollout->snap->nodes[port->device->node], port->number);
}

/* NULL if the switch is not served. */
static inline Device *rollout_switch(const Rollout *rollout, size_t s)
{
    return node_port(rollout->snap, &rollout->snap->nodes[s], 0)->served ? rollout->devices[s]
                                                                         : NULL;
}

/* Ends the stage and the sweep, since later writes rest on this one. The switch is looked at again,
 * and routed around if it fails twice running. */
void rollout_switch_failed(Rollout *rollout, Device *device, const char *what, unsigned status);
/* Leaves the port's link out, and lets the sweep go on if the fault cannot lie in a switch. */
void rollout_port_failed(Rollout *rollout, DevicePort *port, const char *what, unsigned status);
/* Once every stage has run. */
void rollout_note_success(Rollout *rollout);
