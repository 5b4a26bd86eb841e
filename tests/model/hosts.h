/* Linux on an adapter's port. Whenever the port goes Active, gets a new LID or manager, or is told
 * to register again, it asks for ClassPortInfo, joins IPoIB's groups and asks for a path, with the
 * kernel's component masks, timeouts and retries. A reply that Linux could not use is a breach. */
#pragma once

#include "model/kernel.h"

typedef enum {
    QUERY_CLASS_PORT_INFO,
    QUERY_JOIN_BROADCAST,
    QUERY_JOIN_ALL_HOSTS, /* IPv4's 224.0.0.1, which the first to join creates */
    QUERY_PATH_IPOIB,
    QUERY_PATH_CM_IPV4,
    QUERY_PATH_CM_IPV6,
    QUERY_PATH_SRP,
    QUERY_PATH_ACM_BY_LID,
    N_QUERY_KINDS,
} QueryKind;

enum { QUERY_UNANSWERED = -1, QUERY_RECORD_SIZE = 64 };

typedef struct {
    ModelHost *host;
    QueryKind kind;
    const ModelPort *target; /* of a path */
    int status;              /* of the last reply since the query was begun */
    uint8_t record[QUERY_RECORD_SIZE];

    uint32_t tid; /* 0 unless a reply is awaited */
    unsigned failures;
    Timer next_try;
} ModelQuery;

struct ModelHost {
    ModelPort *port;
    bool joins_all_hosts; /* false at first */
    ModelQuery queries[N_QUERY_KINDS];

    ModelFile *file;
    uint32_t last_tid;
    Timer event;
};

/* Boots Linux on one adapter port or on all, for the life of the model. */
void model_start_host(ModelPort *port);
void model_start_hosts(Model *model);

/* The broadcast group's MLID while IPoIB has carrier, and otherwise 0. */
unsigned model_host_carrier(const ModelHost *host);

/* The outcome appears in host->queries[kind]. */
void model_host_ask_path(ModelHost *host, QueryKind kind, const ModelPort *target);
