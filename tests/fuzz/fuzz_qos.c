/* The QoS policy file, and the lists in the qos_ settings. */
#include "fuzz.h"

#include "policy/grants.h"
#include "unit/layout.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Snapshot *snap;
    if (!snap) {
        g_autoptr(Layout) layout = layout_fat_tree(1, 4, 1);
        snap = layout_snapshot(layout);
    }
    g_autofree char *text = g_strndup((const char *)data, size);
    PolicySource source = {"blue=0x10, ipoib : ALL=full;", "", text, "file", .has_qos = true};
    qos_parse_lanes(text, source.tables[QOS_ADAPTER].lane_of, NULL);
    qos_parse_arbitration(text, source.tables[QOS_ADAPTER].low, NULL);

    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    g_autoptr(Policy) policy = policy_make(&source, warnings, &error);
    if (!policy) {
        g_assert(g_utf8_validate(error->message, -1, NULL));
        return 0;
    }
    g_autoptr(Grants) grants = grants_make(policy, snap);
    for (size_t i = 0; i < snap->n_end_ports; i++) {
        PathWish wish = {i % 2, .has_class = true, .has_service = true, .pkey = 0x10};
        PathTerms terms;
        if (grants_path(grants, snap->own_port, snap->end_ports[i], &wish, &terms))
            g_assert(terms.sl < N_SERVICE_LEVELS);
    }
    return 0;
}
