#include "sm/alias_tables.h"

#include <string.h>

static bool prepare_set(const Request *request, uint8_t *mad)
{
    const AliasTables *tables = request->owner;
    const DevicePort *port = request->subject;
    if (!subnet_address(tables->rollout->subnet, port, mad, METHOD_SET, ATTR_GUID_INFO,
                        request->index))
        return false;
    aliases_describe(tables->aliases, port->guid, request->index, mad + SMP_DATA_AT);
    return true;
}

static void finish_set(const Request *request, const uint8_t *data, unsigned status)
{
    const AliasTables *tables = request->owner;
    const DevicePort *port = request->subject;
    if (status == STATUS_SILENCE)
        return;
    uint8_t wanted[SMP_DATA_SIZE];
    aliases_describe(tables->aliases, port->guid, request->index, wanted);
    AliasTable *table = g_tree_lookup(aliases_all(tables->aliases), &port->guid);
    /* The block may have changed since it was sent. */
    if (!data || memcmp(data, wanted, sizeof wanted) == 0 || !aliases_have_news(tables->aliases))
        table->unwritten &= ~(UINT32_C(1) << request->index);
    if (data)
        return;
    g_autofree char *name = device_port_name(port);
    log_line(tables->rollout->subnet->log, LEVEL_ERROR, "%s refuses its alias GUIDs: status 0x%04x",
             name, status);
}

void alias_tables_write(AliasTables *tables, bool retries)
{
    static const RequestKind kind = {prepare_set, finish_set, false};
    Rollout *rollout = tables->rollout;
    if (!aliases_take_news(tables->aliases) && !retries)
        return;
    for_each_in_tree (const AliasTable, table, aliases_all(tables->aliases)) {
        const Port *port = table->unwritten ? snapshot_find_port(rollout->snap, table->port) : NULL;
        for (unsigned block = 0; port && port->served && block < table->n_blocks; block++)
            if (table->unwritten >> block & 1 && block * GUIDS_A_BLOCK < port->guid_capacity)
                subnet_ask(rollout->subnet, &kind, tables, rollout_device_port(rollout, port),
                           block);
    }
}
