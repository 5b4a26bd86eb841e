/* Keeps all the process's threads on one CPU while they pass a burst of packets to each other. They
 * work in turn anyway, and waking a thread on another CPU costs more than a packet does. */
#pragma once

#include <sched.h>

#include "base/clock.h"

typedef struct {
    Timer check;
    unsigned n_packets; /* since the last check */
    bool is_formed;
    cpu_set_t allowed; /* before it formed */
} Huddle;

void huddle_init(Huddle *huddle, Clock *clock);
/* Forms the huddle once packets come thick and fast. It breaks up by itself when they stop. */
void huddle_count_packet(Huddle *huddle);
/* Breaks it up now. A thread that starts during a huddle stays in it until then. */
void huddle_break_up(Huddle *huddle);
