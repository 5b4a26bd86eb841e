#include "plan/cabling_check.h"

enum { MOST_LANES = 12 };

typedef struct {
    const Plan *plan;
    const Snapshot *snap, *expected;
    GHashTable *expected_by_description; /* NULL for one that several nodes have */
    GPtrArray *findings;
} Check;

static void G_GNUC_PRINTF(3, 4) report(Check *check, const Port *port, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *where = snapshot_name_port(check->snap, port);
    g_ptr_array_add(check->findings, g_strconcat(where, " ", what, NULL));
}

static size_t commonest(const unsigned *counts, size_t n)
{
    size_t best = 0;
    for (size_t i = 0; i < n; i++)
        if (counts[i] && counts[i] >= counts[best])
            best = i;
    return best;
}

static void check_rates(Check *check, bool of_trunks)
{
    const Snapshot *snap = check->snap;
    unsigned by_speed[N_SPEEDS] = {0}, by_lanes[MOST_LANES + 1] = {0};
    for (const Port *port = snap->ports; port < snap->ports + snap->n_ports; port++) {
        if (port_carries(port) && port_is_trunk(snap, port) == of_trunks) {
            by_speed[port->rate.speed]++;
            by_lanes[port->rate.lanes]++;
        }
    }
    size_t speed = commonest(by_speed, N_SPEEDS), lanes = commonest(by_lanes, MOST_LANES + 1);
    for (PortId id = 0; id < snap->n_ports; id++) {
        const Port *port = &snap->ports[id];
        if (!port_waits(port) || port->peer < id || port_is_trunk(snap, port) != of_trunks ||
            (port->rate.speed >= speed && port->rate.lanes >= lanes))
            continue;
        g_autofree char *peer = snapshot_name_port(snap, port_peer(snap, port));
        report(check, port, "to %s is %s: %s, where such links usually run at %s", peer,
               port->rate.lanes < lanes ? "narrow" : "slow", link_rate_name(port->rate).text,
               link_rate_name((LinkRate){(uint8_t)lanes, (uint8_t)speed}).text);
    }
}

static unsigned count_links(const Snapshot *snap, const Node *node, bool trunks)
{
    unsigned count = 0;
    for_each_port (port, snap, node)
        count += port->peer != NO_ID && port_is_trunk(snap, port) == trunks;
    return count;
}

/* Each leaf votes once for each host, so that a spine's aggregation node does not make it a peer.
 */
static void check_uplinks(Check *check)
{
    const Snapshot *snap = check->snap;
    unsigned by_count[MAX_PORT_NUMBER + 1] = {0};
    for (const Node *node = snap->nodes; node < snap->nodes + snap->n_switches; node++)
        if (node_is_served(snap, node))
            by_count[count_links(snap, node, true)] += count_links(snap, node, false);
    size_t usual = commonest(by_count, G_N_ELEMENTS(by_count));
    for (const Node *node = snap->nodes; node < snap->nodes + snap->n_switches; node++)
        if (!node_is_served(snap, node) && count_links(snap, node, true) < usual)
            report(check, node_port(snap, node, 0),
                   "has fewer uplinks than its peers: %u, where a leaf usually has %zu",
                   count_links(snap, node, true), usual);
}

static void check_end_ports(Check *check)
{
    const Snapshot *snap = check->snap;
    g_autofree const Port **shown_by = g_new0(const Port *, LID_FIRST_MULTICAST);
    for (size_t i = 0; i < snap->n_end_ports; i++) {
        const Port *port = &snap->ports[snap->end_ports[i]];
        if (port->served)
            continue;
        if (port->runs_manager)
            report(check, port, "runs a stray subnet manager");
        if (port->lid == LID_NONE || port->lid >= LID_FIRST_MULTICAST)
            continue;
        const Port *other = plan_port(check->plan, port->lid) ? plan_port(check->plan, port->lid)
                                                              : shown_by[port->lid];
        g_autofree char *name = other ? snapshot_name_port(snap, other) : NULL;
        if (other)
            report(check, port, "shows the duplicate LID %u, as does %s; it will get another",
                   port->lid, name);
        shown_by[port->lid] = port;
    }
}

static const Node *as_expected(const Check *check, const Node *node)
{
    const Node *same = snapshot_find_node(check->expected, node->guid);
    return same ? same : g_hash_table_lookup(check->expected_by_description, node->description);
}

static void compare_port(Check *check, const Port *port, const Node *planned_node)
{
    const Snapshot *expected = check->expected;
    const Port *is = port_peer(check->snap, port);
    const Port *should = port->number <= planned_node->n_ports
                             ? port_peer(expected, node_port(expected, planned_node, port->number))
                             : NULL;
    if (is && should
            ? as_expected(check, port_node(check->snap, is)) == port_node(expected, should) &&
                  is->number == should->number
            : is == should)
        return;
    g_autofree char *found = is ? snapshot_name_port(check->snap, is) : g_strdup("nothing");
    g_autofree char *wanted = should ? snapshot_name_port(expected, should) : g_strdup("nothing");
    report(check, port, "is cabled to %s, but %s is expected", found, wanted);
}

/* An adapter's other ports may lead to other subnets, so only the linked ones count. */
static void compare_node(Check *check, const Node *node)
{
    bool waits = !node_is_served(check->snap, node);
    const Node *planned = as_expected(check, node);
    if (!planned && waits)
        report(check, node_port(check->snap, node, 0), "is not in the expected topology");
    for_each_port (port, check->snap, node) {
        if (planned && (port_waits(port) || (waits && node->type == NODE_SWITCH)))
            compare_port(check, port, planned);
    }
}

static void compare_with_expected(Check *check)
{
    const Snapshot *expected = check->expected;
    g_autoptr(GHashTable) by_description = g_hash_table_new(g_str_hash, g_str_equal);
    for (Node *node = expected->nodes; node < expected->nodes + expected->n_nodes; node++)
        g_hash_table_insert(by_description, (char *)node->description,
                            g_hash_table_contains(by_description, node->description) ? NULL : node);
    check->expected_by_description = by_description;
    for (size_t n = 0; n < check->snap->n_nodes; n++)
        compare_node(check, &check->snap->nodes[n]);
}

GPtrArray *cabling_check(const Plan *plan, const Snapshot *expected)
{
    Check check = {plan, plan->snap, expected, .findings = g_ptr_array_new_with_free_func(g_free)};
    check_rates(&check, true);
    check_rates(&check, false);
    check_uplinks(&check);
    check_end_ports(&check);
    if (expected)
        compare_with_expected(&check);
    return check.findings;
}
