/* What the policy files' parsers share: numbers, codes, and errors that quote the file safely. */
#pragma once

#include "base/error.h"
#include "wire/rate.h"

enum { POLICY_FILE_MAX_BYTES = 32 << 20 };

/* Sets an error of the form: `"word" complaint`. Returns false. */
bool word_refuse(GError **error, const char *word, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Each takes C notation, and NULL for a value that is missing. `what` names it in the error. */
bool word_number(const char *word, const char *what, uint64_t min, uint64_t max, uint64_t *number,
                 GError **error);
bool word_byte(const char *word, const char *what, uint8_t min, uint8_t max, uint8_t *byte,
               GError **error);
bool word_mtu(const char *word, uint8_t *code, GError **error);
bool word_rate(const char *word, uint8_t *code, GError **error);

/* Cuts the text at *rest at the first separator, and returns what came before, less the blanks
 * round it. *rest becomes NULL with the last piece. */
char *word_cut(char **rest, const char *separators);

/* Adds "path:line: text" to warnings, which may be NULL, unless there are many already. */
void word_warn(GPtrArray *warnings, const char *path, unsigned line, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
