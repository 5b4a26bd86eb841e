/* What to tell a site about the keys and flags that it has set and that have no effect. */
#pragma once

#include "base/option_file.h"
#include "base/option_flags.h"

typedef struct {
    const char *path;
    GPtrArray *warnings; /* of text */
    GPtrArray *own_keys;
    GString *names;        /* of the first few */
    const char *last_typo; /* one of the warnings */
    unsigned n_named, n_typos;
    unsigned n_keys; /* in the file, of any kind, that a rewritten one would lose */
} IdleSettings;

/* Borrows warnings. */
void idle_settings_init(IdleSettings *idle, GPtrArray *warnings);
void idle_settings_clear(IdleSettings *idle);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(IdleSettings, idle_settings_clear)

IdleKeyFound idle_settings_note_key;
/* Adds the one summary, of the keys noted and of these Flags. */
void idle_settings_sum_up(IdleSettings *idle, const GArray *flags);
