#include "sm/policy_store.h"

#include <glib/gstdio.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "policy/words.h"

#define FILE_PREFIX "tacet-partitions."
/* A comment, so that the copy is a partition file as it stands. */
#define FIRST_LINE "# tacet-partitions 1, a copy of %s\n"

/* *text stays NULL if there is no such file. */
static bool read_if_there(const char *path, char **text, GError **error)
{
    g_autoptr(GError) failure = NULL;
    *text = file_read_text(path, POLICY_FILE_MAX_BYTES, &failure);
    if (failure && !error_is(failure, ERR_NOT_FOUND)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    return true;
}

/* The option table has checked each list. */
static void apply_keys(QosTables *tables, const QosKeys *keys)
{
    if (keys->high_limit <= UINT8_MAX)
        tables->high_limit = (uint8_t)keys->high_limit;
    if (keys->sl2vl)
        qos_parse_lanes(keys->sl2vl, tables->lane_of, NULL);
    if (keys->vlarb_low)
        qos_parse_arbitration(keys->vlarb_low, tables->low, NULL);
    if (keys->vlarb_high)
        qos_parse_arbitration(keys->vlarb_high, tables->high, NULL);
}

Policy *policy_load(const SmConfig *config, GPtrArray *warnings, GError **error)
{
    g_autofree char *partitions = NULL;
    g_autofree char *rules = NULL;
    if (!read_if_there(config->partition_config_file, &partitions, error) ||
        (config->qos && !read_if_there(config->qos_policy_file, &rules, error)))
        return NULL;

    PolicySource source = {partitions,
                           config->partition_config_file,
                           rules,
                           config->qos_policy_file,
                           .allows_both_keys = config->allow_both_pkeys,
                           .has_qos = config->qos};
    const QosKeys *keys[N_QOS_KINDS] = {[QOS_ADAPTER] = &config->qos_ca,
                                        [QOS_PORT_0] = &config->qos_sw0,
                                        [QOS_SWITCH_PORT] = &config->qos_swe,
                                        [QOS_ROUTER] = &config->qos_rtr};
    for (size_t kind = 0; kind < N_QOS_KINDS; kind++) {
        source.tables[kind] = qos_tables_default();
        apply_keys(&source.tables[kind], &config->qos_all);
        apply_keys(&source.tables[kind], keys[kind]);
    }
    return policy_make(&source, warnings, error);
}

static Policy *policy_of(const SmConfig *config)
{
    return config->policy ? config->policy : policy_default();
}

static char *first_line_for(const SmConfig *config)
{
    g_autofree char *source = g_canonicalize_filename(config->partition_config_file, NULL);
    return g_strdup_printf(FIRST_LINE, source);
}

static bool begins_with(const char *path, const char *line)
{
    g_autofree char *found = g_malloc0(strlen(line) + 1);
    FILE *file = fopen(path, "re");
    bool matches = file && fread(found, 1, strlen(line), file) && strcmp(found, line) == 0;
    if (file)
        fclose(file);
    return matches;
}

static char *own_copy(const char *folder, Guid own_port)
{
    return g_strdup_printf("%s/" FILE_PREFIX GUID_FMT, folder, own_port);
}

/* By port alone would miss a replaced adapter, and by file alone a lost settings file. */
static GPtrArray *list_copies(const SmConfig *config, const char *folder, Guid own_port)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *own = own_copy(folder, own_port);
    g_autofree char *line = first_line_for(config);
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    for (const char *name; files && (name = g_dir_read_name(files));) {
        g_autofree char *path = g_strdup_printf("%s/%s", folder, name);
        if (g_str_has_prefix(name, FILE_PREFIX) &&
            (strcmp(path, own) == 0 || begins_with(path, line)))
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
    return paths;
}

static bool refuse(const SmConfig *config, const char *copy, GError **error)
{
    return error_set(
        error, ERR_CONFLICT,
        "%s is missing or empty, but partitions were in force%s%s. Restore the file; "
        "or, to let all ports talk to each other, write in it: " POLICY_FOR_NO_PARTITIONS,
        config->partition_config_file, copy ? ", and a copy of them is in " : "", copy ? copy : "");
}

bool policy_check_none_vanished(const SmConfig *config, const char *folder, Guid own_port,
                                GError **error)
{
    if (!policy_of(config)->partitions->is_blank)
        return true;
    g_autoptr(GPtrArray) copies = list_copies(config, folder, own_port);
    return !copies->len || refuse(config, copies->pdata[0], error);
}

void policy_store_init(PolicyStore *store, const char *folder, Guid own_port)
{
    *store = (PolicyStore){g_strdup(folder), own_port, .configured = policy_ref(policy_default())};
}

void policy_store_clear(PolicyStore *store)
{
    g_free(store->folder);
    policy_unref(store->configured);
    g_clear_pointer(&store->inherited, policy_unref);
    g_clear_pointer(&store->last_written, policy_unref);
}

bool policy_store_check(const PolicyStore *store, const SmConfig *config, GError **error)
{
    return policy_check_none_vanished(config, store->folder, store->own_port, error) &&
           (store->configured->is_open || !policy_of(config)->partitions->is_blank ||
            refuse(config, NULL, error));
}

static void keep_copy(const PolicyStore *store, const SmConfig *config, Log *log)
{
    g_autoptr(GError) error = NULL;
    if (store->configured->is_open) {
        g_autoptr(GPtrArray) copies = list_copies(config, store->folder, store->own_port);
        for (size_t i = 0; i < copies->len; i++)
            g_unlink(copies->pdata[i]);
        return;
    }
    g_autofree char *path = own_copy(store->folder, store->own_port);
    g_autofree char *line = first_line_for(config);
    g_autofree char *text = g_strconcat(line, store->configured->partitions_text, NULL);
    if (!file_replace(path, text, strlen(text), 0600, &error))
        log_line(log, LEVEL_ERROR, "No copy of the partitions is kept: %s", error->message);
}

bool policy_store_adopt(PolicyStore *store, const SmConfig *config, Log *log)
{
    g_autoptr(Policy) old = store->configured;
    g_autoptr(Policy) inherited = g_steal_pointer(&store->inherited);
    store->configured = policy_ref(policy_of(config));
    bool is_blank = store->configured->partitions->is_blank;
    if (inherited && is_blank)
        store->inherited = policy_with_partitions(store->configured, inherited->partitions_text);
    if (is_blank && !inherited &&
        strcmp(config->partition_config_file, OPENSM_DIR "/partitions.conf") != 0)
        log_line(log, LEVEL_INFO, "%s is missing or empty, so no partitions are configured",
                 config->partition_config_file);
    if (*old->qos_text && store->configured->has_qos && !*store->configured->qos_text)
        log_line(log, LEVEL_ERROR, "%s is missing or empty, so its rules no longer hold",
                 config->qos_policy_file);
    if (!is_blank && !config->dry_run)
        keep_copy(store, config, log);
    return !policy_equal(old, store->configured);
}
