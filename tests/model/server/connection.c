#include <endian.h>
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "model/kernel.h"
#include "model/server/server.h"
#include "model/standin/protocol.h"

G_STATIC_ASSERT((int)CALL_PKEYS == (int)MODEL_MAX_PKEYS);

struct Connection {
    Server *server;
    int fd, file_number;
    GByteArray *input, *output;
    ModelFile *file;
    ModelPort *claimed;
};

Connection *connection_new(Server *server, int fd)
{
    Connection *connection = g_new(Connection, 1);
    *connection =
        (Connection){server, fd, .input = g_byte_array_new(), .output = g_byte_array_new()};
    return connection;
}

void connection_free(void *data)
{
    Connection *connection = data;
    g_clear_pointer(&connection->file, model_file_close);
    g_clear_pointer(&connection->claimed, model_release_manager);
    g_byte_array_unref(connection->input);
    g_byte_array_unref(connection->output);
    close(connection->fd);
    g_free(connection);
}

static void queue_message(void *reader, const ModelMessage *message)
{
    Connection *connection = reader;
    const MadAddress *peer = &message->mad.peer;
    ib_user_mad_t header = {
        .agent_id = message->agent,
        .status = message->mad.timed_out ? ETIMEDOUT : 0,
        .timeout_ms = message->timeout_ms,
        .length = (uint32_t)(sizeof header + message->mad.length),
        /* The kernel reports no Q_Key, so a reply that copies the address must add one. */
        .addr = {.qpn = htobe32(peer->qp),
                 .lid = htobe16(peer->lid),
                 .sl = peer->sl,
                 .path_bits = peer->path_bits,
                 .grh_present = peer->has_grh,
                 .gid_index = peer->gid_index,
                 .hop_limit = peer->hop_limit,
                 .traffic_class = peer->traffic_class,
                 .flow_label = htobe32(peer->flow_label),
                 .pkey_index = peer->pkey_index},
    };
    memcpy(header.addr.gid, peer->gid, sizeof peer->gid);
    g_byte_array_append(connection->output, (uint8_t *)&header, sizeof header);
    g_byte_array_append(connection->output, message->mad.bytes, (unsigned)message->mad.length);
}

static void send_message(ModelFile *file, const ib_user_mad_t *header, const uint8_t *mad)
{
    const ib_mad_addr_t *to = &header->addr;
    ModelMessage message = {
        .agent = header->agent_id,
        .timeout_ms = header->timeout_ms,
        .retries = header->retries,
        .qkey = be32toh(to->qkey),
        .mad = {.length = header->length - sizeof *header,
                .bytes = mad,
                .peer = {.lid = be16toh(to->lid),
                         .pkey_index = to->pkey_index,
                         .qp = be32toh(to->qpn),
                         .sl = to->sl,
                         .path_bits = to->path_bits,
                         .has_grh = to->grh_present,
                         .gid_index = to->gid_index,
                         .hop_limit = to->hop_limit,
                         .traffic_class = to->traffic_class,
                         .flow_label = be32toh(to->flow_label)}},
    };
    memcpy(message.mad.peer.gid, to->gid, sizeof to->gid);
    model_file_send(file, &message);
}

static void describe(const ModelPort *port, Answer *answer)
{
    const ModelNode *node = port->node;
    answer->node = (umad_ca_t){
        .ca_name = DEVICE_NAME,
        .node_type = node->is_switch ? IB_NODE_SWITCH : IB_NODE_CA,
        .numports = node->is_switch ? 0 : (int)MIN(node->n_ports, UMAD_CA_MAX_PORTS - 1),
        .ca_type = "model",
        .node_guid = htobe64(node->guid),
        .system_guid = htobe64(node->system_guid),
    };
    answer->port = (umad_port_t){
        .ca_name = DEVICE_NAME,
        .portnum = (int)port->number,
        .base_lid = model_lid(port),
        .lmc = model_port_get(port, IB_PORT_LMC_F),
        .sm_lid = model_port_get(port, IB_PORT_SMLID_F),
        .sm_sl = model_port_get(port, IB_PORT_SMSL_F),
        .state = model_state(port),
        .phys_state = model_port_get(port, IB_PORT_PHYS_STATE_F),
        .rate = model_link_rate(port) / 10,
        .capmask = htobe32(model_port_get(port, IB_PORT_CAPMASK_F)),
        .gid_prefix = htobe64(field_get64(port->info, IB_PORT_GID_PREFIX_F)),
        .port_guid = htobe64(port->guid),
        .pkeys_size = model_pkey_cap(port),
        .link_layer = "InfiniBand",
    };
    for (unsigned index = 0; index < CALL_PKEYS; index++)
        answer->pkeys[index] = (uint16_t)model_pkey(port, index);
}

static ModelPort *port_of(const Model *model, const Call *call)
{
    g_autofree char *name = g_strndup(call->node, sizeof call->node);
    ModelPort *port =
        *name ? model_find_port(model, name) : model_default_port(model_node(model, 0));
    if (!port || call->port == 0)
        return port ? model_end_port(port) : NULL;
    const ModelNode *node = port->node;
    return !node->is_switch && (unsigned)call->port <= node->n_ports ? &node->ports[call->port]
                                                                     : NULL;
}

static int change_agents(const Server *server, const Call *call)
{
    ModelAgent agent = {call->class, call->version, call->rmpp_version != 0,
                        .methods = {call->methods[0], call->methods[1]}};
    for (unsigned i = 0; i < server->connections->len; i++) {
        const Connection *device = g_ptr_array_index(server->connections, i);
        if (device->file && device->file_number == call->file)
            return call->kind == CALL_REGISTER ? model_file_register(device->file, &agent)
                                               : model_file_unregister(device->file, call->agent);
    }
    return -EBADF;
}

static int serve_call(Connection *connection, const Call *call, Answer *answer)
{
    ModelPort *port = port_of(connection->server->model, call);
    if (!port)
        return -ENODEV;
    switch (call->kind) {
    case CALL_DESCRIBE:
        describe(port, answer);
        return 0;
    case CALL_OPEN:
        connection->file = model_file_open(port, queue_message, connection);
        return connection->file_number = ++connection->server->last_file;
    case CALL_CLAIM:
        if (!model_claim_manager(port))
            return -EAGAIN;
        connection->claimed = port;
        return 0;
    default:
        return change_agents(connection->server, call);
    }
}

/* Returns the length of the record that it has handled, or 0 if the record is not whole yet. */
static size_t handle_record(Connection *connection, const uint8_t *bytes, size_t length)
{
    if (!connection->file) {
        Call call;
        Answer answer = {0};
        if (length < sizeof call)
            return 0;
        memcpy(&call, bytes, sizeof call);
        int result = serve_call(connection, &call, &answer);
        answer.result = result;
        g_byte_array_append(connection->output, (uint8_t *)&answer, sizeof answer);
        return sizeof call;
    }
    ib_user_mad_t header;
    if (length < sizeof header)
        return 0;
    memcpy(&header, bytes, sizeof header);
    if (length < header.length || header.length < sizeof header)
        return 0;
    send_message(connection->file, &header, bytes + sizeof header);
    return header.length;
}

bool connection_read(Connection *connection)
{
    uint8_t chunk[1 << 16];
    ssize_t got = recv(connection->fd, chunk, sizeof chunk, MSG_DONTWAIT);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    GByteArray *input = g_byte_array_append(connection->input, chunk, (unsigned)got);
    size_t used = 0, length;
    while ((length = handle_record(connection, input->data + used, input->len - used)))
        used += length;
    g_byte_array_remove_range(input, 0, (unsigned)used);
    return true;
}

GPollFD connection_flush(Connection *connection)
{
    GByteArray *output = connection->output;
    ssize_t sent =
        output->len ? send(connection->fd, output->data, output->len, MSG_DONTWAIT | MSG_NOSIGNAL)
                    : 0;
    if (sent > 0)
        g_byte_array_remove_range(output, 0, (unsigned)sent);
    return (GPollFD){.fd = connection->fd, .events = output->len ? G_IO_IN | G_IO_OUT : G_IO_IN};
}
