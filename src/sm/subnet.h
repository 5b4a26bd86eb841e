/* What every stage of a sweep works with. */
#pragma once

#include "sm/keyring.h"
#include "sm/policy_store.h"
#include "sm/troubles.h"

typedef struct {
    const SmConfig *config;
    Clock *clock;
    Log *log;
    Requests *requests;
    Inventory inventory;
    Troubles troubles;
    Batch batch; /* the running stage's requests */
    PolicyStore policies;
    Keyring keyring;
    Transport *transport;
} Subnet;

/* For work that would hold the loop for milliseconds, and that leaves the inventory readable. */
static inline void subnet_let_queries_in(const Subnet *subnet)
{
    if (subnet->transport->let_queries_in)
        subnet->transport->let_queries_in(subnet->transport);
}

/* Queues a request about a port, which is port 0 for a switch as a whole. */
static inline void subnet_ask(Subnet *subnet, const RequestKind *kind, void *owner,
                              DevicePort *port, uint32_t index)
{
    requests_submit(subnet->requests, &port->device->lane,
                    (Request){kind, &subnet->batch, owner, port, index, NULL});
}

/* For a RequestKind's prepare. Returns false if there is no way to the port now. */
static inline bool subnet_address(const Subnet *subnet, const DevicePort *port, uint8_t *mad,
                                  unsigned method, unsigned attribute, uint32_t modifier)
{
    Path path;
    if (!path_to_port(&subnet->inventory, port, &path))
        return false;
    smp_init(mad, method, attribute, modifier);
    smp_direct(mad, &path);
    put(mad, SMP_M_KEY, device_port_end(port)->m_key);
    return true;
}

/* The same for a Set that changes one field of a switch's external port, which holds no M_Key. */
static inline bool subnet_address_change(const Subnet *subnet, const DevicePort *port, uint8_t *mad,
                                         Field field, unsigned value)
{
    if (!subnet_address(subnet, port, mad, METHOD_SET, ATTR_PORT_INFO, port->number))
        return false;
    uint8_t *info = memcpy(mad + SMP_DATA_AT, port->info, SMP_DATA_SIZE);
    port_info_make_neutral(info);
    put(info, field, value);
    return true;
}
