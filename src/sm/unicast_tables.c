#include "sm/unicast_tables.h"

#include <string.h>

#define WHAT "its forwarding table"

static void set_doubtful(InstalledTable *table, size_t block, bool doubtful)
{
    uint64_t bit = UINT64_C(1) << block % 64;
    table->doubtful[block / 64] = (table->doubtful[block / 64] & ~bit) | (doubtful ? bit : 0);
}

static uint8_t *block_of(const InstalledTable *table, size_t block)
{
    return table->entries + block * LFT_BLOCK_SIZE;
}

static void lengthen(InstalledTable *table, uint32_t length)
{
    if (length <= table->length)
        return;
    table->entries = g_realloc(table->entries, length);
    for (size_t block = table->length / LFT_BLOCK_SIZE; block < length / LFT_BLOCK_SIZE; block++)
        set_doubtful(table, block, true);
    table->length = length;
}

/* Moves next_block to the next doubtful one, and returns whether there is one. */
static bool seek_doubtful(InstalledTable *table)
{
    while (table->next_block * LFT_BLOCK_SIZE < table->length) {
        uint64_t rest = table->doubtful[table->next_block / 64] >> table->next_block % 64;
        if (rest & 1)
            return true;
        table->next_block = rest ? table->next_block + 1 : (table->next_block | 63) + 1;
    }
    return false;
}

/* Each answer queues the next block, so that millions of requests never exist at once. */
static void ask_for_next(Rollout *rollout, const RequestKind *kind, Device *device)
{
    if (seek_doubtful(&device->unicast))
        subnet_ask(rollout->subnet, kind, rollout, device->ports, device->unicast.next_block++);
}

static void start_chains(Rollout *rollout, const RequestKind *kind, Device *device)
{
    device->unicast.next_block = 0;
    for (size_t i = 0; i < rollout->subnet->config->max_wire_smps_per_device; i++)
        ask_for_next(rollout, kind, device);
}

/* A switch that has lost its path since the sweep began would otherwise be passed over in silence.
 */
static bool prepare_block(Rollout *rollout, DevicePort *port, uint8_t *mad, unsigned method,
                          uint32_t block)
{
    if (subnet_address(rollout->subnet, port, mad, method, ATTR_LFT, block))
        return true;
    rollout->had_setback = rollout->subnet->batch.cancelled = true;
    return false;
}

static bool prepare_read(const Request *request, uint8_t *mad)
{
    return prepare_block(request->owner, request->subject, mad, METHOD_GET, request->index);
}

static void finish_read(const Request *request, const uint8_t *data, unsigned status)
{
    Device *device = ((DevicePort *)request->subject)->device;
    if (!data) {
        rollout_switch_failed(request->owner, device, WHAT, status);
        return;
    }
    memcpy(block_of(&device->unicast, request->index), data, LFT_BLOCK_SIZE);
    set_doubtful(&device->unicast, request->index, false);
    ask_for_next(request->owner, request->kind, device);
}

static void learn_table(Rollout *rollout, Device *device, bool is_live)
{
    static const RequestKind kind = {prepare_read, finish_read, false};
    InstalledTable *table = &device->unicast;
    if (device->was_live && !is_live)
        device_forget_tables(device); /* with all its links down it may have rebooted */
    device->was_live = is_live;
    device->may_hold_stray_trees &= is_live;

    uint32_t top = get16(device->switch_info, SWITCH_LFT_TOP);
    uint32_t capacity = MIN(get16(device->switch_info, SWITCH_LFT_CAPACITY), LID_FIRST_MULTICAST);
    table->next_block = 0;
    if (is_live) {
        lengthen(table, top && top < capacity ? (top | (LFT_BLOCK_SIZE - 1)) + 1 : 0);
        start_chains(rollout, &kind, device);
    } else if (seek_doubtful(table)) {
        table->length = table->next_block * LFT_BLOCK_SIZE;
    }
}

void unicast_tables_read(Rollout *rollout)
{
    for (size_t s = 0; s < rollout->snap->n_switches; s++)
        if (rollout_switch(rollout, s))
            learn_table(rollout, rollout->devices[s],
                        node_port(rollout->snap, &rollout->snap->nodes[s], 0)->live);
}

OldTable *unicast_tables_installed(const Rollout *rollout)
{
    OldTable *tables = g_new0(OldTable, rollout->snap->n_switches + 1);
    for (size_t s = 0; s < rollout->snap->n_switches; s++) {
        const Device *device = rollout_switch(rollout, s);
        if (device)
            tables[s] = (OldTable){device->unicast.entries, device->unicast.length};
    }
    return tables;
}

/* Only the answer proves a write. What a switch shows above its top, or for LIDs that it is to
 * drop, is its own affair. */
static bool confirm_block(Rollout *rollout, Device *device, uint32_t block, const uint8_t *sent,
                          const uint8_t *answer, unsigned status)
{
    bool is_taken = answer != NULL;
    uint32_t top = get16(device->switch_info, SWITCH_LFT_TOP), first = block * LFT_BLOCK_SIZE;
    if (is_taken && memcmp(sent, answer, LFT_BLOCK_SIZE) != 0)
        for (size_t lane = 0; lane < LFT_BLOCK_SIZE && first + lane <= top; lane++)
            is_taken &= sent[lane] == answer[lane] || sent[lane] == LFT_DROP;
    if (!is_taken) {
        rollout_switch_failed(rollout, device, WHAT, answer ? STATUS_BAD_VALUE : status);
        return false;
    }
    memcpy(block_of(&device->unicast, block), sent, LFT_BLOCK_SIZE);
    set_doubtful(&device->unicast, block, false);
    return true;
}

static const uint8_t *planned_block(const Request *request)
{
    const Rollout *rollout = request->owner;
    NodeId s = ((const DevicePort *)request->subject)->device->node;
    return routing_row(rollout->plan->routing, s) + request->index * LFT_BLOCK_SIZE;
}

static bool prepare_whole(const Request *request, uint8_t *mad)
{
    if (!prepare_block(request->owner, request->subject, mad, METHOD_SET, request->index))
        return false;
    memcpy(mad + SMP_DATA_AT, planned_block(request), LFT_BLOCK_SIZE);
    return true;
}

static void finish_whole(const Request *request, const uint8_t *data, unsigned status)
{
    Device *device = ((DevicePort *)request->subject)->device;
    if (confirm_block(request->owner, device, request->index, planned_block(request), data, status))
        ask_for_next(request->owner, request->kind, device);
}

void unicast_tables_extend(Rollout *rollout)
{
    static const RequestKind kind = {prepare_whole, finish_whole, false};
    for (size_t s = 0; s < rollout->snap->n_switches; s++) {
        Device *device = rollout_switch(rollout, s);
        if (device && device->unicast.length < rollout->plan->routing->n_lids) {
            lengthen(&device->unicast, rollout->plan->routing->n_lids);
            start_chains(rollout, &kind, device);
        }
    }
}

static const BlockWrite *compose(const Request *request, uint8_t *block)
{
    const Waves *waves = request->owner;
    const BlockWrite *write = &g_array_index(waves->writes, BlockWrite, request->index);
    memcpy(block, block_of(&waves->rollout->devices[write->at]->unicast, write->block),
           LFT_BLOCK_SIZE);
    block_write_apply(write, waves->rollout->plan, block);
    return write;
}

static bool prepare_change(const Request *request, uint8_t *mad)
{
    const Waves *waves = request->owner;
    DevicePort *port = request->subject;
    uint32_t block = g_array_index(waves->writes, BlockWrite, request->index).block;
    if (!prepare_block(waves->rollout, port, mad, METHOD_SET, block))
        return false;
    compose(request, mad + SMP_DATA_AT);
    set_doubtful(&port->device->unicast, block, true);
    return true;
}

static void finish_change(const Request *request, const uint8_t *data, unsigned status)
{
    const Waves *waves = request->owner;
    uint8_t sent[LFT_BLOCK_SIZE];
    const BlockWrite *write = compose(request, sent);
    confirm_block(waves->rollout, waves->rollout->devices[write->at], write->block, sent, data,
                  status);
}

bool unicast_tables_send_wave(Waves *waves)
{
    static const RequestKind kind = {prepare_change, finish_change, false};
    const BlockWrite *writes = (const BlockWrite *)waves->writes->data;
    size_t first = waves->n_sent;
    for (; waves->n_sent < waves->writes->len && writes[waves->n_sent].wave == writes[first].wave;
         waves->n_sent++)
        subnet_ask(waves->rollout->subnet, &kind, waves,
                   waves->rollout->devices[writes[waves->n_sent].at]->ports,
                   (uint32_t)waves->n_sent);
    return waves->n_sent > first;
}
