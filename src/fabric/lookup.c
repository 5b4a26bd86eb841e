#include "fabric/lookup.h"

#include <string.h>

#include "base/error.h"
#include "fabric/labels.h"

/* Counts the descriptions that go on with `next` after the word. */
static size_t find_described(const Snapshot *snap, const char *word, char next, const Node **found)
{
    size_t length = strlen(word), count = 0;
    for (const Node *node = snap->nodes; node < snap->nodes + snap->n_nodes; node++)
        if (strncmp(node->description, word, length) == 0 && node->description[length] == next &&
            count++ == 0)
            *found = node;
    return count;
}

static size_t find_labelled(const Snapshot *snap, const char *word, const Node **found)
{
    g_auto(GStrv) labels = labels_for_switches(snap, SIZE_MAX / 2);
    for (size_t s = 0; labels[s]; s++) {
        if (strcmp(labels[s], word) == 0) {
            *found = &snap->nodes[s];
            return 1;
        }
    }
    return 0;
}

const Node *snapshot_lookup(const Snapshot *snap, const char *word, GError **error)
{
    char *end;
    Guid guid = g_ascii_strtoull(word, &end, 16);
    const Port *port = *end ? NULL : snapshot_find_port(snap, guid);
    const Node *found = *end ? NULL : snapshot_find_node(snap, guid);
    if (found || port)
        return found ? found : port_node(snap, port);

    size_t n_found = find_described(snap, word, '\0', &found);
    if (n_found > 1) {
        error_set(error, ERR_CONFLICT, "%zu nodes are described as \"%s\"; give a GUID", n_found,
                  word);
        return NULL;
    }
    n_found = n_found ?: find_described(snap, word, ' ', &found);
    n_found = n_found ?: find_described(snap, word, '.', &found);
    n_found = n_found ?: find_labelled(snap, word, &found);
    if (n_found > 1)
        error_set(error, ERR_CONFLICT,
                  "%zu descriptions begin with \"%s\"; give a whole one, such as \"%s\"", n_found,
                  word, found->description);
    else if (!n_found)
        error_set(error, ERR_NOT_FOUND, "no node has the GUID or description \"%s\"", word);
    return n_found == 1 ? found : NULL;
}

unsigned lookup_cut_port(const Snapshot *snap, char *word)
{
    bool is_bracketed = g_str_has_suffix(word, "]");
    char *end = word + strlen(word) - is_bracketed, *digits = end;
    while (digits > word && g_ascii_isdigit(digits[-1]))
        digits--;
    uint64_t number = digits == end ? 0 : g_ascii_strtoull(digits, NULL, 10);
    if (!number || number > MAX_PORT_NUMBER || digits == word ||
        !strchr(is_bracketed ? "[" : ":/", digits[-1]) || snapshot_lookup(snap, word, NULL))
        return 0;
    digits[-1] = 0;
    return (unsigned)number;
}
