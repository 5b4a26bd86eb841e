/* Finds a credit loop in any tables, to show to a person. */
#pragma once

#include "fabric/sl_dumps.h"
#include "plan/plan.h"

/* Packets for `lid` on this cable and VL wait for the next step's; the last's wait for the first.
 */
typedef struct {
    PortId from;
    uint8_t vl;
    Lid lid;
} LoopStep;

typedef struct {
    const VlDump *vls;       /* without it, all traffic shares one VL */
    const PathSls *path_sls; /* without it, all traffic takes `sl` */
    unsigned sl;
    bool with_switches; /* packets from and to switches count too */
} LoopTraffic;

/* A short loop of LoopSteps, which is empty if there is none. The caller owns it. */
GArray *credit_loop_find(const Plan *plan, const LoopTraffic *traffic);
