/* A node's subnet management agent: its queue, its M_Key check and its choice of attribute. */
#include "model/device.h"

/* An adapter's SMPs wait in its host's receive queue. */
enum { ADAPTER_QUEUE_DEPTH = 512 };

ModelPort *agent_port(const AgentRequest *request, unsigned number)
{
    ModelNode *node = request->entry->node;
    if (number > node->n_ports) {
        model_breach(request->entry, RULE_ATTRIBUTE, "the node has no port %u", number);
        return NULL;
    }
    return number || node->is_switch ? &node->ports[number] : request->entry;
}

static bool serve_description(const AgentRequest *request)
{
    const char *description = request->entry->node->description;
    memset(request->data, 0, IB_SMP_DATA_SIZE);
    memcpy(request->data, description, strnlen(description, IB_SMP_DATA_SIZE));
    return true;
}

static bool serve_node_info(const AgentRequest *request)
{
    const ModelPort *end = model_end_port(request->entry);
    const ModelNode *node = end->node;
    uint8_t *data = request->data;
    request->entry->reregistered_in = 0; /* a manager that finds it anew may ask again */
    memset(data, 0, IB_SMP_DATA_SIZE);
    field_set(data, IB_NODE_BASE_VERS_F, 1);
    field_set(data, IB_NODE_CLASS_VERS_F, 1);
    field_set(data, IB_NODE_TYPE_F, node->is_switch ? IB_NODE_SWITCH : IB_NODE_CA);
    field_set(data, IB_NODE_NPORTS_F, node->n_ports);
    field_set64(data, IB_NODE_SYSTEM_GUID_F, node->system_guid ? node->system_guid : node->guid);
    field_set64(data, IB_NODE_GUID_F, node->guid);
    field_set64(data, IB_NODE_PORT_GUID_F, end->guid);
    field_set(data, IB_NODE_PARTITION_CAP_F, model_pkey_cap(end));
    field_set(data, IB_NODE_DEVID_F, node->device);
    field_set(data, IB_NODE_LOCAL_PORT_F, request->entry->number);
    field_set(data, IB_NODE_VENDORID_F, node->vendor);
    return true;
}

static const struct Attribute {
    unsigned id;
    bool read_only, switches_only;
    AttributeServer *serve;
} attributes[] = {
    {IB_ATTR_LINEARFORWTBL, .switches_only = true, .serve = serve_lft},
    {IB_ATTR_PORT_INFO, .serve = serve_port_info},
    {IB_ATTR_NODE_INFO, .read_only = true, .serve = serve_node_info},
    {IB_ATTR_NODE_DESC, .read_only = true, .serve = serve_description},
    {IB_ATTR_SWITCH_INFO, .switches_only = true, .serve = serve_switch_info},
    {IB_ATTR_MULTICASTFORWTBL, .switches_only = true, .serve = serve_mft},
    {IB_ATTR_PKEY_TBL, .serve = serve_pkeys},
    {IB_ATTR_SLVL_TABLE, .serve = serve_sl2vl},
    {IB_ATTR_VL_ARBITRATION, .serve = serve_vl_arbitration},
    {IB_ATTR_GUID_INFO, .serve = serve_guids},
    {IB_ATTR_MLNX_EXT_PORT_INFO, .serve = serve_vendor_port_info},
};

static unsigned serve_attribute(unsigned id, const AgentRequest *request)
{
    for (const struct Attribute *row = attributes; row < attributes + G_N_ELEMENTS(attributes);
         row++) {
        if (row->id != id)
            continue;
        if ((row->read_only && request->is_set) ||
            (row->switches_only && !request->entry->node->is_switch)) {
            model_breach(request->entry, RULE_ATTRIBUTE, "cannot %s attribute %#x",
                         request->is_set ? "set" : "get", id);
            break;
        }
        return row->serve(request) ? IB_MAD_STS_OK : IB_MAD_STS_INV_ATTR_VALUE;
    }
    return IB_MAD_STS_METHOD_ATTR_NOT_SUPPORTED;
}

static bool knows_mkey(const ModelPort *port, const uint8_t *mad)
{
    uint64_t key = field_get64(port->info, IB_PORT_MKEY_F);
    return key == 0 || key == field_get64(mad, IB_MAD_MKEY_F);
}

static bool check_mkey(ModelPort *port, const ModelPacket *packet)
{
    if (knows_mkey(port, packet->mad)) {
        timer_stop(&port->lease);
        return true;
    }
    if (field_get(packet->mad, IB_MAD_METHOD_F) == IB_MAD_METHOD_GET &&
        model_port_get(port, IB_PORT_MKEY_PROT_BITS_F) < 2)
        return true;

    unsigned lease = model_port_get(port, IB_PORT_MKEY_LEASE_F);
    if (lease && !timer_is_running(&port->lease))
        timer_start(&port->lease, SECONDS(lease));
    trap_violation(port, TRAP_BAD_MKEY, packet);
    return false;
}

static ModelHealth health_towards(ModelNode *node, bool is_set)
{
    bool only_writes = node->health != NODE_MUTE && node->health != NODE_BABBLES;
    if (node->health == NODE_HEALTHY || (only_writes && !is_set))
        return NODE_HEALTHY;
    device_disturb(node->model);
    return node->health;
}

static void serve_request(ModelPacket *packet, bool is_set)
{
    ModelNode *node = packet->entry->node;
    Model *model = node->model;
    uint8_t *data = packet->mad + IB_SMP_DATA_OFFS;
    ModelHealth health = health_towards(node, is_set);
    if (health == NODE_MUTE || health == NODE_DROPS_WRITES)
        return;
    if (health == NODE_REFUSES_WRITES || health == NODE_BABBLES) {
        device_scramble(model, data, IB_SMP_DATA_SIZE);
        packet_answer(packet, health == NODE_BABBLES ? IB_MAD_STS_OK : IB_MAD_STS_INV_ATTR_VALUE);
        return;
    }

    AgentRequest request = {
        .entry = packet->entry,
        .is_set = is_set,
        .knows_mkey = knows_mkey(model_end_port(packet->entry), packet->mad),
        .modifier = field_get(packet->mad, IB_MAD_ATTRMOD_F),
        .data = data,
    };
    unsigned attribute = field_get(packet->mad, IB_MAD_ATTRID_F);
    unsigned status = serve_attribute(attribute, &request);
    model->counts.sets += is_set;
    if (health != NODE_HIDES_WRITES)
        packet_answer(packet, status);
    if (model->observe)
        model->observe(model->observer, &(ModelAccess){packet->sender, packet->entry, is_set,
                                                       attribute, request.modifier, status, data});
}

static void serve(ModelPacket *packet)
{
    ModelPort *end = model_end_port(packet->entry);
    end->node->queued--;
    if (!check_mkey(end, packet))
        return;
    unsigned method = field_get(packet->mad, IB_MAD_METHOD_F);
    if (method == IB_MAD_METHOD_TRAP_REPRESS)
        trap_repress(end, packet);
    else
        serve_request(packet, method == IB_MAD_METHOD_SET);
}

void agent_receive(ModelPacket *packet)
{
    ModelNode *node = packet->entry->node;
    Model *model = node->model;
    node->n_requests++;
    if (node->queued >= (node->is_switch ? model->options.queue_depth : ADAPTER_QUEUE_DEPTH)) {
        model->counts.overflows++;
        model_breach(model_end_port(packet->entry), RULE_AGENT_QUEUE,
                     "a request for attribute %#x was dropped behind %u others",
                     field_get(packet->mad, IB_MAD_ATTRID_F), node->queued);
        return;
    }
    Micros now = clock_now(model->clock);
    node->queued++;
    node->busy_until = MAX(node->busy_until, now) + model->options.agent_time;
    packet_hold(packet, node->busy_until - now, serve);
}
