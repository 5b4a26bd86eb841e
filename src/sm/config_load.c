#include "sm/config_load.h"

#include "base/error.h"
#include "base/file.h"
#include "base/option_file.h"
#include "fabric/topology_file.h"
#include "sm/idle_settings.h"

#define DEFAULT_CONFIG_FILE OPENSM_DIR "/opensm.conf"

static bool read_file(LoadedConfig *loaded, IdleSettings *idle, const char *chosen_path,
                      GError **error)
{
    idle->path = loaded->path = g_strdup(chosen_path ? chosen_path : DEFAULT_CONFIG_FILE);
    if (!chosen_path && !g_file_test(loaded->path, G_FILE_TEST_EXISTS))
        return true;
    return options_read_file(&sm_options, loaded->from_file, loaded->path, idle_settings_note_key,
                             idle, error);
}

/* Carrying on without them would put every tenant in one partition, or leave every port unlocked.
 */
static bool check_no_isolation_is_asked_for(const SmConfig *config, GError **error)
{
    if (config->m_key)
        return error_set(error, ERR_INVALID,
                         "m_key is set, but tacet-sm cannot protect ports with it");
    if (!g_file_test(config->partition_config_file, G_FILE_TEST_EXISTS))
        return true;
    g_autofree char *text =
        file_read_text(config->partition_config_file, OPTION_FILE_MAX_BYTES, error);
    if (!text)
        return false;
    Lines lines = {.rest = text};
    for (const char *line; (line = lines_next(&lines));)
        if (*line && *line != '#')
            return error_set(error, ERR_INVALID,
                             "%s:%u: tacet-sm has the default partition alone, and would not "
                             "isolate these; if that is acceptable, pass -P /dev/null",
                             config->partition_config_file, lines.number);
    return true;
}

static bool is_overtaken(const Flag *flag, const SmConfig *earlier, const SmConfig *from_file)
{
    for_each_setting (row, &sm_options)
        if (earlier && flag->option->type && row->offset == flag->option->offset)
            return !option_equal(row, earlier, from_file);
    return false;
}

LoadedConfig *config_load(const GArray *flags, const SmConfig *earlier, GError **error)
{
    g_autoptr(SmConfig) flags_alone = sm_config_new();
    g_autoptr(LoadedConfig) loaded = g_new(LoadedConfig, 1);
    *loaded = (LoadedConfig){.from_file = sm_config_new(),
                             .flags = g_array_new(FALSE, FALSE, sizeof(Flag)),
                             .warnings = g_ptr_array_new_with_free_func(g_free)};
    g_auto(IdleSettings) idle;
    idle_settings_init(&idle, loaded->warnings);
    if (!flags_apply(flags, flags_alone, error) ||
        !read_file(loaded, &idle, flags_alone->config_file, error))
        return NULL;
    loaded->n_typos = idle.n_typos;
    loaded->last_typo = idle.last_typo;
    loaded->n_idle_keys = idle.n_keys;
    idle_settings_sum_up(&idle, flags);

    for (size_t i = 0; i < flags->len; i++)
        if (!is_overtaken(&g_array_index(flags, Flag, i), earlier, loaded->from_file))
            g_array_append_val(loaded->flags, g_array_index(flags, Flag, i));
    loaded->config = options_copy(&sm_options, loaded->from_file);
    if (!flags_apply(loaded->flags, loaded->config, error) ||
        !check_no_isolation_is_asked_for(loaded->config, error))
        return NULL;

    const char *expected = loaded->config->expected_topology_file;
    if (expected && !(loaded->expected_topology = topology_file_read(expected, error)))
        return NULL;
    return g_steal_pointer(&loaded);
}

void loaded_config_free(LoadedConfig *loaded)
{
    g_clear_pointer(&loaded->config, sm_config_free);
    g_clear_pointer(&loaded->expected_topology, snapshot_unref);
    sm_config_free(loaded->from_file);
    g_array_unref(loaded->flags);
    g_free(loaded->path);
    g_ptr_array_unref(loaded->warnings);
    g_free(loaded);
}
