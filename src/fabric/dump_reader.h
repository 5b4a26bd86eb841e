/* Reading dumps, which can run to gigabytes, a line at a time. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define DUMP_MAX_BYTES (UINT64_C(32) << 30)
/* The longest run without a hexadecimal number is one switch's SL-to-VL rows. */
enum { DUMP_MAX_LINE = 64 << 10, DUMP_MAX_LINES_WITHOUT_HEX = 100000 };

/* line has no blanks round it, and is valid during the call. */
typedef bool DumpLine(void *data, const char *line, GError **error);

/* "-" is standard input. Errors get the file's name and the line's number in front. */
bool dump_read_lines(const char *path, DumpLine *take, void *data, GError **error);

/* Takes out what a terminal's log or a web page adds: escape sequences and no-break spaces. */
void capture_tidy(char *text);

/* Skips blanks, reads a number ("0x" first if base is 16), and moves *at past it. */
static inline bool dump_take_number(const char **at, unsigned base, uint64_t *number)
{
    const char *next = *at;
    while (*next == ' ' || *next == '\t')
        next++;
    if (base == 16 && (next[0] != '0' || (next[1] | 0x20) != 'x'))
        return false;
    next += base == 16 ? 2 : 0;
    const char *first = next;
    uint64_t value = 0;
    for (; base == 16 ? g_ascii_isxdigit(*next) : g_ascii_isdigit(*next); next++)
        value = value * base + (*next & 0xFU) + (*next > '9' ? 9 : 0);
    if (next == first || next - first > 16)
        return false;
    *number = value;
    *at = next;
    return true;
}

/* Skips blanks, and the colon if one comes next. */
static inline bool dump_take_colon(const char **at)
{
    while (**at == ' ' || **at == '\t')
        ++*at;
    bool is_there = **at == ':';
    *at += is_there;
    return is_there;
}
