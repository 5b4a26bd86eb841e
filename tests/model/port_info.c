/* PortInfo: which Sets are legal, and what they do. */
#include "model/device.h"

#define KNOWS_EXTENDED_SPEEDS (1U << 31)

enum { ALL_WIDTHS = 255, ALL_SPEEDS = 15, NO_EXTENDED_SPEEDS = 30, ALL_EXTENDED_SPEEDS = 31 };

static const enum MAD_FIELDS end_port_fields[] = {
    IB_PORT_LID_F,       IB_PORT_SMLID_F,     IB_PORT_MKEY_LEASE_F,   IB_PORT_MKEY_PROT_BITS_F,
    IB_PORT_LMC_F,       IB_PORT_SMSL_F,      IB_PORT_SUBN_TIMEOUT_F, IB_PORT_CLIENT_REREG_F,
    IB_PORT_MKEY_VIOL_F, IB_PORT_PKEY_VIOL_F, IB_PORT_QKEY_VIOL_F,
};

static const enum MAD_FIELDS link_fields[] = {
    IB_PORT_NEIGHBOR_MTU_F,   IB_PORT_VL_HIGH_LIMIT_F, IB_PORT_VL_STALL_COUNT_F,
    IB_PORT_HOQ_LIFE_F,       IB_PORT_PART_EN_INB_F,   IB_PORT_PART_EN_OUTB_F,
    IB_PORT_LOCAL_PHYS_ERR_F, IB_PORT_OVERRUN_ERR_F,
};

/* In these, 0 means no change. */
static const struct Choice {
    const char *name;
    enum MAD_FIELDS enabled, supported;
    unsigned all;
} choices[] = {
    {"LinkWidthEnabled", IB_PORT_LINK_WIDTH_ENABLED_F, IB_PORT_LINK_WIDTH_SUPPORTED_F, ALL_WIDTHS},
    {"LinkSpeedEnabled", IB_PORT_LINK_SPEED_ENABLED_F, IB_PORT_LINK_SPEED_SUPPORTED_F, ALL_SPEEDS},
    {"LinkSpeedExtEnabled", IB_PORT_LINK_SPEED_EXT_ENABLED_F, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F,
     ALL_EXTENDED_SPEEDS},
};

static bool is_unicast(unsigned lid)
{
    return lid > 0 && lid < WIRE_FIRST_MLID;
}

static bool addresses_are_legal(const ModelPort *port, const uint8_t *data)
{
    unsigned lid = field_get(data, IB_PORT_LID_F), lmc = field_get(data, IB_PORT_LMC_F);
    unsigned manager = field_get(data, IB_PORT_SMLID_F);
    if (!is_unicast(lid) || !is_unicast(manager) || lid % (1U << lmc))
        return model_breach(port, RULE_LID, "LID %u, LMC %u, MasterSMLID %u", lid, lmc, manager);
    if (model_is_base_port0(port) && (lmc || field_get(data, IB_PORT_STATE_F)))
        return model_breach(port, RULE_BASE_PORT_0, "it takes no LMC and no state");
    if (field_get(data, IB_PORT_CLIENT_REREG_F) &&
        !(model_port_get(port, IB_PORT_CAPMASK_F) & WIRE_CAN_REREGISTER))
        return model_breach(port, RULE_REREGISTER, "the port lacks the capability");
    return true;
}

static bool commands_are_legal(const ModelPort *port, const uint8_t *data)
{
    unsigned state = field_get(data, IB_PORT_STATE_F);
    unsigned physical = field_get(data, IB_PORT_PHYS_STATE_F);
    unsigned when_down = field_get(data, IB_PORT_LINK_DOWN_DEF_F);
    if (state == LINK_INIT || state > LINK_ACTIVE || physical > LINK_DISABLED ||
        when_down > LINK_POLLING)
        return model_breach(port, RULE_NO_CHANGE_FIELD,
                            "PortState %u, PortPhysicalState %u, LinkDownDefaultState %u", state,
                            physical, when_down);
    return true;
}

/* What the field will hold, or -1 if the port cannot do that. */
static int chosen(const ModelPort *port, const uint8_t *data, const struct Choice *choice)
{
    unsigned asked = field_get(data, choice->enabled);
    unsigned supported = model_port_get(port, choice->supported);
    if (asked == 0)
        return (int)model_port_get(port, choice->enabled);
    if (asked == choice->all)
        return (int)supported;
    if (choice->all == ALL_EXTENDED_SPEEDS && asked == NO_EXTENDED_SPEEDS)
        return 0;
    return asked & ~supported ? -1 : (int)asked;
}

static bool link_is_legal(const ModelPort *port, const uint8_t *data)
{
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++)
        if (chosen(port, data, &choices[i]) < 0)
            return model_breach(port, RULE_LINK_PARAMETERS, "%s %#x is not supported",
                                choices[i].name, field_get(data, choices[i].enabled));

    unsigned mtu = field_get(data, IB_PORT_NEIGHBOR_MTU_F);
    unsigned lanes = field_get(data, IB_PORT_OPER_VLS_F);
    if (mtu == 0 || mtu > model_port_get(port, IB_PORT_MTU_CAP_F) ||
        lanes > model_port_get(port, IB_PORT_VL_CAP_F))
        return model_breach(port, RULE_LINK_PARAMETERS,
                            "NeighborMTU %u or OperationalVLs %u is beyond the port", mtu, lanes);

    bool changes = mtu != model_port_get(port, IB_PORT_NEIGHBOR_MTU_F) ||
                   (lanes && lanes != model_port_get(port, IB_PORT_OPER_VLS_F));
    if (changes && port->number && model_state(port) > LINK_INIT &&
        field_get(data, IB_PORT_STATE_F) != LINK_DOWN)
        return model_breach(port, RULE_LINK_PARAMETERS, "MTU or VLs changed beyond Init");
    return true;
}

static bool state_is_next(ModelPort *port, LinkState wanted)
{
    if (wanted < LINK_ARMED)
        return true;
    if (wanted == LINK_ACTIVE && port->activated_itself)
        return false;
    if (wanted != model_state(port) + 1)
        return model_breach(port, RULE_STATE_ORDER, "state %u asked of a port in state %u", wanted,
                            model_state(port));
    if (wanted == LINK_ACTIVE && port->peer && model_state(port->peer) < LINK_ARMED)
        return model_breach(port, RULE_STATE_ORDER, "Active before the peer is Armed");
    return true;
}

static bool is_live(const ModelPort *port)
{
    if (port->number)
        return model_state(port) == LINK_ACTIVE;
    for (unsigned number = 1; number <= port->node->n_ports; number++)
        if (model_state(&port->node->ports[number]) == LINK_ACTIVE)
            return true;
    return false;
}

/* Of two live ports with one LID, as after subnets merge, one must yield. */
static bool shares_lid_with_live_port(const ModelPort *port)
{
    for (const ModelPort *other = NULL; (other = model_next_port(port->node->model, other));)
        if (other != port && model_is_end_port(other) && model_owns_lid(other, model_lid(port)) &&
            is_live(other))
            return true;
    return false;
}

static void set_end_port(ModelPort *port, const uint8_t *data)
{
    unsigned lid = field_get(data, IB_PORT_LID_F);
    if (model_lid(port) && lid != model_lid(port) && is_live(port) &&
        !shares_lid_with_live_port(port))
        model_breach(port, RULE_LIVE_LID, "LID %u became %u", model_lid(port), lid);

    bool reregister = field_get(data, IB_PORT_CLIENT_REREG_F);
    bool readdressed = lid != model_lid(port) ||
                       field_get(data, IB_PORT_SMLID_F) != model_port_get(port, IB_PORT_SMLID_F);
    if (reregister && model_state(port) == LINK_ACTIVE) {
        unsigned era = port->node->model->n_managers + 1;
        if (!readdressed && port->reregistered_in == era)
            model_breach(port, RULE_REREGISTER, "asked again, with nothing changed");
        port->reregistered_in = era;
    }

    field_set64(port->info, IB_PORT_MKEY_F, field_get64(data, IB_PORT_MKEY_F));
    field_set64(port->info, IB_PORT_GID_PREFIX_F, field_get64(data, IB_PORT_GID_PREFIX_F));
    for (size_t i = 0; i < G_N_ELEMENTS(end_port_fields); i++)
        field_copy(port->info, data, end_port_fields[i]);
    if (port->host && (reregister || readdressed))
        host_notify(port->host);
}

static void set_link(ModelPort *port, const uint8_t *data)
{
    for (size_t i = 0; i < G_N_ELEMENTS(link_fields); i++)
        field_copy(port->info, data, link_fields[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++)
        field_set(port->info, choices[i].enabled, (unsigned)chosen(port, data, &choices[i]));
    if (field_get(data, IB_PORT_OPER_VLS_F))
        field_copy(port->info, data, IB_PORT_OPER_VLS_F);
    if (field_get(data, IB_PORT_LINK_DOWN_DEF_F))
        field_copy(port->info, data, IB_PORT_LINK_DOWN_DEF_F);
}

static bool cross_any_cable(ModelPort *out G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    return true;
}

static void check_ready_for_traffic(ModelPort *port)
{
    static const enum MAD_FIELDS agreed[] = {IB_PORT_NEIGHBOR_MTU_F, IB_PORT_OPER_VLS_F};
    for (size_t i = 0; port->peer && i < G_N_ELEMENTS(agreed); i++)
        if (model_port_get(port, agreed[i]) != model_port_get(port->peer, agreed[i]))
            model_breach(port, RULE_LINK_PARAMETERS, "Active, but the ends differ in %s",
                         mad_field_name(agreed[i]));
    if (!model_is_end_port(port))
        return;

    unsigned manager_lid = model_port_get(port, IB_PORT_SMLID_F);
    ModelPort *manager = model_follow(port, manager_lid, cross_any_cable, NULL);
    if (!manager || !model_follow(model_end_port(manager), model_lid(port), cross_any_cable, NULL))
        model_breach(port, RULE_READY_BEFORE_ACTIVE, "no route to LID %u and back", manager_lid);
    if (model_find_pkey(port, WIRE_DEFAULT_PKEY) < 0)
        model_breach(port, RULE_READY_BEFORE_ACTIVE, "not in the default partition");
}

static void retrain(ModelPacket *order)
{
    device_link_drop(order->entry, true);
    device_link_train(order->entry);
}

static void set_states(ModelPort *port, const uint8_t *data)
{
    LinkState state = field_get(data, IB_PORT_STATE_F);
    unsigned physical = field_get(data, IB_PORT_PHYS_STATE_F);
    if (port->number && (state == LINK_DOWN || physical)) {
        if (physical)
            field_set(port->info, IB_PORT_PHYS_STATE_F, MAX(physical, LINK_POLLING));
        /* Not at once, so that the response can leave by this link. */
        packet_hold(&(ModelPacket){.entry = port}, 0, retrain);
    } else if (state) {
        field_set(port->info, IB_PORT_STATE_F, state == LINK_DOWN ? LINK_INIT : state);
        if (state == LINK_ACTIVE)
            check_ready_for_traffic(port);
        if (port->host)
            host_notify(port->host);
    }
}

static bool set_port_info(ModelPort *port, const AgentRequest *request)
{
    const uint8_t *data = request->data;
    bool is_end = model_is_end_port(port), has_link = !model_is_base_port0(port);
    if (!port->node->is_switch && port != request->entry)
        return model_breach(port, RULE_OWN_LINK, "set through port %u", request->entry->number);
    if (!commands_are_legal(port, data) || (is_end && !addresses_are_legal(port, data)) ||
        (has_link && !link_is_legal(port, data)) ||
        !state_is_next(port, field_get(data, IB_PORT_STATE_F)))
        return false;

    if (is_end)
        set_end_port(port, data);
    if (has_link) {
        set_link(port, data);
        set_states(port, data);
    }
    return true;
}

bool serve_port_info(const AgentRequest *request)
{
    ModelPort *port = agent_port(request, request->modifier & ~KNOWS_EXTENDED_SPEEDS);
    if (!port)
        return false;
    bool accepted = !request->is_set || set_port_info(port, request);

    memcpy(request->data, port->info, sizeof port->info);
    field_set(request->data, IB_PORT_LOCAL_PORT_F, request->entry->number);
    if (!request->knows_mkey && model_port_get(port, IB_PORT_MKEY_PROT_BITS_F) > 0)
        field_set64(request->data, IB_PORT_MKEY_F, 0);
    if (accepted)
        port->change_unread = false;
    return accepted;
}
