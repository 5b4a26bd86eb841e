#include "fabric/node_names.h"

#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

/* A tree, since GUIDs can be chosen to collide in a hash table. */
struct NodeNames {
    GTree *by_guid;
};

static int compare_guids(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    Guid x = *(const Guid *)a, y = *(const Guid *)b;
    return (x > y) - (x < y);
}

void node_names_free(NodeNames *names)
{
    g_tree_unref(names->by_guid);
    g_free(names);
}

/* Cuts off the quotes and any comment. NULL if a quote is not closed. */
static char *bare_name(char *text)
{
    bool is_quoted = *text == '"';
    char *end = is_quoted ? strchr(text + 1, '"') : text + strcspn(text, "#");
    if (!end)
        return NULL;
    *end = 0;
    return is_quoted ? text + 1 : g_strchomp(text);
}

static bool read_line(NodeNames *names, char *line, GError **error)
{
    char *rest;
    Guid guid = g_ascii_strtoull(line, &rest, 0);
    bool looks_octal = line[0] == '0' && g_ascii_isdigit(line[1]);
    if (!g_ascii_isdigit(*line) || looks_octal || guid == UINT64_MAX ||
        !(g_ascii_isspace(*rest) || *rest == '"'))
        return error_set(error, ERR_INVALID,
                         "expected a node GUID with 0x in front, then \"NAME\"");
    const char *name = bare_name(g_strchug(rest));
    if (!name)
        return error_set(error, ERR_INVALID, "the name's quote is not closed");
    if (strlen(name) > NODE_NAME_MAX_BYTES)
        return error_set(error, ERR_LIMIT, "the name is longer than the limit of %d bytes",
                         NODE_NAME_MAX_BYTES);
    /* As in OpenSM, a GUID's first name counts. */
    if (*name && !g_tree_lookup(names->by_guid, &guid))
        g_tree_insert(names->by_guid, g_memdup2(&guid, sizeof guid), text_printable(name, -1));
    return true;
}

NodeNames *node_names_read(const char *path, GError **error)
{
    g_autofree char *text = file_read_text(path, NODE_NAMES_MAX_BYTES, error);
    if (!text)
        return NULL;
    g_autoptr(NodeNames) names = g_new(NodeNames, 1);
    names->by_guid = g_tree_new_full(compare_guids, NULL, g_free, g_free);
    Lines lines = {.rest = text};
    for (char *line; (line = lines_next(&lines));) {
        if (*line && *line != '#' && !read_line(names, line, error)) {
            g_prefix_error(error, "%s:%u: ", path, lines.number);
            return NULL;
        }
    }
    return g_steal_pointer(&names);
}

const char *node_names_find(const NodeNames *names, Guid node_guid, const char *otherwise)
{
    const char *name = names ? g_tree_lookup(names->by_guid, &node_guid) : NULL;
    return name ? name : otherwise;
}
