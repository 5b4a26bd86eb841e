#include "policy/key_slots.h"

#include <stdlib.h>

typedef struct {
    KeySlots *slots;
    const KeySet *set;
    bool *is_placed; /* by place in the set */
} Assigner;

/* NULL if the set lacks the key. */
static bool *placed(const Assigner *assigner, uint16_t key)
{
    const KeySet *set = assigner->set;
    const uint16_t *found = bsearch(&key, set->keys, set->n_keys, sizeof key, pkey_compare);
    return found ? &assigner->is_placed[found - set->keys] : NULL;
}

/* A member that turns from full to limited, or back, keeps its index too. */
static void keep_survivors(Assigner *assigner)
{
    uint16_t *keys = assigner->slots->keys, *end = keys + assigner->slots->n_used;
    for (const uint16_t *key = keys; key < end; key++)
        if (placed(assigner, *key))
            *placed(assigner, *key) = true;
    for (uint16_t *key = keys; key < end; key++) {
        if (placed(assigner, *key))
            continue;
        bool *twin = placed(assigner, *key ^ PKEY_FULL_MEMBER);
        *key = twin && !*twin ? *key ^ PKEY_FULL_MEMBER : 0;
        if (twin)
            *twin = true;
    }
}

static void put_first(Assigner *assigner, uint16_t key)
{
    KeySlots *slots = assigner->slots;
    if (slots->keys[0] == key)
        return;
    if (slots->keys[0])
        *placed(assigner, slots->keys[0]) = false;
    for (size_t i = 1; i < slots->n_used; i++)
        if (slots->keys[i] == key)
            slots->keys[i] = 0;
    slots->keys[0] = key;
    slots->n_used = MAX(slots->n_used, 1);
    *placed(assigner, key) = true;
}

static size_t place_newcomers(Assigner *assigner)
{
    KeySlots *slots = assigner->slots;
    size_t n_left_out = 0, hole = 0;
    for (size_t i = 0; i < assigner->set->n_keys; i++) {
        if (assigner->is_placed[i])
            continue;
        bool must_reuse = slots->n_used == slots->n_slots;
        while (must_reuse && hole < slots->n_slots && slots->keys[hole])
            hole++;
        assigner->is_placed[i] = hole < slots->n_slots;
        if (assigner->is_placed[i])
            slots->keys[must_reuse ? hole : slots->n_used++] = assigner->set->keys[i];
        else
            n_left_out++;
    }
    return n_left_out;
}

size_t key_slots_assign(KeySlots *slots, const KeySet *set, bool is_live)
{
    g_autofree bool *is_placed = g_new0(bool, set->n_keys);
    Assigner assigner = {slots, set, is_placed};
    for (size_t i = slots->n_used; i < slots->n_slots; i++)
        if (slots->keys[i])
            slots->n_used = i + 1;
    bool had_first = slots->keys[0] & PKEY_BASE;
    keep_survivors(&assigner);

    uint16_t default_key = placed(&assigner, PKEY_DEFAULT) ? PKEY_DEFAULT : PKEY_BASE;
    bool *has_default = placed(&assigner, default_key);
    if (set->at_index_0)
        put_first(&assigner, set->at_index_0);
    else if (!slots->keys[0] && (had_first || !is_live || !*has_default))
        put_first(&assigner, default_key);

    size_t n_left_out = place_newcomers(&assigner);
    if (!*has_default)
        slots->keys[slots->n_slots - 1] = default_key;
    return n_left_out;
}
