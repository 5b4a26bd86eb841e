#include "sm/handover.h"

#include "sm/election.h"

#define OFFER_PERIOD SECONDS(5)
#define LONGEST_RESIGNATION SECONDS(2)
/* The heir's discovery will ask us our state, and would wait for an answer that was lost in our
 * exit. */
#define LINGERING MILLISECONDS(300)

static void leave(void *data)
{
    Handover *handover = data;
    handover->left(handover->left_data);
}

static void offer_to_next(Handover *handover)
{
    const Election *election = handover->election;
    const Rival *heir = election_best_rival(election, STATE(MASTER) | STATE(STANDBY));
    heir = heir ? heir : election_best_rival(election, STATE(DISCOVERING));
    if (heir && election->state == SM_MASTER)
        handover_begin(handover, heir);
    else
        timer_start(&handover->deadline, 0);
}

static bool prepare_offer(const Request *request, uint8_t *mad)
{
    Handover *handover = request->owner;
    if (handover->is_taken || handover->election->state != SM_MASTER)
        return false;
    sm_info_address(handover->election, handover->heir, &handover->paths[handover->n_sent++ % 2],
                    SM_HANDOVER, mad);
    return true;
}

static void finish_offer(const Request *request, const uint8_t *data, unsigned status G_GNUC_UNUSED)
{
    Handover *handover = request->owner;
    handover->is_taken |= data != NULL;
}

static void make_offer(void *data)
{
    static const RequestKind kind = {prepare_offer, finish_offer, false};
    Handover *handover = data;
    requests_submit(handover->election->subnet->requests, NULL,
                    (Request){&kind, &handover->offer, .owner = handover});
}

static void step_down(Handover *handover, Rival *heir)
{
    Election *election = handover->election;
    log_line(election->subnet->log, LEVEL_MILESTONE,
             "Handed the fabric to the manager at port " GUID_FMT, heir->guid);
    if (handover->left) {
        election_start_over(election, SM_NOT_ACTIVE);
        timer_start(&handover->deadline, LINGERING);
        return;
    }
    heir->state = SM_STANDBY; /* OpenSM answers first, and becomes master just after */
    election_stand_by(election, heir);
}

/* An offer that went unanswered may have been taken, so even then we look before we write. */
static void end_offer(void *data)
{
    Handover *handover = data;
    Election *election = handover->election;
    Rival *heir = election_find_rival(election, handover->heir);
    handover->heir = GUID_NONE;
    if (heir && handover->is_taken && election->state == SM_MASTER) {
        step_down(handover, heir);
    } else if (handover->left) {
        if (heir)
            election_lose_rival(election, heir);
        offer_to_next(handover);
    } else if (election->state == SM_MASTER && !(heir && heir->state == SM_MASTER)) {
        election_doubt(election);
    }
}

void handover_begin(Handover *handover, const Rival *heir)
{
    Election *election = handover->election;
    handover->heir = heir->guid;
    handover->paths[0] = heir->path;
    handover->paths[1] = rival_find_detour(heir, &election->subnet->inventory);
    handover->n_sent = 0;
    handover->is_taken = false;
    handover->next_offer_at = clock_now(election->subnet->clock) + OFFER_PERIOD;
    if (handover->left)
        election_doubt(election);
    election->fence.gate = FENCE_SHUT;
    mirror_flush(&election->mirror, heir->guid, make_offer, handover);
}

void handover_resign(Handover *handover, Callback *left, void *data)
{
    if (handover->left)
        return;
    handover->left = left;
    handover->left_data = data;
    timer_start(&handover->deadline, LONGEST_RESIGNATION);
    if (handover->heir == GUID_NONE)
        offer_to_next(handover);
}

/* OpenSM takes it only from a sender that says it is a standby, as we were. */
static bool prepare_acknowledgement(const Request *request, uint8_t *mad)
{
    const Handover *handover = request->owner;
    const Rival *giver = election_find_serial(handover->election, request->index);
    if (!giver)
        return false;
    sm_info_address(handover->election, giver->guid, &giver->path, SM_ACKNOWLEDGE, mad);
    put(mad + SMP_DATA_AT, SM_INFO_STATE, SM_STANDBY);
    return true;
}

static void ignore_answer(const Request *request G_GNUC_UNUSED, const uint8_t *data G_GNUC_UNUSED,
                          unsigned status G_GNUC_UNUSED)
{
}

void handover_acknowledge(Handover *handover, const Rival *giver)
{
    static const RequestKind kind = {prepare_acknowledgement, ignore_answer, true};
    requests_submit(
        handover->election->subnet->requests, NULL,
        (Request){&kind, &handover->election->errands, handover, .index = giver->serial});
}

void handover_note_acknowledged(Handover *handover, Guid by)
{
    handover->is_taken |= by == handover->heir;
}

void handover_note_asked(Handover *handover)
{
    if (handover->left && handover->election->state == SM_NOT_ACTIVE)
        timer_start(&handover->deadline, 0);
}

void handover_init(Handover *handover, Election *election)
{
    *handover = (Handover){election, .offer = {.done = end_offer, .done_data = handover}};
    timer_init(&handover->deadline, election->subnet->clock, leave, handover);
}

void handover_clear(Handover *handover)
{
    timer_stop(&handover->deadline);
}
