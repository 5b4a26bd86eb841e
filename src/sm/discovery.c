#include "sm/discovery.h"

#include "sm/probing.h"
#include "sm/reading.h"

/* So that a fabric that never holds still is configured all the same. */
enum { MOST_ROUNDS = 40 };

void discovery_init(Discovery *discovery, Subnet *subnet)
{
    *discovery = (Discovery){.subnet = subnet, .claimants = g_ptr_array_new()};
}

void discovery_clear(Discovery *discovery)
{
    g_ptr_array_unref(discovery->claimants);
}

void discovery_begin(Discovery *discovery, Look look, bool is_master)
{
    discovery->look = look;
    discovery->is_master = is_master;
    discovery->own_port_is_silent = false;
    discovery->number++;
    discovery->first_round = discovery->round + 1;
    troubles_retry_due(&discovery->subnet->troubles);
}

static void start_round(Discovery *discovery)
{
    DevicePort *own_port = discovery->subnet->inventory.own_port;
    Device *own = own_port->device;
    if (device_is_switch(own)) {
        reading_visit(discovery, own);
    } else if (own->checked_in != discovery->number || own_port->needs_probe || own->is_suspect) {
        own->checked_in = discovery->number;
        own->is_suspect = false;
        reading_port(discovery, own_port);
    } else if (own->first_child) {
        reading_visit(discovery, own->first_child);
    }
}

bool discovery_next_round(Discovery *discovery)
{
    Subnet *subnet = discovery->subnet;
    bool may_go_on =
        ++discovery->round - discovery->first_round < MOST_ROUNDS && !discovery->own_port_is_silent;
    if (!subnet->inventory.own_port) {
        if (may_go_on)
            probing_own_port(discovery);
        return may_go_on;
    }

    inventory_find_paths(&subnet->inventory);
    if (may_go_on) {
        probing_settle_claims(discovery);
        inventory_find_paths(&subnet->inventory);
        start_round(discovery);
    }
    if (subnet->batch.n_pending)
        return true;
    probing_drop_claims(discovery);
    inventory_forget_unreachable(&subnet->inventory);
    return false;
}

bool discovery_is_unfinished(const Discovery *discovery)
{
    for_each_device (device, &discovery->subnet->inventory) {
        if (device->is_suspect && device_is_switch(device))
            return true;
    }
    return false;
}

void discovery_doubt_unacknowledged(Discovery *discovery)
{
    for_each_device (device, &discovery->subnet->inventory)
        device->is_suspect |= get8(device->switch_info, SWITCH_PORT_STATE_CHANGE);
}
