/* Which jobs a caller means. A selector is an id, ID.TASKS, or a pattern of names. */
#pragma once

#include "queue/roster.h"

/* A comma-separated list of patterns of owners' names. An empty one takes everyone. */
typedef struct {
    GStrv patterns;
    GHashTable *verdicts; /* by interned name */
} Users;

/* Clear it whether or not this succeeds. */
bool users_parse(Users *users, const char *list, GError **error);
void users_clear(Users *users);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Users, users_clear)
bool users_include(Users *users, const Entry *entry);

typedef struct {
    int64_t id;
    TaskRange tasks;
    bool some_tasks;
} Choice;

typedef struct {
    /* A name stands for the caller's own jobs, unless users are given or anyones is set. */
    const char *users;
    uid_t caller;
    bool anyones;

    GArray *choices;    /* in the order of their ids, and no whole job twice */
    GPtrArray *unknown; /* the selectors, borrowed, that stand for no job */
} Selection;

/* Fills in the last two. It refuses selectors that would keep the daemon from its other callers. */
bool selection_make(Selection *selection, const Roster *roster, char *const *selectors,
                    size_t n_selectors, GError **error);
void selection_clear(Selection *selection);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Selection, selection_clear)

static inline const Choice *selection_at(const Selection *selection, unsigned index)
{
    return index < selection->choices->len ? &g_array_index(selection->choices, Choice, index)
                                           : NULL;
}
