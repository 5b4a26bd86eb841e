#include "http/metrics.h"

#include <string.h>

void metric_declare(GString *text, const char *name, const char *help)
{
    g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void append_number(GString *text, uint64_t value)
{
    char digits[20], *first = digits + sizeof digits;
    do
        *--first = (char)('0' + value % 10);
    while (value /= 10);
    g_string_append_len(text, first, digits + sizeof digits - first);
}

static void begin_label(GString *labels, const char *name)
{
    if (labels->len)
        g_string_append_c(labels, ',');
    g_string_append(g_string_append(labels, name), "=\"");
}

void label_text(GString *labels, const char *name, const char *value)
{
    begin_label(labels, name);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\' || *value == '\n')
            g_string_append_c(labels, '\\');
        g_string_append_c(labels, *value == '\n' ? 'n' : *value);
    }
    g_string_append_c(labels, '"');
}

void label_number(GString *labels, const char *name, uint64_t value)
{
    begin_label(labels, name);
    append_number(labels, value);
    g_string_append_c(labels, '"');
}

static void begin_sample(GString *text, const char *name, const GString *labels)
{
    g_string_append(text, name);
    if (labels && labels->len) {
        g_string_append_c(text, '{');
        g_string_append_len(text, labels->str, (gssize)labels->len);
        g_string_append_c(text, '}');
    }
    g_string_append_c(text, ' ');
}

void metric_count(GString *text, const char *name, const GString *labels, uint64_t value)
{
    begin_sample(text, name, labels);
    append_number(text, value);
    g_string_append_c(text, '\n');
}

void metric_real(GString *text, const char *name, const GString *labels, double value)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    begin_sample(text, name, labels);
    g_string_append(text, g_ascii_formatd(number, sizeof number, "%.15g", value));
    g_string_append_c(text, '\n');
}
