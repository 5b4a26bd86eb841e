#include <fnmatch.h>
#include <string.h>

#include "queue/commands.h"

bool users_include(const char *users, const char *name)
{
    if (!*users || strcmp(users, "*") == 0 || strcmp(users, name) == 0)
        return true;
    g_auto(GStrv) patterns = g_strsplit(users, ",", 0);
    for (char **pattern = patterns; *pattern; pattern++)
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    return false;
}

static bool parse_id(const char *selector, Choice *choice)
{
    char *end;
    *choice = (Choice){g_ascii_strtoll(selector, &end, 10), ALL_TASKS, *end == '.'};
    return g_ascii_isdigit(*selector) &&
           (!*end || (*end == '.' && task_range_parse(end + 1, &choice->tasks, NULL)));
}

static int by_id(const void *a, const void *b)
{
    return ((const Choice *)a)->id > ((const Choice *)b)->id ? 1 : -1;
}

GArray *queue_select(const Queue *queue, const char *selector, const char *users, uid_t caller,
                     bool anyones)
{
    GArray *choices = g_array_new(FALSE, FALSE, sizeof(Choice));
    Choice choice;
    if (selector && parse_id(selector, &choice)) {
        const Entry *entry = roster_find(queue->roster, choice.id);
        if (entry && users_include(users, entry->owner))
            g_array_append_val(choices, choice);
        return choices;
    }
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    roster_match(queue->roster, selector ?: "*", entries);
    for (unsigned i = 0; i < entries->len; i++) {
        const Entry *entry = entries->pdata[i];
        choice = (Choice){entry->id, ALL_TASKS, false};
        if (*users ? users_include(users, entry->owner) : anyones || entry->uid == caller)
            g_array_append_val(choices, choice);
    }
    g_array_sort(choices, by_id);
    return choices;
}
