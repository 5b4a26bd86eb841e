#include "fabric/snapshot.h"

#include <stdlib.h>

struct SnapshotDraft {
    GArray *nodes, *ports;
    GStringChunk *descriptions;
};

SnapshotDraft *snapshot_draft_new(size_t expected_nodes, size_t expected_ports)
{
    SnapshotDraft *draft = g_new(SnapshotDraft, 1);
    draft->nodes = g_array_sized_new(FALSE, FALSE, sizeof(Node), (guint)expected_nodes);
    draft->ports = g_array_sized_new(FALSE, FALSE, sizeof(Port), (guint)expected_ports);
    draft->descriptions = g_string_chunk_new(4096);
    return draft;
}

void snapshot_draft_free(SnapshotDraft *draft)
{
    g_clear_pointer(&draft->nodes, g_array_unref);
    g_clear_pointer(&draft->ports, g_array_unref);
    g_clear_pointer(&draft->descriptions, g_string_chunk_free);
    g_free(draft);
}

PortId snapshot_draft_add(SnapshotDraft *draft, const Node *node)
{
    Node copy = *node;
    copy.port_0 = draft->ports->len;
    copy.description = g_string_chunk_insert(draft->descriptions, node->description);
    g_array_set_size(draft->ports, copy.port_0 + node->n_ports + 1);
    for (unsigned number = 0; number <= node->n_ports; number++)
        *snapshot_draft_port(draft, copy.port_0 + number) =
            (Port){.node = draft->nodes->len, .peer = NO_ID, .number = (uint8_t)number};
    g_array_append_val(draft->nodes, copy);
    return copy.port_0;
}

Port *snapshot_draft_port(SnapshotDraft *draft, PortId id)
{
    return &g_array_index(draft->ports, Port, id);
}

static int compare_guids(Guid a, Guid b)
{
    return (a > b) - (a < b);
}

static int compare_nodes(const void *a, const void *b)
{
    const Node *x = a, *y = b;
    int switches_first = (y->type == NODE_SWITCH) - (x->type == NODE_SWITCH);
    return switches_first ? switches_first : compare_guids(x->guid, y->guid);
}

/* Puts the ports in the order of the sorted nodes. */
static void renumber_ports(Snapshot *snap, const Port *drafted)
{
    g_autofree PortId *new_id = g_new(PortId, snap->n_ports);
    PortId next = 0;
    for (NodeId n = 0; n < snap->n_nodes; n++) {
        Node *node = &snap->nodes[n];
        PortId first = node->port_0;
        node->port_0 = next;
        for (PortId old = first; old <= first + node->n_ports; old++) {
            snap->ports[next] = drafted[old];
            snap->ports[next].node = n;
            new_id[old] = next++;
        }
        snap->n_switches += node->type == NODE_SWITCH;
    }
    for (Port *port = snap->ports; port < snap->ports + next; port++)
        if (port->peer != NO_ID)
            port->peer = new_id[port->peer];
    if (snap->own_port != NO_ID)
        snap->own_port = new_id[snap->own_port];
}

/* Returns whether the port's switch has only now been reached. */
static bool serve(Snapshot *snap, Port *port)
{
    if (port->served)
        return false;
    port->served = true;
    if (!port_on_switch(snap, port))
        return false;
    const Node *node = port_node(snap, port);
    for (unsigned number = 0; number <= node->n_ports; number++)
        snap->ports[node->port_0 + number].served = true;
    return true;
}

static void mark_served(Snapshot *snap)
{
    for (PortId id = 0; id < snap->n_ports; id++)
        snap->ports[id].served = snap->own_port == NO_ID;
    if (snap->own_port == NO_ID)
        return;

    g_autofree NodeId *queue = g_new(NodeId, snap->n_switches + 1);
    size_t n_queued = 0;
    serve(snap, &snap->ports[snap->own_port]);
    queue[n_queued++] = snap->ports[snap->own_port].node;
    for (size_t i = 0; i < n_queued; i++) {
        for_each_port (port, snap, &snap->nodes[queue[i]]) {
            if (port_carries(port) && serve(snap, &snap->ports[port->peer]))
                queue[n_queued++] = snap->ports[port->peer].node;
        }
    }
}

static int compare_end_ports(const void *a, const void *b, void *ports)
{
    const Port *all = ports;
    return compare_guids(all[*(const PortId *)a].guid, all[*(const PortId *)b].guid);
}

static void index_end_ports(Snapshot *snap)
{
    snap->end_ports = g_new(PortId, snap->n_ports + 1);
    for (PortId id = 0; id < snap->n_ports; id++)
        if (snap->ports[id].guid != GUID_NONE)
            snap->end_ports[snap->n_end_ports++] = id;
    qsort_r(snap->end_ports, snap->n_end_ports, sizeof(PortId), compare_end_ports, snap->ports);
}

Snapshot *snapshot_seal(SnapshotDraft *draft, PortId own_port)
{
    Snapshot *snap = g_atomic_rc_box_new0(Snapshot);
    g_array_sort(draft->nodes, compare_nodes);
    snap->n_nodes = draft->nodes->len;
    snap->nodes = (Node *)g_array_free(g_steal_pointer(&draft->nodes), FALSE);
    snap->descriptions = g_steal_pointer(&draft->descriptions);
    snap->n_ports = draft->ports->len;
    snap->ports = g_new0(Port, snap->n_ports + 1);
    snap->own_port = own_port;
    renumber_ports(snap, (const Port *)draft->ports->data);
    snapshot_draft_free(draft);
    mark_served(snap);
    index_end_ports(snap);
    return snap;
}

Snapshot *snapshot_ref(Snapshot *snap)
{
    return g_atomic_rc_box_acquire(snap);
}

static void snapshot_clear(void *data)
{
    Snapshot *snap = data;
    g_free(snap->nodes);
    g_free(snap->ports);
    g_free(snap->end_ports);
    g_string_chunk_free(snap->descriptions);
}

void snapshot_unref(Snapshot *snap)
{
    g_atomic_rc_box_release_full(snap, snapshot_clear);
}

const Port *snapshot_find_port(const Snapshot *snap, Guid port_guid)
{
    for (size_t low = 0, high = snap->n_end_ports; low < high;) {
        size_t middle = (low + high) / 2;
        const Port *port = &snap->ports[snap->end_ports[middle]];
        if (port->guid == port_guid)
            return port;
        if (port->guid < port_guid)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

const Node *snapshot_find_node(const Snapshot *snap, Guid node_guid)
{
    if (!snap->n_nodes)
        return NULL;
    const Node as_switch = {.guid = node_guid, .type = NODE_SWITCH}, as_other = {.guid = node_guid};
    const Node *node = bsearch(&as_switch, snap->nodes, snap->n_nodes, sizeof *node, compare_nodes);
    return node ? node
                : bsearch(&as_other, snap->nodes, snap->n_nodes, sizeof *node, compare_nodes);
}

const Port *snapshot_find_numbered(const Snapshot *snap, Guid node_guid, unsigned number)
{
    const Node *node = snapshot_find_node(snap, node_guid);
    return node && number <= node->n_ports ? node_port(snap, node, number) : NULL;
}

bool node_is_served(const Snapshot *snap, const Node *node)
{
    for_each_port (port, snap, node) {
        if (port->served)
            return true;
    }
    return false;
}

char *name_port(const char *description, Guid node_guid, unsigned number)
{
    if (number == 0)
        return g_strdup_printf("\"%s\" (" GUID_FMT ")", description, node_guid);
    return g_strdup_printf("\"%s\" (" GUID_FMT ") port %u", description, node_guid, number);
}

char *snapshot_name_port(const Snapshot *snap, const Port *port)
{
    const Node *node = port_node(snap, port);
    return name_port(node->description, node->guid, port->number);
}
