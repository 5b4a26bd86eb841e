/* The registry as OpenSM's opensm-sa.dump. It holds service keys, so it is for the owner's eyes. */
#pragma once

#include "sa/registry.h"

enum { SA_DUMP_MAX_BYTES = 1 << 30 };

/* A dump's lines, packed. Any thread may use one. */
typedef GByteArray SaDump;

/* The caller owns each result. The order of lines depends only on what they say. */
SaDump *sa_dump_take(const Registry *registry);
GString *sa_dump_format(const SaDump *dump);
/* Cuts text up. NULL means *error is set, with the line's number in front. */
SaDump *sa_dump_parse(char *text, GError **error);
SaDump *sa_dump_read(const char *path, GError **error);
/* Replaces all that the registry holds. No plan may be published; the next one decides what stays.
 */
void sa_dump_apply(const SaDump *dump, Registry *registry);

/* Take and format; parse and apply, all or nothing. */
GString *registry_dump(const Registry *registry);
bool registry_load(Registry *registry, const char *text, GError **error);
