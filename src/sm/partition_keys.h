#pragma once

#include "sm/rollout.h"

/* Makes every end port a member of the default partition, which it needs to reach the SA. No key
 * that a port holds is moved or taken away, since queue pairs refer to keys by index. */
void partition_keys_write(Rollout *rollout);
