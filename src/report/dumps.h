/* OpenSM's dump files, laid out as ibdmchk and sites' scripts expect. Any thread may write them. */
#pragma once

#include "plan/plan.h"
#include "report/output.h"

/* One block of one switch's multicast table. */
typedef struct {
    NodeId at;
    uint16_t block, position;
    uint8_t masks[SMP_DATA_SIZE];
} DumpedMasks;

typedef struct {
    const Plan *plan;
    const GArray *multicast; /* of DumpedMasks, in the order of their fields; or NULL */
} DumpSource;

typedef enum {
    DUMP_LINKS = 1,     /* opensm-subnet.lst, and a tree's host order and roots */
    DUMP_UNICAST = 2,   /* opensm.fdbs, opensm-lfts.dump, the LID matrix and the SL-to-VL tables */
    DUMP_MULTICAST = 4, /* opensm.mcfdbs */
    DUMP_ALL = 7,
} DumpKinds;

/* Replaces those files in the folder, and removes any of them that no longer applies. */
bool dumps_write(const char *folder, DumpKinds kinds, const DumpSource *source,
                 const atomic_bool *is_cancelled, GError **error);

/* Each takes a DumpSource. */
Writer dump_lfts, dump_host_order;
