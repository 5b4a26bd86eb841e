#include "queue/lists.h"

void text_replace(char **field, const char *text)
{
    char *copy = g_strdup(text);
    g_free(*field);
    *field = copy;
}

char *list_join(const GPtrArray *list, const char *separator)
{
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < list->len; i++)
        g_string_append(g_string_append(text, i ? separator : ""), list->pdata[i]);
    return g_string_free(text, FALSE);
}

void list_add_items(GPtrArray *list, const char *items)
{
    g_auto(GStrv) parts = g_strsplit(items, ",", 0);
    for (char **part = parts; *part; part++)
        if (*g_strstrip(*part))
            g_ptr_array_add(list, g_strdup(*part));
}

GPtrArray *list_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

char **list_words(GPtrArray *list)
{
    g_ptr_array_add(list, NULL);
    g_ptr_array_steal_index(list, list->len - 1);
    return (char **)list->pdata;
}
