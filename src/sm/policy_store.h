/* Which policy is in force, and the guards that keep isolation from failing open. */
#pragma once

#include "base/log.h"
#include "policy/policy.h"
#include "sm/config.h"

/* Reads the files that the settings name. NULL means *error is set. */
Policy *policy_load(const SmConfig *config, GPtrArray *warnings, GError **error);

/* Fails if the settings have no partitions, though the folder holds a copy of some that were in
 * force: from the same file, or on own_port, which may be GUID_NONE. */
bool policy_check_none_vanished(const SmConfig *config, const char *folder, Guid own_port,
                                GError **error);

typedef struct {
    char *folder;
    Guid own_port;
    Policy *configured;
    /* The same with the partitions found on the fabric, if none are configured; or NULL. */
    Policy *inherited;
    Policy *last_written; /* or NULL */

    bool is_taking_over; /* no port's table has been written by this manager yet */
    bool must_inherit;   /* a port shows keys that the policy in force did not give it */
} PolicyStore;

void policy_store_init(PolicyStore *store, const char *folder, Guid own_port);
void policy_store_clear(PolicyStore *store);

/* Whether the settings' policy may follow the one in force, or the last that was. */
bool policy_store_check(const PolicyStore *store, const SmConfig *config, GError **error);
/* Puts it in force, and keeps a copy. Returns whether it differs from the last. */
bool policy_store_adopt(PolicyStore *store, const SmConfig *config, Log *log);

static inline Policy *policy_in_force(const PolicyStore *store)
{
    return store->inherited ? store->inherited : store->configured;
}

#define POLICY_FOR_NO_PARTITIONS "Default=0x7fff, ipoib : ALL=full;"
