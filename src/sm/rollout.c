#include "sm/rollout.h"

enum { FAILURES_BEFORE_ROUTING_AROUND = 2 };

void rollout_begin(Rollout *rollout, Subnet *subnet, const Snapshot *snap)
{
    rollout_clear(rollout);
    *rollout = (Rollout){.subnet = subnet, .snap = snap, .devices = g_new(Device *, snap->n_nodes)};
    for (NodeId node = 0; node < snap->n_nodes; node++) {
        rollout->devices[node] = inventory_find(&subnet->inventory, snap->nodes[node].guid);
        rollout->devices[node]->node = node;
    }
}

void rollout_clear(Rollout *rollout)
{
    g_free(rollout->devices);
    *rollout = (Rollout){0};
}

static void note_failure(Rollout *rollout, const DevicePort *port, const char *what,
                         unsigned status)
{
    g_autofree char *name = device_port_name(port);
    if (status == STATUS_SILENCE)
        log_line(rollout->subnet->log, LEVEL_VERBOSE, "No answer about %s from %s", what, name);
    else
        log_line(rollout->subnet->log, LEVEL_VERBOSE, "Status 0x%04x for %s from %s", status, what,
                 name);
    rollout->had_setback = true;
}

void rollout_switch_failed(Rollout *rollout, Device *device, const char *what, unsigned status)
{
    Subnet *subnet = rollout->subnet;
    note_failure(rollout, device->ports, what, status);
    subnet->batch.cancelled = true;
    device->must_reread = true;
    device_doubt_path(device);
    if (++device->n_write_failures >= FAILURES_BEFORE_ROUTING_AROUND &&
        device != subnet->inventory.own_port->device)
        troubles_note_around(&subnet->troubles, device, TROUBLE_REFUSES);
}

void rollout_port_failed(Rollout *rollout, DevicePort *port, const char *what, unsigned status)
{
    Subnet *subnet = rollout->subnet;
    if (device_is_switch(port->device) && (status == STATUS_SILENCE || port->number == 0)) {
        rollout_switch_failed(rollout, port->device, what, status);
        return;
    }
    note_failure(rollout, port, what, status);
    DevicePort *far = port->peer, *own_port = subnet->inventory.own_port;
    if (port == own_port || far == own_port) {
        device_port_doubt(own_port);
        subnet->batch.cancelled = true;
    } else if (far) {
        if (device_is_switch(port->device))
            troubles_note(&subnet->troubles, port, TROUBLE_REFUSES, port->device->guid);
        if (device_is_switch(far->device)) {
            device_doubt_path(far->device);
            troubles_note(&subnet->troubles, far, TROUBLE_REFUSES, port->device->guid);
        }
    }
}

void rollout_note_success(Rollout *rollout)
{
    for (size_t s = 0; s < rollout->snap->n_switches; s++) {
        rollout->devices[s]->n_write_failures = 0;
        rollout->devices[s]->was_live = device_is_live(rollout->devices[s]);
    }
    troubles_drop_mended(&rollout->subnet->troubles);
}
