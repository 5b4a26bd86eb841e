#include "report/outage.h"

#include "base/error.h"
#include "fabric/lookup.h"

/* A node has failed if its port 0 has. */
static bool mark_failure(const Snapshot *snap, const char *failure, bool *has_failed,
                         GError **error)
{
    g_autofree char *name = g_strdup(failure);
    unsigned number = lookup_cut_port(snap, name);
    const Node *node = snapshot_lookup(snap, name, error);
    if (!node)
        return false;
    if (number > node->n_ports || (number && node_port(snap, node, number)->peer == NO_ID))
        return error_set(error, ERR_NOT_FOUND, "\"%s\" has no cable in port %u", name, number);
    for (PortId id = node->port_0; id <= node->port_0 + node->n_ports; id++)
        has_failed[id] |= !number || id == node->port_0 + number;
    return true;
}

static bool still_works(const Snapshot *snap, const bool *has_failed, const Port *port)
{
    return port->peer != NO_ID && !has_failed[port - snap->ports] && !has_failed[port->peer];
}

/* NO_ID if the switches are all in one piece. */
static PortId choose_managers_port(const Snapshot *snap, const bool *has_failed)
{
    g_autofree NodeId *queue = g_new(NodeId, snap->n_switches + 1);
    g_autofree bool *is_seen = g_new0(bool, snap->n_switches + 1);
    size_t head = 0, tail = 0, n_pieces = 0, most_cables = 0;
    PortId best = NO_ID;
    for (NodeId start = 0; start < snap->n_switches; start++) {
        if (is_seen[start] || has_failed[snap->nodes[start].port_0])
            continue;
        size_t n_cables = 1;
        for (is_seen[queue[tail++] = start] = true; head < tail; head++) {
            for_each_port (port, snap, &snap->nodes[queue[head]]) {
                if (!still_works(snap, has_failed, port))
                    continue;
                n_cables++;
                if (port_is_trunk(snap, port) && !is_seen[port_peer(snap, port)->node])
                    is_seen[queue[tail++] = port_peer(snap, port)->node] = true;
            }
        }
        n_pieces++;
        best = n_cables > most_cables ? snap->nodes[start].port_0 : best;
        most_cables = MAX(most_cables, n_cables);
    }
    return n_pieces > 1 ? best : NO_ID;
}

static Snapshot *copy_survivors(const Snapshot *snap, const NodeNames *names,
                                const bool *has_failed)
{
    SnapshotDraft *draft = snapshot_draft_new(snap->n_nodes, snap->n_ports);
    g_autofree PortId *new_id = g_new0(PortId, snap->n_ports);
    for (const Node *old = snap->nodes; old < snap->nodes + snap->n_nodes; old++) {
        Node node = *old;
        node.description = node_names_find(names, node.guid, node.description);
        PortId first = has_failed[old->port_0] ? NO_ID : snapshot_draft_add(draft, &node);
        for (PortId number = 0; number <= node.n_ports; number++)
            new_id[old->port_0 + number] = first == NO_ID ? NO_ID : first + number;
    }
    for (PortId id = 0; id < snap->n_ports; id++) {
        if (new_id[id] == NO_ID)
            continue;
        Port *port = snapshot_draft_port(draft, new_id[id]);
        *port = snap->ports[id];
        port->peer = still_works(snap, has_failed, &snap->ports[id]) ? new_id[port->peer] : NO_ID;
    }
    PortId own_port = choose_managers_port(snap, has_failed);
    return snapshot_seal(draft, own_port == NO_ID ? NO_ID : new_id[own_port]);
}

Snapshot *outage_apply(const Snapshot *snap, const NodeNames *names, char **failures,
                       GError **error)
{
    g_autofree bool *has_failed = g_new0(bool, snap->n_ports);
    for (; failures && *failures; failures++)
        if (!mark_failure(snap, *failures, has_failed, error))
            return NULL;
    return copy_survivors(snap, names, has_failed);
}
