/* Writing alias GUIDs to their ports. A port that fails to take them stays in service. */
#pragma once

#include "sa/aliases.h"
#include "sm/rollout.h"

typedef struct {
    Rollout *rollout;
    Aliases *aliases;
} AliasTables;

/* With `retries`, also what failed to be written before, or awaited its port. */
void alias_tables_write(AliasTables *tables, bool retries);
