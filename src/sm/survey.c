#include "sm/survey.h"

#include "sm/port_setup.h"

typedef struct {
    Subnet *subnet;
    Hold *hold;
    const LidMap *lids;
    SnapshotDraft *draft;
    GPtrArray *coming_up; /* trunks */
    bool has_active_trunk;
} Survey;

static PortId drafted_id(const DevicePort *port)
{
    return port->device->drafted_as + port->number;
}

static Port *drafted(const Survey *survey, const DevicePort *port)
{
    return snapshot_draft_port(survey->draft, drafted_id(port));
}

static uint8_t mtu_in(const uint8_t *info, Field field)
{
    return CLAMP(get8(info, field), MTU_CODE_256, MTU_CODE_4096);
}

static void draft_end_port(const Survey *survey, const DevicePort *end_port, bool live)
{
    Port *port = drafted(survey, end_port);
    port->guid = end_port->guid;
    port->lid = get16(end_port->info, PORT_LID);
    port->live = live;
    port->guid_capacity = get8(end_port->info, PORT_GUID_CAPACITY);
    port->takes_lmc = survey->subnet->config->lmc_esp0 &&
                      get8(end_port->device->switch_info, SWITCH_ENHANCED_PORT_0);
    port->runs_manager = device_port_can(end_port, CAN_MANAGE_SUBNET);
    port->highest_rate_code = rate_code_highest_known(port_info_capabilities_2(end_port->info));
}

static void draft_port(const Survey *survey, const DevicePort *source)
{
    Port *port = drafted(survey, source);
    port->state = (uint8_t)device_port_state(source);
    port->rate = link_rate_active(source->info, device_port_capabilities(source));
    port->supported_rate = link_rate_supported(source->info, device_port_capabilities(source));
    port->enabled_rate = link_rate_enabled(source->info, device_port_capabilities(source));
    port->n_vls = port_setup_lane_count(survey->subnet->config, source);
    port->mtu = mtu_in(source->info, PORT_MTU_CAPACITY);
    if (port->state > PORT_INIT && source->number != 0)
        port->mtu = MIN(port->mtu, mtu_in(source->info, PORT_NEIGHBOR_MTU));
}

static void draft_node(Survey *survey, Device *device)
{
    Node node = {.guid = device->guid,
                 .type = device->type,
                 .n_ports = device->n_ports,
                 .lft_capacity = get16(device->switch_info, SWITCH_LFT_CAPACITY),
                 .mft_capacity = get16(device->switch_info, SWITCH_MFT_CAPACITY),
                 .description = device->description ? device->description : "",
                 .system_guid = get64(device->node_info, NODE_SYSTEM_GUID),
                 .vendor_id = get32(device->node_info, NODE_VENDOR_ID),
                 .revision = get32(device->node_info, NODE_REVISION),
                 .device_id = get16(device->node_info, NODE_DEVICE_ID)};
    device->drafted_as = snapshot_draft_add(survey->draft, &node);
}

static void draft_ports(Survey *survey, Device *device)
{
    bool is_switch = device_is_switch(device), is_ready = !is_switch || device->ports[0].is_read;
    for_each_device_port (port, device) {
        bool is_present = port->peer || port == survey->subnet->inventory.own_port;
        if (is_switch || is_present)
            draft_port(survey, port);
        if (!is_switch && is_present)
            draft_end_port(survey, port, device_port_state(port) == PORT_ACTIVE);
        if (port->peer && is_ready && device_port_state(port) >= PORT_INIT)
            drafted(survey, port)->peer = port->peer_device->drafted_as + port->peer_number;
    }
    if (is_switch) {
        draft_port(survey, device->ports);
        draft_end_port(survey, device->ports, device_is_live(device));
    }
}

static void mark_link(void *data, const DevicePort *port, LinkUse use)
{
    Port *near = drafted(data, port), *far = drafted(data, port->peer);
    near->use = far->use = (uint8_t)MAX(near->use, use);
}

static void review_idle_link(Survey *survey, DevicePort *port)
{
    if (hold_keeps_out(survey->hold, survey->lids, &survey->subnet->inventory, port))
        mark_link(survey, port, LINK_HELD);
    else if (device_port_is_trunk(port) && port->device != port->peer->device)
        g_ptr_array_add(survey->coming_up, port);
}

/* A link counts only if both of its ends are up. */
static void match_ends(Survey *survey, Port *ports, PortId id)
{
    Port *near = &ports[id], *far = &ports[near->peer];
    if (far->peer == NO_ID)
        near->peer = NO_ID;
    if (far->peer == NO_ID || far < near)
        return;
    near->mtu = far->mtu = MIN(near->mtu, far->mtu);
    if (near->rate.lanes != far->rate.lanes || near->rate.speed != far->rate.speed)
        near->rate = far->rate =
            link_rate_mbps(near->rate) < link_rate_mbps(far->rate) ? near->rate : far->rate;

    Device *device = survey->subnet->inventory.devices->pdata[near->node];
    if (MAX(near->state, far->state) != PORT_ACTIVE)
        review_idle_link(survey, &device->ports[near->number]);
    else if (near->guid == GUID_NONE && far->guid == GUID_NONE)
        survey->has_active_trunk = true;
}

static void draft_all(Survey *survey)
{
    const Inventory *inventory = &survey->subnet->inventory;
    survey->draft = snapshot_draft_new(inventory->devices->len, inventory->n_ports);
    for_each_device (device, inventory) {
        draft_node(survey, device);
        subnet_let_queries_in(survey->subnet);
    }
    for_each_device (device, inventory) {
        draft_ports(survey, device);
        subnet_let_queries_in(survey->subnet);
    }
    Port *ports = snapshot_draft_port(survey->draft, 0);
    for (PortId id = 0; id < inventory->n_ports; id++)
        if (ports[id].peer != NO_ID)
            match_ends(survey, ports, id);
}

static Snapshot *seal(Survey *survey)
{
    const Inventory *inventory = &survey->subnet->inventory;
    cables_mark(survey->hold->cables, inventory, mark_link, survey);
    subnet_let_queries_in(survey->subnet);
    return snapshot_seal(survey->draft, drafted_id(inventory->own_port));
}

Snapshot *survey_take(Subnet *subnet, Hold *hold, const LidMap *lids)
{
    g_autoptr(GPtrArray) coming_up = g_ptr_array_new();
    Survey survey = {subnet, hold, lids, .coming_up = coming_up};
    draft_all(&survey);
    /* What comes up under hold has been admitted, which is to be over when the command returns. */
    for (size_t i = 0; i < coming_up->len && survey.has_active_trunk; i++)
        cables_start_rest(hold->cables, coming_up->pdata[i],
                          SECONDS(subnet->config->link_hold_down), hold->is_on);
    subnet->inventory.changed = false;
    return seal(&survey);
}

Snapshot *survey_imagine(Subnet *subnet, Hold *hold, const LidMap *lids, const GPtrArray *admitted)
{
    g_autoptr(GPtrArray) coming_up = g_ptr_array_new();
    Survey survey = {subnet, hold, lids, .coming_up = coming_up};
    draft_all(&survey);
    for (size_t i = 0; i < admitted->len; i++) {
        const DevicePort *port = admitted->pdata[i];
        drafted(&survey, port)->use = drafted(&survey, port->peer)->use = LINK_IN_USE;
    }
    return seal(&survey);
}
