/* The node-name map, as OpenSM and infiniband-diags read it: lines of a node GUID and a name in
 * quotes. Never changes once read, so any thread may use it. */
#pragma once

#include "fabric/snapshot.h"

enum { NODE_NAMES_MAX_BYTES = 64 << 20, NODE_NAME_MAX_BYTES = 256 };

typedef struct NodeNames NodeNames;

/* The caller owns the result; NULL means *error names the file, the line and the cause. */
NodeNames *node_names_read(const char *path, GError **error);
void node_names_free(NodeNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NodeNames, node_names_free)

/* The node's name, printable and borrowed; `otherwise` if it has none, or if names is NULL. */
const char *node_names_find(const NodeNames *names, Guid node_guid, const char *otherwise);
