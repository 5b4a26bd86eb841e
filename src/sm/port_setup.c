#include "sm/port_setup.h"

#include <string.h>

#include "sm/partition_keys.h"

enum { DOWN_STATE_POLLING = 2, VL_CODE_15_LANES = 5, NO_EXTENDED_SPEEDS = 30 };

static void describe_address(const Rollout *rollout, const DevicePort *port, uint8_t *info)
{
    const SmConfig *config = rollout->subnet->config;
    const Plan *plan = rollout->plan;
    const Port *planned = rollout_planned_port(rollout, port);
    put(info, PORT_M_KEY, config->m_key);
    put(info, PORT_M_KEY_LEASE, config->m_key_lease_period);
    put(info, PORT_M_KEY_PROTECTION, config->m_key ? config->m_key_protection_level : 0);
    put(info, PORT_GID_PREFIX, config->subnet_prefix);
    put(info, PORT_LID, plan_lid(plan, planned));
    put(info, PORT_LMC,
        port_lmc(plan->addresses, plan->snap, (PortId)(planned - plan->snap->ports)));
    put(info, PORT_SM_LID, plan->addresses->lid_of_port[plan->snap->own_port]);
    put(info, PORT_SM_SL, config->sm_sl);
    put(info, PORT_SUBNET_TIMEOUT, config->subnet_timeout);
}

static unsigned lane_code(const SmConfig *config, const DevicePort *port)
{
    const DevicePort *far = port->peer;
    uint64_t code = get8(port->info, PORT_OPERATIONAL_VLS);
    if (far && device_port_state(port) == PORT_INIT) {
        code = MIN(get8(port->info, PORT_VL_CAPACITY), get8(far->info, PORT_VL_CAPACITY));
        code = MIN(code, config->max_op_vls);
        if (device_port_state(far) > PORT_INIT && get8(far->info, PORT_OPERATIONAL_VLS))
            code = get8(far->info, PORT_OPERATIONAL_VLS);
    }
    return (unsigned)CLAMP(code, 1, VL_CODE_15_LANES);
}

uint8_t port_setup_lane_count(const SmConfig *config, const DevicePort *port)
{
    return (uint8_t)MIN(1U << (lane_code(config, port) - 1), LANE_DROP);
}

/* MTU and lanes may change only while the link is in Init. */
static void describe_link(const Rollout *rollout, const DevicePort *port, uint8_t *info)
{
    const SmConfig *config = rollout->subnet->config;
    put(info, PORT_PHY_ERROR_THRESHOLD, config->local_phy_errors_threshold);
    put(info, PORT_OVERRUN_THRESHOLD, config->overrun_errors_threshold);
    if (device_is_switch(port->device)) {
        bool is_trunk = device_port_is_trunk(port);
        put(info, PORT_HOQ_LIFE,
            is_trunk ? config->head_of_queue_lifetime : config->leaf_head_of_queue_lifetime);
        put(info, PORT_VL_STALL_COUNT,
            is_trunk ? config->vl_stall_count : config->leaf_vl_stall_count);
        put(info, PORT_PKEY_ENFORCEMENT, partition_keys_enforcement(rollout, port));
    }
    if (device_port_state(port) != PORT_INIT)
        return;
    put(info, PORT_OPERATIONAL_VLS, lane_code(config, port));
    put(info, PORT_NEIGHBOR_MTU, rollout_planned_port(rollout, port)->mtu);
}

/* A choice that the port does not support is left out, lest its link never train again. */
static void enable(const DevicePort *port, uint8_t *info, Field enabled, Field supported,
                   uint64_t mask)
{
    uint64_t wanted = mask & get8(port->info, supported);
    if (wanted && wanted != get8(port->info, enabled))
        put(info, enabled, mask == field_mask(enabled) ? mask : wanted);
}

/* These hold from the next time that the link trains. */
static void describe_training(const SmConfig *config, const DevicePort *port, uint8_t *info)
{
    enable(port, info, PORT_WIDTH_ENABLED, PORT_WIDTH_SUPPORTED, config->force_link_width);
    enable(port, info, PORT_SPEED_ENABLED, PORT_SPEED_SUPPORTED, config->force_link_speed);
    if (!device_port_can(port, CAN_EXTENDED_SPEEDS))
        return;
    if (config->force_link_speed_ext != NO_EXTENDED_SPEEDS)
        enable(port, info, PORT_SPEED_EXT_ENABLED, PORT_SPEED_EXT_SUPPORTED,
               config->force_link_speed_ext);
    else if (get8(port->info, PORT_SPEED_EXT_ENABLED))
        put(info, PORT_SPEED_EXT_ENABLED, NO_EXTENDED_SPEEDS);
}

static bool must_reregister(const Rollout *rollout, const DevicePort *port)
{
    return !port->has_reregistered && !rollout->subnet->config->no_clients_rereg &&
           device_port_is_end_port(port) && device_port_can(port, CAN_CLIENT_REREGISTER);
}

static void describe_port(const Rollout *rollout, const DevicePort *port, uint8_t *info)
{
    memcpy(info, port->info, SMP_DATA_SIZE);
    port_info_make_neutral(info);
    if (device_port_is_end_port(port))
        describe_address(rollout, port, info);
    if (port->peer)
        describe_link(rollout, port, info);
    const Policy *policy = rollout->plan->grants->policy;
    if (policy->has_qos && (port->peer || get8(port->device->switch_info, SWITCH_ENHANCED_PORT_0)))
        put(info, PORT_VL_HIGH_LIMIT,
            policy->tables[qos_kind(port->device->type, port->number)].high_limit);
    if (port->peer)
        describe_training(rollout->subnet->config, port, info);
}

/* The request's index is the state to move to, or 0 for a Set of the parameters alone. */
static bool prepare_set(const Request *request, uint8_t *mad)
{
    const Rollout *rollout = request->owner;
    const DevicePort *port = request->subject;
    uint32_t modifier = port->number;
    if (device_port_can(port, CAN_EXTENDED_SPEEDS))
        modifier |= MODIFIER_EXTENDED_SPEEDS;
    if ((port->number != 0 && !port->peer) ||
        !subnet_address(rollout->subnet, port, mad, METHOD_SET, ATTR_PORT_INFO, modifier))
        return false;

    uint8_t *info = mad + SMP_DATA_AT;
    describe_port(rollout, port, info);
    put(info, PORT_STATE, request->index);
    if (!request->index) {
        put(info, PORT_CLIENT_REREGISTER, must_reregister(rollout, port));
        put(info, PORT_DOWN_DEFAULT_STATE, port->number ? DOWN_STATE_POLLING : 0);
    }
    return true;
}

static bool holds_address(const Rollout *rollout, const DevicePort *port, const uint8_t *info)
{
    const Plan *plan = rollout->plan;
    return !device_port_is_end_port(port) ||
           (get16(info, PORT_LID) == plan_lid(plan, rollout_planned_port(rollout, port)) &&
            get16(info, PORT_SM_LID) == plan->addresses->lid_of_port[plan->snap->own_port]);
}

/* A port that has fallen back in the meantime may have another cable in it, so that is left for
 * discovery to find. */
static void take_answer(Rollout *rollout, DevicePort *port, const uint8_t *info, PortState wanted)
{
    PortState state = port_info_state(info);
    if (port->number != 0 && state < device_port_state(port)) {
        bool leads_on =
            device_is_switch(port->device) || port == rollout->subnet->inventory.own_port;
        if (leads_on || port->peer)
            device_port_doubt(leads_on ? port : port->peer);
        port->is_configured = false;
        rollout->had_setback = true;
    } else if (state < wanted || !holds_address(rollout, port, info)) {
        rollout_port_failed(rollout, port, wanted ? port_state_name(wanted) : "its address",
                            STATUS_BAD_VALUE);
    } else {
        keyring_take_port_info(port, info);
        port->is_configured = true;
    }
}

static bool prepare_read_back(const Request *request, uint8_t *mad)
{
    const Rollout *rollout = request->owner;
    const DevicePort *port = request->subject;
    return subnet_address(rollout->subnet, port, mad, METHOD_GET, ATTR_PORT_INFO, port->number);
}

static void finish_read_back(const Request *request, const uint8_t *data, unsigned status)
{
    if (data)
        take_answer(request->owner, request->subject, data, request->index);
    else
        rollout_port_failed(request->owner, request->subject, "its state", status);
}

/* A refused state is often one that the port already has: the request was sent twice, or the first
 * data packet made the port Active. And a live link is worth more than its timeouts being ours. */
static void finish_set(const Request *request, const uint8_t *data, unsigned status)
{
    static const RequestKind read_back = {prepare_read_back, finish_read_back, false};
    Rollout *rollout = request->owner;
    DevicePort *port = request->subject;
    bool may_be_fine = request->index || device_port_state(port) == PORT_ACTIVE;
    port->has_reregistered |= data && !request->index;
    if (data && device_port_is_end_port(port))
        port->m_key = rollout->subnet->config->m_key; /* which the answer may hide */
    if (data)
        take_answer(rollout, port, data, request->index);
    else if (status != STATUS_SILENCE && may_be_fine)
        subnet_ask(rollout->subnet, &read_back, rollout, port, request->index);
    else
        rollout_port_failed(rollout, port, "its settings", status);
}

static const RequestKind set_port = {prepare_set, finish_set, false};

static bool prepare_eviction(const Request *request, uint8_t *mad)
{
    const Rollout *rollout = request->owner;
    return subnet_address_change(rollout->subnet, request->subject, mad, PORT_STATE, PORT_DOWN);
}

/* Whatever the answer, the port is read again. */
static void finish_eviction(const Request *request, const uint8_t *data G_GNUC_UNUSED,
                            unsigned status G_GNUC_UNUSED)
{
    put(((DevicePort *)request->subject)->info, PORT_STATE, PORT_DOWN);
}

static const RequestKind evict = {prepare_eviction, finish_eviction, true};

/* A switch port that was Armed for another cable's peer can take new lanes only by training again.
 */
static bool must_retrain(const DevicePort *port)
{
    const DevicePort *far = port->peer;
    return far && device_is_switch(far->device) && device_port_state(port) == PORT_INIT &&
           device_port_state(far) == PORT_ARMED &&
           get8(far->info, PORT_OPERATIONAL_VLS) > get8(port->info, PORT_VL_CAPACITY);
}

static void warn_if_unlocking(Subnet *subnet, const DevicePort *port)
{
    if (subnet->config->m_key || !device_port_is_end_port(port) || !port->m_key ||
        subnet->keyring.has_warned)
        return;
    subnet->keyring.has_warned = true;
    log_line(subnet->log, LEVEL_MILESTONE, "m_key is 0, so ports that have an M_Key now lose it");
}

/* A port is set once each time that it comes up, whether or not every field then reads back. */
static void configure(Rollout *rollout, DevicePort *port)
{
    if (port->is_configured && holds_address(rollout, port, port->info) &&
        !must_reregister(rollout, port))
        return;
    if ((port->number != 0 && !port->peer) || !partition_keys_are_set(rollout, port)) {
        port->is_configured = false;
        return;
    }
    if (must_retrain(port)) {
        subnet_ask(rollout->subnet, &evict, rollout, port->peer, 0);
        device_port_doubt(port->peer);
        rollout->had_setback = true;
        return;
    }
    uint8_t has[SMP_DATA_SIZE], wants[SMP_DATA_SIZE];
    memcpy(has, port->info, sizeof has);
    port_info_make_neutral(has);
    if (device_port_is_end_port(port))
        put(has, PORT_M_KEY, port->m_key);
    warn_if_unlocking(rollout->subnet, port);
    describe_port(rollout, port, wants);
    if (get16(has, PORT_SM_LID) != get16(wants, PORT_SM_LID))
        port->has_reregistered = false;
    port->is_configured = memcmp(has, wants, sizeof has) == 0 && !must_reregister(rollout, port);
    if (!port->is_configured)
        subnet_ask(rollout->subnet, &set_port, rollout, port, 0);
}

static void configure_end_port(Rollout *rollout, PortId id)
{
    DevicePort *port = rollout_device_port(rollout, &rollout->snap->ports[id]);
    if (rollout->plan->addresses->lid_of_port[id] != LID_NONE)
        configure(rollout, port);
}

void port_setup_own_address(Rollout *rollout)
{
    configure_end_port(rollout, rollout->snap->own_port);
}

void port_setup_addresses(Rollout *rollout)
{
    for (size_t i = 0; i < rollout->snap->n_end_ports; i++)
        configure_end_port(rollout, rollout->snap->end_ports[i]);
}

void port_setup_switch_ports(Rollout *rollout)
{
    const Snapshot *snap = rollout->snap;
    for (const Node *node = snap->nodes; node < snap->nodes + snap->n_switches; node++) {
        for_each_port (port, snap, node) {
            if (port_carries(port))
                configure(rollout, rollout_device_port(rollout, port));
        }
    }
}

/* Neither end may get more than one state ahead of the other. */
static bool may_advance(const Port *planned, const DevicePort *port, PortState from)
{
    if (!port->is_configured || device_port_state(port) != from)
        return false;
    if (port->number == 0)
        return get8(port->device->switch_info, SWITCH_ENHANCED_PORT_0) && planned->served;
    return port_carries(planned) && port->peer && port->peer->is_configured &&
           device_port_state(port->peer) >= from;
}

static void advance(Rollout *rollout, PortState from, bool spares_hosts)
{
    const Snapshot *snap = rollout->snap;
    for (const Port *planned = snap->ports; planned < snap->ports + snap->n_ports; planned++) {
        if (planned->state == PORT_ACTIVE || planned->state < PORT_INIT ||
            (spares_hosts && !port_on_switch(snap, planned) &&
             planned != &snap->ports[snap->own_port]))
            continue;
        DevicePort *port = rollout_device_port(rollout, planned);
        if (!may_advance(planned, port, from))
            continue;
        if (!rollout->plan->grants->policy->is_open) /* and so worth the probes */
            port->just_activated = port->device->has_just_activated = true;
        subnet_ask(rollout->subnet, &set_port, rollout, port, from + 1);
    }
}

void port_setup_arm(Rollout *rollout)
{
    advance(rollout, PORT_INIT, false);
}

void port_setup_activate_switches(Rollout *rollout)
{
    advance(rollout, PORT_ARMED, true);
}

void port_setup_activate(Rollout *rollout)
{
    advance(rollout, PORT_ARMED, false);
}

/* A first failure may be a lost packet, or a cable that moved in mid-sweep. */
static bool is_outcast(const Subnet *subnet, const Trouble *trouble)
{
    if (trouble->kind == TROUBLE_DUPLICATE)
        return trouble->n_tries > 1;
    return trouble->n_tries >= TRIES_THAT_PROVE_SILENCE && !trouble->port->is_configured &&
           partition_keys_isolate(subnet);
}

void port_setup_evict(Rollout *rollout)
{
    g_autoptr(GPtrArray) troubles = troubles_list(&rollout->subnet->troubles);
    for (size_t i = 0; i < troubles->len; i++) {
        const Trouble *trouble = troubles->pdata[i];
        if (!device_is_switch(trouble->port->device) ||
            device_port_state(trouble->port) <= PORT_INIT || !is_outcast(rollout->subnet, trouble))
            continue;
        g_autofree char *name = device_port_name(trouble->port);
        log_line(rollout->subnet->log, LEVEL_ERROR,
                 "Taking the link at %s out of service, since %s", name,
                 trouble->kind == TROUBLE_DUPLICATE
                     ? "the node there is a clone"
                     : "the partitions cannot be put on the node there");
        subnet_ask(rollout->subnet, &evict, rollout, trouble->port, 0);
    }
}

void port_setup_note_absent(Rollout *rollout)
{
    const Snapshot *snap = rollout->snap;
    for (const Port *planned = snap->ports; planned < snap->ports + snap->n_ports; planned++) {
        DevicePort *port = rollout_device_port(rollout, planned);
        if (!planned->served && device_port_is_end_port(port))
            port->is_configured = port->has_reregistered = false;
    }
}

void port_setup_forget(Inventory *inventory)
{
    for_each_device (device, inventory)
        for (unsigned number = 0; number <= device->n_ports; number++)
            device->ports[number].is_configured = false;
}
