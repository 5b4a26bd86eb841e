#include "report/quality.h"

#include <string.h>

#include "base/thread.h"
#include "report/trace.h"

typedef struct {
    Trace trace;
    uint32_t *behind; /* by switch: the hosts whose packets pass it */
    uint64_t *loads;
    uint64_t delivered, hops, shortest_hops, lost_management, lost_among_spines;
    uint32_t first_loss; /* LID, then switch */
    unsigned longest;
} Tally;

typedef struct {
    const Plan *plan;
    const Graph *graph;
    const uint8_t *distances;
    Tally *tallies;
    Lid unknown;
    bool hosts_only;
} Measurer;

static void tally_losses(Tally *tally, size_t lid, bool is_host)
{
    const Graph *graph = tally->trace.column.graph;
    for (size_t s = 0; s < graph->n_switches; s++) {
        if (tally->trace.column.depth[s] != UNREACHED || !graph_serves(graph, s))
            continue;
        if (is_host && graph->hosts[s])
            tally->first_loss = MIN(tally->first_loss, (uint32_t)(lid << 16 | s));
        else if (is_host || graph->hosts[s])
            tally->lost_management++;
        else
            tally->lost_among_spines++;
    }
}

static void tally_routes(Tally *tally, const uint8_t *distances)
{
    const Column column = tally->trace.column;
    const Graph graph = *column.graph;
    uint32_t *behind = tally->behind;
    uint64_t *loads = tally->loads, hops = 0, shortest_hops = 0;
    unsigned longest = tally->longest;
    memcpy(behind, graph.hosts, graph.n_switches * sizeof *behind);
    for (size_t i = column.n_settled; i-- > 1;) {
        size_t s = column.order[i];
        loads[column.out[s]] += behind[s];
        behind[graph.peer[column.out[s]]] += behind[s];
        hops += behind[s];
        shortest_hops += (uint64_t)graph.hosts[s] * distances[s];
        longest = MAX(longest, graph.hosts[s] ? column.depth[s] : 0U);
    }
    tally->delivered += behind[column.order[0]] - 1;
    tally->hops += hops;
    tally->shortest_hops += shortest_hops;
    tally->longest = longest;
}

static void tally_block(void *data, size_t block, unsigned worker)
{
    const Measurer *measurer = data;
    const Plan *plan = measurer->plan;
    size_t n_switches = measurer->graph->n_switches;
    Tally *tally = &measurer->tallies[worker];
    routing_gather(plan->routing, block, tally->trace.entries);
    for (size_t lid = block * LFT_BLOCK_SIZE; lid < (block + 1) * LFT_BLOCK_SIZE; lid++) {
        const Port *owner = plan_port(plan, (Lid)lid);
        Exit exit = plan->routing->exits[lid];
        if (!owner || plan_lid(plan, owner) != lid || exit.at == NO_SWITCH ||
            lid == measurer->unknown)
            continue;
        if (exit.port == 0 && measurer->hosts_only)
            continue;
        tally->trace.column.hosts_only = measurer->hosts_only;
        trace_follow(&tally->trace, lid, exit);
        if (tally->trace.column.n_settled < n_switches && !measurer->hosts_only)
            tally_losses(tally, lid, exit.port != 0);
        if (exit.port != 0 && tally->trace.column.n_settled)
            tally_routes(tally, measurer->distances + exit.at * n_switches);
    }
}

static void add_tally(Tally *sum, Tally *tally)
{
    for (size_t channel = 0; channel < tally->trace.column.graph->n_channels; channel++)
        sum->loads[channel] += tally->loads[channel];
    sum->delivered += tally->delivered;
    sum->hops += tally->hops;
    sum->shortest_hops += tally->shortest_hops;
    sum->lost_management += tally->lost_management;
    sum->lost_among_spines += tally->lost_among_spines;
    sum->first_loss = MIN(sum->first_loss, tally->first_loss);
    sum->longest = MAX(sum->longest, tally->longest);
    trace_clear(&tally->trace);
    g_free(tally->behind);
    g_free(tally->loads);
}

static Tally tally_everything(const Plan *plan, const Graph *graph, Lid unknown, bool hosts_only,
                              unsigned n_threads)
{
    g_autofree uint8_t *distances = distances_find(graph);
    g_autofree Tally *tallies = g_new(Tally, n_threads);
    for (Tally *tally = tallies; tally < tallies + n_threads; tally++) {
        *tally = (Tally){.behind = g_new(uint32_t, graph->n_switches + 1),
                         .loads = g_new0(uint64_t, graph->n_channels + 1),
                         .first_loss = UINT32_MAX};
        trace_init(&tally->trace, graph);
    }
    parallel_for(n_threads, plan->routing->n_lids / LFT_BLOCK_SIZE, tally_block,
                 &(Measurer){plan, graph, distances, tallies, unknown, hosts_only});
    Tally sum = {.loads = g_new0(uint64_t, plan->snap->n_ports + 1), .first_loss = UINT32_MAX};
    for (Tally *tally = tallies; tally < tallies + n_threads; tally++)
        add_tally(&sum, tally);
    return sum;
}

static uint64_t share_of(uint64_t load, uint64_t n_links)
{
    return n_links ? (load + n_links - 1) / n_links : 0;
}

/* All shortest paths must fit on the trunks, and all of a switch's hosts' traffic on its own. */
static uint64_t find_lower_bound(const Graph *graph, uint64_t shortest_hops)
{
    uint64_t n_hosts = 0, n_channels = 0, bound = 0;
    for (size_t s = 0; s < graph->n_switches; s++)
        n_hosts += graph->hosts[s];
    for (size_t s = 0; s < graph->n_switches; s++) {
        uint64_t n_own = 0;
        for_each_trunk (channel, graph, s)
            n_own++;
        bound = MAX(bound, share_of(graph->hosts[s] * (n_hosts - graph->hosts[s]), n_own));
        n_channels += n_own;
    }
    return MAX(bound, share_of(shortest_hops, n_channels));
}

static void measure(Quality *quality, const Plan *plan, Lid unknown, bool hosts_only,
                    unsigned n_threads)
{
    const Snapshot *snap = plan->snap;
    g_auto(Graph) graph = {0};
    graph_init_present(&graph, plan);
    Tally sum = tally_everything(plan, &graph, unknown, hosts_only, n_threads);
    *quality =
        (Quality){.lost_management = sum.lost_management,
                  .lost_among_spines = sum.lost_among_spines,
                  .lost_lid = sum.first_loss == UINT32_MAX ? LID_NONE : (Lid)(sum.first_loss >> 16),
                  .lost_from = (Switch)sum.first_loss,
                  .longest = sum.longest,
                  .stretch = sum.shortest_hops ? (double)sum.hops / (double)sum.shortest_hops : 1,
                  .loads = sum.loads,
                  .lower_bound = find_lower_bound(&graph, sum.shortest_hops)};
    for (PortId id = 0; id < snap->n_ports; id++) {
        const Port *port = &snap->ports[id];
        quality->n_hosts += port_is_host(snap, port);
        if (!port_is_trunk(snap, port))
            continue;
        quality->n_trunks += id < port->peer;
        quality->busiest_link = MAX(quality->busiest_link, sum.loads[id]);
        quality->fastest_mbps = MAX(quality->fastest_mbps, link_rate_mbps(port->rate));
    }
    uint64_t n_destinations = quality->n_hosts - plan_is_host_lid(plan, unknown);
    quality->lost_pairs = n_destinations * (quality->n_hosts - 1) - sum.delivered;
}

void quality_measure(Quality *quality, const Plan *plan, unsigned n_threads)
{
    measure(quality, plan, LID_NONE, true, n_threads);
}

void quality_audit(Quality *quality, const Plan *plan, Lid unknown, unsigned n_threads)
{
    measure(quality, plan, unknown, false, n_threads);
}

void quality_clear(Quality *quality)
{
    g_free(quality->loads);
}

size_t quality_busiest(const Quality *quality, const Snapshot *snap, PortId *ports, size_t most)
{
    size_t count = 0;
    for (PortId id = 0; id < snap->n_ports; id++) {
        PortId peer = snap->ports[id].peer;
        if (!quality->loads[id] || quality->loads[id] < quality->loads[peer] + (peer < id))
            continue;
        double pressure = quality_pressure(quality, snap, id);
        size_t at = count;
        for (; at > 0 && quality_pressure(quality, snap, ports[at - 1]) < pressure; at--)
            if (at < most)
                ports[at] = ports[at - 1];
        if (at < most)
            ports[at] = id;
        count = MIN(count + 1, most);
    }
    return count;
}
