/* MCMemberRecord: joining, creating, leaving and listing multicast groups. */
#include <string.h>

#include "sa/groups.h"
#include "sa/registry_records.h"

#define HAS(name) COMPONENT(MEMBER_HAS_##name)
#define NEEDED_TO_JOIN (HAS(MGID) | HAS(PORT_GID) | HAS(JOIN_STATE))
#define NEEDED_TO_CREATE (HAS(Q_KEY) | HAS(TRAFFIC_CLASS) | HAS(PKEY) | HAS(SL) | HAS(FLOW_LABEL))
/* What a creator chooses outright, and the validation settings hold others to. */
#define PLAIN_TERMS (NEEDED_TO_CREATE | HAS(HOP_LIMIT))
#define OF_THE_MEMBER (HAS(JOIN_STATE) | COMPONENT(MEMBER_HAS_JOIN_STATE + 1))

enum { SIGNATURE_OF_SA = 0xA01B, MGID_RESERVED_FLAGS = BITS(1, 0, 3) };

static const Component components[] = {
    EXACT(128), EXACT(128),   EXACT(32),     EXACT(16),     SELECTED_CODE,
    EXACT(8),   PKEY_BY_BASE, SELECTED_RATE, SELECTED_CODE, EXACT(4),
    EXACT(20),  EXACT(8),     EXACT(4),      EXACT(4),      EXACT(1),
};

static const Graded mtu = {MEMBER_MTU_AT, MEMBER_HAS_MTU, false};
static const Graded rate = {MEMBER_RATE_AT, MEMBER_HAS_RATE, true};
static const Graded lifetime = {MEMBER_LIFETIME_AT, MEMBER_HAS_LIFETIME, false};

static Groups *groups_of(const Query *query)
{
    return query->context->registry->groups;
}

static unsigned refuse(const Query *query, unsigned status, const char *reason)
{
    return query_refuse(query, status, query->method == METHOD_SET ? "join" : "leave",
                        query->record + MEMBER_MGID_AT, reason);
}

/* The reply comes first, because a leave may end the group. */
static unsigned reply_and_set(Query *query, Group *group, Member member)
{
    group_describe(group, &member, get64(query->record + MEMBER_PORT_GID_AT, GID_PREFIX),
                   query_add_record(query));
    groups_set_member(groups_of(query), group, member);
    return STATUS_OK;
}

static bool are_in_partition(const Query *query, const Port *port, const uint8_t *record)
{
    uint16_t pkey = get16(record, MEMBER_PKEY);
    return context_held_pkey(query->context, port, pkey) &&
           (query->trusted || context_held_pkey(query->context, query->requester, pkey));
}

/* On a torus only two SLs are free of credit loops, so a request for another means one of them. */
static uint8_t sl_granted(const Query *query)
{
    return lanes_multicast_sl(&query->plan->routing->lanes, get8(query->record, MEMBER_SL));
}

static bool has_plain_terms_of(const Query *query, const Group *group)
{
    return query_matches(query, group->record, PLAIN_TERMS & ~HAS(SL)) &&
           (!query_has(query, MEMBER_HAS_SL) ||
            sl_granted(query) == get8(group->record, MEMBER_SL));
}

static void invent_mgid(const Query *query, uint8_t *mgid)
{
    enum { TRANSIENT = 0xFF10, SERIAL = BYTES(12, 4) };
    put(mgid, BYTES(0, 2), TRANSIENT);
    put(mgid, MGID_SCOPE,
        query_has(query, MEMBER_HAS_SCOPE) ? get8(query->record, MEMBER_SCOPE) : SCOPE_LINK_LOCAL);
    put(mgid, MGID_SIGNATURE, SIGNATURE_OF_SA);
    put(mgid, BYTES(4, 8), query->settings->subnet_prefix);
    uint64_t serial = query->context->registry->version;
    do
        put(mgid, SERIAL, serial++);
    while (groups_find(groups_of(query), mgid));
}

/* A group's rate paces its senders, and bars slower ports. */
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

static bool choose_codes(const Query *query, const Port *port, uint8_t *record)
{
    enum { LONGEST_LIFETIME = 63 };
    unsigned highest_code = MIN(port->highest_rate_code, query->settings->highest_rate_code);
    unsigned port_rate = rate_code_within(link_rate_mbps(port->rate), highest_code);
    GroupGrades usual = groups_usual_grades(groups_of(query));
    unsigned usual_lifetime = query->settings->packet_lifetime;
    return choose_code(query, record, mtu, MTU_CODE_256, usual.mtu, port->mtu) &&
           choose_code(query, record, rate, RATE_CODE_SLOWEST,
                       rate_code_within(rate_code_mbps(usual.rate), highest_code), port_rate) &&
           choose_code(query, record, lifetime, 0, usual_lifetime,
                       query_accepts(query, lifetime, usual_lifetime) ? usual_lifetime
                                                                      : LONGEST_LIFETIME);
}

/* NULL if there is nothing against it. */
static const char *objection_to_mgid(const Query *query, const uint8_t *mgid)
{
    uint8_t broadcast_mgid[GID_SIZE];
    if (mgid[0] != GID_MULTICAST_BYTE)
        return "that is no multicast GID";
    if (!query->context->registry->settings.validates_ipoib_groups)
        return NULL;
    if (get16(mgid, MGID_SIGNATURE) == SIGNATURE_OF_SA &&
        get8(mgid, MGID_SCOPE) == SCOPE_LINK_LOCAL)
        return "such GIDs are the manager's to choose";
    if (!mgid_broadcast_of(mgid, broadcast_mgid))
        return get8(mgid, MGID_RESERVED_FLAGS) ? "it has reserved flags set" : NULL;
    if (memcmp(mgid, broadcast_mgid, GID_SIZE) == 0)
        return get16(mgid, BITS(4, 1, 15)) == get16(query->record, MEMBER_PKEY_BASE)
                   ? NULL
                   : "it is another partition's broadcast group";
    const Group *broadcast = groups_find(groups_of(query), broadcast_mgid);
    if (!broadcast)
        return "its partition has no IPoIB broadcast group";
    return has_plain_terms_of(query, broadcast)
               ? NULL
               : "it disagrees with its broadcast group (ipoib_mcgroup_creation_validation)";
}

static unsigned create(Query *query, Member member)
{
    /* IPoIB tries this for every address that it sends to, so it is not worth a line in the log. */
    if (!(member.join_state & (JOIN_FULL | JOIN_SEND_ONLY_FULL)))
        return SA_INVALID_REQUEST;
    if ((query->components & NEEDED_TO_CREATE) != NEEDED_TO_CREATE)
        return refuse(query, SA_TOO_FEW_COMPONENTS,
                      "there is no such group; a broadcast group needs \"ipoib\" in its partition");

    uint8_t record[MEMBER_RECORD_SIZE] = {0}, *mgid = record + MEMBER_MGID_AT;
    query_copy(query, record, HAS(MGID) | PLAIN_TERMS);
    const char *objection = gid_is_zero(mgid) ? NULL : objection_to_mgid(query, mgid);
    if (objection)
        return refuse(query, SA_INVALID_REQUEST, objection);
    if (!are_in_partition(query, member.port, record))
        return refuse(query, SA_INVALID_REQUEST, "the port is not in that partition");
    if (!choose_codes(query, member.port, record))
        return refuse(query, SA_INVALID_REQUEST, "its link cannot give that MTU, rate or lifetime");
    if (gid_is_zero(mgid))
        invent_mgid(query, mgid);
    put(record, MEMBER_SL, sl_granted(query));
    put(record, MEMBER_SCOPE, get8(mgid, MGID_SCOPE));

    Group *group = groups_add(groups_of(query), record, member.sponsor);
    return group ? reply_and_set(query, group, member)
                 : refuse(query, SA_NO_RESOURCES,
                          "no MLID is left for it; consolidate_ipv6_snm_req may free many");
}

static unsigned join(Query *query, Group *group, Member member, uint8_t held)
{
    bool is_strict = query->context->registry->settings.validates_joins;
    if (!held && !groups_may_sponsor(groups_of(query), member.sponsor))
        return refuse(query, SA_NO_RESOURCES, "it has reached the limit of memberships");
    if (!group)
        return create(query, member);
    if (!are_in_partition(query, member.port, group->record))
        return refuse(query, SA_INVALID_REQUEST, "the port is not in the group's partition");
    if (!group_suits_link(group, member.port))
        return refuse(query, SA_INVALID_REQUEST, "its link is below the group's MTU or rate");
    if (!query_matches(query, group->record, HAS(MTU) | HAS(RATE)))
        return refuse(query, SA_INVALID_REQUEST,
                      "it asks for another MTU or rate than the group's");
    if (is_strict && !has_plain_terms_of(query, group))
        return refuse(query, SA_INVALID_REQUEST,
                      "it disagrees with the group (mcgroup_join_validation)");
    member.join_state |= held;
    return reply_and_set(query, group, member);
}

static unsigned join_or_leave(Query *query)
{
    const uint8_t *gid = query->record + MEMBER_PORT_GID_AT;
    if ((query->components & NEEDED_TO_JOIN) != NEEDED_TO_JOIN)
        return SA_TOO_FEW_COMPONENTS;
    uint64_t prefix = get64(gid, GID_PREFIX);
    if (prefix != query->settings->subnet_prefix && prefix != LINK_LOCAL_PREFIX)
        return SA_INVALID_GID;
    const Port *port = context_port_with_gid(query->context, gid);
    Member member = {get64(gid, GID_GUID), query->requester->guid, port,
                     get8(query->record, MEMBER_JOIN_STATE), port != query->requester};
    if (!port || !member.join_state || (member.by_proxy && !query_sees(query, port)))
        return SA_INVALID_REQUEST;

    Group *group = groups_find(groups_of(query), query->record + MEMBER_MGID_AT);
    const Member *old = group ? group_find_member(group, member.guid) : NULL;
    if (old && !old->by_proxy && member.by_proxy)
        return refuse(query, SA_INVALID_REQUEST,
                      "the member joined by itself, so no proxy may act");
    if (query->method == METHOD_SET)
        return join(query, group, member, old ? old->join_state : 0);

    if (!old || member.join_state & ~old->join_state ||
        !are_in_partition(query, port, group->record))
        return SA_INVALID_REQUEST;
    member.join_state ^= old->join_state;
    member.by_proxy = old->by_proxy;
    return reply_and_set(query, group, member);
}

/* Only a trusted requester learns who the members are. */
static void offer(Query *query, const Group *group, const Member *member)
{
    uint8_t record[MEMBER_RECORD_SIZE];
    group_describe(group, member, query->settings->subnet_prefix, record);
    bool may_know = query->trusted || (member && member->port == query->requester);
    if (query_matches(query, may_know ? record : group->record, OF_THE_MEMBER))
        memcpy(query_add_record(query), query->trusted ? record : group->record, sizeof record);
}

static void list_group(Query *query, const void *value)
{
    const Group *group = value;
    if (!query_matches(query, group->record, ~(HAS(PORT_GID) | OF_THE_MEMBER)) ||
        !context_held_pkey(query->context, query->requester, get16(group->record, MEMBER_PKEY)))
        return;
    if (query_has(query, MEMBER_HAS_PORT_GID)) {
        const Member *member =
            group_find_member(group, get64(query->record + MEMBER_PORT_GID_AT, GID_GUID));
        if (member)
            offer(query, group, member);
    } else if (query->trusted) {
        for_each_in_tree (const Member, member, group->members)
            offer(query, group, member);
    } else {
        offer(query, group, NULL);
    }
}

static unsigned answer(Query *query)
{
    if (query->method == METHOD_SET || query->method == METHOD_DELETE)
        return join_or_leave(query);
    if (!query_has(query, MEMBER_HAS_MGID))
        return query_scan_tree(query, groups_all(groups_of(query)), GID_SIZE, list_group);
    const Group *group = groups_find(groups_of(query), query->record + MEMBER_MGID_AT);
    if (group)
        list_group(query, group);
    return STATUS_OK;
}

const RecordKind member_records = {ATTR_MEMBER_RECORD, SERVES_READS | SERVES_WRITES,
                                   MEMBER_RECORD_SIZE, COMPONENTS(components), answer};
