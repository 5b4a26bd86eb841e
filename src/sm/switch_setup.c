#include "sm/switch_setup.h"

#include <string.h>

/* Writing 0 to the change bit leaves it be; a 1 would erase news that we have not read. */
static void describe_switch(const SwitchSetup *setup, const Device *device, uint8_t *info)
{
    const Plan *plan = setup->rollout->plan;
    memcpy(info, device->switch_info, SMP_DATA_SIZE);
    put(info, SWITCH_PORT_STATE_CHANGE, 0);
    put(info, SWITCH_LFT_TOP, MIN(plan->routing->n_lids, plan->addresses->limit) - 1);
    put(info, SWITCH_LIFETIME, setup->rollout->subnet->config->packet_life_time);
    if (device_port_can(device->ports, CAN_MFT_TOP))
        put(info, SWITCH_MFT_TOP,
            LID_FIRST_MULTICAST - 1 +
                MIN(setup->n_multicast_blocks * MFT_BLOCK_SIZE, get16(info, SWITCH_MFT_CAPACITY)));
}

static bool prepare_set(const Request *request, uint8_t *mad)
{
    const SwitchSetup *setup = request->owner;
    const DevicePort *port = request->subject;
    if (!subnet_address(setup->rollout->subnet, port, mad, METHOD_SET, ATTR_SWITCH_INFO, 0))
        return false;
    describe_switch(setup, port->device, mad + SMP_DATA_AT);
    return true;
}

static void finish_set(const Request *request, const uint8_t *data, unsigned status)
{
    const SwitchSetup *setup = request->owner;
    Device *device = ((DevicePort *)request->subject)->device;
    uint8_t sent[SMP_DATA_SIZE];
    describe_switch(setup, device, sent);
    if (!data || get16(data, SWITCH_LFT_TOP) != get16(sent, SWITCH_LFT_TOP)) {
        rollout_switch_failed(setup->rollout, device, "its table's top",
                              data ? STATUS_BAD_VALUE : status);
        return;
    }
    memcpy(device->switch_info, sent, sizeof sent);
    device->is_suspect |= get8(data, SWITCH_PORT_STATE_CHANGE);
}

void switch_setup_write(SwitchSetup *setup, bool live_ones_too)
{
    static const RequestKind kind = {prepare_set, finish_set, false};
    for (size_t s = 0; s < setup->rollout->snap->n_switches; s++) {
        Device *device = rollout_switch(setup->rollout, s);
        if (!device || (device->was_live && !live_ones_too))
            continue;
        uint8_t wanted[SMP_DATA_SIZE];
        describe_switch(setup, device, wanted);
        put(wanted, SWITCH_PORT_STATE_CHANGE, get8(device->switch_info, SWITCH_PORT_STATE_CHANGE));
        if (memcmp(wanted, device->switch_info, sizeof wanted) != 0)
            subnet_ask(setup->rollout->subnet, &kind, setup, device->ports, 0);
    }
}
