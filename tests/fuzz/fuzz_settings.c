#include "fuzz.h"

#include "service/idle_settings.h"
#include "sm/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(SmConfig) config = sm_config_new();
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    g_auto(IdleSettings) idle;
    idle_settings_init(&idle, warnings);
    idle.path = fuzz_file(data, size);
    if (options_read_file(&sm_options, config, idle.path, idle_settings_note_key, &idle, &error))
        g_string_free(options_format_file(&sm_options, config, true), TRUE);
    else
        g_assert(g_utf8_validate(error->message, -1, NULL));
    return 0;
}
