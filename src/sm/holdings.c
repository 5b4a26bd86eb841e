#include "sm/holdings.h"

#include <string.h>

#include "sm/lane_tables.h"
#include "sm/manager.h"
#include "sm/multicast_tables.h"
#include "sm/partition_keys.h"

static bool copy(uint8_t *out, const void *bytes, size_t size)
{
    memcpy(out, bytes, size);
    return true;
}

static bool read_node_info(const DevicePort *port, uint8_t *out)
{
    copy(out, port->device->node_info, NODE_INFO_SIZE);
    put(out, NODE_PORT_GUID, port->guid);
    put(out, NODE_ENTRY_PORT, port->number);
    return true;
}

static bool read_unicast(const Device *device, uint32_t block, uint8_t *out)
{
    const InstalledTable *table = &device->unicast;
    uint32_t first = block * LFT_BLOCK_SIZE;
    return first < table->length && first <= get16(device->switch_info, SWITCH_LFT_TOP) &&
           !(table->doubtful[block / 64] >> block % 64 & 1) &&
           copy(out, table->entries + first, LFT_BLOCK_SIZE);
}

/* A block that was never written is in no tree. */
static bool read_multicast(const Manager *manager, const Device *device, uint32_t modifier,
                           uint8_t *out)
{
    uint32_t block = modifier & ((1U << MFT_POSITION_SHIFT) - 1);
    if (block >= multicast_blocks_in_use(manager->registry->groups))
        return false;
    size_t at =
        block * (device->n_ports / MFT_PORTS_PER_MASK + 1U) + (modifier >> MFT_POSITION_SHIFT);
    const uint8_t *masks =
        device->multicast && at < device->multicast->len ? device->multicast->pdata[at] : NULL;
    return !masks || copy(out, masks, SMP_DATA_SIZE);
}

bool holdings_read(void *data, const Plan *plan, const Port *planned, unsigned attribute,
                   uint32_t index, uint8_t *out)
{
    const Manager *manager = data;
    if (attribute == ATTR_SM_INFO)
        return sm_info_last_seen(&manager->election, planned->guid, out);

    /* A running discovery may have dropped or replaced the device since the plan was made. */
    Device *device =
        inventory_find(&manager->subnet.inventory, port_node(plan->snap, planned)->guid);
    if (!device || planned->number > device->n_ports)
        return false;
    DevicePort *port = &device->ports[planned->number];
    switch (attribute) {
    case ATTR_NODE_INFO:
        return read_node_info(port, out);
    case ATTR_NODE_DESCRIPTION:
        return copy(out, device->raw_description, SMP_DATA_SIZE);
    case ATTR_PORT_INFO:
        return port->is_read && copy(out, port->info, SMP_DATA_SIZE);
    case ATTR_SWITCH_INFO:
        return copy(out, device->switch_info, SMP_DATA_SIZE);
    case ATTR_LFT:
        return read_unicast(device, index, out);
    case ATTR_MFT:
        return read_multicast(manager, device, index, out);
    case ATTR_PKEY_TABLE:
        return partition_keys_block(port, index, out);
    case ATTR_SL2VL:
        if (!device_is_switch(device))
            return index == 0 && lane_tables_map(plan, port, port, out);
        return index <= device->n_ports && lane_tables_map(plan, &device->ports[index], port, out);
    case ATTR_VL_ARBITRATION:
        return lane_tables_arbitration(plan, port, index, out);
    default:
        return false;
    }
}
