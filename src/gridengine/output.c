#include "gridengine/output.h"

#include <string.h>
#include <time.h>

#include "base/text.h"

int complain(int status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *raw = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *message = text_printable(raw, -1);
    fprintf(stderr, "%s: %s\n", g_get_prgname(), message);
    return status;
}

int refuse_flag(const char *flag)
{
    return complain(EXIT_BAD_FLAG, "invalid option argument \"%s\"; see %s -help", flag,
                    g_get_prgname());
}

int flag_index(const char *flag, const char *letters)
{
    const char *letter = flag[0] == '-' && flag[1] && !flag[2] ? strchr(letters, flag[1]) : NULL;
    return letter ? (int)(letter - letters) : -1;
}

void print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    json_decref(value);
    putchar('\n');
}

void print_json_item(json_t *item, size_t index)
{
    g_autofree char *text = json_dumps(item, JSON_REAL_PRECISION(12));
    printf("%s\n  %s", index ? "," : "[", text);
    json_decref(item);
}

void print_json_end(size_t n_items)
{
    puts(n_items ? "\n]" : "[]");
}

void print_element(int depth, const char *tag, const char *text)
{
    g_autofree char *printable = text_printable(text, -1);
    g_autofree char *escaped = g_markup_escape_text(printable, -1);
    printf("%*s<%s>%s</%s>\n", 2 * depth, "", tag, escaped, tag);
}

void print_rule(char symbol, int length)
{
    while (length--)
        putchar(symbol);
    putchar('\n');
}

ShortText format_time(const char *format, int64_t seconds)
{
    ShortText result = {""};
    time_t time = seconds;
    struct tm local;
    if (localtime_r(&time, &local))
        strftime(result.text, sizeof result.text, format, &local);
    return result;
}

ShortText format_bytes(double bytes, int decimals)
{
    static const char *const units[] = {"", "K", "M", "G", "T"};
    ShortText result;
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < G_N_ELEMENTS(units); unit++)
        bytes /= 1024;
    g_snprintf(result.text, sizeof result.text, "%.*f%s", decimals, bytes, units[unit]);
    return result;
}
