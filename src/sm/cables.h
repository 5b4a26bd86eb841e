/* What outlasts a trunk's absence: whether it is known, how it has flapped, and whether it is
 * drained. */
#pragma once

#include "perf/links.h"
#include "sm/inventory.h"

typedef struct {
    Guid guids[2]; /* of the switches; the lower end first */
    uint8_t ports[2];
} Cable;

Cable cable_between(Guid a, uint8_t port_a, Guid b, uint8_t port_b);
Cable cable_at(const DevicePort *trunk);

/* A port, or with number 0 a whole switch. */
typedef struct {
    Guid guid;
    uint8_t number;
} Drain;

typedef struct {
    Clock *clock;
    Log *log;
    GHashTable *known;   /* Cables that have been in service, less some that still are */
    GHashTable *history; /* by Cable */
    GArray *drains;
    Events events;
} Cables;

void cables_init(Cables *cables, Clock *clock, Log *log);
void cables_clear(Cables *cables);

void cables_add_known(Cables *cables, Cable cable);
void cables_add_active(Cables *cables, const Inventory *inventory);
bool cables_is_known(const Cables *cables, Cable cable);

/* An Active link has gone down, or a link has become Active. Each makes an event, and a line in the
 * log unless a trunk flaps so much that this is no longer news. */
void cables_note_failure(Cables *cables, const DevicePort *port);
void cables_note_up(Cables *cables, const DevicePort *port);
/* The Failures of the links that have lately gone down, and of trunks that have not come back. The
 * caller frees the array. */
GArray *cables_list_failures(const Cables *cables);
void cables_forget_lost(Cables *cables);

/* The trunk is about to become Active; routes keep off it for hold_down, doubled for each flap. */
/* With if_it_has_failed, one that has not lately failed goes straight into use. */
void cables_start_rest(Cables *cables, const DevicePort *trunk, Micros hold_down,
                       bool if_it_has_failed);
/* Whether a rest has ended since the last call. */
bool cables_take_ended_rests(Cables *cables);
/* G_MAXINT64 if no trunk is resting. */
Micros cables_next_end_of_rest(const Cables *cables);

/* Returns whether that changed anything. */
bool cables_set_drained(Cables *cables, Drain drain, bool drained);

/* Calls mark for the ports of the trunks that are resting or drained. */
typedef void MarkLink(void *data, const DevicePort *port, LinkUse use);
void cables_mark(const Cables *cables, const Inventory *inventory, MarkLink *mark, void *data);
