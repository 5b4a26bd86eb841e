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
    PathTerms terms;
} Pair;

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
            return SA_INVALID_GID;
    }
    if (query_has(query, lid_component)) {
        end->lid = get16(query->record, lid_field);
        const Port *holder = plan_port(query->plan, end->lid);
        if (!holder || (end->port && end->port != holder))
            return SA_NO_RECORDS;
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

/* Starts a record, unless the request rules out every value that the path can offer. */
static uint8_t *offer(Query *query, const End *from, Lid slid, unsigned best_mtu,
                      unsigned best_rate, unsigned best_lifetime)
{
    int codes[] = {query_best_accepted(query, mtu, MTU_CODE_256, best_mtu),
                   query_best_accepted(query, rate, RATE_CODE_SLOWEST, best_rate),
                   query_best_accepted(query, lifetime, 0, best_lifetime)};
    if (codes[0] < 0 || codes[1] < 0 || codes[2] < 0)
        return NULL;

    uint8_t *record = query_add_record(query);
    query_copy(query, record, ECHOED);
    put_gid(query, record + PATH_SGID_AT, from);
    put(record, PATH_SLID, slid);
    put(record, PATH_REVERSIBLE, 1);
    record_put_exactly(record, mtu, (unsigned)codes[0]);
    record_put_exactly(record, rate, (unsigned)codes[1]);
    record_put_exactly(record, lifetime, (unsigned)codes[2]);
    return record;
}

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
    return plan_lid(query->plan, pair->from.port) && plan_lid(query->plan, pair->to.port) &&
           query_sees(query, pair->from.port) && query_sees(query, pair->to.port) &&
           grants_path(query->plan->grants, id_of(query, pair->from.port),
                       id_of(query, pair->to.port), &wish, &pair->terms);
}

static unsigned rate_of(const Query *query, const Pair *pair, uint32_t mbps)
{
    const Port *source = pair->from.port, *target = pair->to.port;
    if (mbps == UINT32_MAX)
        mbps = link_rate_mbps(source->rate);
    if (pair->terms.rate_limit != QOS_UNSET)
        mbps = MIN(mbps, rate_code_mbps(pair->terms.rate_limit));
    unsigned highest_code = MIN(source->highest_rate_code, target->highest_rate_code);
    return rate_code_within(mbps, MIN(highest_code, query->settings->highest_rate_code));
}

static unsigned lifetime_of(const Query *query, const Pair *pair)
{
    if (pair->from.port == pair->to.port)
        return 0;
    return pair->terms.packet_life == QOS_UNSET ? query->settings->packet_lifetime
                                                : pair->terms.packet_life;
}

static unsigned lid_count(const Query *query, const End *end)
{
    const Plan *plan = query->plan;
    return end->lid ? 1 : 1U << port_lmc(plan->addresses, plan->snap, id_of(query, end->port));
}

static unsigned path_count(const Query *query, const Pair *pair)
{
    return lid_count(query, &pair->from) * lid_count(query, &pair->to);
}

static Lid nth_lid(const Query *query, const End *end, unsigned n)
{
    return end->lid ? end->lid : (Lid)(plan_lid(query->plan, end->port) + n);
}

/* Paths that share neither LID come first, since they take different ways. A connection uses one
 * record both ways, so it holds for the way back too. Returns false if the path will not do. */
static bool add_path(Query *query, const Pair *pair, unsigned number)
{
    unsigned n_slids = lid_count(query, &pair->from), n_dlids = lid_count(query, &pair->to);
    unsigned round = number / MAX(n_slids, n_dlids);
    Lid slid = nth_lid(query, &pair->from, (number + (n_slids < n_dlids ? round : 0)) % n_slids);
    Lid dlid = nth_lid(query, &pair->to, (number + (n_slids < n_dlids ? 0 : round)) % n_dlids);
    Capacity capacity;
    query->work_left--;
    if (!plan_index_capacity(query->context->index, slid, dlid, &capacity))
        return false;
    uint8_t *record = offer(query, &pair->from, slid, MIN(capacity.mtu, pair->terms.mtu_limit),
                            rate_of(query, pair, capacity.mbps), lifetime_of(query, pair));
    if (!record)
        return false;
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
    for (unsigned number = 0; number < n_paths && n_left; number++)
        n_left -= add_path(query, &pair, number);
    if (query->method == METHOD_GET && query->n_records)
        query->n_scanned = SIZE_MAX;
}

static unsigned add_group_path(Query *query, End from)
{
    const Group *group =
        groups_find(query->context->registry->groups, query->record + PATH_DGID_AT);
    if (!group)
        return SA_INVALID_GID;
    const uint8_t *terms = group->record;
    uint16_t pkey = get16(terms, MEMBER_PKEY);
    from.port = from.port ? from.port : query->requester;
    if (!context_held_pkey(query->context, query->requester, pkey) ||
        !context_held_pkey(query->context, from.port, pkey) ||
        (query_has(query, PATH_HAS_PKEY) && (get16(query->record, PATH_PKEY) ^ pkey) & PKEY_BASE) ||
        (query_has(query, PATH_HAS_SL) && get8(query->record, PATH_SL) != get8(terms, MEMBER_SL)))
        return SA_NO_RECORDS;
    uint8_t *record = offer(
        query, &from, nth_lid(query, &from, 0), get8(terms, SELECTED_AT(MEMBER_MTU_AT)),
        get8(terms, SELECTED_AT(MEMBER_RATE_AT)), get8(terms, SELECTED_AT(MEMBER_LIFETIME_AT)));
    if (!record)
        return SA_NO_RECORDS;
    memcpy(record + PATH_DGID_AT, terms + MEMBER_MGID_AT, GID_SIZE);
    put(record, PATH_DLID, get16(terms, MEMBER_MLID));
    put(record, PATH_PKEY, pkey);
    put(record, PATH_SL, get8(terms, MEMBER_SL));
    put(record, PATH_FLOW_LABEL, get32(terms, MEMBER_FLOW_LABEL));
    put(record, PATH_HOP_LIMIT, get8(terms, MEMBER_HOP_LIMIT));
    put(record, PATH_TRAFFIC_CLASS, get8(terms, MEMBER_TRAFFIC_CLASS));
    return STATUS_OK;
}

static bool selects(const Query *query, Graded graded)
{
    return query_has(query, graded.component) && query_has(query, graded.component - 1);
}

static unsigned check_request(const Query *query)
{
    if (query->components & SERVICE_ID && ~query->components & SERVICE_ID)
        return SA_TOO_FEW_COMPONENTS;
    unsigned mtu_code = get8(query->record, SELECTED_AT(PATH_MTU_AT));
    if ((selects(query, mtu) && (mtu_code < MTU_CODE_256 || mtu_code > MTU_CODE_4096)) ||
        (selects(query, rate) && !rate_code_mbps(get8(query->record, SELECTED_AT(PATH_RATE_AT)))))
        return SA_INVALID_REQUEST;
    return STATUS_OK;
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
