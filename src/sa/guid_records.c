/* GUIDInfoRecord: asking for, giving up and listing alias GUIDs. */
#include "sa/aliases.h"
#include "sa/registry_records.h"

static const Component components[] = {
    IGNORED(16), EXACT(8),  IGNORED(8), IGNORED(32), EXACT(64), EXACT(64),
    EXACT(64),   EXACT(64), EXACT(64),  EXACT(64),   EXACT(64), EXACT(64),
};

static void describe(const Query *query, const Port *port, unsigned block, uint8_t *record)
{
    put(record, GUID_RECORD_LID, plan_lid(query->plan, port));
    put(record, GUID_RECORD_BLOCK, block);
    aliases_describe(query->context->registry->aliases, port->guid, block,
                     record + GUID_RECORD_GUIDS_AT);
}

static bool change_entry(const Query *query, const Port *port, unsigned index)
{
    Aliases *aliases = query->context->registry->aliases;
    Guid wanted = get64(query->record + GUID_RECORD_GUIDS_AT, GUID_AT(index % GUIDS_A_BLOCK));
    if (query->method == METHOD_DELETE)
        return aliases_set(aliases, port->guid, index, GUID_NONE);
    if (wanted == GUID_NONE)
        return aliases_get(aliases, port->guid, index) != GUID_NONE ||
               aliases_set(aliases, port->guid, index, aliases_invent(aliases));
    if (aliases_set(aliases, port->guid, index, wanted))
        return true;
    uint8_t gid[GID_SIZE];
    gid_put(gid, query->settings->subnet_prefix, wanted);
    query_refuse(query, STATUS_OK, "take the alias", gid, "it is in use");
    return false;
}

static unsigned set_or_delete(Query *query)
{
    if (!query_has(query, GUID_RECORD_HAS_LID) || !query_has(query, GUID_RECORD_HAS_BLOCK))
        return SA_TOO_FEW_COMPONENTS;
    const Port *port = plan_port(query->plan, get16(query->record, GUID_RECORD_LID));
    if (!port)
        return SA_NO_RECORDS;
    if (port != query->requester && !query->trusted)
        return SA_DENIED;
    unsigned block = get8(query->record, GUID_RECORD_BLOCK), first = block * GUIDS_A_BLOCK;
    unsigned chosen = (uint8_t)(query->components >> GUID_RECORD_HAS_FIRST_GUID), refused = 0;
    if (first + g_bit_storage(chosen) > port->guid_capacity || (block == 0 && chosen & 1))
        return SA_INVALID_REQUEST;

    for (unsigned i = 0; i < GUIDS_A_BLOCK; i++)
        if (chosen >> i & 1 && !change_entry(query, port, first + i))
            refused |= 1U << i;
    uint8_t *record = query_add_record(query);
    describe(query, port, block, record);
    for (unsigned i = 0; i < GUIDS_A_BLOCK; i++)
        if (refused >> i & 1)
            put(record + GUID_RECORD_GUIDS_AT, GUID_AT(i), GUID_NONE);
    return STATUS_OK;
}

static void list_port(Query *query, const Port *port)
{
    if (!port || plan_lid(query->plan, port) == LID_NONE || !query_sees(query, port))
        return;
    for (unsigned block = 0; block * GUIDS_A_BLOCK < port->guid_capacity; block++) {
        uint8_t record[GUID_RECORD_SIZE] = {0};
        describe(query, port, block, record);
        query_offer(query, record);
    }
}

static void visit(Query *query, size_t item, const void *data G_GNUC_UNUSED)
{
    const Snapshot *snap = query->plan->snap;
    list_port(query, &snap->ports[snap->end_ports[item]]);
}

static unsigned answer(Query *query)
{
    if (query->method == METHOD_SET || query->method == METHOD_DELETE)
        return set_or_delete(query);
    if (!query_has(query, GUID_RECORD_HAS_LID))
        return query_scan(query, query->plan->snap->n_end_ports, visit, NULL);
    list_port(query, plan_port(query->plan, get16(query->record, GUID_RECORD_LID)));
    return STATUS_OK;
}

const RecordKind guid_records = {ATTR_GUID_RECORD, SERVES_READS | SERVES_WRITES, GUID_RECORD_SIZE,
                                 COMPONENTS(components), answer};
