/* Grows one LID's column outwards from its switch. Each other switch joins by the fewest hops, and
 * then by the least loaded path, that closes no cycle of waits. */
#pragma once

#include "route/column.h"

typedef struct {
    Column column;
    Routing *routing;    /* whose loads set the prices, and whose tree is the escape */
    Waits *waits;        /* NULL: any route will do */
    uint64_t ceiling;    /* a channel in such use is worth a detour */
    const uint8_t *axis; /* by channel, or NULL: the lowest among the shortest ways comes first */

    /* For column.to: the switches by rising distance, and each one's channels that lead nearer. */
    Switch surveyed;
    Switch *by_distance;
    uint16_t *distance;
    uint32_t *first_nearer;
    PortId *nearer;
    uint8_t *pins; /* by switch: its port on the escape tree, if it is held to that */
    bool has_pins;

    size_t effort;   /* a count of the ways weighed so far */
    uint64_t *price; /* by settled switch, of its path */
    Switch *left_over;
} Grower;

void grower_init(Grower *grower, const Graph *graph, Routing *routing);
void grower_clear(Grower *grower);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Grower, grower_clear)

/* Writes the LID's entries and adds their flows to the loads, from which those of its old entries
 * must have been taken. With `keeps`, old entries stay where they can. */
void grower_route(Grower *grower, Lid lid, bool keeps);
