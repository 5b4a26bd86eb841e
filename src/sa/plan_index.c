#include "sa/plan_index.h"

/* A switch's port, in an eighth of a Port's room, so that a large fabric's stay in the cache. */
typedef struct {
    Switch next; /* NO_SWITCH unless it is a trunk that carries */
    uint8_t mtu;
    uint8_t rate_code;
} Hop;

struct PlanIndex {
    Plan *plan;
    GHashTable *end_ports; /* of Port, which begins with its GUID */
    Hop *hops;             /* by switch, then by port number */
    size_t hops_a_switch;
};

PlanIndex *plan_index_new(Plan *plan)
{
    PlanIndex *index = g_rc_box_new0(PlanIndex);
    index->plan = plan_ref(plan);
    return index;
}

PlanIndex *plan_index_ref(PlanIndex *index)
{
    return g_rc_box_acquire(index);
}

static void plan_index_clear(void *data)
{
    PlanIndex *index = data;
    g_clear_pointer(&index->end_ports, g_hash_table_unref);
    g_free(index->hops);
    plan_unref(index->plan);
}

void plan_index_unref(PlanIndex *index)
{
    g_rc_box_release_full(index, plan_index_clear);
}

const Port *plan_index_find_port(PlanIndex *index, Guid guid)
{
    G_STATIC_ASSERT(offsetof(Port, guid) == 0);
    if (!index->end_ports) {
        const Snapshot *snap = index->plan->snap;
        index->end_ports = g_hash_table_new(g_int64_hash, g_int64_equal);
        for (size_t i = 0; i < snap->n_end_ports; i++)
            g_hash_table_add(index->end_ports, &snap->ports[snap->end_ports[i]]);
    }
    return g_hash_table_lookup(index->end_ports, &guid);
}

static void gather_hops(PlanIndex *index)
{
    const Snapshot *snap = index->plan->snap;
    for (size_t s = 0; s < snap->n_switches; s++)
        index->hops_a_switch = MAX(index->hops_a_switch, snap->nodes[s].n_ports + 1U);
    index->hops = g_new(Hop, snap->n_switches * index->hops_a_switch + 1);
    memset(index->hops, 0xFF, snap->n_switches * index->hops_a_switch * sizeof(Hop));
    uint32_t mbps = 0;
    uint8_t rate_code = 0;
    for (size_t s = 0; s < snap->n_switches; s++) {
        for_each_port (port, snap, &snap->nodes[s]) {
            if (!port_carries(port) || !port_is_trunk(snap, port))
                continue;
            if (link_rate_mbps(port->rate) != mbps) {
                mbps = link_rate_mbps(port->rate);
                rate_code = rate_code_within(mbps, RATE_CODE_HIGHEST);
            }
            index->hops[s * index->hops_a_switch + port->number] =
                (Hop){(Switch)port_peer(snap, port)->node, port->mtu, rate_code};
        }
    }
}

static void narrow(Capacity *capacity, uint8_t mtu, uint32_t mbps)
{
    capacity->mtu = MIN(capacity->mtu, mtu);
    capacity->mbps = MIN(capacity->mbps, mbps);
}

/* Takes a packet for lid from the switch *at to the next. Returns false if it is lost. */
static bool step(const PlanIndex *index, Switch *at, Lid lid, Capacity *capacity)
{
    uint8_t out = routing_row(index->plan->routing, *at)[lid];
    if (out >= index->hops_a_switch)
        return false;
    Hop hop = index->hops[*at * index->hops_a_switch + out];
    narrow(capacity, hop.mtu, rate_code_mbps(hop.rate_code));
    *at = hop.next;
    return hop.next != NO_SWITCH;
}

bool plan_index_capacity(PlanIndex *index, Lid a, Lid b, Capacity *capacity)
{
    const Plan *plan = index->plan;
    const Port *ends[] = {plan_port(plan, a), plan_port(plan, b)};
    *capacity = (Capacity){MTU_CODE_4096, UINT32_MAX};
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
        narrow(capacity, ends[i]->mtu,
               ends[i]->number ? link_rate_mbps(ends[i]->rate) : UINT32_MAX);
    if (ends[0] == ends[1] || !plan->snap->n_switches)
        return true;
    const Switch a_at = plan->routing->exits[a].at, b_at = plan->routing->exits[b].at;
    if (a_at == NO_SWITCH || b_at == NO_SWITCH)
        return ends[0]->peer != NO_ID && port_peer(plan->snap, ends[0]) == ends[1];
    if (!index->hops)
        gather_hops(index);

    /* Each step misses the cache, so the two ways are walked side by side. The verifier has shown
     * that neither goes round in a circle. */
    for (Switch there = a_at, back = b_at; there != b_at || back != a_at;)
        if ((there != b_at && !step(index, &there, b, capacity)) ||
            (back != a_at && !step(index, &back, a, capacity)))
            return false;
    return true;
}
