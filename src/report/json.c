#include "report/json.h"

json_t *json_guid(Guid guid)
{
    return json_sprintf(GUID_FMT, guid);
}

json_t *json_port(const Snapshot *snap, const Port *port)
{
    const Node *node = port_node(snap, port);
    return json_pack("{s:o, s:s, s:i}", "guid", json_guid(node->guid), "description",
                     node->description, "port", port->number);
}
