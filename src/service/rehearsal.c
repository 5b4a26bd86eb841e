#include "service/rehearsal.h"

#include <string.h>

static void receive(void *data, const Mad *mad)
{
    const Transport *transport = data;
    transport->receive(transport->receiver, mad);
}

static void answer_next(void *data)
{
    Rehearsal *rehearsal = data;
    g_autofree uint8_t *bytes = g_queue_pop_head(&rehearsal->answers);
    if (rehearsal->answers.length)
        timer_start(&rehearsal->answering, 0);
    receive(&rehearsal->transport, &(Mad){.length = MAD_SIZE, .bytes = bytes});
}

/* NULL if the inventory knows of no such way. */
static const DevicePort *find_target(const Inventory *inventory, const uint8_t *mad)
{
    Path path = smp_path(mad);
    const DevicePort *entry = inventory->own_port;
    for (size_t hop = 0; hop < path.hops && entry; hop++)
        entry = entry->device->ports[path.ports[hop]].peer;
    if (!entry || !device_is_switch(entry->device))
        return entry;
    bool names_a_port = get16(mad, MAD_ATTRIBUTE) == ATTR_PORT_INFO;
    return &entry->device->ports[names_a_port ? (uint8_t)get32(mad, MAD_MODIFIER) : 0];
}

static void pretend(Rehearsal *rehearsal, const uint8_t *set)
{
    const DevicePort *port = find_target(rehearsal->inventory, set);
    if (!port)
        return;
    rehearsal->listener(rehearsal->data, port, set);
    uint8_t *answer = g_memdup2(set, MAD_SIZE), *data = answer + SMP_DATA_AT;
    mad_make_response(answer, STATUS_OK);
    if (get16(set, MAD_ATTRIBUTE) == ATTR_PORT_INFO && !get8(data, PORT_STATE))
        put(data, PORT_STATE, get8(port->info, PORT_STATE));
    g_queue_push_tail(&rehearsal->answers, answer);
    timer_start_within(&rehearsal->answering, 0);
}

/* A Get goes without data, so that no manager takes an SMInfo's for a rival's. */
static bool send_mad(Transport *transport, const Mad *mad, unsigned timeout_ms, GError **error)
{
    Rehearsal *rehearsal = (Rehearsal *)transport;
    unsigned method = get8(mad->bytes, MAD_METHOD);
    if (get8(mad->bytes, MAD_CLASS) != CLASS_DIRECTED_SMP)
        return true;
    if (method == METHOD_SET)
        pretend(rehearsal, mad->bytes);
    if (method != METHOD_GET)
        return true;
    uint8_t bytes[MAD_SIZE];
    memcpy(bytes, mad->bytes, sizeof bytes);
    memset(bytes + SMP_DATA_AT, 0, SMP_DATA_SIZE);
    return rehearsal->port->send(rehearsal->port, &(Mad){mad->peer, false, sizeof bytes, bytes},
                                 timeout_ms, error);
}

void rehearsal_init(Rehearsal *rehearsal, Transport *port, Clock *clock, SetListener *listener,
                    void *data)
{
    *rehearsal = (Rehearsal){
        {.send = send_mad, .name = port->name}, port, .listener = listener, .data = data};
    port->receive = receive;
    port->receiver = &rehearsal->transport;
    timer_init(&rehearsal->answering, clock, answer_next, rehearsal);
}

void rehearsal_clear(Rehearsal *rehearsal)
{
    timer_stop(&rehearsal->answering);
    g_queue_clear_full(&rehearsal->answers, g_free);
}
