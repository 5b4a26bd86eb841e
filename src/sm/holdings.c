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
    size_t at = block * mft_positions(device->n_ports) + (modifier >> MFT_POSITION_SHIFT);
    const uint8_t *masks =
        device->multicast && at < device->multicast->len ? device->multicast->pdata[at] : NULL;
    return !masks || copy(out, masks, SMP_DATA_SIZE);
}

/* Lane tables that the manager leaves alone are never read. Diagnostics insist on a record, so they
 * show as zeros. */
static bool read_lane_map(const Plan *plan, const DevicePort *port, uint32_t way_in, uint8_t *out)
{
    bool is_on_switch = device_is_switch(port->device);
    if (way_in > (is_on_switch ? port->device->n_ports : 0))
        return false;
    lane_tables_map(plan, is_on_switch ? &port->device->ports[way_in] : port, port, out);
    return true;
}

static bool read_arbitration(const Plan *plan, const DevicePort *port, uint32_t block, uint8_t *out)
{
    enum { FIRST_BLOCK = 1, LAST_BLOCK = 4 };
    if (block < FIRST_BLOCK || block > LAST_BLOCK)
        return false;
    lane_tables_arbitration(plan, port, block, out);
    return true;
}

bool holdings_read(void *data, const Plan *plan, const Port *planned, unsigned attribute,
                   uint32_t index, uint8_t *out)
{
    const Manager *manager = data;
    if (attribute == ATTR_SM_INFO)
        return sm_info_last_seen(&manager->election, planned->guid, out);

    /* A running discovery may have dropped or replaced the device since the plan was made. */
    const Node *node = port_node(plan->snap, planned);
    Device *device = inventory_find(&manager->subnet.inventory, node->guid);
    if (!device || device->type != node->type || device->n_ports != node->n_ports)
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
        return read_lane_map(plan, port, index, out);
    case ATTR_VL_ARBITRATION:
        return read_arbitration(plan, port, index, out);
    default:
        return false;
    }
}
