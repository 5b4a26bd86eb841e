/* The trees of all MLIDs, kept in the form of the switches' tables. Each is the routing's spanning
 * tree, pruned to its members. The verifier has passed every turn of that tree, so no group can add
 * a credit loop. A member comes or goes in as many steps as the tree is deep. */
#pragma once

#include "plan/plan.h"

/* Trees are numbered by MLID, from 0. */
enum { MOST_TREES = LID_PERMISSIVE - LID_FIRST_MULTICAST };

typedef struct MulticastTrees MulticastTrees;

/* With no member yet. Takes a reference to the plan. */
MulticastTrees *multicast_trees_new(const Plan *plan);
void multicast_trees_free(MulticastTrees *trees);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MulticastTrees, multicast_trees_free)

/* An end port may be added to a tree many times, and stays until it is removed as often. One that
 * only sends gets a way in, but no delivery. */
void multicast_trees_add(MulticastTrees *trees, size_t number, const Port *port, bool receives);
void multicast_trees_remove(MulticastTrees *trees, size_t number, const Port *port, bool receives);

/* What a switch's table should hold, as on the wire; NULL stands for no port at all. */
const uint8_t *multicast_trees_block(const MulticastTrees *trees, size_t block, NodeId s,
                                     size_t position);
/* No block from here on has ever had a member. */
size_t multicast_trees_extent(const MulticastTrees *trees);

bool multicast_trees_have_changed(const MulticastTrees *trees);
/* Whether the block has changed on any switch since it was last taken. */
bool multicast_trees_take_change(MulticastTrees *trees, size_t block);

static inline size_t mft_positions(unsigned n_ports)
{
    return n_ports / MFT_PORTS_PER_MASK + 1;
}
