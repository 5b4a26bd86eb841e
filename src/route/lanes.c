#include "route/lanes.h"

#include <stdlib.h>

#include "fabric/addresses.h"

unsigned lanes_lane(const Lanes *lanes, const Snapshot *snap, const Port *in, const Port *out,
                    unsigned sl)
{
    if (lanes->plan == LANES_FLAT || !port_is_trunk(snap, out))
        return 0;
    bool is_transit = port_is_trunk(snap, in);
    if (lanes->plan == LANES_BY_PORT)
        return is_transit ? lane_of_transit(lanes_on_link(lanes, out), in->number) : 0;
    unsigned from = lanes->axis[in - snap->ports], to = lanes->axis[out - snap->ports];
    unsigned crosses = to < N_AXES ? sl >> to & 1 : 0;
    unsigned turns_back = from < N_AXES && from > to;
    return (crosses | turns_back << 1) % lanes_on_link(lanes, out);
}

static unsigned lanes_in_use(const Lanes *lanes, const Snapshot *snap, const Port *out)
{
    return lanes->plan != LANES_FLAT && port_is_trunk(snap, out) ? lanes_on_link(lanes, out) : 1;
}

void lanes_map(const Lanes *lanes, const Snapshot *snap, const Port *in, const Port *out,
               const uint8_t site[LANE_MAP_SLS], uint8_t vls[LANE_MAP_SLS])
{
    unsigned n_lanes = lanes_in_use(lanes, snap, out);
    unsigned n_runs = (out->n_vls ? out->n_vls : MAX_LANES) / n_lanes;
    for (unsigned sl = 0; sl < LANE_MAP_SLS; sl++) {
        unsigned run = (lanes->plan == LANES_TORUS ? sl >> 3 : site[sl]) % n_runs;
        vls[sl] = site[sl] == VL_THAT_DROPS
                      ? VL_THAT_DROPS
                      : (uint8_t)(run * n_lanes + lanes_lane(lanes, snap, in, out, sl));
    }
}

unsigned lanes_site_vl(const Lanes *lanes, const Snapshot *snap, const Port *out, unsigned vl)
{
    return lanes->plan == LANES_TORUS ? vl : vl / lanes_in_use(lanes, snap, out);
}

uint8_t lanes_sl_between(const Lanes *lanes, NodeId a, NodeId b, uint8_t qos_sl)
{
    if (!lanes->places)
        return qos_sl;
    unsigned sl = qos_sl & 8U;
    for (unsigned axis = 0; axis < N_AXES; axis++) {
        int apart = abs(lanes->places[a].at[axis] - lanes->places[b].at[axis]);
        sl |= (unsigned)(lanes->ring[axis] && 2 * apart > lanes->ring[axis]) << axis;
    }
    return (uint8_t)sl;
}

uint8_t lanes_path_sl(const Lanes *lanes, const Snapshot *snap, const Port *a, const Port *b,
                      uint8_t qos_sl)
{
    const Port *from = lanes->places ? port_exit(snap, a) : NULL;
    const Port *to = from ? port_exit(snap, b) : NULL;
    return to ? lanes_sl_between(lanes, from->node, to->node, qos_sl) : qos_sl;
}
