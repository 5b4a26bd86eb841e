/* Another manager's SL-to-VL tables and service levels, for the switches of one snapshot. Each
 * borrows that snapshot. NULL means *error names the file, the line and the cause. */
#pragma once

#include "fabric/snapshot.h"

enum { N_VLS = 16 };

/* OpenSM's opensm-sl2vl.dump, or ibdiagnet's .slvl file. It must cover every switch. */
typedef struct VlDump VlDump;
VlDump *vl_dump_read(const char *path, const Snapshot *snap, GError **error);
void vl_dump_free(VlDump *dump);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VlDump, vl_dump_free)

/* For two ports of one switch; 0 where the dump has no row. */
unsigned vl_dump_lane(const VlDump *dump, const Port *in, const Port *out, unsigned sl);

/* ibdiagnet's .psl file: lines of a source's GUID, a destination LID and an SL. */
typedef struct PathSls PathSls;
PathSls *path_sls_read(const char *path, const Snapshot *snap, GError **error);
void path_sls_free(PathSls *sls);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PathSls, path_sls_free)

/* The set of SLs on which a switch and its hosts send to the LID; empty if the file has none. */
uint16_t path_sls_from(const PathSls *sls, NodeId s, Lid lid);
