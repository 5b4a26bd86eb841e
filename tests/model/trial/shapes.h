#pragma once

#include "model/model.h"

/* Builds and starts a small fabric of the model's seed's choosing: a tree of two or three levels, a
 * ring with chords, one switch or none, with mixed speeds, dual-port adapters and loop-back cables.
 * Returns the port for the manager, which may be a switch's port 0. */
ModelPort *shape_build(Model *model);

/* A two-level tree of EDR links. Leaves are "s0" onward, then spines; hosts are "h0" onward. A leaf
 * has its uplinks first, then its hosts. */
void shape_build_tree(Model *model, unsigned n_leaves, unsigned n_spines, unsigned hosts_per_leaf);

/* From low to high, both included. */
static inline unsigned model_pick(Model *model, unsigned low, unsigned high)
{
    return low + g_rand_int(model->random) % (high - low + 1);
}
