/* Writing the switches' multicast tables, a block of groups at a time. Branches are cut everywhere
 * before any is added: a brief loss is better than a loop, which would copy packets for ever. */
#pragma once

#include "sa/groups.h"
#include "sm/rollout.h"

typedef struct {
    Rollout *rollout;
    Groups *groups;
    bool every_block; /* and not just those whose members have changed */
    bool carries_on;  /* past a switch that fails, since no sweep will come to route around it */
    size_t block, n_blocks;
    bool is_adding;
    size_t n_positions;
    uint8_t *wanted; /* for this block: by switch, then position */
} MulticastTables;

void multicast_tables_begin(MulticastTables *tables, Rollout *rollout, Groups *groups,
                            bool every_block);
void multicast_tables_clear(MulticastTables *tables);
/* Call it again each time that the subnet's batch is done, until it returns false. */
bool multicast_tables_step(MulticastTables *tables);

static inline size_t multicast_blocks_in_use(const Groups *groups)
{
    return (groups_extent(groups) + MFT_BLOCK_SIZE - 1) / MFT_BLOCK_SIZE;
}
