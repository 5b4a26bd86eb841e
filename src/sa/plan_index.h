/* A plan, with what makes a path query quick. Most plans meet no query before the next repair, so
 * the tables are built at first use. Only the event loop's thread calls it. */
#pragma once

#include "plan/plan.h"

/* What a link or a route can carry. */
typedef struct {
    uint8_t mtu;   /* a code */
    uint32_t mbps; /* UINT32_MAX if it crosses no link */
} Capacity;

typedef struct PlanIndex PlanIndex;

/* Takes its own reference to plan. */
PlanIndex *plan_index_new(Plan *plan);
PlanIndex *plan_index_ref(PlanIndex *index);
void plan_index_unref(PlanIndex *index);

/* NULL if no end port has this GUID. */
const Port *plan_index_find_port(PlanIndex *index, Guid guid);

/* What the routes between the holders of two LIDs carry, there and back. */
Capacity plan_index_capacity(PlanIndex *index, Lid a, Lid b);
