#include "fabric/topology_file.h"

#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

/* Nodes of the short form have no GUID of their own. */
#define FIRST_INVENTED_GUID UINT64_C(0x0200000000000100)
enum { INVENTED_GUID_STEP = 0x100 };

/* One end of a cable, kept until every node has been read. */
typedef struct {
    PortId port;
    const char *peer_id;
    unsigned peer_number, line;
} Cable;

typedef struct {
    PortId port_0;
    unsigned n_ports;
} Record;

typedef struct {
    SnapshotDraft *draft;
    GHashTable *records; /* by the quoted id */
    GHashTable *guids;
    GArray *cables;
    Guid announced_guid; /* by a "switchguid=" line, for the next node */
    Node node;           /* the one whose ports are being read */
    unsigned line, n_switches;
} Reader;

static char *skip_blanks(char *at)
{
    return at + strspn(at, " \t");
}

/* Reads `open number close` if it comes next. */
static bool take_enclosed(char **at, char open, unsigned base, char close, uint64_t *number)
{
    char *start = skip_blanks(*at), *end;
    if (*start != open)
        return false;
    uint64_t value = g_ascii_strtoull(start + 1, &end, base);
    if (end == start + 1 || *end != close)
        return false;
    *number = value;
    *at = end + 1;
    return true;
}

static bool take_port(char **at, uint64_t *number, Guid *guid)
{
    if (!take_enclosed(at, '[', 10, ']', number))
        return false;
    char *label_end = g_str_has_prefix(*at, "[ext") ? strchr(*at, ']') : NULL;
    if (label_end)
        *at = label_end + 1;
    take_enclosed(at, '(', 16, ')', guid);
    return true;
}

/* A description may itself hold quotes, so it runs to the last one of the line. */
static char *take_quoted(char **at, bool to_last_quote)
{
    char *open = strchr(*at, '"');
    char *close = !open ? NULL : to_last_quote ? strrchr(open + 1, '"') : strchr(open + 1, '"');
    if (!close)
        return NULL;
    *close = 0;
    *at = close + 1;
    return open + 1;
}

static Lid lid_in(const char *comment)
{
    const char *word = strstr(comment, "lid ");
    uint64_t lid = word ? g_ascii_strtoull(word + 4, NULL, 10) : LID_NONE;
    return lid < LID_FIRST_MULTICAST ? (Lid)lid : LID_NONE;
}

static LinkRate rate_in(const char *comment)
{
    for (const char *x = comment; (x = strchr(x, 'x')); x++) {
        const char *digits = x;
        while (digits > comment && g_ascii_isdigit(digits[-1]))
            digits--;
        uint64_t lanes = g_ascii_strtoull(digits, NULL, 10);
        for (Speed speed = SDR; speed < N_SPEEDS && lanes >= 1 && lanes <= 12; speed++)
            if (g_ascii_strncasecmp(x + 1, speed_name(speed), 3) == 0) /* FDR10 acts as QDR */
                return (LinkRate){(uint8_t)lanes,
                                  (uint8_t)(g_str_has_prefix(x + 4, "10") ? QDR : speed)};
    }
    return (LinkRate){4, SDR};
}

static Guid guid_for(Reader *reader, const char *id)
{
    Guid guid = reader->announced_guid;
    reader->announced_guid = GUID_NONE;
    if (guid == GUID_NONE && strlen(id) == 18 && id[1] == '-')
        g_ascii_string_to_unsigned(id + 2, 16, 1, UINT64_MAX, &guid, NULL);
    if (guid == GUID_NONE)
        guid = FIRST_INVENTED_GUID + (Guid)INVENTED_GUID_STEP * g_hash_table_size(reader->records);
    return guid;
}

static bool read_node(Reader *reader, NodeType type, char *at, GError **error)
{
    uint64_t n_ports = g_ascii_strtoull(at, &at, 10);
    char *id = take_quoted(&at, false);
    if (!id || n_ports < 1 || n_ports > MAX_PORT_NUMBER)
        return error_set(error, ERR_INVALID, "a node needs 1 to %d ports and a name in quotes",
                         MAX_PORT_NUMBER);
    reader->n_switches += type == NODE_SWITCH;
    if (g_hash_table_size(reader->records) >= MAX_NODES || reader->n_switches > MAX_SWITCHES)
        return error_set(error, ERR_LIMIT, "more than the limit of %d nodes or %d switches",
                         MAX_NODES, MAX_SWITCHES);

    Guid guid = guid_for(reader, id);
    if (g_hash_table_contains(reader->records, id) ||
        !g_hash_table_add(reader->guids, g_memdup2(&guid, sizeof guid)))
        return error_set(error, ERR_CONFLICT, "this node's name or GUID is already in the file");

    const char *described = take_quoted(&at, true);
    g_autofree char *description = text_printable(described ? described : id, SMP_DATA_SIZE);
    reader->node = (Node){.guid = guid,
                          .type = (uint8_t)type,
                          .n_ports = (uint8_t)n_ports,
                          .lft_capacity = LID_FIRST_MULTICAST,
                          .description = description};
    reader->node.port_0 = snapshot_draft_add(reader->draft, &reader->node);
    Record record = {reader->node.port_0, reader->node.n_ports};
    g_hash_table_insert(reader->records, id, g_memdup2(&record, sizeof record));
    if (type == NODE_SWITCH) {
        Port *port_0 = snapshot_draft_port(reader->draft, record.port_0);
        port_0->guid = guid;
        port_0->lid = lid_in(at);
    }
    return true;
}

static bool read_cable(Reader *reader, char *at, GError **error)
{
    uint64_t number, peer_number;
    Guid guid = GUID_NONE, peer_guid;
    if (!take_port(&at, &number, &guid))
        return true; /* a shell prompt, say */
    char *peer_id = take_quoted(&at, false);
    if (!peer_id || !take_port(&at, &peer_number, &peer_guid) || peer_number > MAX_PORT_NUMBER)
        return error_set(error, ERR_INVALID, "expected [PORT] \"NODE\"[PORT]");
    if (number < 1 || number > reader->node.n_ports)
        return error_set(error, ERR_INVALID, "the node above has no port %" PRIu64, number);

    Cable cable = {reader->node.port_0 + (PortId)number, peer_id, (unsigned)peer_number,
                   reader->line};
    g_array_append_val(reader->cables, cable);
    Port *port = snapshot_draft_port(reader->draft, cable.port);
    char *comment = at;
    take_quoted(&at, true);
    port->rate = rate_in(at);
    if (reader->node.type != NODE_SWITCH) {
        port->guid = guid != GUID_NONE ? guid : reader->node.guid + number;
        comment[strcspn(comment, "\"")] = 0;
        port->lid = lid_in(comment);
    }
    return true;
}

/* Lines of any other form are passed over: comments, banners and the scan's own complaints. */
static bool read_line(Reader *reader, char *line, GError **error)
{
    static const struct {
        const char *word;
        NodeType type;
    } kinds[] = {
        {"switch", NODE_SWITCH}, {"ca", NODE_ADAPTER}, {"hca", NODE_ADAPTER}, {"rt", NODE_ROUTER}};

    if (*line == '[')
        return read_cable(reader, line, error);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        size_t length = strlen(kinds[i].word);
        if (g_ascii_strncasecmp(line, kinds[i].word, length) != 0)
            continue;
        char *rest = skip_blanks(line + length);
        if (g_ascii_isdigit(*rest))
            return read_node(reader, kinds[i].type, rest, error);
        if (g_ascii_strncasecmp(rest, "guid", 4) == 0 && strchr(rest, '='))
            reader->announced_guid = g_ascii_strtoull(strchr(rest, '=') + 1, NULL, 16);
    }
    return true;
}

static bool join(Reader *reader, const Cable *cable, GError **error)
{
    const Record *far = g_hash_table_lookup(reader->records, cable->peer_id);
    if (!far || cable->peer_number < 1 || cable->peer_number > far->n_ports) {
        g_autofree char *id = text_printable(cable->peer_id, SMP_DATA_SIZE);
        return error_set(error, ERR_NOT_FOUND, "the file has no node \"%s\" with a port %u%s", id,
                         cable->peer_number, far ? "" : "; is it cut short?");
    }
    PortId ends[] = {cable->port, far->port_0 + cable->peer_number};
    LinkRate rate = snapshot_draft_port(reader->draft, cable->port)->rate;
    for (size_t i = 0; i < 2; i++) {
        Port *port = snapshot_draft_port(reader->draft, ends[i]);
        if (ends[0] == ends[1] || (port->peer != NO_ID && port->peer != ends[1 - i]))
            return error_set(error, ERR_CONFLICT, "one of these ports already has another cable");
        port->peer = ends[1 - i];
        port->state = PORT_INIT;
        port->mtu = MTU_CODE_4096;
        port->rate = rate;
    }
    return true;
}

static bool read_all(Reader *reader, char *text, GError **error)
{
    Lines lines = {.rest = text};
    for (char *line; (line = lines_next(&lines));) {
        reader->line = lines.number;
        if (!read_line(reader, line, error))
            return false;
    }
    if (!g_hash_table_size(reader->records))
        return error_set(error, ERR_INVALID,
                         "no Switch or Ca line; expected ibnetdiscover's output");
    for (size_t i = 0; i < reader->cables->len; i++) {
        const Cable *cable = &g_array_index(reader->cables, Cable, i);
        reader->line = cable->line;
        if (!join(reader, cable, error))
            return false;
    }
    return true;
}

Snapshot *topology_file_read(const char *path, GError **error)
{
    g_autofree char *text = file_read_text(path, TOPOLOGY_FILE_MAX_BYTES, error);
    if (!text)
        return NULL;

    g_autoptr(SnapshotDraft) draft = snapshot_draft_new(0, 0);
    g_autoptr(GHashTable) records = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GHashTable) guids = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GArray) cables = g_array_new(FALSE, FALSE, sizeof(Cable));
    Reader reader = {.draft = draft, .records = records, .guids = guids, .cables = cables};
    if (!read_all(&reader, text, error)) {
        g_prefix_error(error, "%s:%u: ", path, reader.line);
        return NULL;
    }
    return snapshot_seal(g_steal_pointer(&draft), NO_ID);
}
