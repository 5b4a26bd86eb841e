#include "route/woven.h"

#include "route/axes.h"
#include "route/escape.h"
#include "route/tree.h"

void woven_use_one_lane(Run *run)
{
    run->routing->lanes.plan = LANES_FLAT;
    run->routing->lanes.n_lanes = 1;
}

void woven_use_lanes(Run *run)
{
    Lanes *lanes = &run->routing->lanes;
    unsigned most = 1;
    lanes->n_lanes = MAX_LANES;
    lanes->n_classes = run->request->n_classes;
    for (PortId channel = 0; channel < run->graph.n_channels; channel++)
        if (run->graph.peer[channel] != NO_SWITCH)
            most = MAX(most, lanes_on_link(lanes, &run->snap->ports[channel]));
    lanes->n_lanes = (uint8_t)most;
    lanes->plan = most > 1 ? LANES_BY_PORT : LANES_FLAT;
}

static uint8_t *find_axes(const Run *run)
{
    bool is_grid = run->routing->engine == ENGINE_GRID;
    return is_grid ? axes_by_port(&run->graph, run->options->port_order)
                   : axes_by_squares(&run->graph);
}

static Weave weave_for(Run *run, const uint8_t *axis)
{
    run->tree.is_in_charge = false;
    return (Weave){&run->graph, run->routing, &run->waits, axis, false};
}

static void order_hosts(Run *run, HostOrder *order)
{
    g_autofree Switch *switches =
        switches_depth_first(&run->graph, run->routing->engine == ENGINE_TREE ? run->level : NULL);
    host_order_init(order, run->routing, &run->graph, switches, run->options);
}

void woven_afresh(Run *run)
{
    g_autofree uint8_t *axis = find_axes(run);
    g_auto(HostOrder) order;
    order_hosts(run, &order);
    Weave weave = weave_for(run, axis);
    weave_afresh(&weave, &order);
}

static uint8_t *known_tree(const Run *run)
{
    const Run *last = run->last;
    if (!last && !run->tree.shape.n_served)
        return NULL;
    uint8_t *tree = g_new0(uint8_t, run->graph.n_switches);
    if (!last)
        tree_list_parents(run, tree);
    for (size_t s = 0; last && s < run->graph.n_switches; s++) {
        Switch was = switch_with_guid(last->snap, run->snap->nodes[s].guid);
        tree[s] = was != NO_SWITCH ? last->routing->tree_port[was] : LFT_DROP;
    }
    return tree;
}

bool woven_mend(Run *run, const OldTable *tables, Keeping last_resort, Keeping *kept)
{
    g_autofree uint8_t *axis = find_axes(run);
    g_autofree uint8_t *known = known_tree(run), *fresh = escape_propose(&run->graph, axis);
    bool prefers_known = known && (run->last || run->routing->lanes.plan == LANES_FLAT);
    const uint8_t *trees[] = {prefers_known ? known : fresh, prefers_known ? fresh : known, NULL};
    g_auto(HostOrder) order;
    order_hosts(run, &order);
    Weave weave = weave_for(run, axis);
    bool is_mended = weave_mend(&weave, tables, trees, last_resort, kept);
    run->met_a_cycle = weave.met_a_cycle;
    return is_mended;
}

/* The present tables, but for the entries whose home path is whole; NULL if all of those are home.
 */
static Routing *gone_home(const Run *run, const OldTable *present, const OldTable *homes)
{
    g_autoptr(Routing) merged = routing_new(run->graph.n_switches, (Lid)(run->routing->n_lids - 1));
    for (size_t s = 0; s < merged->n_switches; s++)
        merged->tables[s] = table_new_from(&present[s], merged->n_lids);
    g_autofree bool *is_away = routing_changed_lids(merged, homes);
    bool has_moved = false;
    g_auto(Column) column;
    column_init(&column, &run->graph);
    for (size_t lid = 1; lid < merged->n_lids; lid++) {
        if (!is_away[lid] || run->routing->exits[lid].at == NO_SWITCH)
            continue;
        column_read_old(&column, homes, lid);
        column_begin(&column, run->routing->exits[lid].at);
        column_follow(&column, column.ports, NULL);
        has_moved |= column_write(&column, merged, lid);
    }
    return has_moved ? g_steal_pointer(&merged) : NULL;
}

static void explain_moves(Run *run, const OldTable *tables, Keeping kept)
{
    run_explain_moves(run, tables,
                      kept == KEEP_ALL ? "some switch had no other way without a credit loop"
                                       : "no spanning tree went with them without a credit loop");
}

static bool go_home(Run *run, const OldTable *present, const OldTable *homes)
{
    if (!run_has_more_trunks(run) && routing_has_same_exits(run->routing, run->last->routing))
        return false;
    g_autoptr(Routing) merged = gone_home(run, present, homes);
    g_autofree OldTable *tables = merged ? routing_as_old(merged) : NULL;
    Keeping kept;
    if (!merged || !woven_mend(run, tables, KEEP_ALL, &kept))
        return false;
    explain_moves(run, tables, kept);
    return true;
}

void woven_repair(Run *run, const OldTable *homes)
{
    const OldTable *present = run->present;
    Keeping kept;
    if (go_home(run, present, homes))
        return;
    woven_mend(run, present, KEEP_WHAT_IT_CAN, &kept);
    explain_moves(run, present, kept);
}

/* Routes that begin two hops before s still make a wait there, so all of them are looked at. */
bool woven_allows(void *run, const Column *column, Switch s G_GNUC_UNUSED, Lid lid G_GNUC_UNUSED)
{
    for (size_t i = 1; i < column->n_settled; i++)
        if (!column_admit(column, &((Run *)run)->waits, column->out[column->order[i]]))
            return false;
    return true;
}
