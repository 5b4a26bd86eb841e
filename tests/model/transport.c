/* The product's transport interface, on a port of the model. */
#include "base/error.h"
#include "model/kernel.h"

#define METHOD(name) (UINT64_C(1) << IB_MAD_METHOD_##name)

enum { RMPP_RETRIES = 3 };

static const ModelAgent agents[] = {
    {IB_SMI_DIRECT_CLASS, 1, .methods = {METHOD(GET) | METHOD(SET) | METHOD(TRAP)}},
    {IB_SMI_CLASS, 1, .methods = {METHOD(GET) | METHOD(SET) | METHOD(TRAP)}},
    {IB_SA_CLASS, 2, .rmpp = true,
     .methods = {METHOD(GET) | METHOD(SET) | METHOD(GET_TABLE) | METHOD(GETMULTI) |
                 METHOD(DELETE)}},
    {.class = IB_PERFORMANCE_CLASS, .version = 1},
};

typedef struct {
    Transport base;
    ModelPort *port;
    ModelFile *file;
} ModelTransport;

static void pass_on(void *reader, const ModelMessage *message)
{
    Transport *transport = reader;
    transport->receive(transport->receiver, &message->mad);
}

static bool send_mad(Transport *transport, const Mad *mad, unsigned timeout_ms, GError **error)
{
    ModelMessage message = {.timeout_ms = timeout_ms,
                            .retries = timeout_ms ? 0 : RMPP_RETRIES,
                            .qkey = IB_DEFAULT_QP1_QKEY,
                            .mad = *mad};
    while (message.agent < G_N_ELEMENTS(agents) &&
           agents[message.agent].class != field_get(mad->bytes, IB_MAD_MGMTCLASS_F))
        message.agent++;
    int result = model_file_send(((ModelTransport *)transport)->file, &message);
    return result == 0 || error_set_errno(error, -result, "cannot send on %s", transport->name);
}

static void transport_close(Transport *transport)
{
    ModelTransport *self = (ModelTransport *)transport;
    model_release_manager(self->port);
    model_file_close(self->file);
    g_free(self);
}

Transport *model_transport_new(ModelPort *port)
{
    if (port->has_manager)
        return NULL;
    ModelTransport *self = g_new(ModelTransport, 1);
    *self = (ModelTransport){
        .base = {.send = send_mad, .free = transport_close, .name = port->node->name},
        .port = port,
        .file = model_file_open(port, pass_on, self),
    };
    for (int i = 0; i < (int)G_N_ELEMENTS(agents); i++)
        g_assert_cmpint(model_file_register(self->file, &agents[i]), ==, i);
    model_claim_manager(port);
    return &self->base;
}
