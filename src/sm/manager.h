/* The subnet manager, whole, on any transport and any clock. Only the event loop's thread calls it.
 */
#pragma once

#include "sm/health.h"
#include "sm/rebalancer.h"
#include "sm/registry_store.h"
#include "sm/scheduler.h"

typedef struct {
    Subnet subnet;
    Transport *transport;
    Election election;
    Registry *registry;
    RegistryStore store;
    Sa *sa;
    Cables cables;
    Hold hold;
    LidStore lids;
    Legacy legacy;
    Scheduler scheduler;
    Health health;
    Rebalancer rebalancer;
} Manager;

/* All borrowed, and all outlive the manager; the config only until manager_configure. */
typedef struct {
    const SmConfig *config;
    Transport *transport;
    Clock *clock;
    Log *log;
    const char *state_folder;
    Guid port_guid; /* names the state files */
} ManagerSetup;

/* Reads the state files, and sweeps once the loop runs. NULL means *error is set. */
Manager *manager_new(const ManagerSetup *setup, GError **error);
void manager_free(Manager *manager);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Manager, manager_free)

/* Refuses settings that would drop the partitions unasked, and stores a new M_Key. It must pass
 * before manager_configure is given another policy or key. */
bool manager_prepare(Manager *manager, const SmConfig *config, GError **error);
/* Takes new settings, of which those that need a restart must be as they were. */
void manager_configure(Manager *manager, const SmConfig *config);

/* Whether we are master, the fabric matches the plan, and no sweep is running or wanted. */
bool manager_is_settled(const Manager *manager);
