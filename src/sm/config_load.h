/* Settings from the presets, then the file, then the flags. */
#pragma once

#include "base/option_flags.h"
#include "fabric/snapshot.h"
#include "sm/config.h"

typedef struct {
    SmConfig *config;
    Snapshot *expected_topology; /* or NULL */
    GPtrArray *warnings;         /* of text */
    unsigned n_typos;            /* among them */
} LoadedConfig;

/* Reads and checks everything, and changes nothing else. NULL means *error is set. */
LoadedConfig *config_load(const GArray *flags, GError **error);
void loaded_config_free(LoadedConfig *loaded);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LoadedConfig, loaded_config_free)
