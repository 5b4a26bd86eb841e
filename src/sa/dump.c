#include "sa/dump.h"

#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "fabric/dump_reader.h"
#include "sa/aliases.h"
#include "sa/groups.h"
#include "sa/services.h"
#include "sa/subscriptions.h"

/* OpenSM passes over a line that it does not know. */
#define VERSION_LINE "# tacet SA dump, version "
enum { VERSION = 1, MOST_PACKED_BYTES = 512 << 20 };

/* Where a line's values lie in its packed form: in its record, or after it. */
enum { MEMBER_STATE_AT = 16, PACKED_MEMBER_SIZE = 18 };
enum { SERVICE_TIMES_AT = SERVICE_RECORD_SIZE, SERVICE_SPONSOR_AT = SERVICE_TIMES_AT + 8 };
enum {
    INFO_AT = INFORM_RECORD_INFO_AT,
    TO_AT = INFORM_RECORD_SIZE,
    TO_LID = BYTES(TO_AT, 2),
    TO_PATH_BITS = BYTES(TO_AT + 2, 1),
    TO_QP = BYTES(TO_AT + 4, 4),
    TO_Q_KEY = BYTES(TO_AT + 8, 4),
    TO_PKEY_INDEX = BYTES(TO_AT + 12, 2),
    TO_SL = BYTES(TO_AT + 14, 1),
    TO_TRUSTED = BYTES(TO_AT + 15, 1),
    TO_GID_AT = TO_AT + 16,
};
enum { GUIDS_BLOCK = BYTES(10, 1), GUIDS_AT = 16, LONGEST_PACKED = SERVICE_SPONSOR_AT + 8 };

/* A value is a hexadecimal number of up to 8 bytes, two of those for 16, or a name in quotes. */
typedef struct {
    const char *label; /* with whatever comes before it on the line */
    uint8_t at, size;
} Value;

static const Value group_values[] = {
    {": mgid=", 0, 16},       {" port_gid=", 16, 16},   {" qkey=", 32, 4},
    {" mlid=", 36, 2},        {" mtu=", 38, 1},         {" tclass=", 39, 1},
    {" pkey=", 40, 2},        {" rate=", 42, 1},        {" pkt_life=", 43, 1},
    {" sl_flow_hop=", 44, 4}, {" scope_state=", 48, 1}, {" proxy_join=", 49, 1},
};
static const Value member_values[] = {
    {" port_gid=", 0, 16}, {" scope_state=", MEMBER_STATE_AT, 1}, {" proxy_join=", 17, 1}};
static const Value service_values[] = {
    {" id=", 0, 8},
    {" gid=", 8, 16},
    {" pkey=", 24, 2},
    {" lease=", 28, 4},
    {" key=", SERVICE_KEY_AT, 16},
    {" name=", SERVICE_NAME_AT, SERVICE_NAME_SIZE},
    {" data8=", 112, 16},
    {" data16=", 128, 16},
    {" data32=", 144, 16},
    {" data64=", 160, 16},
    {" modified_time=", SERVICE_TIMES_AT, 4},
    {" lease_period=", SERVICE_TIMES_AT + 4, 4},
    {" sponsor=", SERVICE_SPONSOR_AT, 8},
};
static const Value inform_values[] = {
    {" subscriber_gid=", 0, 16},          {" subscriber_enum=", 16, 2},
    {" InformInfo: gid=", INFO_AT, 16},   {" lid_range_begin=", INFO_AT + 16, 2},
    {" lid_range_end=", INFO_AT + 18, 2}, {" is_generic=", INFO_AT + 22, 1},
    {" subscribe=", INFO_AT + 23, 1},     {" trap_type=", INFO_AT + 24, 2},
    {" trap_num=", INFO_AT + 26, 2},      {" qpn_resp_time_val=", INFO_AT + 28, 4},
    {" node_type=", INFO_AT + 33, 3},     {" rep_addr: lid=", TO_AT, 2},
    {" path_bits=", TO_AT + 2, 1},        {" static_rate=", TO_AT + 3, 1},
    {" remote_qp=", TO_AT + 4, 4},        {" remote_qkey=", TO_AT + 8, 4},
    {" pkey_ix=", TO_AT + 12, 2},         {" sl=", TO_AT + 14, 1},
    {" trusted=", TO_AT + 15, 1},         {" grh_gid=", TO_GID_AT, 16},
};
static const Value guid_values[] = {
    {" base_guid=", 0, 8}, {" lid=", 8, 2},    {" block_num=", 10, 1}, {" guid0=", 16, 8},
    {" guid1=", 24, 8},    {" guid2=", 32, 8}, {" guid3=", 40, 8},     {" guid4=", 48, 8},
    {" guid5=", 56, 8},    {" guid6=", 64, 8}, {" guid7=", 72, 8},
};

typedef enum { LINE_GROUP, LINE_MEMBER, LINE_SERVICE, LINE_INFORM, LINE_GUIDS, N_LINES } LineKind;
#define VALUES(table) table, G_N_ELEMENTS(table)

/* A packed line is its kind in one byte, and then `size` bytes. */
static const struct {
    const char *heading;
    size_t size;
    const Value *values;
    size_t n_values;
    size_t n_ours; /* the last values, which OpenSM's dumps lack */
} kinds[N_LINES] = {
    {"MC Group", MEMBER_RECORD_SIZE, VALUES(group_values), 0},
    {"mcm_port:", PACKED_MEMBER_SIZE, VALUES(member_values), 0},
    {"Service Record:", LONGEST_PACKED, VALUES(service_values), 1},
    {"InformInfo Record:", TO_GID_AT + GID_SIZE, VALUES(inform_values), 2},
    {"GUIDInfo Record:", GUIDS_AT + SMP_DATA_SIZE, VALUES(guid_values), 0},
};

/* The first line after NULL, and NULL after the last. */
static const uint8_t *next_line(const SaDump *dump, const uint8_t *line)
{
    size_t at = line ? (size_t)(line - dump->data) + 1 + kinds[*line].size : 0;
    return at < dump->len ? dump->data + at : NULL;
}

/* Zeroed, and valid until the next is added. */
static uint8_t *add_line(SaDump *dump, LineKind kind)
{
    size_t at = dump->len;
    g_byte_array_set_size(dump, (guint)(at + 1 + kinds[kind].size));
    dump->data[at] = (uint8_t)kind;
    return memset(dump->data + at + 1, 0, kinds[kind].size);
}

static void take_aliases(SaDump *dump, const Registry *registry, const AliasTable *table)
{
    static const Guid none[GUIDS_A_BLOCK];
    for (unsigned block = 0; block < table->n_blocks; block++) {
        if (memcmp(&table->guids[(size_t)block * GUIDS_A_BLOCK], none, sizeof none) == 0)
            continue;
        uint8_t *line = add_line(dump, LINE_GUIDS);
        put(line, GUID_AT(0), table->port);
        put(line, GUIDS_BLOCK, block);
        aliases_describe(registry->aliases, table->port, block, line + GUIDS_AT);
    }
}

static void take_group(SaDump *dump, uint64_t prefix, const Group *group)
{
    memcpy(add_line(dump, LINE_GROUP), group->record, MEMBER_RECORD_SIZE);
    for_each_in_tree (const Member, member, group->members) {
        uint8_t *line = add_line(dump, LINE_MEMBER);
        gid_put(line, prefix, member->guid);
        line[MEMBER_STATE_AT] =
            (uint8_t)(get8(group->record, MEMBER_SCOPE) << 4 | member->join_state);
        line[MEMBER_STATE_AT + 1] = member->by_proxy;
    }
}

static void take_subscription(SaDump *dump, const Subscription *subscription)
{
    const MadAddress *to = &subscription->address;
    uint8_t *line = memcpy(add_line(dump, LINE_INFORM), subscription->record, INFORM_RECORD_SIZE);
    put(line, TO_LID, to->lid);
    put(line, TO_PATH_BITS, to->path_bits);
    put(line, TO_QP, to->qp);
    put(line, TO_Q_KEY, SA_Q_KEY);
    put(line, TO_PKEY_INDEX, to->pkey_index);
    put(line, TO_SL, to->sl);
    put(line, TO_TRUSTED, subscription->is_trusted);
    if (to->has_grh)
        memcpy(line + TO_GID_AT, to->gid, GID_SIZE);
}

static void take_service(SaDump *dump, const Advert *advert)
{
    uint8_t *line = add_line(dump, LINE_SERVICE);
    advert_describe(advert, line);
    if (timer_is_running(&advert->lease))
        put(line, BYTES(SERVICE_TIMES_AT, 4), (uint64_t)(g_get_real_time() / G_USEC_PER_SEC));
    put(line, BYTES(SERVICE_TIMES_AT + 4, 4), get32(line, SERVICE_LEASE));
    put(line, BYTES(SERVICE_SPONSOR_AT, 8), advert->sponsor);
}

SaDump *sa_dump_take(const Registry *registry)
{
    SaDump *dump = g_byte_array_new();
    for_each_in_tree (const AliasTable, table, aliases_all(registry->aliases))
        take_aliases(dump, registry, table);
    for_each_in_tree (const Group, group, groups_all(registry->groups))
        take_group(dump, registry->settings.subnet_prefix, group);
    for_each_in_tree (const Subscription, subscription, subscriptions_all(registry->subscriptions))
        take_subscription(dump, subscription);
    for_each_in_tree (const Advert, advert, services_all(registry->services))
        take_service(dump, advert);
    return dump;
}

static void apply_member(Registry *registry, const uint8_t *group, const uint8_t *line)
{
    uint8_t record[MEMBER_RECORD_SIZE];
    memcpy(record, group, sizeof record);
    gid_put(record + MEMBER_PORT_GID_AT, 0, line ? get64(line, GID_GUID) : GUID_NONE);
    put(record, MEMBER_JOIN_STATE, line ? line[MEMBER_STATE_AT] : 0);
    put(record, MEMBER_PROXY, line && line[MEMBER_STATE_AT + 1]);
    groups_restore(registry->groups, record);
}

static void apply_service(Registry *registry, const uint8_t *line)
{
    uint8_t record[SERVICE_RECORD_SIZE];
    memcpy(record, line, sizeof record);
    put(record, SERVICE_LEASE, get32(line, BYTES(SERVICE_TIMES_AT + 4, 4)));
    Guid sponsor = get64(line, BYTES(SERVICE_SPONSOR_AT, 8));
    services_put(registry->services, record,
                 sponsor ? sponsor : get64(record + SERVICE_GID_AT, GID_GUID));
}

static void apply_subscription(Registry *registry, const uint8_t *line)
{
    MadAddress to = {.lid = get16(line, TO_LID),
                     .path_bits = get8(line, TO_PATH_BITS),
                     .pkey_index = get16(line, TO_PKEY_INDEX),
                     .sl = get8(line, TO_SL),
                     .has_grh = !gid_is_zero(line + TO_GID_AT),
                     .hop_limit = 1};
    memcpy(to.gid, line + TO_GID_AT, GID_SIZE);
    subscriptions_add(registry->subscriptions, line, to, get8(line, TO_TRUSTED));
}

static void apply_aliases(Registry *registry, const uint8_t *line)
{
    for (unsigned i = 0; i < GUIDS_A_BLOCK; i++)
        aliases_set(registry->aliases, get64(line, GUID_AT(0)),
                    get8(line, GUIDS_BLOCK) * GUIDS_A_BLOCK + i,
                    get64(line + GUIDS_AT, GUID_AT(i)));
}

void sa_dump_apply(const SaDump *dump, Registry *registry)
{
    g_assert(!registry->context);
    registry_clear(registry);
    const uint8_t *group = NULL;
    for (const uint8_t *line = NULL; (line = next_line(dump, line));) {
        if (*line == LINE_GROUP)
            apply_member(registry, group = line + 1, NULL);
        else if (*line == LINE_MEMBER && group)
            apply_member(registry, group, line + 1);
        else if (*line == LINE_SERVICE)
            apply_service(registry, line + 1);
        else if (*line == LINE_INFORM)
            apply_subscription(registry, line + 1);
        else if (*line == LINE_GUIDS)
            apply_aliases(registry, line + 1);
    }
}

static char *format_hex(char *out, const uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        *out++ = "0123456789abcdef"[bytes[i] >> 4];
        *out++ = "0123456789abcdef"[bytes[i] & 0xF];
    }
    return out;
}

/* A host chooses the name, so whatever could end it or the line is written as \xNN. */
static char *format_name(char *out, const uint8_t *name)
{
    size_t length = SERVICE_NAME_SIZE;
    while (length && !name[length - 1])
        length--;
    *out++ = '\'';
    for (const uint8_t *byte = name; byte < name + length; byte++) {
        if (g_ascii_isprint(*byte) && *byte != '\'' && *byte != '\\')
            *out++ = (char)*byte;
        else
            out = format_hex(stpcpy(out, "\\x"), byte, 1);
    }
    return stpcpy(out, "'");
}

static char *format_line(char *out, LineKind kind, const uint8_t *line)
{
    out = stpcpy(out, kinds[kind].heading);
    if (kind == LINE_GROUP)
        out =
            stpcpy(format_hex(stpcpy(out, " 0x"), line + field_first_bit(MEMBER_MLID) / 8, 2), " ");
    for (size_t i = 0; i < kinds[kind].n_values; i++) {
        const Value *value = &kinds[kind].values[i];
        out = stpcpy(out, value->label);
        if (value->size == SERVICE_NAME_SIZE)
            out = format_name(out, line + value->at);
        else
            out = format_hex(stpcpy(out, "0x"), line + value->at, MIN(value->size, 8));
        if (value->size == GID_SIZE)
            out = format_hex(stpcpy(out, ":0x"), line + value->at + 8, 8);
    }
    return stpcpy(out, "\n\n");
}

GString *sa_dump_format(const SaDump *dump)
{
    GString *text = g_string_sized_new(6 * (size_t)dump->len);
    g_string_printf(text, VERSION_LINE "%d\n", VERSION);
    for (const uint8_t *line = NULL; (line = next_line(dump, line));) {
        char buffer[1024];
        g_string_append_len(text, buffer, format_line(buffer, *line, line + 1) - buffer);
    }
    return text;
}

/* Whatever the case and the spacing. NULL if the text does not go on so. */
static const char *skip_words(const char *text, const char *words)
{
    for (; *words; words++) {
        while (g_ascii_isspace(*text))
            text++;
        if (*words != ' ' && g_ascii_tolower(*text++) != g_ascii_tolower(*words))
            return NULL;
    }
    return text;
}

static const char *parse_number(const char *text, uint8_t *bytes, unsigned size)
{
    text = skip_words(text, "0x");
    size_t n_digits = text ? strspn(text, "0123456789abcdefABCDEF") : 0;
    uint64_t number = n_digits ? g_ascii_strtoull(text, NULL, 16) : 0;
    if (!n_digits || n_digits > 16 || number > field_mask(BYTES(0, size)))
        return NULL;
    put(bytes, BYTES(0, size), number);
    return text + n_digits;
}

/* OpenSM escapes nothing, so the name ends with the line's last quote. */
static const char *parse_name(const char *text, uint8_t *name)
{
    text = skip_words(text, "'");
    const char *end = text ? strrchr(text, '\'') : NULL;
    for (size_t length = 0; end && text < end && length < SERVICE_NAME_SIZE; length++) {
        bool is_escaped = text[0] == '\\' && text[1] == 'x' && g_ascii_isxdigit(text[2]) &&
                          g_ascii_isxdigit(text[3]);
        name[length] = (uint8_t)(is_escaped ? g_ascii_xdigit_value(text[2]) << 4 |
                                                  g_ascii_xdigit_value(text[3])
                                            : *text);
        text += is_escaped ? 4 : 1;
    }
    return end; /* one that fills its field runs on, in OpenSM's dumps */
}

static const char *parse_value(const char *text, const Value *value, uint8_t *line)
{
    if (value->size == SERVICE_NAME_SIZE)
        return (text = parse_name(text, line + value->at)) ? text + 1 : NULL;
    text = parse_number(text, line + value->at, MIN(value->size, 8));
    if (text && value->size == GID_SIZE && (text = skip_words(text, ":")))
        return parse_number(text, line + value->at + 8, 8);
    return text;
}

static bool parse_values(const char *text, LineKind kind, uint8_t *line, GError **error)
{
    if (kind == LINE_GROUP) /* past the MLID, which comes again, and any "(well known)" */
        text += strcspn(text, ":");
    for (size_t i = 0; i < kinds[kind].n_values; i++) {
        const Value *value = &kinds[kind].values[i];
        const char *rest = skip_words(text, value->label);
        if (!rest && i + kinds[kind].n_ours >= kinds[kind].n_values)
            break;
        if (!rest || !(text = parse_value(rest, value, line)))
            return error_set(error, ERR_INVALID, "expected %s and a value of %u bytes",
                             strrchr(value->label, ' ') + 1, value->size);
    }
    if (kind == LINE_GROUP &&
        (line[MEMBER_MGID_AT] != GID_MULTICAST_BYTE ||
         get16(line, MEMBER_MLID) - (size_t)LID_FIRST_MULTICAST >= MOST_TREES))
        return error_set(error, ERR_INVALID, "the MGID or the MLID is not a multicast one");
    if (kind == LINE_GUIDS && get8(line, GUIDS_BLOCK) >= MOST_GUID_BLOCKS)
        return error_set(error, ERR_INVALID, "no port has more than %d blocks", MOST_GUID_BLOCKS);
    return true;
}

typedef struct {
    SaDump *dump;
    bool has_group;
} Parser;

static bool parse_line(void *data, const char *text, GError **error)
{
    Parser *parser = data;
    const char *version = skip_words(text, VERSION_LINE);
    if (version && g_ascii_strtoull(version, NULL, 10) > VERSION)
        return error_set(error, ERR_INVALID, "a later release of tacet wrote this");
    if (parser->dump->len > MOST_PACKED_BYTES)
        return error_set(error, ERR_LIMIT, "more records than the administrator's limits allow");
    for (LineKind kind = 0; kind < N_LINES; kind++) {
        const char *rest = skip_words(text, kinds[kind].heading);
        if (rest && kind == LINE_MEMBER && !parser->has_group)
            return error_set(error, ERR_INVALID, "a member comes before any \"MC Group\"");
        parser->has_group |= rest && kind == LINE_GROUP;
        if (rest)
            return parse_values(rest, kind, add_line(parser->dump, kind), error);
    }
    return !*text || *text == '#' ||
           error_set(error, ERR_INVALID,
                     "expected \"MC Group\", \"mcm_port:\", or a Service, InformInfo or GUIDInfo "
                     "Record, as in opensm-sa.dump");
}

SaDump *sa_dump_read(const char *path, GError **error)
{
    g_autoptr(GByteArray) dump = g_byte_array_new();
    return dump_read_lines(path, parse_line, &(Parser){dump, false}, error) ? g_steal_pointer(&dump)
                                                                            : NULL;
}

GString *registry_dump(const Registry *registry)
{
    g_autoptr(GByteArray) dump = sa_dump_take(registry);
    return sa_dump_format(dump);
}

bool registry_load(Registry *registry, const char *text, GError **error)
{
    g_autofree char *copy = g_strdup(text);
    g_autoptr(GByteArray) dump = g_byte_array_new();
    Parser parser = {dump, false};
    Lines lines = {.rest = copy};
    for (const char *line; (line = lines_next(&lines));) {
        if (!parse_line(&parser, line, error)) {
            g_prefix_error(error, "line %u: ", lines.number);
            return false;
        }
    }
    sa_dump_apply(dump, registry);
    return true;
}
