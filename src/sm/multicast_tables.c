#include "sm/multicast_tables.h"

#include <string.h>

static const uint8_t no_ports[SMP_DATA_SIZE];

/* The trees change while it is under way, so it has a copy. */
typedef struct {
    uint32_t modifier;
    uint8_t masks[SMP_DATA_SIZE];
} Write;

static uint32_t modifier_of(size_t block, size_t position)
{
    return (uint32_t)(position << MFT_POSITION_SHIFT | block);
}

static size_t block_of(uint32_t modifier)
{
    return modifier & ((1U << MFT_POSITION_SHIFT) - 1);
}

static size_t blocks_holding(size_t n_mlids)
{
    return (MIN(n_mlids, MOST_TREES) + MFT_BLOCK_SIZE - 1) / MFT_BLOCK_SIZE;
}

static size_t capacity_of(const Device *device)
{
    return blocks_holding(get16(device->switch_info, SWITCH_MFT_CAPACITY));
}

/* NULL if it is not known. */
static const uint8_t *installed(const Device *device, size_t block, size_t position)
{
    size_t at = block * mft_positions(device->n_ports) + position;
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

static void set_installed(Device *device, uint32_t modifier, const uint8_t *masks)
{
    guint at = (guint)(block_of(modifier) * mft_positions(device->n_ports)) +
               (modifier >> MFT_POSITION_SHIFT);
    if (!device->multicast)
        device->multicast = g_ptr_array_new_with_free_func(free_masks);
    g_ptr_array_set_size(device->multicast, (gint)MAX(device->multicast->len, at + 1));
    free_masks(device->multicast->pdata[at]);
    device->multicast->pdata[at] =
        is_empty(masks) ? (void *)no_ports : g_memdup2(masks, SMP_DATA_SIZE);
}

static bool is_marked(const Device *device, size_t block, size_t lane, unsigned number)
{
    const uint8_t *masks = installed(device, block, number / MFT_PORTS_PER_MASK);
    return get16(masks, WORD_AT((unsigned)lane)) >> number % MFT_PORTS_PER_MASK & 1;
}

/* A tree that ends at a switch and delivers nothing there is a way in for a sender. */
static void inherit_tree(const MulticastTables *tables, const Device *device, size_t block,
                         size_t lane)
{
    const Snapshot *snap = tables->rollout->snap;
    const Port *port_0 = rollout_planned_port(tables->rollout, device->ports);
    size_t number = block * MFT_BLOCK_SIZE + lane, n_marked = 0;
    for (const Port *port = port_0; port <= port_0 + device->n_ports; port++) {
        if (!is_marked(device, block, lane, port->number))
            continue;
        const Port *end = port == port_0 ? port : port_peer(snap, port);
        if (end && end->guid != GUID_NONE && end->live)
            groups_inherit(tables->groups, number, end, true);
        n_marked += port_is_trunk(snap, port) ? 1 : 2;
    }
    if (n_marked == 1)
        groups_inherit(tables->groups, number, port_0, false);
}

/* Once every position has been read. A mark on a port that does not exist betrays rubbish. */
static void inherit_block(const MulticastTables *tables, const Device *device, size_t block)
{
    size_t n_positions = mft_positions(device->n_ports), n_used = 0;
    for (size_t position = 0; position < n_positions; position++) {
        if (!installed(device, block, position))
            return;
        n_used += installed(device, block, position) != no_ports;
    }
    const uint8_t *last = installed(device, block, n_positions - 1);
    for (unsigned lane = 0; lane < MFT_BLOCK_SIZE; lane++)
        if (get16(last, WORD_AT(lane)) >> device->n_ports % MFT_PORTS_PER_MASK > 1)
            return;
    for (size_t lane = 0; n_used && lane < MFT_BLOCK_SIZE; lane++)
        inherit_tree(tables, device, block, lane);
}

static bool prepare_read(const Request *request, uint8_t *mad)
{
    const MulticastTables *tables = request->owner;
    return subnet_address(tables->rollout->subnet, request->subject, mad, METHOD_GET, ATTR_MFT,
                          request->index);
}

/* What a switch refuses to show is simply written. */
static void finish_read(const Request *request, const uint8_t *data, unsigned status)
{
    const MulticastTables *tables = request->owner;
    Device *device = ((DevicePort *)request->subject)->device;
    if (status == STATUS_SILENCE)
        rollout_switch_failed(tables->rollout, device, "its multicast table", status);
    if (!data)
        return;
    set_installed(device, request->index, data);
    inherit_block(tables, device, block_of(request->index));
}

/* The blocks that the switch forwards by, or will once we have set its top, or that we wrote. */
static size_t blocks_in_force(const MulticastTables *tables, const Device *device)
{
    size_t top = MAX(get16(device->switch_info, SWITCH_MFT_TOP), LID_FIRST_MULTICAST - 1);
    size_t n_blocks = MAX(tables->n_blocks, blocks_holding(top + 1 - LID_FIRST_MULTICAST));
    if (device->multicast)
        n_blocks = MAX(n_blocks, (device->multicast->len - 1) / mft_positions(device->n_ports) + 1);
    bool is_unbounded =
        device->may_hold_stray_trees && !device_port_can(device->ports, CAN_MFT_TOP);
    return is_unbounded ? capacity_of(device) : MIN(n_blocks, capacity_of(device));
}

static void read_switch(MulticastTables *tables, Device *device)
{
    static const RequestKind kind = {prepare_read, finish_read, false};
    size_t n_blocks = device->may_hold_stray_trees ? blocks_in_force(tables, device) : 0;
    for (size_t block = 0; block < n_blocks; block++)
        for (size_t position = 0; position < mft_positions(device->n_ports); position++)
            if (!installed(device, block, position))
                subnet_ask(tables->rollout->subnet, &kind, tables, device->ports,
                           modifier_of(block, position));
}

static const Write *write_of(const Request *request)
{
    return &g_array_index(((const MulticastTables *)request->owner)->writes, Write, request->index);
}

static bool prepare_set(const Request *request, uint8_t *mad)
{
    const MulticastTables *tables = request->owner;
    if (!subnet_address(tables->rollout->subnet, request->subject, mad, METHOD_SET, ATTR_MFT,
                        write_of(request)->modifier))
        return false;
    memcpy(mad + SMP_DATA_AT, write_of(request)->masks, SMP_DATA_SIZE);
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
    set_installed(device, write_of(request)->modifier, write_of(request)->masks);
    device->n_multicast_unanswered--;
}

static void write_block(MulticastTables *tables, Device *device, size_t block)
{
    static const RequestKind kind = {prepare_set, finish_set, false};
    const MulticastTrees *trees = groups_trees(tables->groups);
    for (size_t position = 0; position < mft_positions(device->n_ports); position++) {
        const uint8_t *now = installed(device, block, position);
        const uint8_t *masks = multicast_trees_block(trees, block, device->node, position);
        /* What we neither read nor wrote matters on a switch that we found live, where another
         * manager's trees may be in it, and on one that a tree of ours enters. */
        if (!masks && (now ? now == no_ports : !device->may_hold_stray_trees))
            continue;
        Write write = {modifier_of(block, position), {0}};
        memcpy(write.masks, masks ? masks : no_ports, SMP_DATA_SIZE);
        for (size_t i = 0; i < SMP_DATA_SIZE && tables->next == MULTICAST_CUTTING; i++)
            write.masks[i] &= now ? now[i] : 0;
        /* A switch that carries nothing yet can close no loop, so one write will do. */
        if (now ? memcmp(now, write.masks, SMP_DATA_SIZE) == 0
                : tables->next == MULTICAST_CUTTING && !device->was_live)
            continue;
        device->n_multicast_unanswered++;
        g_array_append_val(tables->writes, write);
        subnet_ask(tables->rollout->subnet, &kind, tables, device->ports, tables->writes->len - 1);
    }
}

static void write_switch(MulticastTables *tables, Device *device, const GArray *changed)
{
    size_t n_blocks = blocks_in_force(tables, device);
    for (size_t block = 0; tables->every_block && block < n_blocks; block++)
        write_block(tables, device, block);
    for (size_t i = 0; !tables->every_block && i < changed->len; i++)
        if (g_array_index(changed, size_t, i) < n_blocks)
            write_block(tables, device, g_array_index(changed, size_t, i));
}

void multicast_tables_begin(MulticastTables *tables, Rollout *rollout, Groups *groups,
                            bool every_block)
{
    multicast_tables_clear(tables);
    /* Trees within one spanning tree make no loop, however old and new ones mix. */
    *tables = (MulticastTables){rollout, groups, every_block,
                                .next = every_block ? MULTICAST_READING : MULTICAST_ADDING,
                                .writes = g_array_new(FALSE, FALSE, sizeof(Write))};
    for (size_t s = 0; s < rollout->snap->n_switches; s++)
        if (rollout->devices[s]->n_multicast_unanswered)
            device_forget_multicast(rollout->devices[s]);
}

void multicast_tables_clear(MulticastTables *tables)
{
    g_clear_pointer(&tables->writes, g_array_unref);
}

bool multicast_tables_step(MulticastTables *tables)
{
    if (tables->next == MULTICAST_DONE)
        return false;
    tables->n_blocks = multicast_blocks_in_use(tables->groups);
    g_array_set_size(tables->writes, 0);
    g_autoptr(GArray) changed = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t block = 0; tables->next == MULTICAST_ADDING && block < tables->n_blocks; block++)
        if (multicast_trees_take_change(groups_trees(tables->groups), block))
            g_array_append_val(changed, block);

    for (size_t s = 0; s < tables->rollout->snap->n_switches; s++) {
        Device *device = rollout_switch(tables->rollout, s);
        if (device && tables->next == MULTICAST_READING)
            read_switch(tables, device);
        else if (device)
            write_switch(tables, device, changed);
    }
    tables->next++;
    return true;
}

void multicast_ask_to_rejoin(Rollout *rollout, Groups *groups)
{
    g_autoptr(GArray) guids = groups_take_misinformed(groups);
    for (size_t i = 0; i < guids->len; i++) {
        DevicePort *port =
            inventory_find_end_port(&rollout->subnet->inventory, g_array_index(guids, Guid, i));
        if (port)
            port->has_reregistered = false;
    }
}
