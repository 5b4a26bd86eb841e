/* Settings from the presets, then the file, then the flags. */
#pragma once

#include "base/option_flags.h"
#include "fabric/snapshot.h"
#include "sm/config.h"

typedef struct {
    SmConfig *config;
    SmConfig *from_file;
    GArray *flags;        /* those that still hold */
    unsigned n_idle_keys; /* in the file */
    char *path;
    Snapshot *expected_topology; /* or NULL */
    GPtrArray *warnings;         /* of text */
    const char *last_typo;       /* one of them, or NULL */
    unsigned n_typos;
} LoadedConfig;

/* Reads and checks everything, and changes nothing else. A flag holds until the file's value for it
 * differs from `earlier`, which is NULL at start. NULL means *error is set. */
LoadedConfig *config_load(const GArray *flags, const SmConfig *earlier, GError **error);
void loaded_config_free(LoadedConfig *loaded);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LoadedConfig, loaded_config_free)

/* OSM_CACHE_DIR, or its default. */
const char *sm_state_folder(void);
