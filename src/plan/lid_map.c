#include "plan/lid_map.h"

#include <string.h>

#include "base/error.h"
#include "base/file.h"

#define FORMAT_NAME "tacet-lids"
enum { FORMAT_VERSION = 1, FILE_MAX_BYTES = 16 << 20, MOST_LIDS_A_PORT = 128 };

struct LidMap {
    Guid holder[LID_FIRST_MULTICAST];
    GHashTable *firsts; /* a set of pointers into holder, at each port's first LID */
};

LidMap *lid_map_new(void)
{
    LidMap *map = g_new0(LidMap, 1);
    map->firsts = g_hash_table_new(g_int64_hash, g_int64_equal);
    return map;
}

static bool starts_a_range(const LidMap *map, size_t lid)
{
    return map->holder[lid] != GUID_NONE && map->holder[lid] != map->holder[lid - 1];
}

static unsigned range_length(const LidMap *map, size_t first)
{
    unsigned count = 1;
    while (first + count < LID_FIRST_MULTICAST && map->holder[first + count] == map->holder[first])
        count++;
    return count;
}

void lid_map_free(LidMap *map)
{
    g_hash_table_unref(map->firsts);
    g_free(map);
}

Lid lid_map_find(const LidMap *map, Guid port)
{
    const Guid *first = g_hash_table_lookup(map->firsts, &port);
    return first ? (Lid)(first - map->holder) : LID_NONE;
}

Guid lid_map_holder(const LidMap *map, Lid lid)
{
    return lid < LID_FIRST_MULTICAST ? map->holder[lid] : GUID_NONE;
}

static void release(LidMap *map, Guid port)
{
    Lid first = lid_map_find(map, port);
    if (first == LID_NONE)
        return;
    g_hash_table_remove(map->firsts, &port);
    memset(&map->holder[first], 0, range_length(map, first) * sizeof(Guid));
}

bool lid_map_set(LidMap *map, Guid port, Lid first, unsigned count)
{
    if (map->holder[first] == port && starts_a_range(map, first) &&
        range_length(map, first) == count)
        return false;
    release(map, port);
    for (size_t lid = first; lid < first + count; lid++)
        if (map->holder[lid] != GUID_NONE)
            release(map, map->holder[lid]);
    for (size_t lid = first; lid < first + count; lid++)
        map->holder[lid] = port;
    g_hash_table_add(map->firsts, &map->holder[first]);
    return true;
}

static bool is_free_for(const LidMap *map, Guid port, size_t first, size_t count)
{
    for (size_t lid = first; lid < first + count; lid++)
        if (map->holder[lid] != GUID_NONE && map->holder[lid] != port)
            return false;
    return true;
}

void lid_map_fill_from(LidMap *map, const LidMap *other)
{
    for (Lid lid = 1; lid < (Lid)LID_FIRST_MULTICAST; lid++) {
        Guid port = other->holder[lid];
        if (starts_a_range(other, lid) && lid_map_find(map, port) == LID_NONE &&
            is_free_for(map, port, lid, range_length(other, lid)))
            lid_map_set(map, port, lid, range_length(other, lid));
    }
}

static bool read_entry(LidMap *map, char *line, GError **flaw)
{
    uint64_t numbers[3];
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        char *start = line;
        numbers[i] = g_ascii_strtoull(start, &line, 0);
        if (line == start)
            return error_set(flaw, ERR_INVALID, "expected a port GUID, a first LID and a last LID");
    }
    Guid port = numbers[0];
    uint64_t first = numbers[1], last = numbers[2];
    if (port == GUID_NONE || first == LID_NONE || last < first || last >= LID_FIRST_MULTICAST ||
        last - first >= MOST_LIDS_A_PORT)
        return error_set(flaw, ERR_INVALID, "not a port GUID with a range of unicast LIDs");
    if (!is_free_for(map, port, first, last - first + 1))
        return error_set(flaw, ERR_CONFLICT, "LID %" PRIu64 " already belongs to another port",
                         first);
    lid_map_set(map, port, (Lid)first, (unsigned)(last - first + 1));
    return true;
}

/* A crash can leave a file full of NULs. */
LidMap *lid_map_read(const char *path, GError **flaw, GError **error)
{
    GError *problem = NULL;
    g_autofree char *text = file_read_text(path, FILE_MAX_BYTES, &problem);
    if (text)
        return lid_map_parse(text, path, flaw, error);
    bool is_damaged = g_error_matches(problem, TACET_ERROR, ERR_INVALID);
    g_propagate_error(is_damaged ? flaw : error, problem);
    return is_damaged ? lid_map_new() : NULL;
}

LidMap *lid_map_parse(char *text, const char *path, GError **flaw, GError **error)
{
    g_autoptr(LidMap) map = lid_map_new();
    Lines lines = {.rest = text};
    for (char *line; (line = lines_next(&lines));) {
        g_autoptr(GError) problem = NULL;
        if (g_str_has_prefix(line, FORMAT_NAME)) {
            if (g_ascii_strtoull(line + strlen(FORMAT_NAME), NULL, 10) <= FORMAT_VERSION)
                continue;
            error_set(error, ERR_CONFLICT, "%s: written by a later version of tacet", path);
            return NULL;
        }
        if (*line && *line != '#' && !read_entry(map, line, &problem) && flaw && !*flaw)
            g_propagate_prefixed_error(flaw, g_steal_pointer(&problem), "%s:%u: ", path,
                                       lines.number);
    }
    return g_steal_pointer(&map);
}

GString *lid_map_format(const LidMap *map)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, FORMAT_NAME " %d\n", FORMAT_VERSION);
    for (size_t lid = 1; lid < LID_FIRST_MULTICAST; lid++)
        if (starts_a_range(map, lid))
            g_string_append_printf(text, GUID_FMT " 0x%04zx 0x%04zx\n", map->holder[lid], lid,
                                   lid + range_length(map, lid) - 1);
    return text;
}
