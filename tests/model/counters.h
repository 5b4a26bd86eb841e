/* An end port's performance agent. Counters stick when they are full, and a reboot empties them. */
#pragma once

#include "model/kernel.h"

enum {
    AGENT_SUMS = 0x100,
    AGENT_EXTENDED = 0x200,
    AGENT_WITHOUT_CASTS = 0x400,
    AGENT_WAIT = 0x1000
};

typedef struct {
    uint8_t basic[IB_PC_DATA_SZ], extended[IB_PC_DATA_SZ];
} ModelPortCounters;

typedef struct {
    /* Tests set these at any time. */
    unsigned capabilities;
    bool has_extended_errors;
    bool refuses_extended; /* whatever its capabilities say */
    bool redirects;        /* to a queue pair of its own */
    bool sums_omit_waiting;
    bool is_mute, hides_sets;

    unsigned n_gets, n_sets;
    ModelPort *port;
    ModelFile *file;
    unsigned boots;
    ModelPortCounters ports[]; /* by number */
} ModelCounters;

/* With extended counters of traffic, sums, and the counter of waiting. Free it before the model. */
ModelCounters *model_counters_new(ModelPort *end_port);
void model_counters_free(ModelCounters *agent);

/* A counter is named by its field in PortCounters; its extended twin counts along. */
void model_count(ModelCounters *agent, unsigned port, enum MAD_FIELDS counter, uint64_t amount);
/* As perfquery -R does. */
void model_reset_counters(ModelCounters *agent, unsigned port);
