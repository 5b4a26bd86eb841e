#include "sm/probing.h"

#include "sm/reading.h"

static bool is_plausible(const uint8_t *node_info, bool is_own)
{
    unsigned type = get8(node_info, NODE_TYPE), n_ports = get8(node_info, NODE_PORT_COUNT);
    unsigned entry = get8(node_info, NODE_ENTRY_PORT);
    return type >= NODE_ADAPTER && type <= NODE_ROUTER && n_ports >= 1 &&
           n_ports <= MAX_PORT_NUMBER && entry <= n_ports &&
           (entry >= 1 || (is_own && type == NODE_SWITCH)) &&
           get64(node_info, NODE_GUID) != GUID_NONE &&
           get64(node_info, NODE_PORT_GUID) != GUID_NONE;
}

static DevicePort *end_port_of(Device *device, const uint8_t *node_info)
{
    return &device->ports[device_is_switch(device) ? 0 : get8(node_info, NODE_ENTRY_PORT)];
}

/* Where a port answers any Get, its PortInfo tells its key. Otherwise only an answer does. */
static void note_key(const Discovery *discovery, DevicePort *end_port)
{
    if (!end_port->is_read ||
        get8(end_port->info, PORT_M_KEY_PROTECTION) >= PROTECTION_REFUSES_READS)
        end_port->m_key = requests_last_key(discovery->subnet->requests);
}

static bool prepare_own(const Request *request, uint8_t *mad)
{
    const Subnet *subnet = ((const Discovery *)request->owner)->subnet;
    smp_init(mad, METHOD_GET, ATTR_NODE_INFO, 0);
    smp_direct(mad, &(Path){0});
    put(mad, SMP_M_KEY,
        keyring_key_for(&subnet->keyring, &subnet->inventory, subnet->keyring.own_port));
    return true;
}

static void finish_own(const Request *request, const uint8_t *data, unsigned status G_GNUC_UNUSED)
{
    Discovery *discovery = request->owner;
    Inventory *inventory = &discovery->subnet->inventory;
    discovery->own_port_is_silent = !data || !is_plausible(data, true);
    if (discovery->own_port_is_silent)
        return;
    inventory->own_port = end_port_of(inventory_add(inventory, data), data);
    note_key(discovery, inventory->own_port);
    inventory_name_end_port(inventory, inventory->own_port, get64(data, NODE_PORT_GUID));
    if (inventory->own_port->number != 0)
        reading_description(discovery, inventory->own_port);
}

void probing_own_port(Discovery *discovery)
{
    static const RequestKind kind = {prepare_own, finish_own, false};
    requests_submit(discovery->subnet->requests, NULL,
                    (Request){&kind, &discovery->subnet->batch, .owner = discovery});
}

static void read_adapter(Discovery *discovery, DevicePort *port)
{
    if (port == discovery->subnet->inventory.own_port)
        return;
    reading_port(discovery, port);
    reading_description(discovery, port);
}

/* Its settings depend on what it leads to. */
static void link_anew(Inventory *inventory, DevicePort *near, DevicePort *far)
{
    inventory_link(inventory, near, far);
    near->is_configured = far->is_configured = false;
}

/* A switch that nothing else leads to is explored through the link that found it. */
static void enter(Discovery *discovery, DevicePort *near, DevicePort *far)
{
    link_anew(&discovery->subnet->inventory, near, far);
    if (!device_is_switch(far->device)) {
        far->device->is_reachable = true;
        read_adapter(discovery, far);
        return;
    }
    device_port_doubt(far);
    far->just_linked = true;
}

static void meet_stranger(Discovery *discovery, DevicePort *port, const uint8_t *node_info)
{
    Inventory *inventory = &discovery->subnet->inventory;
    Device *device = inventory_add(inventory, node_info);
    note_key(discovery, end_port_of(device, node_info));
    inventory_name_end_port(inventory, end_port_of(device, node_info),
                            get64(node_info, NODE_PORT_GUID));
    enter(discovery, port, &device->ports[get8(node_info, NODE_ENTRY_PORT)]);
    if (device_is_switch(device)) {
        device->via = port;
        device->hops = (uint8_t)(port->device->hops + 1);
        reading_visit(discovery, device);
    }
}

static void confirm(Discovery *discovery, DevicePort *port)
{
    DevicePort *far = port->peer;
    if (!device_is_switch(far->device))
        read_adapter(discovery, far);
    else if (far->device->via == port)
        reading_visit(discovery, far->device);
}

static void meet_again(Discovery *discovery, DevicePort *port, DevicePort *far)
{
    Inventory *inventory = &discovery->subnet->inventory;
    bool answers_back = device_is_switch(far->device) || far == inventory->own_port;
    if (port->peer == far) {
        confirm(discovery, port);
    } else if (far->claim == port) {
        link_anew(inventory, port, far);
    } else if (!answers_back && !far->peer) {
        enter(discovery, port, far);
    } else {
        inventory_cut(inventory, port);
        port->claim = far;
        far->expected = port->device->guid;
        g_ptr_array_add(discovery->claimants, port);
    }
}

static TroubleKind vet(const Discovery *discovery, const DevicePort *port, const uint8_t *node_info)
{
    const Inventory *inventory = &discovery->subnet->inventory;
    if (!is_plausible(node_info, false))
        return TROUBLE_GARBLED;
    Device *known = inventory_find(inventory, get64(node_info, NODE_GUID));
    const DevicePort *holder = inventory_find_end_port(inventory, get64(node_info, NODE_PORT_GUID));
    if (!known) {
        bool is_full =
            inventory->devices->len >= MAX_NODES || inventory->n_switches >= MAX_SWITCHES;
        return holder ? TROUBLE_DUPLICATE : is_full ? TROUBLE_PAST_LIMIT : TROUBLE_NONE;
    }
    if (known->type != get8(node_info, NODE_TYPE) ||
        known->n_ports != get8(node_info, NODE_PORT_COUNT) ||
        &known->ports[get8(node_info, NODE_ENTRY_PORT)] == port ||
        (holder && holder != end_port_of(known, node_info)))
        return TROUBLE_DUPLICATE;
    return reading_gave_up_on(discovery, known) ? TROUBLE_SILENT : TROUBLE_NONE;
}

static Lane *likely_lane(const Discovery *discovery, const DevicePort *port)
{
    Device *target = port->peer ? port->peer->device
                     : port->expected
                         ? inventory_find(&discovery->subnet->inventory, port->expected)
                         : NULL;
    return target ? &target->lane : NULL;
}

/* A probe's index. */
enum { IN_DEVICE_LANE = 1, WITH_IMPORTED_KEY = 2 };

/* The lane for unknown targets is the bottleneck of discovery, so a probe leaves it if its target
 * has become known meanwhile. */
static bool prepare_probe(const Request *request, uint8_t *mad)
{
    const Discovery *discovery = request->owner;
    DevicePort *port = request->subject;
    Lane *lane = request->index & IN_DEVICE_LANE ? NULL : likely_lane(discovery, port);
    if (lane) {
        Request moved = *request;
        moved.index |= IN_DEVICE_LANE;
        requests_submit(discovery->subnet->requests, lane, moved);
        return false;
    }
    Path path;
    if (!path_beyond_port(port, &path)) {
        device_port_doubt(port);
        return false;
    }
    smp_init(mad, METHOD_GET, ATTR_NODE_INFO, 0);
    smp_direct(mad, &path);
    const Keyring *keyring = &discovery->subnet->keyring;
    put(mad, SMP_M_KEY,
        request->index & WITH_IMPORTED_KEY ? keyring_imported_behind(keyring, port)
                                           : keyring_key_behind(keyring, port));
    return true;
}

static bool try_imported_key(const Request *request)
{
    Subnet *subnet = ((Discovery *)request->owner)->subnet;
    uint64_t key = keyring_imported_behind(&subnet->keyring, request->subject);
    if (!key || request->index & WITH_IMPORTED_KEY ||
        key == keyring_key_behind(&subnet->keyring, request->subject))
        return false;
    Request again = *request;
    again.index = WITH_IMPORTED_KEY;
    requests_submit(subnet->requests, NULL, again);
    return true;
}

static void finish_probe(const Request *request, const uint8_t *data, unsigned status)
{
    Discovery *discovery = request->owner;
    Inventory *inventory = &discovery->subnet->inventory;
    DevicePort *port = request->subject;
    if (status == STATUS_SILENCE && try_imported_key(request))
        return;
    TroubleKind trouble = data                       ? vet(discovery, port, data)
                          : status == STATUS_SILENCE ? TROUBLE_SILENT
                                                     : TROUBLE_GARBLED;
    if (trouble) {
        bool is_named = data && trouble != TROUBLE_GARBLED;
        troubles_note(&discovery->subnet->troubles, port, trouble,
                      is_named ? get64(data, NODE_GUID) : GUID_NONE);
        return;
    }
    Device *known = inventory_find(inventory, get64(data, NODE_GUID));
    if (!known) {
        meet_stranger(discovery, port, data);
        return;
    }
    DevicePort *far = &known->ports[get8(data, NODE_ENTRY_PORT)];
    if (!device_is_switch(known) && far != inventory->own_port && (!far->peer || far->peer == port))
        inventory_name_end_port(inventory, far, get64(data, NODE_PORT_GUID));
    note_key(discovery, end_port_of(known, data));
    meet_again(discovery, port, far);
}

void probing_behind(Discovery *discovery, DevicePort *port)
{
    static const RequestKind patient = {prepare_probe, finish_probe, false};
    static const RequestKind brief = {prepare_probe, finish_probe, true};
    Subnet *subnet = discovery->subnet;
    if (port->device->hops == SMP_MAX_HOPS) {
        troubles_note(&subnet->troubles, port, TROUBLE_PAST_LIMIT, GUID_NONE);
        return;
    }
    /* A node that has been silent before must not hold up every sweep for the full retries. */
    bool was_silent = !port->peer && troubles_of(&subnet->troubles, port) == TROUBLE_SILENT;
    Lane *lane = likely_lane(discovery, port);
    requests_submit(subnet->requests, lane,
                    (Request){was_silent ? &brief : &patient, &subnet->batch, discovery, port,
                              lane ? IN_DEVICE_LANE : 0, NULL});
}

/* Returns whether the claim is still open. */
static bool settle(Discovery *discovery, DevicePort *port, DevicePort *far)
{
    Subnet *subnet = discovery->subnet;
    bool is_adapter = !device_is_switch(far->device) && far != subnet->inventory.own_port;
    DevicePort *witness = is_adapter ? far->peer : far;
    if (!witness || !witness->device->is_reachable) {
        enter(discovery, port, far);
        inventory_find_paths(&subnet->inventory);
        return false;
    }
    if (witness->challenged_in != discovery->number) {
        witness->challenged_in = discovery->number;
        device_port_doubt(witness);
        return true;
    }
    if (witness->needs_probe)
        return true;

    if (is_adapter && device_port_state(port) == PORT_ACTIVE &&
        device_port_state(witness) != PORT_ACTIVE) {
        troubles_note(&subnet->troubles, witness, TROUBLE_DUPLICATE, far->device->guid);
        enter(discovery, port, far); /* the one in service is the incumbent */
        return false;
    }
    TroubleKind theirs = troubles_of(&subnet->troubles, witness);
    troubles_note(&subnet->troubles, port, theirs ? theirs : TROUBLE_DUPLICATE, far->device->guid);
    return false;
}

void probing_settle_claims(Discovery *discovery)
{
    GPtrArray *claimants = discovery->claimants;
    guint n_open = 0;
    for (size_t i = 0; i < claimants->len; i++) {
        DevicePort *port = claimants->pdata[i];
        if (port->claim && (!port->device->is_reachable || settle(discovery, port, port->claim)))
            claimants->pdata[n_open++] = port;
    }
    g_ptr_array_set_size(claimants, (gint)n_open);
}

void probing_drop_claims(Discovery *discovery)
{
    for (size_t i = 0; i < discovery->claimants->len; i++) {
        DevicePort *port = discovery->claimants->pdata[i];
        if (g_steal_pointer(&port->claim))
            device_port_doubt(port);
    }
    g_ptr_array_set_size(discovery->claimants, 0);
}
