/* Writing the switches' multicast tables. What a live switch holds is read first, so that another
 * manager's trees keep flowing and only what differs is written. Under a new plan, branches are cut
 * everywhere before any is added: a brief loss is better than a loop, which would copy packets for
 * ever. */
#pragma once

#include "sa/groups.h"
#include "sm/rollout.h"

typedef struct {
    Rollout *rollout;
    Groups *groups;
    bool every_block; /* and not just those whose members have changed */
    bool carries_on;  /* past a switch that fails, since no sweep will come to route around it */
    enum { MULTICAST_READING, MULTICAST_CUTTING, MULTICAST_ADDING, MULTICAST_DONE } next;
    size_t n_blocks; /* that the switches' tops must cover once it is done */
    GArray *writes;  /* of the step under way */
} MulticastTables;

void multicast_tables_begin(MulticastTables *tables, Rollout *rollout, Groups *groups,
                            bool every_block);
void multicast_tables_clear(MulticastTables *tables);
/* Call it again each time that the subnet's batch is done, until it returns false. */
bool multicast_tables_step(MulticastTables *tables);

/* Has the ports whose groups have altered told to join again, when they are next set. */
void multicast_ask_to_rejoin(Rollout *rollout, Groups *groups);

static inline size_t multicast_blocks_in_use(const Groups *groups)
{
    return MAX(multicast_trees_extent(groups_trees(groups)), 1);
}
