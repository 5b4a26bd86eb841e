#include "sm/discovery.h"

#include "sm/probing.h"
#include "sm/reading.h"

/* So that a fabric that never holds still is configured all the same. */
enum { MOST_ROUNDS = 40 };

void discovery_init(Discovery *discovery, Subnet *subnet, const Fence *fence)
{
    *discovery = (Discovery){subnet, fence, .claimants = g_ptr_array_new()};
}

void discovery_clear(Discovery *discovery)
{
    g_ptr_array_unref(discovery->claimants);
}

void discovery_forget(Discovery *discovery)
{
    g_ptr_array_set_size(discovery->claimants, 0);
    inventory_forget_all(&discovery->subnet->inventory);
}

void discovery_begin(Discovery *discovery, Look look)
{
    discovery->look = look;
    discovery->own_port_is_silent = discovery->has_left_news = false;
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

bool discovery_may_take_news(Discovery *discovery, const Device *device)
{
    Gate gate = discovery->fence->gate;
    bool is_ours = gate == FENCE_OPEN && device->ports[0].is_read && !discovery->has_left_news;
    bool may = is_ours || (gate != FENCE_SHUT && get16(device->switch_info, SWITCH_LFT_TOP) == 0);
    discovery->has_left_news |= !may;
    return may;
}

bool discovery_saw_intruder(const Discovery *discovery, Lid own_lid)
{
    for_each_device (device, &discovery->subnet->inventory) {
        const DevicePort *port = device->ports;
        if (device_is_switch(device) && port->is_configured &&
            get16(port->info, PORT_SM_LID) != own_lid)
            return true;
    }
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

/* The first LID that an end port gives as its master's and that is, or else is not, this one. */
static Lid find_named(const Inventory *inventory, Lid lid, bool is_equal)
{
    for_each_device (device, inventory) {
        for (unsigned number = 0; number <= device->n_ports; number++) {
            const DevicePort *port = &device->ports[number];
            Lid named = port->guid ? get16(port->info, PORT_SM_LID) : LID_NONE;
            if (named && (named == lid) == is_equal)
                return named;
        }
    }
    return LID_NONE;
}

unsigned discovery_count_masters(const Inventory *inventory, Lid known)
{
    known = known ? known : find_named(inventory, LID_NONE, false);
    return known ? 1U + (find_named(inventory, known, false) != LID_NONE) : 0;
}

bool discovery_is_named_master(const Inventory *inventory, Lid lid)
{
    return find_named(inventory, lid, true) != LID_NONE;
}

void discovery_doubt_idle_links(Discovery *discovery)
{
    Inventory *inventory = &discovery->subnet->inventory;
    if (!discovery_count_masters(inventory, LID_NONE))
        return;
    for_each_device (device, inventory) {
        for_each_device_port (port, device) {
            if (device_is_switch(device) && port->peer && device_port_state(port) != PORT_ACTIVE)
                device->is_suspect = device->must_reread = true;
        }
    }
}

void discovery_doubt_end_port(Inventory *inventory, Guid guid, bool reads_the_port)
{
    DevicePort *port = inventory_find_end_port(inventory, guid);
    if (port && device_is_switch(port->device)) {
        port->device->is_suspect = true;
        port->device->must_reread |= reads_the_port;
    } else if (port && port->peer) {
        device_port_doubt(port->peer);
    }
}
