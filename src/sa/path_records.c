#include "sa/path_records.h"

#include <string.h>

#include "sa/groups.h"

static const Graded mtu = {PATH_MTU_AT, PATH_HAS_MTU, false};
static const Graded rate = {PATH_RATE_AT, PATH_HAS_RATE, true};
static const Graded lifetime = {PATH_LIFETIME_AT, PATH_HAS_LIFETIME, false};

/* Inputs to policy, not filters; the reply repeats them. */
static const struct {
    unsigned component;
    Field field;
} echoed_fields[] = {
    {PATH_HAS_SERVICE_ID, PATH_SERVICE_ID},       {PATH_HAS_FLOW_LABEL, PATH_FLOW_LABEL},
    {PATH_HAS_TRAFFIC_CLASS, PATH_TRAFFIC_CLASS}, {PATH_HAS_PKEY, PATH_PKEY},
    {PATH_HAS_QOS_CLASS, PATH_QOS_CLASS},
};

/* The ports that one end of the request may be. */
typedef struct {
    const PortId *ports;
    size_t n_ports;
    PortId only;
    Lid lid; /* LID_NONE for any of the port's */
} End;

typedef struct {
    unsigned mtu;
    uint32_t mbps;
} Capacity;

static unsigned find_end(const Query *query, End *end, unsigned gid_component, size_t gid_at,
                         unsigned lid_component, Field lid_field)
{
    const Snapshot *snap = query->plan->snap;
    *end = (End){.ports = snap->end_ports, .n_ports = snap->n_end_ports};
    const Port *port = NULL;
    if (query_has(query, gid_component)) {
        port = context_port_with_gid(query->context, query->record + gid_at);
        if (!port)
            return SA_INVALID_GID;
    }
    if (query_has(query, lid_component)) {
        end->lid = get16(query->record, lid_field);
        const Port *holder = plan_port(query->plan, end->lid);
        if (!holder || (port && port != holder))
            return SA_NO_RECORDS;
        port = holder;
    }
    if (port) {
        end->only = (PortId)(port - snap->ports);
        end->ports = &end->only;
        end->n_ports = 1;
    }
    return STATUS_OK;
}

static void narrow(Capacity *capacity, const Port *port)
{
    capacity->mtu = MIN(capacity->mtu, port->mtu);
    if (port->number != 0)
        capacity->mbps = MIN(capacity->mbps, link_rate_mbps(port->rate));
}

/* The verifier has shown that the walk arrives. */
static void narrow_along_route(const Plan *plan, const Port *from, Lid to, Capacity *capacity)
{
    narrow(capacity, from);
    const Port *entry = port_exit(plan->snap, from);
    if (!entry || from == plan_port(plan, to))
        return;
    for (NodeId s = entry->node; s != plan->routing->exits[to].at;) {
        const Port *out = plan_next_port(plan, s, to);
        narrow(capacity, out);
        s = port_peer(plan->snap, out)->node;
    }
}

static void put_gid(const Query *query, uint8_t *record, unsigned component, size_t at,
                    const Port *port)
{
    put(record + at, GID_PREFIX,
        query_has(query, component) ? get64(query->record + at, GID_PREFIX)
                                    : query->settings->subnet_prefix);
    put(record + at, GID_GUID, port->guid);
}

/* Starts a record, unless the request rules out every value that the path can offer. */
static uint8_t *offer(Query *query, const Port *source, Lid slid, unsigned best_mtu,
                      unsigned best_rate, unsigned best_lifetime)
{
    int codes[] = {query_best_accepted(query, mtu, MTU_CODE_256, best_mtu),
                   query_best_accepted(query, rate, RATE_CODE_SLOWEST, best_rate),
                   query_best_accepted(query, lifetime, 0, best_lifetime)};
    if (codes[0] < 0 || codes[1] < 0 || codes[2] < 0)
        return NULL;

    uint8_t *record = query_add_record(query);
    put(record, PATH_PKEY, PKEY_DEFAULT);
    for (size_t i = 0; i < G_N_ELEMENTS(echoed_fields); i++)
        if (query_has(query, echoed_fields[i].component))
            put(record, echoed_fields[i].field, get64(query->record, echoed_fields[i].field));
    put_gid(query, record, PATH_HAS_SGID, PATH_SGID_AT, source);
    put(record, PATH_SLID, slid);
    put(record, PATH_REVERSIBLE, 1);
    record_put_exactly(record, mtu, (unsigned)codes[0]);
    record_put_exactly(record, rate, (unsigned)codes[1]);
    record_put_exactly(record, lifetime, (unsigned)codes[2]);
    return record;
}

/* A connection uses one record both ways, so it holds for the way back too. */
static void add_path(Query *query, const Port *source, Lid slid, const Port *target, Lid dlid)
{
    Capacity capacity = {MTU_CODE_4096, UINT32_MAX};
    narrow_along_route(query->plan, source, dlid, &capacity);
    narrow_along_route(query->plan, target, slid, &capacity);
    if (capacity.mbps == UINT32_MAX)
        capacity.mbps = link_rate_mbps(source->rate);
    unsigned highest_code = MIN(source->highest_rate_code, target->highest_rate_code);
    highest_code = MIN(highest_code, query->settings->highest_rate_code);

    uint8_t *record =
        offer(query, source, slid, capacity.mtu, rate_code_within(capacity.mbps, highest_code),
              source == target ? 0 : query->settings->packet_lifetime);
    if (!record)
        return;
    put_gid(query, record, PATH_HAS_DGID, PATH_DGID_AT, target);
    put(record, PATH_DLID, dlid);
    /* The routes are safe on every service level. */
    put(record, PATH_SL, query_has(query, PATH_HAS_SL) ? get8(query->record, PATH_SL) : 0);
}

static unsigned lid_count(const Query *query, const End *end, PortId port)
{
    return end->lid ? 1 : 1U << port_lmc(query->plan->addresses, query->plan->snap, port);
}

/* Pairs of LIDs that share neither come first, since they take different ways. */
static void add_paths(Query *query, const End *from, PortId source, const End *to, PortId target)
{
    const Plan *plan = query->plan;
    unsigned slid = from->lid ? from->lid : plan->addresses->lid_of_port[source];
    unsigned dlid = to->lid ? to->lid : plan->addresses->lid_of_port[target];
    unsigned n_slids = lid_count(query, from, source), n_dlids = lid_count(query, to, target);
    size_t wanted = MAX(n_slids, n_dlids), n_before = query->n_records;
    if (query_has(query, PATH_HAS_COUNT) && get8(query->record, PATH_COUNT))
        wanted = get8(query->record, PATH_COUNT);
    if (query->method == METHOD_GET)
        wanted = 1;

    for (unsigned i = 0; slid && dlid && i < n_slids * n_dlids; i++) {
        if (query->n_records - n_before == wanted)
            break;
        add_path(query, &plan->snap->ports[source], (Lid)(slid + (i + i / n_dlids) % n_slids),
                 &plan->snap->ports[target], (Lid)(dlid + i % n_dlids));
    }
}

static unsigned add_group_path(Query *query, const Groups *groups, const End *from)
{
    const Group *group = groups_find(groups, query->record + PATH_DGID_AT);
    if (!group)
        return SA_INVALID_GID;
    const Port *source =
        from->n_ports == 1 ? &query->plan->snap->ports[from->ports[0]] : query->requester;
    uint8_t *record = offer(query, source, from->lid ? from->lid : plan_lid(query->plan, source),
                            get8(group->record, SELECTED_AT(MEMBER_MTU_AT)),
                            get8(group->record, SELECTED_AT(MEMBER_RATE_AT)),
                            get8(group->record, SELECTED_AT(MEMBER_LIFETIME_AT)));
    if (!record)
        return STATUS_OK;
    memcpy(record + PATH_DGID_AT, group->record + MEMBER_MGID_AT, GID_SIZE);
    put(record, PATH_DLID, get16(group->record, MEMBER_MLID));
    put(record, PATH_SL, get8(group->record, MEMBER_SL));
    put(record, PATH_FLOW_LABEL, get32(group->record, MEMBER_FLOW_LABEL));
    put(record, PATH_HOP_LIMIT, get8(group->record, MEMBER_HOP_LIMIT));
    put(record, PATH_TRAFFIC_CLASS, get8(group->record, MEMBER_TRAFFIC_CLASS));
    return STATUS_OK;
}

static unsigned answer(Query *query)
{
    End from, to;
    unsigned status = find_end(query, &from, PATH_HAS_SGID, PATH_SGID_AT, PATH_HAS_SLID, PATH_SLID);
    if (status != STATUS_OK)
        return status;
    if (query_has(query, PATH_HAS_PKEY) &&
        (get16(query->record, PATH_PKEY) & PKEY_BASE) != PKEY_BASE)
        return SA_NO_RECORDS;
    if (query_has(query, PATH_HAS_DGID) && query->record[PATH_DGID_AT] == GID_MULTICAST_BYTE)
        return add_group_path(query, query->context->groups, &from);
    status = find_end(query, &to, PATH_HAS_DGID, PATH_DGID_AT, PATH_HAS_DLID, PATH_DLID);
    if (status != STATUS_OK)
        return status;

    size_t n_pairs = from.n_ports * to.n_ports;
    for (size_t pair = 0; pair < n_pairs; pair++) {
        if (n_pairs > 65536 || query->n_records > 65536)
            return SA_NO_RESOURCES;
        add_paths(query, &from, from.ports[pair / to.n_ports], &to, to.ports[pair % to.n_ports]);
        if (query->method == METHOD_GET && query->n_records)
            break;
    }
    return STATUS_OK;
}

const RecordKind path_records = {ATTR_PATH_RECORD, SERVES_READS, PATH_RECORD_SIZE,
                                 .answer = answer};
