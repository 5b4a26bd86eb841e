/* What other managers ask of us, and tell us. */
#include "sm/election.h"

#include <string.h>

#define NEWCOMERS_TIME SECONDS(30)
#define LONGEST_DEFERRAL MILLISECONDS(300)

/* Returns whether the order is one that the sender may give, in our state. */
static bool obey(Election *election, uint32_t order, const uint8_t *sender)
{
    static const struct {
        uint32_t order;
        unsigned from;
        SmState to;
    } moves[] = {
        {SM_HANDOVER, STATE(STANDBY) | STATE(DISCOVERING) | STATE(MASTER), SM_MASTER},
        {SM_DISABLE, STATE(STANDBY), SM_NOT_ACTIVE},
        {SM_STAND_BY, STATE(NOT_ACTIVE), SM_DISCOVERING}, /* to find whom to stand by for */
        {SM_DISCOVER, STATE(STANDBY), SM_DISCOVERING},
    };
    if (get8(sender, SM_INFO_STATE) != SM_MASTER || election->handover.left)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(moves); i++) {
        if (moves[i].order == order && moves[i].from >> election->state & 1) {
            election_start_over(election, moves[i].to);
            return true;
        }
    }
    return false;
}

static bool take_set(Election *election, uint32_t modifier, const uint8_t *data)
{
    Guid guid = get64(data, SM_INFO_GUID);
    Rival *sender = election_find_rival(election, guid);
    if (get64(data, SM_INFO_KEY) != election->subnet->config->sm_key)
        return false;
    if (modifier == SM_ACKNOWLEDGE) {
        handover_note_acknowledged(&election->handover, guid);
        return true;
    }
    /* A manager on held equipment must not be able to end the hold. */
    if (election->state == SM_MASTER && (!sender || sender->is_held))
        return false;
    if (mirror_is_piece(modifier))
        return mirror_take_piece(&election->mirror, modifier, data);
    if (!obey(election, modifier, data))
        return false;
    if (sender && modifier == SM_HANDOVER) {
        sender->state = SM_STANDBY;
        handover_acknowledge(&election->handover, sender);
    }
    return true;
}

static void note_asker(Election *election, const uint8_t *signature)
{
    enum { MOST_ASKERS = 64 };
    if (!signature) {
        election->stranger = MAX(election->stranger, STRANGER_ASKED);
        return;
    }
    Guid guid = get64(signature, SM_INFO_GUID);
    Rival *known = election_find_rival(election, guid);
    if (known)
        rival_take_info(known, election, signature);
    if (get8(signature, SM_INFO_STATE) != SM_STANDBY && election->askers->len < MOST_ASKERS)
        g_array_append_val(election->askers, guid);
}

static void hear_as_master(Election *election, const uint8_t *signature)
{
    Guid guid = get64(signature, SM_INFO_GUID);
    Rival *asker = election_find_rival(election, guid);
    unsigned state = get8(signature, SM_INFO_STATE);
    if ((state == SM_DISCOVERING && get8(signature, SM_INFO_TOOK_NEWS)) ||
        (state == SM_MASTER && !asker))
        election->listener(election->data, NEWS_MISSED, GUID_NONE);
    if (!asker) {
        election->listener(election->data, NEWS_RIVAL, guid);
        return;
    }
    election_hear(election, asker, signature);
    mirror_update(&election->mirror, false);
}

static bool is_from_tacet(const Election *election, const uint8_t *info)
{
    return get32(info, SM_INFO_MARK) == TACET_MARK &&
           get64(info, SM_INFO_KEY) == election->subnet->config->sm_key;
}

/* A manager asks before it takes over, so a question is all that a lone master, which keeps no
 * pulse, may ever see of having been frozen and replaced. */
static void take_question(Election *election, const uint8_t *info)
{
    bool is_signed = is_from_tacet(election, info);
    handover_note_asked(&election->handover);
    if (election->state == SM_DISCOVERING)
        note_asker(election, is_signed ? info : NULL);
    if (election->state != SM_MASTER)
        return;
    if (fence_shut_if_blind(&election->fence)) {
        election->sleep = MAX(election->sleep, MAY_HAVE_SLEPT);
        election_doubt(election);
    }
    if (is_signed)
        hear_as_master(election, info);
}

static KeyVerdict judge_key(const Election *election, const uint8_t *request)
{
    const Subnet *subnet = election->subnet;
    return keyring_judge(&subnet->keyring, subnet->config, &subnet->inventory, request);
}

/* Turns the request into its answer. */
static void answer(const Election *election, const MadAddress *to, uint8_t *bytes, unsigned status)
{
    uint8_t *data = bytes + SMP_DATA_AT;
    bool hides_key = judge_key(election, bytes) == KEY_HIDES_SECRETS;
    /* OpenSM hands over to any better manager that is active, even one that still discovers. */
    bool lies_low = group_census_needs_time(&election->census) && !is_from_tacet(election, data);
    mad_make_response(bytes, status);
    if (status != STATUS_UNSUPPORTED)
        sm_info_describe_us(election, data);
    if (lies_low)
        put(data, SM_INFO_STATE, SM_NOT_ACTIVE);
    if (hides_key)
        put(data, SM_INFO_KEY, 0);
    election->transport->send(election->transport, &(Mad){*to, false, MAD_SIZE, bytes}, 0, NULL);
}

void election_answer_deferred(void *data)
{
    Election *election = data;
    Deferral *deferral = &election->deferral;
    timer_stop(&deferral->timer);
    if (deferral->is_waiting)
        answer(election, &deferral->from, deferral->bytes, STATUS_OK);
    deferral->is_waiting = false;
}

static bool defer(Election *election, const MadAddress *from, const uint8_t *bytes)
{
    Deferral *deferral = &election->deferral;
    if (election->state != SM_MASTER || deferral->is_waiting ||
        clock_now(election->subnet->clock) >= deferral->is_wise_until ||
        is_from_tacet(election, bytes + SMP_DATA_AT))
        return false;
    deferral->from = *from;
    memcpy(deferral->bytes, bytes, MAD_SIZE);
    deferral->is_waiting = true;
    deferral->has_looked = false;
    timer_start(&deferral->timer, LONGEST_DEFERRAL);
    election->listener(election->data, NEWS_RIVAL, GUID_NONE);
    return true;
}

void election_receive(Election *election, const Mad *request)
{
    uint8_t bytes[MAD_SIZE] = {0}, *data = bytes + SMP_DATA_AT;
    memcpy(bytes, request->bytes, MIN(request->length, sizeof bytes));
    if (judge_key(election, bytes) == KEY_REFUSED)
        return;
    fence_check_pulse(&election->fence);
    if (get16(bytes, MAD_ATTRIBUTE) != ATTR_SM_INFO) {
        answer(election, &request->peer, bytes, STATUS_UNSUPPORTED);
    } else if (get8(bytes, MAD_METHOD) == METHOD_SET) {
        bool is_taken = take_set(election, get32(bytes, MAD_MODIFIER), data);
        answer(election, &request->peer, bytes, is_taken ? STATUS_OK : STATUS_BAD_VALUE);
    } else {
        take_question(election, data);
        if (!defer(election, &request->peer, bytes))
            answer(election, &request->peer, bytes, STATUS_OK);
    }
}

void election_overhear(Election *election, const Mad *trap)
{
    const uint8_t *notice = trap->bytes + SMP_DATA_AT;
    if (trap->length >= SMP_DATA_AT + SMP_DATA_SIZE && get8(notice, NOTICE_IS_GENERIC) &&
        get16(notice, NOTICE_TRAP_NUMBER) == TRAP_LOCAL_CHANGE &&
        get32(notice, NOTICE_144_CAPABILITIES) & CAN_MANAGE_SUBNET)
        election->deferral.is_wise_until = clock_now(election->subnet->clock) + NEWCOMERS_TIME;
}
