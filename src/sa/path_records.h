/* PathRecord: what the planned routes can carry between two ports. */
#pragma once

#include "sa/groups.h"
#include "sa/query.h"

/* Returns the status. */
unsigned path_records_answer(Query *query, Groups *groups);
