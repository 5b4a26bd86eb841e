/* Strings, and lists of them, that their holder owns. */
#pragma once

#include <glib.h>

/* Frees *field and puts a copy of text there. */
void text_replace(char **field, const char *text);

GPtrArray *list_new(void);
/* Appends the items of a comma-separated list. */
void list_add_items(GPtrArray *list, const char *items);
/* A borrowed view that ends with NULL. */
char **list_words(GPtrArray *list);
/* The caller frees the result. */
char *list_join(const GPtrArray *list, const char *separator);
