/* How a MAD crosses the fabric. Its whole way is settled when it is sent, and it arrives later. */
#include "model/device.h"

#define LATEST MILLISECONDS(900)

enum { RMPP_SEGMENT_SIZE = 200, DROPPING_LANE = 15 };

typedef struct {
    PacketHandler *handle;
    ModelPacket packet;
} HeldPacket;

typedef struct {
    ModelPacket *packet;
    const ModelPort *in; /* of the switch that the packet is in */
    unsigned hops;
} Journey;

static void held_free(Model *model, HeldPacket *held)
{
    timer_stop(&held->packet.timer);
    g_queue_unlink(&model->packets, &held->packet.link);
    g_free(held);
}

static void release(void *data)
{
    HeldPacket *held = data;
    const ModelNode *node = held->packet.entry->node;
    if (node->powered && node->boots == held->packet.boots)
        held->handle(&held->packet);
    held_free(node->model, held);
}

void packet_hold(const ModelPacket *packet, Micros delay, PacketHandler *handle)
{
    const ModelNode *node = packet->entry->node;
    HeldPacket *held = g_malloc(sizeof *held + packet->length);
    held->handle = handle;
    memcpy(&held->packet, packet, sizeof *packet + packet->length);
    held->packet.boots = node->boots;
    held->packet.link = (GList){.data = held};
    g_queue_push_tail_link(&node->model->packets, &held->packet.link);
    timer_init(&held->packet.timer, node->model->clock, release, held);
    timer_start(&held->packet.timer, delay);
}

void packet_free_all(Model *model)
{
    while (model->packets.head)
        held_free(model, model->packets.head->data);
}

static bool is_up(const ModelPort *port)
{
    return port->peer && model_state(port) != LINK_DOWN;
}

/* Walks the initial path or the return path, and returns the last port entered. */
static ModelPort *travel_directed(Journey *journey)
{
    uint8_t *mad = journey->packet->mad;
    unsigned n_hops = field_get(mad, IB_DRSMP_HOPCNT_F);
    bool returning = field_get(mad, IB_DRSMP_DIRECTION_F);
    ModelPort *at = journey->packet->sender;
    for (unsigned hop = 1; hop <= n_hops; hop++) {
        unsigned number =
            returning ? mad[WIRE_RETURN_PATH + n_hops + 1 - hop] : mad[WIRE_INITIAL_PATH + hop];
        if ((hop > 1 && !at->node->is_switch) || number == 0 || number > at->node->n_ports) {
            model_breach(at, RULE_ONLY_SWITCHES_FORWARD, "hop %u of %u leaves by port %u", hop,
                         n_hops, number);
            return NULL;
        }
        if (!is_up(&at->node->ports[number]))
            return NULL;
        at = at->node->ports[number].peer;
        if (!returning)
            mad[WIRE_RETURN_PATH + hop] = (uint8_t)at->number;
    }
    field_set(mad, IB_DRSMP_HOPPTR_F, returning ? 0 : n_hops + 1);
    journey->hops = n_hops;
    return at;
}

static bool cross_as_smp(ModelPort *out, void *data)
{
    ((Journey *)data)->hops++;
    return is_up(out);
}

static bool holds_partition(const ModelPort *port, unsigned pkey, bool must_match_membership)
{
    int index = model_find_pkey(port, pkey);
    return index >= 0 && (!must_match_membership ||
                          ((pkey | model_pkey(port, (unsigned)index)) & WIRE_FULL_MEMBER));
}

static bool passes_enforcement(ModelPort *port, enum MAD_FIELDS direction, const Journey *journey)
{
    if (!port->node->is_switch || !model_port_get(port, direction) ||
        holds_partition(port, journey->packet->pkey, direction == IB_PORT_PART_EN_OUTB_F))
        return true;
    trap_violation(port, TRAP_BAD_PKEY_AT_SWITCH, journey->packet);
    return false;
}

static bool cross_as_data(ModelPort *out, void *data)
{
    Journey *journey = data;
    ModelPort *in = out->peer;
    if (model_state(out) != LINK_ACTIVE ||
        tables_lane(journey->in, out, journey->packet->source.sl) == DROPPING_LANE ||
        !passes_enforcement(out, IB_PORT_PART_EN_OUTB_F, journey))
        return false;
    if (model_state(in) == LINK_ARMED) {
        field_set(in->info, IB_PORT_STATE_F, LINK_ACTIVE);
        in->activated_itself = true;
        if (in->host)
            host_notify(in->host);
    }
    journey->in = in;
    journey->hops++;
    return model_state(in) == LINK_ACTIVE && passes_enforcement(in, IB_PORT_PART_EN_INB_F, journey);
}

static ModelPort *travel_as_data(Journey *journey, unsigned lid)
{
    ModelPacket *packet = journey->packet;
    if (model_state(packet->sender) != LINK_ACTIVE)
        return NULL;
    ModelPort *entry = model_follow(packet->sender, lid, cross_as_data, journey);
    if (!entry || model_state(model_end_port(entry)) < LINK_ARMED)
        return NULL;

    ModelPort *end = model_end_port(entry);
    if (!holds_partition(end, packet->pkey, true)) {
        trap_violation(end, TRAP_BAD_PKEY, packet);
        return NULL;
    }
    if (packet->qkey != IB_DEFAULT_QP1_QKEY) {
        trap_violation(end, TRAP_BAD_QKEY, packet);
        return NULL;
    }
    packet->source.pkey_index = (uint16_t)model_find_pkey(end, packet->pkey);
    return entry;
}

static ModelPort *travel(Journey *journey, unsigned lid)
{
    ModelPacket *packet = journey->packet;
    if (wire_is_directed(packet->mad))
        return travel_directed(journey);
    if (wire_is_smp(packet->mad))
        return model_follow(packet->sender, lid, cross_as_smp, journey);
    return travel_as_data(journey, lid);
}

static bool is_for_agent(const uint8_t *mad)
{
    return wire_is_smp(mad) && !field_get(mad, IB_MAD_RESPONSE_F) &&
           field_get(mad, IB_MAD_METHOD_F) != IB_MAD_METHOD_TRAP &&
           field_get(mad, IB_MAD_ATTRID_F) != IB_ATTR_SMINFO;
}

/* Links check a CRC, so damage comes from a confused agent: its header gives it away. */
static void garble(Model *model, uint8_t *mad)
{
    static const unsigned statuses[] = {IB_MAD_STS_BUSY, IB_MAD_STS_METHOD_ATTR_NOT_SUPPORTED,
                                        IB_MAD_STS_INV_ATTR_VALUE};
    device_scramble(model, mad + IB_SMP_DATA_OFFS, IB_SMP_DATA_SIZE);
    unsigned kind = (unsigned)g_rand_int_range(model->random, 0, G_N_ELEMENTS(statuses) + 1);
    if (kind < G_N_ELEMENTS(statuses))
        field_set(mad, IB_DRSMP_STATUS_F, statuses[kind]);
    else
        field_set(mad, IB_MAD_ATTRID_F, field_get(mad, IB_MAD_ATTRID_F) ^ 4);
}

static void arrive_with_noise(ModelPacket *packet, Micros delay)
{
    Model *model = packet->entry->node->model;
    /* The kernel resends the lost segments of a long message. */
    if (packet->length <= IB_MAD_SIZE && device_chance(model, model->noise.lost))
        return;
    if (wire_is_smp(packet->mad) && field_get(packet->mad, IB_MAD_RESPONSE_F) &&
        device_chance(model, model->noise.garbled))
        garble(model, packet->mad);

    bool for_agent = is_for_agent(packet->mad);
    if (device_chance(model, model->noise.late)) {
        Micros lateness = g_rand_int_range(model->random, 1, LATEST);
        /* Requests on one path never overtake each other: it is the agent that stalls. */
        ModelNode *node = packet->entry->node;
        if (for_agent)
            node->busy_until = MAX(node->busy_until, clock_now(model->clock) + lateness);
        else
            delay += lateness;
    }
    packet_hold(packet, delay, for_agent ? agent_receive : kernel_receive);
    if (device_chance(model, model->noise.repeated))
        packet_hold(packet, delay, for_agent ? agent_receive : kernel_receive);
}

static MadAddress source_address(const ModelPort *from, const MadAddress *to, unsigned from_qp)
{
    unsigned path_mask = (1U << model_port_get(from, IB_PORT_LMC_F)) - 1;
    MadAddress source = *to;
    source.lid = (uint16_t)(model_lid(from) | (to->path_bits & path_mask));
    source.qp = from_qp;
    source.pkey_index = 0;
    memset(source.gid, 0, sizeof source.gid);
    if (to->has_grh) {
        field_set64(source.gid, IB_GID_PREFIX_F, field_get64(from->info, IB_PORT_GID_PREFIX_F));
        field_set64(source.gid, IB_GID_GUID_F, from->guid);
    }
    return source;
}

void packet_send(ModelPort *from, const MadAddress *to, unsigned from_qp, unsigned qkey,
                 const uint8_t *mad, size_t length)
{
    if (!from->node->powered)
        return;
    g_autofree ModelPacket *packet = g_malloc(sizeof *packet + MAX(length, IB_MAD_SIZE));
    *packet = (ModelPacket){
        .sender = from,
        .source = source_address(from, to, from_qp),
        .destination_qp = to->qp,
        .pkey = model_pkey(from, to->pkey_index),
        .qkey = qkey,
        .length = length,
    };
    memcpy(packet->mad, mad, length);

    Journey journey = {.packet = packet, .in = from};
    packet->entry = travel(&journey, to->lid);
    if (!packet->entry)
        return;
    if (wire_is_directed(mad))
        packet->source = (MadAddress){.lid = WIRE_PERMISSIVE_LID};
    else
        packet->source.path_bits = (uint8_t)(to->lid - model_lid(packet->entry));
    Micros hop_times = journey.hops + (Micros)(length / RMPP_SEGMENT_SIZE);
    arrive_with_noise(packet, hop_times * from->node->model->options.hop_time);
}

void packet_answer(ModelPacket *packet, unsigned status)
{
    wire_make_response(packet->mad, status);
    packet_send(model_end_port(packet->entry), &packet->source, packet->destination_qp,
                IB_DEFAULT_QP1_QKEY, packet->mad, packet->length);
}
