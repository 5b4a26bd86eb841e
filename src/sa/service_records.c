/* ServiceRecord: advertising, withdrawing and finding services. */
#include <string.h>

#include "sa/registry_records.h"
#include "sa/services.h"

#define HAS(name) COMPONENT(SERVICE_HAS_##name)
#define TWICE(...) __VA_ARGS__, __VA_ARGS__

static const Component components[] = {
    EXACT(64),
    EXACT(128),
    PKEY_BY_BASE,
    IGNORED(16),
    EXACT(32),
    EXACT(128),
    EXACT(512),
    TWICE(TWICE(TWICE(TWICE(EXACT(8))))),
    TWICE(TWICE(TWICE(EXACT(16)))),
    TWICE(TWICE(EXACT(32))),
    TWICE(EXACT(64)),
};

static void reply_with(Query *query, const uint8_t *record)
{
    uint8_t *added = memcpy(query_add_record(query), record, SERVICE_RECORD_SIZE);
    if (!query->trusted)
        memset(added + SERVICE_KEY_AT, 0, SERVICE_KEY_SIZE);
}

/* A service that names no partition is for all to see. */
static bool is_open_to(const Query *query, const Port *port, const uint8_t *record)
{
    uint16_t pkey = get16(record, SERVICE_PKEY);
    return !(pkey & PKEY_BASE) || context_held_pkey(query->context, port, pkey);
}

/* A service's own port and the one that registered it need no key, since Get hides it. */
static bool may_change(const Query *query, const Advert *advert, const uint8_t *record)
{
    const uint8_t *key = advert->record + SERVICE_KEY_AT;
    return query->trusted || advert->sponsor == query->requester->guid ||
           context_port_with_gid(query->context, record + SERVICE_GID_AT) == query->requester ||
           (!gid_is_zero(key) && memcmp(key, record + SERVICE_KEY_AT, SERVICE_KEY_SIZE) == 0);
}

static unsigned advertise(Query *query, Services *services, const uint8_t *record)
{
    const uint8_t *gid = record + SERVICE_GID_AT;
    const Port *port = context_port_with_gid(query->context, gid);
    if (!is_open_to(query, query->requester, record) ||
        (port && !(is_open_to(query, port, record) && query_sees(query, port))))
        return query_refuse(query, SA_INVALID_REQUEST, "advertise a service at", gid,
                            "a port is not in that partition");
    if (!services_put(services, record, query->requester->guid))
        return query_refuse(query, SA_NO_RESOURCES, "advertise a service at", gid,
                            "it has reached the limit of services");
    reply_with(query, record);
    return STATUS_OK;
}

static unsigned set_or_delete(Query *query, Services *services)
{
    if (query->method == METHOD_SET &&
        !(query_has(query, SERVICE_HAS_ID) && query_has(query, SERVICE_HAS_GID)))
        return SA_TOO_FEW_COMPONENTS;
    /* Clients rely on the identity, the name and the data being kept, whatever the mask. */
    uint8_t record[SERVICE_RECORD_SIZE] = {0};
    memcpy(record, query->record, SERVICE_IDENTITY_SIZE);
    put(record, SERVICE_LEASE, LEASE_FOR_EVER);
    query_copy(query, record, HAS(LEASE) | HAS(KEY));
    memcpy(record + SERVICE_NAME_AT, query->record + SERVICE_NAME_AT,
           SERVICE_RECORD_SIZE - SERVICE_NAME_AT);

    Advert *old = services_find(services, record);
    if (old && !may_change(query, old, record))
        return query_refuse(query, SA_INVALID_REQUEST, "change a service at",
                            record + SERVICE_GID_AT, "it is another port's, and no key matches");
    if (query->method == METHOD_SET)
        return advertise(query, services, record);
    if (!old)
        return SA_NO_RECORDS;
    reply_with(query, old->record);
    services_remove(services, old);
    return STATUS_OK;
}

static void list_service(Query *query, const void *value)
{
    const Advert *advert = value;
    if (!query_matches(query, advert->record, ALL_COMPONENTS) ||
        !is_open_to(query, query->requester, advert->record))
        return;
    uint8_t record[SERVICE_RECORD_SIZE];
    advert_describe(advert, record);
    reply_with(query, record);
}

static unsigned answer(Query *query)
{
    Services *services = query->context->registry->services;
    if (query->method == METHOD_SET || query->method == METHOD_DELETE)
        return set_or_delete(query, services);
    return query_scan_tree(query, services_all(services), SERVICE_IDENTITY_SIZE, list_service);
}

const RecordKind service_records = {ATTR_SERVICE_RECORD, SERVES_READS | SERVES_WRITES,
                                    SERVICE_RECORD_SIZE, COMPONENTS(components), answer};
