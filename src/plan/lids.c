#include "plan/lids.h"

typedef struct {
    const Snapshot *snap;
    const LidMap *map;
    Addresses *addresses;
    bool may_take_reserved;
    uint32_t next[2]; /* where to look for a free LID, for a host and for a switch */
} Assigner;

typedef void Rule(Assigner *assigner, PortId id, const Port *port);

static bool is_reserved(const Assigner *assigner, PortId id, uint32_t first)
{
    uint32_t count = 1U << port_lmc(assigner->addresses, assigner->snap, id);
    for (uint32_t lid = first; lid < first + count && !assigner->may_take_reserved; lid++) {
        Guid holder = lid_map_holder(assigner->map, (Lid)lid);
        if (holder != GUID_NONE && holder != assigner->snap->ports[id].guid)
            return true;
    }
    return false;
}

static void keep_any_shown_lid(Assigner *assigner, PortId id, const Port *port)
{
    addresses_try(assigner->addresses, assigner->snap, id, port->lid);
}

static void keep_live_lid(Assigner *assigner, PortId id, const Port *port)
{
    if (port->live)
        keep_any_shown_lid(assigner, id, port);
}

/* When two subnets merge and share a LID, the port that we knew keeps it. */
static void keep_known_live_lid(Assigner *assigner, PortId id, const Port *port)
{
    if (lid_map_holder(assigner->map, port->lid) == port->guid)
        keep_live_lid(assigner, id, port);
}

static void take_saved_lid(Assigner *assigner, PortId id, const Port *port)
{
    addresses_try(assigner->addresses, assigner->snap, id, lid_map_find(assigner->map, port->guid));
}

static void keep_shown_lid(Assigner *assigner, PortId id, const Port *port)
{
    if (!is_reserved(assigner, id, port->lid))
        keep_any_shown_lid(assigner, id, port);
}

static void take_new_lid(Assigner *assigner, PortId id, const Port *port)
{
    uint32_t *next = &assigner->next[port_on_switch(assigner->snap, port) && !port->takes_lmc];
    uint32_t step = 1U << port_lmc(assigner->addresses, assigner->snap, id);
    for (; *next < assigner->addresses->limit; *next += step)
        if (!is_reserved(assigner, id, *next) &&
            addresses_try(assigner->addresses, assigner->snap, id, *next))
            return;
}

/* The fabric has then been numbered since the map was made. */
static bool is_stale(const LidMap *map, const Snapshot *snap, const Addresses *kept)
{
    for (size_t i = 0; i < snap->n_end_ports; i++) {
        Lid live = kept->lid_of_port[snap->end_ports[i]];
        Lid saved = live ? lid_map_find(map, snap->ports[snap->end_ports[i]].guid) : LID_NONE;
        if (saved && saved != live)
            return true;
    }
    return false;
}

/* The manager's port first, then each switch's hosts together, then the switches. */
static GArray *list_end_ports(const Snapshot *snap)
{
    GArray *list = g_array_sized_new(FALSE, FALSE, sizeof(PortId), snap->n_end_ports + 1);
    if (snap->own_port != NO_ID)
        g_array_append_val(list, snap->own_port);
    for (const Port *port = snap->ports; port < snap->ports + snap->n_ports; port++)
        if (port_carries(port) && !port_on_switch(snap, port_peer(snap, port)))
            g_array_append_val(list, port->peer);
    for (const Node *node = snap->nodes; node < snap->nodes + snap->n_switches; node++)
        if (node_port(snap, node, 0)->served)
            g_array_append_val(list, node->port_0);
    return list;
}

/* Leaves on the list the ports that still have no LID. */
static void apply(Assigner *assigner, GArray *waiting, Rule *rule)
{
    guint n_left = 0;
    for (size_t i = 0; i < waiting->len; i++) {
        PortId id = g_array_index(waiting, PortId, i);
        if (assigner->addresses->lid_of_port[id] == LID_NONE)
            rule(assigner, id, &assigner->snap->ports[id]);
        if (assigner->addresses->lid_of_port[id] == LID_NONE)
            g_array_index(waiting, PortId, n_left++) = id;
    }
    g_array_set_size(waiting, n_left);
}

Addresses *lids_assign(const Snapshot *snap, const LidMap *map, uint8_t lmc, bool trust_fabric)
{
    Assigner assigner = {.snap = snap, .map = map, .addresses = addresses_new(snap, lmc)};
    g_autoptr(GArray) waiting = list_end_ports(snap);
    if (trust_fabric) {
        apply(&assigner, waiting, keep_known_live_lid);
        apply(&assigner, waiting, keep_live_lid);
        if (waiting->len && is_stale(map, snap, assigner.addresses))
            apply(&assigner, waiting, keep_any_shown_lid);
    }
    apply(&assigner, waiting, take_saved_lid);
    if (trust_fabric)
        apply(&assigner, waiting, keep_shown_lid);
    apply(&assigner, waiting, take_new_lid);

    assigner = (Assigner){snap, map, assigner.addresses, .may_take_reserved = true};
    apply(&assigner, waiting, take_new_lid);
    assigner.addresses->n_left_without = waiting->len;
    return assigner.addresses;
}

bool lids_record(LidMap *map, const Snapshot *snap, const Addresses *addresses)
{
    bool changed = false;
    for (size_t i = 0; i < snap->n_end_ports; i++) {
        PortId id = snap->end_ports[i];
        if (addresses->lid_of_port[id] != LID_NONE)
            changed |= lid_map_set(map, snap->ports[id].guid, addresses->lid_of_port[id],
                                   1U << port_lmc(addresses, snap, id));
    }
    return changed;
}

bool lids_record_live(LidMap *map, const Snapshot *snap, uint8_t lmc)
{
    g_autoptr(Addresses) addresses = addresses_new(snap, lmc);
    g_autoptr(GArray) waiting = list_end_ports(snap);
    apply(&(Assigner){.snap = snap, .map = map, .addresses = addresses}, waiting, keep_live_lid);
    return lids_record(map, snap, addresses);
}
