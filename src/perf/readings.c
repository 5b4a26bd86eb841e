#include "perf/readings.h"

static size_t meter_size(unsigned n_ports)
{
    return sizeof(Meter) + n_ports * sizeof(PortTally);
}

Readings *readings_new(void)
{
    Readings *readings = g_atomic_rc_box_new0(Readings);
    readings->meters = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    return readings;
}

Readings *readings_ref(Readings *readings)
{
    return g_atomic_rc_box_acquire(readings);
}

static void readings_clear(void *readings)
{
    g_hash_table_unref(((Readings *)readings)->meters);
}

void readings_unref(Readings *readings)
{
    g_atomic_rc_box_release_full(readings, readings_clear);
}

Meter *readings_add_copy(Readings *readings, const Meter *old)
{
    Meter *meter = g_memdup2(old, meter_size(old->n_ports));
    g_hash_table_add(readings->meters, meter);
    return meter;
}

Meter *readings_add(Readings *readings, const Meter *old, const Snapshot *snap,
                    const Port *end_port)
{
    uint8_t first_port = MAX(end_port->number, 1);
    uint8_t n_ports = end_port->number ? 1 : port_node(snap, end_port)->n_ports;
    if (old && old->first_port == first_port && old->n_ports == n_ports)
        return readings_add_copy(readings, old);
    Meter *meter = g_malloc0(meter_size(n_ports));
    *meter = (Meter){.guid = end_port->guid, .first_port = first_port, .n_ports = n_ports};
    g_hash_table_add(readings->meters, meter);
    return meter;
}

const Meter *readings_meter(const Readings *readings, Guid end_port)
{
    return readings ? g_hash_table_lookup(readings->meters, &end_port) : NULL;
}

const PortTally *readings_tally(const Readings *readings, const Snapshot *snap, const Port *port)
{
    const Meter *meter = readings_meter(readings, port_addressed(snap, port)->guid);
    unsigned index = meter ? (unsigned)port->number - meter->first_port : 0;
    return meter && index < meter->n_ports && meter->tallies[index].known ? &meter->tallies[index]
                                                                          : NULL;
}
