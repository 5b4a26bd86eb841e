/* How a routing uses virtual lanes and service levels. A switch cannot see the lane that a packet
 * came on, so a lane is a function of the two ports and the service level. Each class of traffic
 * that the site's QoS tells apart gets a run of VLs, one for each lane. */
#pragma once

#include "fabric/snapshot.h"

enum { MAX_LANES = 8, TORUS_LANES = 4, N_AXES = 3, LANE_MAP_SLS = 16, VL_THAT_DROPS = 15 };

typedef enum {
    LANES_FLAT,    /* one lane, and safe under any SL-to-VL tables, so none need be written */
    LANES_BY_PORT, /* the input port picks the lane; safe for any SL */
    LANES_TORUS,   /* as torus-2QoS has them; safe only on the SL of lanes_path_sl */
} LanePlan;

/* A switch's place in a torus; every dateline lies just before 0. */
typedef struct {
    uint8_t at[N_AXES];
} Place;

typedef struct {
    LanePlan plan;
    uint8_t n_lanes;   /* a power of two; a link with too few VLs has fewer */
    uint8_t n_classes; /* for which each link's VLs must suffice; 0 is 1 */
    /* Service levels follow these while a torus file applies, whichever engine routes, so that a
     * fault never changes one. */
    Place *places;        /* by switch, or NULL */
    uint8_t ring[N_AXES]; /* an axis's length if it wraps round, and else 0 */
    uint8_t *axis;        /* by a switch port's id; N_AXES if it is no trunk. With `places`. */
} Lanes;

/* How many lanes the link at a switch's port has. */
static inline unsigned lanes_on_link(const Lanes *lanes, const Port *out)
{
    unsigned n_vls = out->n_vls ? out->n_vls : MAX_LANES, count = MAX(lanes->n_lanes, 1);
    while (count > 1 && count * MAX(lanes->n_classes, 1U) > n_vls)
        count /= 2;
    return count;
}

/* Under LANES_BY_PORT, for a packet that came in by a trunk. All others take lane 0. */
static inline unsigned lane_of_transit(unsigned n_lanes, unsigned in_port)
{
    return n_lanes > 2 ? 1 + in_port % (n_lanes - 1) : n_lanes - 1;
}

/* The lane on which a packet leaves a switch. `in` may be port 0. */
unsigned lanes_lane(const Lanes *lanes, const Snapshot *snap, const Port *in, const Port *out,
                    unsigned sl);

/* The switch's SL-to-VL table for a pair of its ports. `site` is the table that QoS asks for, all
 * 0 without QoS. A torus has two classes, by SL bit 3, and heeds only the site's VL_THAT_DROPS. */
void lanes_map(const Lanes *lanes, const Snapshot *snap, const Port *in, const Port *out,
               const uint8_t site[LANE_MAP_SLS], uint8_t vls[LANE_MAP_SLS]);

/* The site's VL to which a VL of a switch's port belongs, and whose arbitration weight it takes. */
unsigned lanes_site_vl(const Lanes *lanes, const Snapshot *snap, const Port *out, unsigned vl);

/* The SL of the path between two switches, the same in both directions. */
uint8_t lanes_sl_between(const Lanes *lanes, NodeId a, NodeId b, uint8_t qos_sl);
/* The same for two end ports. */
uint8_t lanes_path_sl(const Lanes *lanes, const Snapshot *snap, const Port *a, const Port *b,
                      uint8_t qos_sl);

/* The SL nearest to `wanted` on which multicast is safe: itself, but on a torus 0 or 8. */
static inline uint8_t lanes_multicast_sl(const Lanes *lanes, uint8_t wanted)
{
    return lanes->places ? wanted & 8 : wanted;
}
