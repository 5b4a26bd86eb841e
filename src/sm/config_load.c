#include "sm/config_load.h"

#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/option_file.h"
#include "base/text.h"
#include "fabric/topology_file.h"

#define DEFAULT_CONFIG_FILE "/etc/opensm/opensm.conf"
enum { MOST_NAMED = 12 };

/* Keys of OpenSM's and NVIDIA's that look like a typo of one of ours, and are not. */
static const char *const lookalikes[] = {"max_wire_smps2", "qos",        "cc_key",
                                         "vs_key",         "sm_sl_mask", NULL};

typedef struct {
    LoadedConfig *loaded;
    GPtrArray *own_keys;
    GString *idle; /* the first few keys and flags that have no effect */
    unsigned n_idle;
} Loader;

static void note_idle(Loader *loader, const char *dashes, const char *name)
{
    if (loader->n_idle++ < MOST_NAMED)
        g_string_append_printf(loader->idle, "%s%s%s", loader->idle->len ? ", " : "", dashes, name);
}

static void on_unknown_key(void *data, const char *key, unsigned line)
{
    Loader *loader = data;
    const char *meant = text_nearest(key, (const char *const *)loader->own_keys->pdata);
    if (!meant || g_strv_contains(lookalikes, key)) {
        note_idle(loader, "", key);
    } else if (loader->loaded->n_typos++ < MOST_NAMED) {
        g_ptr_array_add(loader->loaded->warnings,
                        g_strdup_printf("%s:%u: there is no setting %s; did you mean %s?",
                                        loader->loaded->path, line, key, meant));
    }
}

static bool read_file(Loader *loader, const char *chosen_path, GError **error)
{
    g_autoptr(GPtrArray) own_keys = g_ptr_array_new();
    for (size_t i = 0; i < sm_options.n_rows; i++)
        if (sm_options.rows[i].key)
            g_ptr_array_add(own_keys, (char *)sm_options.rows[i].key);
    g_ptr_array_add(own_keys, NULL);
    loader->own_keys = own_keys;
    const char *path = loader->loaded->path =
        g_strdup(chosen_path ? chosen_path : DEFAULT_CONFIG_FILE);

    if (!chosen_path && !g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    return options_read_file(&sm_options, loader->loaded->from_file, path, on_unknown_key, loader,
                             error);
}

static void summarise_idle(Loader *loader, const GArray *flags)
{
    for (size_t i = 0; i < flags->len; i++)
        if (!g_array_index(flags, Flag, i).option->type)
            note_idle(loader, "--", g_array_index(flags, Flag, i).option->flag);
    if (loader->n_idle > MOST_NAMED)
        g_string_append_printf(loader->idle, " and %u more", loader->n_idle - MOST_NAMED);
    if (loader->n_idle)
        g_ptr_array_add(loader->loaded->warnings,
                        g_strconcat("These have no effect here: ", loader->idle->str, NULL));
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
    for (const Option *row = sm_options.rows; earlier && row < sm_options.rows + sm_options.n_rows;
         row++)
        if (row->key && flag->option->type && row->offset == flag->option->offset)
            return !option_equal(row, earlier, from_file);
    return false;
}

LoadedConfig *config_load(const GArray *flags, const SmConfig *earlier, GError **error)
{
    g_autoptr(SmConfig) flags_alone = sm_config_new();
    g_autoptr(LoadedConfig) loaded = g_new(LoadedConfig, 1);
    g_autoptr(GString) idle = g_string_new(NULL);
    *loaded = (LoadedConfig){.from_file = sm_config_new(),
                             .flags = g_array_new(FALSE, FALSE, sizeof(Flag)),
                             .warnings = g_ptr_array_new_with_free_func(g_free)};
    Loader loader = {.loaded = loaded, .idle = idle};
    if (!flags_apply(flags, flags_alone, error) ||
        !read_file(&loader, flags_alone->config_file, error))
        return NULL;
    loaded->n_idle_keys = loader.n_idle + loaded->n_typos;
    summarise_idle(&loader, flags);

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
