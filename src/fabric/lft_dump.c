#include "fabric/lft_dump.h"

#include <string.h>

#include "base/error.h"
#include "fabric/dump_reader.h"

typedef struct {
    Guid guid;
    uint32_t room;
    uint8_t *entries;
} DumpedTable;

typedef struct {
    LftDump *dump;
    DumpedTable *table; /* NULL before the first, and under a heading of another kind */
    bool has_looked_for_port[LID_FIRST_MULTICAST];
} Reader;

static void dumped_table_free(void *data)
{
    g_free(((DumpedTable *)data)->entries);
    g_free(data);
}

void lft_dump_free(LftDump *dump)
{
    g_hash_table_unref(dump->tables);
    g_free(dump->port_of_lid);
    g_free(dump);
}

static bool number_after(const char *line, const char *word, uint64_t *number)
{
    const char *at = strcasestr(line, word);
    if (!at)
        return false;
    at += strlen(word);
    return dump_take_number(&at, 16, number);
}

static bool begin_table(Reader *reader, Guid guid, GError **error)
{
    GHashTable *tables = reader->dump->tables;
    if (g_hash_table_contains(tables, &guid))
        return error_set(error, ERR_CONFLICT, "a second table for the switch " GUID_FMT, guid);
    if (g_hash_table_size(tables) == MAX_SWITCHES)
        return error_set(error, ERR_LIMIT, "more than the limit of %d switches", MAX_SWITCHES);
    reader->table = g_new0(DumpedTable, 1);
    reader->table->guid = guid;
    g_hash_table_insert(tables, &reader->table->guid, reader->table);
    return true;
}

static bool read_heading(Reader *reader, const char *line, GError **error)
{
    uint64_t guid, last;
    if (number_after(line, "[0x0-", &last) && last < LID_FIRST_MULTICAST &&
        last % LFT_BLOCK_SIZE == 0)
        reader->dump->omitted = (Lid)last;
    return number_after(line, "guid", &guid)
               ? begin_table(reader, guid, error)
               : error_set(error, ERR_INVALID, "expected the switch's \"guid 0x...\"");
}

static void make_room(DumpedTable *table, uint32_t top)
{
    uint32_t room = MIN(MAX(top + 1, 2 * table->room), LID_FIRST_MULTICAST);
    table->entries = g_realloc(table->entries, room);
    memset(table->entries + table->room, LFT_DROP, room - table->room);
    table->room = room;
}

static bool read_entry(Reader *reader, uint64_t lid, const char *at, GError **error)
{
    uint64_t port;
    dump_take_colon(&at);
    if (!dump_take_number(&at, 10, &port))
        return strcasestr(at, "UNREACHABLE") ||
               error_set(error, ERR_INVALID, "expected a port number after the LID");
    if (lid >= LID_FIRST_MULTICAST || port > LFT_DROP)
        return error_set(error, ERR_INVALID, "LIDs end at 0xbfff, and ports at 255");
    if (lid == LID_NONE || port == LFT_DROP)
        return true;

    LftDump *dump = reader->dump;
    dump->top = MAX(dump->top, (Lid)lid);
    if (lid >= reader->table->room)
        make_room(reader->table, dump->top);
    if (reader->table->entries[lid] != LFT_DROP)
        return error_set(error, ERR_CONFLICT,
                         "a second entry for this LID; is a switch's heading missing?");
    reader->table->entries[lid] = (uint8_t)port;
    if (!reader->has_looked_for_port[lid])
        number_after(at, "portguid", &dump->port_of_lid[lid]);
    reader->has_looked_for_port[lid] = true;
    return true;
}

/* Lines of any other form are passed over: column heads, counts, banners and warnings. */
static bool read_line(void *data, const char *line, GError **error)
{
    Reader *reader = data;
    uint64_t number;
    if (dump_take_number(&line, 16, &number))
        return !reader->table || read_entry(reader, number, line, error);
    if (*line == '#')
        return true;
    if (g_ascii_strncasecmp(line, "Unicast", strlen("Unicast")) == 0)
        return read_heading(reader, line, error);
    if (g_ascii_strncasecmp(line, "Multicast", strlen("Multicast")) == 0)
        reader->table = NULL;
    else if (strcasestr(line, "dump_ucast_routes:") && number_after(line, "Switch", &number))
        return begin_table(reader, number, error);
    return true;
}

LftDump *lft_dump_read(const char *path, GError **error)
{
    g_autoptr(LftDump) dump = g_new0(LftDump, 1);
    dump->tables = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, dumped_table_free);
    dump->port_of_lid = g_new0(Guid, LID_FIRST_MULTICAST);
    g_autofree Reader *reader = g_new0(Reader, 1);
    reader->dump = dump;
    if (!dump_read_lines(path, read_line, reader, error))
        return NULL;
    if (dump->top == LID_NONE) {
        error_set(error, ERR_INVALID,
                  "%s holds no table; expected opensm-lfts.dump, opensm.fdbs or dump_fts's output",
                  path);
        return NULL;
    }
    if (dump->omitted <= dump->top)
        dump->omitted = LID_NONE;
    return g_steal_pointer(&dump);
}

Lid *lft_dump_match_lids(const LftDump *dump, const Snapshot *snap, const Addresses *addresses,
                         uint32_t n_lids)
{
    g_autofree Lid *first_of_port = g_new0(Lid, snap->n_ports + 1);
    for (Lid lid = dump->top; lid > LID_NONE; lid--) {
        const Port *port = snapshot_find_port(snap, dump->port_of_lid[lid]);
        if (port)
            first_of_port[port - snap->ports] = lid;
    }

    Lid *dumped = g_new0(Lid, n_lids);
    for (uint32_t lid = 1; lid < MIN(n_lids, addresses->top + 1U); lid++) {
        PortId id = addresses->port_of_lid[lid];
        if (id == NO_ID)
            continue;
        uint32_t first = first_of_port[id], old = first + lid - addresses->lid_of_port[id];
        if (first == LID_NONE)
            dumped[lid] = dump->port_of_lid[lid] == GUID_NONE ? (Lid)lid : LID_NONE;
        else /* the dump's LMC may have been smaller */
            dumped[lid] =
                (Lid)(old <= dump->top && dump->port_of_lid[old] == snap->ports[id].guid ? old
                                                                                         : first);
    }
    return dumped;
}

bool lft_dump_fill(const LftDump *dump, Guid switch_guid, const Lid *dumped_lids, uint32_t n_lids,
                   uint8_t *entries)
{
    const DumpedTable *table = g_hash_table_lookup(dump->tables, &switch_guid);
    uint32_t room = table ? table->room : 0;
    for (uint32_t lid = 0; lid < n_lids; lid++)
        entries[lid] = dumped_lids[lid] < room ? table->entries[dumped_lids[lid]] : LFT_DROP;
    return table != NULL;
}
