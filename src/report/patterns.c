#include "report/patterns.h"

#include <math.h>
#include <string.h>

#include "base/thread.h"
#include "report/quality.h"
#include "route/graph.h"

enum { FLOWS_TO_TRY = 500000, LEAST_PATTERNS = 16, MOST_PATTERNS = 1000, LONGEST_PATH = 512 };

typedef struct {
    double mean_share;
    unsigned most_flows;
} Outcome;

typedef struct {
    const Routing *routing;
    const Graph *graph;
    const Lid *hosts;
    uint32_t n_hosts;
    bool are_shifts;
    size_t n_patterns;
    Outcome *outcomes;
} Trial;

typedef struct {
    uint32_t flow;
    PortId channel;
} Hop;

typedef struct {
    Lid to;
    Switch at; /* NO_SWITCH once it is lost */
    uint16_t most_flows;
} Flow;

/* An uneven stride, so that the sample does not keep step with the size of a leaf or pod. */
static uint32_t shift_of(const Trial *trial, size_t pattern)
{
    uint32_t n_shifts = trial->n_hosts - 1;
    if (trial->n_patterns == n_shifts)
        return (uint32_t)pattern + 1;
    return 1 + (uint32_t)(fmod((double)pattern * (sqrt(5) - 1) / 2, 1) * n_shifts);
}

static void pair_hosts(const Trial *trial, size_t pattern, Flow *flows)
{
    uint32_t n = trial->n_hosts, shift = trial->are_shifts ? shift_of(trial, pattern) : 0;
    for (uint32_t i = 0; i < n; i++)
        flows[i] =
            (Flow){trial->hosts[(i + shift) % n], trial->routing->exits[trial->hosts[i]].at, 1};
    if (trial->are_shifts)
        return;
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)pattern);
    for (uint32_t i = 1; i < n; i++) {
        Flow *other = &flows[(uint64_t)g_rand_int(random) * (i + 1) >> 32];
        Lid to = other->to;
        other->to = flows[i].to;
        flows[i].to = to;
    }
}

/* All flows take a hop before any takes the next, so that their cache misses overlap. */
static GArray *trace(const Trial *trial, Flow *flows)
{
    GArray *hops = g_array_new(FALSE, FALSE, sizeof(Hop));
    g_autofree uint8_t *entries = g_new(uint8_t, trial->n_hosts);
    g_autofree Hop *moving = g_new(Hop, trial->n_hosts);
    uint32_t n_moving = trial->n_hosts;
    for (uint32_t i = 0; i < n_moving; i++)
        moving[i].flow = i;
    for (unsigned round = 0; n_moving; round++) {
        for (uint32_t i = 0; i < n_moving; i++)
            entries[i] =
                routing_row(trial->routing, flows[moving[i].flow].at)[flows[moving[i].flow].to];
        uint32_t n_left = 0;
        for (uint32_t i = 0; i < n_moving; i++) {
            Flow *flow = &flows[moving[i].flow];
            Exit exit = trial->routing->exits[flow->to];
            if (flow->at == exit.at && entries[i] == exit.port)
                continue;
            PortId channel = trial->graph->first[flow->at] + entries[i];
            flow->at = round < MIN(trial->graph->n_switches, LONGEST_PATH)
                           ? graph_peer_by_port(trial->graph, flow->at, entries[i])
                           : NO_SWITCH;
            if (flow->at != NO_SWITCH)
                moving[n_left++] = (Hop){moving[i].flow, channel};
        }
        g_array_append_vals(hops, moving, n_moving = n_left);
    }
    return hops;
}

static void try_pattern(void *data, size_t pattern, unsigned worker G_GNUC_UNUSED)
{
    const Trial *trial = data;
    g_autofree Flow *flows = g_new(Flow, trial->n_hosts);
    g_autofree uint16_t *n_flows = g_new0(uint16_t, trial->graph->n_channels);
    pair_hosts(trial, pattern, flows);
    g_autoptr(GArray) traced = trace(trial, flows);
    const Hop *hops = (const Hop *)traced->data;
    for (size_t i = 0; i < traced->len; i++)
        if (flows[hops[i].flow].at != NO_SWITCH)
            n_flows[hops[i].channel]++;
    for (size_t i = 0; i < traced->len; i++) {
        Flow *flow = &flows[hops[i].flow];
        flow->most_flows = MAX(flow->most_flows, n_flows[hops[i].channel]);
    }

    Outcome outcome = {0};
    for (const Flow *flow = flows; flow < flows + trial->n_hosts; flow++) {
        outcome.mean_share += flow->at == NO_SWITCH ? 0 : 1.0 / flow->most_flows / trial->n_hosts;
        outcome.most_flows = MAX(outcome.most_flows, flow->most_flows);
    }
    trial->outcomes[pattern] = outcome;
}

static unsigned run(Trial *trial, unsigned n_threads)
{
    if (trial->n_hosts < 2)
        return 0;
    trial->n_patterns = CLAMP(FLOWS_TO_TRY / trial->n_hosts, LEAST_PATTERNS, MOST_PATTERNS);
    if (trial->are_shifts)
        trial->n_patterns = MIN(trial->n_patterns, trial->n_hosts - 1);
    parallel_for(n_threads, trial->n_patterns, try_pattern, trial);
    return (unsigned)trial->n_patterns;
}

static void try_permutations(Patterns *patterns, const Plan *plan, Trial trial, unsigned n_threads)
{
    g_autofree Lid *hosts = g_new(Lid, plan->routing->n_lids);
    trial.hosts = hosts;
    for (size_t lid = 0; lid < plan->routing->n_lids; lid++)
        if (plan_is_host_lid(plan, lid))
            hosts[trial.n_hosts++] = (Lid)lid;
    unsigned n = patterns->n_permutations = run(&trial, n_threads);
    double squares = 0;
    for (unsigned i = 0; i < n; i++)
        patterns->bandwidth += trial.outcomes[i].mean_share / n;
    for (unsigned i = 0; i < n; i++)
        squares += pow(trial.outcomes[i].mean_share - patterns->bandwidth, 2);
    patterns->margin = n ? 2 * sqrt(squares / (n - 1) / n) : 0;
}

static void try_shifts(Patterns *patterns, Trial trial, unsigned n_threads)
{
    trial.are_shifts = true;
    trial.hosts = trial.routing->host_order;
    trial.n_hosts = trial.routing->n_ordered_hosts;
    patterns->n_shifts = run(&trial, n_threads);
    for (unsigned i = 0; i < patterns->n_shifts; i++) {
        patterns->worst_shift = MAX(patterns->worst_shift, trial.outcomes[i].most_flows);
        patterns->mean_shift += (double)trial.outcomes[i].most_flows / patterns->n_shifts;
    }
}

Patterns patterns_try(const Plan *plan, unsigned n_threads)
{
    g_auto(Graph) graph = {0};
    graph_init(&graph, plan->snap, plan->routing);
    Outcome outcomes[MOST_PATTERNS];
    Trial trial = {.routing = plan->routing, .graph = &graph, .outcomes = outcomes};
    Patterns patterns = {0};
    try_permutations(&patterns, plan, trial, n_threads);
    try_shifts(&patterns, trial, n_threads);
    return patterns;
}
