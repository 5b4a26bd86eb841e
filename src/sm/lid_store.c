#include "sm/lid_store.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

#define FILE_PREFIX "tacet-lids."

static bool is_lid_file(const char *name)
{
    return strcmp(name, "guid2lid") == 0 ||
           (g_str_has_prefix(name, FILE_PREFIX) && !strchr(name + strlen(FILE_PREFIX), '.'));
}

static char *find_newest(const char *folder)
{
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    char *newest = NULL;
    int64_t latest = INT64_MIN;
    for (const char *name; files && (name = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat file;
        if (!is_lid_file(name) || stat(path, &file) < 0 || !file.st_size)
            continue;
        int64_t written = timespec_micros(file.st_mtim);
        if (written > latest) {
            latest = written;
            g_free(newest);
            newest = g_steal_pointer(&path);
        }
    }
    return newest;
}

static void set_text(LidStore *store, char *text)
{
    g_free(store->text);
    store->text = text;
    store->version++;
}

static char *format(const LidMap *map)
{
    return g_string_free(lid_map_format(map), FALSE);
}

static bool load(LidStore *store, const char *path, GError **error)
{
    g_autoptr(GError) flaw = NULL;
    store->map = lid_map_read(path, &flaw, error);
    if (!store->map)
        return false;
    if (flaw)
        log_line(store->log, LEVEL_ERROR, "%s; what is damaged is skipped", flaw->message);
    store->is_unsaved = strcmp(path, store->path) != 0;
    if (store->is_unsaved)
        log_line(store->log, LEVEL_INFO, "Imported LIDs from %s", path);
    return true;
}

bool lid_store_init(LidStore *store, const char *folder, Guid own_port, const SmConfig *config,
                    Clock *clock, Log *log, GError **error)
{
    *store = (LidStore){.path = g_strdup_printf("%s/" FILE_PREFIX GUID_FMT, folder, own_port),
                        .is_renumbering = config->reassign_lids,
                        .is_read_only = config->dry_run,
                        .clock = clock,
                        .log = log};
    g_autofree char *source =
        g_file_test(store->path, G_FILE_TEST_EXISTS) ? g_strdup(store->path) : find_newest(folder);
    if (!source || config->reassign_lids)
        store->map = lid_map_new();
    else if (!load(store, source, error))
        return false;
    set_text(store, format(store->map));
    return true;
}

static void write_file(void *data)
{
    LidStore *store = data;
    file_replace(store->path, store->saving, strlen(store->saving), 0644, &store->failure);
}

void lid_store_clear(LidStore *store)
{
    g_clear_pointer(&store->job, background_abandon);
    if (store->is_unsaved && !store->is_read_only)
        file_replace(store->path, store->text, strlen(store->text), 0644, NULL);
    g_clear_error(&store->failure);
    g_clear_pointer(&store->map, lid_map_free);
    g_free(store->saving);
    g_free(store->adopted);
    g_free(store->text);
    g_free(store->path);
}

static void on_written(void *data)
{
    LidStore *store = data;
    g_autoptr(GError) failure = g_steal_pointer(&store->failure);
    g_clear_pointer(&store->saving, g_free);
    store->job = NULL;
    if (failure)
        log_line(store->log, LEVEL_ERROR, "The LIDs are not saved: %s", failure->message);
    lid_store_save(store, NULL);
    store->is_unsaved |= failure && !store->job;

    Callback *idle = store->job ? NULL : g_steal_pointer(&store->idle);
    if (idle)
        idle(store->idle_data);
}

void lid_store_save(LidStore *store, GString *text)
{
    if (text) {
        set_text(store, g_string_free(text, FALSE));
        store->is_unsaved = true;
    }
    if (store->job || !store->is_unsaved || store->is_read_only)
        return;
    store->is_unsaved = false;
    store->saving = g_strdup(store->text);
    store->job = background_start(store->clock, write_file, on_written, store);
}

bool lid_store_await(LidStore *store, Callback *idle, void *data)
{
    store->idle = store->job ? idle : NULL;
    store->idle_data = data;
    return store->job != NULL;
}

void lid_store_adopt(LidStore *store, const char *text, bool wins)
{
    if (strcmp(text, store->text) == 0)
        return;
    g_free(store->adopted);
    store->adopted = g_strdup(text);
    store->adopted_wins = wins;
    if (wins)
        lid_store_save(store, g_string_new(text));
}

void lid_store_merge(LidStore *store)
{
    g_autofree char *text = g_steal_pointer(&store->adopted);
    LidMap *theirs = text ? lid_map_parse(text, "the master's LIDs", NULL, NULL) : NULL;
    if (!theirs)
        return;
    g_autoptr(LidMap) loser = store->adopted_wins ? store->map : theirs;
    store->map = store->adopted_wins ? theirs : store->map;
    lid_map_fill_from(store->map, loser);
    lid_store_save(store, lid_map_format(store->map));
}
