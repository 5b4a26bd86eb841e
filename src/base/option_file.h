/* Settings as a file of "key value" lines. */
#pragma once

#include "base/option.h"

enum { OPTION_FILE_MAX_BYTES = 1 << 20 };

/* For each line whose key is unknown, when option is NULL, or lacks full support. key is printable.
 */
typedef void IdleKeyFound(void *data, const Option *option, const char *key, const char *value,
                          unsigned line);

/* Stops at the first bad value, naming file, line and cause. */
bool options_read_file(const OptionTable *table, void *settings, const char *path,
                       IdleKeyFound *idle, void *data, GError **error);

/* A file that reads back to the same working settings, less the secret ones unless they are asked
 * for. */
GString *options_format_file(const OptionTable *table, const void *settings, bool with_secrets);
