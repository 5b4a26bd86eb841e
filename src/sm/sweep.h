/* One pass through the pipeline: discover, elect, plan, and write what differs. */
#pragma once

#include "sa/sa.h"
#include "sm/discovery.h"
#include "sm/legacy.h"

typedef struct {
    bool discovers; /* without it, only multicast trees are brought up to date */
    Look look;
    bool replans; /* even if discovery finds no change */
    bool afresh;
    bool rewrites_ports; /* since the settings have changed */
    size_t most_moves;   /* of entries, to take load off the busiest links */
} SweepOrder;

typedef enum {
    SWEEP_QUIET,     /* nothing had changed */
    SWEEP_SUBNET_UP, /* the fabric now matches a new plan */
    SWEEP_SETBACK,
    SWEEP_PORT_DOWN,
    SWEEP_NOT_MASTER,
} SweepOutcome;

typedef enum { PHASE_DISCOVER, PHASE_ROUTE, PHASE_PORTS, PHASE_TABLES, N_PHASES } Phase;

typedef struct {
    SweepOrder order;
    SweepOutcome outcome;
    bool wants_another; /* soon, though nothing went wrong */
    bool is_undecided;  /* a setback that changed nothing: the election needs another look */
    Micros ended_at, phase_time[N_PHASES];
    uint64_t n_requests;
    size_t n_blocks_changed, n_rebalanced;
} SweepReport;

/* All borrowed. */
typedef struct {
    Subnet *subnet;
    Election *election;
    Sa *sa;
    Registry *registry;
    Hold *hold;
    LidStore *lids;
    Legacy *legacy;
} SweepParts;

typedef struct Sweep Sweep;
typedef void SweepEnded(void *data, const SweepReport *report);

Sweep *sweep_new(const SweepParts *parts, SweepEnded *ended, void *data);
/* The subnet's requests must have been freed. */
void sweep_free(Sweep *sweep);

/* None may be running. */
void sweep_start(Sweep *sweep, SweepOrder order);
bool sweep_is_running(const Sweep *sweep);
/* Ends any running sweep early, and has the next believe nothing that this one learnt. */
void sweep_start_over(Sweep *sweep);
/* The fence has shut: a running sweep writes nothing more, and its election does not count. */
void sweep_doubt(Sweep *sweep);

/* The latest plan, borrowed until the loop next turns; NULL unless we are master. */
const Plan *sweep_plan(const Sweep *sweep);
/* The plan that admitting the links at these DevicePorts would lead to. It blocks, and no sweep
 * may be running. The caller owns the result. */
Plan *sweep_try_admitting(Sweep *sweep, const GPtrArray *ports, GError **error);
