/* InformInfo, which begins and ends subscriptions, and InformInfoRecord, which lists them. */
#include <string.h>

#include "sa/registry_records.h"
#include "sa/subscriptions.h"

static const Component components[] = {
    EXACT(128), EXACT(16), IGNORED(48), EXACT(128), EXACT(16),  EXACT(16), IGNORED(16), EXACT(8),
    EXACT(8),   EXACT(16), EXACT(16),   EXACT(24),  IGNORED(3), EXACT(5),  IGNORED(8),  EXACT(24),
};

/* Reserved bits are left out, so that equal subscriptions have equal records. */
static void describe(const Query *query, uint8_t *record)
{
    static const Field fields[] = {
        GID_PREFIX,         GID_GUID,          INFORM_FIRST_LID,     INFORM_LAST_LID, INFORM_TYPE,
        INFORM_TRAP_NUMBER, INFORM_IS_GENERIC, INFORM_RESPONSE_TIME, INFORM_PRODUCER};
    uint8_t *info = record + INFORM_RECORD_INFO_AT;
    gid_put(record, query->settings->subnet_prefix, query->requester->guid);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        put(info, fields[i], get64(query->record, fields[i]));
    put(info, INFORM_SUBSCRIBE, 1);
    put(info, INFORM_QP, query->peer.qp);
}

static unsigned subscribe(const Query *query, Subscriptions *subscriptions, const uint8_t *record)
{
    const uint8_t *gid = query->record + INFORM_GID_AT;
    const Port *port = context_port_with_gid(query->context, gid);
    if (!gid_is_zero(gid) && gid[0] != GID_MULTICAST_BYTE && !(port && query_sees(query, port)))
        return SA_INVALID_REQUEST;
    if (!query->trusted && get8(query->record, INFORM_IS_GENERIC) &&
        trap_needs_trust(get16(query->record, INFORM_TRAP_NUMBER)))
        return query_refuse(query, SA_INVALID_REQUEST, "subscribe as", record,
                            "security traps need the SA key");
    if (!subscriptions_add(subscriptions, record, query->peer, query->trusted))
        return query_refuse(query, SA_NO_RESOURCES, "subscribe as", record,
                            "it has reached the limit of subscriptions");
    return STATUS_OK;
}

/* A client may end a subscription from another QP than the one that began it, by naming that. */
static unsigned unsubscribe(const Query *query, Subscriptions *subscriptions, uint8_t *record)
{
    if (subscriptions_remove(subscriptions, record))
        return STATUS_OK;
    put(record + INFORM_RECORD_INFO_AT, INFORM_QP, get32(query->record, INFORM_QP));
    return subscriptions_remove(subscriptions, record) ? STATUS_OK : SA_INVALID_REQUEST;
}

static unsigned answer_set(Query *query)
{
    Subscriptions *subscriptions = query->context->registry->subscriptions;
    uint8_t record[INFORM_RECORD_SIZE] = {0};
    describe(query, record);
    memcpy(query_add_record(query), query->record, INFORM_INFO_SIZE);
    switch (get8(query->record, INFORM_SUBSCRIBE)) {
    case 0:
        return unsubscribe(query, subscriptions, record);
    case 1:
        return subscribe(query, subscriptions, record);
    default:
        return SA_INVALID_REQUEST;
    }
}

static void list_subscription(Query *query, const void *value)
{
    uint8_t record[INFORM_RECORD_SIZE];
    memcpy(record, ((const Subscription *)value)->record, sizeof record);
    if (!query->trusted)
        put(record + INFORM_RECORD_INFO_AT, INFORM_QP, 0);
    const Port *port = context_port_with_gid(query->context, record);
    if (port && query_sees(query, port))
        query_offer(query, record);
}

static unsigned answer_list(Query *query)
{
    return query_scan_tree(query, subscriptions_all(query->context->registry->subscriptions),
                           INFORM_RECORD_SIZE, list_subscription);
}

const RecordKind inform_info = {ATTR_INFORM_INFO, SERVES(METHOD_SET), INFORM_INFO_SIZE,
                                .answer = answer_set};
const RecordKind inform_records = {ATTR_INFORM_RECORD, SERVES_READS, INFORM_RECORD_SIZE,
                                   COMPONENTS(components), answer_list};
