#include "sm/group_census.h"

#include <string.h>

#include "sm/election.h"

#define PERIOD SECONDS(30)
/* MLIDs are given out from the lowest up, so a long run of free ones is taken for the end. */
enum { LONGEST_GAP = 64, REST_FOR_EACH_MOMENT_OF_WORK = 100 };

static void end_count(GroupCensus *census, bool is_complete)
{
    if (is_complete) {
        g_clear_pointer(&census->groups, g_array_unref);
        census->groups = g_steal_pointer(&census->found);
    }
    g_clear_pointer(&census->found, g_array_unref);
    census->has_tried = true;
    Micros spent = is_complete ? clock_now(census->timer.clock) - census->began_at : 0;
    timer_start(&census->timer, MAX(PERIOD, spent * REST_FOR_EACH_MOMENT_OF_WORK));
    watch_hurry(&census->election->watch);
}

static void ask(GroupCensus *census)
{
    const SmConfig *config = census->election->subnet->config;
    if (census->n_tries++ > config->transaction_retries) {
        end_count(census, false);
        return;
    }
    uint8_t bytes[MAD_SIZE];
    smp_init(bytes, METHOD_GET, ATTR_MEMBER_RECORD, 0);
    put(bytes, MAD_CLASS, CLASS_SA);
    put(bytes, MAD_CLASS_VERSION, SA_CLASS_VERSION);
    put(bytes, MAD_OWN_TID, ++census->tid);
    put(bytes, SA_COMPONENTS, 1U << MEMBER_HAS_MLID);
    put(bytes + SA_DATA_AT, MEMBER_MLID, census->mlid);
    Transport *transport = census->election->transport;
    transport->send(transport, &(Mad){census->master, false, sizeof bytes, bytes},
                    (unsigned)config->transaction_timeout, NULL);
    timer_start(&census->timer, MILLISECONDS(config->transaction_timeout));
}

void group_census_receive(GroupCensus *census, const Mad *mad)
{
    if (!census->found || mad->timed_out || get32(mad->bytes, MAD_OWN_TID) != census->tid)
        return;
    unsigned status = get16(mad->bytes, MAD_STATUS);
    if (status == STATUS_OK && mad->length >= SA_DATA_AT + MEMBER_RECORD_SIZE)
        g_array_append_vals(census->found, mad->bytes + SA_DATA_AT, 1);
    if (status == STATUS_OK || status == SA_TOO_MANY_RECORDS)
        census->last_in_use = census->mlid;
    census->n_tries = 0;
    if (++census->mlid == LID_PERMISSIVE || census->mlid - census->last_in_use > LONGEST_GAP)
        end_count(census, true);
    else
        ask(census);
}

static bool prepare_own_port(const Request *request, uint8_t *mad)
{
    const Election *election = ((const GroupCensus *)request->owner)->election;
    rival_address(election, election->own_guid, &(Path){0}, ATTR_PORT_INFO, mad);
    return true;
}

/* The master may have given us our LID only after we had discovered the fabric. */
static void finish_own_port(const Request *request, const uint8_t *data,
                            unsigned status G_GNUC_UNUSED)
{
    GroupCensus *census = request->owner;
    Election *election = census->election;
    if (!census->is_on || census->found)
        return;
    Lid named = data ? get16(data, PORT_SM_LID) : LID_NONE;
    if (!named || named >= LID_FIRST_MULTICAST || named == get16(data, PORT_LID)) {
        end_count(census, false);
        return;
    }
    Rival *master = election_find_rival(election, election->watch.guid);
    if (master)
        master->lid = named;
    election->own_lid = get16(data, PORT_LID);
    census->master = (MadAddress){.lid = named, .qp = 1, .sl = get8(data, PORT_SM_SL)};
    census->found = g_array_new(FALSE, FALSE, sizeof(GroupRecord));
    census->mlid = census->last_in_use = LID_FIRST_MULTICAST;
    census->n_tries = 0;
    census->began_at = clock_now(census->timer.clock);
    ask(census);
}

static void on_timer(void *data)
{
    static const RequestKind kind = {prepare_own_port, finish_own_port, false};
    GroupCensus *census = data;
    if (census->found)
        ask(census);
    else
        requests_submit(census->election->subnet->requests, NULL,
                        (Request){&kind, &census->election->errands, .owner = census});
}

void group_census_init(GroupCensus *census, Election *election)
{
    *census = (GroupCensus){.election = election};
    timer_init(&census->timer, election->subnet->clock, on_timer, census);
}

void group_census_clear(GroupCensus *census)
{
    group_census_stop(census);
    g_clear_pointer(&census->groups, g_array_unref);
}

void group_census_start(GroupCensus *census)
{
    census->is_on = true;
    if (!census->found)
        timer_start(&census->timer, 0);
}

bool group_census_needs_time(const GroupCensus *census)
{
    return census->is_on && !census->has_tried;
}

void group_census_stop(GroupCensus *census)
{
    timer_stop(&census->timer);
    g_clear_pointer(&census->found, g_array_unref);
    census->is_on = false;
}
