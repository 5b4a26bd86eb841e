/* Which index of a port's P_Key table each key gets. Queue pairs hold an index, not a key, so a key
 * that stays keeps its own. */
#pragma once

#include "policy/grants.h"

typedef struct {
    uint16_t *keys;
    size_t n_slots;
    size_t n_used; /* slots up to the last that has ever held a key; a freed one is reused last */
} KeySlots;

/* Makes slots hold the set. A key moves only to or from index 0: when the set names a key for it,
 * or to put the default key where the last one has gone. Returns how many keys did not fit; the
 * default partition's always does. */
size_t key_slots_assign(KeySlots *slots, const KeySet *set, bool is_live);
