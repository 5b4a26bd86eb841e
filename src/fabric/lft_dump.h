/* Unicast tables as others save them: opensm-lfts.dump, opensm.fdbs (which ibdiagnet also writes),
 * and the output of dump_fts and ibroute. Never changes once read. */
#pragma once

#include "fabric/addresses.h"

typedef struct {
    GHashTable *tables; /* by a switch's GUID */
    Guid *port_of_lid;  /* by LID, as the dump's comments say; GUID_NONE where they do not */
    Lid top;
    /* dump_fts leaves out the highest LID if that begins a block. Else LID_NONE. */
    Lid omitted;
} LftDump;

/* The caller owns the result; NULL means *error names the file, the line and the cause. */
LftDump *lft_dump_read(const char *path, GError **error);
void lft_dump_free(LftDump *dump);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LftDump, lft_dump_free)

/* For each LID below n_lids, the one that its port had in the dump: found by port GUID where the
 * dump names ports, and else the same LID. LID_NONE if it had none. The caller frees the result. */
Lid *lft_dump_match_lids(const LftDump *dump, const Snapshot *snap, const Addresses *addresses,
                         uint32_t n_lids);

/* Fills n_lids entries with a switch's table, and with LFT_DROP where the dump has nothing. The
 * ports are as dumped, and may not exist. Returns false if the dump lacks the switch. */
bool lft_dump_fill(const LftDump *dump, Guid switch_guid, const Lid *dumped_lids, uint32_t n_lids,
                   uint8_t *entries);
