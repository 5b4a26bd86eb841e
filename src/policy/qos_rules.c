#include "policy/qos_rules.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "policy/words.h"

/* Service IDs: a protocol's base, plus a port. */
enum { SDP_BASE = 0x10000, TCP_BASE = 0x1060000, RDS_PORT = 0x48CA, ISER_PORT = 0x0CBC };

typedef enum {
    TOP,
    PORT_GROUPS,
    PORT_GROUP,
    LEVELS,
    LEVEL,
    RULES,
    RULE,
    ULPS,
    SETUP,
    VLARB_TABLES,
    VLARB_SCOPE,
    SL2VL_TABLES,
    SL2VL_SCOPE,
} Block;

static const char *const block_names[] = {
    "the file",        "port-groups",    "port-group",  "qos-levels", "qos-level",
    "qos-match-rules", "qos-match-rule", "qos-ulps",    "qos-setup",  "vlarb-tables",
    "vlarb-scope",     "sl2vl-tables",   "sl2vl-scope", NULL};

static const Block parents[] = {[PORT_GROUP] = PORT_GROUPS,
                                [LEVEL] = LEVELS,
                                [RULE] = RULES,
                                [VLARB_TABLES] = SETUP,
                                [VLARB_SCOPE] = VLARB_TABLES,
                                [SL2VL_TABLES] = SETUP,
                                [SL2VL_SCOPE] = SL2VL_TABLES};

typedef struct {
    QosRules *out;
    const char *path;
    GPtrArray *warnings;
    unsigned line, n_match_rules;
    Block block;
    void *item; /* what the block describes */
} Parser;

static int compare_ranges(const void *a, const void *b)
{
    uint64_t first = ((const Range *)a)->first, second = ((const Range *)b)->first;
    return (first > second) - (first < second);
}

static void tidy_ranges(GArray *ranges)
{
    if (!ranges)
        return;
    g_array_sort(ranges, compare_ranges);
    Range *kept = &g_array_index(ranges, Range, 0);
    for (const Range *next = kept + 1; next < &g_array_index(ranges, Range, ranges->len); next++) {
        if (next->first > kept->last)
            *++kept = *next;
        kept->last = MAX(kept->last, next->last);
    }
    g_array_set_size(ranges, (guint)(kept - &g_array_index(ranges, Range, 0) + 1));
}

bool ranges_hold(const GArray *ranges, uint64_t number)
{
    for (size_t low = 0, high = ranges->len; low < high;) {
        size_t middle = (low + high) / 2;
        const Range *range = &g_array_index(ranges, Range, middle);
        if (number < range->first)
            high = middle;
        else if (number > range->last)
            low = middle + 1;
        else
            return true;
    }
    return false;
}

static void add_range(GArray **ranges, uint64_t first, uint64_t last)
{
    if (!*ranges)
        *ranges = g_array_new(FALSE, FALSE, sizeof(Range));
    g_array_append_val(*ranges, ((Range){MIN(first, last), MAX(first, last)}));
}

/* What numbers are called, how far they run, and how they are stored. */
typedef struct {
    const char *what;
    uint64_t max, mask, base;
} Numbers;

static const Numbers guids = {"a port GUID", UINT64_MAX, UINT64_MAX, 0};
static const Numbers pkeys = {"a P_Key", UINT16_MAX, PKEY_BASE, 0};
static const Numbers services = {"a service ID", UINT64_MAX, UINT64_MAX, 0};
static const Numbers classes = {"a QoS class", 0xFFF, 0xFFF, 0};
static const Numbers path_bits = {"path bits", UINT8_MAX, UINT8_MAX, 0};
static const Numbers sdp_ports = {"a port number", UINT16_MAX, UINT16_MAX, SDP_BASE};
static const Numbers tcp_ports = {"a port number", UINT16_MAX, UINT16_MAX, TCP_BASE};

static bool parse_ranges(char *list, const Numbers *numbers, GArray **ranges, GError **error)
{
    while (list) {
        char *upper = word_cut(&list, ","), *lower = word_cut(&upper, "-");
        uint64_t first = 0, last = 0;
        if (!word_number(lower, numbers->what, 0, numbers->max, &first, error) ||
            !word_number(upper ? g_strstrip(upper) : lower, numbers->what, 0, numbers->max, &last,
                         error))
            return false;
        add_range(ranges, numbers->base + (first & numbers->mask),
                  numbers->base + (last & numbers->mask));
    }
    return true;
}

/* The first of the characters that stands outside quotes, or the text's end. */
static char *find_unquoted(char *text, char wanted)
{
    for (bool is_quoted = false; *text && (is_quoted || *text != wanted); text++)
        is_quoted ^= *text == '"';
    return text;
}

/* The next of a list's names, less its quotes. The caller frees it. */
static char *cut_name(char **list)
{
    char *name = *list, *end = find_unquoted(name, ',');
    *list = *end ? end + 1 : NULL;
    *end = 0;
    size_t length = strlen(g_strstrip(name));
    bool is_quoted = length > 1 && name[0] == '"' && name[length - 1] == '"';
    return text_printable(name + is_quoted, (gssize)length - 2 * is_quoted);
}

static bool parse_name(char *value, char **name, GError **error)
{
    if (*name)
        return word_refuse(error, *name, "was named here already");
    *name = cut_name(&value);
    return (**name && !value) || error_set(error, ERR_INVALID, "expected one name");
}

static bool parse_names(char *list, GPtrArray **names)
{
    if (!*names)
        *names = g_ptr_array_new_with_free_func(g_free);
    while (list)
        g_ptr_array_add(*names, cut_name(&list));
    return true;
}

static bool parse_port_names(char *list, PortGroup *group, GError **error)
{
    if (!group->port_names)
        group->port_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    while (list) {
        g_autofree char *name = cut_name(&list);
        char *slash = strrchr(name, '/');
        uint8_t number = 0;
        if (!slash || g_ascii_toupper(slash[1]) != 'P' ||
            !word_byte(slash + 2, "", 0, MAX_PORT_NUMBER, &number, NULL))
            return word_refuse(error, name, "is not a port's name, such as \"node01 HCA-1/P1\"");
        *slash = 0;
        g_hash_table_add(group->port_names, g_strdup_printf("%s/P%u", name, number));
    }
    return true;
}

static bool parse_kinds(char *list, uint8_t *kinds, GError **error)
{
    static const char *const words[] = {"CA", "SWITCH", "ROUTER", "SELF", "ALL", NULL};
    static const uint8_t masks[] = {PORTS_ADAPTERS, PORTS_SWITCHES, PORTS_ROUTERS, PORTS_SELF,
                                    PORTS_ALL};
    while (list) {
        const char *word = word_cut(&list, ",");
        int index = text_index(word, words);
        if (index < 0)
            return word_refuse(error, word, "is not CA, SWITCH, ROUTER, SELF or ALL");
        *kinds |= masks[index];
    }
    return true;
}

static int find_word(const char *word, const char *const *words, const char *what, GError **error)
{
    int index = text_index(word, words);
    g_autofree char *list = index < 0 ? g_strjoinv(", ", (char **)words) : NULL;
    if (index < 0)
        word_refuse(error, word, "is not %s, which are %s", what, list);
    return index;
}

static bool set_group_field(PortGroup *group, const char *field, char *value, GError **error)
{
    static const char *const fields[] = {"name", "port-guid", "port-name", "partition",
                                         "pkey", "node-type", NULL};
    switch (find_word(field, fields, "among a port-group's fields", error)) {
    case 0:
        return parse_name(value, &group->name, error);
    case 1:
        return parse_ranges(value, &guids, &group->guids, error);
    case 2:
        return parse_port_names(value, group, error);
    case 3:
        return parse_names(value, &group->partitions);
    case 4:
        return parse_ranges(value, &pkeys, &group->pkeys, error);
    case 5:
        return parse_kinds(value, &group->kinds, error);
    default:
        return false;
    }
}

static bool set_level_field(Parser *parser, const char *field, char *value, GError **error)
{
    static const char *const fields[] = {"name",        "sl",   "mtu-limit", "rate-limit",
                                         "packet-life", "pkey", "path-bits", NULL};
    QosLevel *level = parser->item;
    g_autoptr(GArray) unused = NULL;
    switch (find_word(field, fields, "among a qos-level's fields", error)) {
    case 0:
        return parse_name(value, &level->name, error);
    case 1:
        return word_byte(value, "a service level", 0, 15, &level->sl, error);
    case 2:
        return word_mtu(value, &level->mtu_limit, error);
    case 3:
        return word_rate(value, &level->rate_limit, error);
    case 4:
        return word_byte(value, "a packet life", 0, 63, &level->packet_life, error);
    case 5:
        return parse_ranges(value, &pkeys, &level->pkeys, error);
    case 6:
        word_warn(parser->warnings, parser->path, parser->line,
                  "path-bits has no effect, here as in OpenSM");
        return parse_ranges(value, &path_bits, &unused, error);
    default:
        return false;
    }
}

static bool set_rule_field(QosRule *rule, const char *field, char *value, GError **error)
{
    static const char *const fields[] = {"qos-level-name", "source", "destination", "qos-class",
                                         "service-id",     "pkey",   NULL};
    switch (find_word(field, fields, "among a qos-match-rule's fields", error)) {
    case 0:
        return parse_name(value, &rule->level_name, error);
    case 1:
        return parse_names(value, &rule->source_names);
    case 2:
        return parse_names(value, &rule->destination_names);
    case 3:
        return parse_ranges(value, &classes, &rule->classes, error);
    case 4:
        return parse_ranges(value, &services, &rule->services, error);
    case 5:
        return parse_ranges(value, &pkeys, &rule->pkeys, error);
    default:
        return false;
    }
}

static PortGroup *add_group(Parser *parser)
{
    PortGroup *group = g_new(PortGroup, 1);
    *group = (PortGroup){.line = parser->line};
    g_ptr_array_add(parser->out->groups, group);
    return group;
}

static QosLevel *add_level(Parser *parser)
{
    QosLevel *level = g_new(QosLevel, 1);
    *level = (QosLevel){NULL, QOS_UNSET, QOS_UNSET, QOS_UNSET, QOS_UNSET, NULL};
    g_ptr_array_add(parser->out->levels, level);
    return level;
}

/* A place of -1 is the last. */
static QosRule *add_rule(Parser *parser, int place)
{
    QosRule *rule = g_new(QosRule, 1);
    *rule = (QosRule){.line = parser->line};
    g_ptr_array_insert(parser->out->rules, place, rule);
    return rule;
}

static void add_group_index(GArray **indexes, unsigned index)
{
    if (!*indexes)
        *indexes = g_array_new(FALSE, FALSE, sizeof index);
    g_array_append_val(*indexes, index);
}

static const char *const protocols[] = {"default", "sdp", "rds", "iser",
                                        "ipoib",   "srp", "any", NULL};
enum { DEFAULT, SDP, RDS, ISER, IPOIB, SRP, ANY };

static bool select_whole_protocol(QosRule *rule, int protocol, GError **error)
{
    uint64_t port = TCP_BASE + (protocol == RDS ? RDS_PORT : ISER_PORT);
    if (protocol == SDP)
        add_range(&rule->services, SDP_BASE, SDP_BASE + UINT16_MAX);
    else if (protocol == RDS || protocol == ISER)
        add_range(&rule->services, port, port);
    else if (protocol == IPOIB)
        add_range(&rule->pkeys, PKEY_BASE, PKEY_BASE);
    else
        return word_refuse(error, protocols[protocol],
                           "needs a selector, such as target-port-guid");
    return true;
}

static bool select_some(Parser *parser, QosRule *rule, int protocol, char *values, GError **error)
{
    static const char *const selectors[] = {"port-num",
                                            "pkey",
                                            "service-id",
                                            "target-port-guid",
                                            "source-port-guid",
                                            "source-target-port-guid",
                                            NULL};
    enum { PORT, PKEY, SERVICE, TARGET, SOURCE, BOTH_ENDS };
    static const int only_selector[] = {
        [DEFAULT] = -1, [SDP] = PORT, [RDS] = PORT, [ISER] = PORT, [IPOIB] = PKEY, [SRP] = TARGET};
    const char *word = word_cut(&values, " \t");
    int selector = find_word(word, selectors, "among the selectors", error);
    if (selector < 0)
        return false;
    if (!values || (protocol == ANY ? selector == PORT : selector != only_selector[protocol]))
        return word_refuse(error, word, values ? "does not go with %s" : "of %s needs values",
                           protocols[protocol]);
    if (selector == PORT)
        return parse_ranges(values, protocol == SDP ? &sdp_ports : &tcp_ports, &rule->services,
                            error);
    if (selector == PKEY)
        return parse_ranges(values, &pkeys, &rule->pkeys, error);
    if (selector == SERVICE)
        return parse_ranges(values, &services, &rule->services, error);
    if (selector != TARGET)
        add_group_index(&rule->sources, parser->out->groups->len);
    if (selector != SOURCE)
        add_group_index(&rule->destinations, parser->out->groups->len);
    return parse_ranges(values, &guids, &add_group(parser)->guids, error);
}

/* PROTOCOL[, SELECTOR VALUES] : SL */
static bool parse_ulp(Parser *parser, char *selection, const char *sl, GError **error)
{
    int protocol = find_word(word_cut(&selection, ","), protocols, "among the protocols", error);
    QosLevel *level = add_level(parser);
    if (protocol < 0 || !word_byte(sl, "a service level", 0, 15, &level->sl, error))
        return false;
    if (selection && !*g_strstrip(selection))
        selection = NULL;
    if (protocol == DEFAULT && !selection) {
        parser->out->fallback = level;
        return true;
    }
    QosRule *rule = add_rule(parser, -1);
    rule->level = level;
    return selection ? select_some(parser, rule, protocol, selection, error)
                     : select_whole_protocol(rule, protocol, error);
}

static bool parse_field(Parser *parser, char *field, char *value, GError **error)
{
    if (parser->block == ULPS)
        return parse_ulp(parser, field, value, error);
    if (parser->block == VLARB_SCOPE || parser->block == SL2VL_SCOPE ||
        g_ascii_strcasecmp(field, "use") == 0)
        return true;
    if (parser->block == PORT_GROUP)
        return set_group_field(parser->item, field, value, error);
    if (parser->block == LEVEL)
        return set_level_field(parser, field, value, error);
    if (parser->block == RULE)
        return set_rule_field(parser->item, field, value, error);
    return word_refuse(error, field, "does not belong directly in %s", block_names[parser->block]);
}

static bool close_block(Parser *parser, GError **error)
{
    Block block = parser->block;
    parser->block = parents[block];
    if ((block == PORT_GROUP && !((PortGroup *)parser->item)->name) ||
        (block == LEVEL && !((QosLevel *)parser->item)->name))
        return error_set(error, ERR_INVALID, "this %s has no name", block_names[block]);
    return block != RULE || ((QosRule *)parser->item)->level_name ||
           error_set(error, ERR_INVALID, "this qos-match-rule has no qos-level-name");
}

static bool parse_bracket(Parser *parser, const char *word, GError **error)
{
    bool closes = g_ascii_strncasecmp(word, "end-", 4) == 0;
    int block = text_index(closes ? word + 4 : word, block_names);
    if (closes && block > TOP && (Block)block == parser->block)
        return close_block(parser, error);
    if (closes || block <= TOP || parents[block] != parser->block)
        return word_refuse(error, word, "does not belong directly in %s",
                           block_names[parser->block]);
    parser->block = (Block)block;
    if (block == PORT_GROUP)
        parser->item = add_group(parser);
    else if (block == LEVEL)
        parser->item = add_level(parser);
    else if (block == RULE)
        parser->item = add_rule(parser, (int)parser->n_match_rules++);
    else if (block == VLARB_SCOPE || block == SL2VL_SCOPE)
        word_warn(parser->warnings, parser->path, parser->line,
                  "%s has no effect, here as in OpenSM; the qos_ settings give the tables",
                  block_names[block]);
    return true;
}

static bool parse_line(Parser *parser, char *line, GError **error)
{
    *find_unquoted(line, '#') = 0;
    char *word = word_cut(&line, ":");
    if (!line && !*word)
        return true;
    if (!(line ? parse_field(parser, word, g_strstrip(line), error)
               : parse_bracket(parser, word, error)))
        return false;
    const QosRules *out = parser->out;
    return MAX(MAX(out->groups->len, out->levels->len), out->rules->len) <= MAX_QOS_BLOCKS ||
           error_set(error, ERR_LIMIT, "more than %d groups, levels or rules", MAX_QOS_BLOCKS);
}

static unsigned hash_name(const void *name)
{
    unsigned hash = 0;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)g_ascii_tolower(*at);
    return hash;
}

static gboolean names_are_equal(const void *a, const void *b)
{
    return g_ascii_strcasecmp(a, b) == 0;
}

/* For groups and levels, which both begin with their name: the slot of the first of each name. */
static GHashTable *index_names(const GPtrArray *items)
{
    GHashTable *slots = g_hash_table_new(hash_name, names_are_equal);
    for (size_t i = items->len; i-- > 0;)
        if (*(char **)items->pdata[i])
            g_hash_table_insert(slots, *(char **)items->pdata[i], &items->pdata[i]);
    return slots;
}

static bool resolve_groups(const QosRules *out, GHashTable *groups, const GPtrArray *names,
                           GArray **indexes, GError **error)
{
    for (size_t i = 0; names && i < names->len; i++) {
        void **slot = g_hash_table_lookup(groups, names->pdata[i]);
        if (!slot)
            return word_refuse(error, names->pdata[i], "is not the name of any port-group");
        add_group_index(indexes, (unsigned)(slot - out->groups->pdata));
    }
    return true;
}

static bool resolve_names(Parser *parser, GError **error)
{
    QosRules *out = parser->out;
    g_autoptr(GHashTable) groups = index_names(out->groups), levels = index_names(out->levels);
    void **slot = g_hash_table_lookup(levels, "DEFAULT");
    if (slot)
        out->fallback = *slot;
    for (size_t i = 0; i < parser->n_match_rules; i++) {
        QosRule *rule = out->rules->pdata[i];
        parser->line = rule->line;
        if (!(slot = g_hash_table_lookup(levels, rule->level_name)))
            return word_refuse(error, rule->level_name, "is not the name of any qos-level");
        rule->level = *slot;
        if (!resolve_groups(out, groups, rule->source_names, &rule->sources, error) ||
            !resolve_groups(out, groups, rule->destination_names, &rule->destinations, error))
            return false;
    }
    return true;
}

static void tidy(QosRules *out)
{
    for (size_t i = 0; i < out->groups->len; i++) {
        PortGroup *group = out->groups->pdata[i];
        tidy_ranges(group->guids);
        tidy_ranges(group->pkeys);
    }
    for (size_t i = 0; i < out->levels->len; i++)
        tidy_ranges(((QosLevel *)out->levels->pdata[i])->pkeys);
    for (size_t i = 0; i < out->rules->len; i++) {
        QosRule *rule = out->rules->pdata[i];
        tidy_ranges(rule->classes);
        tidy_ranges(rule->services);
        tidy_ranges(rule->pkeys);
    }
}

static void free_group(void *data)
{
    g_autofree PortGroup *group = data;
    g_free(group->name);
    g_clear_pointer(&group->guids, g_array_unref);
    g_clear_pointer(&group->pkeys, g_array_unref);
    g_clear_pointer(&group->partitions, g_ptr_array_unref);
    g_clear_pointer(&group->port_names, g_hash_table_unref);
}

static void free_level(void *data)
{
    g_autofree QosLevel *level = data;
    g_free(level->name);
    g_clear_pointer(&level->pkeys, g_array_unref);
}

static void free_rule(void *data)
{
    g_autofree QosRule *rule = data;
    g_clear_pointer(&rule->sources, g_array_unref);
    g_clear_pointer(&rule->destinations, g_array_unref);
    g_clear_pointer(&rule->classes, g_array_unref);
    g_clear_pointer(&rule->services, g_array_unref);
    g_clear_pointer(&rule->pkeys, g_array_unref);
    g_clear_pointer(&rule->source_names, g_ptr_array_unref);
    g_clear_pointer(&rule->destination_names, g_ptr_array_unref);
    g_free(rule->level_name);
}

static bool parse_text(Parser *parser, char *text, GError **error)
{
    Lines lines = {.rest = text};
    for (char *line; (line = lines_next(&lines));) {
        parser->line = lines.number;
        if (!parse_line(parser, line, error))
            return false;
    }
    if (parser->block != TOP)
        return error_set(error, ERR_INVALID, "the file ends without end-%s",
                         block_names[parser->block]);
    return resolve_names(parser, error);
}

QosRules *qos_rules_parse(const char *text, const char *path, GPtrArray *warnings, GError **error)
{
    g_autoptr(QosRules) out = g_new(QosRules, 1);
    *out = (QosRules){g_ptr_array_new_with_free_func(free_group),
                      g_ptr_array_new_with_free_func(free_level),
                      g_ptr_array_new_with_free_func(free_rule), NULL};
    g_autofree char *copy = g_strdup(text);
    Parser parser = {out, path, .warnings = warnings};
    if (!parse_text(&parser, copy, error)) {
        g_prefix_error(error, "%s:%u: ", path, parser.line);
        return NULL;
    }
    tidy(out);
    return g_steal_pointer(&out);
}

void qos_rules_free(QosRules *rules)
{
    g_ptr_array_unref(rules->groups);
    g_ptr_array_unref(rules->levels);
    g_ptr_array_unref(rules->rules);
    g_free(rules);
}
