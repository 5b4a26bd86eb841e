/* Two orders of the switches, on which the tree engine's freedom from credit loops rests.
 *
 * Height follows the levels, and host routes go up and then down by height. The other order is that
 * in which a spanning tree grows from one leaf, the hub, always taking the highest switch within
 * reach. No route turns at a switch between two that were added earlier, so no cycle of turns
 * exists. docs/routing.md gives the argument. */
#pragma once

#include "route/graph.h"

enum {
    TRUNK_UP = 1,      /* to a higher switch */
    TRUNK_EARLIER = 2, /* to one that the spanning tree took earlier */
    /* The lower end came earlier, yet is not the higher end's parent. Such a trunk can only be a
     * route's first or last hop, and is left out unless nothing lies below its lower end. */
    TRUNK_SIDE = 4,
};

typedef struct {
    Switch hub;
    uint32_t n_served;
    Switch *by_height; /* the served switches, lowest first */
    Switch *by_growth; /* the same, hub first */
    PortId *to_parent; /* by switch, a channel; NO_ID at the hub */
    uint8_t *trunk;    /* by channel, TRUNK_ flags */
    const uint16_t *level;
} Shape;

Switch shape_choose_hub(const Graph *graph, const uint16_t *level);
/* Takes the unusable side trunks out of graph. Borrows level. */
void shape_init(Shape *shape, Graph *graph, const uint16_t *level, Switch hub);
void shape_clear(Shape *shape);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Shape, shape_clear)
