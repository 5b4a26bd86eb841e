#include "perf/links.h"

const char *const problem_names[N_PROBLEMS] = {"errors", "flapping", "down", "degraded",
                                               "congested"};

const char *link_state_name(unsigned state)
{
    static const char *const names[] = {"active", "resting", "drained", "held", "down"};
    return names[state];
}

void fabric_view_clear(FabricView *view)
{
    g_clear_pointer(&view->plan, plan_unref);
    g_clear_pointer(&view->readings, readings_unref);
    g_clear_pointer(&view->events, g_ptr_array_unref);
    g_clear_pointer(&view->failures, g_array_unref);
    g_clear_pointer(&view->n_failures, g_hash_table_unref);
    g_clear_pointer(&view->lost, g_ptr_array_unref);
}

static const Port *find_end(const Snapshot *snap, const LinkEnd *end)
{
    return snapshot_find_numbered(snap, end->guid, end->number);
}

/* A link is forgotten once either of its ports has been cabled to something else. */
static void place_failures(FabricView *view, Failures *failures)
{
    const Snapshot *snap = view->plan->snap;
    const Port *a = find_end(snap, &failures->last->ends[0]);
    const Port *b = find_end(snap, &failures->last->ends[1]);
    if (a && b && port_peer(snap, a) == b)
        g_hash_table_insert(view->n_failures, GUINT_TO_POINTER(MIN(a->peer, b->peer)),
                            GUINT_TO_POINTER(failures->n_lately));
    else if ((!a || a->peer == NO_ID) && (!b || b->peer == NO_ID))
        g_ptr_array_add(view->lost, failures);
}

LinkId fabric_view_count_links(FabricView *view)
{
    if (!view->plan)
        return 0;
    if (!view->lost) {
        view->n_failures = g_hash_table_new(NULL, NULL);
        view->lost = g_ptr_array_new();
        for (size_t i = 0; i < view->failures->len; i++)
            place_failures(view, &g_array_index(view->failures, Failures, i));
    }
    return view->plan->snap->n_ports + view->lost->len;
}

bool link_is_listed(const FabricView *view, LinkId id)
{
    const Snapshot *snap = view->plan->snap;
    return id >= snap->n_ports || (snap->ports[id].peer != NO_ID && snap->ports[id].peer > id);
}

static LinkRate rate_both(LinkRate a, LinkRate b)
{
    return (LinkRate){MIN(a.lanes, b.lanes), MIN(a.speed, b.speed)};
}

static LinkRate rate_faster(LinkRate a, LinkRate b)
{
    return link_rate_mbps(b) > link_rate_mbps(a) ? b : a;
}

/* Of the switch's host links if this is one, and otherwise of its trunks. */
static LinkRate fastest_sibling(const Snapshot *snap, const Port *port)
{
    LinkRate fastest = port->rate;
    const Port *far = port_peer(snap, port);
    PortId first_host =
        snap->n_switches < snap->n_nodes ? snap->nodes[snap->n_switches].port_0 : snap->n_ports;
    for_each_port (sibling, snap, port_node(snap, port)) {
        if (sibling->peer != NO_ID && (sibling->peer < first_host) == port_on_switch(snap, far) &&
            (sibling->rate.lanes > fastest.lanes || sibling->rate.speed > fastest.speed))
            fastest = rate_faster(fastest, sibling->rate);
    }
    return fastest;
}

/* What both ends are enabled to do. Ports often support more than a site means to use, so that
 * counts only as far as the neighbouring links do use it. */
static LinkRate capable_rate(const Snapshot *snap, const Port *near, const Port *far)
{
    LinkRate supported = rate_both(near->supported_rate, far->supported_rate);
    if (link_rate_mbps(supported) <= link_rate_mbps(near->rate))
        return near->rate;
    LinkRate usual = rate_both(near->enabled_rate, far->enabled_rate);
    if (port_on_switch(snap, near))
        usual = rate_faster(usual, fastest_sibling(snap, near));
    if (port_on_switch(snap, far))
        usual = rate_faster(usual, fastest_sibling(snap, far));
    return rate_faster(near->rate, rate_both(supported, usual));
}

double link_rate_bytes(LinkRate rate)
{
    double code = rate.speed <= QDR ? 0.8 : rate.speed == FDR ? 64.0 / 66 * 14.0625 / 14 : 1;
    return link_rate_mbps(rate) * (1e6 / 8) * code;
}

static void judge_counters(Link *link, Micros now)
{
    for (size_t end = 0; end < 2; end++) {
        const PortTally *tally = link->tallies[end];
        if (!tally)
            continue;
        link->problems |= now < tally->errors_marked_until ? 1U << PROBLEM_ERRORS : 0;
        link->problems |= now < tally->congestion_marked_until ? 1U << PROBLEM_CONGESTED : 0;
        link->bytes_per_second[end] = MAX(link->bytes_per_second[end], tally->sent_rate);
        link->bytes_per_second[!end] = MAX(link->bytes_per_second[!end], tally->received_rate);
    }
    link->load =
        MAX(link->bytes_per_second[0], link->bytes_per_second[1]) / link_rate_bytes(link->rate);
}

static Link judge_present(const FabricView *view, LinkId id)
{
    const Snapshot *snap = view->plan->snap;
    const Port *near = &snap->ports[id], *far = port_peer(snap, near);
    Link link = {
        {link_end(snap, near), link_end(snap, far)},
        {readings_tally(view->readings, snap, near), readings_tally(view->readings, snap, far)},
        port_carries(near) ? near->use : LINK_HELD,
        near->rate,
        capable_rate(snap, near, far),
        .n_failures = GPOINTER_TO_UINT(
            g_hash_table_lookup(view->n_failures, GUINT_TO_POINTER(MIN(id, near->peer))))};
    if (link_rate_mbps(link.capable_rate) > link_rate_mbps(link.rate))
        link.problems |= 1U << PROBLEM_DEGRADED;
    judge_counters(&link, view->now);
    return link;
}

/* The errors that came before its end are the best clue to the cause. */
static Link judge_lost(const FabricView *view, const Failures *failures)
{
    Link link = {
        .state = LINK_LOST, .problems = 1U << PROBLEM_DOWN, .n_failures = failures->n_lately};
    for (size_t end = 0; end < 2; end++) {
        link.ends[end] = failures->last->ends[end];
        const Port *port = find_end(view->plan->snap, &link.ends[end]);
        link.tallies[end] = port ? readings_tally(view->readings, view->plan->snap, port) : NULL;
    }
    return link;
}

Link link_judge(const FabricView *view, LinkId id)
{
    uint32_t n_ports = view->plan->snap->n_ports;
    Link link =
        id < n_ports ? judge_present(view, id) : judge_lost(view, view->lost->pdata[id - n_ports]);
    link.problems |= link.n_failures > BEARABLE_FAILURES ? 1U << PROBLEM_FLAPPING : 0;
    return link;
}
