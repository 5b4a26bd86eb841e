#include "route/weave.h"

#include <string.h>

#include "route/chooser.h"
#include "route/escape.h"
#include "route/grower.h"

/* The entries that a rehearsal may take, and the ways that all passes of refinement may weigh. */
enum { REHEARSAL_BUDGET = 3000000, REFINING_BUDGET = 80000000, MOST_REFINEMENTS = 3 };
/* In steps of searching for cycles, where so many are asked for that they must be cut short. */
enum { SEARCH_BUDGET = 30000000, LEAST_PATIENCE = 16 };

/* What the tables ask of the waits. */
typedef struct {
    size_t width;     /* ports for each buffer */
    uint32_t *demand; /* by buffer and port: 1 for any route, and 2 more for each host pair */
    bool *is_whole;   /* by LID */
} Tally;

static void tally_clear(Tally *tally)
{
    g_free(tally->demand);
    g_free(tally->is_whole);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tally, tally_clear)

static void reset_waits(Weave *weave)
{
    waits_clear(weave->waits);
    waits_init(weave->waits, weave->graph, &weave->routing->lanes);
}

static void start_from(Weave *weave, const OldTable *tables)
{
    Routing *routing = weave->routing;
    routing_drop_tables(routing);
    for (size_t s = 0; s < routing->n_switches; s++)
        routing->tables[s] = tables && graph_serves(weave->graph, s)
                                 ? table_new_from(&tables[s], routing->n_lids)
                                 : table_new_dropping(routing->n_lids);
    for (size_t lid = 0; lid < routing->n_lids; lid++) {
        Exit exit = routing->exits[lid];
        for (size_t s = 0; tables && exit.at == NO_SWITCH && s < routing->n_switches; s++)
            routing_row(routing, s)[lid] = LFT_DROP;
        if (exit.at != NO_SWITCH)
            routing_row(routing, exit.at)[lid] = exit.port;
    }
    routing->loads = g_new0(int64_t, weave->graph->n_channels);
    reset_waits(weave);
}

static void tally_init(Tally *tally, const Weave *weave)
{
    *tally = (Tally){.is_whole = g_new0(bool, weave->routing->n_lids)};
    for (size_t s = 0; s < weave->graph->n_switches; s++)
        tally->width = MAX(tally->width, weave->graph->first[s + 1] - weave->graph->first[s]);
    tally->demand = g_new0(uint32_t, weave->waits->n_buffers * tally->width);
}

static void tally_column(Tally *tally, const Waits *waits, const Column *column)
{
    for (size_t i = 1; i < column->n_settled; i++) {
        Switch s = column->order[i];
        PortId second = column_next(column, column->out[s]);
        Wait list[2];
        for (size_t n =
                 waits_of_route(waits, column->out[s], second, column_next(column, second), list);
             n-- > 0;) {
            uint32_t *demand = &tally->demand[list[n].from * tally->width + list[n].port];
            *demand = MIN(*demand + 2 * column->flow[s], (uint32_t)INT32_MAX) | 1;
        }
    }
}

typedef struct {
    uint32_t demand;
    Wait wait;
} Demand;

static GArray *list_demands(const Tally *tally, const Waits *waits)
{
    GArray *demands = g_array_new(FALSE, FALSE, sizeof(Demand));
    for (Buffer from = 0; from < waits->n_buffers; from++) {
        if (waits->graph->peer[from / waits->n_lanes] == NO_SWITCH)
            continue;
        for (size_t port = 0; port < tally->width; port++) {
            Demand demand = {tally->demand[from * tally->width + port], {from, (uint8_t)port}};
            if (demand.demand)
                g_array_append_val(demands, demand);
        }
    }
    return demands;
}

/* A buffer that more routes enter than leave lies late on them. */
static void guess_ranks(Waits *waits, const GArray *demands)
{
    const Graph *graph = waits->graph;
    g_autofree uint64_t *entering = g_new0(uint64_t, waits->n_buffers);
    g_autofree uint64_t *leaving = g_new0(uint64_t, waits->n_buffers);
    g_autofree uint32_t *keys = g_new(uint32_t, waits->n_buffers);
    for (size_t i = 0; i < demands->len; i++) {
        const Demand *demand = &g_array_index(demands, Demand, i);
        PortId channel = demand->wait.from / waits->n_lanes;
        PortId next = graph->first[graph->peer[channel]] + demand->wait.port;
        leaving[demand->wait.from] += demand->demand;
        entering[waits_next_buffer(waits, channel, next)] += demand->demand;
    }
    for (size_t i = 0; i < waits->n_buffers; i++)
        keys[i] = (uint32_t)(((entering[i] + 1) << 16) / (entering[i] + leaving[i] + 2));
    waits_rank_by(waits, keys);
}

static int compare_demands(const void *a, const void *b)
{
    uint32_t x = ((const Demand *)a)->demand, y = ((const Demand *)b)->demand;
    return (x < y) - (x > y);
}

static void admit_tree_then_busiest(Weave *weave, GArray *demands, const uint8_t *tree)
{
    Waits *waits = weave->waits;
    reset_waits(weave);
    guess_ranks(waits, demands);
    if (!escape_grow(weave->routing->tree_port, tree, waits))
        g_assert_not_reached();
    g_array_sort(demands, compare_demands);
    waits->effort = SEARCH_BUDGET;
    for (size_t i = 0; i < demands->len; i++) {
        Wait wait = g_array_index(demands, Demand, i).wait;
        waits->patience = LEAST_PATIENCE + (size_t)MAX(waits->effort, 0) * 4 / (demands->len - i);
        waits_admit(waits, wait.from, wait.port);
    }
    waits->effort = SEARCH_BUDGET;
    waits->patience = LEAST_PATIENCE + (size_t)waits->effort * 4 / (demands->len + 1);
}

/* Routes a sample of the LIDs with no regard to cycles, to learn which waits matter most. */
static void rehearse(Weave *weave, Grower *grower, const HostOrder *order)
{
    g_auto(Tally) tally;
    tally_init(&tally, weave);
    size_t stride = 1 + (size_t)order->count * weave->graph->n_switches / REHEARSAL_BUDGET;
    grower->axis = weave->axis;
    for (size_t i = 0; i < order->count; i += stride) {
        grower_route(grower, order->lids[i], false);
        tally_column(&tally, weave->waits, &grower->column);
    }
    g_autoptr(GArray) demands = list_demands(&tally, weave->waits);
    g_autofree uint8_t *tree = escape_propose(weave->graph, weave->axis);
    admit_tree_then_busiest(weave, demands, tree);
    grower->ceiling = graph_highest_use(weave->graph, weave->routing->loads) * stride * 3 / 2;
    grower->waits = weave->waits;
}

/* Balances some LIDs among themselves, and adds their loads to `total`. */
static void route_class(Grower *grower, const Lid *lids, size_t count, int64_t *total)
{
    const Graph *graph = grower->column.graph;
    Routing *routing = grower->routing;
    memset(routing->loads, 0, graph->n_channels * sizeof *routing->loads);
    grower->effort = 0;
    for (size_t pass = 0;
         pass <= MOST_REFINEMENTS && grower->effort * (pass + 1) <= REFINING_BUDGET * pass;
         pass++) {
        for (size_t i = 0; i < count; i++) {
            if (pass) {
                column_trace(&grower->column, routing, lids[i]);
                column_add_to(&grower->column, routing->loads, -1);
            }
            grower_route(grower, lids[i], false);
        }
    }
    for (PortId channel = 0; channel < graph->n_channels; channel++)
        total[channel] += routing->loads[channel];
}

/* A switch's own LID goes the way of one of its hosts, which adds no wait. */
static void route_switches(Grower *grower, const HostOrder *order)
{
    Routing *routing = grower->routing;
    g_autofree Lid *a_host = g_new0(Lid, routing->n_switches);
    for (size_t i = 0; i < order->count; i++)
        a_host[routing->exits[order->lids[i]].at] = order->lids[i];
    for (size_t lid = 1; lid < routing->n_lids; lid++) {
        Exit exit = routing->exits[lid];
        if (exit.at == NO_SWITCH || exit.port != 0)
            continue;
        if (!a_host[exit.at])
            grower_route(grower, (Lid)lid, false);
        for (size_t s = 0; a_host[exit.at] && s < routing->n_switches; s++)
            if (s != exit.at)
                routing_row(routing, s)[lid] = routing_row(routing, s)[a_host[exit.at]];
    }
}

void weave_afresh(Weave *weave, const HostOrder *order)
{
    Routing *routing = weave->routing;
    start_from(weave, NULL);
    g_auto(Grower) grower;
    grower_init(&grower, weave->graph, routing);
    rehearse(weave, &grower, order);

    int64_t *total = g_new0(int64_t, weave->graph->n_channels);
    for (size_t kind = 0; kind < N_HOST_KINDS; kind++)
        route_class(&grower, order->lids + order->first[kind],
                    order->first[kind + 1] - order->first[kind], total);
    g_free(routing->loads);
    routing->loads = total;
    grower.ceiling = UINT64_MAX;
    route_switches(&grower, order);
    chooser_find_busiest_link(routing, weave->graph);
}

static void tally_tables(Tally *tally, Weave *weave, Column *column)
{
    for (size_t lid = 1; lid < weave->routing->n_lids; lid++) {
        if (weave->routing->exits[lid].at == NO_SWITCH)
            continue;
        column_trace(column, weave->routing, lid);
        column_add_to(column, weave->routing->loads, 1);
        tally_column(tally, weave->waits, column);
        tally->is_whole[lid] = column->n_settled == weave->graph->n_served;
    }
}

static bool admit_all_then_tree(Weave *weave, const GArray *demands, uint32_t least,
                                const uint8_t *const *trees)
{
    Waits *waits = weave->waits;
    for (; *trees; trees++) {
        reset_waits(weave);
        for (size_t i = 0; i < demands->len; i++) {
            const Demand *demand = &g_array_index(demands, Demand, i);
            *waits_word(waits, waits->taken, demand->wait.from, demand->wait.port) |=
                (uint64_t)(demand->demand >= least) << demand->wait.port % 64;
        }
        if (!waits_rank(waits)) {
            weave->met_a_cycle = true;
            return false;
        }
        waits->effort = 4 * (int64_t)SEARCH_BUDGET;
        if (escape_grow(weave->routing->tree_port, *trees, waits))
            return true;
    }
    return false;
}

bool weave_mend(Weave *weave, const OldTable *tables, const uint8_t *const *trees,
                Keeping last_resort, Keeping *kept)
{
    Routing *routing = weave->routing;
    start_from(weave, tables);
    g_auto(Grower) grower;
    grower_init(&grower, weave->graph, routing);
    g_auto(Tally) tally;
    tally_init(&tally, weave);
    tally_tables(&tally, weave, &grower.column);
    g_autoptr(GArray) demands = list_demands(&tally, weave->waits);

    for (*kept = KEEP_ALL; *kept < KEEP_WHAT_IT_CAN; ++*kept) {
        if (admit_all_then_tree(weave, demands, *kept == KEEP_ALL ? 1 : 2, trees))
            break;
        if (*kept == last_resort)
            return false;
    }
    if (*kept == KEEP_WHAT_IT_CAN)
        admit_tree_then_busiest(weave, demands, trees[0]);

    grower.waits = weave->waits;
    grower.axis = weave->axis;
    for (size_t lid = 1; lid < routing->n_lids; lid++) {
        if (routing->exits[lid].at == NO_SWITCH || (*kept == KEEP_ALL && tally.is_whole[lid]))
            continue;
        column_trace(&grower.column, routing, lid);
        column_add_to(&grower.column, routing->loads, -1);
        grower_route(&grower, (Lid)lid, true);
    }
    chooser_find_busiest_link(routing, weave->graph);
    return true;
}
