#include "sm/election.h"

#include <string.h>

#define OFFER_PERIOD SECONDS(5)

static void put_own_info(const Election *election, uint8_t *info)
{
    const SmConfig *config = election->subnet->config;
    memset(info, 0, SMP_DATA_SIZE);
    put(info, SM_INFO_GUID, election->own_guid);
    put(info, SM_INFO_KEY, config->sm_key);
    put(info, SM_INFO_ACTIVITY, (uint64_t)(clock_now(election->subnet->clock) / MILLISECONDS(10)));
    put(info, SM_INFO_PRIORITY, config->sm_priority);
    put(info, SM_INFO_STATE, election->state);
}

static void take_info(const Election *election, Rival *rival, const uint8_t *info)
{
    rival->priority = get8(info, SM_INFO_PRIORITY);
    rival->state = get8(info, SM_INFO_STATE);
    rival->shares_our_key = get64(info, SM_INFO_KEY) == election->subnet->config->sm_key;
}

static bool outranks(unsigned priority, Guid guid, const Rival *rival)
{
    return priority != rival->priority ? priority > rival->priority : guid < rival->guid;
}

static bool is_better_than_us(const Election *election, const Rival *rival)
{
    return !outranks((unsigned)election->subnet->config->sm_priority, election->own_guid, rival);
}

void election_enter(Election *election, SmState state)
{
    if (state == election->state)
        return;
    election->state = state;
    log_line(election->subnet->log, LEVEL_MILESTONE, "Entering %s state", sm_state_name(state));
    election->n_missed_polls = 0;
    election->next_offer_at = 0;
    if (state == SM_STANDBY)
        timer_start(&election->poller,
                    MILLISECONDS(election->subnet->config->sminfo_polling_timeout));
    else
        timer_stop(&election->poller);
}

/* A better standby does not seize the fabric: it reminds the master to look, and waits. */
static void prod_master(const Election *election)
{
    uint8_t bytes[MAD_SIZE], *notice = bytes + SMP_DATA_AT;
    if (!election->own_lid || !election->polled.lid)
        return;
    smp_init(bytes, METHOD_TRAP, ATTR_NOTICE, 0);
    put(bytes, MAD_OWN_TID, (uint64_t)clock_now(election->subnet->clock));
    put(notice, NOTICE_IS_GENERIC, 1);
    put(notice, NOTICE_TYPE, NOTICE_INFORMATIONAL);
    put(notice, NOTICE_PRODUCER, NODE_ADAPTER);
    put(notice, NOTICE_TRAP_NUMBER, TRAP_LOCAL_CHANGE);
    put(notice, NOTICE_ISSUER_LID, election->own_lid);
    put(notice, NOTICE_144_LID, election->own_lid);
    put(notice, NOTICE_144_HAS_CHANGES, 1);
    put(notice, NOTICE_144_CAPABILITIES, election->own_capabilities);
    put(notice, NOTICE_144_CHANGES, CHANGED_SM_PRIORITY);
    Mad trap = {.peer.lid = election->polled.lid, .length = sizeof bytes, .bytes = bytes};
    election->transport->send(election->transport, &trap, 0, NULL);
}

/* The request's index is the modifier of a Set, or 0 for a Get. */
static bool prepare_to_polled(const Request *request, uint8_t *mad)
{
    const Election *election = request->owner;
    smp_init(mad, request->index ? METHOD_SET : METHOD_GET, ATTR_SM_INFO, request->index);
    smp_direct(mad, &election->polled.path);
    if (request->index)
        put_own_info(election, mad + SMP_DATA_AT);
    return true;
}

static void finish_poll(const Request *request, const uint8_t *data, unsigned status G_GNUC_UNUSED)
{
    Election *election = request->owner;
    if (election->state != SM_STANDBY)
        return;
    bool answered = data && get64(data, SM_INFO_GUID) == election->polled.guid;
    if (answered)
        take_info(election, &election->polled, data);
    if (answered && election->polled.state == SM_MASTER) {
        election->n_missed_polls = 0;
        g_array_append_val(g_array_set_size(election->rivals, 0), election->polled);
        if (!is_better_than_us(election, &election->polled))
            prod_master(election);
    } else if (++election->n_missed_polls > election->subnet->config->polling_retry_number) {
        election_enter(election, SM_DISCOVERING);
        election->changed(election->data);
    }
}

static void poll_master(void *data)
{
    static const RequestKind kind = {prepare_to_polled, finish_poll, false};
    Election *election = data;
    requests_submit(election->subnet->requests, &election->poll_lane,
                    (Request){&kind, &election->polls, .owner = election});
}

static void schedule_poll(void *data)
{
    Election *election = data;
    if (election->state == SM_STANDBY)
        timer_start(&election->poller,
                    MILLISECONDS(election->subnet->config->sminfo_polling_timeout));
}

void election_init(Election *election, Subnet *subnet, Transport *transport, Callback *changed,
                   void *data)
{
    *election = (Election){.subnet = subnet,
                           .transport = transport,
                           .rivals = g_array_new(FALSE, FALSE, sizeof(Rival)),
                           .changed = changed,
                           .data = data,
                           .polls = {.done = schedule_poll, .done_data = election}};
    timer_init(&election->poller, subnet->clock, poll_master, election);
}

void election_clear(Election *election)
{
    timer_stop(&election->poller);
    g_array_unref(election->rivals);
}

static bool prepare_question(const Request *request, uint8_t *mad)
{
    const Election *election = request->owner;
    return subnet_address(election->subnet, request->subject, mad, METHOD_GET, ATTR_SM_INFO, 0);
}

/* The request's index tells whether the rival was known. Silence means that no manager is there. */
static void finish_question(const Request *request, const uint8_t *data,
                            unsigned status G_GNUC_UNUSED)
{
    Election *election = request->owner;
    const DevicePort *port = request->subject;
    Rival rival = {.guid = port->guid, .lid = get16(port->info, PORT_LID)};
    if (!data || !path_to_port(&election->subnet->inventory, port, &rival.path))
        return;
    take_info(election, &rival, data);
    g_array_append_val(election->rivals, rival);
    if (!rival.shares_our_key && !request->index) {
        g_autofree char *name = device_port_name(port);
        log_line(election->subnet->log, LEVEL_ERROR,
                 "The subnet manager at %s has a non-matching sm_key, and is ignored", name);
    }
}

static void ask(Election *election, DevicePort *port, bool was_known)
{
    static const RequestKind kind = {prepare_question, finish_question, false};
    port->needs_sm_query = false;
    if (port != election->subnet->inventory.own_port)
        subnet_ask(election->subnet, &kind, election, port, was_known);
}

void election_ask(Election *election)
{
    Inventory *inventory = &election->subnet->inventory;
    election->own_guid = inventory->own_port->guid;
    election->own_lid = get16(inventory->own_port->info, PORT_LID);
    election->own_capabilities = get32(inventory->own_port->info, PORT_CAPABILITIES);
    for (guint i = election->rivals->len; i-- > 0;) {
        const Rival *rival = &g_array_index(election->rivals, Rival, i);
        DevicePort *port = inventory_find_end_port(inventory, rival->guid);
        bool is_there = port && device_port_can(port, CAN_MANAGE_SUBNET);
        bool is_settled = rival->state == SM_STANDBY && !is_better_than_us(election, rival);
        if (is_there && !port->needs_sm_query && is_settled)
            continue;
        if (is_there)
            ask(election, port, true);
        g_array_remove_index(election->rivals, i);
    }
    for (size_t i = 0; i < inventory->manager_ports->len; i++) {
        DevicePort *port =
            inventory_find_end_port(inventory, g_array_index(inventory->manager_ports, Guid, i));
        if (port && port->needs_sm_query)
            ask(election, port, false);
    }
    g_array_set_size(inventory->manager_ports, 0);
}

#define STATE(state) (1U << SM_##state)

static const Rival *best_rival(const Election *election, const Snapshot *snap, unsigned states)
{
    const Rival *best = NULL;
    for (size_t i = 0; i < election->rivals->len && !election->subnet->config->ignore_other_sm;
         i++) {
        const Rival *rival = &g_array_index(election->rivals, Rival, i);
        const Port *port = snapshot_find_port(snap, rival->guid);
        if (rival->shares_our_key && states >> rival->state & 1 && port && port->served &&
            (!best || outranks(rival->priority, rival->guid, best)))
            best = rival;
    }
    return best;
}

static const Rival *better_rival(const Election *election, const Snapshot *snap, unsigned states)
{
    const Rival *best = best_rival(election, snap, states);
    return best && is_better_than_us(election, best) ? best : NULL;
}

static void finish_handover(const Request *request, const uint8_t *data,
                            unsigned status G_GNUC_UNUSED)
{
    if (data)
        election_enter(request->owner, SM_STANDBY);
}

static void note_contest(Election *election, const Rival *master)
{
    if (master && master->guid != election->contested_with)
        log_line(election->subnet->log, LEVEL_ERROR,
                 "The manager at port " GUID_FMT
                 " is master too, so nothing is written until one gives way",
                 master->guid);
    election->contested_with = master ? master->guid : GUID_NONE;
}

static Verdict decide_as_master(Election *election, const Snapshot *snap)
{
    static const RequestKind handover = {prepare_to_polled, finish_handover, false};
    Micros now = clock_now(election->subnet->clock);
    const Rival *master = best_rival(election, snap, STATE(MASTER));
    const Rival *heir = better_rival(
        election, snap, STATE(MASTER) | (now >= election->next_offer_at ? STATE(STANDBY) : 0));
    note_contest(election, master);
    if (heir) {
        election->polled = *heir;
        election->next_offer_at = now + OFFER_PERIOD;
        requests_submit(
            election->subnet->requests, &election->poll_lane,
            (Request){&handover, &election->subnet->batch, election, NULL, SM_HANDOVER, NULL});
    }
    if (master || heir)
        return master ? VERDICT_WAIT : VERDICT_HAND_OVER;
    return better_rival(election, snap, STATE(DISCOVERING) | STATE(STANDBY))
               ? VERDICT_CONFIGURE_AND_WATCH
               : VERDICT_CONFIGURE;
}

Verdict election_decide(Election *election, const Snapshot *snap)
{
    if (election->state == SM_MASTER)
        return decide_as_master(election, snap);

    const Rival *leader = best_rival(election, snap, STATE(MASTER));
    if (!leader)
        leader = better_rival(election, snap, STATE(DISCOVERING) | STATE(STANDBY));
    if (leader)
        election->polled = *leader;
    election_enter(election, leader ? SM_STANDBY : SM_MASTER);
    election_reconsider(election);
    return leader ? VERDICT_STAND_BY : VERDICT_CONFIGURE;
}

void election_reconsider(Election *election)
{
    if (election->state == SM_STANDBY && !is_better_than_us(election, &election->polled))
        prod_master(election);
}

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
    if (get64(sender, SM_INFO_KEY) != election->subnet->config->sm_key)
        return false;
    if (order == SM_ACKNOWLEDGE)
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(moves) && get8(sender, SM_INFO_STATE) == SM_MASTER; i++) {
        if (moves[i].order != order || !(moves[i].from >> election->state & 1))
            continue;
        election_enter(election, moves[i].to);
        election->changed(election->data);
        return true;
    }
    return false;
}

void election_receive(Election *election, const Mad *request)
{
    uint8_t bytes[MAD_SIZE] = {0};
    memcpy(bytes, request->bytes, MIN(request->length, sizeof bytes));
    bool is_known = get16(bytes, MAD_ATTRIBUTE) == ATTR_SM_INFO;
    bool is_fine = is_known && (get8(bytes, MAD_METHOD) == METHOD_GET ||
                                obey(election, get32(bytes, MAD_MODIFIER), bytes + SMP_DATA_AT));
    mad_make_response(bytes, is_fine    ? STATUS_OK
                             : is_known ? STATUS_BAD_VALUE
                                        : STATUS_UNSUPPORTED);
    if (is_known)
        put_own_info(election, bytes + SMP_DATA_AT);
    Mad reply = {.peer = request->peer, .length = sizeof bytes, .bytes = bytes};
    election->transport->send(election->transport, &reply, 0, NULL);
}
