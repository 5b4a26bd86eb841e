#include "sm/sweep.h"

#include "base/heap.h"
#include "plan/lids.h"
#include "sa/subscriptions.h"
#include "sm/alias_tables.h"
#include "sm/babblers.h"
#include "sm/lane_tables.h"
#include "sm/multicast_tables.h"
#include "sm/partition_keys.h"
#include "sm/plan_log.h"
#include "sm/port_setup.h"
#include "sm/survey.h"
#include "sm/switch_setup.h"
#include "sm/unicast_tables.h"

#define WARMING_PERIOD MILLISECONDS(50)

struct Sweep {
    SweepParts parts;
    SweepEnded *ended;
    void *ended_data;

    /* What one sweep leaves to the next. */
    Discovery discovery;
    Router *router;
    Snapshot *snap;
    Plan *plan;
    Rollout rollout;
    size_t n_ports_in_service; /* when the fabric last matched a plan */
    bool fabric_matches_plan;
    bool must_start_over;
    PlanLog said;
    HeapWarmer warmer;
    Timer warming;

    /* The running one. */
    bool is_running, is_repeating;
    bool is_electing; /* it has yet to find that it may write */
    bool is_in_doubt;
    size_t stage;
    Phase phase;
    Micros phase_began;
    SweepReport report;
    Planning planning;
    Background *planner;
    Waves waves;
    MulticastTables multicast;
    AliasTables aliases;
    SwitchSetup switches;
};

/* What follows once the requests that a stage has queued are answered. */
typedef enum { NEXT_STAGE, SAME_STAGE, END } Step;

static Step end_with(Sweep *sweep, SweepOutcome outcome)
{
    sweep->report.outcome = outcome;
    return END;
}

static Step try_again(Sweep *sweep)
{
    sweep->report.is_undecided = true;
    return end_with(sweep, SWEEP_SETBACK);
}

/* What another master has routed is to be kept, not moved back to where we had it. */
static void forget_fabric(Sweep *sweep)
{
    sa_publish(sweep->parts.sa, NULL);
    rollout_clear(&sweep->rollout);
    g_clear_pointer(&sweep->plan, plan_unref);
    g_clear_pointer(&sweep->snap, snapshot_unref);
    discovery_forget(&sweep->discovery);
    sweep->n_ports_in_service = SIZE_MAX;
    sweep->fabric_matches_plan = sweep->must_start_over = false;
    router_free(sweep->router);
    sweep->router = router_new();
    SmState state = sweep->parts.election->state;
    if (state == SM_STANDBY || state == SM_NOT_ACTIVE)
        legacy_step_down(sweep->parts.legacy);
}

/* Readies the next plan's memory while the first discovery waits for answers, and after each
 * change. */
static void warm_heap(void *data)
{
    Sweep *sweep = data;
    heap_warm(&sweep->warmer, planning_bytes(sweep->parts.subnet));
    if (sweep->is_running)
        timer_start(&sweep->warming, WARMING_PERIOD);
}

static Step begin_discovery(Sweep *sweep)
{
    if (!sweep->plan)
        timer_start(&sweep->warming, WARMING_PERIOD);
    lid_store_merge(sweep->parts.lids);
    if (cables_take_ended_rests(sweep->parts.hold->cables) || sweep->report.order.replans)
        sweep->parts.subnet->inventory.changed = true;
    if (sweep->report.order.rewrites_ports)
        port_setup_forget(&sweep->parts.subnet->inventory);
    discovery_begin(&sweep->discovery, sweep->report.order.look);
    return NEXT_STAGE;
}

static Step discover(Sweep *sweep)
{
    if (discovery_next_round(&sweep->discovery))
        return SAME_STAGE;
    timer_stop(&sweep->warming);
    heap_warmer_stop(&sweep->warmer);
    const Inventory *inventory = &sweep->parts.subnet->inventory;
    sweep->fabric_matches_plan &= !inventory->changed;
    if (sweep->discovery.own_port_is_silent)
        return end_with(sweep, SWEEP_SETBACK);
    if (inventory->own_port->number != 0 && !inventory->own_port->peer) {
        sa_publish(sweep->parts.sa, NULL);
        g_clear_pointer(&sweep->plan, plan_unref);
        election_enter(sweep->parts.election, SM_DISCOVERING);
        return end_with(sweep, SWEEP_PORT_DOWN);
    }
    return NEXT_STAGE;
}

static Step ask_rivals(Sweep *sweep)
{
    election_ask(sweep->parts.election);
    return NEXT_STAGE;
}

static void take_snapshot(Sweep *sweep)
{
    Subnet *subnet = sweep->parts.subnet;
    g_autoptr(Snapshot) old = sweep->snap;
    sweep->snap = survey_take(subnet, sweep->parts.hold, sweep->parts.lids->map);
    rollout_begin(&sweep->rollout, subnet, sweep->snap);
}

static Step stand_by(Sweep *sweep)
{
    LidStore *lids = sweep->parts.lids;
    if (lids_record_live(lids->map, sweep->snap, (uint8_t)sweep->parts.subnet->config->lmc))
        lid_store_save(lids, lid_map_format(lids->map));
    sweep->must_start_over = true;
    return end_with(sweep, SWEEP_NOT_MASTER);
}

/* Part of the fabric can have had another master for a while, and none of its links show it. */
static bool was_intruded_on(const Sweep *sweep)
{
    const Plan *plan = sweep->plan;
    return plan && !sweep->fabric_matches_plan &&
           discovery_saw_intruder(&sweep->discovery,
                                  plan->addresses->lid_of_port[plan->snap->own_port]);
}

/* What discovery had to leave undone comes before any write. */
static Step take_charge(Sweep *sweep, bool was_master)
{
    Discovery *discovery = &sweep->discovery;
    sweep->is_electing = false;
    if (!sweep->report.order.discovers)
        return sweep->fabric_matches_plan ? NEXT_STAGE : end_with(sweep, SWEEP_NOT_MASTER);
    if (was_intruded_on(sweep)) {
        log_line(sweep->parts.subnet->log, LEVEL_ERROR,
                 "Another manager has configured some switches, so the fabric is read anew");
        election_start_over(sweep->parts.election, SM_MASTER);
        return try_again(sweep);
    }
    if (!sweep->plan)
        legacy_inherit(sweep->parts.legacy, was_master);
    if (was_master && !discovery->has_left_news)
        return NEXT_STAGE;
    discovery_doubt_unacknowledged(discovery);
    if (!was_master)
        discovery_doubt_idle_links(discovery);
    return discovery_is_unfinished(discovery) ? try_again(sweep) : NEXT_STAGE;
}

static Step elect(Sweep *sweep)
{
    Election *election = sweep->parts.election;
    if (!sweep->fabric_matches_plan && sweep->report.order.discovers)
        take_snapshot(sweep);
    fence_check_pulse(&election->fence);
    if (sweep->is_in_doubt)
        return try_again(sweep);
    bool was_master = election->state == SM_MASTER;
    Verdict verdict = election_decide(election, sweep->snap);
    sweep->report.wants_another = verdict != VERDICT_CONFIGURE && verdict != VERDICT_STAND_BY;
    switch (verdict) {
    case VERDICT_STAND_BY:
        return stand_by(sweep);
    case VERDICT_UNDECIDED:
        return try_again(sweep);
    case VERDICT_WAIT:
        return end_with(sweep, SWEEP_NOT_MASTER);
    default:
        return take_charge(sweep, was_master);
    }
}

static void proceed(void *data);

static void release_batch(void *data)
{
    Sweep *sweep = data;
    sweep->planner = NULL;
    sweep->parts.subnet->batch.n_pending--;
    proceed(sweep);
}

static void run_planning(void *data)
{
    planning_run(&((Sweep *)data)->planning);
}

static Step start_planning(Sweep *sweep)
{
    Subnet *subnet = sweep->parts.subnet;
    planning_init(&sweep->planning, &sweep->rollout, sweep->snap, sweep->parts.lids->map,
                  sweep->router);
    sweep->planning.request.afresh = sweep->report.order.afresh;
    sweep->planning.request.most_moves = sweep->report.order.most_moves;
    sweep->planning.request.may_rebalance = !sweep->parts.hold->is_on;
    sweep->planning.request.ignore_shown_lids = sweep->parts.lids->is_renumbering;
    subnet->batch.n_pending++;
    sweep->planner = background_start(subnet->clock, run_planning, release_batch, sweep);
    return NEXT_STAGE;
}

static Step publish(Sweep *sweep)
{
    Planning *planning = &sweep->planning;
    if (planning->error) {
        log_line(sweep->parts.subnet->log, LEVEL_ERROR,
                 "The new routes failed verification, so the switches keep their tables: %s",
                 planning->error->message);
        return end_with(sweep, SWEEP_SETBACK);
    }
    g_clear_pointer(&sweep->plan, plan_unref);
    sweep->rollout.plan = sweep->plan = g_steal_pointer(&planning->plan);
    sweep->waves = (Waves){&sweep->rollout, planning->writes, 0};
    sweep->report.n_rebalanced = sweep->plan->routing->n_rebalanced;
    sweep->report.n_blocks_changed = planning->writes->len;
    sa_publish(sweep->parts.sa, sweep->plan);
    port_setup_note_absent(&sweep->rollout);
    multicast_ask_to_rejoin(&sweep->rollout, sweep->parts.registry->groups);
    lid_store_save(sweep->parts.lids, g_steal_pointer(&planning->lid_file));
    plan_log_published(&sweep->said, &sweep->rollout, &planning->request, sweep->parts.hold);
    return NEXT_STAGE;
}

static Step set_idle_switches(Sweep *sweep)
{
    sweep->switches =
        (SwitchSetup){&sweep->rollout, multicast_blocks_in_use(sweep->parts.registry->groups)};
    switch_setup_write(&sweep->switches, false);
    return NEXT_STAGE;
}

static Step change_tables(Sweep *sweep)
{
    return unicast_tables_send_wave(&sweep->waves) ? SAME_STAGE : NEXT_STAGE;
}

static Step write_multicast(Sweep *sweep)
{
    if (!sweep->is_repeating) {
        multicast_tables_begin(&sweep->multicast, &sweep->rollout, sweep->parts.registry->groups,
                               !sweep->fabric_matches_plan);
        sweep->multicast.carries_on =
            sweep->parts.hold->sweeping_is_off && !sweep->report.order.discovers;
    }
    if (multicast_tables_step(&sweep->multicast))
        return SAME_STAGE;
    sweep->switches = (SwitchSetup){&sweep->rollout, sweep->multicast.n_blocks};
    switch_setup_write(&sweep->switches, true);
    return NEXT_STAGE;
}

static Step write_aliases(Sweep *sweep)
{
    sweep->aliases = (AliasTables){&sweep->rollout, sweep->parts.registry->aliases};
    alias_tables_write(&sweep->aliases, sweep->report.order.discovers);
    return NEXT_STAGE;
}

static Step await_lid_file(Sweep *sweep)
{
    if (lid_store_await(sweep->parts.lids, release_batch, sweep))
        sweep->parts.subnet->batch.n_pending++;
    return NEXT_STAGE;
}

/* Trying a bad node again and leaving it out again is no news. */
static bool has_news(Sweep *sweep)
{
    const Snapshot *snap = sweep->snap;
    size_t n_before = sweep->n_ports_in_service;
    sweep->n_ports_in_service = 0;
    for (const Port *port = snap->ports; port < snap->ports + snap->n_ports; port++)
        sweep->n_ports_in_service += port_carries(port);
    return sweep->n_ports_in_service != n_before || sweep->report.n_blocks_changed ||
           sweep->report.order.look == LOOK_AT_EVERY_PORT || sweep->report.order.replans ||
           troubles_next_retry(&sweep->parts.subnet->troubles) == G_MAXINT64;
}

static Step conclude(Sweep *sweep)
{
    sweep->report.wants_another |= discovery_is_unfinished(&sweep->discovery);
    if (sweep->rollout.had_setback)
        return end_with(sweep, SWEEP_SETBACK);
    if (sweep->fabric_matches_plan || !sweep->report.order.discovers)
        return end_with(sweep, SWEEP_QUIET);
    rollout_note_success(&sweep->rollout);
    subscriptions_note_ports(sweep->parts.registry->subscriptions);
    plan_log_installed(&sweep->said, &sweep->rollout, sweep->parts.hold);
    sweep->parts.lids->is_renumbering = false;
    sweep->fabric_matches_plan = true;
    return end_with(sweep, has_news(sweep) ? SWEEP_SUBNET_UP : SWEEP_QUIET);
}

typedef enum { IF_DISCOVERING, IF_ELECTING, IF_CHANGED, IF_MULTICAST_CHANGED, ALWAYS } Condition;

/* Hosts talk the moment that they are Active, so everything else comes first. */
static const struct {
    Phase phase;
    Condition condition;
    Step (*run)(Sweep *sweep);
    void (*write)(Rollout *rollout);
} stages[] = {
    {PHASE_DISCOVER, IF_DISCOVERING, .run = begin_discovery},
    {PHASE_DISCOVER, IF_DISCOVERING, .run = discover},
    {PHASE_DISCOVER, IF_ELECTING, .run = ask_rivals},
    {PHASE_DISCOVER, IF_ELECTING, .run = elect},
    {PHASE_DISCOVER, IF_CHANGED, .write = unicast_tables_read},
    {PHASE_PORTS, IF_CHANGED, .write = partition_keys_read},
    {PHASE_PORTS, IF_CHANGED, .write = partition_keys_inherit},
    {PHASE_ROUTE, IF_CHANGED, .run = start_planning},
    {PHASE_ROUTE, IF_CHANGED, .run = publish},
    {PHASE_PORTS, IF_CHANGED, .write = partition_keys_write},
    {PHASE_PORTS, IF_CHANGED, .write = port_setup_own_address},
    {PHASE_PORTS, IF_CHANGED, .write = port_setup_addresses},
    {PHASE_TABLES, IF_CHANGED, .write = lane_tables_write_live},
    {PHASE_TABLES, IF_CHANGED, .run = set_idle_switches},
    {PHASE_TABLES, IF_CHANGED, .write = unicast_tables_extend},
    {PHASE_TABLES, IF_CHANGED, .run = change_tables},
    {PHASE_TABLES, IF_MULTICAST_CHANGED, .run = write_multicast},
    {PHASE_PORTS, ALWAYS, .run = write_aliases},
    {PHASE_PORTS, IF_CHANGED, .write = port_setup_switch_ports},
    {PHASE_TABLES, IF_CHANGED, .write = lane_tables_write},
    {PHASE_PORTS, IF_CHANGED, .write = port_setup_arm},
    {PHASE_PORTS, IF_CHANGED, .write = port_setup_activate_switches},
    {PHASE_PORTS, IF_CHANGED, .write = port_setup_activate},
    {PHASE_PORTS, IF_DISCOVERING, .write = port_setup_evict},
    {PHASE_PORTS, IF_DISCOVERING, .write = babblers_disable},
    {PHASE_PORTS, IF_CHANGED, .run = await_lid_file},
    {PHASE_PORTS, ALWAYS, .run = conclude},
};

static bool holds(const Sweep *sweep, Condition condition)
{
    bool discovers = sweep->report.order.discovers;
    switch (condition) {
    case IF_DISCOVERING:
        return discovers;
    case IF_ELECTING:
        return sweep->is_electing;
    case IF_CHANGED:
        return discovers && !sweep->fabric_matches_plan;
    case IF_MULTICAST_CHANGED:
        return sweep->fabric_matches_plan ? registry_has_writes(sweep->parts.registry) : discovers;
    default:
        return true;
    }
}

static void enter_phase(Sweep *sweep, Phase phase)
{
    Micros now = clock_now(sweep->parts.subnet->clock);
    sweep->report.phase_time[sweep->phase] += now - sweep->phase_began;
    sweep->phase = phase;
    sweep->phase_began = now;
}

static void finish(Sweep *sweep)
{
    Subnet *subnet = sweep->parts.subnet;
    enter_phase(sweep, PHASE_DISCOVER);
    if (sweep->planning.lid_file) /* of a plan that was cut short, which the map has learnt */
        lid_store_save(sweep->parts.lids, g_steal_pointer(&sweep->planning.lid_file));
    planning_clear(&sweep->planning);
    multicast_tables_clear(&sweep->multicast);
    sweep->fabric_matches_plan &=
        sweep->report.outcome != SWEEP_SETBACK || sweep->report.is_undecided;
    sweep->is_running = false;
    if (sweep->must_start_over)
        forget_fabric(sweep);
    fence_set_alert(&sweep->parts.election->fence, ALERT_SWEEPING, false);
    mirror_update(&sweep->parts.election->mirror, false);
    if (sweep->report.outcome == SWEEP_SUBNET_UP)
        warm_heap(sweep);
    sweep->report.ended_at = sweep->phase_began;
    sweep->report.n_requests = requests_counts(subnet->requests).sent - sweep->report.n_requests;
    sweep->ended(sweep->ended_data, &sweep->report);
}

static void run_stage(Sweep *sweep)
{
    Step step = NEXT_STAGE;
    if (sweep->is_repeating || holds(sweep, stages[sweep->stage].condition)) {
        enter_phase(sweep, stages[sweep->stage].phase);
        if (stages[sweep->stage].run)
            step = stages[sweep->stage].run(sweep);
        else
            stages[sweep->stage].write(&sweep->rollout);
    }
    sweep->is_repeating = step == SAME_STAGE;
    sweep->stage = step == END ? G_N_ELEMENTS(stages) : sweep->stage + (step == NEXT_STAGE);
}

static void proceed(void *data)
{
    Sweep *sweep = data;
    const Batch *batch = &sweep->parts.subnet->batch;
    while (!batch->n_pending && !batch->cancelled && sweep->stage < G_N_ELEMENTS(stages)) {
        run_stage(sweep);
        subnet_let_queries_in(sweep->parts.subnet);
    }
    if (batch->n_pending)
        return;
    if (batch->cancelled)
        sweep->report.outcome = SWEEP_SETBACK;
    finish(sweep);
}

Sweep *sweep_new(const SweepParts *parts, SweepEnded *ended, void *data)
{
    Sweep *sweep = g_new(Sweep, 1);
    *sweep = (Sweep){*parts, ended, data, .router = router_new(), .n_ports_in_service = SIZE_MAX};
    sweep->warmer.clock = parts->subnet->clock;
    timer_init(&sweep->warming, parts->subnet->clock, warm_heap, sweep);
    discovery_init(&sweep->discovery, parts->subnet, &parts->election->fence);
    return sweep;
}

void sweep_free(Sweep *sweep)
{
    g_clear_pointer(&sweep->planner, background_abandon);
    timer_stop(&sweep->warming);
    heap_warmer_stop(&sweep->warmer);
    planning_clear(&sweep->planning);
    multicast_tables_clear(&sweep->multicast);
    rollout_clear(&sweep->rollout);
    g_clear_pointer(&sweep->plan, plan_unref);
    g_clear_pointer(&sweep->snap, snapshot_unref);
    router_free(sweep->router);
    discovery_clear(&sweep->discovery);
    g_free(sweep);
}

void sweep_start(Sweep *sweep, SweepOrder order)
{
    Subnet *subnet = sweep->parts.subnet;
    g_assert(!sweep->is_running);
    sweep->is_running = true;
    sweep->is_electing = order.discovers || sweep->parts.election->fence.gate != FENCE_OPEN;
    sweep->is_in_doubt = sweep->is_repeating = sweep->rollout.had_setback = false;
    sweep->stage = 0;
    sweep->phase_began = clock_now(subnet->clock);
    sweep->report =
        (SweepReport){.order = order, .n_requests = requests_counts(subnet->requests).sent};
    subnet->batch = (Batch){.done = proceed, .done_data = sweep};
    fence_set_alert(&sweep->parts.election->fence, ALERT_SWEEPING, true);
    proceed(sweep);
}

bool sweep_is_running(const Sweep *sweep)
{
    return sweep->is_running;
}

void sweep_start_over(Sweep *sweep)
{
    if (!sweep->is_running) {
        forget_fabric(sweep);
        return;
    }
    sa_publish(sweep->parts.sa, NULL);
    sweep->must_start_over = sweep->is_in_doubt = sweep->parts.subnet->batch.cancelled = true;
}

/* A discovery is left to finish, since one that is cut short spoils the inventory. */
void sweep_doubt(Sweep *sweep)
{
    sweep->is_in_doubt = true;
    sweep->parts.subnet->batch.cancelled |= sweep->is_running && !sweep->is_electing;
}

const Plan *sweep_plan(const Sweep *sweep)
{
    return sweep->plan;
}

Plan *sweep_try_admitting(Sweep *sweep, const GPtrArray *ports, GError **error)
{
    Subnet *subnet = sweep->parts.subnet;
    g_autoptr(Snapshot) snap =
        survey_imagine(subnet, sweep->parts.hold, sweep->parts.lids->map, ports);
    /* The same devices as in the last snapshot, so in the same order. */
    g_assert(sweep->fabric_matches_plan && snap->n_nodes == sweep->snap->n_nodes);
    g_auto(Planning) planning = {0};
    planning_init(&planning, &sweep->rollout, snap, sweep->parts.lids->map, sweep->router);
    planning.request.trial = true;
    return plan_make(&planning.request, planning.lids, planning.router, error);
}
