/* The health of each cable, judged from a view of the fabric at one moment. */
#pragma once

#include "perf/events.h"
#include "perf/readings.h"
#include "plan/plan.h"

/* A link that goes down more often than this, with no long calm between, is flapping. */
enum { BEARABLE_FAILURES = 3 };

typedef struct {
    Event *last; /* its last going down */
    unsigned n_lately;
} Failures;

/* The event loop makes and frees it. In between, any one thread may use it. */
typedef struct {
    Plan *plan;         /* NULL unless we are master */
    Readings *readings; /* or NULL */
    GPtrArray *events;
    GArray *failures; /* of Failures */
    Micros now;

    /* From fabric_view_count_links: */
    GHashTable *n_failures; /* by PortId */
    GPtrArray *lost;        /* the Failures of links that are still down */
} FabricView;

void fabric_view_clear(FabricView *view);

/* A PortId stands for the link that leaves that port; higher numbers stand for lost links. */
typedef uint32_t LinkId;
/* Returns the bound of the ids. Call it before any function below. */
LinkId fabric_view_count_links(FabricView *view);
/* Whether the id is the one, of a link's two, by which it is listed. Switches come first. */
bool link_is_listed(const FabricView *view, LinkId id);

/* The worst first. */
typedef enum {
    PROBLEM_ERRORS,
    PROBLEM_FLAPPING,
    PROBLEM_DOWN,
    PROBLEM_DEGRADED,
    PROBLEM_CONGESTED,
    N_PROBLEMS,
} Problem;
extern const char *const problem_names[N_PROBLEMS];

enum { LINK_LOST = LINK_HELD + 1 };
const char *link_state_name(unsigned state);

typedef struct {
    LinkEnd ends[2];
    const PortTally *tallies[2]; /* NULL for an end that has not been read */
    unsigned state;              /* a LinkUse, or LINK_LOST */
    LinkRate rate, capable_rate;
    unsigned problems; /* a bit for each */
    unsigned n_failures;
    double bytes_per_second[2]; /* leaving each end */
    double load;                /* of the busier direction, as a share of the rate */
} Link;

Link link_judge(const FabricView *view, LinkId id);
/* What is left of a rate once the line code is paid for. */
double link_rate_bytes(LinkRate rate);
