/* MCMemberRecord: joining, creating, leaving and listing multicast groups. */
#pragma once

#include "sa/groups.h"
#include "sa/query.h"

/* IPoIB has no carrier until it has joined this group, which it cannot create. */
void member_records_add_broadcast_group(Groups *groups, const SaSettings *settings);

/* Returns the status. */
unsigned member_records_answer(Query *query, Groups *groups);
