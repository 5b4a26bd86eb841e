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

static bool load(LidStore *store, const char *path, GError **error)
{
    g_autoptr(GError) flaw = NULL;
    store->map = lid_map_read(path, &flaw, error);
    if (!store->map)
        return false;
    if (flaw)
        log_line(store->log, LEVEL_ERROR, "%s; such lines are skipped", flaw->message);
    if (strcmp(path, store->path) != 0) {
        log_line(store->log, LEVEL_INFO, "Imported LIDs from %s", path);
        store->unsaved = lid_map_format(store->map);
    }
    return true;
}

bool lid_store_init(LidStore *store, const char *folder, Guid own_port, bool forget, Clock *clock,
                    Log *log, GError **error)
{
    *store = (LidStore){.path = g_strdup_printf("%s/" FILE_PREFIX GUID_FMT, folder, own_port),
                        .is_renumbering = forget,
                        .clock = clock,
                        .log = log};
    g_autofree char *source =
        g_file_test(store->path, G_FILE_TEST_EXISTS) ? g_strdup(store->path) : find_newest(folder);
    if (source && !forget)
        return load(store, source, error);
    store->map = lid_map_new();
    return true;
}

static void free_text(GString *text)
{
    g_string_free(text, TRUE);
}

static void write_file(void *data)
{
    LidStore *store = data;
    file_replace(store->path, store->saving->str, store->saving->len, 0644, &store->failure);
}

void lid_store_clear(LidStore *store)
{
    g_clear_pointer(&store->job, background_abandon);
    if (store->unsaved)
        file_replace(store->path, store->unsaved->str, store->unsaved->len, 0644, NULL);
    g_clear_pointer(&store->saving, free_text);
    g_clear_pointer(&store->unsaved, free_text);
    g_clear_error(&store->failure);
    g_clear_pointer(&store->map, lid_map_free);
    g_free(store->path);
}

static void on_written(void *data)
{
    LidStore *store = data;
    g_autoptr(GString) written = g_steal_pointer(&store->saving);
    g_autoptr(GError) failure = g_steal_pointer(&store->failure);
    store->job = NULL;
    if (failure)
        log_line(store->log, LEVEL_ERROR, "The LIDs are not saved: %s", failure->message);
    if (store->unsaved)
        lid_store_save(store, NULL);
    else if (failure)
        store->unsaved = g_steal_pointer(&written);

    Callback *idle = store->job ? NULL : g_steal_pointer(&store->idle);
    if (idle)
        idle(store->idle_data);
}

void lid_store_save(LidStore *store, GString *text)
{
    if (text) {
        g_clear_pointer(&store->unsaved, free_text);
        store->unsaved = text;
    }
    if (store->job || !store->unsaved)
        return;
    store->saving = g_steal_pointer(&store->unsaved);
    store->job = background_start(store->clock, write_file, on_written, store);
}

bool lid_store_await(LidStore *store, Callback *idle, void *data)
{
    store->idle = store->job ? idle : NULL;
    store->idle_data = data;
    return store->job != NULL;
}
