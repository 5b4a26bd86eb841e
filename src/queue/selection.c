#include "queue/selection.h"

#include <fnmatch.h>
#include <string.h>

#include "base/error.h"

enum {
    LONGEST_SELECTOR = 1000,
    LONGEST_USERS = 65536,
    MOST_TASK_RANGES = 10000,
    MOST_COMPARISONS = 10000000,
};

bool users_parse(Users *users, const char *list, GError **error)
{
    bool fits = strlen(list) <= LONGEST_USERS;
    *users = (Users){g_strsplit(fits ? list : "", ",", 0), g_hash_table_new(NULL, NULL)};
    return fits ||
           error_set(error, ERR_LIMIT, "the limit for a list of users is %d bytes", LONGEST_USERS);
}

void users_clear(Users *users)
{
    g_strfreev(users->patterns);
    g_hash_table_unref(users->verdicts);
}

bool users_include(Users *users, const Entry *entry)
{
    void *known;
    if (g_hash_table_lookup_extended(users->verdicts, entry->owner, NULL, &known))
        return known != NULL;
    bool included = !*users->patterns;
    for (char **pattern = users->patterns; *pattern && !included; pattern++)
        included = strcmp(*pattern, entry->owner) == 0 || fnmatch(*pattern, entry->owner, 0) == 0;
    g_hash_table_insert(users->verdicts, (void *)entry->owner, GINT_TO_POINTER(included));
    return included;
}

typedef struct {
    Selection *selection;
    const Roster *roster;
    Users *users;
    GHashTable *taken; /* the entries that are chosen whole */
    size_t n_comparisons, n_ranges;
} Search;

static bool parse_id(const char *selector, Choice *choice)
{
    char *end;
    int64_t id = g_ascii_strtoll(selector, &end, 10);
    *choice = (Choice){id, ALL_TASKS, *end == '.'};
    return g_ascii_isdigit(*selector) &&
           (!*end || (*end == '.' && task_range_parse(end + 1, &choice->tasks, NULL)));
}

static void take(Search *search, Entry *entry, Choice choice)
{
    search->n_ranges += choice.some_tasks;
    if (choice.some_tasks || g_hash_table_add(search->taken, entry))
        g_array_append_val(search->selection->choices, choice);
}

/* Returns whether the selector stands for any job. */
static bool follow(Search *search, const char *selector)
{
    const Selection *selection = search->selection;
    Choice choice;
    if (parse_id(selector, &choice)) {
        Entry *entry = roster_find(search->roster, choice.id);
        if (!entry || !users_include(search->users, entry))
            return false;
        take(search, entry, choice);
        return true;
    }
    bool found = false, by_users = selection->anyones || *search->users->patterns;
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    search->n_comparisons += roster_match(search->roster, selector, entries);
    for (unsigned i = 0; i < entries->len; i++) {
        Entry *entry = entries->pdata[i];
        if (by_users ? users_include(search->users, entry) : entry->uid == selection->caller) {
            take(search, entry, (Choice){entry->id, ALL_TASKS, false});
            found = true;
        }
    }
    return found;
}

static bool follow_within_limits(Search *search, const char *selector, GError **error)
{
    if (strlen(selector) > LONGEST_SELECTOR)
        return error_set(error, ERR_LIMIT, "the limit for a job's name or pattern is %d bytes",
                         LONGEST_SELECTOR);
    if (!follow(search, selector))
        g_ptr_array_add(search->selection->unknown, (char *)selector);
    if (search->n_ranges > MOST_TASK_RANGES)
        return error_set(error, ERR_LIMIT, "the limit for one command is %d ranges of tasks",
                         MOST_TASK_RANGES);
    return search->n_comparisons <= MOST_COMPARISONS ||
           error_set(error, ERR_LIMIT,
                     "the limit for one command is %d comparisons with jobs' names; give ids, or "
                     "patterns that begin with more letters",
                     MOST_COMPARISONS);
}

static int by_id(const void *a, const void *b)
{
    int64_t left = ((const Choice *)a)->id, right = ((const Choice *)b)->id;
    return (left > right) - (left < right);
}

bool selection_make(Selection *selection, const Roster *roster, char *const *selectors,
                    size_t n_selectors, GError **error)
{
    selection->choices = g_array_new(FALSE, FALSE, sizeof(Choice));
    selection->unknown = g_ptr_array_new();
    g_auto(Users) users;
    if (!users_parse(&users, selection->users ?: "", error))
        return false;
    if (n_selectors > MOST_SELECTORS)
        return error_set(error, ERR_LIMIT, "the limit for a list of jobs is %d", MOST_SELECTORS);
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    Search search = {selection, roster, &users, taken, 0, 0};
    for (size_t i = 0; i < n_selectors; i++)
        if (!follow_within_limits(&search, selectors[i], error))
            return false;
    g_array_sort(selection->choices, by_id);
    return true;
}

void selection_clear(Selection *selection)
{
    g_clear_pointer(&selection->choices, g_array_unref);
    g_clear_pointer(&selection->unknown, g_ptr_array_unref);
}
