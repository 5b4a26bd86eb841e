/* What the libibumad stand-in and the model's server say to each other over a Unix stream socket.
 * A connection starts with one Call and its Answer. After CALL_OPEN it is the umad device and
 * carries the kernel's own records both ways; after CALL_CLAIM it is issm; otherwise it ends. */
#pragma once

#include <infiniband/umad.h>
#include <stdbool.h>
#include <stdint.h>

#define SOCKET_VARIABLE "MODEL_SOCKET"
#define NODE_VARIABLE "MODEL_NODE"
#define DEVICE_NAME "model0"

enum { CALL_PKEYS = 128 };

typedef enum { CALL_DESCRIBE, CALL_OPEN, CALL_REGISTER, CALL_UNREGISTER, CALL_CLAIM } CallKind;

typedef struct {
    CallKind kind;
    char node[128]; /* empty for the topology's first */
    int port;       /* 0 for the node's default */
    int file;       /* the result of CALL_OPEN */
    unsigned agent, class, version, rmpp_version;
    uint64_t methods[2];
} Call;

typedef struct {
    int result; /* a negative errno value on failure */
    umad_ca_t node;
    umad_port_t port;
    uint16_t pkeys[CALL_PKEYS];
} Answer;
