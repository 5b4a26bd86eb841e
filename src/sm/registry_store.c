#include "sm/registry_store.h"

#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "sa/groups.h"

/* Changes come in crowds, and a host that never stops making them must not wear the disk. */
#define SETTLING_TIME SECONDS(1)
#define SAVE_PERIOD SECONDS(10)
enum { BURST_OF_SAVES = 3 };

static void write_files(void *data)
{
    RegistrySave *save = &((RegistryStore *)data)->save;
    if (!save->dump) {
        unlink(save->paths[0]);
        return;
    }
    g_autoptr(GString) text = sa_dump_format(save->dump);
    for (size_t i = 0; i < G_N_ELEMENTS(save->paths) && save->paths[i]; i++)
        file_replace(save->paths[i], text->str, text->len, 0600,
                     save->failure ? NULL : &save->failure);
}

static void end_save(RegistryStore *store)
{
    RegistrySave *save = &store->save;
    if (save->failure)
        log_line(store->registry->log, LEVEL_ERROR, "Groups and services are not saved: %s",
                 save->failure->message);
    g_clear_error(&save->failure);
    g_clear_pointer(&save->dump, g_byte_array_unref);
    for (size_t i = 0; i < G_N_ELEMENTS(save->paths); i++)
        g_clear_pointer(&save->paths[i], g_free);
}

/* A manager that has stood down has cleared its registry, and its file would only go stale. */
static void begin_save(RegistryStore *store)
{
    const Registry *registry = store->registry;
    bool is_in_use = registry->context || g_tree_nnodes(groups_all(registry->groups));
    store->save = (RegistrySave){{g_strdup(store->own_path), g_strdup(store->dump_path)},
                                 is_in_use ? sa_dump_take(registry) : NULL,
                                 NULL};
    store->saved_version = registry->version;
}

static void on_written(void *data)
{
    RegistryStore *store = data;
    store->job = NULL;
    end_save(store);
    registry_store_save_soon(store);
}

static void start_saving(void *data)
{
    RegistryStore *store = data;
    throttle_count(&store->pace, clock_now(store->registry->clock), SAVE_PERIOD);
    begin_save(store);
    store->job = background_start(store->registry->clock, write_files, on_written, store);
}

void registry_store_save_soon(RegistryStore *store)
{
    if (!store->own_path || store->job || timer_is_running(&store->timer) ||
        store->saved_version == store->registry->version)
        return;
    timer_start(&store->timer,
                SETTLING_TIME + throttle_wait(&store->pace, clock_now(store->registry->clock),
                                              BURST_OF_SAVES, SAVE_PERIOD));
}

void registry_store_configure(RegistryStore *store, const SmConfig *config)
{
    store->registry->settings = (RegistrySettings){
        .subnet_prefix = config->subnet_prefix,
        .shares_solicited_node_mlids = config->consolidate_ipv6_snm_req,
        .validates_joins = config->mcgroup_join_validation,
        .validates_ipoib_groups = config->ipoib_mcgroup_creation_validation,
        .drops_absent = config->drop_event_subscriptions,
        .assigned_guid_byte = (uint8_t)config->sm_assigned_guid,
    };
    g_autofree char *old_path = store->dump_path;
    store->dump_path = config->sa_db_dump
                           ? g_build_filename(config->dump_files_dir ? config->dump_files_dir : ".",
                                              "opensm-sa.dump", NULL)
                           : NULL;
    if (store->own_path && store->dump_path && g_strcmp0(old_path, store->dump_path) != 0)
        registry_note_change(store->registry);
}

static bool load(Registry *registry, const char *path, LogLevel level_if_missing)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GByteArray) dump = sa_dump_read(path, &error);
    if (!dump) {
        log_line(registry->log, error_is(error, ERR_NOT_FOUND) ? level_if_missing : LEVEL_ERROR,
                 "No groups or services are restored from %s", error->message);
        return false;
    }
    sa_dump_apply(dump, registry);
    log_line(registry->log, LEVEL_INFO, "Restored %d multicast groups, and the rest, from %s",
             g_tree_nnodes(groups_all(registry->groups)), path);
    return true;
}

void registry_store_init(RegistryStore *store, Registry *registry, const char *folder,
                         Guid own_port, const SmConfig *config)
{
    *store = (RegistryStore){.registry = registry};
    timer_init(&store->timer, registry->clock, start_saving, store);
    registry_store_configure(store, config);
    g_autofree char *own_path = g_strdup_printf("%s/tacet-sa." GUID_FMT, folder, own_port);
    if (!config->sa_db_file || !load(registry, config->sa_db_file, LEVEL_INFO))
        load(registry, own_path, LEVEL_VERBOSE);
    store->own_path = config->dry_run ? NULL : g_steal_pointer(&own_path);
    store->saved_version = registry->version;
}

void registry_store_clear(RegistryStore *store)
{
    if (!store->registry)
        return;
    timer_stop(&store->timer);
    bool was_saving = store->job != NULL;
    g_clear_pointer(&store->job, background_abandon);
    end_save(store);
    if (store->own_path && (was_saving || store->saved_version != store->registry->version)) {
        begin_save(store);
        write_files(store);
        end_save(store);
    }
    g_free(store->own_path);
    g_free(store->dump_path);
}
