/* Whole files: bounded reading, crash-safe writing, and where tacet keeps its own. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The file's text, less any UTF-8 byte order mark; "-" is standard input. Refuses a file that is
 * longer than max_bytes or holds a NUL. The caller frees the result. */
char *file_read_text(const char *path, size_t max_bytes, GError **error);

/* After a crash the file holds either all of the old text or all of the new. */
bool file_replace(const char *path, const char *text, size_t length, int mode, GError **error);
/* The same for a path that the user has typed, which may also be a link, or a stream such as
 * /dev/stdout. Not for a daemon's loop, since a pipe can block. */
bool file_write_output(const char *path, const char *text, size_t length, int mode, GError **error);

/* Whether file_write_output would append to the path. */
bool file_is_stream(const char *path);

/* Cuts a text into lines, in place. Start with {.rest = text}. */
typedef struct {
    char *rest;
    unsigned number; /* of the line last returned, from 1 */
} Lines;

/* The next line, without its LF, CRLF or CR and the blanks round it; NULL after the last. */
char *lines_next(Lines *lines);

/* The folder for sockets and locks: TACET_RUN_DIR, else /run/tacet for root and the XDG runtime
 * folder's "tacet" for others. It may not exist yet. The caller frees the result. */
char *file_run_dir(void);
#define SYSTEM_RUN_DIR "/run/tacet"

/* The folder for what outlives a boot: TACET_STATE_DIR, else /var/lib/tacet for root and the XDG
 * state folder's "tacet" for others. It may not exist yet. The caller frees the result. */
char *file_state_dir(void);

#define SM_SOCKET_NAME "tacet-sm.sock"

/* A path that starts from this program's folder, made absolute. The caller frees the result. */
char *file_beside_program(const char *path);
