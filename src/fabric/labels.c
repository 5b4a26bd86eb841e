#include "fabric/labels.h"

#include <string.h>

/* "MF0;core1:CS8500/L12/U1", as managed switches describe themselves, becomes "core1/L12". Some
 * directors put their GUID in the middle. */
static char *without_padding(const char *description)
{
    const char *name = strncmp(description, "MF0;", 4) == 0 ? description + 4 : NULL;
    const char *model = name ? strrchr(name, ':') : NULL;
    const char *guid = strstr(description, " GUID=");
    if (guid)
        return g_strdup_printf("%.*s%s", (int)(guid - description), description,
                               strchrnul(guid + 1, ' '));
    if (!model)
        return g_strstrip(g_strdup(description));
    const char *slot = strchrnul(model, '/');
    size_t slot_length = strlen(slot) - (g_str_has_suffix(slot, "/U1") ? strlen("/U1") : 0);
    return g_strdup_printf("%.*s%.*s", (int)(model - name), name, (int)slot_length, slot);
}

/* Names mostly differ at their ends. */
static char *shortened(const char *description, size_t longest)
{
    g_autofree char *name = without_padding(description);
    glong length = g_utf8_strlen(name, -1), n_first = (glong)longest / 3;
    if (length <= (glong)longest)
        return g_steal_pointer(&name);
    g_autofree char *first = g_utf8_substring(name, 0, n_first);
    const char *last = g_utf8_offset_to_pointer(name, length - ((glong)longest - n_first - 1));
    return g_strconcat(first, "…", last, NULL);
}

GStrv labels_for_switches(const Snapshot *snap, size_t longest)
{
    g_auto(GStrv) names = g_new0(char *, snap->n_switches + 1);
    g_autoptr(GHashTable) is_shared = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t s = 0; s < snap->n_switches; s++) {
        names[s] = shortened(snap->nodes[s].description, longest);
        g_hash_table_insert(is_shared, names[s],
                            g_hash_table_contains(is_shared, names[s]) ? names[s] : NULL);
    }
    GStrv labels = g_new0(char *, snap->n_switches + 1);
    for (size_t s = 0; s < snap->n_switches; s++) {
        bool will_do = *names[s] && !g_str_has_prefix(names[s], "0x") &&
                       !g_hash_table_lookup(is_shared, names[s]);
        labels[s] = will_do ? g_strdup(names[s]) : g_strdup_printf(GUID_FMT, snap->nodes[s].guid);
    }
    return labels;
}
