/* Taking load off the busiest channels, an entry at a time. An entry moves only to a path of the
 * same length whose busiest channel ends up less busy than its old one's was, so this always ends.
 */
#pragma once

#include "route/column.h"

/* An effort that takes about a twentieth of a second. */
enum { BRIEF_EFFORT = 4000000 };

typedef struct {
    const Graph *graph;
    Routing *routing; /* with its loads; a table that it shares is copied before it changes */
    /* The engine's say, for a column in which `out` already has the switch's new channel. */
    bool (*allows)(void *data, const Column *column, Switch s, Lid lid);
    void (*moved)(void *data, Switch s, Lid lid, uint8_t port); /* may be NULL */
    void *data;
    const bool *lids; /* by LID: those that may move; NULL for all */
    size_t most_moves;
    size_t most_effort; /* in entries read */
    bool widens;        /* once the busiest channels are as good as they get, to the others */
} Relief;

/* Returns how many entries it moved. */
size_t relieve(const Relief *relief);
