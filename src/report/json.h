/* Nodes and ports as every command's JSON shows them. */
#pragma once

#include <jansson.h>

#include "fabric/snapshot.h"

json_t *json_guid(Guid guid);
/* null for no rate. */
json_t *json_rate(LinkRate rate);
/* Each gives an object of "guid", "description" and "port". */
json_t *json_named_port(const char *description, Guid node_guid, unsigned number);
json_t *json_port(const Snapshot *snap, const Port *port);
