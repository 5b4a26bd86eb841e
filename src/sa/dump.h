/* The registry as OpenSM's opensm-sa.dump. It holds service keys, so it is for the owner's eyes. */
#pragma once

#include "sa/registry.h"

/* A dump's lines, packed. Any thread may use one. */
typedef GByteArray SaDump;

/* The caller owns each result. The order of lines depends only on what they say. */
SaDump *sa_dump_take(const Registry *registry);
GString *sa_dump_format(const SaDump *dump);
/* NULL means *error names the file, the line and the cause. */
SaDump *sa_dump_read(const char *path, GError **error);
/* Replaces all that the registry holds. No plan may be published; the next one decides what stays.
 */
void sa_dump_apply(const SaDump *dump, Registry *registry);

/* The same with a text in memory. Loading is all or nothing. */
GString *registry_dump(const Registry *registry);
bool registry_load(Registry *registry, const char *text, GError **error);
