/* Which engine routes a run, and what it starts from. */
#pragma once

#include "route/run.h"

/* Gives the run's routing all but its proof. */
void engines_route(Run *run);

/* Moves at most so many entries off the busiest channels, as the run's engine allows. */
size_t engines_rebalance(Run *run, size_t most_moves);
