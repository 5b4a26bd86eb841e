/* Which manager is master: the SMInfo state machine. A sweep asks the other managers and then has
 * the election decide; between sweeps, they speak to us. */
#pragma once

#include "sm/fence.h"
#include "sm/group_census.h"
#include "sm/handover.h"
#include "sm/mirror.h"
#include "sm/watch.h"

typedef enum {
    NEWS_START_OVER, /* our role has changed, or nothing that we know of the fabric holds */
    NEWS_DOUBT,      /* the fence has shut, until a sweep has looked for another master */
    NEWS_MISSED,     /* any port may have changed with no trace on its switch */
    NEWS_RIVAL,      /* a manager has started or changed, at the port named */
} ElectionNews;

typedef void ElectionListener(void *data, ElectionNews news, Guid port);

/* A better OpenSM that polls a master raises a trap, and does nothing more until that is repressed
 * or times out, of which ibsim lets neither happen. So just after a manager has started, a question
 * from one that is not tacet waits until we have looked, and perhaps handed over. */
typedef struct {
    Micros is_wise_until;
    Timer timer;
    MadAddress from;
    uint8_t bytes[MAD_SIZE];
    bool is_waiting, has_looked;
} Deferral;

struct Election {
    Subnet *subnet;
    Transport *transport;
    ElectionListener *listener;
    void *data;

    Guid own_guid;
    Lid own_lid;
    uint32_t own_capabilities;
    SmState state;
    GArray *rivals;
    uint32_t last_serial;
    Batch errands; /* requests that nothing waits for */

    GArray *askers; /* GUIDs of managers that have asked us while we discover */
    enum { NO_STRANGER, STRANGER_ASKED, STRANGER_SOUGHT } stranger; /* one that gave no GUID */
    bool has_looked_twice;
    Guid contested_with;
    bool was_contested; /* by a master, which may have written anything */
    enum { AWAKE, MAY_HAVE_SLEPT, HAS_SLEPT } sleep;
    bool has_read_own_port; /* with this sweep's questions */
    Lid named_master;       /* by our port, then */

    Deferral deferral;
    Fence fence;
    Watch watch;
    Handover handover;
    Mirror mirror;
    GroupCensus census;
};

/* The subnet's requests are to be sent through the fence. */
void election_init(Election *election, Subnet *subnet, Transport *transport,
                   ElectionListener *listener, void *data);
void election_clear(Election *election);
void election_enter(Election *election, SmState state);

/* After discovery: queues a question for each other manager that is new or bears watching. */
void election_ask(Election *election);

typedef enum {
    VERDICT_CONFIGURE,           /* the fence is open */
    VERDICT_CONFIGURE_AND_WATCH, /* a better manager is starting, and will want a handover */
    VERDICT_UNDECIDED,           /* a manager that cannot be heard may be master */
    VERDICT_WAIT,                /* for a handover, ours or another master's */
    VERDICT_STAND_BY,
} Verdict;

/* Once those are answered, unless there has been a doubt since the discovery began. */
Verdict election_decide(Election *election, const Snapshot *snap);
/* After the priority has changed. */
void election_reconsider(Election *election);

/* In election_orders.c. Answers a Get or Set of SMInfo. */
void election_receive(Election *election, const Mad *request);
/* Sees each trap, for those that tell of a new manager. */
void election_overhear(Election *election, const Mad *trap);

/* The rest is for the election's parts. */

/* Each result is NULL if there is none, and valid until election_ask. */
Rival *election_find_rival(const Election *election, Guid guid);
Rival *election_find_serial(const Election *election, uint32_t serial);
#define STATE(state) (1U << SM_##state)
/* Of those that have a say and are in one of the states. */
const Rival *election_best_rival(const Election *election, unsigned states);

/* Takes what a rival has said of itself outside a sweep. */
void election_hear(Election *election, Rival *rival, const uint8_t *info);
/* Answers the question that waits, if one does. Its argument is the election. */
void election_answer_deferred(void *data);
void election_lose_rival(Election *election, Rival *rival);
void election_stand_by(Election *election, const Rival *leader);
void election_start_over(Election *election, SmState state);
void election_doubt(Election *election);
