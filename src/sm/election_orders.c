/* What other managers ask of us, and tell us. */
#include "sm/election.h"

#include <string.h>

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
    } else if (get8(signature, SM_INFO_STATE) != SM_STANDBY &&
               election->askers->len < MOST_ASKERS) {
        Guid guid = get64(signature, SM_INFO_GUID);
        g_array_append_val(election->askers, guid);
    }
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

/* A manager asks before it takes over, so a question is all that a lone master, which keeps no
 * pulse, may ever see of having been frozen and replaced. */
static void take_question(Election *election, const uint8_t *info)
{
    bool is_signed = get32(info, SM_INFO_MARK) == TACET_MARK &&
                     get64(info, SM_INFO_KEY) == election->subnet->config->sm_key;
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

static void reply(const Election *election, const Mad *request, const uint8_t *bytes)
{
    Mad answer = {.peer = request->peer, .length = MAD_SIZE, .bytes = bytes};
    election->transport->send(election->transport, &answer, 0, NULL);
}

void election_receive(Election *election, const Mad *request)
{
    uint8_t bytes[MAD_SIZE] = {0}, *data = bytes + SMP_DATA_AT;
    memcpy(bytes, request->bytes, MIN(request->length, sizeof bytes));
    if (get16(bytes, MAD_ATTRIBUTE) != ATTR_SM_INFO) {
        mad_make_response(bytes, STATUS_UNSUPPORTED);
        reply(election, request, bytes);
        return;
    }
    const Subnet *subnet = election->subnet;
    KeyVerdict verdict = keyring_judge(&subnet->keyring, subnet->config, &subnet->inventory, bytes);
    if (verdict == KEY_REFUSED)
        return;
    fence_check_pulse(&election->fence);
    bool is_get = get8(bytes, MAD_METHOD) == METHOD_GET;
    if (is_get)
        take_question(election, data);
    bool is_fine = is_get || take_set(election, get32(bytes, MAD_MODIFIER), data);
    mad_make_response(bytes, is_fine ? STATUS_OK : STATUS_BAD_VALUE);
    sm_info_describe_us(election, data);
    if (verdict == KEY_HIDES_SECRETS)
        put(data, SM_INFO_KEY, 0);
    reply(election, request, bytes);
}

/* A better OpenSM in standby raises a trap about its priority, and does nothing more until that is
 * answered or times out. ibsim neither passes a repress on nor times out, so a response follows the
 * repress. A kernel, having matched the first, discards the second. */
void election_overhear(Election *election, const Mad *trap)
{
    uint8_t bytes[MAD_SIZE] = {0}, *notice = bytes + SMP_DATA_AT;
    memcpy(bytes, trap->bytes, MIN(trap->length, SMP_DATA_AT + SMP_DATA_SIZE));
    if (!get8(notice, NOTICE_IS_GENERIC) ||
        get16(notice, NOTICE_TRAP_NUMBER) != TRAP_LOCAL_CHANGE ||
        !(get16(notice, NOTICE_144_CHANGES) & CHANGED_SM_PRIORITY) || trap->peer.lid == LID_NONE)
        return;
    put(bytes, MAD_METHOD, METHOD_GET_RESPONSE);
    reply(election, trap, bytes);
}
