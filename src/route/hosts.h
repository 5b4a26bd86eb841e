/* The order in which hosts are routed, and in which ranks are best placed on them. */
#pragma once

#include "route/graph.h"

/* Every host LID, those of absent hosts too. Each kind is balanced by itself. */
typedef struct {
    Lid *lids;
    size_t count;
    size_t first[N_HOST_KINDS + 1];
} HostOrder;

/* Within a kind, the ports of guid_routing_order_file come first, and then the others by their
 * switch's place in `switches`, which lists all that are served. Sets the routing's host_order. */
void host_order_init(HostOrder *order, Routing *routing, const Graph *graph, const Switch *switches,
                     const RouteOptions *options);
void host_order_clear(HostOrder *order);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HostOrder, host_order_clear)

/* The served switches depth first, so that neighbours stay together; with `level`, only downwards
 * from the top, so that leaves with common ancestors do. The caller frees the result. */
Switch *switches_depth_first(const Graph *graph, const uint16_t *level);
