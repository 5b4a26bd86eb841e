#include "base/text.h"

#include <stdbool.h>
#include <string.h>

enum { LONGEST_WORD = 64 };

/* U+FFFE and U+FFFF would end an XML document. */
static bool steers_display(gunichar c)
{
    GUnicodeType type = g_unichar_type(c);
    return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
           type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR ||
           (c | 1) == 0xFFFF;
}

char *text_printable(const char *bytes, gssize max_length)
{
    size_t length = max_length < 0 ? strlen(bytes) : strnlen(bytes, (size_t)max_length);
    g_autofree char *valid = g_utf8_make_valid(bytes, (gssize)length);
    GString *out = g_string_sized_new(length);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (steers_display(c))
            g_string_append_printf(out, c < 0x80 ? "\\x%02x" : "\\u%04x", c);
        else
            g_string_append_unichar(out, c);
    }
    return g_string_free(out, FALSE);
}

static size_t edit_distance(const char *word, size_t length, const char *other)
{
    size_t row[LONGEST_WORD + 1];
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *other; other++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (g_ascii_tolower(word[i - 1]) != g_ascii_tolower(*other));
            diagonal = row[i];
            row[i] = MIN(replaced, MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

const char *text_nearest(const char *word, const char *const *candidates)
{
    size_t length = strlen(word);
    if (length > LONGEST_WORD)
        return NULL;

    const char *nearest = NULL;
    size_t least = length < 5 ? 2 : 3;
    for (; *candidates; candidates++) {
        size_t distance = edit_distance(word, length, *candidates);
        if (distance < least) {
            least = distance;
            nearest = *candidates;
        }
    }
    return nearest;
}

int text_index(const char *word, const char *const *candidates)
{
    for (int i = 0; candidates[i]; i++)
        if (g_ascii_strcasecmp(word, candidates[i]) == 0)
            return i;
    return -1;
}
