/* Giving the fabric to another manager: stop writing, bring its copy of our state up to date, and
 * tell it. */
#pragma once

#include "sm/rival.h"

typedef struct {
    Election *election;
    Guid heir; /* GUID_NONE unless one is under way */
    Path paths[2];
    unsigned n_sent;
    bool is_taken;
    Batch offer;
    Micros next_offer_at; /* a standby that does not take the fabric must not keep it unmanaged */

    /* While we are leaving for good: */
    Callback *left;
    void *left_data;
    Timer deadline;
} Handover;

void handover_init(Handover *handover, Election *election);
void handover_clear(Handover *handover);

/* If the heir does not take it, we stay master. */
void handover_begin(Handover *handover, const Rival *heir);
/* For a manager that is about to exit. Calls back from the loop, within two seconds, once the best
 * manager that will take the fabric has it, or none is left to ask. */
void handover_resign(Handover *handover, Callback *left, void *data);

/* Tells the manager that has handed us the fabric that we have it. */
void handover_acknowledge(Handover *handover, const Rival *giver);
void handover_note_acknowledged(Handover *handover, Guid by);
/* We have answered a Get of SMInfo. */
void handover_note_asked(Handover *handover);
