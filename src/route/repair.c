#include "route/repair.h"

#include <string.h>

#include "base/thread.h"
#include "route/chooser.h"

/* Past one in this many pairs of switches, or entries, the vectorised fill wins. */
enum { SHARE_OF_PAIRS = 8, SHARE_OF_ENTRIES = 256, ALWAYS_QUICK = 20000 };

typedef struct {
    Cost cost;
    Switch at;
    Lid lid;
    uint8_t home; /* LFT_DROP unless that is allowed */
} Move;

typedef struct {
    Routing *routing;
    const Routing *old_routing;
    const Hops *hops;
    Table *const *homes;
    Lid *first_lid; /* by switch, the LIDs that leave there */
    Lid *next_lid;
    GArray *moves;
    bool *is_touched; /* by switch */
} Repair;

static void list_lids(Repair *repair)
{
    for (uint32_t lid = repair->routing->n_lids; lid-- > 1;) {
        Switch at = repair->routing->exits[lid].at;
        if (at == NO_SWITCH)
            continue;
        repair->next_lid[lid] = repair->first_lid[at];
        repair->first_lid[at] = (Lid)lid;
    }
}

static void find_moves(Repair *repair, Switch from, Switch to)
{
    uint8_t ports[MAX_PORT_NUMBER];
    size_t n_ports = hops_allowed_ports(repair->hops, from, to, ports);
    const uint8_t *now = routing_row(repair->old_routing, from),
                  *homes = repair->homes[from]->entries;
    for (Lid lid = repair->first_lid[to]; lid != LID_NONE; lid = repair->next_lid[lid]) {
        bool may_go_home = memchr(ports, homes[lid], n_ports);
        if (may_go_home ? homes[lid] == now[lid] : memchr(ports, now[lid], n_ports) != NULL)
            continue;
        Move move = {hops_cost(repair->hops, from, to), from, lid,
                     may_go_home ? homes[lid] : LFT_DROP};
        g_array_append_val(repair->moves, move);
        repair->is_touched[from] = true;
    }
}

static bool find_all_moves(Repair *repair, const Hops *old_hops, const GArray *new_homes)
{
    size_t n_switches = repair->routing->n_switches, n_words = repair->hops->stride / 64,
           n_pairs = 0;
    g_autofree uint64_t *doubted = hops_compare(repair->hops, old_hops);
    for (size_t i = 0; i < new_homes->len; i++) {
        SwitchPair pair = g_array_index(new_homes, SwitchPair, i);
        doubted[pair.from * n_words + pair.to / 64] |= UINT64_C(1) << pair.to % 64;
    }
    for (size_t word = 0; word < n_switches * n_words; word++)
        n_pairs += doubted[word] ? (size_t)__builtin_popcountll(doubted[word]) : 0;
    if (n_pairs > n_switches * n_switches / SHARE_OF_PAIRS + ALWAYS_QUICK)
        return false;

    for (size_t word = 0; word < n_switches * n_words; word++) {
        for (uint64_t bits = doubted[word]; bits; bits &= bits - 1) {
            size_t from = word / n_words, to = word % n_words * 64 + (size_t)__builtin_ctzll(bits);
            if (to < n_switches && to != from && repair->homes[from])
                find_moves(repair, (Switch)from, (Switch)to);
        }
    }
    return repair->moves->len <=
           n_switches * repair->routing->n_lids / SHARE_OF_ENTRIES + ALWAYS_QUICK;
}

static void take_table(void *data, size_t s, unsigned worker G_GNUC_UNUSED)
{
    const Repair *repair = data;
    Table *old = repair->old_routing->tables[s];
    repair->routing->tables[s] = repair->is_touched[s] ? table_copy(old) : table_ref(old);
}

static int64_t flow_through(const Graph *graph, const Routing *routing, Switch s, Lid lid)
{
    int64_t flow = graph->hosts[s];
    for_each_trunk (channel, graph, s) {
        Switch feeder = graph->peer[channel];
        if (graph->first[feeder] + routing_row(routing, feeder)[lid] ==
            channel_reverse(graph, channel))
            flow += flow_through(graph, routing, feeder, lid);
    }
    return flow;
}

static Placing placing_of(const Repair *repair, const Graph *graph, const Move *move)
{
    bool has_load = graph->is_host_lid[move->lid];
    return (Placing){graph, repair->routing, move->at, move->lid,
                     has_load ? flow_through(graph, repair->routing, move->at, move->lid) : 0};
}

/* The loads always match the tables as they stand, in which a lifted entry drops its LID. */
static void lift(const Repair *repair, const Graph *old_graph, const Move *move)
{
    uint8_t *entry = &routing_row(repair->routing, move->at)[move->lid];
    Placing placing = placing_of(repair, old_graph, move);
    if (placing.flow)
        chooser_add_to_path(&placing, *entry, -placing.flow);
    *entry = LFT_DROP;
}

static void set_down(const Repair *repair, const Move *move, size_t turn)
{
    Placing placing = placing_of(repair, repair->hops->graph, move);
    uint8_t port = move->home, ports[MAX_PORT_NUMBER];
    size_t n_ports = port != LFT_DROP
                         ? 0
                         : hops_allowed_ports(repair->hops, move->at,
                                              repair->routing->exits[move->lid].at, ports);
    if (n_ports)
        port = chooser_pick(&placing, ports[turn % n_ports], ports, n_ports, turn,
                            placing.flow ? n_ports : 0);
    if (placing.flow)
        chooser_add_to_path(&placing, port, placing.flow);
    routing_row(repair->routing, move->at)[move->lid] = port;
}

static int compare_costs(const void *a, const void *b)
{
    return ((const Move *)a)->cost - ((const Move *)b)->cost;
}

bool *repair_tables(Routing *routing, const Hops *hops, const Routing *old_routing,
                    const Hops *old_hops, Table *const *homes, const GArray *new_homes)
{
    g_autofree Lid *first_lid = g_new0(Lid, routing->n_switches);
    g_autofree Lid *next_lid = g_new(Lid, routing->n_lids);
    g_autofree bool *is_touched = g_new0(bool, routing->n_switches);
    g_autoptr(GArray) moves = g_array_new(FALSE, FALSE, sizeof(Move));
    Repair repair = {routing, old_routing, hops, homes, first_lid, next_lid, moves, is_touched};
    list_lids(&repair);
    if (!find_all_moves(&repair, old_hops, new_homes))
        return NULL;

    parallel_for(hops->machine.n_threads, routing->n_switches, take_table, &repair);
    routing->loads =
        g_memdup2(old_routing->loads, hops->graph->n_channels * sizeof *routing->loads);
    /* Nearest the destination first, so that each entry's onward paths are whole when it is priced.
     */
    g_array_sort(moves, compare_costs);
    for (size_t i = 0; i < moves->len; i++)
        lift(&repair, old_hops->graph, &g_array_index(moves, Move, i));
    for (size_t i = 0; i < moves->len; i++)
        set_down(&repair, &g_array_index(moves, Move, i), i);
    chooser_find_busiest_link(routing, hops->graph);
    bool *has_moved = g_new0(bool, routing->n_lids);
    for (size_t i = 0; i < moves->len; i++)
        has_moved[g_array_index(moves, Move, i).lid] = true;
    return has_moved;
}
