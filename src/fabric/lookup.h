/* Finding the node that a person means. */
#pragma once

#include "fabric/snapshot.h"

/* By node GUID, port GUID, description, or the first word of a description, which for an adapter is
 * its host's name. Borrowed; NULL means *error is set, as it is when several nodes fit. */
const Node *snapshot_lookup(const Snapshot *snap, const char *word, GError **error);
