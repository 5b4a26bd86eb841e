#include "fabric/topology_file.h"

#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "fabric/dump_reader.h"
#include "fabric/node_names.h"

/* Nodes of the short form have no GUID of their own. */
#define FIRST_INVENTED_GUID UINT64_C(0x0200000000000100)
enum { INVENTED_GUID_STEP = 0x100, MOST_PORTS = 4 << 20 };

typedef struct {
    Node node;
    Lid lid; /* a switch's */
    unsigned line;
} Record;

/* One end of a cable, kept until every node has been read. What the file omits is 0. */
typedef struct {
    const char *peer_id;
    Guid guid, peer_guid;
    unsigned record, line;
    Lid lid;
    LinkRate rate;
    uint8_t number, peer_number, lmc;
} Cable;

typedef struct {
    GArray *records, *cables;
    GHashTable *record_by_id; /* its index plus one */
    GStringChunk *descriptions;
    Node announced; /* by lines such as "switchguid=", for the next node */
    unsigned line, n_switches;
    size_t n_ports;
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

/* Otherwise a terminal that wraps its lines would silently cost names and rates. */
static bool check_comment_is_whole(const char *comment, GError **error)
{
    const char *open = strchr(comment, '"');
    return !open || strchr(open + 1, '"') ||
           error_set(error, ERR_INVALID,
                     "the description is not closed; if the lines were wrapped, save the scan "
                     "straight to a file");
}

static uint64_t number_after(const char *text, const char *word, uint64_t limit)
{
    const char *at = strcasestr(text, word);
    uint64_t number = at ? g_ascii_strtoull(at + strlen(word), NULL, 10) : 0;
    return number < limit ? number : 0;
}

static Lid lid_in(const char *comment)
{
    return (Lid)number_after(comment, "lid", LID_FIRST_MULTICAST);
}

static LinkRate rate_in(char *comment)
{
    for (char *x = comment; (x = strpbrk(x, "xX")); x++) {
        const char *digits = x, *name = skip_blanks(x + 1);
        while (digits > comment && g_ascii_isdigit(digits[-1]))
            digits--;
        uint64_t lanes = g_ascii_strtoull(digits, NULL, 10);
        for (Speed speed = SDR; speed < N_SPEEDS && lanes >= 1 && lanes <= 12; speed++)
            if (g_ascii_strncasecmp(name, speed_name(speed), 3) == 0) /* FDR10 acts as QDR */
                return (LinkRate){(uint8_t)lanes,
                                  (uint8_t)(g_str_has_prefix(name + 3, "10") ? QDR : speed)};
    }
    return (LinkRate){0};
}

static Record *record_at(const Reader *reader, size_t index)
{
    return &g_array_index(reader->records, Record, index);
}

static Record *find_record(const Reader *reader, const char *id)
{
    size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(reader->record_by_id, id));
    return place ? record_at(reader, place - 1) : NULL;
}

static bool grow_to(Reader *reader, Node *node, uint64_t n_ports, GError **error)
{
    reader->n_ports += n_ports - MIN(n_ports, node->n_ports);
    node->n_ports = (uint8_t)MAX(n_ports, node->n_ports);
    return (reader->records->len <= MAX_NODES && reader->n_switches <= MAX_SWITCHES &&
            reader->n_ports <= MOST_PORTS) ||
           error_set(error, ERR_LIMIT, "more than the limit of %d nodes, %d switches or %d ports",
                     MAX_NODES, MAX_SWITCHES, MOST_PORTS);
}

static Record *add_record(Reader *reader, NodeType type, char *id, const char *description)
{
    Record record = {reader->announced, .line = reader->line};
    Node *node = &record.node;
    reader->announced = (Node){0};
    if (node->guid == GUID_NONE && strlen(id) == 18 && (id[1] == '-' || id[1] == 'x'))
        g_ascii_string_to_unsigned(id + 2, 16, 1, UINT64_MAX, &node->guid, NULL);
    if (node->guid == GUID_NONE)
        node->guid = FIRST_INVENTED_GUID + (Guid)INVENTED_GUID_STEP * reader->records->len;
    g_autofree char *printable = text_printable(description, NODE_NAME_MAX_BYTES);
    node->description = g_string_chunk_insert(reader->descriptions, printable);
    node->type = (uint8_t)type;
    node->lft_capacity = LID_FIRST_MULTICAST;
    reader->n_switches += type == NODE_SWITCH;
    g_array_append_val(reader->records, record);
    g_hash_table_insert(reader->record_by_id, id, GSIZE_TO_POINTER(reader->records->len));
    return record_at(reader, reader->records->len - 1);
}

static bool read_node(Reader *reader, NodeType type, char *at, GError **error)
{
    uint64_t n_ports = g_ascii_strtoull(at, &at, 10);
    if (*skip_blanks(at) != '"')
        return true; /* a banner's sentence */
    char *id = take_quoted(&at, false);
    if (!id || n_ports < 1 || n_ports > MAX_PORT_NUMBER)
        return error_set(error, ERR_INVALID, "a node needs 1 to %d ports and a name in quotes",
                         MAX_PORT_NUMBER);
    if (find_record(reader, id))
        return error_set(error, ERR_CONFLICT,
                         "this node is already on line %u; does the file hold two scans?",
                         find_record(reader, id)->line);
    if (!check_comment_is_whole(at, error))
        return false;
    Record *record = add_record(reader, type, id, take_quoted(&at, true) ?: id);
    record->lid = lid_in(at);
    return grow_to(reader, &record->node, n_ports, error);
}

static bool read_cable(Reader *reader, char *at, GError **error)
{
    uint64_t number, peer_number;
    Cable cable = {.record = reader->records->len - 1, .line = reader->line};
    if (!take_port(&at, &number, &cable.guid) || *skip_blanks(at) != '"')
        return true; /* a shell's prompt or job number */
    cable.peer_id = take_quoted(&at, false);
    if (!cable.peer_id || !take_port(&at, &peer_number, &cable.peer_guid) ||
        peer_number > MAX_PORT_NUMBER)
        return error_set(error, ERR_INVALID, "expected [PORT] \"NODE\"[PORT]");
    if (!reader->records->len)
        return error_set(error, ERR_INVALID, "a port comes before any node; is the start missing?");
    if (number < 1 || number > record_at(reader, cable.record)->node.n_ports)
        return error_set(error, ERR_INVALID, "the node above has no port %" PRIu64, number);
    if (!check_comment_is_whole(at, error))
        return false;
    cable.number = (uint8_t)number;
    cable.peer_number = (uint8_t)peer_number;

    char *comment = at;
    take_quoted(&at, true);
    cable.rate = rate_in(at);
    comment[strcspn(comment, "\"")] = 0;
    cable.lid = lid_in(comment);
    cable.lmc = (uint8_t)number_after(comment, "lmc", 8);
    g_array_append_val(reader->cables, cable);
    return true;
}

/* One end in a line of "ibnetdiscover -p": its kind, LID, port and GUID. */
typedef struct {
    NodeType type;
    uint64_t lid, number;
    char *id;
} ListedEnd;

static bool take_listed_end(char **at, ListedEnd *end)
{
    static const char *const kinds[] = {"CA", "SW", "RT", NULL};
    char *kind = skip_blanks(*at), *next = kind + strnlen(kind, 2);
    if (!g_ascii_isspace(*next))
        return false;
    int index = text_index((char[]){kind[0], kind[1], 0}, kinds);
    end->type = (NodeType)(NODE_ADAPTER + index);
    end->lid = g_ascii_strtoull(next, &next, 10);
    end->number = g_ascii_strtoull(next, &next, 10);
    end->id = skip_blanks(next);
    g_ascii_strtoull(end->id, &next, 16);
    if (index < 0 || next - end->id != 18 || !*next || end->lid >= LID_FIRST_MULTICAST ||
        end->number > MAX_PORT_NUMBER)
        return false;
    *next = 0;
    *at = next + 1;
    return true;
}

/* The listing has no adapter's node GUID, so each of an adapter's ports becomes a node. */
static bool read_listed_port(Reader *reader, const ListedEnd *near, char *at, GError **error)
{
    char *name = strchr(at, '\''), *dash = name ? memchr(at, '-', (size_t)(name - at)) : NULL;
    char *name_end = !name ? NULL : dash ? strstr(name + 1, "' - '") : strrchr(name + 1, '\'');
    ListedEnd far;
    if (!name_end || (dash && !take_listed_end(&(char *){dash + 1}, &far)))
        return error_set(error, ERR_INVALID, "expected a whole line of \"ibnetdiscover -p\"");
    *name = *name_end = 0;
    Record *record =
        find_record(reader, near->id) ?: add_record(reader, near->type, near->id, name + 1);
    record->lid = (Lid)near->lid;
    if (dash && near->number) {
        Cable cable = {.peer_id = far.id,
                       .guid = record->node.guid,
                       .record = (unsigned)(record - record_at(reader, 0)),
                       .line = reader->line,
                       .lid = record->lid,
                       .rate = rate_in(at),
                       .number = (uint8_t)near->number,
                       .peer_number = (uint8_t)far.number};
        g_array_append_val(reader->cables, cable);
    }
    return grow_to(reader, &record->node, MAX(near->number, 1), error);
}

static void read_announcement(Node *node, char *line)
{
    char *equals = strchr(line, '=');
    if (!equals)
        return;
    uint64_t value = g_ascii_strtoull(equals + 1, NULL, 16);
    *equals = 0;
    static const char *const keys[] = {"vendid", "devid",   "sysimgguid", "switchguid",
                                       "caguid", "hcaguid", "rtguid",     NULL};
    int key = text_index(g_strchomp(line), keys);
    if (key == 0)
        node->vendor_id = value & 0xFFFFFF;
    else if (key == 1)
        node->device_id = (uint16_t)value;
    else if (key == 2)
        node->system_guid = value;
    else if (key > 2)
        node->guid = value;
}

/* Takes off what a mail's quoting, a parallel shell or a log's "[10:15:00]" puts before a line. */
static char *without_prefix(char *line)
{
    line += strspn(line, "> \t");
    size_t stamp = *line == '[' ? 1 + strspn(line + 1, "0123456789-/:., TZ") : 0;
    if (line[stamp] == ']' && memchr(line, ':', stamp))
        line = skip_blanks(line + stamp + 1);
    char *end = line + strcspn(line, " \t\"#:");
    return end[0] == ':' && g_ascii_isspace(end[1]) ? skip_blanks(end + 1) : line;
}

/* Lines of any other form are passed over: comments, banners and the scan's own complaints. */
static bool read_line(Reader *reader, char *line, GError **error)
{
    static const struct {
        const char *word;
        NodeType type;
    } kinds[] = {
        {"switch", NODE_SWITCH}, {"ca", NODE_ADAPTER}, {"hca", NODE_ADAPTER}, {"rt", NODE_ROUTER}};

    ListedEnd end;
    if (*line == '[')
        return read_cable(reader, line, error);
    if (take_listed_end(&line, &end))
        return read_listed_port(reader, &end, line, error);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        size_t length = strlen(kinds[i].word);
        if (g_ascii_strncasecmp(line, kinds[i].word, length) == 0 &&
            g_ascii_isdigit(*skip_blanks(line + length)))
            return read_node(reader, kinds[i].type, line + length, error);
    }
    read_announcement(&reader->announced, line);
    return true;
}

static bool draft_nodes(Reader *reader, SnapshotDraft *draft, GError **error)
{
    g_autoptr(GHashTable) guids = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; i < reader->records->len; i++) {
        Record *record = record_at(reader, i);
        reader->line = record->line;
        if (!g_hash_table_add(guids, &record->node.guid))
            return error_set(error, ERR_CONFLICT, "this node's GUID is already in the file");
        record->node.port_0 = snapshot_draft_add(draft, &record->node);
        Port *port_0 = snapshot_draft_port(draft, record->node.port_0);
        if (record->node.type == NODE_SWITCH) {
            port_0->guid = record->node.guid;
            port_0->lid = record->lid;
        }
    }
    return true;
}

static bool plug(Port *port, const Node *node, PortId peer, Guid guid, LinkRate rate)
{
    if (port->peer != NO_ID && port->peer != peer)
        return false;
    port->peer = peer;
    port->state = PORT_INIT;
    port->mtu = MTU_CODE_4096;
    port->rate = rate.lanes ? rate : port->rate;
    if (node->type != NODE_SWITCH)
        port->guid = guid ?: port->guid ?: node->guid + port->number;
    return true;
}

/* Either end's line is enough. */
static bool draft_cable(const Reader *reader, SnapshotDraft *draft, const Cable *cable,
                        GError **error)
{
    const Record *near = record_at(reader, cable->record),
                 *far = find_record(reader, cable->peer_id);
    if (!far || cable->peer_number < 1 || cable->peer_number > far->node.n_ports) {
        g_autofree char *id = text_printable(cable->peer_id, SMP_DATA_SIZE);
        return error_set(error, ERR_NOT_FOUND, "the file has no node \"%s\" with a port %u%s", id,
                         cable->peer_number, far ? "" : "; is it cut short?");
    }
    PortId here = near->node.port_0 + cable->number, there = far->node.port_0 + cable->peer_number;
    Port *port = snapshot_draft_port(draft, here);
    if (here == there || !plug(port, &near->node, there, cable->guid, cable->rate) ||
        !plug(snapshot_draft_port(draft, there), &far->node, here, cable->peer_guid, cable->rate))
        return error_set(error, ERR_CONFLICT, "one of these ports already has another cable");
    if (near->node.type != NODE_SWITCH) {
        port->lid = cable->lid;
        port->lmc = cable->lmc;
    }
    return true;
}

/* A link whose rate is not given, as one that was added by hand, is as fast as the fastest. */
static void assume_rates(Snapshot *snap)
{
    LinkRate fastest = {0};
    for (const Port *port = snap->ports; port < snap->ports + snap->n_ports; port++)
        fastest = link_rate_mbps(port->rate) > link_rate_mbps(fastest) ? port->rate : fastest;
    for (Port *port = snap->ports; port < snap->ports + snap->n_ports; port++)
        if (port->peer != NO_ID && !port->rate.lanes)
            port->rate = fastest.lanes ? fastest : (LinkRate){4, SDR};
}

static bool check_port_guids(Reader *reader, const Snapshot *snap, GError **error)
{
    for (size_t i = 1; i < snap->n_end_ports; i++) {
        const Port *port = &snap->ports[snap->end_ports[i]];
        if (port->guid != snap->ports[snap->end_ports[i - 1]].guid)
            continue;
        for (size_t k = 0; k < reader->records->len; k++)
            if (record_at(reader, k)->node.guid == port_node(snap, port)->guid)
                reader->line = record_at(reader, k)->line;
        return error_set(error, ERR_CONFLICT, "another port has this node's port GUID " GUID_FMT,
                         port->guid);
    }
    return true;
}

static Snapshot *read_all(Reader *reader, char *text, GError **error)
{
    capture_tidy(text);
    Lines lines = {.rest = text};
    for (char *line; (line = lines_next(&lines));) {
        reader->line = lines.number;
        if (!read_line(reader, without_prefix(line), error))
            return NULL;
    }
    if (!reader->records->len) {
        error_set(error, ERR_INVALID, "no Switch or Ca line; expected ibnetdiscover's output");
        return NULL;
    }
    g_autoptr(SnapshotDraft) draft =
        snapshot_draft_new(reader->records->len, reader->records->len + reader->n_ports);
    if (!draft_nodes(reader, draft, error))
        return NULL;
    for (size_t i = 0; i < reader->cables->len; i++) {
        const Cable *cable = &g_array_index(reader->cables, Cable, i);
        reader->line = cable->line;
        if (!draft_cable(reader, draft, cable, error))
            return NULL;
    }
    g_autoptr(Snapshot) snap = snapshot_seal(g_steal_pointer(&draft), NO_ID);
    assume_rates(snap);
    return check_port_guids(reader, snap, error) ? g_steal_pointer(&snap) : NULL;
}

Snapshot *topology_file_read(const char *path, GError **error)
{
    g_autofree char *text = file_read_text(path, TOPOLOGY_FILE_MAX_BYTES, error);
    if (!text)
        return NULL;
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(Record));
    g_autoptr(GArray) cables = g_array_new(FALSE, FALSE, sizeof(Cable));
    g_autoptr(GHashTable) record_by_id = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GStringChunk) descriptions = g_string_chunk_new(4096);
    Reader reader = {records, cables, record_by_id, .descriptions = descriptions};
    Snapshot *snap = read_all(&reader, text, error);
    if (!snap)
        g_prefix_error(error, "%s:%u: ", path, MAX(reader.line, 1));
    return snap;
}
