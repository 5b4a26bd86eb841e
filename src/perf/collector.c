#include "perf/collector.h"

#include <string.h>

enum { MOST_REDIRECTS = 3, ROUNDS_BETWEEN_FULL_READS = 16 };

typedef enum { ASK_OFFER, READ_SUMS, READ_BASIC, CLEAR_BASIC, READ_EXTENDED } Step;

/* One agent's questions, in turn. */
typedef struct {
    Collector *collector;
    Lane lane;
    const Port *end_port; /* NULL while the visit is free */
    Meter *meter;
    unsigned index; /* of the tally at hand */
    Step step;
    CounterSet filling;
    Rise rise;
    unsigned n_redirects;
    MadAddress address;
    bool is_asking;
} Visit;

struct Collector {
    Clock *clock;
    CollectorHooks hooks;
    CollectorSettings settings;
    Requests *requests;
    Readings *published;
    Forgetting to_forget;

    /* The running round. */
    Readings *draft; /* NULL if there is none */
    Snapshot *snap;
    Forgetting forgetting;
    Micros began_at;
    uint32_t next_agent;
    Batch batch;
    Visit visits[MOST_COUNTER_REQUESTS];
};

static const Port *port_at_hand(const Visit *visit)
{
    return visit->end_port - visit->end_port->number + visit->meter->first_port + visit->index;
}

/* A port whose link is down keeps its tally, and what it counted meanwhile is added later. */
static void find_next_port(Visit *visit)
{
    const Meter *meter = visit->meter;
    while (visit->index < meter->n_ports && !port_carries(port_at_hand(visit)))
        visit->index++;
    if (visit->index == meter->n_ports) {
        visit->end_port = NULL;
        return;
    }
    bool is_covered = meter->offer.has_sums && meter->tallies[visit->index].is_covered;
    visit->step = meter->offer.basic && !is_covered ? READ_BASIC : READ_EXTENDED;
}

static void conclude_port(Visit *visit)
{
    Collector *collector = visit->collector;
    const Port *port = port_at_hand(visit);
    PortTally *tally = &visit->meter->tallies[visit->index];
    tally_conclude(tally, &visit->rise, clock_now(collector->clock),
                   collector->settings.wait_threshold, port->use == LINK_IN_USE);
    collector->draft->n_ports_read++;
    collector->draft->has_rates |= tally->has_rates;
    const PortTally *before = visit->rise.counters & (ERROR_COUNTERS | COUNTER_BIT(COUNTER_WAIT))
                                  ? readings_tally(collector->published, collector->snap, port)
                                  : NULL;
    if (before)
        collector->hooks.rose(collector->hooks.data, collector->snap, port, &visit->rise, before,
                              tally);
    visit->index++;
    visit->rise = (Rise){0};
    find_next_port(visit);
}

/* An agent that has failed may have rebooted, so its redirect is forgotten. */
static void give_up(Visit *visit)
{
    if (visit->rise.counters)
        conclude_port(visit);
    for (unsigned i = visit->index; i < visit->meter->n_ports; i++)
        tally_forget_rates(&visit->meter->tallies[i]);
    visit->meter->has_failed = true;
    visit->meter->redirect = (Redirect){0};
    visit->collector->draft->n_agents_failed++;
    visit->end_port = NULL;
}

static void follow_redirect(Visit *visit, const uint8_t *info)
{
    Redirect to = {get16(info, AGENT_REDIRECT_LID), get8(info, AGENT_REDIRECT_SL),
                   get32(info, AGENT_REDIRECT_QP)};
    unsigned partition = get16(info, AGENT_REDIRECT_PKEY) & PKEY_BASE;
    if (visit->collector->settings.follows_redirects && visit->n_redirects++ < MOST_REDIRECTS &&
        to.lid != LID_NONE && to.lid < LID_FIRST_MULTICAST && to.qp != 0 &&
        (partition == 0 || partition == PKEY_BASE))
        visit->meter->redirect = to;
    else
        give_up(visit);
}

static void begin_ports(Visit *visit)
{
    const Meter *meter = visit->meter;
    find_next_port(visit);
    if (meter->offer.has_sums && meter->offer.basic && meter->n_ports > 1)
        visit->step = READ_SUMS;
}

/* Errors are rare, so one question for a whole switch mostly spares one for each port. In case its
 * sums leave something out, each switch is still read in full now and then. */
static void take_sums(Visit *visit, const uint8_t *sums)
{
    Meter *meter = visit->meter;
    bool is_due = (g_int64_hash(&meter->guid) % 251 + visit->collector->draft->serial) %
                      ROUNDS_BETWEEN_FULL_READS ==
                  0;
    if (!sums || is_due || !counter_sums_are_still(meter->sums, sums, meter->offer.basic))
        for (unsigned i = 0; i < meter->n_ports; i++)
            meter->tallies[i].is_covered = false;
    if (sums)
        memcpy(meter->sums, sums, sizeof meter->sums);
    meter->offer.has_sums = sums != NULL;
    find_next_port(visit);
}

static void take_counters(Visit *visit, const uint8_t *data)
{
    Meter *meter = visit->meter;
    PortTally *tally = &meter->tallies[visit->index];
    bool is_extended = visit->step == READ_EXTENDED;
    CounterSet counters = is_extended                  ? meter->offer.extended
                          : visit->step == CLEAR_BASIC ? visit->filling
                                                       : meter->offer.basic;
    if (data)
        visit->filling = tally_absorb(tally, data, is_extended, counters, &visit->rise);
    tally->is_covered |= visit->step == READ_BASIC && meter->offer.has_sums && meter->n_ports > 1;
    if (visit->step == READ_BASIC && visit->filling && visit->collector->settings.clears)
        visit->step = CLEAR_BASIC;
    else if (!is_extended && meter->offer.extended)
        visit->step = READ_EXTENDED;
    else
        conclude_port(visit);
}

/* data is NULL if the step was refused, or was a Set that went unanswered. */
static void take_answer(Visit *visit, const uint8_t *data)
{
    visit->meter->has_given_extended |= visit->step == READ_EXTENDED && data;
    bool lacks_what_it_offered = visit->step == READ_EXTENDED && !visit->meter->has_given_extended;
    if (visit->step == ASK_OFFER || lacks_what_it_offered) {
        visit->meter->offer = counter_offer(data);
        begin_ports(visit);
    } else if (visit->step == READ_SUMS) {
        take_sums(visit, data);
    } else if (data || visit->step == CLEAR_BASIC) {
        take_counters(visit, data);
    } else if (visit->step == READ_EXTENDED) {
        conclude_port(visit);
    } else {
        give_up(visit);
    }
}

static unsigned port_selected(const Visit *visit)
{
    return visit->step == READ_SUMS ? ALL_PORTS : port_at_hand(visit)->number;
}

static void proceed(Visit *visit);

static void finish(const Request *request, const uint8_t *data, unsigned status)
{
    Visit *visit = request->subject;
    visit->is_asking = false;
    bool is_stray = status == STATUS_OK && visit->step != ASK_OFFER &&
                    get8(data, COUNTERS_PORT) != port_selected(visit);
    if (status == STATUS_REDIRECT)
        follow_redirect(visit, data);
    else if (is_stray || (status == STATUS_SILENCE && visit->step != CLEAR_BASIC))
        give_up(visit);
    else
        take_answer(visit, data);
    proceed(visit);
}

static bool prepare(const Request *request, uint8_t *mad)
{
    const Visit *visit = request->subject;
    unsigned attribute = visit->step == ASK_OFFER       ? ATTR_AGENT_INFO
                         : visit->step == READ_EXTENDED ? ATTR_EXTENDED_COUNTERS
                                                        : ATTR_PORT_COUNTERS;
    uint8_t *data = mad + SMP_DATA_AT;
    smp_init(mad, visit->step == CLEAR_BASIC ? METHOD_SET : METHOD_GET, attribute, 0);
    put(mad, MAD_CLASS, CLASS_PERFORMANCE);
    if (visit->step != ASK_OFFER)
        put(data, COUNTERS_PORT, port_selected(visit));
    if (visit->step == CLEAR_BASIC) {
        put(data, COUNTERS_SELECT, visit->filling);
        put(data, COUNTERS_SELECT_2, visit->filling >> COUNTER_WAIT);
    }
    return true;
}

static MadAddress address(const Request *request)
{
    const Visit *visit = request->subject;
    const Redirect *to = &visit->meter->redirect;
    MadAddress where = visit->address;
    return to->lid ? (MadAddress){to->lid, where.pkey_index, to->qp, .sl = to->sl} : where;
}

static const RequestKind reading = {.prepare = prepare, .finish = finish};
/* A second try could clear what was counted after the first. */
static const RequestKind clearing = {.prepare = prepare, .finish = finish, .never_retried = true};

static void apply_forgetting(const Collector *collector, Meter *meter)
{
    for (unsigned i = 0; i < meter->n_ports && collector->forgetting & FORGET_TOTALS; i++)
        tally_restart(&meter->tallies[i]);
    if (collector->forgetting & FORGET_REDIRECTS || !collector->settings.follows_redirects)
        meter->redirect = (Redirect){0};
}

static void begin_visit(Visit *visit, const Port *end_port)
{
    Collector *collector = visit->collector;
    if (!end_port->served || (end_port->number && !collector->settings.reads_hosts))
        return;
    Meter *meter =
        readings_add(collector->draft, readings_meter(collector->published, end_port->guid),
                     collector->snap, end_port);
    apply_forgetting(collector, meter);
    meter->has_failed = false;
    visit->end_port = end_port;
    visit->meter = meter;
    visit->index = visit->n_redirects = 0;
    visit->rise = (Rise){0};
    begin_ports(visit);
    if (meter->offer.basic || meter->offer.extended)
        return;
    visit->step = ASK_OFFER;
    if (!collector->settings.asks_offers && visit->end_port)
        take_answer(visit, NULL);
}

/* The plan may have changed since the round began, and a LID may have gone to another port. */
static bool find_address(Visit *visit)
{
    const Collector *collector = visit->collector;
    const Port *end_port = visit->end_port;
    const Plan *plan = collector->hooks.plan(collector->hooks.data);
    if (plan && plan->snap != collector->snap)
        end_port = snapshot_find_port(plan->snap, end_port->guid);
    if (!plan || !end_port || !end_port->served || !plan_lid(plan, end_port))
        return false;
    const Port *own = &plan->snap->ports[plan->snap->own_port];
    visit->address =
        (MadAddress){plan_lid(plan, end_port), collector->settings.key_index, .qp = 1,
                     .sl = lanes_path_sl(&plan->routing->lanes, plan->snap, own, end_port, 0)};
    return true;
}

static void proceed(Visit *visit)
{
    Collector *collector = visit->collector;
    const Snapshot *snap = collector->snap;
    while (!visit->is_asking && !collector->hooks.must_yield(collector->hooks.data)) {
        if (!visit->end_port) {
            if (collector->next_agent == snap->n_end_ports ||
                visit >= collector->visits + collector->settings.window)
                return;
            begin_visit(visit, &snap->ports[snap->end_ports[collector->next_agent++]]);
        } else if (!find_address(visit)) {
            visit->end_port = NULL;
        } else {
            visit->is_asking = true;
            requests_submit(collector->requests, &visit->lane,
                            (Request){.kind = visit->step == CLEAR_BASIC ? &clearing : &reading,
                                      .batch = &collector->batch,
                                      .subject = visit});
        }
    }
}

static void keep_absent(void *guid, void *meter, void *data)
{
    Collector *collector = data;
    if (!g_hash_table_contains(collector->draft->meters, guid))
        apply_forgetting(collector, readings_add_copy(collector->draft, meter));
}

/* Called whenever no request is pending, which is also so while the round yields. */
static void end_if_done(void *data)
{
    Collector *collector = data;
    if (!collector->draft || collector->next_agent < collector->snap->n_end_ports)
        return;
    for (size_t i = 0; i < MOST_COUNTER_REQUESTS; i++)
        if (collector->visits[i].end_port)
            return;

    Readings *old = collector->published, *new = collector->draft;
    if (old && !collector->settings.forgets_absent && !(collector->forgetting & FORGET_ABSENT))
        g_hash_table_foreach(old->meters, keep_absent, collector);
    new->ended_at = clock_now(collector->clock);
    new->duration = new->ended_at - collector->began_at;
    g_clear_pointer(&old, readings_unref);
    g_clear_pointer(&collector->snap, snapshot_unref);
    collector->published = g_steal_pointer(&collector->draft);
    collector->hooks.ended(collector->hooks.data);
}

void collector_resume(Collector *collector)
{
    for (size_t i = 0; i < MOST_COUNTER_REQUESTS && collector->draft; i++)
        proceed(&collector->visits[i]);
    end_if_done(collector);
}

void collector_start(Collector *collector)
{
    const Plan *plan = collector->hooks.plan(collector->hooks.data);
    if (collector->draft || !plan)
        return;
    collector->draft = readings_new();
    collector->draft->serial = collector->published ? collector->published->serial + 1 : 1;
    collector->snap = snapshot_ref(plan->snap);
    collector->forgetting = collector->to_forget;
    collector->to_forget = collector->next_agent = 0;
    collector->began_at = clock_now(collector->clock);
    collector_resume(collector);
}

Collector *collector_new(Transport *transport, Clock *clock, Log *log, const CollectorHooks *hooks)
{
    Collector *collector = g_new0(Collector, 1);
    collector->clock = clock;
    collector->hooks = *hooks;
    collector->requests = requests_new(transport, clock, log, (RequestLimits){0});
    requests_set_address(collector->requests, address);
    collector->batch = (Batch){.done = end_if_done, .done_data = collector};
    for (size_t i = 0; i < MOST_COUNTER_REQUESTS; i++)
        collector->visits[i].collector = collector;
    return collector;
}

void collector_free(Collector *collector)
{
    requests_free(collector->requests);
    g_clear_pointer(&collector->published, readings_unref);
    g_clear_pointer(&collector->draft, readings_unref);
    g_clear_pointer(&collector->snap, snapshot_unref);
    g_free(collector);
}

void collector_configure(Collector *collector, const CollectorSettings *settings)
{
    collector->settings = *settings;
    requests_set_limits(collector->requests, (RequestLimits){.window = MOST_COUNTER_REQUESTS,
                                                             .window_per_device = 1,
                                                             .timeout_ms = settings->timeout_ms,
                                                             .retries = settings->retries});
}

bool collector_is_running(const Collector *collector)
{
    return collector->draft != NULL;
}

void collector_receive(Collector *collector, const Mad *mad)
{
    if (mad->timed_out || mad->length >= MAD_SIZE)
        requests_receive(collector->requests, mad);
}

Readings *collector_readings(const Collector *collector)
{
    return collector->published;
}

RequestCounts collector_counts(const Collector *collector)
{
    return requests_counts(collector->requests);
}

void collector_forget(Collector *collector, Forgetting what)
{
    collector->to_forget |= what;
}
