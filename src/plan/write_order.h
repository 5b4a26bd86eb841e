/* The order in which to change live forwarding tables. Two sound routings are not sound when mixed,
 * so an entry changes only after every changed entry on its new path has. A packet then follows old
 * entries up to some switch and new ones from there on, and can never go round in a circle. */
#pragma once

#include "plan/plan.h"

/* Before all others, entries that could make a passing credit loop are set to drop. */
enum { WAVE_THAT_DROPS = 0 };

/* The entries of one block that change in one wave. */
typedef struct {
    uint64_t lanes;
    uint32_t wave; /* sent once every earlier wave is acknowledged */
    Switch at;
    uint16_t block;
} BlockWrite;

/* An array of BlockWrite by rising wave, which the caller owns. It covers what `installed`, by
 * switch, holds; blocks beyond that carry no traffic yet, and are for the caller to write first. */
GArray *write_order_plan(const Plan *plan, const OldTable *installed, unsigned n_threads);

/* The block as it is to be sent. */
void block_write_apply(const BlockWrite *write, const Plan *plan, uint8_t *block);
