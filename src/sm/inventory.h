/* What the manager believes about each device, from its last answers. The event loop owns it. */
#pragma once

#include "fabric/snapshot.h"
#include "transport/requests.h"

typedef struct Device Device;
typedef struct DevicePort DevicePort;
typedef struct KeyTable KeyTable;

struct DevicePort {
    uint8_t info[SMP_DATA_SIZE]; /* PortInfo, less its M_Key */
    Device *device;
    DevicePort *peer;
    Device *peer_device; /* this and peer_number spare the walks over all ports a cache miss each */
    DevicePort *claim;   /* what a probe found behind it, until that end confirms it */
    Guid guid;           /* of an end port */
    Guid expected;  /* the switch that last claimed it, and so the likely target of its probe */
    uint64_t m_key; /* of an end port, as far as is known */
    KeyTable *keys; /* its P_Key table; NULL if not known */
    uint32_t lanes_digest; /* of the lane tables that it was given; 0 for none */
    uint32_t challenged_in;
    uint32_t last_error_trap; /* in seconds */
    uint8_t number, peer_number, n_error_traps;
    bool is_read : 1;
    bool needs_probe : 1;
    bool just_linked : 1; /* by the probe that found its device, so it needs none of its own */
    bool needs_sm_query : 1;
    bool is_configured : 1;
    bool just_activated : 1; /* since its switch was last asked for changes */
    bool has_reregistered : 1;
};

/* What a switch's unicast table holds. */
typedef struct {
    uint8_t *entries;
    uint32_t length;
    uint32_t next_block; /* to read or write */
    /* Blocks not yet read, or sent and not acknowledged. */
    uint64_t doubtful[LID_FIRST_MULTICAST / LFT_BLOCK_SIZE / 64];
} InstalledTable;

struct Device {
    Guid guid;
    uint8_t type, n_ports;
    uint16_t pkey_capacity;
    char *description; /* printable */
    uint8_t node_info[NODE_INFO_SIZE], raw_description[SMP_DATA_SIZE];
    Lane lane;
    PortId drafted_as; /* its port 0, while a snapshot is being drafted */
    NodeId node;       /* in the plan being rolled out */

    /* The tree of directed paths from the manager, which holds switches alone. */
    DevicePort *via; /* the parent's port; NULL at the manager's own device */
    Device *first_child, *next_sibling;
    uint8_t hops;
    bool is_reachable;

    bool is_suspect;  /* the next discovery asks it for changes */
    bool must_reread; /* and reads its ports, whatever it says */
    uint32_t checked_in, visited_in, failed_in;
    uint8_t n_read_failures, n_write_failures;

    uint8_t switch_info[SMP_DATA_SIZE];
    bool was_live, has_just_activated;
    unsigned n_lanes_unfinished; /* runs of requests for lane tables */
    InstalledTable unicast;
    GPtrArray *multicast; /* what its MFT holds, by block and position; NULL where unknown */
    unsigned n_multicast_unanswered;
    bool may_hold_stray_trees;

    DevicePort ports[]; /* by number */
};

typedef struct {
    GPtrArray *devices;
    GHashTable *by_guid, *end_ports;
    GArray *manager_ports; /* GUIDs of those lately seen to run a subnet manager */
    DevicePort *own_port;  /* NULL until the first discovery */
    size_t n_switches, n_ports;
    bool paths_are_stale;
    bool changed; /* since the last snapshot */

    /* Told of each link that is cut, before it is, and of each device that is about to be freed. */
    void (*link_lost)(void *listener, const DevicePort *port, bool has_failed);
    void (*device_lost)(void *listener, const Device *device);
    void *listener;
} Inventory;

void inventory_init(Inventory *inventory);
void inventory_clear(Inventory *inventory);
/* Empties it, and tells the listener. No request to any device may be pending. */
void inventory_forget_all(Inventory *inventory);
/* Likewise for what the last inventory_find_paths did not reach. */
void inventory_forget_unreachable(Inventory *inventory);

Device *inventory_find(const Inventory *inventory, Guid node_guid);
DevicePort *inventory_find_end_port(const Inventory *inventory, Guid port_guid);
Device *inventory_add(Inventory *inventory, const uint8_t *node_info);
void inventory_name_end_port(Inventory *inventory, DevicePort *port, Guid guid);

/* Cuts any other link of the two first. */
void inventory_link(Inventory *inventory, DevicePort *a, DevicePort *b);
/* The far end is then looked at again. */
void inventory_cut(Inventory *inventory, DevicePort *port);
/* The same, for a link that is seen to have gone down. */
void inventory_cut_failed(Inventory *inventory, DevicePort *port);
void inventory_find_paths(Inventory *inventory);

#define for_each_device(device, inventory)                                                         \
    for (Device **device##_at = (Device **)(inventory)->devices->pdata, *(device);                 \
         device##_at != (Device **)(inventory)->devices->pdata + (inventory)->devices->len &&      \
         ((device) = *device##_at);                                                                \
         device##_at++)

/* Visits the ports from 1 up. */
#define for_each_device_port(port, device)                                                         \
    for (DevicePort * (port) = (device)->ports + 1; (port) <= (device)->ports + (device)->n_ports; \
         (port)++)

static inline bool device_is_switch(const Device *device)
{
    return device->type == NODE_SWITCH;
}

static inline bool device_port_is_end_port(const DevicePort *port)
{
    return !device_is_switch(port->device) || port->number == 0;
}

/* The port that holds this one's address and M_Key. */
static inline const DevicePort *device_port_end(const DevicePort *port)
{
    return device_is_switch(port->device) ? port->device->ports : port;
}

static inline bool device_port_is_trunk(const DevicePort *port)
{
    return port->peer && device_is_switch(port->device) && device_is_switch(port->peer->device);
}

static inline PortState device_port_state(const DevicePort *port)
{
    return port->is_read ? port_info_state(port->info) : PORT_UNKNOWN;
}

/* The PortInfo whose capability masks hold for this port. */
static inline const uint8_t *device_port_capabilities(const DevicePort *port)
{
    return device_port_end(port)->info;
}

static inline bool device_port_can(const DevicePort *port, uint32_t capability)
{
    return get32(device_port_capabilities(port), PORT_CAPABILITIES) & capability;
}

/* Whether any of its links is Active. */
bool device_is_live(const Device *device);
void device_forget_tables(Device *device);
void device_forget_multicast(Device *device);
/* Has the next discovery read the port, and look behind it. */
void device_port_doubt(DevicePort *port);
/* Has the next discovery check every switch on the way to it. */
void device_doubt_path(Device *device);

/* Each returns false if there is no way there now. */
bool path_to_port(const Inventory *inventory, const DevicePort *port, Path *path);
bool path_beyond_port(const DevicePort *port, Path *path);

/* For the log; the caller frees the results. */
char *device_port_name(const DevicePort *port);
char *device_port_name_cable(const DevicePort *port);
