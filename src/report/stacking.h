/* Which switches stand together on a map, and in what order. */
#pragma once

#include "report/map.h"

typedef struct {
    unsigned row, column; /* of its stack; a ring has one row, and a tree's first is its top */
    NodeId node;
} Stacked;

/* Fills in one for each switch, in the order of rows, columns and places in a stack. */
MapKind stacking_find(Stacked *stacked, const Plan *plan, GStrv labels);
