/* PathRecord: what the planned routes can carry between two ports. */
#pragma once

#include "sa/query.h"

extern const RecordKind path_records;
