#include "sm/lane_tables.h"

#include <string.h>

#define WHAT "its lane tables"

enum { N_ARBITRATION_BLOCKS = 4, EVEN_WEIGHT = 64, MAP_SIZE = N_SERVICE_LEVELS / 2 };

/* A port's tables are brought up to date one after another, so that a large switch does not queue
 * a request for each pair of its ports. A request's index is the step: first the arbitration
 * blocks, then the map from each input port. */
enum { FIRST_MAP = N_ARBITRATION_BLOCKS, STEP_MASK = 0xFFFF, ONE_STEP_ONLY = 0x10000 };

/* The inventory may have changed since the plan was made. */
static const Port *planned(const Plan *plan, const DevicePort *port)
{
    const Snapshot *snap = plan->snap;
    NodeId id = port->device->node;
    const Node *node = id < snap->n_nodes && snap->nodes[id].guid == port->device->guid
                           ? &snap->nodes[id]
                           : snapshot_find_node(snap, port->device->guid);
    return node && port->number <= node->n_ports ? node_port(snap, node, port->number) : NULL;
}

static bool has_routing_lanes(const Plan *plan, const Port *out)
{
    return plan->routing->lanes.plan != LANES_FLAT && port_is_trunk(plan->snap, out);
}

static bool is_managed(const Plan *plan, const DevicePort *port, const Port *out)
{
    bool is_real = port->number
                       ? port_carries(out)
                       : out->served && get8(port->device->switch_info, SWITCH_ENHANCED_PORT_0);
    return is_real && (plan->grants->policy->has_qos || has_routing_lanes(plan, out));
}

static const QosTables *site_tables(const Plan *plan, QosKind kind)
{
    static const QosTables none = {0};
    return plan->grants->policy->has_qos ? &plan->grants->policy->tables[kind] : &none;
}

uint8_t lane_tables_classes(const Policy *policy)
{
    uint8_t highest = 0;
    for (size_t sl = 0; policy->has_qos && sl < N_SERVICE_LEVELS; sl++)
        if (policy->tables[QOS_SWITCH_PORT].lane_of[sl] != LANE_DROP)
            highest = MAX(highest, policy->tables[QOS_SWITCH_PORT].lane_of[sl]);
    return highest + 1;
}

bool lane_tables_map(const Plan *plan, const DevicePort *in, const DevicePort *out, uint8_t *data)
{
    const Port *exit = planned(plan, out);
    if (!exit || !is_managed(plan, out, exit) || !device_port_can(out, CAN_MAP_LANES))
        return false;
    const Port *entry = exit - out->number + in->number;
    const uint8_t *site =
        site_tables(plan, qos_kind(out->device->type, in->number | out->number))->lane_of;
    uint8_t lanes[N_SERVICE_LEVELS];
    lanes_map(&plan->routing->lanes, plan->snap, entry, exit, site, lanes);
    memset(data, 0, SMP_DATA_SIZE);
    for (unsigned sl = 0; sl < N_SERVICE_LEVELS; sl++)
        put(data, BITS(0, 4 * sl, 4), lanes[sl]);
    return true;
}

/* Gives each of the routing's lanes the weight of the site's lane that it stands for. Returns how
 * many entries that takes, of which only those that fit are stored. */
static size_t spread_weights(const Plan *plan, const Port *out, const ArbitrationEntry *site,
                             ArbitrationEntry *entries)
{
    size_t n = 0;
    for (const ArbitrationEntry *entry = site; entry < site + MAX_ARBITRATION_ENTRIES; entry++)
        for (uint8_t lane = 0; entry->weight && lane < out->n_vls; lane++)
            if (lanes_site_vl(&plan->routing->lanes, plan->snap, out, lane) == entry->lane &&
                n++ < MAX_ARBITRATION_ENTRIES)
                entries[n - 1] = (ArbitrationEntry){lane, entry->weight};
    return n;
}

static size_t arbitration_capacity(const DevicePort *port, bool is_high)
{
    return MIN(get8(port->info, is_high ? PORT_VLARB_HIGH_CAPACITY : PORT_VLARB_LOW_CAPACITY),
               MAX_ARBITRATION_ENTRIES);
}

/* A lane without weight starves, so where the site's weights cannot be spread, all get the same. */
static void weigh_routing_lanes(const Plan *plan, const DevicePort *port, const Port *out,
                                bool is_high, ArbitrationEntry *entries)
{
    const QosTables *site = site_tables(plan, QOS_SWITCH_PORT);
    ArbitrationEntry both[2][MAX_ARBITRATION_ENTRIES] = {0};
    size_t n_low = spread_weights(plan, out, site->low, both[false]);
    size_t n_high = spread_weights(plan, out, site->high, both[true]);
    if (n_low + n_high && n_low <= arbitration_capacity(port, false) &&
        n_high <= arbitration_capacity(port, true)) {
        memcpy(entries, both[is_high], sizeof both[is_high]);
        return;
    }
    for (uint8_t lane = 0; !is_high && lane < out->n_vls; lane++)
        entries[lane] = (ArbitrationEntry){lane, EVEN_WEIGHT};
}

/* Towards a host each class has one lane, which gets the weight of its first between switches. */
static void weigh_torus_classes(const ArbitrationEntry *site, size_t n, ArbitrationEntry *entries)
{
    for (const ArbitrationEntry *entry = site; entry < site + n; entry++)
        if (entry->lane % TORUS_LANES == 0)
            *entries++ = (ArbitrationEntry){entry->lane / TORUS_LANES % 2, entry->weight};
}

static size_t entries_in_block(const DevicePort *port, unsigned block)
{
    size_t first = block % 2 ? 0 : VLARB_BLOCK_SIZE;
    size_t capacity = arbitration_capacity(port, block > 2);
    return capacity > first ? MIN(capacity - first, VLARB_BLOCK_SIZE) : 0;
}

bool lane_tables_arbitration(const Plan *plan, const DevicePort *port, unsigned block,
                             uint8_t *data)
{
    const Port *out = planned(plan, port);
    if (!out || !is_managed(plan, port, out) || block < 1 || block > N_ARBITRATION_BLOCKS ||
        !entries_in_block(port, block))
        return false;
    const QosTables *site = site_tables(plan, qos_kind(port->device->type, port->number));
    ArbitrationEntry entries[MAX_ARBITRATION_ENTRIES] = {0};
    const ArbitrationEntry *asked = block > 2 ? site->high : site->low;
    /* A site that asks for QoS on a torus writes its tables for the lanes between switches. */
    bool names_real_lanes =
        plan->routing->lanes.plan == LANES_TORUS && plan->grants->policy->has_qos;
    if (has_routing_lanes(plan, out) && !names_real_lanes)
        weigh_routing_lanes(plan, port, out, block > 2, entries);
    else if (names_real_lanes && !has_routing_lanes(plan, out) && device_is_switch(port->device))
        weigh_torus_classes(asked, arbitration_capacity(port, block > 2), entries);
    else
        memcpy(entries, asked, sizeof entries);

    const ArbitrationEntry *entry = &entries[block % 2 ? 0 : VLARB_BLOCK_SIZE];
    memset(data, 0, SMP_DATA_SIZE);
    for (size_t i = 0; i < entries_in_block(port, block); i++, entry++) {
        data[2 * i] = entry->lane % MAX(out->n_vls, 1);
        data[2 * i + 1] = entry->weight;
    }
    return true;
}

static unsigned n_steps(const DevicePort *port)
{
    return FIRST_MAP + (device_is_switch(port->device) ? port->device->n_ports + 1U : 1);
}

/* Returns how many bytes of data count: 0 if the step has no table. */
static size_t describe_step(const Plan *plan, const DevicePort *port, unsigned step, uint8_t *data)
{
    if (step < FIRST_MAP)
        return lane_tables_arbitration(plan, port, step + 1, data)
                   ? 2 * entries_in_block(port, step + 1)
                   : 0;
    const DevicePort *in =
        device_is_switch(port->device) ? &port->device->ports[step - FIRST_MAP] : port;
    return lane_tables_map(plan, in, port, data) ? MAP_SIZE : 0;
}

static bool sets_all_inputs(const Rollout *rollout, const DevicePort *port, unsigned step)
{
    return step >= FIRST_MAP && rollout->subnet->config->use_optimized_slvl && port->number &&
           get8(port->device->switch_info, SWITCH_SETS_LANES_AT_ONCE) &&
           !has_routing_lanes(rollout->plan, rollout_planned_port(rollout, port));
}

static bool prepare(const Request *request, uint8_t *mad, unsigned method)
{
    const Rollout *rollout = request->owner;
    const DevicePort *port = request->subject;
    unsigned step = request->index & STEP_MASK;
    uint32_t modifier = device_is_switch(port->device) ? port->number : 0;
    if (step < FIRST_MAP)
        modifier |= (step + 1) << 16;
    else if (method == METHOD_SET && sets_all_inputs(rollout, port, step))
        modifier |= MODIFIER_ALL_INPUTS;
    else
        modifier |= (step - FIRST_MAP) << 8;
    return subnet_address(rollout->subnet, port, mad, method,
                          step < FIRST_MAP ? ATTR_VL_ARBITRATION : ATTR_SL2VL, modifier) &&
           (method == METHOD_GET || describe_step(rollout->plan, port, step, mad + SMP_DATA_AT));
}

static bool prepare_check(const Request *request, uint8_t *mad)
{
    return prepare(request, mad, METHOD_GET);
}

static bool prepare_set(const Request *request, uint8_t *mad)
{
    return prepare(request, mad, METHOD_SET);
}

static void go_on(Rollout *rollout, DevicePort *port, uint32_t index);

static void end_step(const Request *request, bool ends_port)
{
    DevicePort *port = request->subject;
    if (ends_port || request->index & ONE_STEP_ONLY)
        port->device->n_lanes_unfinished--;
    else
        go_on(request->owner, port, request->index + 1);
}

/* A port that refuses the site's tables still carries traffic. One that refuses the routing's could
 * close a credit loop. */
static void step_failed(const Request *request, unsigned status)
{
    Rollout *rollout = request->owner;
    DevicePort *port = request->subject;
    bool is_map = (request->index & STEP_MASK) >= FIRST_MAP;
    if (status == STATUS_SILENCE ||
        (is_map && has_routing_lanes(rollout->plan, rollout_planned_port(rollout, port)))) {
        rollout_port_failed(rollout, port, WHAT, status);
        return;
    }
    if (!is_map || !rollout->subnet->config->suppress_sl2vl_mad_status_errors) {
        g_autofree char *name = device_port_name(port);
        log_line(rollout->subnet->log, LEVEL_ERROR, "%s refuses its %s table, with status 0x%04x",
                 name, is_map ? "SL-to-VL" : "VL arbitration", status);
    }
    end_step(request, is_map);
}

static void finish_set(const Request *request, const uint8_t *data, unsigned status)
{
    if (data)
        end_step(request,
                 sets_all_inputs(request->owner, request->subject, request->index & STEP_MASK));
    else
        step_failed(request, status);
}

static void set(Rollout *rollout, DevicePort *port, uint32_t index)
{
    static const RequestKind kind = {prepare_set, finish_set, false};
    subnet_ask(rollout->subnet, &kind, rollout, port, index);
}

static void finish_check(const Request *request, const uint8_t *data, unsigned status)
{
    Rollout *rollout = request->owner;
    uint8_t wanted[SMP_DATA_SIZE];
    size_t size =
        describe_step(rollout->plan, request->subject, request->index & STEP_MASK, wanted);
    if (!data)
        step_failed(request, status);
    else if (memcmp(data, wanted, size) != 0)
        set(rollout, request->subject, request->index);
    else
        end_step(request, false);
}

static bool is_live(const DevicePort *port)
{
    return port->number ? device_port_state(port) > PORT_INIT : device_is_live(port->device);
}

/* A live port most likely holds its tables already; any other is written without being read. */
static void go_on(Rollout *rollout, DevicePort *port, uint32_t index)
{
    static const RequestKind check = {prepare_check, finish_check, false};
    uint8_t data[SMP_DATA_SIZE];
    while (index < n_steps(port) && !describe_step(rollout->plan, port, index, data))
        index++;
    if (index == n_steps(port))
        port->device->n_lanes_unfinished--;
    else if (is_live(port))
        subnet_ask(rollout->subnet, &check, rollout, port, index);
    else
        set(rollout, port, index);
}

static uint32_t digest_of_site(const Policy *policy)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    if (policy->has_qos)
        g_checksum_update(sum, (const uint8_t *)policy->tables, sizeof policy->tables);
    uint32_t words[4];
    g_checksum_get_digest(sum, (uint8_t *)words, &(gsize){sizeof words});
    return words[0];
}

/* Changes with all that the port's tables depend on, but for what is plugged into the inputs. Never
 * 0. */
static uint32_t digest_of(const Plan *plan, const Port *out, uint32_t of_site)
{
    const Lanes *lanes = &plan->routing->lanes;
    uint32_t digest = out->n_vls | (lanes->plan == LANES_TORUS ? 1U << 16 : 0);
    if (has_routing_lanes(plan, out))
        digest |= lanes_on_link(lanes, out) << 4 | lanes->plan << 8 |
                  (lanes->axis ? lanes->axis[out - plan->snap->ports] : 0U) << 12;
    return (digest ^ of_site) << 1 | 1;
}

/* The routing's lanes depend on what an input leads to, so a link that comes up has its map to
 * every other port looked at. */
static void update_input(Rollout *rollout, Device *device, const DevicePort *in)
{
    for_each_device_port (out, device) {
        const Port *exit = rollout_planned_port(rollout, out);
        if (!out->lanes_digest || !has_routing_lanes(rollout->plan, exit) || !port_carries(exit) ||
            !device_port_can(out, CAN_MAP_LANES))
            continue;
        device->n_lanes_unfinished++;
        go_on(rollout, out, (FIRST_MAP + in->number) | ONE_STEP_ONLY);
    }
}

static void update_device(Rollout *rollout, Device *device, uint32_t of_site, bool live_only)
{
    const Plan *plan = rollout->plan;
    DevicePort *first = device->ports, *last = device->ports + device->n_ports;
    for (DevicePort *port = first; device->n_lanes_unfinished && port <= last; port++)
        port->lanes_digest = 0; /* a request failed, or a sweep was cut short */
    device->n_lanes_unfinished = 0;

    for (DevicePort *port = first + 1; !live_only && port <= last; port++)
        if (port->is_configured && device_port_state(port) == PORT_INIT)
            update_input(rollout, device, port);
    for (DevicePort *port = first + !device_is_switch(device); port <= last; port++) {
        const Port *out = rollout_planned_port(rollout, port);
        uint32_t digest = digest_of(plan, out, of_site);
        bool is_due = live_only ? is_live(port) && has_routing_lanes(plan, out)
                                : is_live(port) || port->is_configured;
        if (port->lanes_digest == digest || !is_due || !is_managed(plan, port, out))
            continue;
        port->lanes_digest = digest;
        device->n_lanes_unfinished++;
        go_on(rollout, port, 0);
    }
}

static void update(Rollout *rollout, bool live_only)
{
    const Policy *policy = rollout->plan->grants->policy;
    bool is_flat = rollout->plan->routing->lanes.plan == LANES_FLAT;
    if (is_flat && (live_only || !policy->has_qos))
        return;
    uint32_t of_site = digest_of_site(policy);
    size_t n_nodes = policy->has_qos ? rollout->snap->n_nodes : rollout->snap->n_switches;
    for (NodeId node = 0; node < n_nodes; node++)
        update_device(rollout, rollout->devices[node], of_site, live_only);
}

void lane_tables_write_live(Rollout *rollout)
{
    update(rollout, true);
}

void lane_tables_write(Rollout *rollout)
{
    update(rollout, false);
}
