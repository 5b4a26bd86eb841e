#pragma once

#include <glib.h>

/* Untrusted bytes as valid UTF-8 that cannot steer a terminal or forge a log line: bad sequences
 * become U+FFFD and control characters become "\xNN" or "\uNNNN". Reads at most max_length bytes,
 * or up to the NUL if that is -1. The caller frees the result. */
char *text_printable(const char *bytes, gssize max_length);

/* The candidate that word is most likely a typo of, or NULL if none is near. NULL ends the list. */
const char *text_nearest(const char *word, const char *const *candidates);

/* Which of the candidates word is, in any case, or -1. NULL ends the list. */
int text_index(const char *word, const char *const *candidates);
