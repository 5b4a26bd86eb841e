#include "cpuview/numbering.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Not strtoul, which newer glibc renames to a symbol that musl lacks. */
static unsigned long take_number(const char **text)
{
    unsigned long number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        if (number < MOST_CPUS)
            number = number * 10 + (unsigned long)(**text - '0');
    return number;
}

bool numbering_parse(Numbering *numbering, const char *list)
{
    unsigned count = 0;
    do {
        const char *start = list;
        unsigned long first = take_number(&list), last = first;
        if (list != start && *list == '-') {
            start = ++list;
            last = take_number(&list);
        }
        if (list == start || last < first || last >= MOST_CPUS ||
            (count && first <= numbering->real[count - 1]))
            return false;
        for (; first <= last; first++)
            numbering->real[count++] = (uint16_t)first;
    } while (*list++ == ',');
    numbering->count = count;
    return list[-1] == 0;
}

static int compare_cpus(const void *real, const void *entry)
{
    return *(const uint16_t *)real - *(const uint16_t *)entry;
}

int numbering_find(const Numbering *numbering, unsigned long real)
{
    uint16_t key = real < MOST_CPUS ? (uint16_t)real : UINT16_MAX;
    const uint16_t *entry =
        bsearch(&key, numbering->real, numbering->count, sizeof key, compare_cpus);
    return entry ? (int)(entry - numbering->real) : -1;
}

void numbering_to_job(const Numbering *numbering, cpu_set_t *mask, size_t size)
{
    /* No CPU's number rises, so a bit is read before anything is written over it. */
    for (size_t cpu = 0; cpu < size * CHAR_BIT; cpu++)
        if (cpu < numbering->count && CPU_ISSET_S(numbering->real[cpu], size, mask))
            CPU_SET_S(cpu, size, mask);
        else
            CPU_CLR_S(cpu, size, mask);
}

/* By bytes, because the kernel takes a mask of any length. */
static bool has_bit(const cpu_set_t *mask, size_t size, size_t bit)
{
    unsigned long word = 0;
    size_t start = bit / LONG_BIT * sizeof word;
    if (start < size)
        memcpy(&word, (const char *)mask + start,
               size - start < sizeof word ? size - start : sizeof word);
    return word >> bit % LONG_BIT & 1;
}

void numbering_to_kernel(const Numbering *numbering, const cpu_set_t *mask, size_t size,
                         bool mask_is_real, CpuMask *real)
{
    bool any = false;
    memset(real, 0, sizeof *real);
    for (unsigned cpu = 0; cpu < numbering->count; cpu++)
        if (has_bit(mask, size, mask_is_real ? numbering->real[cpu] : cpu)) {
            CPU_SET_S(numbering->real[cpu], sizeof *real, real->sets);
            any = true;
        }
    for (size_t cpu = 0; !any && numbering->count && cpu < size * CHAR_BIT; cpu++)
        if (has_bit(mask, size, cpu))
            CPU_SET_S(numbering->real[cpu % numbering->count], sizeof *real, real->sets);
}

typedef struct {
    const Numbering *numbering;
    CpuFile file;
    bool renumber;
    int to;
    bool hiding, mid_line;
} Filter;

/* Where the number is, in a line that starts one CPU's entry; else NULL. */
static const char *entry_number(CpuFile file, const char *line)
{
    const char *word = file == CPU_FILE_STAT ? "cpu" : "processor\t: ";
    size_t length = strlen(word);
    return strncmp(line, word, length) == 0 && line[length] >= '0' && line[length] <= '9'
               ? line + length
               : NULL;
}

static bool put(const Filter *filter, const char *text, size_t length)
{
    return filter->hiding || write(filter->to, text, length) == (ssize_t)length;
}

/* A piece is a whole line, or as much of one as fits in the buffer. */
static bool filter_piece(Filter *filter, const char *piece, const char *end)
{
    const char *number = filter->mid_line ? NULL : entry_number(filter->file, piece);
    bool blank = !filter->mid_line && *piece == '\n', written = true;
    if (number) {
        const char *rest = number;
        int cpu = numbering_find(filter->numbering, take_number(&rest));
        filter->hiding = cpu < 0;
        if (filter->renumber) {
            char head[32];
            int length = snprintf(head, sizeof head, "%.*s%d", (int)(number - piece), piece, cpu);
            written = put(filter, head, (size_t)length);
            piece = rest;
        }
    }
    written = written && put(filter, piece, (size_t)(end - piece));
    filter->mid_line = end[-1] != '\n';
    if (filter->file == CPU_FILE_STAT ? !filter->mid_line : blank)
        filter->hiding = false;
    return written;
}

bool numbering_filter(const Numbering *numbering, CpuFile file, bool renumber, int from, int to)
{
    Filter filter = {.numbering = numbering, .file = file, .renumber = renumber, .to = to};
    char buffer[4096];
    size_t held = 0;
    for (;;) {
        ssize_t got = read(from, buffer + held, sizeof buffer - 1 - held);
        if (got < 0)
            return false;
        held += (size_t)got;
        buffer[held] = 0;
        if (got == 0)
            return held == 0 || filter_piece(&filter, buffer, buffer + held);

        const char *piece = buffer;
        for (const char *end; (end = strchr(piece, '\n')); piece = end + 1)
            if (!filter_piece(&filter, piece, end + 1))
                return false;
        if (piece == buffer && held == sizeof buffer - 1) {
            if (!filter_piece(&filter, buffer, buffer + held))
                return false;
            piece += held;
        }
        held -= (size_t)(piece - buffer);
        memmove(buffer, piece, held);
    }
}
