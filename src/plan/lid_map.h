/* The LIDs that ports have been given, absent ports included, and the file that keeps them.
 * Any thread may use a map, but only one at a time. */
#pragma once

#include "fabric/addresses.h"

typedef struct LidMap LidMap;
LidMap *lid_map_new(void);
void lid_map_free(LidMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LidMap, lid_map_free)

/* The first of the port's LIDs, or LID_NONE. */
Lid lid_map_find(const LidMap *map, Guid port);
/* Who holds the LID, or GUID_NONE. */
Guid lid_map_holder(const LidMap *map, Lid lid);
/* Whoever held any of these LIDs loses all of theirs. Returns whether anything changed. */
bool lid_map_set(LidMap *map, Guid port, Lid first, unsigned count);
/* Adds each port of the other map that this one lacks, if its LIDs are free here. */
void lid_map_fill_from(LidMap *map, const LidMap *other);

/* Reads our own file or OpenSM's guid2lid. A line that cannot be used is skipped, and the first
 * such is described in *flaw: a damaged file must not keep a fabric down. NULL means *error is set.
 */
LidMap *lid_map_read(const char *path, GError **flaw, GError **error);
/* The same for a file's text, which it cuts up. */
LidMap *lid_map_parse(char *text, const char *path, GError **flaw, GError **error);
/* The file's text, which the caller frees. */
GString *lid_map_format(const LidMap *map);
