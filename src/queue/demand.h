/* What a task needs of the machine. */
#pragma once

#include "queue/resources.h"

typedef struct {
    unsigned slots;
    uint64_t memory;
} Room;

typedef struct {
    unsigned min_slots, max_slots;
    uint64_t h_vmem, h_rss, mem_free;
    int64_t seconds; /* the longest that it can run; zero if that is not known */
} Demand;

Room demand_room(const Demand *demand, unsigned slots);
bool room_holds(Room room, Room need);

bool demand_read(const Request *request, Demand *demand, GError **error);
/* Fails if the machine could not hold it even when idle. */
bool demand_check(const Demand *demand, Room capacity, GError **error);
