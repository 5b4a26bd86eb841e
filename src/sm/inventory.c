#include "sm/inventory.h"

#include <string.h>

static void device_free(void *data)
{
    Device *device = data;
    device_forget_tables(device);
    for (unsigned number = 0; number <= device->n_ports; number++)
        g_free(device->ports[number].keys);
    g_free(device->description);
    g_free(device);
}

void inventory_init(Inventory *inventory)
{
    *inventory = (Inventory){
        .devices = g_ptr_array_new(),
        .by_guid = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, device_free),
        .end_ports = g_hash_table_new(g_int64_hash, g_int64_equal),
        .manager_ports = g_array_new(FALSE, FALSE, sizeof(Guid))};
}

void inventory_clear(Inventory *inventory)
{
    g_ptr_array_unref(inventory->devices);
    g_array_unref(inventory->manager_ports);
    g_hash_table_unref(inventory->end_ports);
    g_hash_table_unref(inventory->by_guid);
}

void inventory_forget_all(Inventory *inventory)
{
    for_each_device (device, inventory)
        device->is_reachable = false;
    inventory_forget_unreachable(inventory);
    inventory->own_port = NULL;
}

static void detach(Inventory *inventory, Device *device)
{
    inventory->device_lost(inventory->listener, device);
    for (DevicePort *port = device->ports; port <= device->ports + device->n_ports; port++) {
        inventory_cut(inventory, port);
        inventory_name_end_port(inventory, port, GUID_NONE);
    }
    inventory->n_switches -= device_is_switch(device);
    inventory->n_ports -= device->n_ports + 1U;
    inventory->changed = true;
}

void inventory_forget_unreachable(Inventory *inventory)
{
    guint n_kept = 0;
    for_each_device (device, inventory) {
        if (device->is_reachable) {
            inventory->devices->pdata[n_kept++] = device;
            continue;
        }
        detach(inventory, device);
        g_hash_table_remove(inventory->by_guid, &device->guid);
    }
    g_ptr_array_set_size(inventory->devices, (gint)n_kept);
}

Device *inventory_find(const Inventory *inventory, Guid node_guid)
{
    return g_hash_table_lookup(inventory->by_guid, &node_guid);
}

DevicePort *inventory_find_end_port(const Inventory *inventory, Guid port_guid)
{
    return g_hash_table_lookup(inventory->end_ports, &port_guid);
}

Device *inventory_add(Inventory *inventory, const uint8_t *node_info)
{
    uint8_t n_ports = get8(node_info, NODE_PORT_COUNT);
    Device *device = g_malloc0(sizeof *device + (n_ports + 1U) * sizeof(DevicePort));
    device->guid = get64(node_info, NODE_GUID);
    device->type = get8(node_info, NODE_TYPE);
    device->n_ports = n_ports;
    memcpy(device->node_info, node_info, NODE_INFO_SIZE);
    device->pkey_capacity = get16(node_info, NODE_PKEY_CAPACITY);
    device->is_reachable = device->may_hold_stray_trees = true;
    device->is_suspect = device->must_reread = device_is_switch(device);
    for (unsigned number = 0; number <= n_ports; number++) {
        device->ports[number].device = device;
        device->ports[number].number = (uint8_t)number;
    }
    g_ptr_array_add(inventory->devices, device);
    g_hash_table_insert(inventory->by_guid, &device->guid, device);
    device->lane.node = device->guid;
    inventory->n_switches += device_is_switch(device);
    inventory->n_ports += n_ports + 1U;
    inventory->changed = inventory->paths_are_stale = true;
    return device;
}

void inventory_name_end_port(Inventory *inventory, DevicePort *port, Guid guid)
{
    if (port->guid == guid)
        return;
    if (port->guid != GUID_NONE)
        g_hash_table_remove(inventory->end_ports, &port->guid);
    port->guid = guid;
    if (guid != GUID_NONE)
        g_hash_table_insert(inventory->end_ports, &port->guid, port);
    inventory->changed = true;
}

static void set_peer(DevicePort *port, DevicePort *peer)
{
    port->peer = peer;
    port->peer_device = peer->device;
    port->peer_number = peer->number;
    port->claim = NULL;
}

void inventory_link(Inventory *inventory, DevicePort *a, DevicePort *b)
{
    inventory_cut(inventory, a);
    inventory_cut(inventory, b);
    set_peer(a, b);
    set_peer(b, a);
    inventory->changed = inventory->paths_are_stale = true;
}

static void cut(Inventory *inventory, DevicePort *port, bool has_failed)
{
    DevicePort *far = port->peer;
    if (!far)
        return;
    inventory->link_lost(inventory->listener, port, has_failed);
    port->peer = far->peer = NULL;
    device_port_doubt(far);
    inventory->changed = inventory->paths_are_stale = true;
}

void inventory_cut(Inventory *inventory, DevicePort *port)
{
    cut(inventory, port, false);
}

void inventory_cut_failed(Inventory *inventory, DevicePort *port)
{
    cut(inventory, port, true);
}

static void reach_beyond(DevicePort *port, GPtrArray *queue)
{
    Device *parent = port->device, *child = port->peer ? port->peer_device : NULL;
    if (!child || child->is_reachable || parent->hops == SMP_MAX_HOPS)
        return;
    child->is_reachable = true;
    if (!device_is_switch(child))
        return;
    child->via = port;
    child->hops = (uint8_t)(parent->hops + 1);
    child->next_sibling = parent->first_child;
    parent->first_child = child;
    g_ptr_array_add(queue, child);
}

void inventory_find_paths(Inventory *inventory)
{
    if (!inventory->paths_are_stale)
        return;
    inventory->paths_are_stale = false;
    for_each_device (device, inventory) {
        device->is_reachable = false;
        device->first_child = NULL;
    }
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    Device *own = inventory->own_port->device;
    own->is_reachable = true;
    if (device_is_switch(own))
        g_ptr_array_add(queue, own);
    else
        reach_beyond(inventory->own_port, queue);
    for (size_t i = 0; i < queue->len; i++)
        for_each_device_port (port, (Device *)queue->pdata[i])
            reach_beyond(port, queue);

    /* Whatever happened to a switch while it was out of reach, its traps went unheard. */
    for_each_device (device, inventory)
        device->is_suspect |= !device->is_reachable && device_is_switch(device);
}

bool device_is_live(const Device *device)
{
    for (unsigned number = 1; number <= device->n_ports; number++)
        if (device_port_state(&device->ports[number]) == PORT_ACTIVE)
            return true;
    return false;
}

void device_forget_tables(Device *device)
{
    g_free(device->unicast.entries);
    device->unicast = (InstalledTable){0};
    device_forget_multicast(device);
}

void device_forget_multicast(Device *device)
{
    g_clear_pointer(&device->multicast, g_ptr_array_unref);
    device->n_multicast_unanswered = 0;
    device->may_hold_stray_trees = true;
}

void device_port_doubt(DevicePort *port)
{
    port->needs_probe = true;
    port->device->is_suspect = true;
}

void device_doubt_path(Device *device)
{
    for (; device; device = device->via ? device->via->device : NULL)
        device->is_suspect = true;
}

static bool path_to_device(const Device *device, Path *path)
{
    path->hops = device->hops;
    if (!device->is_reachable)
        return false;
    for (size_t hop = device->hops; hop-- > 0; device = device->via->device) {
        if (!device->via->peer || device->via->peer->device != device)
            return false;
        path->ports[hop] = device->via->number;
    }
    return true;
}

bool path_beyond_port(const DevicePort *port, Path *path)
{
    if (!path_to_device(port->device, path) || path->hops == SMP_MAX_HOPS)
        return false;
    path->ports[path->hops++] = port->number;
    return true;
}

/* An adapter's port can be set only through its own link. */
bool path_to_port(const Inventory *inventory, const DevicePort *port, Path *path)
{
    if (device_is_switch(port->device) || port == inventory->own_port)
        return path_to_device(port->device, path);
    return port->peer && path_beyond_port(port->peer, path);
}

char *device_port_name(const DevicePort *port)
{
    const char *description = port->device->description;
    return name_port(description ? description : "", port->device->guid, port->number);
}

char *device_port_name_cable(const DevicePort *port)
{
    g_autofree char *near = device_port_name(port);
    g_autofree char *far = port->peer ? device_port_name(port->peer) : NULL;
    return far ? g_strconcat(near, " to ", far, NULL) : g_steal_pointer(&near);
}
