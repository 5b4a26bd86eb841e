/* The port that each entry was first given is its home. Going back there whenever it is allowed is
 * what makes the mending of a fault undo the repair. Absent switches keep theirs. */
#pragma once

#include "route/graph.h"

typedef struct {
    GHashTable *by_guid;
} Homes;

void homes_init(Homes *homes);
void homes_clear(Homes *homes);

/* By switch; NULL for one that is new or not served. The caller frees the array. */
Table **homes_tables(const Homes *homes, const Snapshot *snap);

/* Forgets them all if a known switch turns out to be a leaf: they were chosen for another tree. */
void homes_review(Homes *homes, const Snapshot *snap, const uint16_t *level);
void homes_forget(Homes *homes);

/* Notes the leaves and trunks, and returns whether any of the trunks is new. */
bool homes_note_shape(Homes *homes, const Graph *graph, const uint16_t *level);
/* After that: gives a home to each entry that has none, or whose LID has moved. */
void homes_settle(Homes *homes, const Snapshot *snap, const Routing *routing,
                  const bool *lid_has_moved, unsigned n_threads);
/* After that: makes a home of each entry in which two routings of the snapshot differ. */
void homes_move(Homes *homes, const Snapshot *snap, const Routing *from, const Routing *to);
