/* The kernel's umad layer on one of the model's end ports. */
#pragma once

#include "model/model.h"
#include "transport/transport.h"

typedef struct ModelFile ModelFile;

typedef struct {
    unsigned class, version;
    bool rmpp;
    unsigned own_qp;     /* not 0 for a client that uses a queue pair of its own, and not QP1 */
    uint64_t methods[2]; /* bit n asks for requests with method n */
} ModelAgent;

/* What one write or read of the device carries. */
typedef struct {
    unsigned agent;
    unsigned timeout_ms, retries;
    unsigned qkey;
    Mad mad;
} ModelMessage;

/* Never called during model_file_send. The message is valid during the call. */
typedef void ModelReader(void *reader, const ModelMessage *message);

ModelFile *model_file_open(ModelPort *port, ModelReader *read, void *reader);
void model_file_close(ModelFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ModelFile, model_file_close)

/* These return a negative errno value on failure. */
int model_file_register(ModelFile *file, const ModelAgent *agent);
int model_file_unregister(ModelFile *file, unsigned agent);
int model_file_send(ModelFile *file, const ModelMessage *message);

/* Opening and closing issm. The first returns false if another program holds it. */
bool model_claim_manager(ModelPort *port);
void model_release_manager(ModelPort *port);

/* The product's way in: opens the port as a subnet manager does, and holds issm until it is freed.
 * NULL if the port has a manager already. */
Transport *model_transport_new(ModelPort *port);
