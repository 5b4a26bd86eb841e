#include "route/run.h"

#include <string.h>

#include "route/column.h"
#include "route/levels.h"

/* A host that is away is still routed to its switch port, unless someone else is served there. */
static const Port *exit_for_absentee(const Snapshot *snap, Switch s, unsigned number)
{
    if (s == NO_SWITCH || !number || number > snap->nodes[s].n_ports)
        return NULL;
    const Port *exit = node_port(snap, &snap->nodes[s], number);
    return exit->served && !port_carries(exit) ? exit : NULL;
}

/* A silent node behind an Active port is a switch if it is sent more LIDs than one host has. Its
 * table is out of sight, and may send packets back. */
static bool hides_a_switch(const Port *exit, const OldTable *table, unsigned lmc)
{
    unsigned n_lids = 0;
    for (size_t lid = 1; exit->state == PORT_ACTIVE && lid < table->length; lid++)
        if (old_entry(table, lid) == exit->number && ++n_lids > 1U << lmc)
            return true;
    return false;
}

/* The one port at which the installed tables let a LID out, if there is just one. */
static const Port *installed_exit(const Run *run, size_t lid)
{
    const Snapshot *snap = run->snap;
    const OldTable *installed = run->installed;
    const Port *exit = NULL;
    for (Switch s = 0; s < snap->n_switches; s++) {
        uint8_t number = old_entry(&installed[s], lid);
        if (number > snap->nodes[s].n_ports ||
            port_is_trunk(snap, node_port(snap, &snap->nodes[s], number)))
            continue;
        if (exit || !(exit = exit_for_absentee(snap, s, number)) ||
            hides_a_switch(exit, &installed[s], run->request->addresses->lmc))
            return NULL;
    }
    return exit;
}

static void find_exits(Run *run, const GArray *berths, bool afresh)
{
    static const Berth none;
    const Snapshot *snap = run->snap;
    for (uint32_t lid = 1; lid < run->routing->n_lids; lid++) {
        const Port *owner = port_with_lid(run->request->addresses, snap, (Lid)lid);
        const Berth *berth = lid < berths->len ? &g_array_index(berths, Berth, lid) : &none;
        const Port *exit =
            owner ? port_exit(snap, owner)
            : run->installed && !run->last
                ? installed_exit(run, lid)
                : exit_for_absentee(snap, switch_with_guid(snap, berth->at), berth->port);
        if (!exit)
            continue;
        run->routing->exits[lid] = (Exit){(Switch)exit->node, exit->number};
        run->has_new_hosts |= exit->number != 0 && berth->at == GUID_NONE;
        if (berth->at == port_node(snap, exit)->guid && !afresh)
            run->climbs[lid] = berth->climb;
    }
}

static uint32_t longest_table(const RouteRequest *request)
{
    uint32_t longest = 0;
    for (size_t s = 0; request->installed && s < request->snap->n_switches; s++)
        longest = MAX(longest, request->installed[s].length);
    return longest;
}

static OldTable *present_tables(const Run *run)
{
    const Run *last = run->last;
    OldTable *tables = g_new0(OldTable, run->snap->n_switches);
    for (size_t s = 0; s < run->snap->n_switches; s++) {
        Switch was = last ? switch_with_guid(last->snap, run->snap->nodes[s].guid) : NO_SWITCH;
        if (was != NO_SWITCH && graph_serves(&last->graph, was))
            tables[s] = table_as_old(last->routing->tables[was]);
        else if (run->installed)
            tables[s] = run->installed[s];
    }
    return tables;
}

Run *run_new(const RouteRequest *request, const GArray *berths, const Run *last, bool afresh)
{
    const Addresses *addresses = request->addresses;
    uint32_t n_installed = longest_table(request);
    /* Tables never shrink, so that a host's absence changes nothing. */
    uint32_t n_remembered = MIN(MAX(berths->len, n_installed), addresses->limit);
    Routing *routing =
        routing_new(request->snap->n_switches, (Lid)(MAX(addresses->top + 1U, n_remembered) - 1));
    Run *run = g_new(Run, 1);
    *run = (Run){.snap = snapshot_ref(request->snap),
                 .options = request->options ? route_options_ref(request->options)
                                             : route_options_load(&(RouteSettings){0}, NULL),
                 .routing = routing,
                 .climbs = g_new0(Climb, routing->n_lids),
                 .request = request,
                 .last = afresh ? NULL : last,
                 .installed = afresh || !n_installed ? NULL : request->installed};
    run->present = present_tables(run);
    find_exits(run, berths, afresh);
    graph_init(&run->graph, run->snap, routing);
    graph_apply_options(&run->graph, routing, run->options);
    run->level = levels_from_roots(&run->graph, run->options->roots);
    if (!run->level)
        run->level = levels_find(&run->graph);
    graph_avoid_links(&run->graph, run->level);
    return run;
}

void run_free(Run *run)
{
    g_clear_pointer(&run->proof, proof_free);
    waits_clear(&run->waits);
    hops_clear(&run->tree.hops);
    shape_clear(&run->tree.shape);
    g_free(run->tree.graph.peer);
    g_clear_pointer(&run->tree.detours, g_array_unref);
    graph_clear(&run->graph);
    g_free(run->present);
    g_free(run->level);
    g_free(run->climbs);
    routing_unref(run->routing);
    route_options_unref(run->options);
    snapshot_unref(run->snap);
    g_free(run);
}

void run_name_engine(Run *run, Engine engine, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_free(run->routing->reason);
    run->routing->engine = engine;
    run->routing->reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

void run_note(Run *run, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(run->routing->notes, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

OldTable *run_home_tables(const Run *run)
{
    OldTable *tables = g_new0(OldTable, run->snap->n_switches);
    g_autofree Table **homes = homes_tables(run->homes, run->snap);
    for (size_t s = 0; run->last && s < run->snap->n_switches; s++)
        if (homes[s])
            tables[s] = table_as_old(homes[s]);
    return tables;
}

static void count_moves_of(const Run *run, Column *column, size_t lid, Moves *moves)
{
    column_begin(column, run->routing->exits[lid].at);
    column_follow(column, column->ports, NULL);
    column_count_flows(column, run->graph.is_host_lid[lid]);
    moves->went_round |= column->goes_round;
    for (size_t i = 1; i < column->n_settled; i++) {
        Switch s = column->order[i];
        if (column->ports[s] != routing_row(run->routing, s)[lid])
            ++*(column->flow[s] ? &moves->n_host : &moves->n_other);
    }
}

Moves run_count_moves(const Run *run, const OldTable *from)
{
    const Routing *routing = run->routing;
    g_autofree bool *has_changed = routing_changed_lids(routing, from);
    Moves moves = {0};
    g_auto(Column) column;
    column_init(&column, &run->graph);
    for (size_t lid = 1; lid < routing->n_lids; lid++) {
        if (has_changed[lid] && routing->exits[lid].at != NO_SWITCH) {
            column_read_old(&column, from, lid);
            count_moves_of(run, &column, lid, &moves);
        }
    }
    return moves;
}

bool run_path_is_whole(const Run *run, const OldTable *tables, Switch s, size_t lid)
{
    Switch to = run->routing->exits[lid].at;
    for (size_t hops = 0; s != NO_SWITCH && s != to && hops < run->graph.n_switches; hops++)
        s = graph_peer_by_port(&run->graph, s, old_entry(&tables[s], lid));
    return s == to;
}

/* Quicker than counting, which traces whole columns. */
static bool has_moved_a_whole_path(const Run *run, const OldTable *from)
{
    for (Switch s = 0; s < run->graph.n_switches; s++) {
        const uint8_t *now = routing_row(run->routing, s), *old = from[s].entries;
        size_t length = now == old ? 0 : MIN(from[s].length, run->routing->n_lids);
        for (size_t first = 0; first < length; first += LFT_BLOCK_SIZE) {
            for (uint64_t lanes = block_difference(now + first, old + first); lanes;
                 lanes &= lanes - 1) {
                size_t lid = first + (size_t)__builtin_ctzll(lanes);
                if (run->graph.is_host_lid[lid] && run_path_is_whole(run, from, s, lid))
                    return true;
            }
        }
    }
    return false;
}

void run_explain_moves(Run *run, const OldTable *from, const char *why)
{
    uint64_t n_moved = has_moved_a_whole_path(run, from) ? run_count_moves(run, from).n_host : 0;
    if (n_moved)
        run_note(run, "%" PRIu64 " entries of whole host routes have moved, since %s", n_moved,
                 why);
}

bool run_has_more_trunks(const Run *run)
{
    ssize_t balance = 0;
    for (PortId channel = 0; channel < run->graph.n_channels; channel++)
        balance += run->graph.peer[channel] != NO_SWITCH;
    for (PortId channel = 0; channel < run->last->graph.n_channels; channel++)
        balance -= run->last->graph.peer[channel] != NO_SWITCH;
    return balance > 0;
}
