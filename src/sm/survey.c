#include "sm/survey.h"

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
    port->runs_manager = device_port_can(end_port, CAN_MANAGE_SUBNET);
    port->highest_rate_code = rate_code_highest_known(port_info_capabilities_2(end_port->info));
}

static void draft_port(const Survey *survey, const DevicePort *source)
{
    Port *port = drafted(survey, source);
    port->state = (uint8_t)device_port_state(source);
    port->rate = link_rate_active(source->info, device_port_capabilities(source));
    port->mtu = mtu_in(source->info, PORT_MTU_CAPACITY);
    if (port->state > PORT_INIT && source->number != 0)
        port->mtu = MIN(port->mtu, mtu_in(source->info, PORT_NEIGHBOR_MTU));
}

static void draft_device(Survey *survey, Device *device)
{
    Node node = {.guid = device->guid,
                 .type = device->type,
                 .n_ports = device->n_ports,
                 .lft_capacity = get16(device->switch_info, SWITCH_LFT_CAPACITY),
                 .mft_capacity = get16(device->switch_info, SWITCH_MFT_CAPACITY),
                 .description = device->description ? device->description : ""};
    device->drafted_as = snapshot_draft_add(survey->draft, &node);
    if (device_is_switch(device)) {
        draft_port(survey, device->ports);
        draft_end_port(survey, device->ports, device_is_live(device));
    }
    for_each_device_port (port, device) {
        bool is_present = port->peer || port == survey->subnet->inventory.own_port;
        if (device_is_switch(device) || is_present)
            draft_port(survey, port);
        if (!device_is_switch(device) && is_present)
            draft_end_port(survey, port, device_port_state(port) == PORT_ACTIVE);
    }
}

static bool is_ready(const Survey *survey, const DevicePort *port)
{
    return drafted(survey, port)->state >= PORT_INIT &&
           (!device_is_switch(port->device) || port->device->ports[0].is_read);
}

static void mark_link(void *data, const DevicePort *port, LinkUse use)
{
    Port *near = drafted(data, port), *far = drafted(data, port->peer);
    near->use = far->use = (uint8_t)MAX(near->use, use);
}

static void draft_link(Survey *survey, DevicePort *port)
{
    if (!is_ready(survey, port) || !is_ready(survey, port->peer))
        return;
    Port *near = drafted(survey, port), *far = drafted(survey, port->peer);
    near->peer = drafted_id(port->peer);
    far->peer = drafted_id(port);
    near->mtu = far->mtu = MIN(near->mtu, far->mtu);
    near->rate = far->rate =
        link_rate_mbps(near->rate) < link_rate_mbps(far->rate) ? near->rate : far->rate;

    if (MAX(near->state, far->state) == PORT_ACTIVE)
        survey->has_active_trunk |= device_port_is_trunk(port);
    else if (hold_keeps_out(survey->hold, survey->lids, &survey->subnet->inventory, port))
        mark_link(survey, port, LINK_HELD);
    else if (device_port_is_trunk(port) && port->device != port->peer->device)
        g_ptr_array_add(survey->coming_up, port);
}

static void draft_all(Survey *survey)
{
    const Inventory *inventory = &survey->subnet->inventory;
    survey->draft = snapshot_draft_new(inventory->devices->len, inventory->n_ports);
    for_each_device (device, inventory)
        draft_device(survey, device);
    for_each_device (device, inventory) {
        for_each_device_port (port, device) {
            if (port->peer && drafted(survey, port)->peer == NO_ID)
                draft_link(survey, port);
        }
    }
}

static Snapshot *seal(Survey *survey)
{
    const Inventory *inventory = &survey->subnet->inventory;
    cables_mark(survey->hold->cables, inventory, mark_link, survey);
    return snapshot_seal(survey->draft, drafted_id(inventory->own_port));
}

Snapshot *survey_take(Subnet *subnet, Hold *hold, const LidMap *lids)
{
    g_autoptr(GPtrArray) coming_up = g_ptr_array_new();
    Survey survey = {subnet, hold, lids, .coming_up = coming_up};
    draft_all(&survey);
    for (size_t i = 0; i < coming_up->len && survey.has_active_trunk; i++)
        cables_start_rest(hold->cables, coming_up->pdata[i],
                          SECONDS(subnet->config->link_hold_down));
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
