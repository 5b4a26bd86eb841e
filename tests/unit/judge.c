#include "unit/judge.h"

#include <string.h>

const Port *judge_next(const Snapshot *snap, const OldTable *tables, NodeId s, Lid lid)
{
    uint8_t number = old_entry(&tables[s], lid);
    const Port *out =
        number <= snap->nodes[s].n_ports ? node_port(snap, &snap->nodes[s], number) : NULL;
    return out && port_carries(out) && port_is_trunk(snap, out) ? out : NULL;
}

typedef struct {
    enum { UNSEEN, ON_PATH, CLEARED } mark;
    size_t n_awaited;
    uint32_t *awaited;
} Lane;

static void add_wait(Lane *lane, uint32_t awaited)
{
    for (size_t i = 0; i < lane->n_awaited; i++)
        if (lane->awaited[i] == awaited)
            return;
    lane->awaited = g_renew(uint32_t, lane->awaited, lane->n_awaited + 1);
    lane->awaited[lane->n_awaited++] = awaited;
}

static bool is_on_cycle(Lane *lanes, Lane *lane)
{
    if (lane->mark != UNSEEN)
        return lane->mark == ON_PATH;
    lane->mark = ON_PATH;
    for (size_t i = 0; i < lane->n_awaited; i++)
        if (is_on_cycle(lanes, &lanes[lane->awaited[i]]))
            return true;
    lane->mark = CLEARED;
    return false;
}

static void add_route(const Plan *plan, const OldTable *tables, Lane *lanes, NodeId s, Lid lid)
{
    const Snapshot *snap = plan->snap;
    const Lanes *lane_plan = &plan->routing->lanes;
    unsigned sl = lanes_sl_between(lane_plan, s, plan->routing->exits[lid].at, 0);
    const Port *in = node_port(snap, &snap->nodes[s], 0), *out;
    Lane *before = NULL;
    for (size_t hops = 0;
         hops < snap->n_switches + 3U && (out = judge_next(snap, tables, in->node, lid)); hops++) {
        uint32_t id =
            (uint32_t)(out - snap->ports) * MAX_LANES + lanes_lane(lane_plan, snap, in, out, sl);
        if (before)
            add_wait(before, id);
        before = &lanes[id];
        in = port_peer(snap, out);
    }
}

bool judge_has_credit_loop(const Plan *plan, const OldTable *tables)
{
    size_t n_lanes = (size_t)plan->snap->n_ports * MAX_LANES;
    g_autofree Lane *lanes = g_new0(Lane, n_lanes);
    for (size_t lid = 1; lid < plan->routing->n_lids; lid++)
        for (NodeId s = 0; plan->routing->exits[lid].at != NO_SWITCH && s < plan->snap->n_switches;
             s++)
            add_route(plan, tables, lanes, s, (Lid)lid);
    bool has_loop = false;
    for (size_t i = 0; i < n_lanes && !has_loop; i++)
        has_loop = is_on_cycle(lanes, &lanes[i]);
    for (size_t i = 0; i < n_lanes; i++)
        g_free(lanes[i].awaited);
    return has_loop;
}

static bool arrives(const Snapshot *snap, const OldTable *tables, NodeId s, Lid lid,
                    const Port *exit)
{
    const Port *out;
    for (size_t hops = 0; hops < snap->n_switches && (out = judge_next(snap, tables, s, lid));
         hops++)
        s = port_peer(snap, out)->node;
    return s == exit->node && old_entry(&tables[s], lid) == exit->number;
}

bool judge_delivers_everything(const Plan *plan)
{
    const Snapshot *snap = plan->snap;
    g_autofree OldTable *tables = routing_as_old(plan->routing);
    for (Lid lid = 1; lid <= plan->addresses->top; lid++) {
        const Port *exit = plan_port(plan, lid) ? port_exit(snap, plan_port(plan, lid)) : NULL;
        for (NodeId s = 0; exit && s < snap->n_switches; s++)
            if (node_is_served(snap, &snap->nodes[s]) && !arrives(snap, tables, s, lid, exit))
                return false;
    }
    return true;
}

size_t judge_needless_moves(const Plan *old, const Plan *now)
{
    const Snapshot *snap = now->snap;
    const Routing *routing = now->routing;
    g_autofree OldTable *tables = routing_as_old(old->routing);
    size_t count = 0;
    for (size_t from = 0; from < routing->n_ordered_hosts; from++) {
        for (size_t to = 0; to < routing->n_ordered_hosts; to++) {
            Lid lid = routing->host_order[to];
            NodeId s = routing->exits[routing->host_order[from]].at;
            if (!arrives(snap, tables, s, lid, port_exit(snap, plan_port(now, lid))))
                continue;
            const Port *out;
            while ((out = judge_next(snap, tables, s, lid)) && out == plan_next_port(now, s, lid))
                s = port_peer(snap, out)->node;
            count += out != NULL;
        }
    }
    return count;
}

unsigned judge_worst_shift(const Plan *plan)
{
    const Snapshot *snap = plan->snap;
    const Routing *routing = plan->routing;
    g_autofree OldTable *tables = routing_as_old(routing);
    g_autofree unsigned *flows = g_new(unsigned, snap->n_ports);
    unsigned worst = 0;
    for (size_t shift = 1, n = routing->n_ordered_hosts; shift < n; shift++) {
        memset(flows, 0, snap->n_ports * sizeof *flows);
        for (size_t i = 0; i < n; i++) {
            NodeId s = routing->exits[routing->host_order[i]].at;
            Lid lid = routing->host_order[(i + shift) % n];
            for (const Port *out; (out = judge_next(snap, tables, s, lid));
                 s = port_peer(snap, out)->node) {
                flows[out - snap->ports]++;
                worst = MAX(worst, flows[out - snap->ports]);
            }
        }
    }
    return worst;
}
