#include "sm/scheduler.h"

/* A storm of traps gets this many sweeps at once, and then one in each period. */
enum { BURST_OF_SWEEPS = 30 };
#define SWEEP_PERIOD MILLISECONDS(250)
/* Joins come in crowds. */
#define JOIN_BATCHING MILLISECONDS(10)
#define WATCH_PERIOD MILLISECONDS(500)
#define UNDECIDED_PERIOD MILLISECONDS(100)
#define FIRST_BACK_OFF MILLISECONDS(50)
enum { PROMPT_RETRIES = 6, MOST_DOUBLINGS = 8 };
enum { TRAPPED_LINK = 1, TRAPPED_PORT = 2 };

typedef struct {
    Settled *settled;
    void *data;
} Waiter;

typedef struct {
    SweepEnded *swept;
    void *data;
} Listener;

static const SweepOrder check_suspects = {.discovers = true, .look = LOOK_AT_SUSPECTS};

static bool may_discover(const Scheduler *scheduler)
{
    SmState state = scheduler->election->state;
    return !scheduler->hold->sweeping_is_off && (state == SM_MASTER || state == SM_DISCOVERING);
}

static void tell(GArray *waiters, bool settled)
{
    gsize count;
    g_autofree Waiter *taken = g_array_steal(waiters, &count);
    for (size_t i = 0; i < count; i++)
        taken[i].settled(taken[i].data, settled);
}

static gboolean doubt_trapped(void *guid, void *flags, void *inventory)
{
    discovery_doubt_end_port(inventory, *(const Guid *)guid,
                             GPOINTER_TO_UINT(flags) & TRAPPED_PORT);
    return TRUE;
}

static bool is_fenced_master(const Scheduler *scheduler)
{
    return scheduler->election->state == SM_MASTER && scheduler->election->fence.gate != FENCE_OPEN;
}

static void start(void *data)
{
    Scheduler *scheduler = data;
    fence_set_alert(&scheduler->election->fence, ALERT_WRITES_DUE, false);
    if (sweep_is_running(scheduler->sweep))
        return;
    bool must_look = scheduler->must_look && is_fenced_master(scheduler);
    scheduler->must_look = false;
    if (!scheduler->is_wanted || !may_discover(scheduler)) {
        if ((must_look && sweep_plan(scheduler->sweep)) ||
            (scheduler->is_up && registry_has_writes(scheduler->registry)))
            sweep_start(scheduler->sweep, (SweepOrder){.discovers = false});
        else
            tell(scheduler->waiting, scheduler->is_up && !scheduler->is_wanted);
        if (!may_discover(scheduler))
            tell(scheduler->being_served, false);
        return;
    }
    /* Commands do not wait for the throttle, so they must not run up a debt that traps would pay.
     */
    Micros now = clock_now(scheduler->subnet->clock);
    if (!throttle_wait(&scheduler->pace, now, BURST_OF_SWEEPS, SWEEP_PERIOD))
        throttle_count(&scheduler->pace, now, SWEEP_PERIOD);
    g_hash_table_foreach_remove(scheduler->trapped, doubt_trapped, &scheduler->subnet->inventory);
    g_array_append_vals(scheduler->being_served, scheduler->waiting->data, scheduler->waiting->len);
    g_array_set_size(scheduler->waiting, 0);
    SweepOrder order = scheduler->wanted;
    scheduler->wanted = (SweepOrder){0};
    scheduler->is_wanted = false;
    sweep_start(scheduler->sweep, order);
}

static void start_soon(Scheduler *scheduler)
{
    Micros now = clock_now(scheduler->subnet->clock);
    timer_start_within(&scheduler->starter,
                       throttle_wait(&scheduler->pace, now, BURST_OF_SWEEPS, SWEEP_PERIOD));
}

static void want(Scheduler *scheduler, SweepOrder order)
{
    SweepOrder *wanted = &scheduler->wanted;
    *wanted = (SweepOrder){true,
                           MAX(wanted->look, order.look),
                           wanted->replans || order.replans,
                           wanted->afresh || order.afresh,
                           wanted->rewrites_ports || order.rewrites_ports,
                           MAX(wanted->most_moves, order.most_moves)};
    scheduler->is_wanted = true;
}

void scheduler_request(Scheduler *scheduler, SweepOrder order)
{
    want(scheduler, order);
    timer_start(&scheduler->starter, 0);
}

void scheduler_trees_changed(Scheduler *scheduler)
{
    fence_set_alert(&scheduler->election->fence, ALERT_WRITES_DUE, true);
    timer_start_within(&scheduler->starter, JOIN_BATCHING);
}

static void note_suspect(Scheduler *scheduler, Guid end_port, unsigned flag)
{
    unsigned flags = GPOINTER_TO_UINT(g_hash_table_lookup(scheduler->trapped, &end_port));
    g_hash_table_insert(scheduler->trapped, g_memdup2(&end_port, sizeof end_port),
                        GUINT_TO_POINTER(flags | flag));
}

void scheduler_trapped(Scheduler *scheduler, Guid end_port, bool about_a_link)
{
    note_suspect(scheduler, end_port, about_a_link ? TRAPPED_LINK : TRAPPED_PORT);
    if (!scheduler->subnet->config->sweep_on_trap)
        return;
    want(scheduler,
         (SweepOrder){.look = end_port == GUID_NONE ? LOOK_AT_SWITCHES : LOOK_AT_SUSPECTS});
    start_soon(scheduler);
}

static void on_follow_up(void *data)
{
    Scheduler *scheduler = data;
    scheduler->must_look = true;
    if (may_discover(scheduler))
        want(scheduler, check_suspects);
    start_soon(scheduler);
}

/* A manager that takes over must sweep, so a pause that outlives its mastership becomes a hold. */
static void start_over(Scheduler *scheduler)
{
    scheduler->hold->is_on |= scheduler->hold->sweeping_is_off;
    scheduler->hold->sweeping_is_off = scheduler->is_up = false;
    sweep_start_over(scheduler->sweep);
    scheduler_request(scheduler, (SweepOrder){.look = LOOK_AT_SWITCHES});
}

void scheduler_take_news(void *data, ElectionNews news, Guid port)
{
    Scheduler *scheduler = data;
    switch (news) {
    case NEWS_START_OVER:
        start_over(scheduler);
        return;
    case NEWS_DOUBT:
        sweep_doubt(scheduler->sweep);
        break;
    case NEWS_MISSED:
        want(scheduler, (SweepOrder){.look = LOOK_AT_EVERY_PORT});
        break;
    case NEWS_RIVAL:
        if (inventory_find_end_port(&scheduler->subnet->inventory, port))
            note_suspect(scheduler, port, TRAPPED_PORT);
        else
            want(scheduler, (SweepOrder){.look = LOOK_AT_SWITCHES});
    }
    on_follow_up(scheduler);
}

static void on_interval(void *data)
{
    Scheduler *scheduler = data;
    bool is_heavy = scheduler->subnet->config->force_heavy_sweep;
    scheduler_rearm(scheduler);
    scheduler_request(scheduler,
                      (SweepOrder){.look = is_heavy ? LOOK_AT_EVERY_PORT : LOOK_AT_SWITCHES});
}

void scheduler_rearm(Scheduler *scheduler)
{
    uint64_t seconds = scheduler->subnet->config->sweep_interval;
    if (seconds && may_discover(scheduler))
        timer_start(&scheduler->interval, SECONDS(seconds));
    else
        timer_stop(&scheduler->interval);
}

static void log_outcome(Scheduler *scheduler, const SweepReport *report)
{
    Log *log = scheduler->subnet->log;
    bool is_down = report->outcome == SWEEP_PORT_DOWN;
    if (is_down != scheduler->port_is_down && report->outcome != SWEEP_SETBACK) {
        log_line(log, LEVEL_MILESTONE, "SM port is %s", is_down ? "down" : "up");
        scheduler->port_is_down = is_down;
    }
    if (report->outcome == SWEEP_SETBACK && !report->is_undecided &&
        scheduler->n_setbacks == PROMPT_RETRIES + 1)
        log_line(log, LEVEL_ERROR,
                 "Errors during initialization: %u sweeps in a row have failed, so the next come "
                 "more slowly; log_flags 0x07 shows each cause",
                 scheduler->n_setbacks);
    if (report->outcome != SWEEP_SUBNET_UP)
        return;
    log_line(log, LEVEL_INFO, "%s tables configured on all switches",
             engine_name(sweep_plan(scheduler->sweep)->routing->engine));
    log_line(log, LEVEL_MILESTONE, "SUBNET UP");
}

static void plan_follow_up(Scheduler *scheduler, const SweepReport *report)
{
    Micros now = clock_now(scheduler->subnet->clock);
    Micros due = MIN(troubles_next_retry(&scheduler->subnet->troubles),
                     cables_next_end_of_rest(scheduler->hold->cables));
    if (report->wants_another || report->outcome == SWEEP_PORT_DOWN)
        due = MIN(due, now + WATCH_PERIOD);
    scheduler->wanted.afresh |= report->outcome == SWEEP_SETBACK && report->order.afresh;
    if (report->is_undecided) {
        due = now + (report->wants_another ? UNDECIDED_PERIOD : 0);
    } else if (report->outcome == SWEEP_SETBACK) {
        unsigned n_slow = MAX(scheduler->n_setbacks, PROMPT_RETRIES) - PROMPT_RETRIES;
        due = now + (n_slow ? FIRST_BACK_OFF << MIN(n_slow, MOST_DOUBLINGS) : 0);
    }
    if (due != G_MAXINT64 && (may_discover(scheduler) || is_fenced_master(scheduler)))
        timer_start(&scheduler->follow_up, due - now);
    else
        timer_stop(&scheduler->follow_up);
}

static void on_sweep_ended(void *data, const SweepReport *report)
{
    Scheduler *scheduler = data;
    bool is_setback = report->outcome == SWEEP_SETBACK;
    scheduler->is_up = report->outcome == SWEEP_SUBNET_UP || report->outcome == SWEEP_QUIET;
    scheduler->n_setbacks = is_setback ? scheduler->n_setbacks + !report->is_undecided : 0;
    if (report->order.discovers) {
        scheduler->n_rebalanced += report->n_rebalanced;
        scheduler->n_sweeps++;
        scheduler->last = *report;
    }
    if (report->outcome == SWEEP_SUBNET_UP)
        scheduler->last_change = *report;
    log_outcome(scheduler, report);
    plan_follow_up(scheduler, report);
    if (!timer_is_running(&scheduler->interval) || !may_discover(scheduler))
        scheduler_rearm(scheduler);
    if (!is_setback || scheduler->n_setbacks > PROMPT_RETRIES || !may_discover(scheduler))
        tell(scheduler->being_served, scheduler->is_up);

    if (scheduler->is_wanted || scheduler->must_look || scheduler->waiting->len)
        start_soon(scheduler);
    if (scheduler->is_up && registry_has_writes(scheduler->registry))
        scheduler_trees_changed(scheduler);
    for (size_t i = 0; i < scheduler->listeners->len; i++) {
        const Listener *listener = &g_array_index(scheduler->listeners, Listener, i);
        listener->swept(listener->data, report);
    }
}

void scheduler_listen(Scheduler *scheduler, SweepEnded *swept, void *data)
{
    g_array_append_vals(scheduler->listeners, &(Listener){swept, data}, 1);
}

void scheduler_await(Scheduler *scheduler, Settled *settled, void *data)
{
    Waiter waiter = {settled, data};
    g_array_append_val(scheduler->waiting, waiter);
    if (!timer_is_running(&scheduler->starter))
        start_soon(scheduler);
}

void scheduler_init(Scheduler *scheduler, const SweepParts *parts)
{
    *scheduler =
        (Scheduler){.subnet = parts->subnet,
                    .election = parts->election,
                    .hold = parts->hold,
                    .registry = parts->registry,
                    .sweep = sweep_new(parts, on_sweep_ended, scheduler),
                    .trapped = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                    .listeners = g_array_new(FALSE, FALSE, sizeof(Listener)),
                    .waiting = g_array_new(FALSE, FALSE, sizeof(Waiter)),
                    .being_served = g_array_new(FALSE, FALSE, sizeof(Waiter))};
    timer_init(&scheduler->starter, parts->subnet->clock, start, scheduler);
    timer_init(&scheduler->interval, parts->subnet->clock, on_interval, scheduler);
    timer_init(&scheduler->follow_up, parts->subnet->clock, on_follow_up, scheduler);
}

void scheduler_clear(Scheduler *scheduler)
{
    tell(scheduler->being_served, false);
    tell(scheduler->waiting, false);
    timer_stop(&scheduler->starter);
    timer_stop(&scheduler->interval);
    timer_stop(&scheduler->follow_up);
    sweep_free(scheduler->sweep);
    g_hash_table_unref(scheduler->trapped);
    g_array_unref(scheduler->listeners);
    g_array_unref(scheduler->waiting);
    g_array_unref(scheduler->being_served);
}
