#include "fabric/dump_reader.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"

#define UTF8_BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

typedef struct {
    DumpLine *take;
    void *data;
    Lines lines;
    unsigned last_with_hex;
    char text[DUMP_MAX_LINE + 1];
} Reader;

void capture_tidy(char *text)
{
    if (!strchr(text, '\x1b') && !strstr(text, NO_BREAK_SPACE))
        return;
    char *kept = text;
    for (const char *at = text; *at;) {
        if (at[0] == '\x1b' && at[1] == '[') {
            at += 2 + strspn(at + 2, "0123456789;?");
            at += g_ascii_isalpha(*at);
        } else if (at[0] == NO_BREAK_SPACE[0] && at[1] == NO_BREAK_SPACE[1]) {
            *kept++ = ' ';
            at += 2;
        } else {
            *kept++ = *at++;
        }
    }
    *kept = 0;
}

/* A CR at the very end may have its LF still to come. */
static size_t whole_lines(const char *text, size_t length)
{
    length -= text[length - 1] == '\r';
    while (length && text[length - 1] != '\n' && text[length - 1] != '\r')
        length--;
    return length;
}

static bool take_lines(Reader *reader, size_t length, GError **error)
{
    char beyond = reader->text[length];
    reader->text[length] = 0;
    capture_tidy(reader->text);
    reader->lines.rest = reader->text;
    if (!reader->lines.number && g_str_has_prefix(reader->text, UTF8_BOM))
        reader->lines.rest += strlen(UTF8_BOM);
    for (const char *line; (line = lines_next(&reader->lines));) {
        if ((line[0] == '0' && line[1] == 'x') || strcasestr(line, "0x"))
            reader->last_with_hex = reader->lines.number;
        if (reader->lines.number - reader->last_with_hex > DUMP_MAX_LINES_WITHOUT_HEX)
            return error_set(
                error, ERR_LIMIT,
                "past the limit of %d lines in a row with no GUID or LID, so this is no dump",
                DUMP_MAX_LINES_WITHOUT_HEX);
        if (!reader->take(reader->data, line, error))
            return false;
    }
    reader->text[length] = beyond;
    return true;
}

static bool read_stream(Reader *reader, FILE *stream, GError **error)
{
    struct stat status;
    uint64_t size = fstat(fileno(stream), &status) == 0 ? (uint64_t)status.st_size : 0;
    for (uint64_t total = 0, kept = 0; MAX(size, total) <= DUMP_MAX_BYTES;) {
        size_t n = fread(reader->text + kept, 1, DUMP_MAX_LINE - kept, stream), length = kept + n;
        if (ferror(stream))
            return error_set_errno(error, errno, "cannot be read");
        if (memchr(reader->text + kept, 0, n))
            return error_set(error, ERR_INVALID, "holds NUL bytes; save it as UTF-8 text");
        if (length < DUMP_MAX_LINE)
            return take_lines(reader, length, error);
        size_t whole = whole_lines(reader->text, length);
        if (!whole)
            return error_set(error, ERR_LIMIT, "the next line is longer than the limit of %d bytes",
                             DUMP_MAX_LINE);
        if (!take_lines(reader, whole, error))
            return false;
        kept = length - whole;
        memmove(reader->text, reader->text + whole, kept);
        total += n;
    }
    return error_set(error, ERR_LIMIT, "longer than the limit of %u GiB",
                     (unsigned)(DUMP_MAX_BYTES >> 30));
}

bool dump_read_lines(const char *path, DumpLine *take, void *data, GError **error)
{
    FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!stream)
        return error_set_errno(error, errno, "%s", path);
    g_autofree Reader *reader = g_new0(Reader, 1);
    reader->take = take;
    reader->data = data;
    bool is_read = read_stream(reader, stream, error);
    if (stream != stdin)
        fclose(stream);
    if (!is_read)
        g_prefix_error(error, "%s:%u: ", path, MAX(reader->lines.number, 1));
    return is_read;
}
