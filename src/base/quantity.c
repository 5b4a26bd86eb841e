#include "base/quantity.h"

#include <string.h>

#include "base/error.h"

/* Leaves room to add and double quantities without overflow. */
#define LARGEST 0x1p60

typedef struct {
    const char *spellings; /* in lower case, each between commas */
    double factor;
} Unit;

static const Unit size_units[] = {
    {",,b,", 1},
    {",k,kb,kib,", 0x1p10},
    {",m,mb,mib,", 0x1p20},
    {",g,gb,gib,", 0x1p30},
    {",t,tb,tib,", 0x1p40},
    {NULL, 0},
};

static const Unit time_units[] = {
    {",ms,", 1e3}, {",,s,", 1e6}, {",m,min,", 60e6}, {",h,", 3600e6}, {",d,", 86400e6}, {NULL, 0},
};

/* Negative if text is not a plain decimal number and a unit. */
static double scaled_number(const char *text, const Unit *units)
{
    char *end;
    text += strspn(text, " \t");
    double number = g_ascii_strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789."))
        return -1;
    g_autofree char *unit = g_strstrip(g_ascii_strdown(end, -1));
    g_autofree char *spelling = g_strdup_printf(",%s,", unit);
    for (; units->spellings && !strchr(unit, ','); units++)
        if (strstr(units->spellings, spelling))
            return number * units->factor;
    return -1;
}

static double clock_time(const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 0);
    if (g_strv_length(parts) != 3)
        return -1;
    double seconds = 0;
    for (char **part = parts; *part; part++) {
        guint64 number;
        if (!g_ascii_string_to_unsigned(g_strstrip(*part), 10, 0, G_MAXUINT32, &number, NULL))
            return -1;
        seconds = seconds * 60 + (double)number;
    }
    return seconds * 1e6;
}

bool size_parse(const char *text, uint64_t *bytes, GError **error)
{
    double value = scaled_number(text, size_units);
    if (value < 0 || value > LARGEST)
        return error_set(error, ERR_INVALID, "\"%s\" is not a size such as 500M or 1.5G", text);
    *bytes = (uint64_t)value;
    return true;
}

bool duration_parse(const char *text, Micros *duration, GError **error)
{
    double value = strchr(text, ':') ? clock_time(text) : scaled_number(text, time_units);
    if (value < 0 || value > LARGEST)
        return error_set(error, ERR_INVALID,
                         "\"%s\" is not a duration such as 90s, 15m, 2h or 1:30:00", text);
    *duration = (Micros)(value + 0.5);
    return true;
}

bool duration_parse_up_to(const char *text, Micros most, Micros *duration, GError **error)
{
    if (!duration_parse(text, duration, error))
        return false;
    if (*duration < MILLISECONDS(1))
        return error_set(error, ERR_INVALID, "%s is less than 1ms", text);
    g_autofree char *limit = duration_format(most);
    return *duration <= most ||
           error_set(error, ERR_LIMIT, "%s is longer than the limit of %s", text, limit);
}

char *size_format(uint64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < G_N_ELEMENTS(names); unit++)
        value /= 1024;
    return g_strdup_printf("%.4g %s", value, names[unit]);
}

char *duration_format(Micros duration)
{
    if (duration < SECONDS(1))
        return g_strdup_printf("%.3g ms", (double)MIN(duration, 999499) / 1e3);
    if (duration < SECONDS(60))
        return g_strdup_printf("%.3g s", duration_seconds(duration));
    long seconds = (long)(duration / SECONDS(1));
    return g_strdup_printf("%ld:%02ld:%02ld", seconds / 3600, seconds / 60 % 60, seconds % 60);
}
