/* SwitchInfo: the tops of the tables, and the packet lifetime. */
#pragma once

#include "sm/rollout.h"

typedef struct {
    Rollout *rollout;
    size_t n_multicast_blocks;
} SwitchSetup;

/* A switch that carries nothing yet is set before its tables are written, the order that hardware
 * has always met. A live one is set after, so that no block is in use before it is right. */
void switch_setup_write(SwitchSetup *setup, bool live_ones_too);
