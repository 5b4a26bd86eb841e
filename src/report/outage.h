/* A fabric from a file as a manager would find it, with some links and nodes out of order. */
#pragma once

#include "fabric/node_names.h"

/* Each failure is NODE, NODE:PORT or NODE[PORT]. The manager stands in the piece of the fabric with
 * most cables, and serves no other. names and failures may be NULL. The caller owns the result;
 * NULL means *error is set. */
Snapshot *outage_apply(const Snapshot *snap, const NodeNames *names, char **failures,
                       GError **error);
