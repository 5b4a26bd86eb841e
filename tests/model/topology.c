/* Reads ibnetdiscover's output and ibsim's short form, with no help from the product's reader. */
#include "base/error.h"
#include "base/file.h"
#include "model/model.h"

#define LONGEST_FILE (256 << 20)

/* A port's line, kept until every node is known. */
typedef struct {
    ModelPort *port;
    char *peer_name;
    unsigned peer_number, line;
} Cable;

typedef struct {
    ModelPort *port;
    unsigned lid;
} SavedLid;

typedef struct {
    Model *model;
    ModelNode *node;
    ModelNode next; /* what the lines before a node's own have said of it */
    GArray *cables, *lids;
} Reader;

static char *skip_blanks(char *text)
{
    return text + strspn(text, " \t");
}

/* Cuts out the next text in double quotes, and moves *rest beyond it. */
static char *take_quoted(char **rest)
{
    char *start = strchr(*rest, '"'), *end = start ? strchr(start + 1, '"') : NULL;
    if (!end)
        return NULL;
    *end = '\0';
    *rest = end + 1;
    return start + 1;
}

static bool take_port_number(char **rest, unsigned *number)
{
    char *start = skip_blanks(*rest);
    if (*start != '[')
        return false;
    guint64 value = g_ascii_strtoull(start + 1, rest, 10);
    *number = (unsigned)MIN(value, G_MAXUINT);
    return *number > 0 && *(*rest)++ == ']';
}

static void save_lid(Reader *reader, ModelPort *port, const char *comment)
{
    const char *word = strstr(comment, "lid ");
    if (word)
        g_array_append_val(reader->lids,
                           ((SavedLid){port, (unsigned)g_ascii_strtoull(word + 4, NULL, 10)}));
}

static bool read_node(Reader *reader, char *rest, bool is_switch, GError **error)
{
    guint64 n_ports = g_ascii_strtoull(rest, &rest, 10);
    const char *name = take_quoted(&rest);
    if (!name || n_ports < 1 || n_ports > MODEL_MAX_PORTS)
        return error_set(error, ERR_INVALID, "a node needs 1 to 254 ports and a quoted name");
    if (g_hash_table_contains(reader->model->by_name, name))
        return error_set(error, ERR_CONFLICT, "a second node is called %s", name);

    ModelNode *node = model_add_node(reader->model, name, is_switch, (unsigned)n_ports);
    if (reader->next.guid)
        node->guid = reader->next.guid;
    node->system_guid = reader->next.system_guid;
    node->vendor = reader->next.vendor;
    node->device = reader->next.device;
    const char *first = strchr(rest, '"'), *last = strrchr(rest, '"'); /* it may hold quotes */
    if (first != last)
        g_strlcpy(node->description, first + 1,
                  MIN((size_t)(last - first), sizeof node->description));
    node->enhanced_port0 = is_switch && strstr(rest, "enhanced port 0");
    if (is_switch)
        save_lid(reader, node->ports, rest);
    reader->node = node;
    reader->next = (ModelNode){0};
    return true;
}

/* The last word of a port's line may be like "4xHDR". */
static void read_speed(ModelPort *port, const char *comment)
{
    static const char *const names[] = {"SDR", "DDR", "QDR", "FDR", "EDR", "HDR", "NDR", "XDR"};
    const char *word = strrchr(comment, ' ');
    char *name = NULL;
    guint64 lanes = word ? g_ascii_strtoull(word, &name, 10) : 0;
    if ((lanes != 1 && lanes != 2 && lanes != 4 && lanes != 8 && lanes != 12) || *name++ != 'x')
        return;
    port->lanes = (unsigned)lanes;
    for (ModelSpeed speed = 0; speed < G_N_ELEMENTS(names); speed++)
        if (!g_ascii_strcasecmp(name, names[speed]))
            port->speed = speed;
    /* Only a vendor's attribute tells it from QDR. */
    if (!g_ascii_strcasecmp(name, "FDR10"))
        port->speed = SPEED_QDR;
}

static bool read_port(Reader *reader, char *rest, unsigned line, GError **error)
{
    unsigned number;
    if (!reader->node || !take_port_number(&rest, &number) || number > reader->node->n_ports)
        return error_set(error, ERR_INVALID, "no node has this port");
    Cable cable = {.port = &reader->node->ports[number], .line = line};
    if (*rest == '(' && !reader->node->is_switch)
        cable.port->guid = g_ascii_strtoull(rest + 1, &rest, 16);
    cable.peer_name = take_quoted(&rest);
    if (!cable.peer_name || !take_port_number(&rest, &cable.peer_number))
        return error_set(error, ERR_INVALID, "a port needs a peer, as in \"NAME\"[1]");
    g_array_append_val(reader->cables, cable);
    read_speed(cable.port, rest);
    if (!reader->node->is_switch)
        save_lid(reader, cable.port, rest);
    return true;
}

static char *after(char *line, const char *prefix)
{
    return g_ascii_strncasecmp(line, prefix, strlen(prefix)) ? NULL : line + strlen(prefix);
}

static char *after_word(char *line, const char *word)
{
    char *rest = after(line, word);
    return rest && g_ascii_isspace(*rest) && g_ascii_isdigit(*skip_blanks(rest)) ? rest : NULL;
}

/* Any other line is a comment, a banner or a scan's complaint. */
static bool read_line(Reader *reader, char *line, unsigned number, GError **error)
{
    char *rest;
    if (*line == '[')
        return read_port(reader, line, number, error);
    if ((rest = after_word(line, "switch")))
        return read_node(reader, rest, true, error);
    if ((rest = after_word(line, "ca")) || (rest = after_word(line, "hca")) ||
        (rest = after_word(line, "rt")))
        return read_node(reader, rest, false, error);
    if ((rest = after(line, "switchguid=")) || (rest = after(line, "caguid=")) ||
        (rest = after(line, "rtguid=")))
        reader->next.guid = g_ascii_strtoull(rest, NULL, 16);
    else if ((rest = after(line, "sysimgguid=")))
        reader->next.system_guid = g_ascii_strtoull(rest, NULL, 16);
    else if ((rest = after(line, "vendid=")))
        reader->next.vendor = g_ascii_strtoull(rest, NULL, 16) & 0xFFFFFF;
    else if ((rest = after(line, "devid=")))
        reader->next.device = g_ascii_strtoull(rest, NULL, 16) & 0xFFFF;
    return true;
}

static bool lay_cable(const Model *model, const Cable *cable, GError **error)
{
    const ModelNode *node = g_hash_table_lookup(model->by_name, cable->peer_name);
    if (!node || cable->peer_number > node->n_ports)
        return error_set(error, ERR_NOT_FOUND, "line %u: there is no port %u of %s", cable->line,
                         cable->peer_number, cable->peer_name);
    ModelPort *peer = &node->ports[cable->peer_number];
    if (peer->peer == cable->port)
        return true;
    if (peer == cable->port || peer->peer || cable->port->peer)
        return error_set(error, ERR_CONFLICT, "line %u: a port has two cables", cable->line);
    model_add_cable(cable->port, peer);
    peer->lanes = cable->port->lanes;
    peer->speed = cable->port->speed;
    return true;
}

bool model_read_topology(Model *model, const char *text, GError **error)
{
    g_autofree char *copy = g_strdup(text);
    g_autoptr(GArray) cables = g_array_new(false, false, sizeof(Cable));
    g_autoptr(GArray) lids = g_array_new(false, false, sizeof(SavedLid));
    Reader reader = {.model = model, .cables = cables, .lids = lids};
    Lines lines = {.rest = copy};
    for (char *line; (line = lines_next(&lines));) {
        if (!read_line(&reader, line, lines.number, error)) {
            g_prefix_error(error, "line %u: ", lines.number);
            return false;
        }
    }
    if (model->nodes->len == 0)
        return error_set(error, ERR_INVALID, "it lists no node");
    for (unsigned i = 0; i < cables->len; i++)
        if (!lay_cable(model, &g_array_index(cables, Cable, i), error))
            return false;

    model_start(model);
    for (unsigned i = 0; model->options.lids_from_file && i < lids->len; i++) {
        const SavedLid *saved = &g_array_index(lids, SavedLid, i);
        field_set(saved->port->info, IB_PORT_LID_F, saved->lid);
    }
    return true;
}

Model *model_load(Clock *clock, const char *path, const ModelOptions *options, GError **error)
{
    g_autofree char *text = file_read_text(path, LONGEST_FILE, error);
    if (!text)
        return NULL;
    g_autoptr(Model) model = model_new(clock, options);
    if (!model_read_topology(model, text, error)) {
        g_prefix_error(error, "%s: ", path);
        return NULL;
    }
    return g_steal_pointer(&model);
}
