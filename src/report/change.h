/* What going from one plan to another disturbs. Nodes and ports are matched by GUID. */
#pragma once

#include "plan/plan.h"

typedef struct {
    unsigned switches_added, switches_removed, links_added, links_removed;
    unsigned hosts_added, lids_changed;
    GPtrArray *hosts_gone; /* the earlier plan's Ports that the later does not serve */

    /* On the switches, and for the LIDs, that both plans have. */
    uint64_t entries_changed, blocks_changed;
    /* Routes from a switch with hosts to a host that change, because the old one is broken or
     * although it is whole. */
    uint64_t forced_moves, needless_moves;
} Change;

void change_measure(Change *change, const Plan *before, const Plan *after);
void change_clear(Change *change);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Change, change_clear)
