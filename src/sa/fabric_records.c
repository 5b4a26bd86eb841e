#include "sa/fabric_records.h"

#include <string.h>

#include "wire/records.h"

/* A component that steers the scan, and so is not matched: any LID of a port selects it. */
#define SELECTING(n_bits) IGNORED(n_bits)

/* A port that may yield records, and the start of each. */
typedef struct {
    Query *query;
    const Port *port;
    uint8_t record[NODE_RECORD_SIZE];
} Subject;

typedef enum { OF_END_PORTS, OF_SWITCHES, OF_ALL_PORTS } Scope;

typedef struct {
    Scope scope;
    void (*describe)(Subject *subject);
    const Port *first; /* of those to be scanned, which follow one another; NULL for all */
} Scan;

static const Port *end_port_of(const Snapshot *snap, const Port *port)
{
    return port_on_switch(snap, port) ? port - port->number : port;
}

/* The LID by which the requester knows the port; LID_NONE if it may not. A switch's port tells of
 * the host behind it too. */
static Lid visible_lid(const Query *query, const Port *port)
{
    const Snapshot *snap = query->plan->snap;
    const Port *end_port = end_port_of(snap, port);
    const Port *peer = end_port == port ? NULL : port_peer(snap, port);
    Lid lid = plan_lid(query->plan, end_port);
    return lid != LID_NONE && query_sees(query, end_port) &&
                   (!peer || port_on_switch(snap, peer) || query_sees(query, peer))
               ? lid
               : LID_NONE;
}

static void visit(Query *query, size_t item, const void *data)
{
    const Scan *scan = data;
    const Snapshot *snap = query->plan->snap;
    const Port *port = scan->first                   ? scan->first + item
                       : scan->scope == OF_END_PORTS ? &snap->ports[snap->end_ports[item]]
                       : scan->scope == OF_SWITCHES  ? node_port(snap, &snap->nodes[item], 0)
                                                     : &snap->ports[item];
    Lid lid = visible_lid(query, port);
    if (lid == LID_NONE)
        return;
    Subject subject = {.query = query, .port = port};
    put(subject.record, RECORD_LID, lid);
    scan->describe(&subject);
}

static unsigned scan_end_port(Query *query, const Port *port, Scope scope,
                              void (*describe)(Subject *subject))
{
    const Snapshot *snap = query->plan->snap;
    if (!port || (scope == OF_SWITCHES && !port_on_switch(snap, port)))
        return SA_NO_RECORDS;
    bool has_more = scope == OF_ALL_PORTS && port_on_switch(snap, port);
    return query_scan(query, has_more ? port_node(snap, port)->n_ports + 1U : 1, visit,
                      &(Scan){scope, describe, port});
}

static unsigned scan_fabric(Query *query, Scope scope, void (*describe)(Subject *subject))
{
    const Snapshot *snap = query->plan->snap;
    if (query_has(query, RECORD_HAS_LID))
        return scan_end_port(query, plan_port(query->plan, get16(query->record, RECORD_LID)), scope,
                             describe);
    size_t n_items = scope == OF_END_PORTS  ? snap->n_end_ports
                     : scope == OF_SWITCHES ? snap->n_switches
                                            : snap->n_ports;
    return query_scan(query, n_items, visit, &(Scan){scope, describe, NULL});
}

/* Puts an attribute in the record. Returns false if the port has no such. */
static bool fetch(Subject *subject, unsigned attribute, uint32_t index, size_t at, size_t size)
{
    const SaContext *context = subject->query->context;
    uint8_t data[SMP_DATA_SIZE] = {0};
    if (!context->holdings.read(context->holdings.data, context->plan, subject->port, attribute,
                                index, data))
        return false;
    memcpy(subject->record + at, data, size);
    return true;
}

/* Whether the part of the identifier that is filled in can match, which may save fetching the rest.
 */
static bool may_match(const Subject *subject, unsigned component)
{
    return query_matches(subject->query, subject->record, COMPONENT(component));
}

/* A table's port number selects only on a switch, since any other port has a LID of its own. */
static bool is_port_wanted(const Subject *subject, Field field, unsigned component)
{
    const Query *query = subject->query;
    return !port_on_switch(query->plan->snap, subject->port) || !query_has(query, component) ||
           get8(query->record, field) == subject->port->number;
}

/* Offers a record for each block of a table from `first` on, or for the one that is asked for. */
static void offer_blocks(Subject *subject, unsigned attribute, Field field, unsigned component,
                         uint32_t first, uint32_t index_base)
{
    Query *query = subject->query;
    uint32_t last = (uint32_t)field_mask(field);
    if (query_has(query, component))
        first = last = get32(query->record, field);
    size_t size = query->kind->record_size - RECORD_TABLE_AT;
    for (uint32_t block = first;
         block <= last && fetch(subject, attribute, index_base | block, RECORD_TABLE_AT, size);
         block++) {
        put(subject->record, field, block);
        query_offer(query, subject->record);
    }
}

/* NodeRecord */

static void describe_node(Subject *subject)
{
    if (fetch(subject, ATTR_NODE_INFO, 0, RECORD_INFO_AT, NODE_INFO_SIZE) &&
        fetch(subject, ATTR_NODE_DESCRIPTION, 0, NODE_RECORD_DESCRIPTION_AT, SMP_DATA_SIZE))
        query_offer(subject->query, subject->record);
}

static unsigned answer_nodes(Query *query)
{
    const Snapshot *snap = query->plan->snap;
    const uint8_t *info = query->record + RECORD_INFO_AT;
    if (query_has(query, RECORD_HAS_LID))
        return scan_fabric(query, OF_END_PORTS, describe_node);
    if (query_has(query, NODE_RECORD_HAS_PORT_GUID))
        return scan_end_port(query, snapshot_find_port(snap, get64(info, NODE_PORT_GUID)),
                             OF_END_PORTS, describe_node);
    if (!query_has(query, NODE_RECORD_HAS_NODE_GUID))
        return scan_fabric(query, OF_END_PORTS, describe_node);
    const Node *node = snapshot_find_node(snap, get64(info, NODE_GUID));
    if (!node)
        return SA_NO_RECORDS;
    return query_scan(query, node->type == NODE_SWITCH ? 1 : node->n_ports + 1U, visit,
                      &(Scan){OF_END_PORTS, describe_node, node_port(snap, node, 0)});
}

/* clang-format off */
static const Component node_components[] = {
    SELECTING(16), IGNORED(16),
    EXACT(8), EXACT(8), EXACT(8), EXACT(8), /* versions, type, number of ports */
    EXACT(64), EXACT(64), EXACT(64),        /* GUIDs of the system, the node and the port */
    EXACT(16), EXACT(16), EXACT(32),        /* P_Key capacity, device, revision */
    EXACT(8), EXACT(24), TEXT(512),         /* port number, vendor, description */
};
/* clang-format on */
const RecordKind node_records = {ATTR_NODE_RECORD, SERVES_READS, NODE_RECORD_SIZE,
                                 COMPONENTS(node_components), answer_nodes};

/* PortInfoRecord */

/* A client that knows nothing of extended speeds is shown the fastest that it does know. */
static void show_as_qdr(uint8_t *info)
{
    enum { QDR_BIT = 1 << QDR };
    put(info, PORT_SPEED_SUPPORTED, get8(info, PORT_SPEED_SUPPORTED) | QDR_BIT);
    put(info, PORT_SPEED_ENABLED, get8(info, PORT_SPEED_ENABLED) | QDR_BIT);
    put(info, PORT_SPEED_ACTIVE, QDR_BIT);
}

static bool has_bits(const Subject *subject, unsigned component, Field field)
{
    uint32_t asked = get32(subject->query->record + RECORD_INFO_AT, field);
    return !query_has(subject->query, component) ||
           (get32(subject->record + RECORD_INFO_AT, field) & asked) == asked;
}

static bool port_matches(const Subject *subject)
{
    const uint64_t masks =
        COMPONENT(PORT_RECORD_HAS_CAPABILITIES) | COMPONENT(PORT_RECORD_HAS_CAPABILITIES_2);
    if (!(subject->query->modifier & MODIFIER_SOME_CAPABILITIES))
        return query_matches(subject->query, subject->record, ALL_COMPONENTS);
    return has_bits(subject, PORT_RECORD_HAS_CAPABILITIES, PORT_CAPABILITIES) &&
           has_bits(subject, PORT_RECORD_HAS_CAPABILITIES_2, PORT_CAPABILITIES_2) &&
           query_matches(subject->query, subject->record, ~masks);
}

static void describe_port(Subject *subject)
{
    Query *query = subject->query;
    uint8_t *info = subject->record + RECORD_INFO_AT;
    put(subject->record, PORT_RECORD_NUMBER, subject->port->number);
    if (!may_match(subject, PORT_RECORD_HAS_NUMBER) ||
        !fetch(subject, ATTR_PORT_INFO, 0, RECORD_INFO_AT, SMP_DATA_SIZE))
        return;
    put(info, PORT_M_KEY, 0);
    put(info, PORT_CLIENT_REREGISTER, 0); /* which only the answer to a Set shows */
    query_copy(query, subject->record, COMPONENT(PORT_RECORD_HAS_OPTIONS));
    if (!port_matches(subject))
        return;
    if (subject->port->rate.speed >= FDR &&
        !get8(subject->record, PORT_RECORD_KNOWS_EXTENDED_SPEEDS))
        show_as_qdr(info);
    memcpy(query_add_record(query), subject->record, PORT_RECORD_SIZE);
}

static unsigned answer_ports(Query *query)
{
    return scan_fabric(query, OF_ALL_PORTS, describe_port);
}

/* clang-format off */
static const Component port_components[] = {
    SELECTING(16), EXACT(8), IGNORED(8),                  /* port number, options */
    EXACT(64), EXACT(64), EXACT(16), EXACT(16),           /* M_Key, prefix, LID, manager's LID */
    EXACT(32), EXACT(16), EXACT(16), EXACT(8),            /* capabilities to local port number */
    EXACT(8), EXACT(8), EXACT(8), EXACT(4),               /* widths, speeds supported */
    EXACT(4), EXACT(4), EXACT(4),                         /* states */
    EXACT(2), IGNORED(3), EXACT(3), EXACT(4), EXACT(4),   /* protection, LMC, speeds */
    EXACT(4), EXACT(4), EXACT(4), EXACT(4),               /* MTU, manager's SL, lanes, init type */
    EXACT(8), EXACT(8), EXACT(8), EXACT(4), EXACT(4),     /* arbitration, init reply, MTU */
    EXACT(3), EXACT(5), EXACT(4),                         /* stalls, queue life, lanes in use */
    EXACT(1), EXACT(1), EXACT(1), EXACT(1),               /* enforcement, raw filters */
    EXACT(16), EXACT(16), EXACT(16), EXACT(8),            /* violations, GUID capacity */
    EXACT(1), IGNORED(2), EXACT(5), IGNORED(3), EXACT(5), /* reregister, timeouts */
    EXACT(4), EXACT(4), EXACT(16), IGNORED(8), EXACT(24), /* error limits, credits, latency */
    EXACT(16), EXACT(4), EXACT(4), IGNORED(3), EXACT(5),  /* capabilities 2, extended speeds */
};
/* clang-format on */
const RecordKind port_info_records = {ATTR_PORT_INFO_RECORD, SERVES_READS, PORT_RECORD_SIZE,
                                      COMPONENTS(port_components), answer_ports};

/* LinkRecord */

static void describe_link_to(Subject *subject, const Port *from, const Port *to)
{
    Query *query = subject->query;
    if (!from || !to || !port_carries(from))
        return;
    if (query_has(query, LINK_HAS_TO_LID) &&
        plan_port(query->plan, get16(query->record, LINK_TO_LID)) !=
            end_port_of(query->plan->snap, to))
        return;
    Lid from_lid = visible_lid(query, from), to_lid = visible_lid(query, to);
    put(subject->record, RECORD_LID, from_lid);
    put(subject->record, LINK_FROM_PORT, from->number);
    put(subject->record, LINK_TO_PORT, to->number);
    put(subject->record, LINK_TO_LID, to_lid);
    if (from_lid != LID_NONE && to_lid != LID_NONE)
        query_offer(query, subject->record);
}

static void describe_link_out(Subject *subject)
{
    describe_link_to(subject, subject->port, port_peer(subject->query->plan->snap, subject->port));
}

static void describe_link_in(Subject *subject)
{
    describe_link_to(subject, port_peer(subject->query->plan->snap, subject->port), subject->port);
}

static unsigned answer_links(Query *query)
{
    if (query_has(query, RECORD_HAS_LID) || !query_has(query, LINK_HAS_TO_LID))
        return scan_fabric(query, OF_ALL_PORTS, describe_link_out);
    return scan_end_port(query, plan_port(query->plan, get16(query->record, LINK_TO_LID)),
                         OF_ALL_PORTS, describe_link_in);
}

static const Component link_components[] = {SELECTING(16), EXACT(8), EXACT(8), SELECTING(16)};
const RecordKind link_records = {ATTR_LINK_RECORD, SERVES_READS, LINK_RECORD_SIZE,
                                 COMPONENTS(link_components), answer_links};

/* SwitchInfoRecord */

static void describe_switch(Subject *subject)
{
    if (fetch(subject, ATTR_SWITCH_INFO, 0, RECORD_INFO_AT, SWITCH_RECORD_SIZE - RECORD_INFO_AT))
        query_offer(subject->query, subject->record);
}

static unsigned answer_switches(Query *query)
{
    return scan_fabric(query, OF_SWITCHES, describe_switch);
}

/* clang-format off */
static const Component switch_components[] = {
    SELECTING(16), IGNORED(16),
    EXACT(16), EXACT(16), EXACT(16), EXACT(16),       /* tables' capacities, unicast top */
    EXACT(8), EXACT(8), EXACT(8),                     /* default ports */
    EXACT(5), EXACT(1), EXACT(2),                     /* lifetime, state change, SL to VL */
    EXACT(16), EXACT(16),                             /* LIDs a port, P_Key capacity */
    EXACT(1), EXACT(1), EXACT(1), EXACT(1), EXACT(1), /* enforcement, filters, enhanced port 0 */
};
/* clang-format on */
const RecordKind switch_info_records = {ATTR_SWITCH_INFO_RECORD, SERVES_READS, SWITCH_RECORD_SIZE,
                                        COMPONENTS(switch_components), answer_switches};

/* SMInfoRecord */

static void describe_manager(Subject *subject)
{
    if (!fetch(subject, ATTR_SM_INFO, 0, RECORD_INFO_AT, SM_RECORD_SIZE - RECORD_INFO_AT))
        return;
    /* The SA key must not be the way to the key that takes the fabric over. */
    put(subject->record + RECORD_INFO_AT, SM_INFO_KEY, 0);
    query_offer(subject->query, subject->record);
}

static unsigned answer_managers(Query *query)
{
    return scan_fabric(query, OF_END_PORTS, describe_manager);
}

/* Then GUID, key, activity, priority and state. */
static const Component manager_components[] = {SELECTING(16), IGNORED(16), EXACT(64), IGNORED(64),
                                               IGNORED(32),   EXACT(4),    EXACT(4)};
const RecordKind sm_info_records = {ATTR_SM_INFO_RECORD, SERVES_READS, SM_RECORD_SIZE,
                                    COMPONENTS(manager_components), answer_managers};

/* LinearForwardingTableRecord */

static void describe_lft(Subject *subject)
{
    offer_blocks(subject, ATTR_LFT, LFT_RECORD_BLOCK, LFT_RECORD_HAS_BLOCK, 0, 0);
}

static unsigned answer_lfts(Query *query)
{
    return scan_fabric(query, OF_SWITCHES, describe_lft);
}

static const Component lft_components[] = {SELECTING(16), SELECTING(16), IGNORED(32), EXACT(512)};
const RecordKind lft_records = {ATTR_LFT_RECORD, SERVES_READS, TABLE_RECORD_SIZE,
                                COMPONENTS(lft_components), answer_lfts};

/* MulticastForwardingTableRecord */

static void describe_mft(Subject *subject)
{
    unsigned n_ports = port_node(subject->query->plan->snap, subject->port)->n_ports;
    for (uint32_t position = 0; position <= n_ports / MFT_PORTS_PER_MASK; position++) {
        put(subject->record, MFT_RECORD_POSITION, position);
        if (may_match(subject, MFT_RECORD_HAS_POSITION))
            offer_blocks(subject, ATTR_MFT, MFT_RECORD_BLOCK, MFT_RECORD_HAS_BLOCK, 0,
                         position << MFT_POSITION_SHIFT);
    }
}

static unsigned answer_mfts(Query *query)
{
    return scan_fabric(query, OF_SWITCHES, describe_mft);
}

static const Component mft_components[] = {SELECTING(16), EXACT(4),    IGNORED(3),
                                           SELECTING(9),  IGNORED(32), EXACT(512)};
const RecordKind mft_records = {ATTR_MFT_RECORD, SERVES_READS, TABLE_RECORD_SIZE,
                                COMPONENTS(mft_components), answer_mfts};

/* P_KeyTableRecord */

static void describe_pkeys(Subject *subject)
{
    put(subject->record, PKEY_RECORD_PORT, subject->port->number);
    if (is_port_wanted(subject, PKEY_RECORD_PORT, PKEY_RECORD_HAS_PORT))
        offer_blocks(subject, ATTR_PKEY_TABLE, PKEY_RECORD_BLOCK, PKEY_RECORD_HAS_BLOCK, 0, 0);
}

static unsigned answer_pkeys(Query *query)
{
    return query->trusted ? scan_fabric(query, OF_ALL_PORTS, describe_pkeys) : SA_INVALID_REQUEST;
}

static const Component pkey_components[] = {SELECTING(16), SELECTING(16), SELECTING(8), IGNORED(24),
                                            EXACT(512)};
const RecordKind pkey_table_records = {ATTR_PKEY_TABLE_RECORD, SERVES_READS, TABLE_RECORD_SIZE,
                                       COMPONENTS(pkey_components), answer_pkeys};

/* SLtoVLMappingTableRecord */

/* An adapter has one table. On a switch, the blocks are the ports by which a packet may have come
 * in. */
static void describe_sl_to_vl(Subject *subject)
{
    if (!port_on_switch(subject->query->plan->snap, subject->port)) {
        if (fetch(subject, ATTR_SL2VL, 0, RECORD_TABLE_AT, SL_TO_VL_RECORD_SIZE - RECORD_TABLE_AT))
            query_offer(subject->query, subject->record);
    } else if (is_port_wanted(subject, SL_TO_VL_RECORD_OUT, SL_TO_VL_RECORD_HAS_OUT)) {
        put(subject->record, SL_TO_VL_RECORD_OUT, subject->port->number);
        offer_blocks(subject, ATTR_SL2VL, SL_TO_VL_RECORD_IN, SL_TO_VL_RECORD_HAS_IN, 0, 0);
    }
}

static unsigned answer_sl_to_vl(Query *query)
{
    return scan_fabric(query, OF_ALL_PORTS, describe_sl_to_vl);
}

static const Component sl_to_vl_components[] = {SELECTING(16), SELECTING(8), SELECTING(8),
                                                IGNORED(32), EXACT(64)};
const RecordKind sl_to_vl_records = {ATTR_SL_TO_VL_RECORD, SERVES_READS, SL_TO_VL_RECORD_SIZE,
                                     COMPONENTS(sl_to_vl_components), answer_sl_to_vl};

/* VLArbitrationTableRecord */

static void describe_arbitration(Subject *subject)
{
    enum { FIRST_BLOCK = 1 };
    put(subject->record, ARBITRATION_RECORD_PORT, subject->port->number);
    if (is_port_wanted(subject, ARBITRATION_RECORD_PORT, ARBITRATION_RECORD_HAS_PORT))
        offer_blocks(subject, ATTR_VL_ARBITRATION, ARBITRATION_RECORD_BLOCK,
                     ARBITRATION_RECORD_HAS_BLOCK, FIRST_BLOCK, 0);
}

static unsigned answer_arbitration(Query *query)
{
    return scan_fabric(query, OF_ALL_PORTS, describe_arbitration);
}

static const Component arbitration_components[] = {SELECTING(16), SELECTING(8), SELECTING(8),
                                                   IGNORED(32), EXACT(512)};
const RecordKind vl_arbitration_records = {ATTR_VL_ARBITRATION_RECORD, SERVES_READS,
                                           TABLE_RECORD_SIZE, COMPONENTS(arbitration_components),
                                           answer_arbitration};
