/* A port's counters, and the sums that outlast their saturation and their resets. */
#pragma once

#include "base/clock.h"
#include "wire/performance.h"

/* Up to COUNTER_WAIT, in the order of PortCounters' selection bits. */
typedef enum {
    COUNTER_SYMBOL_ERRORS,
    COUNTER_LINK_RECOVERIES,
    COUNTER_LINK_DOWNED,
    COUNTER_RECEIVE_ERRORS,
    COUNTER_REMOTE_ERRORS,
    COUNTER_RELAY_ERRORS,
    COUNTER_DISCARDS,
    COUNTER_TRANSMIT_CONSTRAINT,
    COUNTER_RECEIVE_CONSTRAINT,
    COUNTER_INTEGRITY_ERRORS,
    COUNTER_OVERRUNS,
    COUNTER_VL15_DROPPED,
    COUNTER_SENT_BYTES,
    COUNTER_RECEIVED_BYTES,
    COUNTER_SENT_PACKETS,
    COUNTER_RECEIVED_PACKETS,
    COUNTER_WAIT,
    COUNTER_SENT_MULTICAST,
    COUNTER_RECEIVED_MULTICAST,
    N_COUNTERS,
    N_ERROR_COUNTERS = COUNTER_SENT_BYTES,
} Counter;

/* A bit for each Counter. */
typedef uint32_t CounterSet;
#define COUNTER_BIT(counter) (UINT32_C(1) << (counter))
#define ERROR_COUNTERS (COUNTER_BIT(N_ERROR_COUNTERS) - 1)
/* Those that blame the port's own cable, and not traffic, settings or a link further up. */
#define CABLE_COUNTERS                                                                             \
    (COUNTER_BIT(COUNTER_SYMBOL_ERRORS) | COUNTER_BIT(COUNTER_LINK_RECOVERIES) |                   \
     COUNTER_BIT(COUNTER_RECEIVE_ERRORS) | COUNTER_BIT(COUNTER_INTEGRITY_ERRORS) |                 \
     COUNTER_BIT(COUNTER_OVERRUNS))

#define for_each_counter(counter, set)                                                             \
    for (Counter counter = 0; (counter) < N_COUNTERS; (counter)++)                                 \
        if ((set)&COUNTER_BIT(counter))

typedef struct {
    const char *key;  /* in JSON and metrics */
    const char *name; /* the specification's, which perfquery prints */
    Field basic, extended;
    const char *help;
} CounterKind;
extern const CounterKind counter_kinds[N_COUNTERS];

/* Which counters an agent has, by the attribute that they are best read from. */
typedef struct {
    CounterSet basic, extended;
    bool has_sums; /* of the basic counters over all ports, and traffic is not among those */
} CounterOffer;
/* info is the agent's ClassPortInfo, or NULL if that is not known. */
CounterOffer counter_offer(const uint8_t *info);

/* How long a port stays marked after its errors last rose or it was last congested. */
#define MARK_TIME SECONDS(900)

typedef struct {
    uint64_t total[N_COUNTERS]; /* from what the port showed at first */
    uint64_t shown[N_COUNTERS]; /* at the last reading */
    CounterSet known;
    bool is_covered; /* its basic counters have been read since the switch's sums last changed */
    CounterSet saturated; /* these have been full, so their totals are lower bounds */

    /* Bytes a second, between the last two readings that were far enough apart. */
    float sent_rate, received_rate;
    bool has_rates;
    Micros rates_at;
    uint64_t sent_at_rates, received_at_rates;

    Micros errors_marked_until, congestion_marked_until;
    uint64_t n_strikes; /* cable errors in this hour, while routes used the link */
    Micros strikes_end_at;
} PortTally;

/* By how much each counter has risen in one visit. Start with {0}. */
typedef struct {
    uint64_t by[N_COUNTERS];
    CounterSet counters; /* that have risen */
    CounterSet read;
} Rise;

/* Takes in these counters from one attribute. Returns those that are half full or more. */
CounterSet tally_absorb(PortTally *tally, const uint8_t *data, bool is_extended,
                        CounterSet counters, Rise *rise);
/* Whether a switch's sums prove that none of its ports' counters has changed or is filling up. */
bool counter_sums_are_still(const uint8_t *before, const uint8_t *now, CounterSet counters);
/* Once all of the port's attributes are in: brings the rates and the marks up to date. */
void tally_conclude(PortTally *tally, const Rise *rise, Micros now, uint64_t wait_threshold,
                    bool is_in_use);
/* For a port that could not be read, whose old load would otherwise be shown for ever. */
void tally_forget_rates(PortTally *tally);
/* Counts from zero again. */
void tally_restart(PortTally *tally);

uint64_t counters_sum(const uint64_t *values, CounterSet counters);
/* Appends "Name 5, Other 255+" for those that are not zero; a plus marks a lower bound. */
void counters_append(GString *text, const uint64_t *values, CounterSet counters,
                     CounterSet saturated);
