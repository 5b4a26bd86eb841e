#include "fuzz.h"

#include "policy/key_slots.h"
#include "unit/layout.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Snapshot *snap;
    if (!snap) {
        g_autoptr(Layout) layout = layout_fat_tree(1, 4, 1);
        snap = layout_snapshot(layout);
    }
    g_autofree char *text = g_strndup((const char *)data, size);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    g_autoptr(Policy) policy =
        policy_make(&(PolicySource){text, "file", .allows_both_keys = size % 2}, warnings, &error);
    if (!policy) {
        g_assert(g_utf8_validate(error->message, -1, NULL));
        return 0;
    }
    g_autoptr(Grants) grants = grants_make(policy, snap);
    uint16_t keys[4] = {PKEY_DEFAULT};
    KeySlots slots = {keys, G_N_ELEMENTS(keys), 0};
    for (size_t i = 0; i < snap->n_end_ports; i++) {
        g_assert(grants_may_talk(grants, snap->end_ports[i], snap->own_port, PKEY_DEFAULT));
        key_slots_assign(&slots, grants_keys(grants, snap->end_ports[i]), i % 2);
    }
    return 0;
}
