#include "sa/path_records.h"

#include <string.h>

#include "sa/groups.h"

/* Nothing is matched against these: the ends are looked up, and the rest is put to policy. */
/* clang-format off */
static const Component components[] = {
    IGNORED(8), IGNORED(56),                              /* service */
    IGNORED(128), IGNORED(128), IGNORED(16), IGNORED(16), /* the ends */
    IGNORED(1), IGNORED(3), IGNORED(20), IGNORED(8),      /* raw, flow label, hop limit */
    IGNORED(8), IGNORED(1), IGNORED(7),                   /* class, reversible, count */
    IGNORED(16), IGNORED(12), IGNORED(4),                 /* P_Key, QoS class, SL */
    SELECTED_CODE, SELECTED_RATE, SELECTED_CODE,
};
/* clang-format on */

#define SERVICE_ID (COMPONENT(PATH_HAS_SERVICE_TOP) | COMPONENT(PATH_HAS_SERVICE_REST))
/* The reply repeats what the client will go on to use. */
#define ECHOED                                                                                     \
    (SERVICE_ID | COMPONENT(PATH_HAS_FLOW_LABEL) | COMPONENT(PATH_HAS_TRAFFIC_CLASS) |             \
     COMPONENT(PATH_HAS_QOS_CLASS))

static const Graded mtu = {PATH_MTU_AT, PATH_HAS_MTU, false};
static const Graded rate = {PATH_RATE_AT, PATH_HAS_RATE, true};
static const Graded lifetime = {PATH_LIFETIME_AT, PATH_HAS_LIFETIME, false};

/* One end of a path, or as much as the request says of it. */
typedef struct {
    const Port *port;   /* NULL for any */
    const uint8_t *gid; /* as asked for, which may be an alias; NULL for the port's own */
    Lid lid;            /* LID_NONE for any of the port's */
} End;

typedef struct {
    End from, to;
    PathTerms terms, terms_back;
    bool has_way_back;
} Pair;

typedef struct {
    int mtu, rate, lifetime; /* codes */
} Grades;

static PortId id_of(const Query *query, const Port *port)
{
    return (PortId)(port - query->plan->snap->ports);
}

static unsigned find_end(const Query *query, End *end, unsigned gid_component, size_t gid_at,
                         unsigned lid_component, Field lid_field)
{
    if (query_has(query, gid_component)) {
        end->gid = query->record + gid_at;
        end->port = context_port_with_gid(query->context, end->gid);
        if (!end->port)
            return SA_NO_RECORDS;
    }
    if (query_has(query, lid_component)) {
        end->lid = get16(query->record, lid_field);
        const Port *holder = plan_port(query->plan, end->lid);
        if (!holder)
            return SA_NO_RECORDS;
        if (end->port && end->port != holder)
            return SA_INVALID_REQUEST;
        end->port = holder;
    }
    return STATUS_OK;
}

static void put_gid(const Query *query, uint8_t *gid, const End *end)
{
    if (end->gid) {
        memcpy(gid, end->gid, GID_SIZE);
    } else {
        put(gid, GID_PREFIX, query->settings->subnet_prefix);
        put(gid, GID_GUID, end->port->guid);
    }
}

/* Lowers each as far as the request needs. Returns false if it rules out every value. */
static bool meet_request(const Query *query, Grades *grades)
{
    grades->mtu = query_best_accepted(query, mtu, MTU_CODE_256, (unsigned)grades->mtu);
    grades->rate = query_best_accepted(query, rate, RATE_CODE_SLOWEST, (unsigned)grades->rate);
    /* A lifetime of 0 makes connections time out, so it is given only to those who name it. */
    unsigned shortest = get8(query->record, SELECTOR_AT(PATH_LIFETIME_AT)) != SELECT_EXACTLY;
    grades->lifetime = query_best_accepted(query, lifetime, shortest, (unsigned)grades->lifetime);
    return grades->mtu >= 0 && grades->rate >= 0 && grades->lifetime >= 0;
}

static uint8_t *start_record(Query *query, const End *from, Lid slid, Grades grades,
                             bool is_reversible)
{
    uint8_t *record = query_add_record(query);
    query_copy(query, record, ECHOED);
    put_gid(query, record + PATH_SGID_AT, from);
    put(record, PATH_SLID, slid);
    put(record, PATH_REVERSIBLE, is_reversible);
    record_put_exactly(record, mtu, (unsigned)grades.mtu);
    record_put_exactly(record, rate, (unsigned)grades.rate);
    record_put_exactly(record, lifetime, (unsigned)grades.lifetime);
    return record;
}

/* Raw packets carry no P_Key, so any that the ends share will do. */
static bool is_raw(const Query *query)
{
    return query_has(query, PATH_HAS_RAW) && get8(query->record, PATH_RAW);
}

/* Whether the requester may know of both ends, and policy lets them talk. */
static bool settle_terms(const Query *query, Pair *pair)
{
    const uint8_t *asked = query->record;
    PathWish wish = {.has_pkey = query_has(query, PATH_HAS_PKEY) && !is_raw(query),
                     .has_sl = query_has(query, PATH_HAS_SL),
                     .has_class = query_has(query, PATH_HAS_QOS_CLASS),
                     .has_service = query->components & SERVICE_ID,
                     .sl = get8(asked, PATH_SL),
                     .pkey = get16(asked, PATH_PKEY),
                     .qos_class = get16(asked, PATH_QOS_CLASS),
                     .service_id = get64(asked, PATH_SERVICE_ID)};
    const Port *source = pair->from.port, *target = pair->to.port;
    if (!plan_lid(query->plan, source) || !plan_lid(query->plan, target) ||
        !query_sees(query, source) || !query_sees(query, target))
        return false;
    const Grants *grants = query->plan->grants;
    PortId from = id_of(query, source), to = id_of(query, target);
    if (!grants_path(grants, from, to, &wish, &pair->terms))
        return false;
    pair->has_way_back =
        !grants->policy->has_qos || grants_path(grants, to, from, &wish, &pair->terms_back);
    return true;
}

static bool grade(const Query *query, const Pair *pair, const PathTerms *terms, Capacity capacity,
                  Grades *grades)
{
    const Port *source = pair->from.port, *target = pair->to.port;
    uint32_t mbps = capacity.mbps == UINT32_MAX ? link_rate_mbps(source->rate) : capacity.mbps;
    if (terms->rate_limit != QOS_UNSET)
        mbps = MIN(mbps, rate_code_mbps(terms->rate_limit));
    unsigned highest_code = MIN(source->highest_rate_code, target->highest_rate_code);
    uint8_t life =
        terms->packet_life == QOS_UNSET ? query->settings->packet_lifetime : terms->packet_life;
    *grades =
        (Grades){MIN(capacity.mtu, terms->mtu_limit),
                 rate_code_within(mbps, MIN(highest_code, query->settings->highest_rate_code)),
                 source == target ? 0 : life};
    return meet_request(query, grades);
}

/* Only QoS can treat the two ways differently. */
static bool is_reversible(const Query *query, const Pair *pair, Capacity capacity)
{
    Grades unused;
    return !query->plan->grants->policy->has_qos ||
           (pair->has_way_back && grade(query, pair, &pair->terms_back, capacity, &unused));
}

/* The end has 2 to this power of LIDs to choose from. */
static unsigned lid_bits(const Query *query, const End *end)
{
    const Plan *plan = query->plan;
    return end->lid ? 0 : port_lmc(plan->addresses, plan->snap, id_of(query, end->port));
}

static unsigned path_count(const Query *query, const Pair *pair)
{
    return 1U << (lid_bits(query, &pair->from) + lid_bits(query, &pair->to));
}

/* n wraps round. */
static Lid nth_lid(const Query *query, const End *end, unsigned n)
{
    Lid first = end->lid ? end->lid : plan_lid(query->plan, end->port);
    return (Lid)(first + (n & ((1U << lid_bits(query, end)) - 1)));
}

/* Paths that share neither LID come first, since they take different ways. A connection uses one
 * record both ways, so it holds for the way back too. Returns false if the path will not do. */
static bool add_path(Query *query, const Pair *pair, unsigned number)
{
    unsigned from_bits = lid_bits(query, &pair->from), to_bits = lid_bits(query, &pair->to);
    unsigned round = number >> MAX(from_bits, to_bits);
    Lid slid = nth_lid(query, &pair->from, number + (from_bits < to_bits ? round : 0));
    Lid dlid = nth_lid(query, &pair->to, number + (from_bits < to_bits ? 0 : round));
    Capacity capacity = plan_index_capacity(query->context->index, slid, dlid);
    Grades grades;
    query->work_left--;
    if (!grade(query, pair, &pair->terms, capacity, &grades))
        return false;
    bool goes_back = is_reversible(query, pair, capacity);
    if (!goes_back && query_has(query, PATH_HAS_REVERSIBLE) && get8(query->record, PATH_REVERSIBLE))
        return false;
    uint8_t *record = start_record(query, &pair->from, slid, grades, goes_back);
    put_gid(query, record + PATH_DGID_AT, &pair->to);
    put(record, PATH_DLID, dlid);
    put(record, PATH_PKEY, is_raw(query) ? 0 : pair->terms.pkey);
    put(record, PATH_SL,
        lanes_path_sl(&query->plan->routing->lanes, query->plan->snap, pair->from.port,
                      pair->to.port, pair->terms.sl));
    put(record, PATH_PREFERENCE, round);
    return true;
}

static unsigned paths_wanted(const Query *query)
{
    if (query->method == METHOD_GET)
        return 1;
    unsigned count = query_has(query, PATH_HAS_COUNT) ? get8(query->record, PATH_COUNT) : 0;
    return count ? count : UINT_MAX;
}

static size_t port_count(const Query *query, const End *end)
{
    return end->port ? 1 : query->plan->snap->n_end_ports;
}

static void visit_pair(Query *query, size_t item, const void *asked)
{
    const Snapshot *snap = query->plan->snap;
    Pair pair = *(const Pair *)asked;
    if (!pair.from.port)
        pair.from.port = &snap->ports[snap->end_ports[item / port_count(query, &pair.to)]];
    if (!pair.to.port)
        pair.to.port = &snap->ports[snap->end_ports[item % snap->n_end_ports]];
    if (!settle_terms(query, &pair))
        return;
    unsigned n_left = paths_wanted(query), n_paths = path_count(query, &pair);
    for (unsigned number = 0; number < n_paths && n_left && !query->has_overflowed; number++)
        n_left -= add_path(query, &pair, number);
    if (query->method == METHOD_GET && query->n_records)
        query->n_scanned = SIZE_MAX;
}

/* What a path to a group takes from it, and a request must agree with. */
static const struct {
    unsigned component;
    Field of_path, of_group;
} group_terms[] = {
    {PATH_HAS_DLID, PATH_DLID, MEMBER_MLID},
    {PATH_HAS_PKEY, PATH_PKEY_BASE, MEMBER_PKEY_BASE},
    {PATH_HAS_SL, PATH_SL, MEMBER_SL},
    {PATH_HAS_FLOW_LABEL, PATH_FLOW_LABEL, MEMBER_FLOW_LABEL},
    {PATH_HAS_HOP_LIMIT, PATH_HOP_LIMIT, MEMBER_HOP_LIMIT},
    {PATH_HAS_TRAFFIC_CLASS, PATH_TRAFFIC_CLASS, MEMBER_TRAFFIC_CLASS},
};

static bool group_will_do(const Query *query, const Group *group, const End *from)
{
    for (size_t i = 0; i < G_N_ELEMENTS(group_terms); i++)
        if (query_has(query, group_terms[i].component) &&
            get32(query->record, group_terms[i].of_path) !=
                get32(group->record, group_terms[i].of_group))
            return false;
    return context_held_pkey(query->context, query->requester, get16(group->record, MEMBER_PKEY)) &&
           (!from->port ||
            group_find_member(group, from->gid ? get64(from->gid, GID_GUID) : from->port->guid));
}

static unsigned add_group_path(Query *query, End from)
{
    const Group *group =
        groups_find(query->context->registry->groups, query->record + PATH_DGID_AT);
    if (!group || !group_will_do(query, group, &from))
        return SA_NO_RECORDS;
    from.port = from.port ? from.port : query->requester;
    Grades grades = {(int)group_code(group, MEMBER_MTU_AT), (int)group_code(group, MEMBER_RATE_AT),
                     (int)group_code(group, MEMBER_LIFETIME_AT)};
    if (!meet_request(query, &grades))
        return SA_NO_RECORDS;
    uint8_t *record = start_record(query, &from, nth_lid(query, &from, 0), grades, true);
    memcpy(record + PATH_DGID_AT, group->record + MEMBER_MGID_AT, GID_SIZE);
    put(record, PATH_PKEY, get16(group->record, MEMBER_PKEY));
    for (size_t i = 0; i < G_N_ELEMENTS(group_terms); i++)
        put(record, group_terms[i].of_path, get32(group->record, group_terms[i].of_group));
    return STATUS_OK;
}

static bool selects(const Query *query, Graded graded)
{
    return query_has(query, graded.component) && query_has(query, graded.component - 1);
}

static unsigned check_request(const Query *query)
{
    unsigned mtu_code = get8(query->record, SELECTED_AT(PATH_MTU_AT));
    if ((selects(query, mtu) && (mtu_code < MTU_CODE_256 || mtu_code > MTU_CODE_4096)) ||
        (selects(query, rate) && !rate_code_mbps(get8(query->record, SELECTED_AT(PATH_RATE_AT)))))
        return SA_INVALID_REQUEST;
    bool has_half_a_service = query->components & SERVICE_ID && ~query->components & SERVICE_ID;
    return has_half_a_service ? SA_TOO_FEW_COMPONENTS : STATUS_OK;
}

static unsigned answer_paths(Query *query)
{
    Pair asked = {0};
    unsigned status = check_request(query);
    if (status == STATUS_OK)
        status =
            find_end(query, &asked.from, PATH_HAS_SGID, PATH_SGID_AT, PATH_HAS_SLID, PATH_SLID);
    if (status != STATUS_OK)
        return status;
    if (query_has(query, PATH_HAS_DGID) && query->record[PATH_DGID_AT] == GID_MULTICAST_BYTE)
        return add_group_path(query, asked.from);
    status = find_end(query, &asked.to, PATH_HAS_DGID, PATH_DGID_AT, PATH_HAS_DLID, PATH_DLID);
    if (status != STATUS_OK)
        return status;

    size_t n_pairs = port_count(query, &asked.from) * port_count(query, &asked.to);
    if (n_pairs > SA_MOST_REPLY_BYTES / PATH_RECORD_SIZE)
        return SA_NO_RESOURCES;
    return query_scan(query, n_pairs, visit_pair, &asked);
}

const RecordKind path_records = {ATTR_PATH_RECORD, SERVES_READS, PATH_RECORD_SIZE,
                                 COMPONENTS(components), answer_paths};

/* MultiPathRecord */

/* Its fields from the flow label to the lifetime are a PathRecord's, at another place. */
static uint64_t as_path_request(const Query *query, uint8_t *record)
{
    enum { SHARED_AT = 44, SHARED_SIZE = 13, SHARED_COMPONENTS = 0xFFFF };
    memcpy(record + SHARED_AT, query->record, SHARED_SIZE);
    put(record, PATH_SERVICE_ID,
        get64(query->record, MULTIPATH_SERVICE_TOP) << 56 |
            get64(query->record, MULTIPATH_SERVICE_REST));
    return (query->components & SHARED_COMPONENTS) << PATH_HAS_RAW |
           (query_has(query, MULTIPATH_HAS_SERVICE_TOP) ? COMPONENT(PATH_HAS_SERVICE_TOP) : 0) |
           (query_has(query, MULTIPATH_HAS_SERVICE_REST) ? COMPONENT(PATH_HAS_SERVICE_REST) : 0);
}

/* Every pair has a path before any has two, and the first pairs share no port: clients ask this
 * way for a path and its alternate. */
static void add_independent_paths(Query *query, const End *ends, size_t n_from, size_t n_to)
{
    Pair pairs[MULTIPATH_MOST_GIDS * MULTIPATH_MOST_GIDS / 4];
    size_t n_pairs = 0;
    unsigned n_rounds = 0, n_left = MIN(paths_wanted(query), (unsigned)field_mask(PATH_COUNT));
    for (size_t i = 0; i < n_from * n_to; i++) {
        Pair *pair = &pairs[n_pairs];
        *pair = (Pair){ends[i % n_from], .to = ends[n_from + (i % n_from + i / n_from) % n_to]};
        if (settle_terms(query, pair)) {
            n_rounds = MAX(n_rounds, MIN(path_count(query, pair), n_left));
            n_pairs++;
        }
    }
    for (unsigned number = 0; number < n_rounds; number++)
        for (const Pair *pair = pairs; pair < pairs + n_pairs && n_left; pair++)
            n_left -= number < path_count(query, pair) && add_path(query, pair, number);
}

static unsigned answer_multipaths(Query *query)
{
    if (!query_has(query, MULTIPATH_HAS_SOURCES) || !query_has(query, MULTIPATH_HAS_TARGETS))
        return SA_TOO_FEW_COMPONENTS;
    size_t n_from = get8(query->record, MULTIPATH_SOURCES);
    size_t n_to = get8(query->record, MULTIPATH_TARGETS);
    if (!n_from || !n_to || n_from + n_to > MULTIPATH_MOST_GIDS)
        return SA_INVALID_REQUEST;

    uint8_t record[PATH_RECORD_SIZE] = {0};
    Query paths = *query;
    paths.components = as_path_request(query, record);
    paths.record = record;
    unsigned status = check_request(&paths);
    if (status != STATUS_OK)
        return status;
    End ends[MULTIPATH_MOST_GIDS];
    for (size_t i = 0; i < n_from + n_to; i++) {
        const uint8_t *gid = query->record + MULTIPATH_GIDS_AT + i * GID_SIZE;
        ends[i] = (End){context_port_with_gid(query->context, gid), gid, LID_NONE};
        if (!ends[i].port)
            return SA_INVALID_GID;
    }
    add_independent_paths(&paths, ends, n_from, n_to);
    query->n_records = paths.n_records;
    return STATUS_OK;
}

const RecordKind multipath_records = {ATTR_MULTIPATH_RECORD, SERVES(METHOD_GET_MULTI),
                                      PATH_RECORD_SIZE, COMPONENTS(components), answer_multipaths};
