/* What one sweep saw. Never changes once sealed, so any thread may read it without a lock. */
#pragma once

#include <glib.h>

#include "wire/rate.h"
#include "wire/smp.h"

enum { MAX_SWITCHES = 16000, MAX_NODES = 100000 };

typedef uint32_t NodeId;
typedef uint32_t PortId;
#define NO_ID UINT32_MAX

/* What a link may carry; both of its ends say the same. */
typedef enum {
    LINK_IN_USE,
    LINK_RESTING, /* it came up lately, so routes keep off it if they can */
    LINK_DRAINED, /* an administrator asked that routes keep off it */
    LINK_HELD,    /* it stays in Init */
} LinkUse;

typedef struct {
    Guid guid; /* of an end port: a switch's port 0, or any port of another node; else GUID_NONE */
    NodeId node;
    PortId peer; /* NO_ID without a link */
    Lid lid;     /* as found */
    uint8_t lmc; /* as a topology file shows it */
    LinkRate rate;
    LinkRate supported_rate, enabled_rate; /* of this end; zero where unknown */
    uint8_t number;
    uint8_t state;
    uint8_t use;
    uint8_t mtu;               /* the largest that it carries, as a code */
    uint8_t n_vls;             /* data VLs that its link has, or will when Active; 0 if unknown */
    uint8_t highest_rate_code; /* that an end port understands */
    uint8_t guid_capacity;     /* of an end port: its own GUID and its aliases */
    bool live;                 /* traffic may be using its LID */
    bool takes_lmc;            /* though it is a switch's port 0 */
    bool runs_manager;
    bool served; /* the manager's own port reaches it over links that are not held */
} Port;

typedef struct {
    Guid guid;
    PortId port_0; /* its ports follow by number; only a switch has a real port 0 */
    uint8_t type;
    uint8_t n_ports;
    uint16_t lft_capacity;
    uint16_t mft_capacity;
    const char *description; /* printable; the node-name map's name, if it has one */
    Guid system_guid;        /* this and the rest are 0 where unknown */
    uint32_t vendor_id, revision;
    uint16_t device_id;
} Node;

typedef struct {
    Node *nodes; /* switches first, and each kind in GUID order, whatever order they came in */
    Port *ports;
    uint32_t n_nodes, n_switches, n_ports;
    PortId own_port;   /* the manager's; NO_ID for a fabric read from a file, which is all served */
    PortId *end_ports; /* in GUID order */
    uint32_t n_end_ports;
    GStringChunk *descriptions;
} Snapshot;

typedef struct SnapshotDraft SnapshotDraft;
SnapshotDraft *snapshot_draft_new(size_t expected_nodes, size_t expected_ports);
void snapshot_draft_free(SnapshotDraft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SnapshotDraft, snapshot_draft_free)

/* Copies node and its description, and returns the draft's id for its port 0. */
PortId snapshot_draft_add(SnapshotDraft *draft, const Node *node);
/* For the caller to fill in; valid until the next node is added. Ids count up from 0. Peers are ids
 * of the draft. */
Port *snapshot_draft_port(SnapshotDraft *draft, PortId id);

/* Consumes draft. own_port is one of its ids, or NO_ID. The caller owns the result. */
Snapshot *snapshot_seal(SnapshotDraft *draft, PortId own_port);
Snapshot *snapshot_ref(Snapshot *snap);
void snapshot_unref(Snapshot *snap);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_unref)

/* Results are borrowed: valid while the caller holds snap. NULL if there is none. */
const Port *snapshot_find_port(const Snapshot *snap, Guid port_guid);
const Node *snapshot_find_node(const Snapshot *snap, Guid node_guid);
const Port *snapshot_find_numbered(const Snapshot *snap, Guid node_guid, unsigned number);

static inline const Port *node_port(const Snapshot *snap, const Node *node, unsigned number)
{
    return &snap->ports[node->port_0 + number];
}

static inline const Node *port_node(const Snapshot *snap, const Port *port)
{
    return &snap->nodes[port->node];
}

static inline const Port *port_peer(const Snapshot *snap, const Port *port)
{
    return port->peer == NO_ID ? NULL : &snap->ports[port->peer];
}

static inline bool port_on_switch(const Snapshot *snap, const Port *port)
{
    return port->node < snap->n_switches;
}

/* The port whose GUID and LIDs hold for this one. */
static inline const Port *port_addressed(const Snapshot *snap, const Port *port)
{
    return port_on_switch(snap, port) ? port - port->number : port;
}

/* Whether the port has a link that is, or is about to be, Active. */
static inline bool port_carries(const Port *port)
{
    return port->peer != NO_ID && port->served && port->use != LINK_HELD;
}

/* Whether the port has a link between two switches. */
static inline bool port_is_trunk(const Snapshot *snap, const Port *port)
{
    return port->peer != NO_ID && port_on_switch(snap, port) &&
           port_on_switch(snap, port_peer(snap, port)) && port_peer(snap, port)->node != port->node;
}

bool node_is_served(const Snapshot *snap, const Node *node);

/* Visits the ports from 1 up. */
#define for_each_port(port, snap, node)                                                            \
    for (const Port *(port) = node_port(snap, node, 0) + 1,                                        \
                    *port##_end = (port) + (node)->n_ports;                                        \
         (port) < port##_end; (port)++)

/* "leaf3" (0x0002c90300a1b2c3) port 7, or without the port if that is 0. The caller frees the
 * result. */
char *name_port(const char *description, Guid node_guid, unsigned number);
char *snapshot_name_port(const Snapshot *snap, const Port *port);
