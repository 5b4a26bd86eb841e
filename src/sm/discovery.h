/* Brings the inventory up to date, reading no more than it must.
 *
 * A directed path can lead elsewhere once cables have moved, so the tree of paths is walked from
 * the manager outwards, and nothing is sent through a switch until it has said what changed. Such a
 * walk is a round. One that cuts or finds links is followed by another, over new paths. */
#pragma once

#include "sm/fence.h"
#include "sm/subnet.h"

typedef enum {
    LOOK_AT_SUSPECTS, /* and at the switches that paths pass through */
    LOOK_AT_SWITCHES,
    LOOK_AT_EVERY_PORT,
} Look;

typedef struct {
    Subnet *subnet;
    const Fence *fence;
    Look look;
    bool has_left_news; /* on some switch, for a later discovery to take */
    uint32_t number, first_round, round;
    bool own_port_is_silent;
    GPtrArray *claimants; /* ports with a claim */
} Discovery;

void discovery_init(Discovery *discovery, Subnet *subnet, const Fence *fence);
void discovery_clear(Discovery *discovery);
/* Empties the inventory, even if a discovery was cut short. */
void discovery_forget(Discovery *discovery);

void discovery_begin(Discovery *discovery, Look look);
/* Call it again each time that the subnet's batch is done, until it returns false. */
bool discovery_next_round(Discovery *discovery);

/* Whether to clear the switch's change bit, which belongs to its master. A switch that has had
 * none has nobody to rob; one that we find configured may have another. */
bool discovery_may_take_news(Discovery *discovery, const Device *device);
/* Whether a switch that we configured names another manager's LID than this one. */
bool discovery_saw_intruder(const Discovery *discovery, Lid own_lid);

/* How many LIDs the end ports give as their master's, counting `known` and stopping at 2. */
unsigned discovery_count_masters(const Inventory *inventory, Lid known);
/* Whether any gives this one. */
bool discovery_is_named_master(const Inventory *inventory, Lid lid);

/* Whether switches are left that should be looked at again soon. */
bool discovery_is_unfinished(const Discovery *discovery);
/* Makes suspects of the switches whose news it has left. */
void discovery_doubt_unacknowledged(Discovery *discovery);
/* Likewise for the links that are not Active, which the last master may have gone on to configure
 * after we had read them. */
void discovery_doubt_idle_links(Discovery *discovery);
/* Has the next discovery ask the switch that has this end port, or read the port itself. */
void discovery_doubt_end_port(Inventory *inventory, Guid guid, bool reads_the_port);
