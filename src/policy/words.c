#include "policy/words.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"

enum { LONGEST_QUOTE = 60, MOST_WARNINGS = 40 };

bool word_refuse(GError **error, const char *word, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *complaint = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *quote = text_printable(word, LONGEST_QUOTE);
    return error_set(error, ERR_INVALID, "\"%s\" %s", quote, complaint);
}

bool word_number(const char *word, const char *what, uint64_t min, uint64_t max, uint64_t *number,
                 GError **error)
{
    if (!word || !*word)
        return error_set(error, ERR_INVALID, "%s is missing", what);
    char *end;
    errno = 0;
    *number = g_ascii_strtoull(word, &end, 0);
    if (g_ascii_isdigit(*word) && !*end && !errno && *number >= min && *number <= max)
        return true;
    if (max > UINT8_MAX)
        return word_refuse(error, word, "is not %s, which runs from %#" PRIx64 " to %#" PRIx64,
                           what, min, max);
    return word_refuse(error, word, "is not %s, which runs from %" PRIu64 " to %" PRIu64, what, min,
                       max);
}

bool word_byte(const char *word, const char *what, uint8_t min, uint8_t max, uint8_t *byte,
               GError **error)
{
    uint64_t number = 0;
    if (!word_number(word, what, min, max, &number, error))
        return false;
    *byte = (uint8_t)number;
    return true;
}

bool word_mtu(const char *word, uint8_t *code, GError **error)
{
    return word_byte(word, "", MTU_CODE_256, MTU_CODE_4096, code, NULL) ||
           word_refuse(error, word ? word : "",
                       "is not an mtu code; the codes are 1 (256 bytes), 2 (512), 3 (1024), "
                       "4 (2048) and 5 (4096)");
}

bool word_rate(const char *word, uint8_t *code, GError **error)
{
    if (word_byte(word, "", RATE_CODE_SLOWEST, RATE_CODE_HIGHEST, code, NULL))
        return true;
    g_autoptr(GString) codes = g_string_new(NULL);
    for (unsigned each = RATE_CODE_SLOWEST; each <= RATE_CODE_HIGHEST; each++)
        g_string_append_printf(codes, "%s%u (%g)", codes->len ? ", " : "", each,
                               rate_code_mbps(each) / 1000.0);
    return word_refuse(error, word ? word : "", "is not a rate code; the codes, with Gb/s, are %s",
                       codes->str);
}

char *word_cut(char **rest, const char *separators)
{
    return g_strstrip(strsep(rest, separators));
}

void word_warn(GPtrArray *warnings, const char *path, unsigned line, const char *format, ...)
{
    if (!warnings || warnings->len >= MOST_WARNINGS)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_ptr_array_add(warnings, g_strdup_printf("%s:%u: %s", path, line, text));
}
