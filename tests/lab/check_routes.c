/* check-routes [--save FILE] [--against FILE]
 *
 * Judges a running fabric's unicast routes. Prints one JSON object, and exits 1 on a fault. Against
 * tables saved earlier, a route from a switch with hosts to a host is a forced move if its old path
 * is broken, and a needless one if it has changed though that path is whole. */
#include <stdio.h>
#include <string.h>

#include "lab/lane_check.h"

enum { MAX_HOPS = 64, PATTERNS = 200 };

typedef struct {
    int n_hops; /* between switches; -1 if the packet is lost */
    int links[MAX_HOPS];
} Route;

typedef struct {
    long lost_pairs, lost_management, busiest_link;
    long *load;
    bool (*waits_for)[N_PORTS]; /* by link: the ports that its packets take at the far switch */
    int *far_switch;
    uint8_t *mark;
} Verdict;

static Seen seen;
static Verdict verdict;

static Route trace(int from, Target to, bool old)
{
    Route route;
    for (route.n_hops = 0; route.n_hops < MAX_HOPS && from >= 0; route.n_hops++) {
        const SeenSwitch *sw = &seen.switches[from];
        const uint8_t *table = old ? sw->old_table : sw->table;
        if (!table)
            break;
        if (from == to.at && table[to.lid] == to.port)
            return route;
        route.links[route.n_hops] = sw->first_link + table[to.lid];
        from = sw->peer[table[to.lid]];
    }
    route.n_hops = -1;
    return route;
}

/* Every switch is a source, so the first turn of each route covers all turns. */
static void add_turn(int from, Target to)
{
    const SeenSwitch *sw = &seen.switches[from];
    int port = sw->table[to.lid], next = sw->peer[port];
    if (next < 0)
        return;
    verdict.far_switch[sw->first_link + port] = next;
    verdict.waits_for[sw->first_link + port][seen.switches[next].table[to.lid]] = true;
}

static void judge_route(int from, Target to, int n_sources)
{
    Route route = trace(from, to, false);
    add_turn(from, to);
    if (route.n_hops < 0)
        *(n_sources ? &verdict.lost_pairs : &verdict.lost_management) += MAX(n_sources, 1);
    for (int hop = 0; hop < route.n_hops; hop++) {
        verdict.load[route.links[hop]] += n_sources;
        verdict.busiest_link = MAX(verdict.busiest_link, verdict.load[route.links[hop]]);
    }
}

static bool reaches_a_cycle(int link)
{
    enum { NEW, OPEN, DONE };
    if (verdict.mark[link] != NEW)
        return verdict.mark[link] == OPEN;
    verdict.mark[link] = OPEN;
    const SeenSwitch *next = &seen.switches[verdict.far_switch[link]];
    for (int port = 1; port <= next->node->numports; port++)
        if (verdict.waits_for[link][port] && reaches_a_cycle(next->first_link + port))
            return true;
    verdict.mark[link] = DONE;
    return false;
}

static bool has_credit_loop(void)
{
    for (int link = 0; link < seen.n_links; link++)
        if (reaches_a_cycle(link))
            return true;
    return false;
}

/* The sum over flows of their share of a link: 1 / the load of the busiest that each crosses. */
static double share_in_pattern(const int *partner, int *load)
{
    memset(load, 0, (size_t)seen.n_links * sizeof *load);
    double total = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (int host = 0; host < seen.n_hosts; host++) {
            Route route = trace(seen.hosts[host].at, seen.hosts[partner[host]], false);
            int worst = 1;
            for (int hop = 0; hop < route.n_hops; hop++) {
                load[route.links[hop]] += pass == 0;
                worst = MAX(worst, load[route.links[hop]]);
            }
            total += pass == 1 && route.n_hops >= 0 ? 1.0 / worst : 0;
        }
    }
    return total;
}

/* A flow's mean share of link speed under random permutations. */
static double bandwidth(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree int *partner = g_new0(int, (size_t)seen.n_hosts + 1);
    g_autofree int *load = g_new(int, (size_t)seen.n_links + 1);
    double total = 0;
    for (int pattern = 0; pattern < PATTERNS; pattern++) {
        for (int host = 0; host < seen.n_hosts; host++) {
            int other = g_rand_int_range(random, 0, host + 1);
            partner[host] = partner[other];
            partner[other] = host;
        }
        total += share_in_pattern(partner, load);
    }
    return total / PATTERNS / MAX(seen.n_hosts, 1);
}

static void print_moves(void)
{
    long forced = 0, needless = 0;
    for (int s = 0; s < seen.n_switches; s++) {
        for (int host = 0; seen.switches[s].n_hosts && host < seen.n_hosts; host++) {
            Route was = trace(s, seen.hosts[host], true), is = trace(s, seen.hosts[host], false);
            forced += was.n_hops < 0;
            needless += was.n_hops >= 0 &&
                        (was.n_hops != is.n_hops ||
                         memcmp(was.links, is.links, (size_t)is.n_hops * sizeof(int)) != 0);
        }
    }
    printf("\"forced_moves\": %ld, \"needless_moves\": %ld, ", forced, needless);
}

int main(int argc, char **argv)
{
    read_back(&seen);
    printf("{");
    for (int i = 1; i + 1 < argc; i += 2) {
        if (strcmp(argv[i], "--save") == 0) {
            save_tables(&seen, argv[i + 1]);
        } else {
            load_old_tables(&seen, argv[i + 1]);
            print_moves();
        }
    }
    size_t n_links = (size_t)seen.n_links + 1;
    verdict = (Verdict){.load = g_new0(long, n_links),
                        .waits_for = g_malloc0_n(n_links, N_PORTS),
                        .far_switch = g_new0(int, n_links),
                        .mark = g_new0(uint8_t, n_links)};
    for (int s = 0; s < seen.n_switches; s++) {
        for (int host = 0; host < seen.n_hosts; host++)
            judge_route(s, seen.hosts[host], seen.switches[s].n_hosts);
        for (int other = 0; other < seen.n_others; other++)
            judge_route(s, seen.others[other], 0);
    }
    bool needs_lanes = has_credit_loop();
    bool needs_sls = needs_lanes && lanes_have_credit_loop(&seen, false);
    bool credit_loop = needs_sls && lanes_have_credit_loop(&seen, true);
    printf("\"needs\": \"%s\", ", needs_sls ? "service levels" : needs_lanes ? "lanes" : "nothing");
    printf("\"hosts\": %d, \"switches\": %d, \"inactive_ports\": %d, \"bad_lids\": %d, "
           "\"lost_pairs\": %ld, \"lost_management\": %ld, \"credit_loop\": %s, "
           "\"busiest_link\": %ld, \"bandwidth\": %.4f}\n",
           seen.n_hosts, seen.n_switches, seen.inactive_ports, seen.bad_lids, verdict.lost_pairs,
           verdict.lost_management, credit_loop ? "true" : "false", verdict.busiest_link,
           bandwidth());
    return seen.inactive_ports || seen.bad_lids || verdict.lost_pairs || verdict.lost_management ||
           credit_loop || !seen.n_hosts;
}
