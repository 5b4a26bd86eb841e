#include "sm/health.h"

#include "perf/sparing.h"
#include "perf/wording.h"
#include "sm/partition_keys.h"

#define PATIENCE SECONDS(30)
#define RATE_INTERVAL SECONDS(1)
#define WATCHED_INTERVAL SECONDS(2)
/* Rounds that anyone can cause take at most one part in this many of the time. */
enum { TIME_PARTS = 20 };
enum { MOST_EVENTS_IN_A_ROUND = MOST_EVENTS / 10 };

typedef struct {
    uint64_t serial; /* of the readings that it waits for */
    Callback *ready;
    void *data;
} Waiter;

static const SmConfig *config_of(const Health *health)
{
    return health->scheduler->subnet->config;
}

static Events *events_of(const Health *health)
{
    return &health->scheduler->hold->cables->events;
}

static const Plan *plan_in_force(void *data)
{
    return sweep_plan(((Health *)data)->scheduler->sweep);
}

static bool must_yield(void *data)
{
    return sweep_is_running(((Health *)data)->scheduler->sweep);
}

bool health_is_polling(const Health *health)
{
    return !health->is_halted && (config_of(health)->perfmgr || config_of(health)->http_listen);
}

static void tell_waiters(Health *health, uint64_t serial)
{
    for (guint i = 0; i < health->waiters->len;) {
        Waiter waiter = g_array_index(health->waiters, Waiter, i);
        if (waiter.serial > serial) {
            i++;
            continue;
        }
        g_array_remove_index_fast(health->waiters, i);
        waiter.ready(waiter.data);
    }
    if (!health->waiters->len)
        timer_stop(&health->patience);
}

static void give_up_waiting(void *data)
{
    tell_waiters(data, UINT64_MAX);
}

static void start_round(void *data)
{
    Health *health = data;
    if (plan_in_force(health))
        collector_start(health->collector);
    else
        give_up_waiting(health);
}

/* A manager with no fabric has no timer: the sweep that gives it one comes here again. */
static void plan_next_round(Health *health)
{
    const Readings *last = collector_readings(health->collector);
    Micros now = clock_now(health->scheduler->subnet->clock);
    Micros interval =
        health->waiters->len ? RATE_INTERVAL : SECONDS(config_of(health)->perfmgr_sweep_time_s);
    if (collector_is_running(health->collector) || !plan_in_force(health) ||
        (!health_is_polling(health) && !health->waiters->len))
        timer_stop(&health->next_round);
    else
        timer_start(&health->next_round, last ? last->ended_at + interval - now : 0);
}

static void add_counter_event(Health *health, const char *kind, const LinkEnd *ends,
                              const char *what, const GString *rises)
{
    if (health->n_events_in_round++ < MOST_EVENTS_IN_A_ROUND)
        events_add(events_of(health), kind, ends, "%s (%s)", what, rises->str);
}

static void on_rise(void *data, const Snapshot *snap, const Port *port, const Rise *rise,
                    const PortTally *before, const PortTally *after)
{
    Health *health = data;
    const Subnet *subnet = health->scheduler->subnet;
    const SmConfig *config = subnet->config;
    Micros now = clock_now(subnet->clock);
    bool logs_errors = config->perfmgr_log_errors && rise->counters & ERROR_COUNTERS;
    bool logs_wait = config->perfmgr_xmit_wait_log &&
                     rise->by[COUNTER_WAIT] > config->perfmgr_xmit_wait_threshold;
    bool turns_bad = now < after->errors_marked_until && now >= before->errors_marked_until;
    bool turns_congested =
        now < after->congestion_marked_until && now >= before->congestion_marked_until;
    if (config->link_drain_errors && !health->scheduler->hold->sweeping_is_off &&
        rise->counters & CABLE_COUNTERS && after->n_strikes >= config->link_drain_errors)
        g_array_append_vals(health->to_drain, &(Drain){port_node(snap, port)->guid, port->number},
                            1);
    if (!logs_errors && !logs_wait && !turns_bad && !turns_congested)
        return;

    LinkEnd ends[] = {link_end(snap, port), link_end(snap, port_peer(snap, port))};
    g_autofree char *name = name_ends(ends);
    g_autoptr(GString) rises = g_string_new(NULL);
    counters_append(rises, rise->by, ERROR_COUNTERS | COUNTER_BIT(COUNTER_WAIT), 0);
    if (logs_errors)
        log_line(subnet->log, LEVEL_INFO, "Errors have risen by %s at %s", rises->str, name);
    else if (logs_wait)
        log_line(subnet->log, LEVEL_INFO, "Waiting has risen by %s at %s", rises->str, name);
    if (turns_bad)
        add_counter_event(health, "errors", ends, "Errors are rising", rises);
    if (turns_congested)
        add_counter_event(health, "congested", ends, "Congested", rises);
}

/* Returns whether it has drained the link. */
static bool try_draining(Health *health, const Snapshot *snap, bool *is_idle, Drain place)
{
    const Port *port = snapshot_find_numbered(snap, place.guid, place.number);
    if (!port || !port_carries(port) || is_idle[port->peer])
        return false;
    Log *log = health->scheduler->subnet->log;
    LinkEnd ends[] = {link_end(snap, port), link_end(snap, port_peer(snap, port))};
    g_autofree char *name = name_ends(ends);
    const char *objection = why_link_is_needed(snap, is_idle, port);
    if (objection) {
        log_line(log, LEVEL_ERROR, "A link with too many errors stays in use, because %s: %s",
                 objection, name);
        return false;
    }
    is_idle[port - snap->ports] = is_idle[port->peer] = true;
    cables_set_drained(health->scheduler->hold->cables, place, true);
    log_line(log, LEVEL_MILESTONE, "Draining a link with too many errors: %s", name);
    events_add(events_of(health), "drained", ends, "Drained for its errors");
    return true;
}

/* The plan must show every drain so far, or two of them could together cut a switch off. */
static void drain_bad_links(Health *health)
{
    Scheduler *scheduler = health->scheduler;
    if (!health->to_drain->len || !plan_in_force(health) || !scheduler->is_up ||
        scheduler->is_wanted || must_yield(health) || scheduler->hold->sweeping_is_off)
        return;
    const Snapshot *snap = plan_in_force(health)->snap;
    g_autofree bool *is_idle = g_new(bool, snap->n_ports);
    for (PortId id = 0; id < snap->n_ports; id++)
        is_idle[id] = snap->ports[id].use != LINK_IN_USE;
    bool has_drained = false;
    for (size_t i = 0; i < health->to_drain->len; i++)
        has_drained |=
            try_draining(health, snap, is_idle, g_array_index(health->to_drain, Drain, i));
    g_array_set_size(health->to_drain, 0);
    if (!has_drained)
        return;
    scheduler_request(scheduler, (SweepOrder){.replans = true});
    g_autoptr(GError) error = NULL;
    if (!hold_save(scheduler->hold, &scheduler->subnet->inventory, &error))
        log_line(scheduler->subnet->log, LEVEL_ERROR, "The drain will not outlast a restart: %s",
                 error->message);
}

static void on_round_ended(void *data)
{
    Health *health = data;
    const Readings *readings = collector_readings(health->collector);
    log_line(health->scheduler->subnet->log, LEVEL_VERBOSE,
             "Read the counters of %zu ports; %zu agents failed", readings->n_ports_read,
             readings->n_agents_failed);
    health->n_events_in_round = 0;
    drain_bad_links(health);
    tell_waiters(health, readings->serial);
    plan_next_round(health);
}

/* Every port is in the default partition, and the manager's own is a full member. */
static uint16_t default_key_index(const DevicePort *own_port)
{
    uint8_t keys[SMP_DATA_SIZE];
    for (unsigned block = 0; own_port && partition_keys_block(own_port, block, keys); block++)
        for (unsigned i = 0; i < PKEY_BLOCK_SIZE; i++)
            if (get16(keys, WORD_AT(i)) == PKEY_DEFAULT)
                return (uint16_t)(block * PKEY_BLOCK_SIZE + i);
    return 0;
}

static void configure_collector(Health *health)
{
    const SmConfig *config = config_of(health);
    CollectorSettings settings = {
        .window = (unsigned)MIN(config->perfmgr_max_outstanding_queries, MOST_COUNTER_REQUESTS),
        .timeout_ms = (unsigned)config->transaction_timeout,
        .retries = (unsigned)config->transaction_retries,
        .clears = config->perfmgr,
        .reads_hosts = !config->perfmgr_ignore_cas,
        .follows_redirects = config->perfmgr_redir,
        .asks_offers = config->perfmgr_query_cpi,
        .forgets_absent = config->perfmgr_rm_nodes,
        .wait_threshold = config->perfmgr_xmit_wait_threshold,
        .key_index = default_key_index(health->scheduler->subnet->inventory.own_port)};
    collector_configure(health->collector, &settings);
}

static void on_swept(void *data, const SweepReport *report)
{
    Health *health = data;
    SmState state = health->scheduler->election->state;
    if (state != health->last_state) {
        health->n_role_changes++;
        health->has_been_up = false;
        events_add(events_of(health), "state", NULL, "This manager is now %s",
                   sm_state_name(health->last_state = state));
    }
    if (report->outcome == SWEEP_SUBNET_UP && !health->has_been_up) {
        health->has_been_up = true;
        events_add(events_of(health), "subnet_up", NULL, "The subnet is up");
    } else if (report->outcome == SWEEP_SUBNET_UP && report->n_blocks_changed) {
        health->n_repairs++;
        events_add(events_of(health), "rerouted", NULL, "Routes changed in %zu table blocks",
                   report->n_blocks_changed);
    }
    drain_bad_links(health);
    configure_collector(health);
    collector_resume(health->collector);
    if (!timer_is_running(&health->next_round))
        plan_next_round(health);
}

void health_configure(Health *health)
{
    configure_collector(health);
    health->is_halted &= !config_of(health)->perfmgr;
    plan_next_round(health);
}

static bool is_recent(const Health *health, Micros at_least)
{
    const Readings *last = collector_readings(health->collector);
    return last && clock_now(health->scheduler->subnet->clock) - last->ended_at <
                       MAX(at_least, last->duration * TIME_PARTS);
}

void health_note_watcher(Health *health)
{
    if (!config_of(health)->perfmgr && !health->is_halted && !is_recent(health, WATCHED_INTERVAL))
        timer_start(&health->next_round, 0);
}

void health_await(Health *health, Wish wish, Callback *ready, void *data)
{
    const Readings *last = collector_readings(health->collector);
    uint64_t serial = last ? last->serial : 0;
    bool is_kept_up = health_is_polling(health) || is_recent(health, 0);
    bool is_met = wish == WANT_ANY     ? last && is_kept_up
                  : wish == WANT_RATES ? last && last->has_rates && is_kept_up
                                       : wish == WANT_RECENT && is_recent(health, 0);
    if (is_met || !plan_in_force(health)) {
        ready(data);
        return;
    }
    /* A round that is running may have passed the port in question already. */
    bool needs_two =
        wish == WANT_RATES || (wish == WANT_NEW && collector_is_running(health->collector));
    Waiter waiter = {serial + 1 + needs_two, ready, data};
    g_array_append_val(health->waiters, waiter);
    timer_start_within(&health->patience, PATIENCE);
    timer_start(&health->next_round, 0);
}

FabricView health_view(const Health *health)
{
    const Plan *plan = sweep_plan(health->scheduler->sweep);
    Readings *readings = collector_readings(health->collector);
    return (FabricView){plan ? plan_ref((Plan *)plan) : NULL,
                        readings ? readings_ref(readings) : NULL, events_list(events_of(health)),
                        cables_list_failures(health->scheduler->hold->cables),
                        .now = clock_now(health->scheduler->subnet->clock)};
}

void health_init(Health *health, Scheduler *scheduler, Transport *transport)
{
    Subnet *subnet = scheduler->subnet;
    CollectorHooks hooks = {plan_in_force, must_yield, on_rise, on_round_ended, health};
    *health = (Health){scheduler, collector_new(transport, subnet->clock, subnet->log, &hooks),
                       .waiters = g_array_new(FALSE, FALSE, sizeof(Waiter)),
                       .to_drain = g_array_new(FALSE, FALSE, sizeof(Drain)),
                       .last_state = SM_DISCOVERING};
    timer_init(&health->next_round, subnet->clock, start_round, health);
    timer_init(&health->patience, subnet->clock, give_up_waiting, health);
    scheduler_listen(scheduler, on_swept, health);
    health_configure(health);
}

void health_clear(Health *health)
{
    give_up_waiting(health);
    timer_stop(&health->next_round);
    collector_free(health->collector);
    g_array_unref(health->waiters);
    g_array_unref(health->to_drain);
}
