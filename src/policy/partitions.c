#include "policy/partitions.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "policy/words.h"
#include "wire/sa.h"

#define WITHOUT_A_FILE "Default=0x7fff, ipoib : ALL=full;\n"
#define BEFORE_EVERY_FILE "Default=0x7fff : ALL=limited;\n"

enum { IPOIB_QKEY = 0x0B1B, LONGEST_NAME = 128 };

typedef struct {
    PolicyGroup group;
    uint16_t scopes; /* a mask */
} GroupSettings;

typedef struct {
    enum { BEFORE_NAME, IN_FLAGS, IN_MEMBERS } place;
    char *name;
    uint16_t pkey; /* 0 until one is chosen */
    unsigned line;
    bool is_ipoib, at_index_0;
    Membership membership;
    GroupSettings settings;
} Statement;

typedef struct {
    Partitions *out;
    const char *path;
    GPtrArray *warnings;
    unsigned line, n_mentions, n_statements;
    uint16_t last_chosen_key;
    GHashTable *keys_by_name, *mgids;
    GArray *chosen_keys;
    Statement statement;
} Parser;

/* A keyword may be cut short, and the first that fits is meant. */
static int keyword_index(const char *word, const char *const *keywords)
{
    for (int i = 0; *word && keywords[i]; i++)
        if (g_ascii_strncasecmp(word, keywords[i], strlen(word)) == 0)
            return i;
    return -1;
}

static bool parse_membership(Parser *parser, const char *word, Membership *membership,
                             GError **error)
{
    static const char *const words[] = {"limited", "full", "both", NULL};
    int index = word ? keyword_index(word, words) : -1;
    if (index < 0)
        return word_refuse(error, word ? word : "", "is not full, limited or both");
    *membership = (Membership)(MEMBER_LIMITED + index);
    if (*membership != MEMBER_LIMITED && !g_str_has_prefix(words[index], word))
        word_warn(parser->warnings, parser->path, parser->line,
                  "%s is taken as %s, though OpenSM would take it as limited", word, words[index]);
    return true;
}

static const char *const flags[] = {"mtu",       "rate",  "scope",     "Q_Key", "TClass", "sl",
                                    "FlowLabel", "ipoib", "defmember", "indx0", NULL};
enum { MTU, RATE, SCOPE, QKEY, TCLASS, SL, FLOW_LABEL, IPOIB, DEFMEMBER, INDEX_0 };

static bool parse_word32(const char *word, const char *what, uint32_t max, uint32_t *field,
                         GError **error)
{
    uint64_t number = 0;
    bool is_good = word_number(word, what, 0, max, &number, error);
    *field = (uint32_t)number;
    return is_good;
}

static bool set_group_flag(GroupSettings *settings, int flag, const char *value, GError **error)
{
    PolicyGroup *group = &settings->group;
    switch (flag) {
    case MTU:
        return word_mtu(value, &group->mtu, error);
    case RATE:
        return word_rate(value, &group->rate, error);
    case QKEY:
        return parse_word32(value, "a Q_Key", UINT32_MAX, &group->qkey, error);
    case TCLASS:
        return word_byte(value, "a TClass", 0, UINT8_MAX, &group->traffic_class, error);
    case SL:
        return word_byte(value, "a service level", 0, 15, &group->sl, error);
    case FLOW_LABEL:
        return parse_word32(value, "a FlowLabel", 0xFFFFF, &group->flow_label, error);
    default:
        if (!word_byte(value, "a scope", 1, 15, &group->scope, error))
            return false;
        settings->scopes |= (uint16_t)(1U << group->scope);
        return true;
    }
}

/* With settings, only a group's flags are allowed, and they go there. */
static bool parse_flag(Parser *parser, const char *name, const char *value, GroupSettings *settings,
                       GError **error)
{
    Statement *statement = &parser->statement;
    int flag = g_ascii_strcasecmp(name, "qkey") == 0 ? QKEY : keyword_index(name, flags);
    if (flag < 0 || (settings && flag >= IPOIB))
        return word_refuse(error, name,
                           "is not a flag; the flags are %smtu, rate, sl, scope, Q_Key, TClass and "
                           "FlowLabel",
                           settings ? "" : "ipoib, indx0, defmember, ");
    if (flag < IPOIB)
        return set_group_flag(settings ? settings : &statement->settings, flag, value, error);
    if (flag == DEFMEMBER)
        return parse_membership(parser, value, &statement->membership, error);
    *(flag == IPOIB ? &statement->is_ipoib : &statement->at_index_0) = true;
    return !value || word_refuse(error, name, "takes no value");
}

/* The next NAME or NAME=VALUE of a list that commas or blanks divide; NULL at its end. */
static char *next_item(char **rest, char **value)
{
    char *name = *rest + strspn(*rest, ", \t"), *end = name + strcspn(name, ", \t=");
    char *after = end + strspn(end, " \t");
    *value = NULL;
    if (!*name)
        return NULL;
    if (*after == '=') {
        *value = after + 1 + strspn(after + 1, " \t");
        *end = 0;
        end = *value + strcspn(*value, ", \t");
    }
    *rest = end + (*end != 0);
    *end = 0;
    return name;
}

static bool parse_flags(Parser *parser, char *rest, GroupSettings *settings, GError **error)
{
    for (char *name, *value; (name = next_item(&rest, &value));)
        if (!parse_flag(parser, name, value, settings, error))
            return false;
    return true;
}

static bool add_groups(Parser *parser, GroupSettings settings, GError **error)
{
    GArray *groups = parser->out->groups;
    PolicyGroup *group = &settings.group;
    unsigned scopes = settings.scopes ? settings.scopes : 1U << SCOPE_LINK_LOCAL;
    group->pkey = parser->statement.pkey | PKEY_FULL_MEMBER;
    for (group->scope = 1; group->scope < 16; group->scope++) {
        put(group->mgid, MGID_SCOPE, group->scope);
        if (scopes >> group->scope & 1 &&
            g_hash_table_add(parser->mgids, g_bytes_new(group->mgid, sizeof group->mgid)))
            g_array_append_val(groups, *group);
    }
    return groups->len <= MAX_POLICY_GROUPS ||
           error_set(error, ERR_LIMIT, "more than %d multicast groups", MAX_POLICY_GROUPS);
}

static bool add_ip_groups(Parser *parser, GroupSettings settings, GError **error)
{
    put(settings.group.mgid, MGID_PKEY, parser->statement.pkey | PKEY_FULL_MEMBER);
    if (!settings.group.qkey)
        settings.group.qkey = IPOIB_QKEY;
    return add_groups(parser, settings, error);
}

static const uint8_t broadcast_mgid[16] = {0xFF, 0x12,        0x40, 0x1B, 0xFF,
                                           0xFF, [12] = 0xFF, 0xFF, 0xFF, 0xFF};

static bool parse_group(Parser *parser, const char *mgid, char *rest, GError **error)
{
    const Statement *statement = &parser->statement;
    GroupSettings settings = statement->settings;
    PolicyGroup *group = &settings.group;
    group->traffic_class = 0;
    if (!mgid || inet_pton(AF_INET6, mgid, group->mgid) != 1 || group->mgid[0] != 0xFF)
        return word_refuse(error, mgid ? mgid : "", "is not a multicast GID, such as ff12:401b::1");
    if (!parse_flags(parser, rest, &settings, error))
        return false;
    if (!mgid_is_for_ip(group->mgid))
        return add_groups(parser, settings, error);

    unsigned pkey = get16(group->mgid, MGID_PKEY);
    bool has_own_key = !pkey || (pkey & PKEY_BASE) == statement->pkey ||
                       memcmp(group->mgid, broadcast_mgid, sizeof broadcast_mgid) == 0;
    if (has_own_key && group->mtu == statement->settings.group.mtu &&
        group->rate == statement->settings.group.rate)
        return add_ip_groups(parser, settings, error);
    word_warn(parser->warnings, parser->path, parser->line,
              "the IP group %s is left out, as its %s differs from the partition's", mgid,
              has_own_key ? "mtu or rate" : "P_Key");
    return true;
}

static bool parse_member(Parser *parser, const char *name, const char *value, GError **error)
{
    static const char *const words[] = {"NONE",        "ALL",  "ALL_CAS",  "ALL_SWITCHES",
                                        "ALL_ROUTERS", "SELF", "ALL_VCAS", NULL};
    static const uint8_t kinds[] = {
        0, PORTS_ALL, PORTS_ADAPTERS, PORTS_SWITCHES, PORTS_ROUTERS, PORTS_SELF, 0};
    const Statement *statement = &parser->statement;
    Mention mention = {.order = parser->n_mentions++, .pkey = statement->pkey};
    Membership membership = statement->membership;
    int index = keyword_index(name, words);
    if (index < 0 && !word_number(name, "", 1, UINT64_MAX, &mention.guid, NULL))
        return word_refuse(error, name,
                           "is not a port GUID, ALL, ALL_CAS, ALL_SWITCHES, ALL_ROUTERS or SELF%s",
                           statement->line < parser->line ? "; is a \";\" missing above?" : "");
    if (value && *value && !parse_membership(parser, value, &membership, error))
        return false;
    mention.kinds = index < 0 ? 0 : kinds[index];
    mention.membership = membership & MEMBER_BOTH;
    mention.at_index_0 = statement->at_index_0;
    if (mention.guid || mention.kinds)
        g_array_append_val(mention.guid ? parser->out->by_guid : parser->out->wildcards, mention);
    if (parser->out->wildcards->len > MAX_WILDCARDS)
        return error_set(error, ERR_LIMIT, "more than %d uses of ALL and its like", MAX_WILDCARDS);
    return parser->n_mentions <= MAX_PARTITION_MEMBERS ||
           error_set(error, ERR_LIMIT, "more than %d members", MAX_PARTITION_MEMBERS);
}

static bool parse_members(Parser *parser, char *rest, GError **error)
{
    for (char *name, *value; (name = next_item(&rest, &value));) {
        if (g_ascii_strcasecmp(name, "mgid") == 0)
            return parse_group(parser, value, rest, error);
        if (!parse_member(parser, name, value, error))
            return false;
    }
    return true;
}

static bool parse_name(Parser *parser, char *text, GError **error)
{
    char *name = word_cut(&text, "="), *key = text ? g_strstrip(text) : NULL;
    if (!key && g_ascii_isdigit(*name)) {
        key = name;
        name = "";
    }
    uint64_t pkey = 0;
    if (key && !word_number(key, "a P_Key", 0, UINT16_MAX, &pkey, error))
        return false;
    parser->statement = (Statement){
        IN_FLAGS,
        text_printable(name, LONGEST_NAME),
        (uint16_t)(pkey & PKEY_BASE),
        parser->line,
        .membership = MEMBER_LIMITED,
        .settings.group = {.mtu = MTU_CODE_2048, .rate = RATE_CODE_10_GBPS},
    };
    return true;
}

/* A statement without a key continues the partition of its name, or takes the lowest free key. */
static bool choose_key(Parser *parser, GError **error)
{
    Statement *statement = &parser->statement;
    statement->pkey =
        (uint16_t)GPOINTER_TO_UINT(g_hash_table_lookup(parser->keys_by_name, statement->name));
    if (statement->pkey)
        return true;
    while (++parser->last_chosen_key < PKEY_BASE &&
           partitions_find(parser->out, parser->last_chosen_key))
        continue;
    statement->pkey = parser->last_chosen_key;
    g_array_index(parser->chosen_keys, bool, statement->pkey) = true;
    word_warn(parser->warnings, parser->path, parser->line,
              "\"%s\" gets P_Key 0x%04x, which changes if the statements above it do; write the "
              "key in",
              statement->name, statement->pkey);
    return statement->pkey < PKEY_BASE || error_set(error, ERR_LIMIT, "no P_Key is left");
}

static void add_partition(Parser *parser)
{
    const Statement *statement = &parser->statement;
    Partition partition = {*statement->name ? g_strdup(statement->name)
                                            : g_strdup_printf("%04x", statement->pkey),
                           .pkey = statement->pkey};
    g_array_append_val(parser->out->list, partition);
    parser->out->place[partition.pkey] = (uint16_t)parser->out->list->len;
    if (!g_hash_table_contains(parser->keys_by_name, partition.name))
        g_hash_table_insert(parser->keys_by_name, partition.name, GUINT_TO_POINTER(partition.pkey));
}

static bool end_header(Parser *parser, GError **error)
{
    Statement *statement = &parser->statement;
    if (!statement->pkey && !choose_key(parser, error))
        return false;
    Partition *known = partitions_find(parser->out, statement->pkey);
    if (!known)
        add_partition(parser);
    else if (g_array_index(parser->chosen_keys, bool, statement->pkey) && *statement->name &&
             strcmp(known->name, statement->name) != 0)
        return word_refuse(error, known->name,
                           "has no key of its own and was given 0x%04x, so it would be merged "
                           "with this partition; write a key in",
                           known->pkey);
    partitions_find(parser->out, statement->pkey)->sl = statement->settings.group.sl;
    statement->place = IN_MEMBERS;
    parser->n_statements++;

    GroupSettings broadcast = statement->settings;
    memcpy(broadcast.group.mgid, broadcast_mgid, sizeof broadcast_mgid);
    return !statement->is_ipoib || add_ip_groups(parser, broadcast, error);
}

/* text is what one line holds of one statement. */
static bool parse_piece(Parser *parser, char *text, GError **error)
{
    Statement *statement = &parser->statement;
    if (statement->place == IN_MEMBERS)
        return parse_members(parser, text, error);
    if (!*text)
        return true;
    char *header = word_cut(&text, ":");
    if (statement->place == BEFORE_NAME && !parse_name(parser, word_cut(&header, ","), error))
        return false;
    if (header && !parse_flags(parser, header, NULL, error))
        return false;
    return !text || (end_header(parser, error) && parse_members(parser, text, error));
}

static bool end_statement(Parser *parser, GError **error)
{
    if (parser->statement.place == IN_FLAGS)
        return word_refuse(error, parser->statement.name,
                           "needs a \":\" between its flags and its members");
    g_free(parser->statement.name);
    parser->statement = (Statement){BEFORE_NAME};
    return true;
}

static bool parse_line(Parser *parser, char *line, GError **error)
{
    for (char *rest = word_cut(&line, "#"); rest;)
        if (!parse_piece(parser, word_cut(&rest, ";"), error) ||
            (rest && !end_statement(parser, error)))
            return false;
    return true;
}

/* OpenSM does without the last ";". But a file that stops in mid-line may be half written. */
static bool end_text(Parser *parser, const char *text, GError **error)
{
    if (parser->statement.place == IN_MEMBERS && !g_str_has_suffix(text, "\n"))
        return error_set(error, ERR_INVALID,
                         "the last statement has no \";\", so the file may have been cut short");
    if (parser->statement.place == IN_MEMBERS)
        word_warn(parser->warnings, parser->path, parser->line, "the last statement has no \";\"");
    return end_statement(parser, error);
}

static bool parse_text(Parser *parser, const char *text, GError **error)
{
    g_autofree char *copy = g_strdup(text);
    Lines lines = {.rest = copy};
    bool is_good = true;
    for (char *line; is_good && (line = lines_next(&lines));) {
        parser->line = lines.number;
        is_good = parse_line(parser, line, error);
    }
    if (is_good && end_text(parser, text, error))
        return true;
    g_prefix_error(error, "%s:%u: ", parser->path, parser->line);
    return false;
}

static int compare_mentions(const void *a, const void *b)
{
    Guid first = ((const Mention *)a)->guid, second = ((const Mention *)b)->guid;
    return (first > second) - (first < second);
}

static void clear_partition(void *data)
{
    g_free(((Partition *)data)->name);
}

Partitions *partitions_parse(const char *text, const char *path, GPtrArray *warnings,
                             GError **error)
{
    g_autoptr(Partitions) out = g_new0(Partitions, 1);
    out->list = g_array_new(FALSE, FALSE, sizeof(Partition));
    g_array_set_clear_func(out->list, clear_partition);
    out->by_guid = g_array_new(FALSE, FALSE, sizeof(Mention));
    out->wildcards = g_array_new(FALSE, FALSE, sizeof(Mention));
    out->groups = g_array_new(FALSE, FALSE, sizeof(PolicyGroup));

    g_autoptr(GHashTable) keys_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) mgids =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    g_autoptr(GArray) chosen_keys =
        g_array_set_size(g_array_new(FALSE, TRUE, sizeof(bool)), PKEY_BASE + 1);
    Parser parser = {out, path, warnings, .keys_by_name = keys_by_name, mgids, chosen_keys};
    if (!parse_text(&parser, BEFORE_EVERY_FILE, error) || !parse_text(&parser, text, error)) {
        g_free(parser.statement.name);
        return NULL;
    }
    out->is_blank = parser.n_statements == 1;
    if (out->is_blank) {
        g_array_set_size(out->wildcards, 0);
        parse_text(&parser, WITHOUT_A_FILE, NULL);
    }
    g_array_sort(out->by_guid, compare_mentions); /* which is stable */
    return g_steal_pointer(&out);
}

void partitions_free(Partitions *partitions)
{
    g_array_unref(partitions->list);
    g_array_unref(partitions->by_guid);
    g_array_unref(partitions->wildcards);
    g_array_unref(partitions->groups);
    g_free(partitions);
}

bool partitions_are_open(const Partitions *partitions)
{
    unsigned full = 0;
    for (size_t i = 0; i < partitions->wildcards->len; i++) {
        const Mention *mention = &g_array_index(partitions->wildcards, Mention, i);
        full = mention->membership & MEMBER_FULL ? full | mention->kinds : full & ~mention->kinds;
    }
    return partitions->list->len == 1 && !partitions->by_guid->len &&
           (full & PORTS_ALL) == PORTS_ALL;
}
