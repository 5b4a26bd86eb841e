#include "plan/multicast_tree.h"

#include <string.h>

typedef struct {
    bool on_tree, has_member;
    unsigned n_children;
    const Port *to_a_child;
} Branch;

static void toggle(PortMask *ports, const Port *port)
{
    ports[port->node].masks[port->number / MFT_PORTS_PER_MASK] ^=
        (uint16_t)(1U << port->number % MFT_PORTS_PER_MASK);
}

/* Returns the root if the climb got that far, or NO_ID if it met the tree sooner. */
static NodeId graft(const Plan *plan, Branch *branches, NodeId s, PortMask *ports)
{
    const Snapshot *snap = plan->snap;
    while (!branches[s].on_tree) {
        branches[s].on_tree = true;
        if (!plan->routing->tree_port[s])
            return s;
        const Port *up = node_port(snap, &snap->nodes[s], plan->routing->tree_port[s]);
        const Port *down = port_peer(snap, up);
        toggle(ports, up);
        toggle(ports, down);
        s = down->node;
        branches[s].n_children++;
        branches[s].to_a_child = down;
    }
    return NO_ID;
}

void multicast_tree(const Plan *plan, const TreeMember *members, size_t n_members, PortMask *ports)
{
    const Snapshot *snap = plan->snap;
    g_autofree Branch *branches = g_new0(Branch, snap->n_switches + 1);
    memset(ports, 0, snap->n_switches * sizeof *ports);

    NodeId top = NO_ID;
    for (const TreeMember *member = members; member < members + n_members; member++) {
        const Port *port = snapshot_find_port(snap, member->port);
        const Port *exit = port && port->served ? port_exit(snap, port) : NULL;
        if (!exit)
            continue;
        if (member->receives)
            toggle(ports, exit);
        branches[exit->node].has_member = true;
        NodeId root = graft(plan, branches, exit->node, ports);
        top = MIN(top, root);
    }
    while (top != NO_ID && !branches[top].has_member && branches[top].n_children == 1) {
        const Port *down = branches[top].to_a_child;
        toggle(ports, down);
        toggle(ports, port_peer(snap, down));
        top = port_peer(snap, down)->node;
    }
}
