/* SwitchInfo and the tables: forwarding, partitions, lanes and alias GUIDs. */
#include "model/device.h"

enum {
    BLOCK = IB_SMP_DATA_SIZE,
    WORDS_PER_BLOCK = 32,
    PORTS_PER_MASK = 16,
    SL2VL_ALL_OUTPUTS = 0x10000,
    SL2VL_ALL_INPUTS = 0x20000,
    SL2VL_SIZE = 8,
};

typedef struct {
    int64_t key;
    uint8_t data[BLOCK];
} Block;

static const uint8_t *block_read(const ModelNode *node, unsigned attribute, unsigned modifier)
{
    static const uint8_t empty[BLOCK];
    int64_t key = (int64_t)attribute << 32 | modifier;
    const Block *block = g_hash_table_lookup(node->blocks, &key);
    return block ? block->data : empty;
}

static bool block_serve(const AgentRequest *request, unsigned attribute, unsigned modifier)
{
    ModelNode *node = request->entry->node;
    if (request->is_set) {
        Block *block = g_new(Block, 1);
        block->key = (int64_t)attribute << 32 | modifier;
        memcpy(block->data, request->data, BLOCK);
        g_hash_table_add(node->blocks, block);
    }
    memcpy(request->data, block_read(node, attribute, modifier), BLOCK);
    return true;
}

static bool beyond_cap(const AgentRequest *request, const char *table)
{
    return model_breach(request->entry, RULE_TABLE_CAP, "%s has no block %#x", table,
                        request->modifier);
}

/* A table that nobody has written since power-on leads anywhere. */
static uint8_t lft_entry(const ModelNode *node, unsigned lid)
{
    if (lid < node->lft->len)
        return node->lft->data[lid];
    return (uint8_t)(((lid + node->index) * 2654435761U >> 16) % (node->n_ports + 1));
}

unsigned model_route(const ModelNode *node, unsigned lid)
{
    unsigned port = lft_entry(node, lid);
    bool beyond_top = lid > field_get(node->switch_info, IB_SW_LINEAR_FDB_TOP_F);
    return lid == 0 || beyond_top || port > node->n_ports ? WIRE_NO_ROUTE : port;
}

/* A new loop must pass through the switch that has just changed. */
static void check_no_loop(const ModelNode *start, unsigned lid)
{
    const ModelNode *at = start;
    for (unsigned hops = 0; hops <= WIRE_MAX_HOPS && at->is_switch; hops++) {
        unsigned number = model_route(at, lid);
        if (number == 0 || number == WIRE_NO_ROUTE ||
            model_state(&at->ports[number]) != LINK_ACTIVE)
            return;
        at = at->ports[number].peer->node;
        if (at != start)
            continue;
        for (const ModelPort *port = NULL; (port = model_next_port(start->model, port));)
            if (model_is_end_port(port) && model_owns_lid(port, lid) &&
                model_state(port) == LINK_ACTIVE && port->node->powered)
                model_breach(start->ports, RULE_TRANSIENT_LOOP, "LID %u comes back after %u hops",
                             lid, hops + 1);
        return;
    }
}

static void write_lft(ModelNode *node, unsigned first, const uint8_t *entries)
{
    while (node->lft->len < first + BLOCK)
        g_byte_array_append(node->lft, &(uint8_t){lft_entry(node, node->lft->len)}, 1);
    for (unsigned i = 0; i < BLOCK; i++) {
        if (entries[i] > node->n_ports && entries[i] != WIRE_NO_ROUTE)
            model_breach(node->ports, RULE_TABLE_ENTRY, "LID %u goes to port %u of %u", first + i,
                         entries[i], node->n_ports);
        bool changes = node->lft->data[first + i] != entries[i];
        node->lft->data[first + i] = entries[i];
        if (changes && !node->model->waived[RULE_TRANSIENT_LOOP])
            check_no_loop(node, first + i);
    }
    node->model->counts.table_blocks++;
}

bool serve_lft(const AgentRequest *request)
{
    ModelNode *node = request->entry->node;
    if (request->modifier >= field_get(node->switch_info, IB_SW_LINEAR_FDB_CAP_F) / BLOCK)
        return beyond_cap(request, "the LFT");
    unsigned first = request->modifier * BLOCK;
    if (request->is_set)
        write_lft(node, first, request->data);
    for (unsigned i = 0; i < BLOCK; i++)
        request->data[i] = lft_entry(node, first + i);
    return true;
}

static bool has_multicast_top(const ModelNode *node)
{
    return model_port_get(node->ports, IB_PORT_CAPMASK_F) & WIRE_CAN_MULTICAST_TOP;
}

static bool set_switch_info(ModelNode *node, const uint8_t *data)
{
    static const enum MAD_FIELDS writable[] = {IB_SW_LINEAR_FDB_TOP_F, IB_SW_DEF_PORT_F,
                                               IB_SW_DEF_MCAST_PRIM_F, IB_SW_DEF_MCAST_NOT_PRIM_F,
                                               IB_SW_LIFE_TIME_F};
    uint8_t *info = node->switch_info;
    unsigned top = field_get(data, IB_SW_LINEAR_FDB_TOP_F);
    unsigned multicast_top = has_multicast_top(node) ? field_get(data, IB_SW_MCAST_FDB_TOP_F) : 0;
    if (top >= field_get(info, IB_SW_LINEAR_FDB_CAP_F))
        return model_breach(node->ports, RULE_TABLE_CAP, "LinearFDBTop %#x", top);
    if ((multicast_top && multicast_top < WIRE_FIRST_MLID - 1) ||
        multicast_top >= WIRE_FIRST_MLID + field_get(info, IB_SW_MCAST_FDB_CAP_F))
        return model_breach(node->ports, RULE_TABLE_CAP, "MulticastFDBTop %#x", multicast_top);

    for (size_t i = 0; i < G_N_ELEMENTS(writable); i++)
        field_copy(info, data, writable[i]);
    field_set(info, IB_SW_MCAST_FDB_TOP_F, multicast_top);
    if (field_get(data, IB_SW_STATE_CHANGE_F))
        field_set(info, IB_SW_STATE_CHANGE_F, 0);
    return true;
}

bool serve_switch_info(const AgentRequest *request)
{
    ModelNode *node = request->entry->node;
    bool accepted = !request->is_set || set_switch_info(node, request->data);
    memcpy(request->data, node->switch_info, BLOCK);
    return accepted;
}

bool serve_mft(const AgentRequest *request)
{
    const ModelNode *node = request->entry->node;
    unsigned position = request->modifier >> 28, block = request->modifier & 0xFFFFFFF;
    if (position > node->n_ports / PORTS_PER_MASK ||
        block >= field_get(node->switch_info, IB_SW_MCAST_FDB_CAP_F) / WORDS_PER_BLOCK)
        return beyond_cap(request, "the MFT");
    return block_serve(request, IB_ATTR_MULTICASTFORWTBL, request->modifier);
}

bool model_multicasts_to(const ModelPort *port, unsigned mlid)
{
    /* A top of 0 has never been set, and limits nothing. */
    unsigned top = field_get(port->node->switch_info, IB_SW_MCAST_FDB_TOP_F);
    if (top && mlid > top)
        return false;
    unsigned index = mlid - WIRE_FIRST_MLID;
    unsigned modifier = port->number / PORTS_PER_MASK << 28 | index / WORDS_PER_BLOCK;
    const uint8_t *masks = block_read(port->node, IB_ATTR_MULTICASTFORWTBL, modifier);
    return word_get(masks + 2 * (index % WORDS_PER_BLOCK)) >> port->number % PORTS_PER_MASK & 1;
}

unsigned model_pkey_cap(const ModelPort *port)
{
    if (!port->node->is_switch)
        return MODEL_MAX_PKEYS;
    return port->number ? field_get(port->node->switch_info, IB_SW_PARTITION_ENFORCE_CAP_F) : 8;
}

unsigned model_pkey(const ModelPort *port, unsigned index)
{
    if (index >= model_pkey_cap(port))
        return 0;
    if (!port->pkeys)
        return index == 0 ? WIRE_DEFAULT_PKEY : 0;
    return word_get(port->pkeys + 2 * index);
}

int model_find_pkey(const ModelPort *port, unsigned pkey)
{
    unsigned base = pkey & ~(unsigned)WIRE_FULL_MEMBER;
    int limited = -1;
    for (unsigned index = 0; base && index < model_pkey_cap(port); index++) {
        unsigned held = model_pkey(port, index);
        if (held == (base | WIRE_FULL_MEMBER))
            return (int)index;
        if (held == base && limited < 0)
            limited = (int)index;
    }
    return limited;
}

static bool same_partition(unsigned a, unsigned b)
{
    return (a | WIRE_FULL_MEMBER) == (b | WIRE_FULL_MEMBER);
}

static void write_pkeys(ModelPort *port, unsigned first, const uint8_t *data)
{
    unsigned count = MIN(WORDS_PER_BLOCK, model_pkey_cap(port) - first);
    uint8_t *table = g_malloc0(2 * MODEL_MAX_PKEYS);
    for (unsigned index = 0; index < model_pkey_cap(port); index++)
        word_set(table + 2 * index, model_pkey(port, index));
    memcpy(table + 2 * first, data, 2 * count);

    bool in_use = !port->node->is_switch && model_state(port) == LINK_ACTIVE;
    for (unsigned index = first; in_use && index < first + count; index++) {
        unsigned pkey = word_get(table + 2 * index);
        int was = model_find_pkey(port, pkey);
        if (was >= 0 && !same_partition(pkey, word_get(table + 2 * was)))
            model_breach(port, RULE_PKEY_INDEX, "%#x moved from %d to %u", pkey, was, index);
    }
    g_free(port->pkeys);
    port->pkeys = table;
    if (port->host)
        host_notify(port->host);
}

bool serve_pkeys(const AgentRequest *request)
{
    bool is_switch = request->entry->node->is_switch;
    ModelPort *port = agent_port(request, is_switch ? request->modifier >> 16 : 0);
    unsigned first = (request->modifier & 0xFFFF) * WORDS_PER_BLOCK;
    if (!port)
        return false;
    if (first >= model_pkey_cap(port))
        return beyond_cap(request, "the P_Key table");
    if (request->is_set)
        write_pkeys(port, first, request->data);
    for (unsigned i = 0; i < WORDS_PER_BLOCK; i++)
        word_set(request->data + 2 * i, model_pkey(port, first + i));
    return true;
}

static unsigned lane_in(const uint8_t *map, unsigned sl)
{
    return sl % 2 ? map[sl / 2] & 0xF : map[sl / 2] >> 4;
}

static unsigned sl2vl_key(const ModelPort *in, const ModelPort *out)
{
    return in->number << 8 | out->number;
}

unsigned tables_lane(const ModelPort *in, const ModelPort *out, unsigned sl)
{
    return lane_in(block_read(out->node, IB_ATTR_SLVL_TABLE, sl2vl_key(in, out)), sl % 16);
}

static bool lanes_are_operational(const ModelPort *out, const uint8_t *map)
{
    unsigned n_lanes = MIN(1U << (model_port_get(out, IB_PORT_OPER_VLS_F) - 1), 15);
    for (unsigned sl = 0; model_state(out) != LINK_DOWN && sl < 2 * SL2VL_SIZE; sl++)
        if (lane_in(map, sl) >= n_lanes && lane_in(map, sl) != 15)
            return model_breach(out, RULE_TABLE_ENTRY, "SL %u goes to VL %u of %u", sl,
                                lane_in(map, sl), n_lanes);
    return true;
}

bool serve_sl2vl(const AgentRequest *request)
{
    ModelNode *node = request->entry->node;
    unsigned modifier = node->is_switch ? request->modifier : 0;
    const ModelPort *in = agent_port(request, modifier >> 8 & 0xFF);
    const ModelPort *out = agent_port(request, modifier & 0xFF);
    if (!in || !out)
        return false;

    const ModelPort *last = node->ports + node->n_ports;
    bool all_inputs = request->is_set && modifier & SL2VL_ALL_INPUTS;
    bool all_outputs = request->is_set && modifier & SL2VL_ALL_OUTPUTS;
    for (const ModelPort *o = all_outputs ? node->ports : out; o <= (all_outputs ? last : out);
         o++) {
        /* Hardware takes such a map, and the packets that use it go nowhere. */
        if (request->is_set)
            lanes_are_operational(o, request->data);
        for (const ModelPort *i = all_inputs ? node->ports : in; i <= (all_inputs ? last : in); i++)
            block_serve(request, IB_ATTR_SLVL_TABLE, sl2vl_key(i, o));
    }
    return true;
}

bool serve_vl_arbitration(const AgentRequest *request)
{
    bool is_switch = request->entry->node->is_switch;
    const ModelPort *port = agent_port(request, is_switch ? request->modifier & 0xFFFF : 0);
    unsigned block = request->modifier >> 16;
    if (!port)
        return false;
    /* Each priority's eight entries fit in its first block. */
    if (block != 1 && block != 3)
        return beyond_cap(request, "the VL arbitration table");
    return block_serve(request, IB_ATTR_VL_ARBITRATION, block << 16 | port->number);
}

bool serve_guids(const AgentRequest *request)
{
    const ModelPort *port = model_end_port(request->entry);
    if (request->modifier >= (model_port_get(port, IB_PORT_GUID_CAP_F) + 7) / 8)
        return beyond_cap(request, "GUIDInfo");
    block_serve(request, IB_ATTR_GUID_INFO, port->number << 16 | request->modifier);
    if (request->modifier == 0)
        field_set64(request->data, IB_GUID_GUID0_F, port->guid);
    return true;
}

bool serve_vendor_port_info(const AgentRequest *request)
{
    const ModelPort *port = agent_port(request, request->modifier & 0xFF);
    return port && block_serve(request, IB_ATTR_MLNX_EXT_PORT_INFO, port->number);
}
