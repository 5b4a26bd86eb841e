#include "route/guid_list.h"

#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

bool guid_parse(const char *word, Guid *guid)
{
    bool has_prefix = g_ascii_strncasecmp(word, "0x", 2) == 0;
    unsigned base = has_prefix || strlen(word) == 16 ? 16 : 10;
    return g_ascii_string_to_unsigned(word + (has_prefix ? 2 : 0), base, 1, UINT64_MAX, guid, NULL);
}

char **words_of_line(char *line)
{
    line[strcspn(line, "#")] = '\0';
    GPtrArray *words = g_ptr_array_new();
    char *rest = NULL;
    for (char *word; (word = strtok_r(rest ? NULL : line, " \t,", &rest));)
        g_ptr_array_add(words, g_strdup(word));
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(words, FALSE);
}

static bool refuse(const char *word, const char *wanted, GError **error)
{
    g_autofree char *shown = text_printable(word, (gssize)strnlen(word, 40));
    return error_set(error, ERR_INVALID, "\"%s\" is not %s", shown, wanted);
}

static bool add_line(GuidList *list, char **words, unsigned n_numbers, GError **error)
{
    ListedGuid line = {.first_number = list->numbers->len};
    if (!guid_parse(words[0], &line.guid))
        return (!list->lines->len && g_ascii_strncasecmp(words[0], "0x", 2) != 0) ||
               refuse(words[0], "a GUID, such as 0x0002c90300a1b2c3", error);
    for (char **word = words + 1; n_numbers && *word && line.n_numbers < UINT8_MAX; word++) {
        guint64 number;
        if (!g_ascii_string_to_unsigned(*word, 10, 0, UINT8_MAX, &number, NULL))
            return refuse(*word, "a number from 0 to 255", error);
        g_byte_array_append(list->numbers, &(uint8_t){(uint8_t)number}, 1);
        line.n_numbers++;
    }
    if (line.n_numbers < n_numbers)
        return error_set(error, ERR_INVALID, "%u or more numbers must follow the GUID", n_numbers);
    g_array_append_val(list->lines, line);
    return true;
}

GuidList *guid_list_read(const char *path, unsigned n_numbers, GError **error)
{
    g_autofree char *text = file_read_text(path, GUID_LIST_MAX_BYTES, error);
    if (!text)
        return NULL;
    g_autoptr(GuidList) list = g_new(GuidList, 1);
    *list = (GuidList){g_array_new(FALSE, FALSE, sizeof(ListedGuid)), g_byte_array_new()};
    Lines lines = {.rest = text};
    bool has_words = false;
    for (char *line; (line = lines_next(&lines));) {
        g_auto(GStrv) words = words_of_line(line);
        has_words |= words[0] != NULL;
        if (words[0] && !add_line(list, words, n_numbers, error)) {
            g_prefix_error(error, "%s:%u: ", path, lines.number);
            return NULL;
        }
    }
    if (has_words && !list->lines->len) {
        error_set(error, ERR_INVALID, "%s: no line begins with a GUID", path);
        return NULL;
    }
    return g_steal_pointer(&list);
}

void guid_list_free(GuidList *list)
{
    g_array_unref(list->lines);
    g_byte_array_unref(list->numbers);
    g_free(list);
}

const Port *snapshot_find_listed(const Snapshot *snap, Guid guid)
{
    const Port *port = snapshot_find_port(snap, guid);
    const Node *node = port ? NULL : snapshot_find_node(snap, guid);
    for (unsigned number = 0; node && !port && number <= node->n_ports; number++)
        if (node_port(snap, node, number)->guid != GUID_NONE)
            port = node_port(snap, node, number);
    return port;
}
