/* Requests that wait: each host's in order, and the hosts in turn. */
#pragma once

#include "base/clock.h"
#include "transport/transport.h"
#include "wire/mad.h"

enum { MOST_WAITING_OF_A_HOST = 256, MOST_WAITING = 32768 };

typedef struct {
    MadAddress peer;
    Lid host; /* the first LID of the peer's port */
    Micros arrived_at;
    uint8_t bytes[MAD_SIZE];
} SaRequest;

typedef struct {
    GHashTable *by_host; /* a GQueue for each host that has requests waiting */
    GQueue turns;        /* the same queues */
    size_t n_waiting;
} FairQueue;

void fair_queue_init(FairQueue *queue);
void fair_queue_clear(FairQueue *queue);

/* Copies request. Returns false if there is no room. */
bool fair_queue_push(FairQueue *queue, const SaRequest *request);
bool fair_queue_holds(const FairQueue *queue, Lid host);

/* The request whose turn it is; the queue must not be empty. */
const SaRequest *fair_queue_peek(FairQueue *queue);
/* Each of these ends that host's turn. The caller frees the result. */
SaRequest *fair_queue_pop(FairQueue *queue);
void fair_queue_pass(FairQueue *queue);
