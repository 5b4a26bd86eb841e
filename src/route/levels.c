#include "route/levels.h"

#include <string.h>

enum { BEYOND_ANY_CORE = 3 };

/* The host count of the median host's switch. A median over switches would be 1 wherever every
 * switch carries an aggregation node. */
static uint32_t usual_host_count(const Graph *graph)
{
    uint32_t hosts_by_count[MAX_PORT_NUMBER + 1] = {0}, total = 0, count = 0;
    for (size_t s = 0; s < graph->n_switches; s++) {
        hosts_by_count[graph->compute_hosts[s]] += graph->compute_hosts[s];
        total += graph->compute_hosts[s];
    }
    for (uint32_t below = hosts_by_count[0]; 2 * below < total; below += hosts_by_count[count])
        count++;
    return count;
}

static void spread_from_leaves(const Graph *graph, uint16_t *level)
{
    for (size_t s = 0; s < graph->n_switches; s++)
        if (level[s] != 0)
            level[s] = UNREACHED;
    graph_spread_distances(graph, level);
}

static bool has_more_hosts_than_its_neighbours(const Graph *graph, size_t s)
{
    for_each_trunk (channel, graph, s) {
        if (graph->compute_hosts[graph->peer[channel]] >= graph->compute_hosts[s])
            return false;
    }
    return true;
}

typedef struct {
    uint16_t shared;           /* neighbours in common with the switch being asked about */
    Switch last_via, asked_by; /* so that parallel trunks count once, and nothing needs clearing */
    Switch counted_by;
} Tally;

/* Counts `via` for each of its neighbours that lies two levels below s. */
static unsigned tally_under(const Graph *graph, const uint16_t *level, Switch s, Switch via,
                            Tally *tallies)
{
    unsigned most = 0;
    for_each_trunk (channel, graph, via) {
        Tally *tally = &tallies[graph->peer[channel]];
        if (level[graph->peer[channel]] + 2 != level[s])
            continue;
        if (tally->asked_by != s)
            *tally = (Tally){0, NO_SWITCH, s, tally->counted_by};
        tally->shared = (uint16_t)(tally->shared + (tally->last_via != via));
        tally->last_via = via;
        most = MAX(most, tally->shared);
    }
    return most;
}

/* Whether s is cabled as some switch two levels lower is, and so belongs beside that one. Above
 * the cores, what lies beyond s may be its own leaves, and does not count. */
static bool has_a_lower_twin(const Graph *graph, const uint16_t *level, Switch s, Tally *tallies)
{
    unsigned neighbours = 0, most_shared = 0;
    for_each_trunk (channel, graph, s) {
        Switch via = graph->peer[channel];
        if (tallies[via].counted_by == s || (level[s] >= BEYOND_ANY_CORE && level[via] > level[s]))
            continue;
        tallies[via].counted_by = s;
        neighbours++;
        unsigned shared = tally_under(graph, level, s, via, tallies);
        most_shared = MAX(most_shared, shared);
        if (4 * (neighbours - most_shared) >= graph->first[s + 1] - graph->first[s])
            return false; /* too many are unshared already */
    }
    return 4 * most_shared > 3 * neighbours;
}

static Tally *tallies_new(const Graph *graph)
{
    return memset(g_new(Tally, graph->n_switches + 1), 0xFF, graph->n_switches * sizeof(Tally));
}

/* These are leaves whose hosts are few or have yet to boot. */
static void add_twins(const Graph *graph, uint16_t *level)
{
    g_autofree Tally *tallies = tallies_new(graph);
    g_autofree bool *twin = g_new0(bool, graph->n_switches);
    for (Switch s = 0; s < graph->n_switches; s++)
        twin[s] = level[s] == 2 && has_a_lower_twin(graph, level, s, tallies);
    for (size_t s = 0; s < graph->n_switches; s++)
        if (twin[s])
            level[s] = 0;
}

/* A pod with no host, or whose leaves are off, hangs upside down above the cores, where the
 * spanning tree would run through it and shut out other pods' trunks. This turns it over. */
static void turn_empty_pods_over(const Graph *graph, uint16_t *level)
{
    g_autofree Tally *tallies = tallies_new(graph);
    g_autofree uint16_t *was = g_memdup2(level, graph->n_switches * sizeof *level);
    for (unsigned row = BEYOND_ANY_CORE, n_in_row = 1; n_in_row; row++) {
        n_in_row = 0;
        for (Switch s = 0; s < graph->n_switches; s++) {
            if (was[s] != row)
                continue;
            n_in_row++;
            for_each_trunk (channel, graph, s) {
                Switch via = graph->peer[channel];
                if (was[via] < row && level[via] != was[via])
                    level[s] = (uint16_t)(MAX(level[via], 1) - 1);
            }
            if (level[s] == row && has_a_lower_twin(graph, was, s, tallies))
                level[s] = (uint16_t)(row - 2);
        }
    }
}

uint16_t *levels_find(const Graph *graph)
{
    uint16_t *level = g_new(uint16_t, graph->n_switches + 1);
    uint32_t usual = usual_host_count(graph);
    for (size_t s = 0; s < graph->n_switches; s++)
        level[s] = graph_serves(graph, s) && 2 * graph->compute_hosts[s] >= usual ? 0 : UNREACHED;
    spread_from_leaves(graph, level);

    /* A pod of thinly used leaves would otherwise hang upside down above the cores. */
    for (size_t s = 0; s < graph->n_switches; s++)
        if (level[s] >= BEYOND_ANY_CORE && level[s] != UNREACHED &&
            has_more_hosts_than_its_neighbours(graph, s))
            level[s] = 0;
    spread_from_leaves(graph, level);

    add_twins(graph, level);
    spread_from_leaves(graph, level);
    turn_empty_pods_over(graph, level);
    return level;
}

/* Leaves lie at the depth below the roots that has the most hosts, or deeper. */
uint16_t *levels_from_roots(const Graph *graph, const GuidList *roots)
{
    g_autofree uint16_t *depth = g_new(uint16_t, graph->n_switches + 1);
    memset(depth, 0xFF, graph->n_switches * sizeof *depth);
    bool has_root = false;
    for_each_listed (line, roots) {
        PortId exit = graph_listed_exit(graph, line->guid);
        if (exit != NO_ID)
            depth[graph->snap->ports[exit].node] = 0;
        has_root |= exit != NO_ID;
    }
    if (!has_root)
        return NULL;
    graph_spread_distances(graph, depth);
    g_autofree uint32_t *hosts_at = g_new0(uint32_t, graph->n_switches);
    uint16_t leaves = 0;
    for (size_t s = 0; s < graph->n_switches; s++)
        if (depth[s] != UNREACHED && depth[s] > 0 &&
            (hosts_at[depth[s]] += graph->compute_hosts[s]) > hosts_at[leaves])
            leaves = depth[s];
    for (size_t s = 0; s < graph->n_switches; s++)
        if (depth[s] != UNREACHED)
            depth[s] = (uint16_t)(leaves - MIN(depth[s], leaves));
    return g_steal_pointer(&depth);
}
