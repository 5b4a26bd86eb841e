#include "sa/member_records.h"

#include <string.h>

#define HAS(component) (UINT64_C(1) << MEMBER_HAS_##component)
#define NEEDED_TO_JOIN (HAS(MGID) | HAS(PORT_GID) | HAS(JOIN_STATE))
#define NEEDED_TO_CREATE                                                                           \
    (NEEDED_TO_JOIN | HAS(Q_KEY) | HAS(TRAFFIC_CLASS) | HAS(PKEY) | HAS(SL) | HAS(FLOW_LABEL))

static const Graded mtu = {MEMBER_MTU_AT, MEMBER_HAS_MTU, false};
static const Graded rate = {MEMBER_RATE_AT, MEMBER_HAS_RATE, true};
static const Graded lifetime = {MEMBER_LIFETIME_AT, MEMBER_HAS_LIFETIME, false};

/* What a creator chooses, and every other request must agree with. */
static const struct {
    unsigned component;
    Field field;
} plain_fields[] = {
    {MEMBER_HAS_Q_KEY, MEMBER_Q_KEY},           {MEMBER_HAS_TRAFFIC_CLASS, MEMBER_TRAFFIC_CLASS},
    {MEMBER_HAS_PKEY, MEMBER_PKEY_BASE},        {MEMBER_HAS_SL, MEMBER_SL},
    {MEMBER_HAS_FLOW_LABEL, MEMBER_FLOW_LABEL}, {MEMBER_HAS_HOP_LIMIT, MEMBER_HOP_LIMIT},
};

void member_records_add_broadcast_group(Groups *groups, const SaSettings *settings)
{
    enum { IPOIB_Q_KEY = 0x0B1B };
    uint8_t record[MEMBER_RECORD_SIZE] = {0};
    put(record, GID_PREFIX, UINT64_C(0xFF12401BFFFF0000));
    put(record, GID_GUID, UINT32_MAX);
    put(record, MEMBER_Q_KEY, IPOIB_Q_KEY);
    put(record, MEMBER_PKEY, PKEY_DEFAULT);
    put(record, MEMBER_SCOPE, SCOPE_LINK_LOCAL);
    record_put_exactly(record, mtu, MTU_CODE_2048);
    record_put_exactly(record, rate, RATE_CODE_10_GBPS);
    record_put_exactly(record, lifetime, settings->packet_lifetime);
    groups_add(groups, record, 1)->permanent = true;
}

static unsigned code_of(const Group *group, Graded graded)
{
    return get8(group->record, SELECTED_AT(graded.at));
}

static bool differs(const Query *query, const Group *group, unsigned component, Field field)
{
    return query_has(query, component) &&
           get64(query->record, field) != get64(group->record, field);
}

static bool agrees(const Query *query, const Group *group)
{
    for (size_t i = 0; i < G_N_ELEMENTS(plain_fields); i++)
        if (differs(query, group, plain_fields[i].component, plain_fields[i].field))
            return false;
    return !differs(query, group, MEMBER_HAS_MLID, MEMBER_MLID) &&
           !differs(query, group, MEMBER_HAS_SCOPE, MEMBER_SCOPE) &&
           query_accepts(query, mtu, code_of(group, mtu)) &&
           query_accepts(query, rate, code_of(group, rate)) &&
           query_accepts(query, lifetime, code_of(group, lifetime));
}

static uint8_t *add_record(Query *query, const Group *group, const Member *member)
{
    uint8_t *record = memcpy(query_add_record(query), group->record, MEMBER_RECORD_SIZE);
    if (member) {
        put(record + MEMBER_PORT_GID_AT, GID_PREFIX, query->settings->subnet_prefix);
        put(record + MEMBER_PORT_GID_AT, GID_GUID, member->port);
        put(record, MEMBER_JOIN_STATE, member->join_state);
        put(record, MEMBER_PROXY, member->by_proxy);
    }
    return record;
}

/* The reply comes first, because a leave may end the group. */
static unsigned reply_and_set(Query *query, Groups *groups, Group *group, Member member)
{
    uint8_t *record = add_record(query, group, &member);
    memcpy(record + MEMBER_PORT_GID_AT, query->record + MEMBER_PORT_GID_AT, GID_SIZE);
    groups_set_member(groups, group, member);
    return STATUS_OK;
}

static size_t group_limit(const Snapshot *snap)
{
    size_t limit = SIZE_MAX;
    for (const Node *node = snap->nodes; node < snap->nodes + snap->n_switches; node++)
        if (node_port(snap, node, 0)->served)
            limit = MIN(limit, node->mft_capacity);
    return limit;
}

static void invent_mgid(const Query *query, const Groups *groups, uint8_t *mgid)
{
    enum { TRANSIENT = 0xFF10, MADE_BY_SA = 0xA01B };
    put(mgid, BYTES(0, 2), TRANSIENT);
    put(mgid, MGID_SCOPE,
        query_has(query, MEMBER_HAS_SCOPE) ? get8(query->record, MEMBER_SCOPE) : SCOPE_LINK_LOCAL);
    put(mgid, MGID_SIGNATURE, MADE_BY_SA);
    put(mgid, BYTES(4, 8), query->settings->subnet_prefix);
    for (uint32_t serial = 1; serial == 1 || groups_find(groups, mgid); serial++)
        put(mgid, BYTES(12, 4), serial);
}

/* Unless more is asked for, a new group is as open to slow ports as the broadcast group. */
static bool choose_code(const Query *query, uint8_t *record, Graded graded, unsigned lowest,
                        unsigned usual, unsigned best)
{
    int code = query_best_accepted(query, graded, lowest, best);
    if (code >= 0 && !query_has(query, graded.component) &&
        (graded.is_rate ? rate_code_mbps(usual) < rate_code_mbps(best) : usual < best))
        code = (int)usual;
    record_put_exactly(record, graded, (unsigned)MAX(code, 0));
    return code >= 0;
}

static unsigned describe_new_group(const Query *query, const Groups *groups, const Port *port,
                                   uint8_t *record)
{
    enum { LONGEST_LIFETIME = 63 };
    static const uint8_t no_gid[GID_SIZE];
    if ((query->components & NEEDED_TO_CREATE) != NEEDED_TO_CREATE)
        return SA_TOO_FEW_COMPONENTS;
    if (!(get8(query->record, MEMBER_JOIN_STATE) & (JOIN_FULL | JOIN_SEND_ONLY_FULL)) ||
        get16(query->record, MEMBER_PKEY_BASE) != PKEY_BASE)
        return SA_INVALID_REQUEST;

    memcpy(record + MEMBER_MGID_AT, query->record + MEMBER_MGID_AT, GID_SIZE);
    if (memcmp(record + MEMBER_MGID_AT, no_gid, GID_SIZE) == 0)
        invent_mgid(query, groups, record + MEMBER_MGID_AT);
    for (size_t i = 0; i < G_N_ELEMENTS(plain_fields); i++)
        if (query_has(query, plain_fields[i].component))
            put(record, plain_fields[i].field, get64(query->record, plain_fields[i].field));
    put(record, MEMBER_PKEY, PKEY_DEFAULT);
    put(record, MEMBER_SCOPE, get8(record + MEMBER_MGID_AT, MGID_SCOPE));

    unsigned port_rate = rate_code_within(link_rate_mbps(port->rate), port->highest_rate_code);
    unsigned usual_lifetime = query->settings->packet_lifetime;
    bool feasible =
        record[MEMBER_MGID_AT] == GID_MULTICAST_BYTE &&
        choose_code(query, record, mtu, MTU_CODE_256, MTU_CODE_2048, port->mtu) &&
        choose_code(query, record, rate, RATE_CODE_SLOWEST, RATE_CODE_10_GBPS, port_rate) &&
        choose_code(query, record, lifetime, 0, usual_lifetime,
                    query_accepts(query, lifetime, usual_lifetime) ? usual_lifetime
                                                                   : LONGEST_LIFETIME);
    return feasible ? STATUS_OK : SA_INVALID_REQUEST;
}

static bool can_carry(const Port *port, const Group *group)
{
    return port->mtu >= code_of(group, mtu) &&
           link_rate_mbps(port->rate) >= rate_code_mbps(code_of(group, rate));
}

static unsigned create(Query *query, Groups *groups, const Port *port, Member member)
{
    uint8_t record[MEMBER_RECORD_SIZE] = {0};
    unsigned status = describe_new_group(query, groups, port, record);
    if (status != STATUS_OK)
        return status;
    Group *group = groups_add(groups, record, group_limit(query->plan->snap));
    return group ? reply_and_set(query, groups, group, member) : SA_NO_RESOURCES;
}

static unsigned join_or_leave(Query *query, Groups *groups)
{
    if ((query->components & NEEDED_TO_JOIN) != NEEDED_TO_JOIN)
        return SA_TOO_FEW_COMPONENTS;
    const Port *port = context_port_with_gid(query->context, query->record + MEMBER_PORT_GID_AT);
    uint8_t asked = get8(query->record, MEMBER_JOIN_STATE);
    if (!port || !asked)
        return SA_INVALID_REQUEST;

    Member member = {port->guid, asked, port != query->requester};
    Group *group = groups_find(groups, query->record + MEMBER_MGID_AT);
    if (!group)
        return query->method == METHOD_SET ? create(query, groups, port, member)
                                           : SA_INVALID_REQUEST;
    const Member *old = group_find_member(group, port->guid);
    uint8_t held = old ? old->join_state : 0;
    if (old && !old->by_proxy && member.by_proxy)
        return SA_INVALID_REQUEST;

    bool allowed = query->method == METHOD_SET ? agrees(query, group) && can_carry(port, group)
                                               : (held & asked) == asked;
    member.join_state = query->method == METHOD_SET ? held | asked : held & (uint8_t)~asked;
    return allowed ? reply_and_set(query, groups, group, member) : SA_INVALID_REQUEST;
}

/* Only a trusted requester learns who the members are. */
static void list_group(Query *query, const Group *group)
{
    if (query_has(query, MEMBER_HAS_PORT_GID)) {
        const Member *member =
            group_find_member(group, get64(query->record + MEMBER_PORT_GID_AT, GID_GUID));
        if (member)
            add_record(query, group, query->trusted ? member : NULL);
        return;
    }
    if (!query->trusted || !g_hash_table_size(group->members)) {
        add_record(query, group, NULL);
        return;
    }
    GHashTableIter members;
    g_hash_table_iter_init(&members, group->members);
    for (Member *member; g_hash_table_iter_next(&members, NULL, (void **)&member);)
        add_record(query, group, member);
}

unsigned member_records_answer(Query *query, Groups *groups)
{
    if (query->method == METHOD_SET || query->method == METHOD_DELETE)
        return join_or_leave(query, groups);

    for (size_t number = 0; number < groups_extent(groups); number++) {
        const Group *group = groups_at(groups, number);
        if (group && agrees(query, group) &&
            (!query_has(query, MEMBER_HAS_MGID) ||
             memcmp(group->record + MEMBER_MGID_AT, query->record + MEMBER_MGID_AT, GID_SIZE) == 0))
            list_group(query, group);
    }
    return STATUS_OK;
}
