/* Finding the node that a person means. */
#pragma once

#include "fabric/snapshot.h"

/* By node GUID, port GUID, description, an adapter's host name with or without its domain, or a
 * switch's label on the map. Borrowed; NULL means *error is set, as it is when several nodes fit.
 */
const Node *snapshot_lookup(const Snapshot *snap, const char *word, GError **error);

/* Cuts ":PORT", "/PORT" or "[PORT]" off the word, and returns the number. It returns 0 if there is
 * none, or if the whole word names a node. */
unsigned lookup_cut_port(const Snapshot *snap, char *word);
