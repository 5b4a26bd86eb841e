#include "sm/watch.h"

#include <string.h>

#include "sm/election.h"

/* The settings may make a standby more patient with silence, but not slower to see an exit. */
#define LONGEST_PERIOD MILLISECONDS(500)
#define ROUND_SPACING MILLISECONDS(100)
#define LONGEST_DISCOVERY SECONDS(30)
/* So that a standby's own freeze is not taken for the master's silence. */
enum { FEWEST_MISSED_ROUNDS = 3 };

static Micros now(const Watch *watch)
{
    return clock_now(watch->timer.clock);
}

static Micros patience(const Watch *watch)
{
    const SmConfig *config = watch->election->subnet->config;
    return MAX(MILLISECONDS(config->sminfo_polling_timeout * config->polling_retry_number),
               LEAST_PATIENCE);
}

/* A request's index chooses the path. */
static bool prepare_poll(const Request *request, uint8_t *mad)
{
    const Watch *watch = request->owner;
    sm_info_address(watch->election, watch->guid, &watch->paths[request->index], 0, mad);
    return true;
}

static void finish_poll(const Request *request, const uint8_t *data, unsigned status G_GNUC_UNUSED)
{
    Watch *watch = request->owner;
    Rival *rival = election_find_rival(watch->election, watch->guid);
    if (!data || !rival || get64(data, SM_INFO_GUID) != watch->guid || watch->has_answered)
        return;
    rival_take_info(rival, watch->election, data);
    watch->has_answered = true;
    rival->path = watch->paths[request->index];
}

static bool prepare_port(const Request *request, uint8_t *mad)
{
    const Watch *watch = request->owner;
    rival_address(watch->election, watch->guid, &watch->paths[request->index], ATTR_PORT_INFO, mad);
    return true;
}

/* The kernel clears IsSM when the program dies, however it dies. */
static void finish_port(const Request *request, const uint8_t *data, unsigned status G_GNUC_UNUSED)
{
    Watch *watch = request->owner;
    watch->has_exited = data && !(get32(data, PORT_CAPABILITIES) & CAN_MANAGE_SUBNET);
}

static void queue(Watch *watch, const RequestKind *kind, unsigned lane, unsigned path)
{
    requests_submit(watch->election->subnet->requests, &watch->lanes[lane],
                    (Request){kind, &watch->round, watch, .index = path});
}

static void begin_round(void *data)
{
    static const RequestKind poll = {prepare_poll, finish_poll, true};
    static const RequestKind port = {prepare_port, finish_port, true};
    Watch *watch = data;
    watch->round.cancelled = watch->has_answered = watch->has_exited = false;
    watch->round_began = now(watch);
    queue(watch, &poll, 0, 0);
    if (!watch->n_rounds_missed)
        return;
    queue(watch, &poll, 1, 1);
    queue(watch, &port, 0, watch->n_rounds_missed % 2);
}

static void give_up(Watch *watch, const char *why)
{
    log_line(watch->election->subnet->log, LEVEL_MILESTONE, "The manager at port " GUID_FMT " %s",
             watch->guid, why);
    election_start_over(watch->election, SM_DISCOVERING);
}

static void note_silence(Watch *watch, Rival *rival)
{
    if (!watch->n_rounds_missed++)
        watch->silent_since = watch->round_began;
    bool is_overdue = watch->n_rounds_missed >= FEWEST_MISSED_ROUNDS &&
                      now(watch) - watch->silent_since >= patience(watch);
    if (watch->has_exited || is_overdue) {
        rival_fall_silent(rival, watch->silent_since);
        give_up(watch, watch->has_exited ? "has exited" : "does not answer on any path");
        return;
    }
    Micros spacing = watch->n_rounds_missed > 1 ? ROUND_SPACING : 0;
    timer_start(&watch->timer, watch->round_began + spacing - now(watch));
}

/* One that is better than we are is given time to become master. */
static bool is_worth_watching(Watch *watch, const Rival *rival)
{
    if (rival->state == SM_MASTER) {
        watch->was_master = true;
        return true;
    }
    Micros grace = rival->state == SM_DISCOVERING ? LONGEST_DISCOVERY : patience(watch);
    return !watch->was_master && now(watch) - watch->idle_since < grace;
}

static void note_answer(Watch *watch, const Rival *rival)
{
    Election *election = watch->election;
    if (!is_worth_watching(watch, rival)) {
        give_up(watch, "is not master");
        return;
    }
    if (memcmp(&rival->path, &watch->paths[0], 1U + rival->path.hops) != 0) {
        watch->paths[1] = watch->paths[0];
        watch->paths[0] = rival->path;
    }
    /* A better standby does not seize the fabric: it reminds the master to look, and waits. */
    if (rival->state == SM_MASTER && !rival_outranks_us(rival, election) &&
        !group_census_needs_time(&election->census))
        rival_prod(rival, election);
    watch->n_rounds_missed = 0;
    timer_start(&watch->timer, MIN(MILLISECONDS(election->subnet->config->sminfo_polling_timeout),
                                   LONGEST_PERIOD));
}

static void end_round(void *data)
{
    Watch *watch = data;
    Rival *rival = election_find_rival(watch->election, watch->guid);
    if (!rival)
        return;
    if (watch->round.cancelled)
        watch_hurry(watch);
    else if (watch->has_answered)
        note_answer(watch, rival);
    else
        note_silence(watch, rival);
}

void watch_init(Watch *watch, Election *election)
{
    *watch = (Watch){election, .round = {.done = end_round, .done_data = watch}};
    timer_init(&watch->timer, election->subnet->clock, begin_round, watch);
}

void watch_start(Watch *watch, const Rival *rival)
{
    watch->guid = rival->guid;
    watch->paths[0] = rival->path;
    watch->paths[1] = rival_find_detour(rival, &watch->election->subnet->inventory);
    watch->n_rounds_missed = 0;
    watch->was_master = rival->state == SM_MASTER;
    watch->idle_since = now(watch);
    watch_hurry(watch);
}

void watch_stop(Watch *watch)
{
    watch->guid = GUID_NONE;
    watch->round.cancelled = true;
    timer_stop(&watch->timer);
}

void watch_hurry(Watch *watch)
{
    if (watch->guid != GUID_NONE && !watch->round.n_pending)
        timer_start(&watch->timer, 0);
}
