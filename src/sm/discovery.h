/* Brings the inventory up to date, reading no more than it must.
 *
 * A directed path can lead elsewhere once cables have moved, so the tree of paths is walked from
 * the manager outwards, and nothing is sent through a switch until it has said what changed. Such a
 * walk is a round. One that cuts or finds links is followed by another, over new paths. */
#pragma once

#include "sm/subnet.h"

typedef enum {
    LOOK_AT_SUSPECTS, /* and at the switches that paths pass through */
    LOOK_AT_SWITCHES,
    LOOK_AT_EVERY_PORT,
} Look;

typedef struct {
    Subnet *subnet;
    Look look;
    bool is_master;
    uint32_t number, first_round, round;
    bool own_port_is_silent;
    GPtrArray *claimants; /* ports with a claim */
} Discovery;

void discovery_init(Discovery *discovery, Subnet *subnet);
void discovery_clear(Discovery *discovery);

void discovery_begin(Discovery *discovery, Look look, bool is_master);
/* Call it again each time that the subnet's batch is done, until it returns false. */
bool discovery_next_round(Discovery *discovery);

/* Whether switches are left that should be looked at again soon. */
bool discovery_is_unfinished(const Discovery *discovery);
/* For a new master: makes suspects of the switches whose news it could not yet take. */
void discovery_doubt_unacknowledged(Discovery *discovery);
