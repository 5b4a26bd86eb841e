#include "model/verdict.h"

#include "model/hosts.h"

typedef enum { UNWALKED, ON_THE_WAY, ARRIVES, IS_LOST, LOOPS } Fate;
/* Each kind has a bit for every lane, from this one up. */
enum { N_LANES = 16, TURN_OF_HOSTS = 1, TURN_OF_ANYONE = 1 << N_LANES };

typedef struct {
    bool reached, has_hosts, in_service;
    Fate fate;       /* of a packet for the LID at hand */
    uint32_t marked; /* the kinds and lanes of turn already marked onward for that LID */
    uint32_t *turns; /* by in port and out port: the lanes that they come in on */
    Fate *search;    /* by out port and lane, in the search for a cycle */
} NodeState;

typedef struct {
    const Model *model;
    const ModelPort *manager;
    ModelVerdict verdict;
    NodeState *by_node;
    GPtrArray *switches, *ends; /* that deserve service */
    GPtrArray *all_switches;    /* a sick one still forwards */
    GHashTable *served_by_guid, *nodes_in_service;
} Judge;

#define FLAW(judge, name, port, lid) note_flaw(judge, &(judge)->verdict.name, #name, port, lid)

static void note_flaw(Judge *judge, unsigned *count, const char *name, const ModelPort *port,
                      unsigned lid)
{
    ++*count;
    if (!judge->verdict.first[0])
        g_snprintf(judge->verdict.first, sizeof judge->verdict.first, "%s: %s:%u, LID %u", name,
                   port->node->name, port->number, lid);
}

static NodeState *state_of(const Judge *judge, const ModelNode *node)
{
    return &judge->by_node[node->index];
}

static void list_switches(Judge *judge)
{
    for (unsigned i = 0; i < judge->model->nodes->len; i++) {
        ModelNode *node = model_node(judge->model, i);
        if (!node->is_switch)
            continue;
        state_of(judge, node)->turns = g_new0(uint32_t, (node->n_ports + 1) * (node->n_ports + 1));
        state_of(judge, node)->search = g_new0(Fate, (size_t)N_LANES * (node->n_ports + 1));
        g_ptr_array_add(judge->all_switches, node);
    }
}

/* Marks what Active links join to the manager, and counts those nodes by GUID. */
static void find_service(Judge *judge, const ModelPort *entry)
{
    ModelNode *node = entry->node;
    if (state_of(judge, node)->in_service)
        return;
    state_of(judge, node)->in_service = true;
    unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(judge->nodes_in_service, &node->guid));
    g_hash_table_insert(judge->nodes_in_service, &node->guid, GUINT_TO_POINTER(count + 1));
    for (const ModelPort *port = node->ports + 1; port <= node->ports + node->n_ports; port++)
        if ((node->is_switch || port == judge->manager) && model_state(port) == LINK_ACTIVE)
            find_service(judge, port->peer);
}

/* A node in service excuses the manager from serving another with its GUID. */
static bool deserves_service(const Judge *judge, const ModelPort *port)
{
    const ModelNode *node = port->node;
    bool in_service = state_of(judge, node)->in_service;
    unsigned n_twins =
        GPOINTER_TO_UINT(g_hash_table_lookup(judge->nodes_in_service, &node->guid)) - in_service;
    return node->health == NODE_HEALTHY &&
           (n_twins == 0 || (in_service && model_state(port) == LINK_ACTIVE));
}

static void reach(Judge *judge, const ModelPort *port)
{
    ModelNode *node = port->node;
    NodeState *state = state_of(judge, node);
    if (!node->is_switch) {
        if (port != judge->manager || judge->ends->len == 0)
            g_ptr_array_add(judge->ends, (void *)port);
    } else if (!state->reached) {
        state->reached = true;
        g_ptr_array_add(judge->switches, node);
        g_ptr_array_add(judge->ends, node->ports);
    }
}

static void look_behind(Judge *judge, const ModelPort *port)
{
    if (model_state(port) == LINK_DOWN || !deserves_service(judge, port->peer))
        return;
    if (model_state(port) != LINK_ACTIVE)
        FLAW(judge, inactive_ports, port, model_lid(port));
    state_of(judge, port->node)->has_hosts |= !port->peer->node->is_switch;
    reach(judge, port->peer);
}

static void explore(Judge *judge)
{
    reach(judge, judge->manager);
    if (judge->manager->number)
        look_behind(judge, judge->manager);
    for (unsigned i = 0; i < judge->switches->len; i++) {
        const ModelNode *node = g_ptr_array_index(judge->switches, i);
        bool will_tell = field_get(node->switch_info, IB_SW_STATE_CHANGE_F);
        for (const ModelPort *port = node->ports + 1; port <= node->ports + node->n_ports; port++) {
            if (port->change_unread && !will_tell)
                FLAW(judge, unread_changes, port, model_lid(port));
            look_behind(judge, port);
        }
    }
}

static void judge_end_port(Judge *judge, const ModelPort *port, const ModelPort **owners)
{
    unsigned base = model_lid(port);
    if (model_state(port) != LINK_ACTIVE && (port != judge->manager || judge->ends->len > 1))
        FLAW(judge, inactive_ports, port, base);
    if (!base || !model_owns_lid(judge->manager, model_port_get(port, IB_PORT_SMLID_F)))
        FLAW(judge, bad_lids, port, base);
    for (unsigned lid = base; lid < WIRE_FIRST_MLID && model_owns_lid(port, lid); lid++) {
        if (owners[lid])
            FLAW(judge, bad_lids, port, lid);
        owners[lid] = port;
    }
    if (!g_hash_table_add(judge->served_by_guid, (void *)&port->guid))
        FLAW(judge, active_clones, port, base);
    if (port->traps)
        FLAW(judge, unrepressed_traps, port, base);
    if (port->host && !model_host_carrier(port->host))
        FLAW(judge, hosts_without_carrier, port, base);
    judge->verdict.hosts += !port->node->is_switch;
}

/* The port by which the switch sends lid over an Active link, or its port 0. */
static const ModelPort *exit_for(const ModelNode *node, unsigned lid)
{
    unsigned number = model_route(node, lid);
    if (number == WIRE_NO_ROUTE)
        return NULL;
    const ModelPort *out = &node->ports[number];
    return !number || model_state(out) == LINK_ACTIVE ? out : NULL;
}

static Fate walk(Judge *judge, const ModelNode *node, unsigned lid, const ModelPort *owner)
{
    NodeState *state = state_of(judge, node);
    if (!node->is_switch)
        return IS_LOST;
    if (state->fate != UNWALKED)
        return state->fate == ON_THE_WAY ? LOOPS : state->fate;
    state->fate = ON_THE_WAY;
    const ModelPort *out = exit_for(node, lid);
    const ModelPort *next = out && out->number ? out->peer : out;
    if (next && next == owner)
        return state->fate = ARRIVES;
    return state->fate = next && next != out ? walk(judge, next->node, lid, owner) : IS_LOST;
}

static void mark_turns(Judge *judge, const ModelNode *node, unsigned lid, uint32_t kinds)
{
    for (const ModelPort *in = node->ports;;) {
        const ModelPort *out = exit_for(node, lid);
        uint32_t marks = kinds << tables_lane(in, out, 0);
        in = out->peer;
        if ((state_of(judge, node)->marked & marks) == marks || !in || !in->node->is_switch)
            return;
        state_of(judge, node)->marked |= marks;
        node = in->node;
        state_of(judge, node)->turns[in->number * (node->n_ports + 1) + model_route(node, lid)] |=
            marks;
    }
}

static void judge_routes_to(Judge *judge, unsigned lid, const ModelPort *owner)
{
    for (unsigned i = 0; i < judge->all_switches->len; i++) {
        NodeState *state = state_of(judge, g_ptr_array_index(judge->all_switches, i));
        state->fate = UNWALKED;
        state->marked = 0;
    }
    bool to_host = owner && !owner->node->is_switch;
    for (unsigned i = 0; i < judge->switches->len; i++) {
        const ModelNode *node = g_ptr_array_index(judge->switches, i);
        bool from_hosts = state_of(judge, node)->has_hosts;
        Fate fate = walk(judge, node, lid, owner);
        if (fate == ARRIVES)
            mark_turns(judge, node, lid,
                       from_hosts && to_host ? TURN_OF_HOSTS | TURN_OF_ANYONE : TURN_OF_ANYONE);
        else if (fate == LOOPS)
            FLAW(judge, forwarding_loops, node->ports, lid);
        else if (from_hosts && to_host)
            FLAW(judge, lost_routes, node->ports, lid);
        else if (owner &&
                 (from_hosts || to_host || owner == judge->manager || node == judge->manager->node))
            FLAW(judge, lost_management, node->ports, lid);
    }
}

/* A channel on a cycle of dependencies that can be reached from this one, or NULL. */
static const ModelPort *find_cycle(Judge *judge, const ModelPort *out, unsigned lane, uint32_t kind)
{
    Fate *mark = &state_of(judge, out->node)->search[out->number * N_LANES + lane];
    if (*mark != UNWALKED || !out->peer || !out->peer->node->is_switch)
        return *mark == ON_THE_WAY ? out : NULL;
    *mark = ON_THE_WAY;
    const ModelNode *next = out->peer->node;
    const uint32_t *turns = state_of(judge, next)->turns + out->peer->number * (next->n_ports + 1);
    const ModelPort *found = NULL;
    for (unsigned number = 1; !found && number <= next->n_ports; number++)
        if (turns[number] & kind << lane)
            found = find_cycle(judge, &next->ports[number],
                               tables_lane(out->peer, &next->ports[number], 0), kind);
    *mark = ARRIVES;
    return found;
}

static const ModelPort *find_credit_loop(Judge *judge, uint32_t kind)
{
    for (unsigned i = 0; i < judge->all_switches->len; i++) {
        const ModelNode *node = g_ptr_array_index(judge->all_switches, i);
        memset(state_of(judge, node)->search, 0, sizeof(Fate[N_LANES]) * (node->n_ports + 1));
    }
    const ModelPort *found = NULL;
    for (unsigned i = 0; i < judge->switches->len; i++) {
        const ModelNode *node = g_ptr_array_index(judge->switches, i);
        for (unsigned number = 1; !found && number <= node->n_ports; number++)
            for (unsigned lane = 0; !found && lane < N_LANES; lane++)
                found = find_cycle(judge, &node->ports[number], lane, kind);
    }
    return found;
}

static void judge_routes(Judge *judge, const ModelPort **owners)
{
    unsigned top = 0;
    for (unsigned i = 0; i < judge->switches->len; i++) {
        const ModelNode *node = g_ptr_array_index(judge->switches, i);
        top = MAX(top, field_get(node->switch_info, IB_SW_LINEAR_FDB_TOP_F));
    }
    for (unsigned lid = 1; lid < WIRE_FIRST_MLID; lid++)
        if (lid <= top || owners[lid])
            judge_routes_to(judge, lid, owners[lid]);

    const ModelPort *channel;
    if ((channel = find_credit_loop(judge, TURN_OF_HOSTS)))
        FLAW(judge, credit_loops, channel, model_lid(channel));
    if ((channel = find_credit_loop(judge, TURN_OF_ANYONE)))
        FLAW(judge, management_credit_loops, channel, model_lid(channel));
}

ModelVerdict model_judge(const ModelPort *manager)
{
    const Model *model = manager->node->model;
    g_autofree NodeState *by_node = g_new0(NodeState, model->nodes->len);
    g_autofree const ModelPort **owners = g_new0(const ModelPort *, WIRE_FIRST_MLID);
    g_autoptr(GPtrArray) switches = g_ptr_array_new(), ends = g_ptr_array_new();

    g_autoptr(GHashTable) served_by_guid = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GHashTable) nodes_in_service = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GPtrArray) all_switches = g_ptr_array_new();
    Judge judge = {model,          manager,         {0}, by_node, switches, ends, all_switches,
                   served_by_guid, nodes_in_service};

    list_switches(&judge);
    find_service(&judge, manager);
    explore(&judge);
    for (unsigned i = 0; i < ends->len; i++)
        judge_end_port(&judge, g_ptr_array_index(ends, i), owners);
    judge_routes(&judge, owners);

    for (unsigned i = 0; i < model->nodes->len; i++) {
        g_free(by_node[i].turns);
        g_free(by_node[i].search);
    }
    judge.verdict.switches = switches->len;
    return judge.verdict;
}

static int flood(const ModelPort *in, unsigned mlid, bool *visited)
{
    const ModelNode *node = in->node;
    if (!node->is_switch)
        return 1;
    if (visited[node->index])
        return -1;
    visited[node->index] = true;
    int total = 0;
    for (const ModelPort *out = node->ports; out <= node->ports + node->n_ports; out++) {
        if (out == in || !model_multicasts_to(out, mlid) || model_state(out) != LINK_ACTIVE)
            continue;
        int reached = out->number ? flood(out->peer, mlid, visited) : 1;
        if (reached < 0)
            return reached;
        total += reached;
    }
    return total;
}

int model_multicast_reach(const ModelPort *sender, unsigned mlid)
{
    g_autofree bool *visited = g_new0(bool, sender->node->model->nodes->len);
    if (model_state(sender) != LINK_ACTIVE)
        return 0;
    return flood(sender->number ? sender->peer : sender, mlid, visited);
}
