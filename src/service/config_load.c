#include "service/config_load.h"

#include "base/error.h"
#include "base/option_file.h"
#include "fabric/topology_file.h"
#include "service/idle_settings.h"
#include "sm/keyring.h"
#include "sm/policy_store.h"

#define DEFAULT_STATE_FOLDER "/var/cache/opensm"
#define DEFAULT_CONFIG_FILE OPENSM_DIR "/opensm.conf"

static bool read_file(LoadedConfig *loaded, IdleSettings *idle, const char *chosen_path,
                      GError **error)
{
    const char *dump_folder = g_getenv("OSM_TMP_DIR");
    if (dump_folder && *dump_folder)
        option_set(options_find(&sm_options, "dump_files_dir"), loaded->from_file, dump_folder,
                   NULL);
    idle->path = loaded->path = g_strdup(chosen_path ? chosen_path : DEFAULT_CONFIG_FILE);
    if (!chosen_path && !g_file_test(loaded->path, G_FILE_TEST_EXISTS))
        return true;
    return options_read_file(&sm_options, loaded->from_file, loaded->path, idle_settings_note_key,
                             idle, error);
}

const char *sm_state_folder(void)
{
    const char *folder = g_getenv("OSM_CACHE_DIR");
    return folder && *folder ? folder : DEFAULT_STATE_FOLDER;
}

static bool load_policy(LoadedConfig *loaded, GError **error)
{
    SmConfig *config = loaded->config;
    keyring_warn_if_exposed(loaded->from_file, loaded->path, loaded->warnings);
    config->policy = policy_load(config, loaded->warnings, error);
    return config->policy &&
           policy_check_none_vanished(config, sm_state_folder(), config->guid, error);
}

static bool load_routes(LoadedConfig *loaded, GError **error)
{
    SmConfig *config = loaded->config;
    const char *usual_torus = options_find(&sm_options, "torus_config")->preset;
    RouteSettings settings = {config->routing_engine,
                              config->root_guid_file,
                              config->cn_guid_file,
                              config->io_guid_file,
                              config->guid_routing_order_file,
                              config->hop_weights_file,
                              config->port_search_ordering_file,
                              config->lfts_file,
                              config->torus_config,
                              g_strcmp0(config->torus_config, usual_torus) == 0};
    if (!(config->routes = route_options_load(&settings, error)))
        return false;
    g_ptr_array_extend(loaded->warnings, config->routes->warnings, (GCopyFunc)(void *)g_strdup,
                       NULL);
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
    if (!flags_apply(loaded->flags, loaded->config, error) || !load_policy(loaded, error) ||
        !load_routes(loaded, error))
        return NULL;

    const char *names = loaded->config->node_name_map_name;
    if (names && !g_file_test(names, G_FILE_TEST_EXISTS))
        g_ptr_array_add(loaded->warnings,
                        g_strdup_printf("%s is absent, so nodes go by their descriptions", names));
    else if (names && !(loaded->config->node_names = node_names_read(names, error)))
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
