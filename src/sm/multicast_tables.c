#include "sm/multicast_tables.h"

#include <string.h>

static const uint8_t no_ports[SMP_DATA_SIZE];

static size_t positions_of(const Device *device)
{
    return device->n_ports / MFT_PORTS_PER_MASK + 1U;
}

static size_t blocks_of(const Device *device)
{
    size_t capacity = get16(device->switch_info, SWITCH_MFT_CAPACITY);
    return (MIN(capacity, LID_PERMISSIVE - LID_FIRST_MULTICAST) + MFT_BLOCK_SIZE - 1) /
           MFT_BLOCK_SIZE;
}

/* NULL if it is not known. */
static const uint8_t *installed(const Device *device, size_t block, size_t position)
{
    size_t at = block * positions_of(device) + position;
    return device->multicast && at < device->multicast->len ? device->multicast->pdata[at] : NULL;
}

static void free_masks(void *masks)
{
    if (masks != no_ports)
        g_free(masks);
}

static bool is_empty(const uint8_t *masks)
{
    return memcmp(masks, no_ports, sizeof no_ports) == 0;
}

static void set_installed(Device *device, size_t block, size_t position, const uint8_t *masks)
{
    guint at = (guint)(block * positions_of(device) + position);
    if (!device->multicast)
        device->multicast = g_ptr_array_new_with_free_func(free_masks);
    g_ptr_array_set_size(device->multicast, (gint)MAX(device->multicast->len, at + 1));
    free_masks(device->multicast->pdata[at]);
    device->multicast->pdata[at] =
        is_empty(masks) ? (void *)no_ports : g_memdup2(masks, SMP_DATA_SIZE);
}

static uint8_t *wanted(const MulticastTables *tables, size_t s, size_t position)
{
    return tables->wanted + (s * tables->n_positions + position) * SMP_DATA_SIZE;
}

/* What this step would have the switch hold. */
static void compose(const MulticastTables *tables, const Device *device, size_t position,
                    uint8_t *masks)
{
    const uint8_t *now = installed(device, tables->block, position);
    memcpy(masks, wanted(tables, device->node, position), SMP_DATA_SIZE);
    for (size_t i = 0; i < SMP_DATA_SIZE && !tables->is_adding; i++)
        masks[i] &= now ? now[i] : 0;
}

static bool prepare_set(const Request *request, uint8_t *mad)
{
    const MulticastTables *tables = request->owner;
    const DevicePort *port = request->subject;
    uint32_t modifier = request->index << MFT_POSITION_SHIFT | (uint32_t)tables->block;
    if (!subnet_address(tables->rollout->subnet, port, mad, METHOD_SET, ATTR_MFT, modifier))
        return false;
    compose(tables, port->device, request->index, mad + SMP_DATA_AT);
    return true;
}

static void finish_set(const Request *request, const uint8_t *data, unsigned status)
{
    const MulticastTables *tables = request->owner;
    Device *device = ((DevicePort *)request->subject)->device;
    if (!data && !tables->carries_on)
        rollout_switch_failed(tables->rollout, device, "its multicast table", status);
    if (!data)
        return;
    uint8_t sent[SMP_DATA_SIZE];
    compose(tables, device, request->index, sent);
    set_installed(device, tables->block, request->index, sent);
    device->n_multicast_unanswered--;
}

/* A block that we never wrote matters on a switch that we found live, where another manager's trees
 * may be in it, and on one that a tree of ours is about to enter. */
static bool must_be_cleared(const MulticastTables *tables, const Device *device)
{
    if (device->may_hold_stray_trees && (tables->block < multicast_blocks_in_use(tables->groups) ||
                                         !device_port_can(device->ports, CAN_MFT_TOP)))
        return true;
    for (size_t position = 0; position < positions_of(device); position++)
        if (!is_empty(wanted(tables, device->node, position)))
            return true;
    return false;
}

static void write_switch(MulticastTables *tables, Device *device)
{
    static const RequestKind kind = {prepare_set, finish_set, false};
    for (uint32_t position = 0; position < positions_of(device); position++) {
        const uint8_t *now = installed(device, tables->block, position);
        uint8_t masks[SMP_DATA_SIZE];
        compose(tables, device, position, masks);
        if (now ? memcmp(now, masks, sizeof masks) == 0 : !must_be_cleared(tables, device))
            continue;
        device->n_multicast_unanswered++;
        subnet_ask(tables->rollout->subnet, &kind, tables, device->ports, position);
    }
}

static void plan_block(MulticastTables *tables)
{
    const Plan *plan = tables->rollout->plan;
    size_t n_switches = plan->snap->n_switches;
    g_autofree PortMask *ports = g_new(PortMask, n_switches + 1);
    memset(tables->wanted, 0, n_switches * tables->n_positions * SMP_DATA_SIZE);
    for (unsigned lane = 0; lane < MFT_BLOCK_SIZE; lane++) {
        size_t number = tables->block * MFT_BLOCK_SIZE + lane;
        if (!groups_at(tables->groups, number))
            continue;
        groups_tree(tables->groups, number, plan, ports);
        for (size_t s = 0; s < n_switches; s++)
            for (size_t position = 0; position < tables->n_positions; position++)
                if (ports[s].masks[position])
                    put(wanted(tables, s, position), WORD_AT(lane), ports[s].masks[position]);
    }
}

void multicast_tables_begin(MulticastTables *tables, Rollout *rollout, Groups *groups,
                            bool every_block)
{
    multicast_tables_clear(tables);
    *tables = (MulticastTables){rollout,
                                groups,
                                every_block,
                                .block = SIZE_MAX,
                                .n_blocks = multicast_blocks_in_use(groups),
                                .is_adding = true};
    for (size_t s = 0; s < rollout->snap->n_switches; s++) {
        Device *device = rollout->devices[s];
        if (device->n_multicast_unanswered)
            device_forget_multicast(device);
        tables->n_positions = MAX(tables->n_positions, positions_of(device));
        if (every_block && device->may_hold_stray_trees &&
            !device_port_can(device->ports, CAN_MFT_TOP))
            tables->n_blocks = MAX(tables->n_blocks, blocks_of(device));
    }
    tables->wanted = g_malloc(rollout->snap->n_switches * tables->n_positions * SMP_DATA_SIZE + 1);
}

void multicast_tables_clear(MulticastTables *tables)
{
    g_clear_pointer(&tables->wanted, g_free);
}

bool multicast_tables_step(MulticastTables *tables)
{
    if (tables->is_adding) {
        do
            tables->block++;
        while (tables->block < tables->n_blocks &&
               !groups_take_change(tables->groups, tables->block) && !tables->every_block);
        if (tables->block >= tables->n_blocks)
            return false;
        plan_block(tables);
    }
    tables->is_adding = !tables->is_adding;
    for (size_t s = 0; s < tables->rollout->snap->n_switches; s++) {
        Device *device = rollout_switch(tables->rollout, s);
        if (device && tables->block < blocks_of(device))
            write_switch(tables, device);
    }
    return true;
}
