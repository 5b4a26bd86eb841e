/* Text on its way to a file, which may run to gigabytes. Any one thread may use an output. */
#pragma once

#include <glib.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
    GString *text;
    int fd;                          /* -1 keeps all the text */
    int failure;                     /* an errno value */
    const atomic_bool *is_cancelled; /* or NULL */
} Output;

/* Writers call this now and then, and stop if it returns false. */
bool output_goes_on(Output *out);

typedef void Writer(Output *out, const void *source);

/* Readers of the path see all of the old file or all of the new. */
bool output_replace(const char *path, Writer *writer, const void *source,
                    const atomic_bool *is_cancelled, GError **error);
/* For a path that a user gives, which is treated as by file_write_output; "-" is standard output.
 */
bool output_write(const char *path, Writer *writer, const void *source, GError **error);

/* Appends printable text, with each of `delimiters` as \xNN so that it ends no field. Text past
 * OUTPUT_LONGEST_NAME bytes is left out, since other programs read lines into small buffers. */
enum { OUTPUT_LONGEST_NAME = 200 };
void output_name(GString *text, const char *name, const char *delimiters);
