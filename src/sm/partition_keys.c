#include "sm/partition_keys.h"

#include <string.h>

#define WHAT "its partition keys"

static void ask_for_block(Rollout *rollout, DevicePort *port, uint32_t block);

static bool prepare_write(const Request *request, uint8_t *mad)
{
    const Rollout *rollout = request->owner;
    const DevicePort *port = request->subject;
    if (!subnet_address(rollout->subnet, port, mad, METHOD_SET, ATTR_PKEY_TABLE, request->index))
        return false;
    memcpy(mad + SMP_DATA_AT, g_hash_table_lookup(rollout->key_blocks, port), SMP_DATA_SIZE);
    return true;
}

static void finish_write(const Request *request, const uint8_t *data, unsigned status)
{
    DevicePort *port = request->subject;
    port->has_default_key = data != NULL;
    if (!data)
        rollout_port_failed(request->owner, port, WHAT, status);
}

static bool prepare_read(const Request *request, uint8_t *mad)
{
    const Rollout *rollout = request->owner;
    return subnet_address(rollout->subnet, request->subject, mad, METHOD_GET, ATTR_PKEY_TABLE,
                          request->index);
}

/* n_slots if there is none. */
static unsigned slot_with(const uint8_t *block, unsigned n_slots, uint16_t mask, uint16_t key)
{
    unsigned slot = 0;
    while (slot < n_slots && (get16(block, WORD_AT(slot)) & mask) != key)
        slot++;
    return slot;
}

/* A live host stays a limited member if it is one, since its switch may be enforcing that. */
static bool may_stay_limited(const Rollout *rollout, const DevicePort *port)
{
    return port != rollout->subnet->inventory.own_port && port->number != 0 &&
           device_port_state(port) == PORT_ACTIVE;
}

static void finish_read(const Request *request, const uint8_t *data, unsigned status)
{
    static const RequestKind write = {prepare_write, finish_write, false};
    Rollout *rollout = request->owner;
    DevicePort *port = request->subject;
    if (!data) {
        rollout_port_failed(rollout, port, WHAT, status);
        return;
    }
    unsigned n_left = MAX(port->device->pkey_capacity, 1U) - request->index * PKEY_BLOCK_SIZE;
    unsigned n_slots = MIN(n_left, PKEY_BLOCK_SIZE);
    unsigned slot = slot_with(data, n_slots, UINT16_MAX, PKEY_BASE);
    port->has_default_key = slot_with(data, n_slots, UINT16_MAX, PKEY_DEFAULT) < n_slots ||
                            (slot < n_slots && may_stay_limited(rollout, port));
    if (port->has_default_key)
        return;

    if (slot == n_slots)
        slot = slot_with(data, n_slots, PKEY_BASE, 0);
    if (slot < n_slots) {
        uint8_t *block = g_memdup2(data, SMP_DATA_SIZE);
        put(block, WORD_AT(slot), PKEY_DEFAULT);
        g_hash_table_insert(rollout->key_blocks, port, block);
        subnet_ask(rollout->subnet, &write, rollout, port, request->index);
    } else if (n_left > n_slots) {
        ask_for_block(rollout, port, request->index + 1);
    } else {
        rollout_port_failed(rollout, port, "a key, as its table is full,", STATUS_BAD_VALUE);
    }
}

static void ask_for_block(Rollout *rollout, DevicePort *port, uint32_t block)
{
    static const RequestKind read = {prepare_read, finish_read, false};
    subnet_ask(rollout->subnet, &read, rollout, port, block);
}

void partition_keys_write(Rollout *rollout)
{
    const Snapshot *snap = rollout->snap;
    for (size_t i = 0; i < snap->n_end_ports; i++) {
        const Port *planned = &snap->ports[snap->end_ports[i]];
        DevicePort *port = rollout_device_port(rollout, planned);
        if (!port->has_default_key && plan_lid(rollout->plan, planned) != LID_NONE)
            ask_for_block(rollout, port, 0);
    }
}
