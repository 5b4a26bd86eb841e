/* What a master knows and the fabric does not show: the hold and the drains, the LIDs of absent
 * ports, and what hosts have registered. It is the text that the election's mirror carries. */
#pragma once

#include "sa/registry.h"
#include "sm/election.h"
#include "sm/hold.h"
#include "sm/lid_store.h"

typedef struct {
    Election *election;
    Hold *hold;
    LidStore *lids;
    Registry *registry;

    char *registry_text; /* the last master's, until we are master */
    bool has_reigned;
} Legacy;

void legacy_init(Legacy *legacy, Election *election, Hold *hold, LidStore *lids,
                 Registry *registry);
void legacy_clear(Legacy *legacy);

/* For these two, no plan may be published. */

/* On ceasing to compete: empties the registry. If it is up to date, its text is kept until the
 * master sends its own. */
void legacy_step_down(Legacy *legacy);
/* After each discovery that finds us master with no plan: fills the registry with what the last one
 * had. What we had ourselves counts only if we were the last. */
void legacy_inherit(Legacy *legacy, bool was_master);
