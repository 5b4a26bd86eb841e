#include "model/kernel.h"

#include <errno.h>

#include "model/device.h"

enum { MAX_AGENTS = 32 };

typedef struct {
    ModelAgent wish;
    uint32_t high_tid; /* 0 for a free slot */
} Registration;

struct ModelFile {
    ModelPort *port;
    ModelReader *read;
    void *reader;
    GArray *agents;
    GHashTable *waiting; /* by class and the lower half of the TID */
};

/* A request that awaits its response. */
typedef struct {
    int64_t key;
    ModelFile *file;
    ModelMessage message;
    Timer timer;
    uint8_t mad[];
} Waiting;

static void waiting_free(void *data)
{
    Waiting *waiting = data;
    timer_stop(&waiting->timer);
    g_free(waiting);
}

ModelFile *model_file_open(ModelPort *port, ModelReader *read, void *reader)
{
    g_assert(model_is_end_port(port));
    ModelFile *file = g_new(ModelFile, 1);
    *file = (ModelFile){port, read, reader, g_array_new(false, true, sizeof(Registration)),
                        g_hash_table_new_full(g_int64_hash, g_int64_equal, waiting_free, NULL)};
    port->files = g_slist_append(port->files, file);
    return file;
}

void model_file_close(ModelFile *file)
{
    file->port->files = g_slist_remove(file->port->files, file);
    g_hash_table_unref(file->waiting);
    g_array_unref(file->agents);
    g_free(file);
}

static Registration *registration(const ModelFile *file, unsigned agent)
{
    if (agent >= file->agents->len)
        return NULL;
    Registration *slot = &g_array_index(file->agents, Registration, agent);
    return slot->high_tid ? slot : NULL;
}

/* The file that owns any of the wish's methods, and its agent. */
static ModelFile *find_owner(const ModelPort *port, const ModelAgent *wish, unsigned *agent)
{
    for (GSList *link = port->files; link; link = link->next) {
        ModelFile *file = link->data;
        for (*agent = 0; *agent < file->agents->len; ++*agent) {
            const Registration *slot = registration(file, *agent);
            if (slot && slot->wish.class == wish->class && slot->wish.version == wish->version &&
                slot->wish.own_qp == wish->own_qp &&
                (slot->wish.methods[0] & wish->methods[0] ||
                 slot->wish.methods[1] & wish->methods[1]))
                return file;
        }
    }
    return NULL;
}

int model_file_register(ModelFile *file, const ModelAgent *agent)
{
    unsigned id;
    bool is_smp = agent->class == IB_SMI_CLASS || agent->class == IB_SMI_DIRECT_CLASS;
    if ((is_smp && agent->rmpp) || find_owner(file->port, agent, &id))
        return -EINVAL;
    for (id = 0; registration(file, id);)
        id++;
    if (id == MAX_AGENTS)
        return -ENOMEM;
    g_array_set_size(file->agents, MAX(file->agents->len, id + 1));
    g_array_index(file->agents, Registration, id) =
        (Registration){*agent, ++file->port->node->model->n_agents};
    return (int)id;
}

static gboolean is_of_agent(void *waiting, void *value G_GNUC_UNUSED, void *agent)
{
    return ((Waiting *)waiting)->message.agent == GPOINTER_TO_UINT(agent);
}

int model_file_unregister(ModelFile *file, unsigned agent)
{
    Registration *slot = registration(file, agent);
    if (!slot)
        return -EINVAL;
    slot->high_tid = 0;
    g_hash_table_foreach_remove(file->waiting, is_of_agent, GUINT_TO_POINTER(agent));
    return 0;
}

static bool is_response(const uint8_t *mad)
{
    return field_get(mad, IB_MAD_RESPONSE_F) ||
           field_get(mad, IB_MAD_METHOD_F) == IB_MAD_METHOD_TRAP_REPRESS;
}

static bool is_rmpp(const uint8_t *mad)
{
    return field_get(mad, IB_MAD_MGMTCLASS_F) == IB_SA_CLASS &&
           field_get(mad, IB_SA_RMPP_FLAGS_F) & IB_RMPP_FLAG_ACTIVE;
}

static int64_t key_of(const uint8_t *mad)
{
    return (int64_t)field_get(mad, IB_MAD_MGMTCLASS_F) << 32 |
           (uint32_t)field_get64(mad, IB_MAD_TRID_F);
}

static bool directed_route_is_legal(const ModelPort *port, const Mad *mad)
{
    const uint8_t *bytes = mad->bytes;
    unsigned n_hops = field_get(bytes, IB_DRSMP_HOPCNT_F);
    unsigned pointer = field_get(bytes, IB_DRSMP_HOPPTR_F);
    bool returning = field_get(bytes, IB_DRSMP_DIRECTION_F);
    if (n_hops > WIRE_MAX_HOPS || returning != is_response(bytes) ||
        pointer != (returning ? n_hops + 1 : 0))
        return model_breach(port, RULE_DIRECTED_ROUTE, "hop count %u, pointer %u, direction %d",
                            n_hops, pointer, returning);
    if (mad->peer.lid != WIRE_PERMISSIVE_LID ||
        field_get(bytes, IB_DRSMP_DRSLID_F) != WIRE_PERMISSIVE_LID ||
        field_get(bytes, IB_DRSMP_DRDLID_F) != WIRE_PERMISSIVE_LID)
        return model_breach(port, RULE_DIRECTED_ROUTE, "a LID is not the permissive one");
    unsigned first = bytes[returning ? WIRE_RETURN_PATH + n_hops : WIRE_INITIAL_PATH + 1];
    if (n_hops && !port->node->is_switch && first != port->number)
        return model_breach(port, RULE_DIRECTED_ROUTE, "the first hop is port %u", first);
    return true;
}

static void check_sa_reply(const ModelPort *port, const ModelMessage *message)
{
    const uint8_t *mad = message->mad.bytes;
    unsigned method = field_get(mad, IB_MAD_METHOD_F), status = field_get(mad, IB_MAD_STATUS_F);
    bool is_table = method == IB_MAD_METHOD_GET_TABLE || method == IB_MAD_METHOD_GETMULTI;
    size_t record_size = 8 * field_get(mad, IB_SA_ATTROFFS_F);
    size_t records_size = message->mad.length - IB_SA_DATA_OFFS;
    if (is_table ? status == 0 && !is_rmpp(mad) : is_rmpp(mad))
        model_breach(port, RULE_RMPP, "a reply to method %#x must %sbe RMPP", method,
                     is_table ? "" : "not ");
    if (status == 0 && is_rmpp(mad) && records_size && (!record_size || records_size % record_size))
        model_breach(port, RULE_SA_REPLY, "%zu bytes are no whole number of %zu-byte records",
                     records_size, record_size);
    if (field_get64(mad, IB_SA_MKEY_F))
        model_breach(port, RULE_SA_REPLY, "it shows an SM_Key");
}

static bool header_is_legal(const ModelPort *port, const ModelAgent *agent, const Mad *mad)
{
    unsigned class = field_get(mad->bytes, IB_MAD_MGMTCLASS_F);
    unsigned method = field_get(mad->bytes, IB_MAD_METHOD_F);
    bool is_smp = wire_is_smp(mad->bytes);
    bool agent_is_smp = agent->class == IB_SMI_CLASS || agent->class == IB_SMI_DIRECT_CLASS;
    if (field_get(mad->bytes, IB_MAD_BASEVER_F) != 1 || is_smp != agent_is_smp ||
        (is_smp && field_get(mad->bytes, IB_MAD_CLASSVER_F) != 1))
        return model_breach(port, RULE_MAD_HEADER, "bad version, or class %#x on agent of %#x",
                            class, agent->class);
    if (is_smp && method != IB_MAD_METHOD_GET && method != IB_MAD_METHOD_SET &&
        method != IB_MAD_METHOD_TRAP && method != IB_MAD_METHOD_TRAP_REPRESS)
        return model_breach(port, RULE_MAD_HEADER, "an SMP with method %#x", method);
    if (is_smp != (mad->peer.qp == 0) || mad->peer.pkey_index >= model_pkey_cap(port))
        return model_breach(port, RULE_MAD_ADDRESS, "class %#x to QP %u, P_Key index %u", class,
                            mad->peer.qp, mad->peer.pkey_index);
    return class != IB_SMI_DIRECT_CLASS || directed_route_is_legal(port, mad);
}

/* The kernel takes these, and the sender comes to regret it. */
static void check_habits(const ModelPort *port, const ModelMessage *message)
{
    const uint8_t *mad = message->mad.bytes;
    unsigned method = field_get(mad, IB_MAD_METHOD_F);
    bool unanswered = is_response(mad) || method == IB_MAD_METHOD_TRAP;
    if (unanswered != (message->timeout_ms == 0) && method != IB_MAD_METHOD_SEND)
        model_breach(port, RULE_TIMEOUT, "method %#x%s with a timeout of %u ms", method,
                     is_response(mad) ? " in response" : "", message->timeout_ms);
    if (is_rmpp(mad) && message->retries == 0)
        model_breach(port, RULE_RMPP, "without retries, one late ACK ends the transfer");
    if (!wire_is_smp(mad) && message->qkey != IB_DEFAULT_QP1_QKEY)
        model_breach(port, RULE_MAD_ADDRESS, "Q_Key %#x", message->qkey);
    if (field_get(mad, IB_MAD_MGMTCLASS_F) == IB_SA_CLASS && is_response(mad) &&
        method != IB_MAD_METHOD_REPORT)
        check_sa_reply(port, message);
}

/* A long message arrives whole, under the RMPP header of its first segment. */
static void fill_rmpp_header(uint8_t *mad, size_t length)
{
    enum { SEGMENT_DATA = IB_MAD_SIZE - IB_SA_DATA_OFFS, SA_HEADER = 20 };
    size_t data = length - IB_SA_DATA_OFFS;
    size_t n_segments = MAX((data + SEGMENT_DATA - 1) / SEGMENT_DATA, 1);
    unsigned flags = IB_RMPP_FLAG_ACTIVE | IB_RMPP_FLAG_FIRST;
    field_set(mad, IB_SA_RMPP_VERS_F, 1);
    field_set(mad, IB_SA_RMPP_TYPE_F, IB_RMPP_TYPE_DATA);
    field_set(mad, IB_SA_RMPP_FLAGS_F, n_segments == 1 ? flags | IB_RMPP_FLAG_LAST : flags);
    field_set(mad, IB_SA_RMPP_SEGNUM_F, 1);
    field_set(mad, IB_SA_RMPP_LEN_F, (unsigned)(data + n_segments * SA_HEADER));
}

static void transmit(const ModelFile *file, const ModelMessage *message)
{
    const Mad *mad = &message->mad;
    unsigned qp = registration(file, message->agent)->wish.own_qp;
    if (!qp)
        qp = !wire_is_smp(mad->bytes);
    file->port->node->model->counts.requests += qp == 0 && !is_response(mad->bytes);
    file->port->has_sent_own_trap |= field_get(mad->bytes, IB_MAD_METHOD_F) == IB_MAD_METHOD_TRAP;
    packet_send(file->port, &mad->peer, qp, message->qkey, mad->bytes, mad->length);
}

static void time_out(void *data)
{
    Waiting *waiting = data;
    ModelFile *file = waiting->file;
    if (waiting->message.retries > 0) {
        waiting->message.retries--;
        ModelCounts *counts = &file->port->node->model->counts;
        if (field_get(waiting->mad, IB_MAD_MGMTCLASS_F) == IB_SA_CLASS) {
            counts->sa_resends++;
            counts->path_resends +=
                field_get(waiting->mad, IB_MAD_ATTRID_F) == IB_SA_ATTR_PATHRECORD;
        }
        transmit(file, &waiting->message);
        timer_start(&waiting->timer, MILLISECONDS(waiting->message.timeout_ms));
        return;
    }
    /* A copy of exactly this size, so that AddressSanitizer sees a read beyond it. */
    g_autofree uint8_t *header = g_memdup2(waiting->mad, WIRE_HEADER_SIZE);
    ModelMessage message = waiting->message;
    message.mad = (Mad){message.mad.peer, true, WIRE_HEADER_SIZE, header};
    g_hash_table_remove(file->waiting, waiting);
    file->port->node->model->counts.timeouts++;
    file->read(file->reader, &message);
}

/* The message as it goes on the wire, which is 256 bytes unless it is RMPP. */
static Waiting *prepare(ModelFile *file, const Registration *agent, const ModelMessage *message)
{
    size_t length = message->mad.length;
    Waiting *sent = g_malloc0(sizeof *sent + MAX(length, IB_MAD_SIZE));
    memcpy(sent->mad, message->mad.bytes, length);
    sent->key = key_of(sent->mad);
    sent->file = file;
    sent->message = *message;
    sent->message.mad.bytes = sent->mad;
    sent->message.mad.length = is_rmpp(sent->mad) ? MAX(length, IB_SA_DATA_OFFS) : IB_MAD_SIZE;
    if (is_rmpp(sent->mad))
        fill_rmpp_header(sent->mad, sent->message.mad.length);
    if (!is_response(sent->mad))
        field_set64(sent->mad, IB_MAD_TRID_F,
                    (uint64_t)agent->high_tid << 32 | (uint32_t)sent->key);
    timer_init(&sent->timer, file->port->node->model->clock, time_out, sent);
    return sent;
}

static bool length_is_legal(const ModelPort *port, const ModelAgent *agent, const Mad *mad)
{
    enum { SHORTEST = 36 };
    if (mad->length >= SHORTEST &&
        (mad->length <= IB_MAD_SIZE || (agent->rmpp && is_rmpp(mad->bytes))))
        return true;
    return model_breach(port, RULE_MAD_LENGTH, "%zu bytes without RMPP", mad->length);
}

int model_file_send(ModelFile *file, const ModelMessage *message)
{
    const Registration *agent = registration(file, message->agent);
    if (!agent || !length_is_legal(file->port, &agent->wish, &message->mad))
        return -EINVAL;
    g_autofree Waiting *sent = prepare(file, agent, message);
    if (!header_is_legal(file->port, &agent->wish, &sent->message.mad))
        return -EINVAL;
    bool is_request = !is_response(sent->mad);
    if (is_request && g_hash_table_contains(file->waiting, sent)) {
        model_breach(file->port, RULE_UNIQUE_TID, "%#x is outstanding", (uint32_t)sent->key);
        return -EINVAL;
    }

    check_habits(file->port, &sent->message);
    transmit(file, &sent->message);
    if (is_request && message->timeout_ms) {
        timer_start(&sent->timer, MILLISECONDS(message->timeout_ms));
        g_hash_table_add(file->waiting, g_steal_pointer(&sent));
    }
    return 0;
}

static void deliver(ModelFile *file, unsigned agent, const ModelPacket *packet)
{
    /* An agent without RMPP sees the first segment alone, and never acknowledges it. */
    size_t length = packet->length;
    if (!registration(file, agent)->wish.rmpp)
        length = MIN(length, IB_MAD_SIZE);
    file->read(file->reader, &(ModelMessage){.agent = agent,
                                             .qkey = IB_DEFAULT_QP1_QKEY,
                                             .mad = {packet->source, false, length, packet->mad}});
}

static void receive_response(const ModelPort *port, const ModelPacket *packet)
{
    int64_t key = key_of(packet->mad);
    for (GSList *link = port->files; link; link = link->next) {
        ModelFile *file = link->data;
        Waiting *waiting = g_hash_table_lookup(file->waiting, &key);
        if (!waiting ||
            field_get64(waiting->mad, IB_MAD_TRID_F) != field_get64(packet->mad, IB_MAD_TRID_F))
            continue;
        unsigned agent = waiting->message.agent;
        unsigned own_qp = registration(file, agent)->wish.own_qp;
        if (waiting->message.mad.peer.has_grh != packet->source.has_grh ||
            packet->destination_qp != (own_qp ? own_qp : !wire_is_smp(packet->mad))) {
            model_breach(packet->sender, RULE_MAD_ADDRESS, "a reply lacks its request's QP or GRH");
            return;
        }
        g_hash_table_remove(file->waiting, waiting);
        deliver(file, agent, packet);
        return;
    }
}

void kernel_receive(ModelPacket *packet)
{
    const ModelPort *port = model_end_port(packet->entry);
    if (is_response(packet->mad)) {
        receive_response(port, packet);
        return;
    }
    unsigned method = field_get(packet->mad, IB_MAD_METHOD_F), agent;
    ModelAgent wish = {.class = field_get(packet->mad, IB_MAD_MGMTCLASS_F),
                       .version = field_get(packet->mad, IB_MAD_CLASSVER_F),
                       .own_qp = packet->destination_qp > 1 ? packet->destination_qp : 0};
    wish.methods[method / 64] = UINT64_C(1) << method % 64;
    ModelFile *owner = find_owner(port, &wish, &agent);
    if (owner)
        deliver(owner, agent, packet);
    else if (!wish.own_qp && (method == IB_MAD_METHOD_GET || method == IB_MAD_METHOD_SET))
        packet_answer(packet, IB_MAD_STS_METHOD_ATTR_NOT_SUPPORTED);
}

static void advertise_manager(ModelPort *port, bool has_manager)
{
    unsigned others = model_port_get(port, IB_PORT_CAPMASK_F) & ~(unsigned)WIRE_CAN_BE_SM;
    port->has_manager = has_manager;
    field_set(port->info, IB_PORT_CAPMASK_F, has_manager ? others | WIRE_CAN_BE_SM : others);
    trap_local_change(port, 0);
}

bool model_claim_manager(ModelPort *port)
{
    if (port->has_manager)
        return false;
    unsigned agent;
    ModelAgent sm_info = {IB_SMI_DIRECT_CLASS, 1, .methods = {1 << IB_MAD_METHOD_GET}};
    if (!find_owner(port, &sm_info, &agent))
        model_breach(port, RULE_AGENTS_FIRST, "IsSM is set, and nothing would answer SMInfo");
    port->node->model->n_managers++;
    advertise_manager(port, true);
    return true;
}

void model_release_manager(ModelPort *port)
{
    advertise_manager(port, false);
}
