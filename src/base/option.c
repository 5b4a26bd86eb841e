#include "base/option.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

#define UNSET "(null)"

static bool parse_number(const Option *option, const char *text, void *field, GError **error)
{
    char *end;
    errno = 0;
    uint64_t number = g_ascii_strtoull(text, &end, 0), max = option->max ? option->max : UINT64_MAX;
    if (!g_ascii_isdigit(*text) || *end || errno || number < option->min || number > max)
        return error_set(error, ERR_INVALID, "expected a whole number from %" PRIu64 " to %" PRIu64,
                         option->min, max);
    *(uint64_t *)field = number;
    return true;
}

static char *format_number(const Option *option G_GNUC_UNUSED, const void *field)
{
    return g_strdup_printf("%" PRIu64, *(const uint64_t *)field);
}

static bool parse_number_or_unset(const Option *option, const char *text, void *field,
                                  GError **error)
{
    if (strcmp(text, "-1") != 0)
        return parse_number(option, text, field, error);
    *(uint64_t *)field = OPTION_UNSET;
    return true;
}

static char *format_number_or_unset(const Option *option, const void *field)
{
    return *(const uint64_t *)field == OPTION_UNSET ? g_strdup("-1") : format_number(option, field);
}

static char *format_hex(const Option *option, const void *field)
{
    return g_strdup_printf("0x%0*" PRIx64, option->max ? 2 : 16, *(const uint64_t *)field);
}

static bool parse_bool(const Option *option G_GNUC_UNUSED, const char *text, void *field,
                       GError **error)
{
    static const char *const pairs[] = {"false", "true", "no", "yes", "off", "on", "0", "1", NULL};
    int index = text_index(text, pairs);
    if (index < 0)
        return error_set(error, ERR_INVALID, "expected TRUE or FALSE");
    *(bool *)field = index % 2;
    return true;
}

static char *format_bool(const Option *option G_GNUC_UNUSED, const void *field)
{
    return g_strdup(*(const bool *)field ? "TRUE" : "FALSE");
}

static bool parse_text(const Option *option G_GNUC_UNUSED, const char *text, void *field,
                       GError **error G_GNUC_UNUSED)
{
    g_free(*(char **)field);
    *(char **)field = strcmp(text, UNSET) == 0 ? NULL : g_strdup(text);
    return true;
}

static char *format_text(const Option *option G_GNUC_UNUSED, const void *field)
{
    const char *text = *(char *const *)field;
    return g_strdup(text && *text ? text : UNSET);
}

static bool parse_choice(const Option *option, const char *text, void *field, GError **error)
{
    int index = text_index(text, option->choices);
    if (index < 0) {
        g_autofree char *list = g_strjoinv(", ", (char **)option->choices);
        return error_set(error, ERR_INVALID, "expected one of %s", list);
    }
    *(unsigned *)field = (unsigned)index;
    return true;
}

static char *format_choice(const Option *option, const void *field)
{
    return g_strdup(option->choices[*(const unsigned *)field]);
}

const OptionType option_number = {parse_number, format_number, false};
const OptionType option_number_or_unset = {parse_number_or_unset, format_number_or_unset, false};
const OptionType option_hex = {parse_number, format_hex, false};
const OptionType option_yes_no = {parse_bool, format_bool, false};
const OptionType option_text = {parse_text, format_text, true};
const OptionType option_choice = {parse_choice, format_choice, false};

void *options_new(const OptionTable *table)
{
    void *settings = g_malloc0(table->size);
    for_each_option (option, table)
        if (option->preset && !option_set(option, settings, option->preset, NULL))
            g_error("the preset of %s does not parse", option->key);
    return settings;
}

void *options_copy(const OptionTable *table, const void *settings)
{
    void *copy = options_new(table);
    for_each_setting (option, table) {
        g_autofree char *value = option_get(option, settings);
        option_set(option, copy, value, NULL);
    }
    return copy;
}

void options_free(const OptionTable *table, void *settings)
{
    for_each_option (option, table)
        if (option->type && option->type->field_is_text)
            g_clear_pointer(&G_STRUCT_MEMBER(char *, settings, option->offset), g_free);
    g_free(settings);
}

const Option *options_find(const OptionTable *table, const char *key)
{
    for_each_option (option, table)
        if (option->key && g_ascii_strcasecmp(option->key, key) == 0)
            return option;
    return NULL;
}

bool option_set(const Option *option, void *settings, const char *text, GError **error)
{
    if (option->preset && strcmp(text, UNSET) == 0)
        text = option->preset;
    return !option->type ||
           option->type->parse(option, text, (char *)settings + option->offset, error);
}

char *option_get(const Option *option, const void *settings)
{
    return option->type->format(option, (const char *)settings + option->offset);
}

/* Truth values count as the numbers 0 and 1. */
static bool as_number(const char *text, uint64_t *number)
{
    bool truth = false;
    if (!parse_bool(NULL, text, &truth, NULL))
        return parse_number(&(Option){0}, text, number, NULL);
    *number = truth;
    return true;
}

bool option_is_preset(const Option *option, const char *text)
{
    uint64_t given = 0, preset = 0;
    if (strcmp(text, UNSET) == 0 || g_strcmp0(text, option->preset) == 0)
        return true;
    return option->preset && as_number(text, &given) && as_number(option->preset, &preset) &&
           given == preset;
}

bool option_equal(const Option *option, const void *a, const void *b)
{
    g_autofree char *first = option_get(option, a);
    g_autofree char *second = option_get(option, b);
    return strcmp(first, second) == 0;
}
