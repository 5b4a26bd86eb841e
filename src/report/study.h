/* Routes a topology file as the manager would, or loads another manager's tables, and judges the
 * result. */
#pragma once

#include "report/change.h"
#include "report/credit_loop.h"
#include "report/patterns.h"
#include "report/quality.h"

/* Every path but the first may be NULL. */
typedef struct {
    const char *topology, *node_name_map;
    RouteSettings routing;
    int lmc;        /* -1 for the file's */
    unsigned n_vls; /* of each link */
    unsigned n_threads;

    const char *earlier_topology;
    char **failures;

    const char *lft_dump, *vl_dump, *path_sls;
    unsigned sl;
} StudyRequest;

typedef struct {
    Plan *plan;
    double route_seconds; /* with verification */
    GPtrArray *notes;     /* sentences on the settings and the routing */
    Quality quality;
    Patterns patterns;
    unsigned n_unserved_switches;

    /* The routing that `plan` was repaired or extended from, or NULL. */
    Plan *earlier;
    Quality earlier_quality;
    Patterns earlier_patterns;
    Change change;

    bool is_audit;
    bool knows_vls, knows_sls;
    unsigned sl;
    unsigned n_switches_without_table;
    Lid omitted_lid;       /* by the dump, so not judged */
    GArray *loop;          /* of LoopStep */
    bool loop_is_of_hosts; /* and not one that needs the switches' own packets too */
} Study;

/* The caller owns the result; NULL means *error is set. */
Study *study_make(const StudyRequest *request, GError **error);
/* Fills in the patterns, which on a small fabric take longer than all the rest. */
void study_try_patterns(Study *study, unsigned n_threads);
void study_free(Study *study);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Study, study_free)

static inline bool study_is_sound(const Study *study)
{
    return !study->quality.lost_pairs && !study->loop_is_of_hosts;
}
