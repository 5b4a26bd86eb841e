#include "base/file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

#define UTF8_BOM "\xef\xbb\xbf"

static bool read_stream(FILE *stream, GString *text, size_t max_bytes, GError **error)
{
    struct stat file;
    size_t known = fstat(fileno(stream), &file) == 0 ? (size_t)file.st_size : 0;
    char chunk[16384];
    for (size_t n; (n = fread(chunk, 1, sizeof chunk, stream)) > 0;) {
        if (memchr(chunk, 0, n))
            return error_set(error, ERR_INVALID,
                             "holds NUL bytes, so it is binary or UTF-16; save it as UTF-8 text");
        if (MAX(known, text->len + n) > max_bytes)
            return error_set(error, ERR_LIMIT, "longer than the limit of %zu bytes", max_bytes);
        g_string_append_len(text, chunk, (gssize)n);
    }
    return !ferror(stream) || error_set_errno(error, errno, "cannot be read");
}

char *file_read_text(const char *path, size_t max_bytes, GError **error)
{
    FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!stream) {
        error_set_errno(error, errno, "%s", path);
        return NULL;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    bool whole = read_stream(stream, text, max_bytes, error);
    if (stream != stdin)
        fclose(stream);
    if (!whole) {
        g_prefix_error(error, "%s: ", path);
        return NULL;
    }
    if (g_str_has_prefix(text->str, UTF8_BOM))
        g_string_erase(text, 0, strlen(UTF8_BOM));
    return g_string_free(g_steal_pointer(&text), FALSE);
}

/* /dev/stdout may lead to a regular file, but as root a rename would replace the link itself. */
bool file_is_stream(const char *path)
{
    g_autofree char *whole = g_canonicalize_filename(path, NULL);
    g_autofree char *folder = g_path_get_dirname(whole);
    return strcmp(folder, "/dev") == 0 || strcmp(folder, "/dev/fd") == 0 ||
           strcmp(folder, "/proc/self/fd") == 0 ||
           (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR));
}

bool file_replace(const char *path, const char *text, size_t length, int mode, GError **error)
{
    if (file_is_stream(path))
        return error_set(error, ERR_INVALID, "%s is not a regular file", path);
    return g_file_set_contents_full(path, text, (gssize)length,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    mode, error);
}

static bool append_to_stream(const char *path, const char *text, size_t length, int mode,
                             GError **error)
{
    FILE *stream = g_file_test(path, G_FILE_TEST_EXISTS) ? fopen(path, "ae") : NULL;
    if (!stream)
        return error_set_errno(error, errno, "cannot write %s", path);
    /* The shell may have made a file that all can read. */
    bool must_hide = !(mode & S_IROTH) && g_file_test(path, G_FILE_TEST_IS_REGULAR);
    bool whole = (!must_hide || fchmod(fileno(stream), (mode_t)mode) == 0) &&
                 fwrite(text, 1, length, stream) == length;
    return (fclose(stream) == 0 && whole) || error_set_errno(error, errno, "cannot write %s", path);
}

bool file_write_output(const char *path, const char *text, size_t length, int mode, GError **error)
{
    if (file_is_stream(path))
        return append_to_stream(path, text, length, mode, error);
    g_autofree char *target = realpath(path, NULL);
    return file_replace(target ? target : path, text, length, mode, error);
}

char *lines_next(Lines *lines)
{
    char *line = lines->rest;
    if (!*line)
        return NULL;
    char *end = line + strcspn(line, "\r\n");
    lines->rest = end + (*end != 0) + (end[0] == '\r' && end[1] == '\n');
    lines->number++;
    *end = 0;
    return g_strstrip(line);
}

char *file_run_dir(void)
{
    const char *chosen = g_getenv("TACET_RUN_DIR");
    if (chosen && *chosen)
        return g_strdup(chosen);
    if (geteuid() == 0)
        return g_strdup(SYSTEM_RUN_DIR);
    return g_build_filename(g_get_user_runtime_dir(), "tacet", NULL);
}

char *file_state_dir(void)
{
    const char *chosen = g_getenv("TACET_STATE_DIR"), *xdg = g_getenv("XDG_STATE_HOME");
    if (chosen && *chosen)
        return g_canonicalize_filename(chosen, NULL);
    if (geteuid() == 0)
        return g_strdup("/var/lib/tacet");
    return xdg && *xdg == '/' ? g_build_filename(xdg, "tacet", NULL)
                              : g_build_filename(g_get_home_dir(), ".local/state/tacet", NULL);
}

char *file_beside_program(const char *path)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *relative = g_strconcat("../", path, NULL);
    return g_canonicalize_filename(relative, program);
}
