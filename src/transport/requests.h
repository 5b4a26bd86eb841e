/* Directed SMPs in flight: windows, deadlines and retries. Switches have no flow control for these
 * packets and drop what they cannot queue, so each device has a small window, inside an overall
 * one. Only the event loop's thread calls it. */
#pragma once

#include "base/log.h"
#include "transport/transport.h"
#include "wire/smp.h"

typedef struct Request Request;

/* Requests that are awaited together. */
typedef struct {
    Callback *done; /* called with done_data once none is left, never from requests_submit */
    void *done_data;
    size_t n_pending;
    bool cancelled; /* what is left of them is neither sent nor reported */
} Batch;

/* The requests for one device. Start with {0}, and free it only when none is pending. */
typedef struct Lane {
    Request *first, *last;
    struct Lane *next_ready;
    unsigned n_in_flight;
    bool is_ready;
    /* A Set names no target, and a cable can move while it times out. If this is not GUID_NONE, a
     * Set that follows any node's timeout waits until this node has answered on the same path. */
    Guid node;
    uint32_t checked_after; /* so many timeouts */
} Lane;

enum { STATUS_SILENCE = 0x10000 };

typedef struct {
    /* Fills all of mad but the TID, at each try. Returns false if it is no longer wanted. */
    bool (*prepare)(const Request *request, uint8_t *mad);
    /* data is the attribute on STATUS_OK, where to go on STATUS_REDIRECT if the table has an
     * address, and otherwise NULL. */
    void (*finish)(const Request *request, const uint8_t *data, unsigned status);
    bool never_retried;
} RequestKind;

struct Request {
    const RequestKind *kind;
    Batch *batch;
    void *owner, *subject; /* these and index are for the kind's functions */
    uint32_t index;
    Request *next;
};

enum { MOST_REQUESTS_IN_FLIGHT = 128, MOST_SPARE_KEYS = 4 };

typedef struct {
    unsigned window, window_per_device;
    unsigned timeout_ms, retries;
    unsigned long_timeout_ms; /* for a Set of many of a switch's lane maps at once */
} RequestLimits;

typedef struct {
    uint64_t sent, retried, unanswered;
} RequestCounts;

typedef struct Requests Requests;
Requests *requests_new(Transport *transport, Clock *clock, Log *log, RequestLimits limits);
/* Drops what is pending, without a word. The lanes must still exist. */
void requests_free(Requests *requests);
void requests_set_limits(Requests *requests, RequestLimits limits);
/* Makes it a table of LID-routed requests, of any one class. address is called after prepare. */
void requests_set_address(Requests *requests, MadAddress (*address)(const Request *request));
/* A wrong M_Key is met with silence. So after a first silence each of these is tried once in place
 * of the prepared one, beyond the usual retries. */
void requests_set_spare_keys(Requests *requests, const uint64_t *keys, size_t n_keys);
/* During a finish: the M_Key that the request last carried. */
uint64_t requests_last_key(const Requests *requests);
RequestCounts requests_counts(const Requests *requests);

/* Copies request. lane is NULL for one whose target is not yet known; all such share a window,
 * since any number of them may lead to one switch. */
void requests_submit(Requests *requests, Lane *lane, Request request);

/* Takes a response, or a request that the kernel has given up on. */
void requests_receive(Requests *requests, const Mad *mad);
