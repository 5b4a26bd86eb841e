#include "sm/traps.h"

#include <string.h>

#include "sa/subscriptions.h"
#include "sm/babblers.h"

static const char *meaning_of(unsigned number)
{
    static const struct {
        unsigned number;
        const char *meaning;
    } traps[] = {
        {TRAP_LINK_STATE, "Link state change"},
        {129, "Link integrity errors"},
        {130, "Buffer overruns"},
        {131, "Flow control timed out"},
        {TRAP_LOCAL_CHANGE, "Local change"},
        {145, "System image GUID change"},
        {256, "Bad M_Key"},
        {257, "Bad P_Key"},
        {258, "Bad Q_Key"},
        {259, "Bad P_Key at a switch port"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(traps); i++)
        if (traps[i].number == number)
            return traps[i].meaning;
    return "Unknown";
}

static void repress(Transport *transport, const Mad *trap, Lid source, uint64_t m_key)
{
    uint8_t bytes[MAD_SIZE] = {0};
    memcpy(bytes, trap->bytes, SMP_DATA_AT + SMP_DATA_SIZE);
    put(bytes, MAD_METHOD, METHOD_TRAP_REPRESS);
    put(bytes, SMP_M_KEY, m_key);
    Mad reply = {.peer = trap->peer, .length = sizeof bytes, .bytes = bytes};
    reply.peer.lid = source;
    if (source != LID_NONE)
        transport->send(transport, &reply, 0, NULL);
}

/* A device that our repress cannot reach repeats one trap for ever, and light sweeps are enough for
 * it. Some senders give every trap TID 0, so those cannot be told apart. */
static bool is_worn_out(Scheduler *scheduler, Lid source, unsigned number, uint64_t tid)
{
    enum { MOST_REPEATS = 10 };
    HeardTrap *heard = &scheduler->heard[(source + number) % G_N_ELEMENTS(scheduler->heard)];
    bool is_repeat = tid && heard->tid == tid && heard->source == source;
    *heard = (HeardTrap){tid, source, is_repeat ? MIN(heard->count, MOST_REPEATS) + 1 : 0};
    return heard->count > MOST_REPEATS;
}

void traps_receive(Scheduler *scheduler, Transport *transport, const Mad *trap)
{
    const DevicePort *own_port = scheduler->subnet->inventory.own_port;
    if (trap->length < SMP_DATA_AT + SMP_DATA_SIZE)
        return;
    Lid source = trap->peer.lid; /* none for the local port */
    if (source == LID_NONE && own_port)
        source = get16(own_port->info, PORT_LID);
    const Plan *plan = sweep_plan(scheduler->sweep);
    const Port *port = plan ? plan_port(plan, source) : NULL;
    const Subnet *subnet = scheduler->subnet;
    repress(transport, trap, source,
            keyring_key_for(&subnet->keyring, &subnet->inventory, port ? port->guid : GUID_NONE));

    const uint8_t *notice = trap->bytes + SMP_DATA_AT;
    if (scheduler->election->state != SM_MASTER ||
        is_worn_out(scheduler, source, get16(notice, NOTICE_TRAP_NUMBER),
                    get64(trap->bytes, MAD_TID)))
        return;
    if (port)
        subscriptions_forward(scheduler->registry->subscriptions, notice, port);
    if (!get8(notice, NOTICE_IS_GENERIC))
        return;
    unsigned number = get16(notice, NOTICE_TRAP_NUMBER);
    bool is_news = number == TRAP_LINK_STATE || number == TRAP_LOCAL_CHANGE;
    bool is_ignored = is_news && scheduler->hold->sweeping_is_off;

    /* What a change turns out to be is logged once it has been read. */
    g_autofree char *name =
        port ? snapshot_name_port(plan->snap, port) : g_strdup("an unknown port");
    log_line(scheduler->subnet->log, is_news && !is_ignored ? LEVEL_VERBOSE : LEVEL_INFO,
             "Received Generic Notice type:%u num:%u (%s) from LID %u, %s%s",
             get8(notice, NOTICE_TYPE), number, meaning_of(number), source, name,
             is_ignored ? "; ignored, because sweeping is off" : "");
    if (port && babblers_hear(scheduler->subnet, port->guid, notice))
        scheduler_request(scheduler, (SweepOrder){.look = LOOK_AT_SUSPECTS});
    if (is_news)
        scheduler_trapped(scheduler, port ? port->guid : GUID_NONE, number == TRAP_LINK_STATE);
}
