#include "queue/demand.h"

#include "base/error.h"
#include "base/quantity.h"

Room demand_room(const Demand *demand, unsigned slots)
{
    return (Room){slots, MAX(memory_limit(demand->h_vmem, demand->h_rss, slots), demand->mem_free)};
}

bool room_holds(Room room, Room need)
{
    return need.slots <= room.slots && need.memory <= room.memory;
}

bool demand_read(const Request *request, Demand *demand, GError **error)
{
    Resources resources;
    bool valid = resources_read(request, &resources, error);
    uint64_t seconds = resources_wall_time(&resources);
    *demand = (Demand){(unsigned)request->min_slots,
                       (unsigned)request->max_slots,
                       resources.h_vmem,
                       resources.h_rss,
                       resources.mem_free,
                       (int64_t)seconds + (seconds && request->notify ? NOTIFY_SECONDS : 0)};
    return valid;
}

bool demand_check(const Demand *demand, Room capacity, GError **error)
{
    Room need = demand_room(demand, demand->min_slots);
    if (room_holds(capacity, need))
        return true;
    if (need.slots > capacity.slots)
        return error_set(error, ERR_LIMIT, "%u slots can never be granted: the queue has %u",
                         need.slots, capacity.slots);
    g_autofree char *asked = size_format(need.memory), *all = size_format(capacity.memory);
    return error_set(error, ERR_LIMIT, "%s of memory%s can never be granted: the queue has %s",
                     asked, need.slots > 1 && demand->h_vmem ? " (h_vmem is for each slot)" : "",
                     all);
}
