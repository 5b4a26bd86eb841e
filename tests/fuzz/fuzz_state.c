/* The LID file and the hold file, which also reach a standby as the master's text. */
#include "fuzz.h"

#include "sm/hold.h"

static void try_lid_file(const char *path)
{
    g_autoptr(GError) flaw = NULL;
    g_autoptr(LidMap) map = lid_map_read(path, &flaw, NULL);
    if (!map)
        return;
    g_autoptr(GString) text = lid_map_format(map);
    g_autofree char *copy = g_strdup(text->str);
    g_clear_error(&flaw);
    g_autoptr(LidMap) again = lid_map_parse(copy, path, &flaw, NULL);
    g_assert_no_error(flaw);
    lid_map_fill_from(again, map);
    g_autoptr(GString) same = lid_map_format(again);
    g_assert(g_string_equal(text, same));
}

static void try_hold_file(const char *path)
{
    Cables cables;
    Hold hold;
    cables_init(&cables, NULL, NULL);
    if (hold_init(&hold, &cables, path, NULL)) {
        g_autoptr(GString) text = hold_format(&hold);
        g_assert(hold_adopt(&hold, text->str, false, NULL));
    }
    hold_clear(&hold);
    cables_clear(&cables);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = fuzz_file(data, size);
    try_lid_file(path);
    try_hold_file(path);
    return 0;
}
