/* One routing in the making, with what is worked out on the way to it. For the router and the
 * engines alone. */
#pragma once

#include "route/homes.h"
#include "route/router.h"
#include "route/verify.h"
#include "route/waits.h"

/* Where a LID was last routed to. */
typedef struct {
    Guid at;
    uint8_t port;
    Climb climb;
} Berth;

/* An entry that has left its home for balance, because its path broke further on. */
typedef struct {
    Guid at;
    Lid lid;
    uint8_t port;
} Detour;

typedef struct {
    Graph graph; /* the run's, but with trunks of its own, since some are left out */
    Shape shape;
    Hops hops;
    Guid hub; /* to be taken whenever it is there */
    GArray *detours;
    bool is_in_charge; /* all entries are among its allowed hops */
    bool is_repair;
} Tree;

typedef struct Run Run;
struct Run {
    Snapshot *snap;
    RouteOptions *options; /* never NULL */
    Routing *routing;
    Graph graph;
    uint16_t *level;
    Climb *climbs; /* by LID */
    /* Faults too can change what looks like a leaf, but only new hosts make that last. */
    bool has_new_hosts;
    Tree tree;
    Proof *proof;

    /* Only while it is being made. */
    const RouteRequest *request;
    const Run *last;           /* NULL when routing afresh */
    const OldTable *installed; /* the same, or when the switches hold nothing */
    const Homes *homes;
    OldTable *present; /* by switch: what the last run gave it, or else what it holds */
    Waits waits;       /* from the graph engine, if that made the tables */
    bool met_a_cycle;  /* in the tables that it was last given to mend */
};

/* Finds the exits, the graph and the levels. `berths` is by LID. */
Run *run_new(const RouteRequest *request, const GArray *berths, const Run *last, bool afresh);
void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

void run_name_engine(Run *run, Engine engine, const char *format, ...) G_GNUC_PRINTF(3, 4);
void run_note(Run *run, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* By switch; the caller frees the array. */
OldTable *run_home_tables(const Run *run);

typedef struct {
    uint64_t n_host, n_other; /* entries that led to their LID, by whether host traffic passed */
    bool went_round;
} Moves;

/* How the run's tables differ from others. */
Moves run_count_moves(const Run *run, const OldTable *from);
/* Notes how many whole host routes of those tables have moved, if any have, and why. */
void run_explain_moves(Run *run, const OldTable *from, const char *why);

/* Whether the tables, by switch, lead from s to the LID over the run's trunks. */
bool run_path_is_whole(const Run *run, const OldTable *tables, Switch s, size_t lid);
/* Whether it has more trunks than the last run. */
bool run_has_more_trunks(const Run *run);
