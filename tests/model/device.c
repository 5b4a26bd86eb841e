/* What hardware does by itself: its state at power-on, and the training of its links. */
#include "model/device.h"

/* Longer than a manager can still be acting on what it read before the fault. */
#define EXCUSE_TIME SECONDS(30)
#define SHORTEST_TRAINING MILLISECONDS(20)
#define LONGEST_TRAINING MILLISECONDS(200)

enum { CAN2_2X = 0x10, CAN2_HDR = 0x20, CAN2_NDR = 0x400, CAN2_XDR = 0x1800, SECOND_SPEEDS = 56 };

static const struct {
    unsigned code, extended_code, capabilities2, lane_rate;
} speeds[] = {
    [SPEED_SDR] = {1, 0, 0, 25},
    [SPEED_DDR] = {2, 0, 0, 50},
    [SPEED_QDR] = {4, 0, 0, 100},
    [SPEED_FDR] = {4, 1, 0, 140},
    [SPEED_EDR] = {4, 2, 0, 250},
    [SPEED_HDR] = {4, 4, CAN2_2X | CAN2_HDR, 500},
    [SPEED_NDR] = {4, 8, CAN2_2X | CAN2_HDR | CAN2_NDR, 1000},
    [SPEED_XDR] = {4, 8, CAN2_2X | CAN2_HDR | CAN2_NDR | CAN2_XDR, 2000},
};
static const unsigned width_codes[] = {[1] = 1, [2] = 16, [4] = 2, [8] = 4, [12] = 8};

unsigned model_link_rate(const ModelPort *port)
{
    return port->lanes * speeds[port->speed].lane_rate;
}

void device_disturb(Model *model)
{
    model->excused_until = clock_now(model->clock) + EXCUSE_TIME;
}

bool device_chance(Model *model, double chance)
{
    if (chance <= 0 || g_rand_double(model->random) >= chance)
        return false;
    device_disturb(model);
    return true;
}

void device_scramble(Model *model, uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        bytes[i] = (uint8_t)g_rand_int(model->random);
}

static ModelSpeed top_speed(const ModelNode *node)
{
    ModelSpeed top = SPEED_SDR;
    for (unsigned number = 1; number <= node->n_ports; number++)
        top = MAX(top, node->ports[number].speed);
    return top;
}

static unsigned up_to(unsigned code)
{
    return code ? 2 * code - 1 : 0;
}

static void reset_link_fields(ModelPort *port, ModelSpeed top)
{
    uint8_t *info = port->info;
    ModelSpeed speed = port->number ? port->speed : top;
    unsigned widths = width_codes[1] | width_codes[4] | width_codes[port->lanes];
    field_set(info, IB_PORT_LINK_WIDTH_SUPPORTED_F, widths);
    field_set(info, IB_PORT_LINK_WIDTH_ENABLED_F, widths);
    field_set(info, IB_PORT_LINK_WIDTH_ACTIVE_F, width_codes[port->lanes]);
    field_set(info, IB_PORT_LINK_SPEED_SUPPORTED_F, up_to(speeds[top].code));
    field_set(info, IB_PORT_LINK_SPEED_ENABLED_F, up_to(speeds[top].code));
    field_set(info, IB_PORT_LINK_SPEED_ACTIVE_F, speeds[speed].code);
    field_set(info, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F, up_to(speeds[top].extended_code));
    field_set(info, IB_PORT_LINK_SPEED_EXT_ENABLED_F, up_to(speeds[top].extended_code));
    field_set(info, IB_PORT_LINK_SPEED_EXT_ACTIVE_F, speeds[speed].extended_code);
    if (top == SPEED_XDR)
        info[SECOND_SPEEDS] = speed == SPEED_XDR ? 0x29 : 0x09;

    /* Old adapters have the smaller MTU and new ones fewer lanes, so ends always differ. */
    bool is_adapter = !port->node->is_switch;
    field_set(info, IB_PORT_MTU_CAP_F, is_adapter && top <= SPEED_QDR ? 4 : 5);
    field_set(info, IB_PORT_VL_CAP_F, is_adapter && top > SPEED_QDR ? 3 : 4);
    field_set(info, IB_PORT_NEIGHBOR_MTU_F, field_get(info, IB_PORT_MTU_CAP_F));
    field_set(info, IB_PORT_OPER_VLS_F, field_get(info, IB_PORT_VL_CAP_F));
    field_set(info, IB_PORT_VL_ARBITRATION_HIGH_CAP_F, 8);
    field_set(info, IB_PORT_VL_ARBITRATION_LOW_CAP_F, 8);
    field_set(info, IB_PORT_STATE_F, port->number ? LINK_DOWN : LINK_INIT);
    field_set(info, IB_PORT_PHYS_STATE_F, port->number ? LINK_POLLING : LINK_UP);
    field_set(info, IB_PORT_LINK_DOWN_DEF_F, LINK_POLLING);
    /* Switches differ in the meaningless state that they show here. */
    if (model_is_base_port0(port))
        field_set(info, IB_PORT_STATE_F, port->node->index % 2 ? LINK_INIT : LINK_ACTIVE);
}

static void reset_end_port_fields(ModelPort *port, ModelSpeed top)
{
    unsigned can =
        WIRE_CAN_TRAP | WIRE_CAN_MAP_SLS | WIRE_CAN_SYSTEM_GUID | WIRE_CAN_NOTICE_CHANGES;
    if (port->has_manager)
        can |= WIRE_CAN_BE_SM;
    if (!port->node->is_switch)
        can |= WIRE_CAN_REREGISTER;
    if (top >= SPEED_FDR)
        can |= WIRE_CAN_EXTENDED_SPEEDS | (port->node->is_switch ? WIRE_CAN_MULTICAST_TOP : 0);
    if (speeds[top].capabilities2)
        can |= WIRE_CAN_MASK2;
    field_set(port->info, IB_PORT_CAPMASK_F, can);
    field_set(port->info, IB_PORT_CAPMASK2_F, speeds[top].capabilities2);
    field_set64(port->info, IB_PORT_GID_PREFIX_F, 0xFE80000000000000);
    field_set(port->info, IB_PORT_GUID_CAP_F, port->node->is_switch ? 1 : 8);
    field_set(port->info, IB_PORT_RESP_TIME_VAL_F, 16);
}

static void reset_switch_info(ModelNode *node)
{
    uint8_t *info = node->switch_info;
    memset(info, 0, sizeof node->switch_info);
    field_set(info, IB_SW_LINEAR_FDB_CAP_F, WIRE_FIRST_MLID);
    field_set(info, IB_SW_MCAST_FDB_CAP_F, 1024);
    field_set(info, IB_SW_STATE_CHANGE_F, 1);
    field_set(info, IB_SW_OPT_SLTOVL_MAPPING_F, 1);
    field_set(info, IB_SW_PARTITION_ENFORCE_CAP_F, 32);
    field_set(info, IB_SW_PARTITION_ENF_INB_F, 1);
    field_set(info, IB_SW_PARTITION_ENF_OUTB_F, 1);
    field_set(info, IB_SW_ENHANCED_PORT0_F, node->enhanced_port0);
}

void device_reset(ModelNode *node)
{
    node->boots++;
    node->queued = 0;
    node->busy_until = 0;
    g_byte_array_set_size(node->lft, 0);
    g_hash_table_remove_all(node->blocks);
    if (node->is_switch)
        reset_switch_info(node);

    ModelSpeed top = top_speed(node);
    for (ModelPort *port = node->ports; port <= node->ports + node->n_ports; port++) {
        memset(port->info, 0, sizeof port->info);
        reset_link_fields(port, top);
        if (model_is_end_port(port))
            reset_end_port_fields(port, top);
        g_clear_pointer(&port->pkeys, g_free);
        timer_stop(&port->lease);
        trap_forget_all(port);
    }
}

static void set_link_state(ModelPort *port, LinkState state)
{
    field_set(port->info, IB_PORT_STATE_F, state);
    if (model_port_get(port, IB_PORT_PHYS_STATE_F) != LINK_DISABLED)
        field_set(port->info, IB_PORT_PHYS_STATE_F, state == LINK_DOWN ? LINK_POLLING : LINK_UP);
    port->activated_itself = false;
    port->reregistered_in = 0;
    if (port->host)
        host_notify(port->host);
}

static void report_change(ModelPort *port)
{
    if (!port->node->is_switch || !port->node->powered)
        return;
    port->change_unread = true;
    field_set(port->node->switch_info, IB_SW_STATE_CHANGE_F, 1);
    uint8_t details[TRAP_DETAILS_SIZE] = {0};
    word_set(details, model_lid(port));
    trap_raise(model_end_port(port), TRAP_LINK_STATE, details);
}

void device_link_start(ModelPort *port)
{
    set_link_state(port, LINK_INIT);
}

static bool can_train(const ModelPort *port)
{
    return port && !port->cut && port->node->powered &&
           model_port_get(port, IB_PORT_PHYS_STATE_F) == LINK_POLLING;
}

static void finish_training(void *data)
{
    ModelPort *port = data;
    if (!can_train(port) || !can_train(port->peer))
        return;
    device_link_start(port);
    device_link_start(port->peer);
    report_change(port);
    report_change(port->peer);
}

void device_link_train(ModelPort *port)
{
    GRand *random = port->node->model->random;
    timer_start(&port->training, g_rand_int_range(random, SHORTEST_TRAINING, LONGEST_TRAINING));
}

void device_link_drop(ModelPort *port, bool ordered)
{
    if (!port->peer || model_state(port->peer) == LINK_DOWN)
        return;
    set_link_state(port, LINK_DOWN);
    set_link_state(port->peer, LINK_DOWN);
    if (!ordered)
        report_change(port);
    report_change(port->peer);
}

static void expire_lease(void *data)
{
    ModelPort *port = data;
    field_set(port->info, IB_PORT_MKEY_PROT_BITS_F, 0);
}

void device_port_init(ModelPort *port)
{
    timer_init(&port->training, port->node->model->clock, finish_training, port);
    timer_init(&port->lease, port->node->model->clock, expire_lease, port);
}
