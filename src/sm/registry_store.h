/* The registry's settings and files: our own, for a restart, and OpenSM's opensm-sa.dump if asked
 * for. They are written off the loop, soon after a change, and only by a master. */
#pragma once

#include "base/throttle.h"
#include "sa/dump.h"
#include "sm/config.h"

typedef struct {
    char *paths[2]; /* the second may be NULL */
    SaDump *dump;   /* NULL to remove our own file */
    GError *failure;
} RegistrySave;

typedef struct {
    Registry *registry;
    char *own_path, *dump_path;
    uint64_t saved_version;
    Timer timer;
    Throttle pace;
    Background *job;
    RegistrySave save;
} RegistryStore;

/* Loads sa_db_file, or else our own file. One that is missing or broken costs only what it held. */
void registry_store_init(RegistryStore *store, Registry *registry, const char *folder,
                         Guid own_port, const SmConfig *config);
/* Finishes saving. */
void registry_store_clear(RegistryStore *store);
void registry_store_configure(RegistryStore *store, const SmConfig *config);
void registry_store_save_soon(RegistryStore *store);
