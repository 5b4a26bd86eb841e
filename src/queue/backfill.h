/* Which tasks may start now. Tasks are offered in order of priority. The first that does not fit
 * gets a reservation, and a later one starts only if it cannot delay that. Nothing here touches
 * the machine. */
#pragma once

#include "queue/demand.h"

typedef struct {
    Room room;
    int64_t end; /* at the latest, or END_UNKNOWN */
} Holding;
#define END_UNKNOWN G_MAXINT64

typedef struct {
    Room free;
    GArray *holdings;
    int64_t now;
    bool reserved;
    int64_t reserved_from; /* the past, if no time limits say when */
    Room spare;            /* what the reservation leaves */
} Backfill;

Backfill backfill_begin(Room capacity, int64_t now);
void backfill_end(Backfill *backfill);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Backfill, backfill_end)

/* For each task that is running already. */
void backfill_hold(Backfill *backfill, Holding holding);
/* Returns whether the task starts, and with what. */
bool backfill_offer(Backfill *backfill, const Demand *demand, Holding *granted);
