/* Nodes and ports as every command's JSON shows them. */
#pragma once

#include <jansson.h>

#include "fabric/snapshot.h"

json_t *json_guid(Guid guid);
/* An object of "guid", "description" and "port". */
json_t *json_port(const Snapshot *snap, const Port *port);
