/* Subscriptions to notices, and the Reports that deliver them. Each notice is kept once, in a
 * bounded backlog that every subscription reads at its own pace, one Report at a time. */
#pragma once

#include "sa/registry.h"

enum { MOST_SUBSCRIPTIONS_A_PORT = 256, MOST_SUBSCRIPTIONS = 1 << 18, MOST_NOTICES_KEPT = 1 << 16 };

typedef struct Subscriptions Subscriptions;

typedef struct {
    uint8_t record[INFORM_RECORD_SIZE]; /* an InformInfoRecord, with the QP that Reports go to */
    MadAddress address;
    bool is_trusted;
    bool is_deaf; /* its last Report went unanswered at every try */
    uint64_t n_delivered, n_gaps;

    Subscriptions *subscriptions;
    uint64_t next_notice; /* the serial number of the one being sent, or to be looked at */
    uint32_t tid;         /* of the Report that awaits its answer; else 0 */
    unsigned n_tries;
    Timer deadline;
    GList turn; /* its place among those that have something to read; data is NULL without one */
} Subscription;

Subscriptions *subscriptions_new(Registry *registry);
void subscriptions_free(Subscriptions *subscriptions);

/* Borrowed; of Subscription. */
GTree *subscriptions_all(const Subscriptions *subscriptions);
/* An equal one only gets the new address. Returns false if a new one would pass a limit,
 * and its port has no deaf one to give up. */
bool subscriptions_add(Subscriptions *subscriptions, const uint8_t *record, MadAddress address,
                       bool is_trusted);
/* Returns false if there is none. */
bool subscriptions_remove(Subscriptions *subscriptions, const uint8_t *record);
void subscriptions_drop_absent(Subscriptions *subscriptions);

/* Reports that the group with this MCMemberRecord came or went. */
void subscriptions_note_group(Subscriptions *subscriptions, unsigned trap, const uint8_t *record);
/* Reports the ports that came or went. Call it once the fabric matches the published plan. */
void subscriptions_note_ports(Subscriptions *subscriptions);
/* Passes on the SMP_DATA_SIZE bytes of a trap from a port of the published plan. */
void subscriptions_forward(Subscriptions *subscriptions, const uint8_t *trap, const Port *issuer);

/* Takes a subscriber's answer to a Report. */
void subscriptions_receive(Subscriptions *subscriptions, const Mad *mad);

static inline bool trap_needs_trust(unsigned number)
{
    return number >= TRAP_FIRST_SECURITY && number <= TRAP_LAST_SECURITY;
}
