#include "sm/reading.h"

#include <string.h>

#include "sm/naming.h"
#include "sm/probing.h"

/* What is tried at each failure of a switch to answer. */
enum { RECHECK_ITS_PATH = 1, SEEK_ANOTHER_WAY_IN, GIVE_UP };

bool reading_gave_up_on(const Discovery *discovery, const Device *device)
{
    return device->failed_in >= discovery->first_round && device->n_read_failures >= GIVE_UP;
}

static void switch_failed(Discovery *discovery, Device *device, TroubleKind kind)
{
    Subnet *subnet = discovery->subnet;
    device->must_reread = true;
    if (device->failed_in == discovery->round)
        return;
    if (device->failed_in < discovery->first_round)
        device->n_read_failures = 0;
    device->failed_in = discovery->round;
    device_doubt_path(device);

    if (++device->n_read_failures == SEEK_ANOTHER_WAY_IN) {
        for_each_device_port (port, device) {
            if (device_port_is_trunk(port) || port->peer == subnet->inventory.own_port)
                inventory_cut(&subnet->inventory, port);
        }
    } else if (device->n_read_failures >= GIVE_UP) {
        troubles_note_around(&subnet->troubles, device, kind);
    }
}

static void read_failed(Discovery *discovery, DevicePort *port, unsigned status)
{
    Subnet *subnet = discovery->subnet;
    const DevicePort *own_port = subnet->inventory.own_port;
    TroubleKind kind = status == STATUS_SILENCE ? TROUBLE_SILENT : TROUBLE_GARBLED;
    if (port == own_port || port->device->ports == own_port) {
        discovery->own_port_is_silent = true;
        port->device->must_reread = port->device->is_suspect = true;
    } else if (device_is_switch(port->device)) {
        switch_failed(discovery, port->device, kind);
    } else if (port->peer) {
        device_doubt_path(port->peer->device);
        troubles_note(&subnet->troubles, port->peer, kind, GUID_NONE);
    }
}

/* One failure is enough to spare a switch the rest of a round's requests. */
static bool prepare_get(const Request *request, uint8_t *mad, unsigned attribute, uint32_t modifier)
{
    const Discovery *discovery = request->owner;
    const DevicePort *port = request->subject;
    if (port->device->failed_in != discovery->round &&
        subnet_address(discovery->subnet, port, mad, METHOD_GET, attribute, modifier))
        return true;
    port->device->is_suspect = port->device->must_reread = true;
    if (!device_is_switch(port->device) && port->peer)
        device_port_doubt(port->peer); /* only a probe leads to an adapter being read */
    return false;
}

static bool prepare_description(const Request *request, uint8_t *mad)
{
    return prepare_get(request, mad, ATTR_NODE_DESCRIPTION, 0);
}

/* A node is worth serving even if it will not say its name. */
static void finish_description(const Request *request, const uint8_t *data,
                               unsigned status G_GNUC_UNUSED)
{
    if (!data)
        return;
    Discovery *discovery = request->owner;
    Device *device = ((DevicePort *)request->subject)->device;
    memcpy(device->raw_description, data, SMP_DATA_SIZE);
    naming_apply(discovery->subnet, device);
}

void reading_description(Discovery *discovery, DevicePort *port)
{
    static const RequestKind kind = {prepare_description, finish_description, false};
    subnet_ask(discovery->subnet, &kind, discovery, port, 0);
}

static bool prepare_port(const Request *request, uint8_t *mad)
{
    return prepare_get(request, mad, ATTR_PORT_INFO,
                       ((const DevicePort *)request->subject)->number);
}

static bool matters(const uint8_t *old, const uint8_t *new)
{
    static const Field fields[] = {
        PORT_STATE,        PORT_LID,          PORT_SM_LID,       PORT_LMC,
        PORT_CAPABILITIES, PORT_WIDTH_ACTIVE, PORT_SPEED_ACTIVE, PORT_SPEED_EXT_ACTIVE};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (get64(old, fields[i]) != get64(new, fields[i]))
            return true;
    return false;
}

/* A lease can run out, and whoever knows the key can change anything. */
static bool keeps_protection(const DevicePort *port, const uint8_t *info)
{
    return get8(info, PORT_M_KEY_PROTECTION) == get8(port->info, PORT_M_KEY_PROTECTION) &&
           get8(info, PORT_PKEY_ENFORCEMENT) == get8(port->info, PORT_PKEY_ENFORCEMENT) &&
           (!device_port_is_end_port(port) || get64(info, PORT_M_KEY) == port->m_key);
}

static void forget_port_tables(DevicePort *port)
{
    port->lanes_digest = 0;
    g_clear_pointer(&port->keys, g_free);
}

static void store_port_info(Inventory *inventory, DevicePort *port, const uint8_t *info)
{
    inventory->changed |= !port->is_read || matters(port->info, info);
    bool is_fresh = port->number == 0 ? get16(info, PORT_LID) != get16(port->info, PORT_LID)
                                      : port_info_state(info) <= PORT_INIT;
    if (is_fresh) {
        port->is_configured = port->has_reregistered = false;
        forget_port_tables(port);
    }
    /* A top that a resent Set has put back can hide a reboot; a lost LID cannot. */
    if (is_fresh && port->number == 0)
        device_forget_tables(port->device);
    bool lost_protection = port->is_configured && !keeps_protection(port, info);
    inventory->changed |= lost_protection;
    port->is_configured &= !lost_protection;
    keyring_take_port_info(port, info);
    port->is_read = true;
    port->needs_sm_query =
        device_port_is_end_port(port) && device_port_can(port, CAN_MANAGE_SUBNET);
    if (port->needs_sm_query)
        g_array_append_val(inventory->manager_ports, port->guid);
}

/* A link that has stayed Active cannot have moved. Hosts cabled back to back raise no traps, so
 * theirs is never taken on trust. */
static bool is_trusted(const Discovery *discovery, const DevicePort *port, PortState before)
{
    return port->peer && before == PORT_ACTIVE && device_port_state(port) == PORT_ACTIVE &&
           discovery->look != LOOK_AT_EVERY_PORT &&
           (device_is_switch(port->device) || device_is_switch(port->peer->device));
}

static void follow_link(Discovery *discovery, DevicePort *port, PortState before)
{
    Subnet *subnet = discovery->subnet;
    bool is_doubted = port->needs_probe, is_proven = port->just_linked;
    port->needs_probe = port->just_linked = false;
    if (device_port_state(port) == PORT_DOWN) {
        troubles_drop(&subnet->troubles, port);
        return;
    }
    if (is_proven && port->peer)
        return;
    if (!is_doubted && is_trusted(discovery, port, before)) {
        if (port->peer->device->via == port)
            reading_visit(discovery, port->peer->device);
    } else if (is_doubted || port->peer || !troubles_of(&subnet->troubles, port)) {
        probing_behind(discovery, port);
    }
}

/* At this level a port answers a wrong key too, and hides its own. A request's index counts the
 * keys that have been tried. Returns whether there is another. */
static bool try_next_key(const Request *request, const uint8_t *info)
{
    Subnet *subnet = ((Discovery *)request->owner)->subnet;
    DevicePort *port = request->subject;
    if (!device_port_is_end_port(port) || get64(info, PORT_M_KEY) ||
        get8(info, PORT_M_KEY_PROTECTION) != PROTECTION_HIDES_KEY)
        return false;
    const Keyring *keyring = &subnet->keyring;
    port->m_key = request->index < keyring->n_to_try    ? keyring->keys[request->index]
                  : request->index == keyring->n_to_try ? keyring_imported(keyring, port->guid)
                                                        : 0;
    if (port->m_key) {
        subnet_ask(subnet, request->kind, request->owner, port, request->index + 1);
    } else if (!port->is_read) {
        g_autofree char *name = device_port_name(port);
        log_line(subnet->log, LEVEL_INFO, "%s hides its M_Key, which is none of ours", name);
    }
    return port->m_key != 0;
}

static void finish_port(const Request *request, const uint8_t *data, unsigned status)
{
    Discovery *discovery = request->owner;
    Inventory *inventory = &discovery->subnet->inventory;
    DevicePort *port = request->subject;
    if (!data || (port->number != 0 && port_info_state(data) == PORT_UNKNOWN)) {
        read_failed(discovery, port, status);
        return;
    }
    if (try_next_key(request, data))
        return;
    PortState before = device_port_state(port), now = port_info_state(data);
    bool leads_on =
        device_is_switch(port->device) ? port->number != 0 : port == inventory->own_port;
    /* A link that has gone down in between may lead elsewhere now. */
    if (leads_on && (now == PORT_DOWN || now < before)) {
        inventory_cut_failed(inventory, port);
        port->claim = NULL;
    }
    store_port_info(inventory, port, data);
    if (leads_on)
        follow_link(discovery, port, before);
}

void reading_port(Discovery *discovery, DevicePort *port)
{
    static const RequestKind kind = {prepare_port, finish_port, false};
    subnet_ask(discovery->subnet, &kind, discovery, port, 0);
}

static void read_whole_switch(Discovery *discovery, Device *device)
{
    device->must_reread = false;
    if (!device->description || discovery->look == LOOK_AT_EVERY_PORT)
        reading_description(discovery, device->ports);
    for (unsigned number = 0; number <= device->n_ports; number++)
        reading_port(discovery, &device->ports[number]);
}

static void visit_children(Discovery *discovery, const Device *device)
{
    for (Device *child = device->first_child; child; child = child->next_sibling)
        if (!child->via->needs_probe)
            reading_visit(discovery, child);
}

static bool prepare_acknowledgement(const Request *request, uint8_t *mad)
{
    if (!prepare_get(request, mad, ATTR_SWITCH_INFO, 0))
        return false;
    uint8_t *data = mad + SMP_DATA_AT;
    put(mad, MAD_METHOD, METHOD_SET);
    memcpy(data, ((const DevicePort *)request->subject)->device->switch_info, SMP_DATA_SIZE);
    if (get16(data, SWITCH_LFT_TOP) >= get16(data, SWITCH_LFT_CAPACITY))
        put(data, SWITCH_LFT_TOP, 0);
    return true;
}

/* Whether a switch takes writes is for later stages to find; its ports can be read either way. */
static void finish_acknowledgement(const Request *request, const uint8_t *data,
                                   unsigned status G_GNUC_UNUSED)
{
    Device *device = ((DevicePort *)request->subject)->device;
    if (data)
        put(device->switch_info, SWITCH_PORT_STATE_CHANGE, 0);
    read_whole_switch(request->owner, device);
}

/* The change bit is cleared before the ports are read, so that a later change sets it again. */
static void take_news(Discovery *discovery, Device *device)
{
    static const RequestKind kind = {prepare_acknowledgement, finish_acknowledgement, false};
    if (discovery_may_take_news(discovery, device))
        subnet_ask(discovery->subnet, &kind, discovery, device->ports, 0);
    else
        read_whole_switch(discovery, device);
}

static void doubt_policy_tables(Subnet *subnet, DevicePort *port)
{
    const Policy *policy = policy_in_force(&subnet->policies);
    if (!port || port == subnet->inventory.own_port ||
        (policy->partitions->is_blank && !policy->has_qos))
        return;
    forget_port_tables(port);
    subnet->inventory.changed = true;
}

/* Between a link's probe and its being made Active, the cable can move or either end reboot, and
 * the change bit is then the only sign. A port would keep another host's partition keys, or have
 * none. */
static void doubt_new_links(Subnet *subnet, Device *device, bool has_changed)
{
    if (!device->has_just_activated)
        return;
    for_each_device_port (port, device) {
        if (port->just_activated && has_changed) {
            port->needs_probe = true;
            doubt_policy_tables(subnet, port);
            doubt_policy_tables(subnet, port->peer);
            doubt_policy_tables(subnet, device->ports);
        }
        port->just_activated = false;
    }
    device->has_just_activated = false;
}

static bool prepare_switch(const Request *request, uint8_t *mad)
{
    return prepare_get(request, mad, ATTR_SWITCH_INFO, 0);
}

static void finish_switch(const Request *request, const uint8_t *data, unsigned status)
{
    Discovery *discovery = request->owner;
    Device *device = ((DevicePort *)request->subject)->device;
    if (!data || get16(data, SWITCH_LFT_CAPACITY) == 0) {
        read_failed(discovery, device->ports, status);
        return;
    }
    if (get16(data, SWITCH_LFT_TOP) != get16(device->switch_info, SWITCH_LFT_TOP)) {
        device_forget_tables(device); /* it has rebooted, or someone else has written to it */
        device->must_reread = discovery->subnet->inventory.changed = true;
    }
    memcpy(device->switch_info, data, sizeof device->switch_info);

    doubt_new_links(discovery->subnet, device, get8(data, SWITCH_PORT_STATE_CHANGE));
    if (get8(data, SWITCH_PORT_STATE_CHANGE)) {
        take_news(discovery, device);
    } else if (device->must_reread) {
        read_whole_switch(discovery, device);
    } else {
        for (unsigned number = 1; request->index && number <= device->n_ports; number++)
            if (device->ports[number].needs_probe)
                reading_port(discovery, &device->ports[number]);
        visit_children(discovery, device);
    }
}

void reading_visit(Discovery *discovery, Device *device)
{
    static const RequestKind kind = {prepare_switch, finish_switch, false};
    if (device->visited_in == discovery->round || !device_is_switch(device))
        return;
    device->visited_in = discovery->round;

    bool is_unchecked = device->checked_in != discovery->number, was_suspect = device->is_suspect;
    if (!was_suspect &&
        !(is_unchecked && (discovery->look != LOOK_AT_SUSPECTS || device->first_child))) {
        visit_children(discovery, device);
        return;
    }
    device->must_reread |= is_unchecked && discovery->look == LOOK_AT_EVERY_PORT;
    device->checked_in = discovery->number;
    device->is_suspect = false;
    subnet_ask(discovery->subnet, &kind, discovery, device->ports, was_suspect);
}
