/* Keeps OpenSM's dump files up to date, on a thread of low priority and within a share of one CPU.
 * Only the event loop's thread calls it. */
#pragma once

#include "sm/manager.h"

typedef struct DumpFiles DumpFiles;

/* Listens to the manager's sweeps, so it must be freed with the manager, and just before it. */
DumpFiles *dump_files_new(Manager *manager);
/* Gives up what is not yet written, unless the manager was started to sweep once. */
void dump_files_free(DumpFiles *files);
