#include "report/study.h"

#include "base/error.h"
#include "base/text.h"
#include "fabric/topology_file.h"
#include "plan/lids.h"
#include "report/outage.h"

/* What the manager would remember from one routing to the next. */
typedef struct {
    const StudyRequest *request;
    NodeNames *names;
    RouteOptions *options;
    LidMap *lids;
    Router *router;
    uint8_t lmc;
} Session;

static void session_clear(Session *session)
{
    g_clear_pointer(&session->names, node_names_free);
    g_clear_pointer(&session->options, route_options_unref);
    lid_map_free(session->lids);
    router_free(session->router);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Session, session_clear)

/* A manager reaches 63 hops each way. */
static bool is_too_long(const Snapshot *snap)
{
    g_autoptr(Routing) none = routing_new(snap->n_switches, LID_NONE);
    g_auto(Graph) graph = {0};
    graph_init(&graph, snap, none);
    g_autofree uint16_t *distance = g_new(uint16_t, snap->n_switches);
    graph_distances_from(
        &graph, (Switch)(snap->own_port == NO_ID ? 0 : snap->ports[snap->own_port].node), distance);
    for (size_t s = 0; s < snap->n_switches; s++)
        if (distance[s] != UNREACHED && distance[s] > 2 * SMP_MAX_HOPS)
            return true;
    return false;
}

static Snapshot *read_fabric(Session *session, const char *path, GError **error)
{
    const StudyRequest *request = session->request;
    g_autoptr(Snapshot) snap = topology_file_read(path, error);
    if (!snap)
        return NULL;
    if (!snap->n_switches) {
        error_set(error, ERR_INVALID, "%s has no switch, so there is nothing to route", path);
        return NULL;
    }
    for (Port *port = snap->ports; port < snap->ports + snap->n_ports; port++) {
        port->n_vls = (uint8_t)request->n_vls;
        session->lmc = request->lmc < 0 ? MAX(session->lmc, port->lmc) : (uint8_t)request->lmc;
    }
    g_autoptr(Snapshot) named = outage_apply(snap, session->names, NULL, error);
    if (!is_too_long(named))
        return g_steal_pointer(&named);
    error_set(error, ERR_LIMIT, "%s has switches over %d hops apart, which no manager could reach",
              path, 2 * SMP_MAX_HOPS);
    return NULL;
}

static Plan *route(Session *session, Snapshot *snap, double *seconds, GError **error)
{
    PlanRequest request = {.snap = snap,
                           .machine.n_threads = session->request->n_threads,
                           .lmc = session->lmc,
                           .options = session->options};
    int64_t began = g_get_monotonic_time();
    Plan *plan = plan_make(&request, session->lids, session->router, error);
    *seconds = (double)(g_get_monotonic_time() - began) / G_USEC_PER_SEC;
    return plan;
}

static bool route_and_change(Study *study, Session *session, Snapshot *snap, GError **error)
{
    const StudyRequest *request = session->request;
    g_autoptr(Snapshot) now =
        request->failures ? outage_apply(snap, NULL, request->failures, error) : snapshot_ref(snap);
    if (!now)
        return false;
    if (request->earlier_topology || request->failures) {
        g_autoptr(Snapshot) earlier = request->earlier_topology
                                          ? read_fabric(session, request->earlier_topology, error)
                                          : snapshot_ref(snap);
        if (!earlier || !(study->earlier = route(session, earlier, &study->route_seconds, error)))
            return false;
    }
    study->plan = route(session, now, &study->route_seconds, error);
    return study->plan != NULL;
}

/* Where the dump names the ports, it knows their LIDs better than the topology file. */
static bool take_dumped_lids(Session *session, const LftDump *dump, const Snapshot *snap,
                             GError **error)
{
    bool knows_a_lid = false;
    for (uint32_t lid = 1, count; lid <= dump->top; lid += count) {
        Guid guid = dump->port_of_lid[lid];
        for (count = 1; lid + count <= dump->top && dump->port_of_lid[lid + count] == guid;)
            count++;
        const Port *port = snapshot_find_port(snap, guid);
        if (!port)
            continue;
        if (!port_on_switch(snap, port) && session->request->lmc < 0)
            session->lmc = (uint8_t)CLAMP(g_bit_storage(count) - 1, session->lmc, 7);
        lid_map_set(session->lids, guid, (Lid)lid, MIN(count, 1U << session->lmc));
        knows_a_lid = true;
    }
    for (size_t i = 0; i < snap->n_end_ports; i++)
        knows_a_lid |= snap->ports[snap->end_ports[i]].lid != LID_NONE;
    return knows_a_lid || error_set(error, ERR_INVALID,
                                    "neither %s nor %s says which port has which LID; scan the "
                                    "fabric while those tables are in force",
                                    session->request->topology, session->request->lft_dump);
}

static Plan *plan_from_dump(Study *study, Session *session, const LftDump *dump, Snapshot *snap)
{
    Plan *plan = g_atomic_rc_box_new0(Plan);
    plan->snap = snapshot_ref(snap);
    plan->grants = grants_make(NULL, snap);
    plan->addresses = lids_assign(snap, session->lids, session->lmc, true);
    Routing *routing = plan->routing = routing_new(snap->n_switches, plan->addresses->top);
    g_autofree Lid *dumped_lids = lft_dump_match_lids(dump, snap, plan->addresses, routing->n_lids);
    routing->engine = ENGINE_FILE;
    for (size_t s = 0; s < snap->n_switches; s++) {
        routing->tables[s] = table_new(routing->n_lids);
        study->n_switches_without_table += !lft_dump_fill(dump, snap->nodes[s].guid, dumped_lids,
                                                          routing->n_lids, routing_row(routing, s));
    }
    for (Lid lid = 1; lid <= plan->addresses->top; lid++) {
        const Port *owner = plan_port(plan, lid), *exit = owner ? port_exit(snap, owner) : NULL;
        if (exit)
            routing->exits[lid] = (Exit){(Switch)exit->node, exit->number};
    }
    return plan;
}

static bool find_loop(Study *study, const StudyRequest *request, GError **error)
{
    const Snapshot *snap = study->plan->snap;
    g_autoptr(VlDump) vls = NULL;
    g_autoptr(PathSls) sls = NULL;
    if ((request->vl_dump && !(vls = vl_dump_read(request->vl_dump, snap, error))) ||
        (request->path_sls && !(sls = path_sls_read(request->path_sls, snap, error))))
        return false;
    study->knows_vls = vls != NULL;
    study->knows_sls = sls != NULL;
    study->sl = request->sl;
    LoopTraffic traffic = {vls, sls, request->sl, .with_switches = true};
    study->loop = credit_loop_find(study->plan, &traffic);
    if (!study->loop->len)
        return true;
    traffic.with_switches = false;
    g_autoptr(GArray) of_hosts = credit_loop_find(study->plan, &traffic);
    study->loop_is_of_hosts = of_hosts->len > 0;
    if (study->loop_is_of_hosts)
        g_array_append_vals(g_array_set_size(study->loop, 0), of_hosts->data, of_hosts->len);
    return true;
}

static bool audit(Study *study, Session *session, Snapshot *snap, GError **error)
{
    const StudyRequest *request = session->request;
    g_autoptr(LftDump) dump = lft_dump_read(request->lft_dump, error);
    if (!dump || !take_dumped_lids(session, dump, snap, error))
        return false;
    study->is_audit = true;
    study->omitted_lid = dump->omitted;
    study->plan = plan_from_dump(study, session, dump, snap);
    if (study->n_switches_without_table == snap->n_switches)
        return error_set(error, ERR_NOT_FOUND, "%s has a table for no switch of %s",
                         request->lft_dump, request->topology);
    return find_loop(study, request, error);
}

static void judge(Study *study, unsigned n_threads)
{
    const Snapshot *snap = study->plan->snap;
    for (size_t s = 0; s < snap->n_switches; s++)
        study->n_unserved_switches += !node_is_served(snap, &snap->nodes[s]);
    if (study->is_audit)
        quality_audit(&study->quality, study->plan, study->omitted_lid, n_threads);
    else
        quality_measure(&study->quality, study->plan, n_threads);
    if (!study->earlier)
        return;
    quality_measure(&study->earlier_quality, study->earlier, n_threads);
    change_measure(&study->change, study->earlier, study->plan);
}

static void add_notes(Study *study, const GPtrArray *notes)
{
    for (size_t i = 0; notes && i < notes->len; i++)
        g_ptr_array_add(study->notes, text_printable(notes->pdata[i], -1));
}

Study *study_make(const StudyRequest *request, GError **error)
{
    g_auto(Session) session = {request, .lids = lid_map_new(), .router = router_new()};
    if ((request->node_name_map &&
         !(session.names = node_names_read(request->node_name_map, error))) ||
        !(session.options = route_options_load(&request->routing, error)))
        return NULL;
    g_autoptr(Snapshot) snap = read_fabric(&session, request->topology, error);
    g_autoptr(Study) study = g_new0(Study, 1);
    if (!snap || !(request->lft_dump ? audit : route_and_change)(study, &session, snap, error))
        return NULL;
    study->notes = g_ptr_array_new_with_free_func(g_free);
    add_notes(study, session.options->warnings);
    add_notes(study, study->plan->routing->notes);
    judge(study, request->n_threads);
    return g_steal_pointer(&study);
}

void study_try_patterns(Study *study, unsigned n_threads)
{
    study->patterns = patterns_try(study->plan, n_threads);
    if (study->earlier)
        study->earlier_patterns = patterns_try(study->earlier, n_threads);
}

void study_free(Study *study)
{
    change_clear(&study->change);
    quality_clear(&study->quality);
    quality_clear(&study->earlier_quality);
    g_clear_pointer(&study->plan, plan_unref);
    g_clear_pointer(&study->earlier, plan_unref);
    g_clear_pointer(&study->loop, g_array_unref);
    g_clear_pointer(&study->notes, g_ptr_array_unref);
    g_free(study);
}
