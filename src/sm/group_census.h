/* A master that is not tacet hands over nothing, so a manager that starts or
 * stands by asks its SA which group has which
 * MLID. One query for each MLID needs no RMPP and no key. */
#pragma once

#include "sm/rival.h"
#include "wire/sa.h"

typedef struct {
    uint8_t bytes[MEMBER_RECORD_SIZE];
} GroupRecord;

typedef struct {
    Election *election;
    GArray *groups; /* of GroupRecord, from the last count that was completed; or NULL */

    bool is_on, has_tried;
    GArray *found; /* NULL between counts */
    MadAddress master;
    uint32_t mlid, last_in_use, tid;
    unsigned n_tries;
    Micros began_at;
    Timer timer;
} GroupCensus;

void group_census_init(GroupCensus *census, Election *election);
void group_census_clear(GroupCensus *census);
/* Counts now, and then every half minute or so. */
void group_census_start(GroupCensus *census);
/* Whether our first count is under way, which a handover would cut short. */
bool group_census_needs_time(const GroupCensus *census);
/* Keeps the last result. */
void group_census_stop(GroupCensus *census);
/* Takes an answer to one of its queries, or one of those come back. */
void group_census_receive(GroupCensus *census, const Mad *mad);
