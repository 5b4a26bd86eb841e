#include "queue/resources.h"

#include <fnmatch.h>
#include <string.h>

#include "base/error.h"

#define MOST_BYTES 1e18
#define MOST_SECONDS 1e11
enum { LONGEST_VALUE = 1000 };

#define INTO(field) offsetof(Resources, field)
#define LIMIT(name, type) #name, #name, type, INTO(name)

const ResourceKind resource_kinds[] = {
    {"arch", "a", TYPE_ARCH, 0},
    {LIMIT(h_core, TYPE_MEMORY)},
    {LIMIT(h_cpu, TYPE_TIME)},
    {LIMIT(h_data, TYPE_MEMORY)},
    {LIMIT(h_fsize, TYPE_MEMORY)},
    {LIMIT(h_rss, TYPE_MEMORY)},
    {LIMIT(h_rt, TYPE_TIME)},
    {LIMIT(h_stack, TYPE_MEMORY)},
    {LIMIT(h_vmem, TYPE_MEMORY)},
    {"hostname", "h", TYPE_HOST, 0},
    {"m_mem_free", "mfree", TYPE_MEMORY, INTO(mem_free)},
    {"mem_free", "mf", TYPE_MEMORY, INTO(mem_free)},
    {"qname", "q", TYPE_ANY, 0},
    {"ram_free", "ram_free", TYPE_MEMORY, INTO(mem_free)},
    {LIMIT(s_core, TYPE_MEMORY)},
    {LIMIT(s_cpu, TYPE_TIME)},
    {LIMIT(s_data, TYPE_MEMORY)},
    {LIMIT(s_fsize, TYPE_MEMORY)},
    {LIMIT(s_rss, TYPE_MEMORY)},
    {LIMIT(s_rt, TYPE_TIME)},
    {LIMIT(s_stack, TYPE_MEMORY)},
    {LIMIT(s_vmem, TYPE_MEMORY)},
    {"virtual_free", "vf", TYPE_MEMORY, INTO(mem_free)},
    {0},
};

const ResourceKind *resource_find(const char *name)
{
    for (const ResourceKind *kind = resource_kinds; kind->name; kind++)
        if (!g_ascii_strcasecmp(name, kind->name) || !g_ascii_strcasecmp(name, kind->shortcut))
            return kind;
    return NULL;
}

bool resource_parse_memory(const char *text, uint64_t *bytes)
{
    static const char units[] = "KMGT";
    char *end;
    *bytes = 0;
    if (g_ascii_strcasecmp(text, "INFINITY") == 0)
        return true;
    double value = g_ascii_strtod(text, &end);
    const char *unit = *end ? strchr(units, g_ascii_toupper(*end)) : NULL;
    for (const char *power = units; unit && power <= unit; power++)
        value *= g_ascii_isupper(*end) ? 1024 : 1000;
    if (end == text || end[unit != NULL] || !(value >= 0 && value <= MOST_BYTES))
        return false;
    *bytes = (uint64_t)value;
    return true;
}

/* Seconds, or H:M:S in which a part may be empty. */
static bool parse_time(const char *text, uint64_t *seconds)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 0);
    double total = 0;
    *seconds = 0;
    if (g_ascii_strcasecmp(text, "INFINITY") == 0)
        return true;
    for (char **part = parts, *end; *part; part++) {
        total = total * 60 + g_ascii_strtod(*part, &end);
        if (*end || **part == '-')
            return false;
    }
    if (!(total <= MOST_SECONDS) || (g_strv_length(parts) != 1 && g_strv_length(parts) != 3))
        return false;
    *seconds = total > 0 ? MAX((uint64_t)total, 1) : 0;
    return true;
}

/* Expressions of wildcard patterns, with |, &, ! and brackets. Each consumes what it reads. */
static bool match_any(const char **text, const char *name);

static bool take(const char **text, char symbol)
{
    *text += strspn(*text, " ");
    bool found = **text == symbol;
    *text += found;
    return found;
}

static bool match_one(const char **text, const char *name)
{
    if (take(text, '!'))
        return !match_one(text, name);
    if (take(text, '(')) {
        bool matches = match_any(text, name);
        return take(text, ')') && matches;
    }
    g_autofree char *pattern = g_strndup(*text, strcspn(*text, "|&!() "));
    g_autofree char *short_name = g_strndup(name, strcspn(name, "."));
    *text += strlen(pattern);
    return !fnmatch(pattern, name, FNM_CASEFOLD) || !fnmatch(pattern, short_name, FNM_CASEFOLD);
}

static bool match_any(const char **text, const char *name)
{
    bool any = false;
    do {
        bool all = match_one(text, name);
        while (take(text, '&'))
            all &= match_one(text, name);
        any |= all;
    } while (take(text, '|'));
    return any;
}

static bool check_match(const char *resource, const char *wanted, const char *actual,
                        GError **error)
{
    const char *rest = wanted;
    return (match_any(&rest, actual) && !*rest) ||
           error_set(error, ERR_LIMIT, "%s=%s can never be met: this machine is %s", resource,
                     wanted, actual);
}

static bool read_resource(const char *item, Resources *resources, GError **error)
{
    g_autofree char *name = g_strndup(item, strcspn(item, "="));
    const char *value = item + strlen(name) + (strchr(item, '=') != NULL);
    const ResourceKind *kind = resource_find(name);
    uint64_t number;
    if (strlen(item) > LONGEST_VALUE)
        return error_set(error, ERR_LIMIT, "a resource is longer than %d bytes", LONGEST_VALUE);
    if (!kind)
        return error_set(error, ERR_INVALID, "unknown resource \"%s\"; qconf -sc lists them", name);
    if (kind->type == TYPE_ANY)
        return true;
    if (kind->type == TYPE_HOST || kind->type == TYPE_ARCH)
        return check_match(kind->name, value,
                           kind->type == TYPE_HOST ? g_get_host_name() : QUEUE_ARCH, error);
    bool is_time = kind->type == TYPE_TIME;
    if (!(is_time ? parse_time : resource_parse_memory)(value, &number))
        return error_set(error, ERR_INVALID, "attribute \"%s\" is not a %s: \"%s\"", kind->name,
                         is_time ? "time value (seconds or H:M:S)" : "memory value (as in 1.5G)",
                         value);
    uint64_t *field = G_STRUCT_MEMBER_P(resources, kind->offset);
    *field = MAX(*field, number);
    return true;
}

bool resources_read(const Request *request, Resources *resources, GError **error)
{
    *resources = (Resources){0};
    for (unsigned i = 0; i < request->resources->len; i++)
        if (!read_resource(request->resources->pdata[i], resources, error))
            return false;
    return true;
}

uint64_t resources_wall_time(const Resources *resources)
{
    return resources->h_rt ?: resources->s_rt ? resources->s_rt + NOTIFY_SECONDS : 0;
}

uint64_t memory_limit(uint64_t per_slot, uint64_t per_job, unsigned slots)
{
    uint64_t total = MIN(per_slot, (uint64_t)MOST_BYTES / slots) * slots;
    return total && per_job ? MIN(total, per_job) : MAX(total, per_job);
}

bool binding_count_cores(const char *binding, unsigned *n_cores, GError **error)
{
    g_auto(GStrv) words = g_strsplit(binding, ":", 0);
    unsigned n_words = g_strv_length(words);
    if (!g_regex_match_simple("^(linear(:(\\d{1,6}|slots)(:\\d+,\\d+)?)?|explicit(:\\d+,\\d+)+|"
                              "striding:\\d{1,6}:\\d+(:\\d+,\\d+)?)\\z",
                              binding, G_REGEX_RAW, 0))
        return error_set(error, ERR_INVALID,
                         "binding \"%s\" is none of linear[:N[:S,C]], striding:N:STEP[:S,C] and "
                         "explicit:S,C[:S,C...]",
                         binding);
    if (*binding == 'e')
        *n_cores = n_words - 1;
    else
        *n_cores = n_words <= 2 ? 0 : MAX((unsigned)strtoul(words[1], NULL, 10), 1);
    return true;
}
