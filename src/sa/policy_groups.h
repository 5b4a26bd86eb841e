/* The groups that exist because the partition policy says so. IPoIB has no carrier until it has
 * joined its broadcast group, which it cannot create. */
#pragma once

#include "sa/registry.h"

/* Creates, alters and releases groups to match the published plan's policy, and logs each change.
 */
void policy_groups_apply(Registry *registry);
