/* A host LID's backbone is the one path from a top switch, its apex, down to its leaf. Backbones
 * are dealt evenly over the trunks and every source aims for the apex, so a whole fat tree is
 * balanced without counting any load. A LID left over in the dealing has no apex. */
#pragma once

#include "route/hosts.h"
#include "route/shape.h"

enum { MAX_BACKBONE_HOPS = 8 };

/* The port taken upwards at each level; 0 where none has been dealt. */
typedef struct {
    uint8_t ports[MAX_BACKBONE_HOPS];
} Climb;

typedef struct {
    uint32_t n_lids;
    Switch *apex; /* by LID, or NO_SWITCH */
    PortId *down; /* by level less one, then by LID: the backbone's channel there, or 0 */
} Backbones;

/* climbs, by LID, holds what was dealt before, which stays, and receives what is dealt now. */
void backbones_init(Backbones *backbones, const Graph *graph, const Shape *shape,
                    const Routing *routing, const HostOrder *order, Climb *climbs);
void backbones_clear(Backbones *backbones);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Backbones, backbones_clear)
