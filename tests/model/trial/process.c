#include "model/trial/process.h"

#include "model/fields.h"

typedef struct {
    Mad mad;
    uint8_t bytes[];
} Arrival;

static Micros now(const Process *process)
{
    return clock_now(process->alarm.clock);
}

static void set_alarm(Process *process)
{
    Micros due = process->backlog.length ? now(process) : clock_next_due(process->clock);
    if (process->is_frozen || due == G_MAXINT64)
        timer_stop(&process->alarm);
    else
        timer_start(&process->alarm, due - now(process));
}

static void run_once(void *data)
{
    Process *process = data;
    clock_skip(process->clock, now(process));
    bool takes_packet = process->backlog.length && (process->wakes_to_packets ||
                                                    clock_next_due(process->clock) > now(process));
    if (takes_packet) {
        g_autofree Arrival *arrival = g_queue_pop_head(&process->backlog);
        process->transport.receive(process->transport.receiver, &arrival->mad);
    } else {
        clock_step(process->clock, now(process));
    }
    set_alarm(process);
}

static void receive(void *data, const Mad *mad)
{
    Process *process = data;
    Arrival *arrival = g_malloc(sizeof *arrival + mad->length);
    arrival->mad = *mad;
    arrival->mad.bytes = memcpy(arrival->bytes, mad->bytes, mad->length);
    g_queue_push_tail(&process->backlog, arrival);
    set_alarm(process);
}

static bool send_mad(Transport *transport, const Mad *mad, unsigned timeout_ms, GError **error)
{
    Process *process = (Process *)transport;
    if (process->is_doomed)
        return true;
    if (process->sending && wire_is_smp(mad->bytes) && timeout_ms)
        process->sending(process->data, mad->bytes);
    return process->port->send(process->port, mad, timeout_ms, error);
}

static void process_free(Transport *transport)
{
    Process *process = (Process *)transport;
    process->port->free(process->port);
    timer_stop(&process->alarm);
    g_queue_clear_full(&process->backlog, g_free);
    clock_free(process->clock);
    g_free(process);
}

Process *process_new(Model *model, Transport *port)
{
    Process *process = g_new(Process, 1);
    *process = (Process){{.send = send_mad, .free = process_free, .name = port->name},
                         clock_new_virtual(),
                         .port = port};
    port->receive = receive;
    port->receiver = process;
    timer_init(&process->alarm, model->clock, run_once, process);
    process_enter(process);
    return process;
}

void process_freeze(Process *process)
{
    process->is_frozen = true;
    set_alarm(process);
}

void process_thaw(Process *process, bool packets_first)
{
    process->is_frozen = false;
    process->wakes_to_packets = packets_first;
    set_alarm(process);
}

void process_enter(Process *process)
{
    g_assert(!process->is_frozen);
    clock_skip(process->clock, now(process));
    timer_start(&process->alarm, 0);
}
