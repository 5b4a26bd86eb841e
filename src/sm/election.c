#include "sm/election.h"

#include "sm/discovery.h"

#define for_each_rival(rival, election)                                                            \
    for (guint rival##_at = 0; rival##_at < (election)->rivals->len; rival##_at++)                 \
        for (Rival * (rival) = &g_array_index((election)->rivals, Rival, rival##_at); (rival);     \
             (rival) = NULL)

static Micros now(const Election *election)
{
    return clock_now(election->subnet->clock);
}

static void tell(Election *election, ElectionNews news)
{
    election->listener(election->data, news, GUID_NONE);
}

Rival *election_find_rival(const Election *election, Guid guid)
{
    for_each_rival (rival, election) {
        if (rival->guid == guid)
            return rival;
    }
    return NULL;
}

Rival *election_find_serial(const Election *election, uint32_t serial)
{
    for_each_rival (rival, election) {
        if (rival->serial == serial)
            return rival;
    }
    return NULL;
}

static bool has_a_say(const Election *election, const Rival *rival)
{
    const SmConfig *config = election->subnet->config;
    return rival->shares_our_key && !rival->is_held && !config->ignore_other_sm && !config->dry_run;
}

const Rival *election_best_rival(const Election *election, unsigned states)
{
    const Rival *best = NULL;
    for_each_rival (rival, election) {
        if (has_a_say(election, rival) && states >> rival->state & 1 &&
            (!best || rival_outranks(rival, best->priority, best->guid)))
            best = rival;
    }
    return best;
}

static const Rival *better_rival(const Election *election, unsigned states)
{
    const Rival *best = election_best_rival(election, states);
    return best && rival_outranks_us(best, election) ? best : NULL;
}

static void keep_pulse(Election *election)
{
    bool competes = election->state == SM_MASTER || election->state == SM_DISCOVERING;
    fence_set_alert(&election->fence, ALERT_RIVALS, competes && election->rivals->len);
}

void election_enter(Election *election, SmState state)
{
    if (state == election->state)
        return;
    bool is_starting = election->state == SM_NOT_ACTIVE && state == SM_DISCOVERING;
    if (!is_starting)
        election->fence.gate = FENCE_SHUT;
    election->state = state;
    log_line(election->subnet->log, LEVEL_MILESTONE, "Entering %s state", sm_state_name(state));
    election->sleep = AWAKE;
    election->was_contested = false;
    election->contested_with = GUID_NONE;
    election->stranger = NO_STRANGER;
    election->has_looked_twice = false;
    g_array_set_size(election->askers, 0);
    election->handover.next_offer_at = 0;
    election->fence.was_passed_ajar = false;
    watch_stop(&election->watch);
    if (is_starting)
        group_census_start(&election->census);
    else if (state != SM_STANDBY)
        group_census_stop(&election->census);
    keep_pulse(election);
    election_answer_deferred(election);
}

void election_start_over(Election *election, SmState state)
{
    election_enter(election, state);
    election->fence.gate = FENCE_SHUT;
    election->sleep = AWAKE;
    election->was_contested = false;
    tell(election, NEWS_START_OVER);
}

void election_stand_by(Election *election, const Rival *leader)
{
    bool was_master = election->state == SM_MASTER;
    election_enter(election, SM_STANDBY);
    watch_start(&election->watch, leader);
    if (leader->is_tacet)
        group_census_stop(&election->census);
    else
        group_census_start(&election->census);
    if (was_master)
        tell(election, NEWS_START_OVER);
}

void election_doubt(Election *election)
{
    election->fence.gate = FENCE_SHUT;
    tell(election, NEWS_DOUBT);
}

static void on_stalled(void *data, Micros length)
{
    Election *election = data;
    if (election->state == SM_DISCOVERING)
        tell(election, NEWS_START_OVER);
    if (election->state != SM_MASTER)
        return;
    log_line(election->subnet->log, LEVEL_ERROR,
             "This manager did not run for up to %.1f s, so it looks for another before it writes",
             (double)length / SECONDS(1));
    election->sleep = HAS_SLEPT;
    tell(election, NEWS_DOUBT);
    tell(election, NEWS_MISSED);
}

static void do_nothing(void *data G_GNUC_UNUSED)
{
}

void election_init(Election *election, Subnet *subnet, Transport *transport,
                   ElectionListener *listener, void *data)
{
    *election = (Election){subnet,
                           transport,
                           listener,
                           data,
                           .rivals = g_array_new(FALSE, FALSE, sizeof(Rival)),
                           .askers = g_array_new(FALSE, FALSE, sizeof(Guid)),
                           .errands.done = do_nothing};
    timer_init(&election->deferral.timer, subnet->clock, election_answer_deferred, election);
    fence_init(&election->fence, transport, subnet->clock, on_stalled, election);
    watch_init(&election->watch, election);
    handover_init(&election->handover, election);
    mirror_init(&election->mirror, election);
    group_census_init(&election->census, election);
}

void election_clear(Election *election)
{
    group_census_clear(&election->census);
    mirror_clear(&election->mirror);
    handover_clear(&election->handover);
    watch_stop(&election->watch);
    timer_stop(&election->deferral.timer);
    fence_clear(&election->fence);
    g_array_unref(election->askers);
    g_array_unref(election->rivals);
}

void election_hear(Election *election, Rival *rival, const uint8_t *info)
{
    if (!rival_take_info(rival, election, info) || election->state != SM_MASTER ||
        !has_a_say(election, rival))
        return;
    if (rival->state == SM_MASTER && rival->guid != election->handover.heir)
        election_doubt(election);
    else if (rival_outranks_us(rival, election))
        election->listener(election->data, NEWS_RIVAL, rival->guid);
}

void election_lose_rival(Election *election, Rival *rival)
{
    rival_fall_silent(rival, now(election));
}

/* The request's index is the rival's serial. */
static bool prepare_question(const Request *request, uint8_t *mad)
{
    const Rival *rival = election_find_serial(request->owner, request->index);
    if (rival)
        sm_info_address(request->owner, rival->guid, &rival->path, 0, mad);
    return rival != NULL;
}

static void finish_question(const Request *request, const uint8_t *data,
                            unsigned status G_GNUC_UNUSED)
{
    Election *election = request->owner;
    Rival *rival = election_find_serial(election, request->index);
    if (!rival)
        return;
    bool is_awaited = request->batch != &election->errands, shared_our_key = rival->shares_our_key;
    if (!data || get64(data, SM_INFO_GUID) != rival->guid) {
        if (is_awaited)
            election_lose_rival(election, rival);
        return;
    }
    if (is_awaited)
        rival_take_info(rival, election, data);
    else
        election_hear(election, rival, data);
    if (shared_our_key && !rival->shares_our_key)
        log_line(election->subnet->log, LEVEL_ERROR,
                 "The subnet manager at port " GUID_FMT
                 " has a non-matching sm_key, and is ignored",
                 rival->guid);
}

/* No repair waits for a manager that has been silent before. */
static void ask(Election *election, const Rival *rival, bool was_silent)
{
    static const RequestKind patient = {prepare_question, finish_question, false};
    static const RequestKind brief = {prepare_question, finish_question, true};
    Subnet *subnet = election->subnet;
    bool is_awaited = !was_silent || election->fence.gate != FENCE_OPEN;
    requests_submit(subnet->requests, NULL,
                    (Request){is_awaited ? &patient : &brief,
                              is_awaited ? &subnet->batch : &election->errands, election,
                              .index = rival->serial});
}

/* Returns false if its port no longer shows a manager. */
static bool locate(Election *election, Rival *rival, DevicePort *port)
{
    if (!port || !device_port_can(port, CAN_MANAGE_SUBNET) ||
        !path_to_port(&election->subnet->inventory, port, &rival->path))
        return false;
    rival->lid = get16(port->info, PORT_LID);
    port->needs_sm_query = false;
    return true;
}

/* Returns false if it has gone. */
static bool ask_again(Election *election, Rival *rival)
{
    DevicePort *port = inventory_find_end_port(&election->subnet->inventory, rival->guid);
    bool is_settled = port && !port->needs_sm_query && election->fence.gate == FENCE_OPEN &&
                      rival->state == SM_STANDBY && !rival_outranks_us(rival, election);
    if (!locate(election, rival, port))
        return false;
    if (!is_settled)
        ask(election, rival, rival->state == SM_SILENT);
    return true;
}

static void ask_newcomer(Election *election, DevicePort *port)
{
    Rival rival = {port->guid, ++election->last_serial, .state = SM_SILENT,
                   .silent_since = now(election), .shares_our_key = true};
    bool is_us = port == election->subnet->inventory.own_port && !election->subnet->config->dry_run;
    if (is_us || !locate(election, &rival, port))
        return;
    g_array_append_val(election->rivals, rival);
    ask(election, &rival, false);
}

static bool prepare_own_port(const Request *request, uint8_t *mad)
{
    const Election *election = request->owner;
    rival_address(election, election->own_guid, &(Path){0}, ATTR_PORT_INFO, mad);
    return true;
}

/* A new master puts its LID in every port before it touches a table. */
static void finish_own_port(const Request *request, const uint8_t *data,
                            unsigned status G_GNUC_UNUSED)
{
    Election *election = request->owner;
    election->has_read_own_port = data != NULL;
    if (!data)
        return;
    election->own_lid = get16(data, PORT_LID);
    election->named_master = get16(data, PORT_SM_LID);
}

void election_ask(Election *election)
{
    static const RequestKind own_port = {prepare_own_port, finish_own_port, false};
    Subnet *subnet = election->subnet;
    Inventory *inventory = &subnet->inventory;
    election->own_guid = inventory->own_port->guid;
    election->own_lid = get16(inventory->own_port->info, PORT_LID);
    election->own_capabilities = get32(inventory->own_port->info, PORT_CAPABILITIES);
    for (guint i = election->rivals->len; i-- > 0;)
        if (!ask_again(election, &g_array_index(election->rivals, Rival, i)))
            g_array_remove_index(election->rivals, i);
    for (size_t i = 0; i < inventory->manager_ports->len; i++) {
        DevicePort *port =
            inventory_find_end_port(inventory, g_array_index(inventory->manager_ports, Guid, i));
        if (port && port->needs_sm_query && !election_find_rival(election, port->guid))
            ask_newcomer(election, port);
    }
    g_array_set_size(inventory->manager_ports, 0);
    keep_pulse(election);

    election->deferral.has_looked = true;
    election->has_read_own_port = false;
    if (election->sleep != AWAKE || election->state == SM_DISCOVERING)
        requests_submit(subnet->requests, NULL,
                        (Request){&own_port, &subnet->batch, .owner = election});
}

static void note_contest(Election *election, const Rival *master)
{
    if (master && master->guid != election->contested_with)
        log_line(election->subnet->log, LEVEL_ERROR,
                 "The manager at port " GUID_FMT
                 " is master too, so nothing is written until one gives way",
                 master->guid);
    election->contested_with = master ? master->guid : GUID_NONE;
    election->was_contested |= master != NULL;
}

static bool was_replaced(const Election *election, const Rival *master)
{
    return (election->has_read_own_port && election->named_master != election->own_lid) ||
           (master && election->sleep == HAS_SLEPT);
}

static Verdict decide_as_master(Election *election)
{
    Handover *handover = &election->handover;
    const Rival *master = election_best_rival(election, STATE(MASTER));
    if (handover->heir != GUID_NONE || handover->left)
        return VERDICT_WAIT;
    if (was_replaced(election, master)) {
        log_line(election->subnet->log, LEVEL_MILESTONE,
                 "Another manager has taken over meanwhile");
        election_start_over(election, SM_DISCOVERING);
        return VERDICT_UNDECIDED;
    }
    if (election->sleep != AWAKE && !election->has_read_own_port)
        return VERDICT_UNDECIDED;
    election->sleep = AWAKE;

    note_contest(election, master);
    bool may_offer = now(election) >= handover->next_offer_at;
    const Rival *heir = better_rival(election, master ? STATE(MASTER) : STATE(STANDBY));
    if (heir && (master || may_offer)) {
        handover_begin(handover, heir);
        return VERDICT_WAIT;
    }
    if (master) {
        election->fence.gate = FENCE_SHUT;
        rival_prod(master, election);
        return VERDICT_WAIT;
    }
    if (election->was_contested) {
        election_start_over(election, SM_MASTER);
        return VERDICT_UNDECIDED;
    }
    election->fence.gate = FENCE_OPEN;
    if (election->deferral.has_looked)
        election_answer_deferred(election);
    return better_rival(election, STATE(DISCOVERING) | STATE(STANDBY)) ? VERDICT_CONFIGURE_AND_WATCH
                                                                       : VERDICT_CONFIGURE;
}

/* A few lost packets must not make a second master. The port is read again meanwhile, since its
 * manager may just have exited. */
static bool waits_for_the_silent(Election *election)
{
    bool waits = false;
    for_each_rival (rival, election) {
        if (rival->state != SM_SILENT || !has_a_say(election, rival) ||
            now(election) - rival->silent_since >= LEAST_PATIENCE)
            continue;
        discovery_doubt_end_port(&election->subnet->inventory, rival->guid, true);
        waits = true;
    }
    return waits;
}

/* Likewise if they have hidden the master's port itself. */
static bool may_have_missed_the_master(const Election *election, const Snapshot *snap)
{
    Lid named = get16(election->subnet->inventory.own_port->info, PORT_SM_LID);
    if (named == LID_NONE || !snap->ports[snap->own_port].live)
        return false;
    for (size_t i = 0; i < snap->n_end_ports; i++)
        if (snap->ports[snap->end_ports[i]].lid == named && snap->ports[snap->end_ports[i]].served)
            return false;
    g_autoptr(GPtrArray) troubles = troubles_list(&election->subnet->troubles);
    for (size_t i = 0; i < troubles->len; i++)
        if (((const Trouble *)troubles->pdata[i])->n_tries < TRIES_THAT_PROVE_SILENCE)
            return true;
    return false;
}

/* A manager that started after we had read its port has seen ours, and asked. */
static bool seeks_askers(Election *election)
{
    bool seeks = false, knows_a_stranger = false;
    for (size_t i = 0; i < election->askers->len; i++) {
        Guid guid = g_array_index(election->askers, Guid, i);
        if (!election_find_rival(election, guid)) {
            election->listener(election->data, NEWS_RIVAL, guid);
            seeks = true;
        }
    }
    g_array_set_size(election->askers, 0);
    for_each_rival (rival, election)
        knows_a_stranger |= !rival->is_tacet;
    if (election->stranger != STRANGER_ASKED || knows_a_stranger)
        return seeks;
    election->stranger = STRANGER_SOUGHT;
    tell(election, NEWS_MISSED);
    return true;
}

/* If ports name different masters, one may have come and gone while we read them. */
static bool looks_twice(Election *election)
{
    if (election->has_looked_twice ||
        discovery_count_masters(&election->subnet->inventory, election->named_master) < 2)
        return false;
    election->has_looked_twice = true;
    tell(election, NEWS_MISSED);
    return true;
}

Verdict election_decide(Election *election, const Snapshot *snap)
{
    for_each_rival (rival, election) {
        const Port *port = snapshot_find_port(snap, rival->guid);
        rival->is_held = !port || !port->served;
    }
    if (election->state == SM_MASTER)
        return decide_as_master(election);

    const Rival *leader = election_best_rival(election, STATE(MASTER));
    leader = leader ? leader : better_rival(election, STATE(DISCOVERING) | STATE(STANDBY));
    if (leader) {
        election_stand_by(election, leader);
        return VERDICT_STAND_BY;
    }
    if (!election->has_read_own_port || seeks_askers(election) || waits_for_the_silent(election) ||
        may_have_missed_the_master(election, snap) || looks_twice(election))
        return VERDICT_UNDECIDED;
    election_enter(election, SM_MASTER);
    election->fence.gate = FENCE_OPEN;
    return VERDICT_CONFIGURE;
}

void election_reconsider(Election *election)
{
    if (election->state == SM_DISCOVERING)
        tell(election, NEWS_DOUBT);
    watch_hurry(&election->watch);
}
