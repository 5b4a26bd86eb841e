/* The whole manager on a rehearsal: what it would change if it were master now, at this port. */
#pragma once

#include "control/command.h"
#include "sm/manager.h"

typedef struct DryRun DryRun;

/* The setup's config must have dry_run set. Consumes reply, which it sends from the loop once one
 * sweep has been rehearsed. The caller owns the result; NULL means that the reply has failed. */
DryRun *dry_run_start(const ManagerSetup *setup, Reply *reply);
void dry_run_free(DryRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DryRun, dry_run_free)
