#include "sm/hold.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

#define FIRST_LINE "tacet-hold 1"
#define LAST_LINE "end"
enum { FILE_MAX_BYTES = 64 << 20, MOST_DRAINS = 65536 };

/* What a file says. */
typedef struct {
    bool is_on;
    uint64_t revision;
    GArray *cables, *drains;
} Contents;

static void contents_clear(Contents *contents)
{
    g_array_unref(contents->cables);
    g_array_unref(contents->drains);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Contents, contents_clear)

/* Takes as many numbers as the words that follow the first. */
static bool take_numbers(char **words, uint64_t *numbers, size_t count)
{
    if (g_strv_length(words) != count + 1)
        return false;
    for (size_t i = 0; i < count; i++) {
        char *end;
        numbers[i] = g_ascii_strtoull(words[i + 1], &end, 0);
        if (*end || (i % 2 && numbers[i] > MAX_PORT_NUMBER))
            return false;
    }
    return true;
}

static bool read_line(Contents *contents, const char *line)
{
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    uint64_t n[4];
    if (strcmp(line, "hold") == 0 || strcmp(line, "sweep off") == 0) {
        contents->is_on = true;
    } else if (g_str_has_prefix(line, "revision ") && take_numbers(words, n, 1)) {
        contents->revision = n[0];
    } else if (g_str_has_prefix(line, "cable ") && take_numbers(words, n, 4)) {
        Cable cable = cable_between(n[0], (uint8_t)n[1], n[2], (uint8_t)n[3]);
        g_array_append_val(contents->cables, cable);
    } else if (g_str_has_prefix(line, "drain ") && take_numbers(words, n, 2)) {
        Drain drain = {n[0], (uint8_t)n[1]};
        g_array_append_val(contents->drains, drain);
        return contents->drains->len <= MOST_DRAINS;
    } else {
        return !*line;
    }
    return true;
}

/* Cuts text up. An error begins with the line's number. */
static bool parse(Contents *contents, char *text, GError **error)
{
    *contents = (Contents){.cables = g_array_new(FALSE, FALSE, sizeof(Cable)),
                           .drains = g_array_new(FALSE, FALSE, sizeof(Drain))};
    Lines lines = {.rest = text};
    const char *line = lines_next(&lines);
    bool is_ours = g_strcmp0(line, FIRST_LINE) == 0;
    while (is_ours && (line = lines_next(&lines)) && read_line(contents, line)) {
    }
    return (is_ours && g_strcmp0(line, LAST_LINE) == 0) ||
           error_set(error, ERR_INVALID,
                     "%u: damaged, past the limit of %d drains, or written by a later version",
                     lines.number, MOST_DRAINS);
}

static void add_contents(Hold *hold, const Contents *contents)
{
    hold->is_on |= contents->is_on;
    hold->revision = contents->revision;
    for (size_t i = 0; i < contents->cables->len; i++)
        cables_add_known(hold->cables, g_array_index(contents->cables, Cable, i));
    for (size_t i = 0; i < contents->drains->len; i++)
        cables_set_drained(hold->cables, g_array_index(contents->drains, Drain, i), true);
}

static bool read_file(Hold *hold, GError **error)
{
    g_autofree char *text = file_read_text(hold->path, FILE_MAX_BYTES, error);
    if (!text)
        return false;
    g_autoptr(GError) flaw = NULL;
    g_auto(Contents) contents;
    if (!parse(&contents, text, &flaw))
        return error_set(error, ERR_INVALID,
                         "%s:%s; removing the file ends the hold and the drains", hold->path,
                         flaw->message);
    add_contents(hold, &contents);
    return true;
}

bool hold_init(Hold *hold, Cables *cables, const char *path, GError **error)
{
    *hold =
        (Hold){.cables = cables,
               .admitted_hosts = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
               .path = g_strdup(path)};
    return !g_file_test(path, G_FILE_TEST_EXISTS) || read_file(hold, error);
}

void hold_clear(Hold *hold)
{
    g_clear_pointer(&hold->admitted_hosts, g_hash_table_unref);
    g_free(hold->path);
}

static void format_cable(void *key, void *value G_GNUC_UNUSED, void *text)
{
    const Cable *cable = key;
    g_string_append_printf(text, "cable " GUID_FMT " %u " GUID_FMT " %u\n", cable->guids[0],
                           cable->ports[0], cable->guids[1], cable->ports[1]);
}

GString *hold_format(const Hold *hold)
{
    const GArray *drains = hold->cables->drains;
    GString *text = g_string_new(FIRST_LINE "\n");
    g_string_append_printf(text, "revision %" PRIu64 "\n", hold->revision);
    g_string_append(text, hold->is_on ? "hold\n" : "");
    g_string_append(text, hold->sweeping_is_off ? "sweep off\n" : "");
    for (size_t i = 0; i < drains->len; i++)
        g_string_append_printf(text, "drain " GUID_FMT " %u\n",
                               g_array_index(drains, Drain, i).guid,
                               g_array_index(drains, Drain, i).number);
    if (hold->is_on || hold->sweeping_is_off)
        g_hash_table_foreach(hold->cables->known, format_cable, text);
    return g_string_append(text, LAST_LINE "\n");
}

static bool write_file(const Hold *hold, GError **error)
{
    if (!hold->is_on && !hold->sweeping_is_off && !hold->cables->drains->len)
        return unlink(hold->path) == 0 || errno == ENOENT ||
               error_set_errno(error, errno, "cannot remove %s", hold->path);
    g_autoptr(GString) text = hold_format(hold);
    return file_replace(hold->path, text->str, text->len, 0644, error);
}

bool hold_save(Hold *hold, const Inventory *inventory, GError **error)
{
    hold->revision++;
    if (hold->is_on || hold->sweeping_is_off)
        cables_add_active(hold->cables, inventory);
    return write_file(hold, error);
}

bool hold_adopt(Hold *hold, const char *text, bool is_contest, GError **error)
{
    g_autofree char *copy = g_strdup(text);
    g_auto(Contents) contents;
    if (!parse(&contents, copy, error)) {
        g_prefix_error(error, "line ");
        return false;
    }
    if (is_contest && contents.revision < hold->revision)
        return true;
    g_autoptr(GString) before = hold_format(hold);
    if (!is_contest || contents.revision > hold->revision) {
        hold->is_on = false;
        g_array_set_size(hold->cables->drains, 0);
    }
    add_contents(hold, &contents);
    g_autoptr(GString) after = hold_format(hold);
    return g_string_equal(before, after) || write_file(hold, error);
}

static const DevicePort *host_end(const DevicePort *port)
{
    return device_is_switch(port->device) ? port->peer : port;
}

bool hold_keeps_out(const Hold *hold, const LidMap *lids, const Inventory *inventory,
                    const DevicePort *port)
{
    if (!hold->is_on || port == inventory->own_port || port->peer == inventory->own_port)
        return false;
    if (device_port_is_trunk(port))
        return !cables_is_known(hold->cables, cable_at(port));
    Guid host = host_end(port)->guid;
    return lid_map_find(lids, host) == LID_NONE &&
           !g_hash_table_contains(hold->admitted_hosts, &host);
}

void hold_admit_link(Hold *hold, const DevicePort *port)
{
    if (device_port_is_trunk(port))
        cables_add_known(hold->cables, cable_at(port));
    else
        g_hash_table_add(hold->admitted_hosts, g_memdup2(&host_end(port)->guid, sizeof(Guid)));
}
