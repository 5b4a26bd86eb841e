#include "sm/keyring.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "policy/words.h"

#define FIRST_LINE "tacet-keys 1"
#define EXPOSED "%s holds keys, and every user can read it; give it mode 600"

typedef struct {
    Guid guid;
    uint64_t number; /* of a neighbour's port; else 0 */
    uint64_t value;
} Entry;

static unsigned hash_entry(const void *data)
{
    const Entry *entry = data;
    return (unsigned)((entry->guid + (entry->number << 56)) * UINT64_C(0x9E3779B97F4A7C15) >> 32);
}

static gboolean entries_are_equal(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(Entry, value)) == 0;
}

static uint64_t look_up(GHashTable *table, Guid guid, unsigned number)
{
    const Entry *entry = g_hash_table_lookup(table, &(Entry){guid, number, 0});
    return entry ? entry->value : 0;
}

void keyring_init(Keyring *keyring, const char *folder, Guid own_port)
{
    *keyring =
        (Keyring){g_strdup(folder), own_port,
                  .imported = g_hash_table_new_full(hash_entry, entries_are_equal, g_free, NULL),
                  .neighbours = g_hash_table_new_full(hash_entry, entries_are_equal, g_free, NULL)};
}

void keyring_clear(Keyring *keyring)
{
    g_free(keyring->folder);
    g_hash_table_unref(keyring->imported);
    g_hash_table_unref(keyring->neighbours);
}

static char *own_path(const Keyring *keyring)
{
    return g_strdup_printf("%s/tacet-keys." GUID_FMT, keyring->folder, keyring->own_port);
}

/* An empty text for a missing file. */
static char *read_text(const char *path, GError **error)
{
    return g_file_test(path, G_FILE_TEST_EXISTS) ? file_read_text(path, KEY_FILE_MAX_BYTES, error)
                                                 : g_strdup("");
}

/* With no error text, since that would quote a key. */
static bool parse_number(const char *word, uint64_t *number)
{
    return word_number(word, "", 0, UINT64_MAX, number, NULL);
}

static bool all_may_read(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && file.st_mode & S_IROTH;
}

void keyring_warn_if_exposed(const SmConfig *from_file, const char *path, GPtrArray *warnings)
{
    if ((from_file->m_key || from_file->sm_key > 1 || from_file->sa_key > 1) && all_may_read(path))
        g_ptr_array_add(warnings, g_strdup_printf(EXPOSED, path));
}

/* GUID KEY, or GUID:PORT GUID:PORT. */
static bool parse_entry(char *line, bool has_ports, Entry *entry)
{
    char *first = word_cut(&line, " \t");
    return line && parse_number(word_cut(&first, ":"), &entry->guid) &&
           (!has_ports || parse_number(first, &entry->number)) &&
           parse_number(word_cut(&line, ":"), &entry->value);
}

static bool parse_line(Keyring *keyring, KeyFile kind, char *line)
{
    Entry entry = {0};
    if (kind == KEY_FILE_OWN ? !parse_number(line, &entry.value)
                             : !parse_entry(line, kind == KEY_FILE_NEIGHBORS, &entry))
        return false;
    if (entry.value && kind != KEY_FILE_OWN)
        g_hash_table_add(kind == KEY_FILE_NEIGHBORS ? keyring->neighbours : keyring->imported,
                         g_memdup2(&entry, sizeof entry));
    else if (entry.value && keyring->n_keys < MOST_SPARE_KEYS)
        keyring->keys[keyring->n_keys++] = entry.value;
    return true;
}

unsigned keyring_parse(Keyring *keyring, KeyFile kind, char *text)
{
    Lines lines = {.rest = text};
    if (kind == KEY_FILE_OWN && *text && strcmp(lines_next(&lines), FIRST_LINE) != 0)
        return 1;
    unsigned first_bad_line = 0;
    for (char *rest; (rest = lines_next(&lines));) {
        char *line = word_cut(&rest, "#");
        if (*line && !parse_line(keyring, kind, line) && !first_bad_line)
            first_bad_line = lines.number;
    }
    return first_bad_line;
}

static bool load_own(Keyring *keyring, GError **error)
{
    g_autofree char *path = own_path(keyring);
    g_autofree char *text = read_text(path, error);
    unsigned bad_line = text ? keyring_parse(keyring, KEY_FILE_OWN, text) : 0;
    if (bad_line)
        return error_set(error, ERR_INVALID,
                         "%s:%u: expected %s; ports may still hold the keys in this file, so mend "
                         "it, or remove it if they do not",
                         path, bad_line, bad_line == 1 ? FIRST_LINE : "a key");
    return text != NULL;
}

static bool import(Keyring *keyring, KeyFile kind, const char *name, Log *log, GError **error)
{
    g_autofree char *path = g_build_filename(keyring->folder, name, NULL);
    g_autofree char *text = read_text(path, error);
    unsigned bad_line = text ? keyring_parse(keyring, kind, text) : 0;
    if (bad_line)
        log_line(log, LEVEL_ERROR, "%s:%u: this is not an entry; such lines are skipped", path,
                 bad_line);
    if (kind == KEY_FILE_GUID2MKEY && g_hash_table_size(keyring->imported) && all_may_read(path))
        log_line(log, LEVEL_ERROR, EXPOSED, path);
    return text != NULL;
}

bool keyring_load(Keyring *keyring, const SmConfig *config, Log *log, GError **error)
{
    if (!load_own(keyring, error) ||
        (config->m_key_lookup && !import(keyring, KEY_FILE_GUID2MKEY, "guid2mkey", log, error)))
        return false;
    return !g_hash_table_size(keyring->imported) ||
           import(keyring, KEY_FILE_NEIGHBORS, "neighbors", log, error);
}

static bool store(Keyring *keyring, const SmConfig *config, GError **error)
{
    if (!config->m_key || (keyring->n_keys && keyring->keys[0] == config->m_key))
        return true;
    Keyring next = *keyring;
    next.keys[0] = config->m_key;
    next.n_keys = 1;
    for (size_t i = 0; i < keyring->n_keys && next.n_keys < MOST_SPARE_KEYS; i++)
        if (keyring->keys[i] != config->m_key)
            next.keys[next.n_keys++] = keyring->keys[i];

    g_autoptr(GString) text = g_string_new(FIRST_LINE "\n");
    for (size_t i = 0; i < next.n_keys; i++)
        g_string_append_printf(text, "0x%016" PRIx64 "\n", next.keys[i]);
    g_autofree char *path = own_path(keyring);
    if (!config->dry_run && !file_replace(path, text->str, text->len, 0600, error)) {
        g_prefix_error(error, "m_key must be stored before any port gets it: ");
        return false;
    }
    *keyring = next;
    return true;
}

bool keyring_add(Keyring *keyring, const SmConfig *config, GError **error)
{
    if (!store(keyring, config, error))
        return false;
    keyring->n_to_try = config->m_key_lookup ? keyring->n_keys : config->m_key != 0;
    return true;
}

uint64_t keyring_imported(const Keyring *keyring, Guid port)
{
    return look_up(keyring->imported, port, 0);
}

uint64_t keyring_imported_behind(const Keyring *keyring, const DevicePort *port)
{
    if (!g_hash_table_size(keyring->neighbours))
        return 0;
    return keyring_imported(
        keyring, look_up(keyring->neighbours, device_port_end(port)->guid, port->number));
}

uint64_t keyring_key_for(const Keyring *keyring, const Inventory *inventory, Guid port)
{
    const DevicePort *known = inventory_find_end_port(inventory, port);
    uint64_t key = known ? known->m_key : keyring_imported(keyring, port);
    return key ? key : keyring->keys[0];
}

static bool is_ours(const Keyring *keyring, uint64_t key)
{
    for (size_t i = 0; i < keyring->n_to_try; i++)
        if (keyring->keys[i] == key)
            return true;
    return false;
}

/* Neighbours mostly got their keys in the same sweep. But a key that is one port's alone must not
 * be shown to another. */
uint64_t keyring_key_behind(const Keyring *keyring, const DevicePort *port)
{
    if (port->peer && device_port_end(port->peer)->m_key)
        return device_port_end(port->peer)->m_key;
    if (is_ours(keyring, device_port_end(port)->m_key))
        return device_port_end(port)->m_key;
    uint64_t imported = keyring_imported_behind(keyring, port);
    return imported ? imported : keyring->keys[0];
}

void keyring_take_port_info(DevicePort *port, const uint8_t *info)
{
    uint64_t shown = get64(info, PORT_M_KEY);
    if (shown || get8(info, PORT_M_KEY_PROTECTION) != PROTECTION_HIDES_KEY)
        port->m_key = shown;
    memcpy(port->info, info, sizeof port->info);
    put(port->info, PORT_M_KEY, 0);
}

/* The settings decide, since a standby does not know what the master has given its port. While a
 * key is being changed two managers differ in it, and must not take each other for strangers: so
 * earlier keys pass, and a wrong one gets the silence that has the asker try its next. */
KeyVerdict keyring_judge(const Keyring *keyring, const SmConfig *config, const Inventory *inventory,
                         const uint8_t *mad)
{
    uint64_t key = get64(mad, SMP_M_KEY);
    const DevicePort *own = inventory->own_port;
    if (!config->m_key || is_ours(keyring, key) || (key && own && key == own->m_key))
        return KEY_ACCEPTED;
    if (get8(mad, MAD_METHOD) != METHOD_GET)
        return KEY_REFUSED;
    if (config->m_key_protection_level == PROTECTION_HIDES_KEY && !key)
        return KEY_HIDES_SECRETS;
    return config->m_key_protection_level ? KEY_REFUSED : KEY_ACCEPTED;
}
