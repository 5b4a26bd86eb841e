#include "queue/backfill.h"

#include "base/quantity.h"

static Room room_less(Room room, Room taken)
{
    return (Room){(unsigned)less(room.slots, taken.slots), less(room.memory, taken.memory)};
}

Backfill backfill_begin(Room capacity, int64_t now)
{
    return (Backfill){capacity, g_array_new(FALSE, FALSE, sizeof(Holding)), .now = now};
}

void backfill_end(Backfill *backfill)
{
    g_array_unref(backfill->holdings);
}

void backfill_hold(Backfill *backfill, Holding holding)
{
    backfill->free = room_less(backfill->free, holding.room);
    g_array_append_val(backfill->holdings, holding);
}

static int by_end(const void *a, const void *b)
{
    int64_t left = ((const Holding *)a)->end, right = ((const Holding *)b)->end;
    return (left > right) - (left < right);
}

static void reserve(Backfill *backfill, Room need)
{
    Room then = backfill->free;
    backfill->reserved = true;
    backfill->spare = room_less(backfill->free, need);
    g_array_sort(backfill->holdings, by_end);
    for (unsigned i = 0; i < backfill->holdings->len; i++) {
        const Holding *holding = &g_array_index(backfill->holdings, Holding, i);
        if (holding->end == END_UNKNOWN)
            return;
        then = (Room){then.slots + holding->room.slots, then.memory + holding->room.memory};
        if (room_holds(then, need)) {
            backfill->reserved_from = holding->end;
            backfill->spare = room_less(then, need);
            return;
        }
    }
}

bool backfill_offer(Backfill *backfill, const Demand *demand, Holding *granted)
{
    int64_t end = demand->seconds ? backfill->now + demand->seconds : END_UNKNOWN;
    bool outlasts = backfill->reserved && end > backfill->reserved_from;
    Room room = backfill->free;
    if (outlasts)
        room = (Room){MIN(room.slots, backfill->spare.slots),
                      MIN(room.memory, backfill->spare.memory)};
    for (unsigned slots = MIN(demand->max_slots, room.slots); slots >= demand->min_slots; slots--) {
        *granted = (Holding){demand_room(demand, slots), end};
        if (!room_holds(room, granted->room))
            continue;
        backfill_hold(backfill, *granted);
        if (outlasts)
            backfill->spare = room_less(backfill->spare, granted->room);
        return true;
    }
    if (!backfill->reserved)
        reserve(backfill, demand_room(demand, demand->min_slots));
    return false;
}
