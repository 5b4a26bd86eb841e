#include "route/engines.h"

#include "route/grid.h"
#include "route/places.h"
#include "route/relieve.h"
#include "route/tree.h"
#include "route/woven.h"

#define LEAST_SHARE_FOR_A_TREE 0.97
/* So few leaves, cabled to each other, have no use for lanes. */
#define MOST_IN_A_CLUSTER 3
#define CREDIT_LOOP "a credit loop"

static void name_as_asked(Run *run)
{
    const RouteOptions *options = run->options;
    run_name_engine(run, options->engine, "%s",
                    options->reason  ? options->reason
                    : options->torus ? "a torus file is given"
                                     : "routing_engine asks for it");
}

static bool has_only_leaves(const Run *run)
{
    for (size_t s = 0; s < run->graph.n_switches; s++)
        if (graph_serves(&run->graph, s) && run->level[s] != 0)
            return false;
    return true;
}

/* Whether some trunk is neither in the spanning tree nor beside one that is. */
static bool has_a_ring(const Run *run)
{
    const Shape *shape = &run->tree.shape;
    for (size_t s = 0; s < run->graph.n_switches; s++)
        for_each_trunk (channel, &run->graph, s)
            if (shape->trunk[channel] & TRUNK_EARLIER &&
                run->graph.peer[channel] != run->graph.peer[shape->to_parent[s]])
                return true;
    return false;
}

/* Sets the engine to the tree's or the graph's, by the fabric alone. */
static void choose(Run *run)
{
    double share = tree_share_of_shortest(run);
    const char *alias = run->options->reason;
    g_autofree char *aside = alias ? g_strconcat("; ", alias, NULL) : g_strdup("");
    Switch choked = tree_find_choked_switch(run);
    if (share >= LEAST_SHARE_FOR_A_TREE && choked != NO_SWITCH && !has_only_leaves(run))
        run_name_engine(run, ENGINE_GRAPH,
                        "the tree engine could not use most of the trunks up from \"%s\"%s",
                        run->snap->nodes[choked].description, aside);
    else if (share >= LEAST_SHARE_FOR_A_TREE && run->graph.n_served > MOST_IN_A_CLUSTER &&
             has_only_leaves(run) && has_a_ring(run))
        run_name_engine(run, ENGINE_GRAPH, "every switch is a leaf, and the cables form rings%s",
                        aside);
    else
        run_name_engine(
            run, share >= LEAST_SHARE_FOR_A_TREE ? ENGINE_TREE : ENGINE_GRAPH,
            "routes that go up and then down are the shortest for %.1f%% of host pairs%s",
            100 * share, aside);
}

/* Of tables that could not be kept whole. */
static const char *flaw_of(const Run *run, bool hosts_are_spared)
{
    return !run->met_a_cycle  ? CREDIT_LOOP " beside every multicast tree that was tried"
           : hosts_are_spared ? CREDIT_LOOP " in the switches' own traffic"
                              : CREDIT_LOOP;
}

static bool keeps_most_entries(const Run *run)
{
    size_t n_entries = 0, n_kept = 0;
    for (size_t s = 0; s < run->graph.n_switches; s++) {
        for (size_t lid = 0; run->graph.hosts[s] && lid < run->routing->n_lids; lid++) {
            n_entries += run->graph.is_host_lid[lid];
            n_kept += run->graph.is_host_lid[lid] &&
                      old_entry(&run->installed[s], lid) == routing_row(run->routing, s)[lid];
        }
    }
    return 2 * n_kept > n_entries;
}

static bool passes_on_lanes(Run *run)
{
    Keeping kept;
    bool loops_on_one_lane = run->met_a_cycle;
    woven_use_lanes(run);
    bool is_kept = woven_mend(run, run->installed, KEEP_ALL, &kept);
    run->met_a_cycle = loops_on_one_lane;
    woven_use_one_lane(run);
    return is_kept;
}

static bool yield_to_graph(Run *run)
{
    run_name_engine(run, ENGINE_GRAPH, "the tables found on the switches need its lanes");
    return false;
}

/* Tables that the tree engine could have made are its own, however damaged the fabric is now. */
static bool adopt_as_tree(Run *run)
{
    Routing *routing = run->routing;
    tree_route(run);
    Moves moves = run_count_moves(run, run->installed);
    if (!moves.n_host && routing->engine != ENGINE_TREE && keeps_most_entries(run))
        run_name_engine(run, ENGINE_TREE, "the tables found on the switches are a tree's");
    if (routing->engine != ENGINE_TREE)
        return false;
    Keeping kept = KEEP_ALL;
    if (!moves.n_host && !moves.n_other)
        return true;
    if (woven_mend(run, run->installed, KEEP_ALL, &kept))
        return true;
    bool may_use_lanes = run->options->engine == ENGINE_AUTO;
    if (may_use_lanes && (moves.n_host || tree_share_of_shortest(run) < 1) && passes_on_lanes(run))
        return yield_to_graph(run);
    if (moves.n_host && woven_mend(run, run->installed, KEEP_HOST_ROUTES, &kept)) {
        routing->adoption.flaw = flaw_of(run, true);
        return true;
    }
    if (moves.n_host && may_use_lanes)
        return yield_to_graph(run);
    tree_route(run);
    routing->adoption.flaw = flaw_of(run, !moves.n_host);
    return true;
}

static bool passes(Run *run)
{
    const RouteRequest *request = run->request;
    g_autoptr(Proof) proof = routing_verify(run->routing, run->snap, request->addresses, NULL,
                                            request->machine.n_threads, NULL);
    return proof;
}

static void adopt_as_graph(Run *run)
{
    Routing *routing = run->routing;
    Keeping kept;
    woven_use_lanes(run);
    woven_mend(run, run->installed, KEEP_WHAT_IT_CAN, &kept);
    routing->adoption.flaw = kept != KEEP_ALL ? flaw_of(run, kept == KEEP_HOST_ROUTES) : NULL;
    if (kept != KEEP_ALL || routing->lanes.plan == LANES_FLAT)
        return;
    woven_use_one_lane(run);
    bool needs_lanes = !passes(run);
    woven_use_lanes(run);
    if (needs_lanes)
        run_note(run,
                 "The tables found on the switches have a credit loop on one lane and none on %u, "
                 "so they stay and the lanes are seen to",
                 routing->lanes.n_lanes);
}

static void route_as_graph(Run *run)
{
    woven_use_lanes(run);
    if (run->last) {
        g_autofree OldTable *homes = run_home_tables(run);
        woven_repair(run, homes);
    } else if (run->installed) {
        adopt_as_graph(run);
    } else {
        woven_afresh(run);
    }
}

static void route_first(Run *run)
{
    tree_survey(run);
    if (run->options->engine == ENGINE_AUTO)
        choose(run);
    if (run->installed && adopt_as_tree(run))
        return;
    if (run->routing->engine == ENGINE_TREE)
        tree_route(run);
    else
        route_as_graph(run);
}

/* Another manager's routes between switches can leave host routes no room to move. */
static bool tree_takes_charge(Run *run)
{
    tree_survey(run);
    tree_route(run);
    Moves moves = run_count_moves(run, run->present);
    if (!moves.n_host && moves.n_other)
        run_note(run,
                 "%" PRIu64
                 " entries that no host traffic passes move, to make room for rebalancing",
                 moves.n_other);
    return !moves.n_host;
}

static void route_as_before(Run *run)
{
    const Run *last = run->last;
    run_name_engine(run, last->routing->engine, "%s", last->routing->reason);
    if (last->routing->engine == ENGINE_GRAPH) {
        route_as_graph(run);
    } else if (last->tree.is_in_charge) {
        tree_survey(run);
        tree_route(run);
        if (!run_has_more_trunks(run))
            run_explain_moves(run, run->present,
                              "the tree's levels or its way between upper switches have changed");
    } else if (!run->request->most_moves || !tree_takes_charge(run)) {
        g_autofree OldTable *homes = run_home_tables(run);
        woven_repair(run, homes);
    }
}

static bool lacks_torus_lanes(const Run *run)
{
    for (PortId channel = 0; channel < run->graph.n_channels; channel++)
        if (run->graph.peer[channel] != NO_SWITCH &&
            lanes_on_link(&run->routing->lanes, &run->snap->ports[channel]) < TORUS_LANES)
            return true;
    return false;
}

/* Returns NULL, or why the grid engine cannot route. */
static const char *try_torus(Run *run)
{
    Lanes *lanes = &run->routing->lanes;
    const Run *last = run->last;
    const char *misfit = places_find(lanes, &run->graph, run->options->torus,
                                     last ? &last->routing->lanes : NULL, last ? last->snap : NULL);
    if (misfit)
        return misfit;
    lanes->plan = LANES_TORUS;
    lanes->n_lanes = TORUS_LANES;
    g_autofree OldTable *homes = run_home_tables(run);
    if (!grid_route(run->routing, &run->graph, run->options,
                    (const OldTable *[]){homes, run->present, NULL}))
        return "the faults are beyond the grid engine's detours";
    if (passes(run))
        return NULL;
    return lacks_torus_lanes(run) ? "the grid engine's routes would have a credit loop, since some "
                                    "trunk has fewer than 4 VLs"
                                  : "the grid engine's routes would have a credit loop";
}

/* The grid's own tables would loop on the graph engine's lanes, so those start afresh. */
static void route_torus(Run *run)
{
    const char *trouble = try_torus(run);
    bool was_torus = run->last && run->last->routing->lanes.plan == LANES_TORUS;
    if (!trouble && run->last && !was_torus)
        run_note(run, "The torus can be routed as one again, so most routes move");
    if (!trouble)
        return;
    run_name_engine(run, ENGINE_GRAPH, "%s", trouble);
    if (!was_torus) {
        route_as_graph(run);
        return;
    }
    run_note(run, "Most routes move to the graph engine, since %s", trouble);
    woven_use_lanes(run);
    woven_afresh(run);
}

static Routing *tables_of_file(const Run *run)
{
    const LftDump *dump = run->options->tables;
    Routing *file = routing_new(run->graph.n_switches, (Lid)(run->routing->n_lids - 1));
    g_autofree Lid *dumped =
        lft_dump_match_lids(dump, run->snap, run->request->addresses, file->n_lids);
    for (size_t s = 0; s < file->n_switches; s++) {
        file->tables[s] = table_new_dropping(file->n_lids);
        lft_dump_fill(dump, run->snap->nodes[s].guid, dumped, file->n_lids, routing_row(file, s));
    }
    return file;
}

static uint64_t count_differences(const Run *run, const OldTable *tables)
{
    uint64_t count = 0;
    for (size_t s = 0; s < run->graph.n_switches; s++)
        for (size_t lid = 0; graph_serves(&run->graph, s) && lid < run->routing->n_lids; lid++)
            count += run->routing->exits[lid].at != NO_SWITCH &&
                     old_entry(&tables[s], lid) != routing_row(run->routing, s)[lid];
    return count;
}

static void route_from_file(Run *run)
{
    g_autoptr(Routing) file = tables_of_file(run);
    g_autofree OldTable *tables = routing_as_old(file);
    Keeping kept;
    if (run->last) {
        if (run->last->routing->lanes.plan != LANES_FLAT)
            woven_use_lanes(run);
        woven_repair(run, tables);
        return;
    }
    tree_survey(run);
    if (!woven_mend(run, tables, KEEP_ALL, &kept)) {
        woven_use_lanes(run);
        woven_mend(run, tables, KEEP_WHAT_IT_CAN, &kept);
        run_note(run, "The tables of lfts_file have a credit loop on one lane; %u are used%s",
                 run->routing->lanes.n_lanes, kept == KEEP_ALL ? "" : ", and routes are changed");
    }
    uint64_t n_changed = count_differences(run, tables);
    if (n_changed)
        run_note(run,
                 "%" PRIu64
                 " entries were missing from lfts_file, lost packets or looped, and are mended",
                 n_changed);
}

static void describe_adoption(Run *run)
{
    Adoption *adoption = &run->routing->adoption;
    Moves moves = run_count_moves(run, run->installed);
    *adoption = (Adoption){true, moves.went_round ? "a forwarding loop" : adoption->flaw,
                           moves.n_host, moves.n_other};
}

void engines_route(Run *run)
{
    Routing *routing = run->routing;
    Engine asked = run->options->engine;
    name_as_asked(run);
    if (run->options->torus)
        route_torus(run);
    else if (asked == ENGINE_FILE)
        route_from_file(run);
    else if (asked == ENGINE_GRAPH || asked == ENGINE_GRID)
        route_as_graph(run);
    else if (run->last)
        route_as_before(run);
    else
        route_first(run);

    if (run->installed && !run->last)
        describe_adoption(run);
    if (routing->engine != ENGINE_TREE)
        return;
    routing->levels = g_memdup2(run->level, routing->n_switches * sizeof *run->level);
    for (size_t s = 0; s < routing->n_switches; s++)
        if (graph_serves(&run->graph, s))
            routing->n_levels = MAX(routing->n_levels, run->level[s] + 1U);
}

static bool allows_parallel_trunks(void *data, const Column *column, Switch s, Lid lid)
{
    Run *run = data;
    return graph_peer_by_port(&run->graph, s, routing_row(run->routing, s)[lid]) ==
               run->graph.peer[column->out[s]] &&
           (run->routing->lanes.plan == LANES_TORUS || woven_allows(run, column, s, lid));
}

size_t engines_rebalance(Run *run, size_t most_moves)
{
    if (run->routing->engine == ENGINE_FILE)
        return 0;
    return relieve(&(Relief){
        .graph = &run->graph,
        .routing = run->routing,
        .allows = run->routing->engine == ENGINE_GRID ? allows_parallel_trunks
                  : run->tree.is_in_charge            ? tree_allows
                                                      : woven_allows,
        .data = run,
        .most_moves = most_moves,
        .widens = true,
        .most_effort = 4 * (size_t)run->graph.n_switches * run->routing->n_lids + BRIEF_EFFORT});
}
