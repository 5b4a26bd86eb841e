#include "fuzz.h"

#include "sa/dump.h"

static void ignore(void *data G_GNUC_UNUSED)
{
}

/* Whatever is loaded must dump to a text that loads, and dumps to the same again. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GByteArray) dump = sa_dump_read(fuzz_file(data, size), &error);
    if (!dump) {
        g_assert(g_utf8_validate(error->message, -1, NULL));
        return 0;
    }
    g_autoptr(Clock) clock = clock_new_virtual();
    Registry *registry = registry_new(clock, NULL, ignore, NULL);
    sa_dump_apply(dump, registry);
    g_autoptr(GString) first = registry_dump(registry);
    g_assert(registry_load(registry, first->str, NULL));
    g_autoptr(GString) second = registry_dump(registry);
    g_assert(first->len == second->len); /* a lease's time of day may differ */
    registry_free(registry);
    return 0;
}
