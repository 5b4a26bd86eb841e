/* The attributes that the subnet administrator serves. */
#pragma once

#include "sa/query.h"

/* NULL if it is not served. */
const RecordKind *served_kind(unsigned attribute);
