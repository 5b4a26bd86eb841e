#include "base/option_file.h"

#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

enum { LONGEST_SHOWN = 80 };

/* Quotes are dropped, and keep a # or a blank that would otherwise end the value. */
static char *cut_value(char *text)
{
    text += strspn(text, " \t");
    if (*text == '=')
        text += 1 + strspn(text + 1, " \t");
    char *close = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    if (close) {
        *close = 0;
        return text + 1;
    }
    text[strcspn(text, "#")] = 0;
    return g_strchomp(text);
}

static bool set_from_line(const Option *option, void *settings, const char *value, GError **error)
{
    if (*value ? option_set(option, settings, value, error)
               : error_set(error, ERR_INVALID, "it needs a value"))
        return true;
    g_autofree char *shown = text_printable(option->secret ? "(hidden)" : value, LONGEST_SHOWN);
    g_prefix_error(error, "%s%s%s: ", option->key, *value ? " " : "", shown);
    return false;
}

bool options_read_file(const OptionTable *table, void *settings, const char *path,
                       IdleKeyFound *idle, void *data, GError **error)
{
    g_autofree char *text = file_read_text(path, OPTION_FILE_MAX_BYTES, error);
    if (!text)
        return false;

    Lines lines = {.rest = text};
    for (char *line; (line = lines_next(&lines));) {
        size_t length = strcspn(line, " \t=#");
        if (!length)
            continue;
        g_autofree char *key = text_printable(line, (gssize)MIN(length, LONGEST_SHOWN));
        const Option *option = options_find(table, key);
        const char *value = cut_value(line + length);
        if (option && option->type && !set_from_line(option, settings, value, error)) {
            g_prefix_error(error, "%s:%u: ", path, lines.number);
            return false;
        }
        if (!option || option->support != SUPPORT_FULL)
            idle(data, option, option ? option->key : key, value, lines.number);
    }
    return true;
}

GString *options_format_file(const OptionTable *table, const void *settings, bool with_secrets)
{
    GString *text = g_string_new(NULL);
    for_each_setting (option, table) {
        if (option->support != SUPPORT_FULL)
            continue;
        g_string_append_printf(text, "%s# %s%s\n", text->len ? "\n" : "", option->help,
                               option->effect == EFFECT_AT_RESTART ? " Needs a restart." : "");
        g_autofree char *value = option_get(option, settings);
        const char *quote = !strpbrk(value, "#\"'= \t") ? "" : strchr(value, '"') ? "'" : "\"";
        if (option->secret && !with_secrets)
            g_string_append_printf(text, "# %s is not shown\n", option->key);
        else
            g_string_append_printf(text, "%s %s%s%s\n", option->key, quote, value, quote);
    }
    return text;
}
