/* Routes one fabric through all its changes. It remembers the port that each entry was first given,
 * its home, so that a fault moves only the entries that it breaks and a mend moves them back.
 * Any thread may use a router, but only one at a time. */
#pragma once

#include "route/fill.h"

typedef struct Router Router;
Router *router_new(void);
void router_free(Router *router);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Router, router_free)

typedef struct {
    Snapshot *snap;
    const Addresses *addresses;
    const OldTable *installed; /* by switch: what it holds now; NULL if nothing is known */
    Machine machine;
    bool afresh;           /* for the best balance, whatever moves */
    bool trial;            /* the router learns nothing from it */
    RouteOptions *options; /* or NULL; a change of them routes afresh */
    uint8_t n_classes;     /* of traffic that QoS keeps on VLs of their own; 0 is 1 */
    size_t most_moves; /* of entries, to take load off the busiest links; 0 moves none for that */
} RouteRequest;

/* Verified tables, which the caller owns; NULL means *error is set. Fresh tables depend on the
 * snapshot and the addresses alone. */
Routing *router_route(Router *router, const RouteRequest *request, GError **error);
