#include "base/huddle.h"

#define CHECK_PERIOD MILLISECONDS(20)
enum { PACKETS_IN_A_BURST = 64 };

/* A thread that has stepped back takes no part in a burst, but may have been in one before. */
static void confine_threads(const cpu_set_t *cpus, bool even_those_stepped_back)
{
    g_autoptr(GDir) threads = g_dir_open("/proc/self/task", 0, NULL);
    for (const char *name; threads && (name = g_dir_read_name(threads));) {
        pid_t id = (pid_t)g_ascii_strtoll(name, NULL, 10);
        if (even_those_stepped_back || sched_getscheduler(id) == sched_getscheduler(0))
            sched_setaffinity(id, sizeof *cpus, cpus);
    }
}

static void on_check(void *data)
{
    Huddle *huddle = data;
    if (huddle->n_packets < PACKETS_IN_A_BURST)
        huddle_break_up(huddle);
    else
        timer_start(&huddle->check, CHECK_PERIOD);
    huddle->n_packets = 0;
}

void huddle_init(Huddle *huddle, Clock *clock)
{
    *huddle = (Huddle){0};
    timer_init(&huddle->check, clock, on_check, huddle);
}

void huddle_count_packet(Huddle *huddle)
{
    if (++huddle->n_packets != PACKETS_IN_A_BURST || huddle->is_formed)
        return;
    int cpu = sched_getcpu();
    if (cpu < 0 || sched_getaffinity(0, sizeof huddle->allowed, &huddle->allowed) < 0)
        return;
    cpu_set_t here = {0};
    CPU_SET((size_t)cpu, &here);
    confine_threads(&here, false);
    huddle->is_formed = true;
    timer_start(&huddle->check, CHECK_PERIOD);
}

void huddle_break_up(Huddle *huddle)
{
    if (huddle->is_formed)
        confine_threads(&huddle->allowed, true);
    huddle->is_formed = false;
    huddle->n_packets = 0;
    timer_stop(&huddle->check);
}
