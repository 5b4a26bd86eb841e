/* PathRecord and MultiPathRecord: what policy allows, and the routes can carry, between two ports.
 */
#pragma once

#include "sa/query.h"

extern const RecordKind path_records, multipath_records;
