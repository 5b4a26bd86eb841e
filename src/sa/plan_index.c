#include "sa/plan_index.h"

/* A switch's port, in an eighth of a Port's room, so that a large fabric's stay in the cache. */
typedef struct {
    Switch next;
    uint8_t mtu; /* 0 unless it is a trunk that carries */
    uint8_t rate_code;
} Hop;

struct PlanIndex {
    Plan *plan;
    GHashTable *end_ports; /* of Port, which begins with its GUID */
    Hop *hops;             /* by switch, then by port number */
    size_t hops_a_switch;
    Capacity widest, narrowest; /* of any trunk */
    bool *may_be_narrow;        /* by LID: whether some route to it crosses a lesser trunk */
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
    g_free(index->may_be_narrow);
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

static void narrow(Capacity *capacity, uint8_t mtu, uint32_t mbps)
{
    capacity->mtu = MIN(capacity->mtu, mtu);
    capacity->mbps = MIN(capacity->mbps, mbps);
}

static Hop *hops_of(const PlanIndex *index, size_t s)
{
    return index->hops + s * index->hops_a_switch;
}

static void gather_hops(PlanIndex *index)
{
    const Snapshot *snap = index->plan->snap;
    for (size_t s = 0; s < snap->n_switches; s++)
        index->hops_a_switch = MAX(index->hops_a_switch, snap->nodes[s].n_ports + 1U);
    index->hops = g_new0(Hop, snap->n_switches * index->hops_a_switch + 1);
    index->narrowest = (Capacity){MTU_CODE_4096, UINT32_MAX};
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
            hops_of(index, s)[port->number] =
                (Hop){(Switch)port_peer(snap, port)->node, port->mtu, rate_code};
            narrow(&index->narrowest, port->mtu, mbps);
            index->widest =
                (Capacity){MAX(index->widest.mtu, port->mtu), MAX(index->widest.mbps, mbps)};
        }
    }
}

/* Mostly all trunks are alike but for a few that have trained low, which few routes cross. */
static void find_narrow_routes(PlanIndex *index)
{
    enum { MOST_TRUNKS_WORTH_TRACING = 64 };
    const Routing *routing = index->plan->routing;
    index->may_be_narrow = g_new0(bool, routing->n_lids);
    size_t n_traced = 0;
    for (size_t at = 0; at < routing->n_switches * index->hops_a_switch; at++) {
        Hop hop = index->hops[at];
        if (!hop.mtu ||
            (hop.mtu == index->widest.mtu && rate_code_mbps(hop.rate_code) == index->widest.mbps))
            continue;
        if (n_traced++ == MOST_TRUNKS_WORTH_TRACING) {
            memset(index->may_be_narrow, true, routing->n_lids);
            return;
        }
        const uint8_t *row = routing_row(routing, at / index->hops_a_switch);
        size_t port = at % index->hops_a_switch;
        for (size_t lid = 0; lid < routing->n_lids; lid++)
            index->may_be_narrow[lid] |= row[lid] == port;
    }
}

/* Returns the switch to which s sends a packet for lid. */
static Switch step(const PlanIndex *index, Switch s, Lid lid, Capacity *capacity)
{
    Hop hop = hops_of(index, s)[routing_row(index->plan->routing, s)[lid]];
    narrow(capacity, hop.mtu, rate_code_mbps(hop.rate_code));
    return hop.next;
}

Capacity plan_index_capacity(PlanIndex *index, Lid a, Lid b)
{
    const Plan *plan = index->plan;
    const Port *ends[] = {&plan->snap->ports[plan->addresses->port_of_lid[a]],
                          &plan->snap->ports[plan->addresses->port_of_lid[b]]};
    Capacity capacity = {MTU_CODE_4096, UINT32_MAX};
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
        narrow(&capacity, ends[i]->mtu,
               ends[i]->number ? link_rate_mbps(ends[i]->rate) : UINT32_MAX);
    if (!plan->snap->n_switches)
        return capacity;
    const Switch a_at = plan->routing->exits[a].at, b_at = plan->routing->exits[b].at;
    if (a_at == b_at)
        return capacity;
    if (!index->hops) {
        gather_hops(index);
        find_narrow_routes(index);
    }
    narrow(&capacity, index->widest.mtu, index->widest.mbps);
    if (capacity.mtu <= index->narrowest.mtu && capacity.mbps <= index->narrowest.mbps)
        return capacity;

    /* The verifier has shown that both walks arrive. Each step misses the cache, so they go side by
     * side. */
    Switch there = index->may_be_narrow[b] ? a_at : b_at;
    Switch back = index->may_be_narrow[a] ? b_at : a_at;
    while (there != b_at || back != a_at) {
        there = there == b_at ? there : step(index, there, b, &capacity);
        back = back == a_at ? back : step(index, back, a, &capacity);
    }
    return capacity;
}
