#include "sm/partition_keys.h"

#include <stdlib.h>
#include <string.h>

#include "policy/key_slots.h"

#define WHAT "its partition keys"

enum { MOST_SLOTS = 1024, MOST_COMPLAINTS = 5 };
enum { ENFORCES_OUTBOUND = 1, ENFORCES_INBOUND = 2 };

struct KeyTable {
    KeySlots slots;
    /* The end port whose keys it has been given; GUID_NONE while it is as it was read. */
    Guid assigned_for;
    /* Requests that failed or were cancelled stay counted, and then nothing here is believed. */
    unsigned n_unanswered;
    bool is_second_reading;
    uint16_t keys[];
};

static size_t capacity_of(const DevicePort *port)
{
    size_t stated = device_port_is_end_port(port)
                        ? MAX(port->device->pkey_capacity, 1)
                        : get16(port->device->switch_info, SWITCH_PKEY_CAPACITY);
    return MIN(stated, MOST_SLOTS);
}

static uint32_t blocks_in(size_t n_slots)
{
    return (uint32_t)((n_slots + PKEY_BLOCK_SIZE - 1) / PKEY_BLOCK_SIZE);
}

static void start_table(DevicePort *port, size_t n_slots)
{
    g_free(port->keys);
    port->keys = g_malloc0(sizeof(KeyTable) + blocks_in(n_slots) * SMP_DATA_SIZE);
    port->keys->slots = (KeySlots){port->keys->keys, n_slots, 0};
}

static bool is_known(const DevicePort *port)
{
    return port->keys && !port->keys->n_unanswered;
}

static bool is_whole(const DevicePort *port)
{
    return is_known(port) && port->keys->slots.n_slots == capacity_of(port);
}

static bool is_as_from_factory(const KeyTable *table)
{
    for (size_t i = 1; i < table->slots.n_slots; i++)
        if (table->keys[i] & PKEY_BASE)
            return false;
    return table->keys[0] == PKEY_DEFAULT;
}

static bool holds(const KeyTable *table, uint16_t key)
{
    for (size_t i = 0; i < table->slots.n_slots; i++)
        if (table->keys[i] == key)
            return true;
    return false;
}

/* Every manager gives every port the default partition, so a table without it is noise. */
static bool shows_isolation(const KeyTable *table)
{
    if (!holds(table, PKEY_DEFAULT) && !holds(table, PKEY_BASE))
        return false;
    for (size_t i = 0; i < table->slots.n_slots; i++)
        if (table->keys[i] & PKEY_BASE && table->keys[i] != PKEY_DEFAULT)
            return true;
    return false;
}

static void encode_block(const KeyTable *table, size_t block, uint8_t *data)
{
    for (unsigned i = 0; i < PKEY_BLOCK_SIZE; i++)
        put(data, WORD_AT(i), table->keys[block * PKEY_BLOCK_SIZE + i]);
}

bool partition_keys_block(const DevicePort *port, unsigned block, uint8_t *data)
{
    if (!is_known(port) || block >= blocks_in(capacity_of(port)))
        return false;
    memset(data, 0, SMP_DATA_SIZE);
    if (block < blocks_in(port->keys->slots.n_slots))
        encode_block(port->keys, block, data);
    return true;
}

/* A request's index is the block. */
static bool prepare(const Request *request, uint8_t *mad, unsigned method)
{
    const Rollout *rollout = request->owner;
    const DevicePort *port = request->subject;
    uint32_t number = device_is_switch(port->device) ? port->number : 0;
    return subnet_address(rollout->subnet, port, mad, method, ATTR_PKEY_TABLE,
                          number << 16 | request->index);
}

static void ask(Rollout *rollout, const RequestKind *kind, DevicePort *port, uint32_t block)
{
    port->keys->n_unanswered++;
    subnet_ask(rollout->subnet, kind, rollout, port, block);
}

static bool take_answer(const Request *request, unsigned status)
{
    DevicePort *port = request->subject;
    if (status == STATUS_OK)
        port->keys->n_unanswered--;
    else
        rollout_port_failed(request->owner, port, WHAT, status);
    return status == STATUS_OK;
}

static unsigned enforcement_asked_for(const SmConfig *config)
{
    static const unsigned bits[] = {[ENFORCE_IN] = ENFORCES_INBOUND,
                                    [ENFORCE_OUT] = ENFORCES_OUTBOUND,
                                    [ENFORCE_BOTH] = ENFORCES_INBOUND | ENFORCES_OUTBOUND};
    return config->no_partition_enforcement ? 0 : bits[config->part_enforce];
}

/* The switch port that is to check an end port's packets, or NULL. */
static DevicePort *guard_of(const Rollout *rollout, const Policy *policy, const Port *end)
{
    if (policy->partitions->is_blank || end->peer == NO_ID ||
        !port_on_switch(rollout->snap, port_peer(rollout->snap, end)) ||
        !enforcement_asked_for(rollout->subnet->config))
        return NULL;
    return rollout_device_port(rollout, port_peer(rollout->snap, end));
}

static void read_table(Rollout *rollout, DevicePort *port, size_t n_slots);

/* Without partitions one block is read, which is enough to see that a port has never had any. Any
 * other table is read again, whole, since one garbled answer must not close an open fabric. */
static void review(Rollout *rollout, DevicePort *port)
{
    PolicyStore *policies = &rollout->subnet->policies;
    if (!policies->configured->partitions->is_blank || !device_port_is_end_port(port) ||
        is_as_from_factory(port->keys))
        return;
    if (!port->keys->is_second_reading) {
        read_table(rollout, port, capacity_of(port));
        port->keys->is_second_reading = true;
        return;
    }
    bool is_live = rollout_planned_port(rollout, port)->live;
    if (!shows_isolation(port->keys) || !(is_live || policies->is_taking_over))
        return;
    policies->must_inherit = true;
    if (is_live && port->peer && device_is_switch(port->peer->device) && capacity_of(port->peer) &&
        !port->peer->keys)
        read_table(rollout, port->peer, capacity_of(port->peer));
}

static bool prepare_read(const Request *request, uint8_t *mad)
{
    return prepare(request, mad, METHOD_GET);
}

static void finish_read(const Request *request, const uint8_t *data, unsigned status)
{
    DevicePort *port = request->subject;
    if (!take_answer(request, status))
        return;
    size_t first = (size_t)request->index * PKEY_BLOCK_SIZE;
    for (unsigned i = 0; i < PKEY_BLOCK_SIZE && first + i < port->keys->slots.n_slots; i++)
        port->keys->keys[first + i] = get16(data, WORD_AT(i));
    if (is_known(port))
        review(request->owner, port);
}

static void read_table(Rollout *rollout, DevicePort *port, size_t n_slots)
{
    static const RequestKind kind = {prepare_read, finish_read, false};
    start_table(port, n_slots);
    for (uint32_t block = 0; block < blocks_in(n_slots); block++)
        ask(rollout, &kind, port, block);
}

static void read_missing(Rollout *rollout)
{
    const Snapshot *snap = rollout->snap;
    const Policy *policy = policy_in_force(&rollout->subnet->policies);
    bool is_blank = policy->partitions->is_blank;
    for (size_t i = 0; i < snap->n_end_ports; i++) {
        const Port *end = &snap->ports[snap->end_ports[i]];
        DevicePort *port = rollout_device_port(rollout, end);
        if (!end->served)
            continue;
        if (is_blank ? !is_known(port) : !is_whole(port))
            read_table(rollout, port,
                       MIN(capacity_of(port), is_blank ? PKEY_BLOCK_SIZE : SIZE_MAX));
        DevicePort *guard = guard_of(rollout, policy, end);
        if (guard && device_port_state(guard) > PORT_INIT && capacity_of(guard) && !is_whole(guard))
            read_table(rollout, guard, capacity_of(guard));
    }
}

void partition_keys_read(Rollout *rollout)
{
    PolicyStore *policies = &rollout->subnet->policies;
    const KeyTable *own = rollout->subnet->inventory.own_port->keys;
    policies->is_taking_over = !own || !own->assigned_for;
    policies->must_inherit |= policies->is_taking_over && policies->inherited;
    read_missing(rollout);
}

/* Root on a host can write its own table, so a key counts only if its switch lets it pass. */
static void describe_keys(const DevicePort *port, GString *text)
{
    const DevicePort *guard = port->peer;
    bool is_guarded = guard && is_known(guard) && !device_port_is_end_port(guard) &&
                      get8(guard->info, PORT_PKEY_ENFORCEMENT);
    for (size_t i = 0; i < port->keys->slots.n_slots; i++) {
        uint16_t key = port->keys->keys[i];
        if (key & PKEY_BASE && (!is_guarded || holds(guard->keys, key)))
            g_string_append_printf(text, "0x%04x, ipoib%s : " GUID_FMT "=%s;\n", key & PKEY_BASE,
                                   i ? "" : ", indx0", port->guid,
                                   key & PKEY_FULL_MEMBER ? "full" : "limited");
    }
}

void partition_keys_inherit(Rollout *rollout)
{
    static const char closed[] = "Default=0x7fff, ipoib : ;\n";
    Subnet *subnet = rollout->subnet;
    PolicyStore *policies = &subnet->policies;
    if (!policies->must_inherit || !policies->configured->partitions->is_blank)
        return;
    policies->must_inherit = false;
    g_autoptr(GString) text = g_string_new(closed);
    for (size_t i = 0; i < rollout->snap->n_end_ports; i++) {
        const Port *end = &rollout->snap->ports[rollout->snap->end_ports[i]];
        DevicePort *port = rollout_device_port(rollout, end);
        if (is_known(port) &&
            (end->live || (policies->is_taking_over && shows_isolation(port->keys))))
            describe_keys(port, text);
    }
    g_clear_pointer(&policies->inherited, policy_unref);
    policies->inherited = policy_with_partitions(policies->configured, text->str);
    if (!policies->inherited) /* past a limit */
        policies->inherited = policy_with_partitions(policies->configured, closed);
    log_line(subnet->log, LEVEL_MILESTONE,
             "The fabric is partitioned, but %s is missing or empty. Ports keep the keys that they "
             "have, and others become limited members of the default partition alone. Restore the "
             "file and reload; or, to let all ports talk to each other, write in it: %s",
             subnet->config->partition_config_file, POLICY_FOR_NO_PARTITIONS);
    read_missing(rollout);
}

static bool prepare_write(const Request *request, uint8_t *mad)
{
    if (!prepare(request, mad, METHOD_SET))
        return false;
    encode_block(((const DevicePort *)request->subject)->keys, request->index, mad + SMP_DATA_AT);
    return true;
}

static void finish_write(const Request *request, const uint8_t *data G_GNUC_UNUSED, unsigned status)
{
    take_answer(request, status);
}

typedef struct {
    Rollout *rollout;
    unsigned n_complaints;
} Writer;

static void complain(Writer *writer, const DevicePort *port, size_t n_left_out)
{
    if (writer->n_complaints++ >= MOST_COMPLAINTS)
        return;
    g_autofree char *name = device_port_name(port);
    log_line(writer->rollout->subnet->log, LEVEL_ERROR,
             "%s has room for %zu partition keys, so %zu are left out and their traffic is "
             "dropped%s",
             name, capacity_of(port), n_left_out,
             device_port_is_end_port(port) ? "" : "; part_enforce off would let it pass");
}

static void assign(Writer *writer, DevicePort *port, const Port *end, const KeySet *set,
                   bool writes_all)
{
    static const RequestKind kind = {prepare_write, finish_write, false};
    KeyTable *table = port->keys;
    size_t n_blocks = blocks_in(table->slots.n_slots);
    uint16_t before[MOST_SLOTS];
    memcpy(before, table->keys, n_blocks * SMP_DATA_SIZE);
    size_t n_left_out = key_slots_assign(&table->slots, set, end->live);
    if (n_left_out)
        complain(writer, port, n_left_out);
    table->assigned_for = end->guid;
    for (size_t block = 0, at = 0; block < n_blocks; block++, at += PKEY_BLOCK_SIZE)
        if (writes_all || memcmp(before + at, table->keys + at, SMP_DATA_SIZE) != 0)
            ask(writer->rollout, &kind, port, (uint32_t)block);
}

/* A port that carries nothing yet is written without being read: its host's keys, without holes. */
static void start_like(DevicePort *guard, const KeyTable *model, const KeySet *set)
{
    start_table(guard, capacity_of(guard));
    KeySlots *slots = &guard->keys->slots;
    for (size_t i = 0; model && i < model->slots.n_used && slots->n_used < slots->n_slots; i++)
        if (bsearch(&model->keys[i], set->keys, set->n_keys, sizeof *set->keys, pkey_compare))
            slots->keys[slots->n_used++] = model->keys[i];
}

static bool is_set_for(const DevicePort *port, Guid end)
{
    return is_known(port) && port->keys->assigned_for == end;
}

/* The switch's table follows the policy, whatever the host has made of its own. A full key lets the
 * limited one pass too. */
static void write_guard(Writer *writer, DevicePort *guard, const Port *end, const KeySet *granted)
{
    bool is_cold = device_port_state(guard) <= PORT_INIT && !is_whole(guard);
    g_autofree uint16_t *keys = g_new(uint16_t, granted->n_keys);
    KeySet set = {keys, 0, 0};
    for (const uint16_t *key = granted->keys, *last = key + granted->n_keys - 1; key <= last; key++)
        if (key == last || key[1] != (*key | PKEY_FULL_MEMBER))
            keys[set.n_keys++] = *key;
    if (is_cold)
        start_like(guard, rollout_device_port(writer->rollout, end)->keys, &set);
    if (is_whole(guard))
        assign(writer, guard, end, &set, is_cold);
    else
        writer->rollout->had_setback = true;
}

/* Returns whether the plan's policy is new to the fabric. */
static bool note_policy(Rollout *rollout)
{
    PolicyStore *policies = &rollout->subnet->policies;
    Policy *policy = rollout->plan->grants->policy;
    g_autoptr(Policy) last = policies->last_written;
    policies->last_written = policy_ref(policy);
    if (!last || last == policy || policy_equal(last, policy))
        return !last;
    for_each_device (device, &rollout->subnet->inventory) {
        for (DevicePort *port = device->ports; port <= device->ports + device->n_ports; port++) {
            port->is_configured = false;
            if (port->keys)
                port->keys->assigned_for = GUID_NONE;
        }
    }
    return true;
}

void partition_keys_write(Rollout *rollout)
{
    const Snapshot *snap = rollout->snap;
    const Grants *grants = rollout->plan->grants;
    Writer writer = {rollout, 0};
    bool is_new = note_policy(rollout);
    unsigned n_unguarded = 0;
    for (size_t i = 0; i < snap->n_end_ports; i++) {
        const Port *end = &snap->ports[snap->end_ports[i]];
        if (!end->served)
            continue;
        DevicePort *port = rollout_device_port(rollout, end);
        const KeySet *set = grants_keys(grants, snap->end_ports[i]);
        if (grants->policy->partitions->is_blank ? !is_known(port) : !is_whole(port))
            rollout->had_setback = true; /* a read failed, or a reload came after the reads */
        else if (!is_set_for(port, end->guid))
            assign(&writer, port, end, set, false);
        DevicePort *guard = guard_of(rollout, grants->policy, end);
        if (guard && !capacity_of(guard))
            n_unguarded++;
        else if (guard && !is_set_for(guard, end->guid))
            write_guard(&writer, guard, end, set);
    }
    if (is_new && n_unguarded && !grants->policy->is_open)
        log_line(rollout->subnet->log, LEVEL_ERROR,
                 "%u host ports are on switches that cannot enforce partitions", n_unguarded);
}

bool partition_keys_isolate(const Subnet *subnet)
{
    return !policy_in_force(&subnet->policies)->is_open && enforcement_asked_for(subnet->config);
}

static bool is_guard(const Rollout *rollout, const DevicePort *port)
{
    return port->peer && device_port_is_end_port(port->peer) && capacity_of(port) &&
           guard_of(rollout, rollout->plan->grants->policy,
                    rollout_planned_port(rollout, port->peer));
}

bool partition_keys_are_set(const Rollout *rollout, const DevicePort *port)
{
    if (device_port_is_end_port(port))
        return is_set_for(port, port->guid);
    return !is_guard(rollout, port) || is_set_for(port, port->peer->guid);
}

unsigned partition_keys_enforcement(const Rollout *rollout, const DevicePort *port)
{
    if (is_guard(rollout, port))
        return enforcement_asked_for(rollout->subnet->config);
    bool is_left_alone =
        rollout->plan->grants->policy->partitions->is_blank && device_port_state(port) > PORT_INIT;
    return is_left_alone ? get8(port->info, PORT_PKEY_ENFORCEMENT) : 0;
}
