#include "report/json.h"

json_t *json_guid(Guid guid)
{
    return json_sprintf(GUID_FMT, guid);
}

json_t *json_rate(LinkRate rate)
{
    return rate.lanes ? json_string(link_rate_name(rate).text) : json_null();
}

json_t *json_named_port(const char *description, Guid node_guid, unsigned number)
{
    return json_pack("{s:o, s:s, s:i}", "guid", json_guid(node_guid), "description", description,
                     "port", number);
}

json_t *json_port(const Snapshot *snap, const Port *port)
{
    const Node *node = port_node(snap, port);
    return json_named_port(node->description, node->guid, port->number);
}
