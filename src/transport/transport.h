/* One port's way of sending and receiving MADs: the kernel's umad device, or a model in tests.
 * It behaves as the kernel does. Only the event loop's thread calls it or is called by it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The far end of a MAD, in host order. A reply goes to the request's address, unchanged. */
typedef struct {
    uint16_t lid;
    uint16_t pkey_index;
    uint32_t qp;
    uint8_t sl;
    uint8_t path_bits;
    bool has_grh;
    uint8_t gid_index;
    uint8_t hop_limit;
    uint8_t traffic_class;
    uint32_t flow_label;
    uint8_t gid[16];
} MadAddress;

typedef struct {
    MadAddress peer;
    bool timed_out; /* one of our own requests handed back, of which only the header is left */
    size_t length;
    const uint8_t *bytes;
} Mad;

typedef struct Transport Transport;
struct Transport {
    /* A request is sent once and its answer awaited for timeout_ms; anything else passes 0. A long
     * SA reply goes whole, with RMPP's Active flag set. Never calls receive before it returns. */
    bool (*send)(Transport *transport, const Mad *mad, unsigned timeout_ms, GError **error);
    void (*free)(Transport *transport);
    /* For long work on the loop: receives, out of turn, the SA Gets that have arrived meanwhile.
     * NULL where work takes no time, as on a virtual clock. */
    void (*let_queries_in)(Transport *transport);
    const char *name; /* as in "mlx5_0 port 1" */
    bool is_behind;   /* during receive: many more have arrived and are waiting */

    /* Set by the user, before the loop runs. The MAD is valid during the call. */
    void (*receive)(void *receiver, const Mad *mad);
    void *receiver;
};
