#include "model/hosts.h"

#include "model/device.h"

#define EVENT_DELAY MILLISECONDS(1)

enum { SENDS_PER_TRY = 10, LONGEST_BACKOFF_LOG = 4, GID_SIZE = 16, EXACTLY = 2 };

/* Byte offsets in a PathRecord and in an MCMemberRecord. */
enum {
    PATH_DGID = 8,
    PATH_SGID = 24,
    PATH_DLID = 40,
    PATH_SLID = 42,
    PATH_HOP_LIMIT = 47,
    PATH_REVERSIBLE = 49,
    PATH_PKEY = 50,
    PATH_MTU = 54,
    PATH_RATE = 55,
    PATH_LIFETIME = 56,
};
enum { GROUP_PORT_GID = 16, GROUP_MLID = 36, GROUP_MTU = 38, GROUP_RATE = 42 };

static const struct Client {
    unsigned method, attribute;
    uint64_t mask;
    unsigned timeout_ms;
} clients[] = {
    [QUERY_CLASS_PORT_INFO] = {IB_MAD_METHOD_GET, CLASS_PORT_INFO, 0, 2000},
    [QUERY_JOIN_BROADCAST] = {IB_MAD_METHOD_SET, IB_SA_ATTR_MCRECORD, 0x10083, 3000},
    [QUERY_JOIN_ALL_HOSTS] = {IB_MAD_METHOD_SET, IB_SA_ATTR_MCRECORD, 0x173F7, 3000},
    [QUERY_PATH_IPOIB] = {IB_MAD_METHOD_GET, IB_SA_ATTR_PATHRECORD, 0x340C, 1000},
    [QUERY_PATH_CM_IPV4] = {IB_MAD_METHOD_GET, IB_SA_ATTR_PATHRECORD, 0x780F, 2000},
    [QUERY_PATH_CM_IPV6] = {IB_MAD_METHOD_GET, IB_SA_ATTR_PATHRECORD, 0x3C0F, 2000},
    [QUERY_PATH_SRP] = {IB_MAD_METHOD_GET, IB_SA_ATTR_PATHRECORD, 0x300F, 1000},
    [QUERY_PATH_ACM_BY_LID] = {IB_MAD_METHOD_GET, IB_SA_ATTR_PATHRECORD, 0x30, 2000},
};

/* In units of 100 Mb/s, by rate code. */
static const unsigned rates[] = {0,    0,    25,  100,  300,  50,   200,   400,  600,
                                 800,  1200, 140, 560,  1120, 1680, 250,   1000, 2000,
                                 3000, 280,  500, 4000, 6000, 8000, 12000, 16000};

static unsigned rate_of(uint8_t selector_and_code)
{
    unsigned code = selector_and_code & 0x3F;
    return code < G_N_ELEMENTS(rates) ? rates[code] : 0;
}

static void write_gid(uint8_t *gid, const ModelPort *port)
{
    field_set64(gid, IB_GID_PREFIX_F, field_get64(port->info, IB_PORT_GID_PREFIX_F));
    field_set64(gid, IB_GID_GUID_F, port->guid);
}

static unsigned ipoib_pkey(const ModelHost *host)
{
    return model_pkey(host->port, 0) | WIRE_FULL_MEMBER;
}

static void write_join(const ModelQuery *query, uint8_t *record)
{
    const ModelHost *host = query->host;
    bool is_broadcast = query->kind == QUERY_JOIN_BROADCAST;
    if (!is_broadcast)
        memcpy(record, host->queries[QUERY_JOIN_BROADCAST].record, QUERY_RECORD_SIZE);
    field_set64(record, IB_GID_PREFIX_F, 0xFF12401B00000000 | ipoib_pkey(host) << 16);
    field_set64(record, IB_GID_GUID_F, is_broadcast ? 0xFFFFFFFF : 1);
    write_gid(record + GROUP_PORT_GID, host->port);
    field_set(record, IB_SA_MCM_PKEY_F, ipoib_pkey(host));
    field_set(record, IB_SA_MCM_JOIN_STATE_F, 1);
}

static void write_path_query(const ModelQuery *query, uint8_t *record)
{
    /* What the mask leaves out may hold anything; the ServiceID is an input, and no filter. */
    const ModelPort *port = query->host->port;
    device_scramble(port->node->model, record, QUERY_RECORD_SIZE);
    if (query->kind == QUERY_PATH_ACM_BY_LID) {
        word_set(record + PATH_DLID, model_lid(query->target));
        word_set(record + PATH_SLID, model_lid(port));
        return;
    }
    write_gid(record + PATH_DGID, query->target);
    write_gid(record + PATH_SGID, port);
    record[PATH_REVERSIBLE] = 0x81;
    word_set(record + PATH_PKEY, ipoib_pkey(query->host));
}

static void send_query(void *data)
{
    ModelQuery *query = data;
    ModelHost *host = query->host;
    const struct Client *client = &clients[query->kind];
    uint8_t mad[IB_MAD_SIZE] = {0};
    wire_start(mad, IB_SA_CLASS, client->method, client->attribute);
    field_set64(mad, IB_MAD_TRID_F, query->tid = ++host->last_tid);
    field_set64(mad, IB_SA_COMPMASK_F, client->mask);
    if (client->attribute == IB_SA_ATTR_MCRECORD)
        write_join(query, mad + IB_SA_DATA_OFFS);
    else if (client->attribute == IB_SA_ATTR_PATHRECORD)
        write_path_query(query, mad + IB_SA_DATA_OFFS);

    MadAddress manager = {
        .lid = (uint16_t)model_port_get(host->port, IB_PORT_SMLID_F),
        .sl = (uint8_t)model_port_get(host->port, IB_PORT_SMSL_F),
        .pkey_index = (uint16_t)MAX(model_find_pkey(host->port, WIRE_DEFAULT_PKEY), 0),
        .qp = 1,
    };
    model_file_send(host->file, &(ModelMessage){.timeout_ms = client->timeout_ms / SENDS_PER_TRY,
                                                .retries = SENDS_PER_TRY - 1,
                                                .qkey = IB_DEFAULT_QP1_QKEY,
                                                .mad = {manager, false, sizeof mad, mad}});
}

static void cancel(ModelQuery *query)
{
    query->tid = query->failures = 0;
    query->status = QUERY_UNANSWERED;
    timer_stop(&query->next_try);
}

static void begin(ModelQuery *query)
{
    cancel(query);
    timer_start(&query->next_try, 0);
}

void model_host_ask_path(ModelHost *host, QueryKind kind, const ModelPort *target)
{
    host->queries[kind].target = target;
    begin(&host->queries[kind]);
}

unsigned model_host_carrier(const ModelHost *host)
{
    const ModelQuery *join = &host->queries[QUERY_JOIN_BROADCAST];
    return join->status == 0 ? word_get(join->record + GROUP_MLID) : 0;
}

static void check_group(const ModelQuery *query)
{
    const uint8_t *record = query->record;
    const ModelPort *port = query->host->port;
    uint8_t asked[QUERY_RECORD_SIZE] = {0};
    write_join(query, asked);
    unsigned mlid = word_get(record + GROUP_MLID), mtu = record[GROUP_MTU] & 0x3F;
    if (memcmp(record, asked, 2 * GID_SIZE) != 0 ||
        !(field_get(record, IB_SA_MCM_JOIN_STATE_F) & 1))
        model_breach(port, RULE_SA_REPLY, "a join's reply names another group, port or state");
    if (mlid < WIRE_FIRST_MLID || mlid == WIRE_PERMISSIVE_LID || mtu == 0 ||
        record[GROUP_MTU] >> 6 != EXACTLY || record[GROUP_RATE] >> 6 != EXACTLY ||
        !rate_of(record[GROUP_RATE]) || !field_get(record, IB_SA_MCM_QKEY_F) ||
        (field_get(record, IB_SA_MCM_PKEY_F) | WIRE_FULL_MEMBER) != ipoib_pkey(query->host))
        model_breach(port, RULE_SA_REPLY, "the record of the group with MLID %#x is incomplete",
                     mlid);
    if (mtu > model_port_get(port, IB_PORT_MTU_CAP_F))
        model_breach(port, RULE_SA_REPLY, "joined to a group whose MTU is beyond the port");
}

typedef struct {
    unsigned mtu, rate;
} Narrowest;

static bool narrow(ModelPort *out, void *data)
{
    Narrowest *narrowest = data;
    narrowest->mtu = MIN(narrowest->mtu, model_port_get(out, IB_PORT_NEIGHBOR_MTU_F));
    narrowest->rate = MIN(narrowest->rate, model_link_rate(out));
    return true;
}

static void check_path(const ModelQuery *query)
{
    const uint8_t *record = query->record;
    ModelPort *port = query->host->port;
    if (!(record[PATH_REVERSIBLE] & 0x80) || record[PATH_HOP_LIMIT] > 1 ||
        record[PATH_MTU] >> 6 != EXACTLY || record[PATH_RATE] >> 6 != EXACTLY ||
        record[PATH_LIFETIME] >> 6 != EXACTLY || !(record[PATH_MTU] & 0x3F) ||
        !rate_of(record[PATH_RATE]))
        model_breach(port, RULE_SA_REPLY, "a path's reversible bit, hop limit or selectors");

    unsigned lid = word_get(record + PATH_DLID);
    Narrowest route = {model_port_get(port, IB_PORT_MTU_CAP_F), G_MAXUINT};
    const ModelPort *reached = model_follow(port, lid, narrow, &route);
    if (!reached || model_end_port(reached) != query->target ||
        !model_owns_lid(port, word_get(record + PATH_SLID)))
        model_breach(port, RULE_PATH_RECORD, "LID %u leads not to %s", lid,
                     query->target->node->name);
    else if ((record[PATH_MTU] & 0x3FU) > route.mtu || rate_of(record[PATH_RATE]) > route.rate)
        model_breach(port, RULE_PATH_RECORD, "MTU %#x or rate %#x is beyond the route to LID %u",
                     record[PATH_MTU], record[PATH_RATE], lid);
}

static void gain_carrier(ModelHost *host)
{
    Model *model = host->port->node->model;
    if (host->joins_all_hosts)
        begin(&host->queries[QUERY_JOIN_ALL_HOSTS]);
    const ModelNode *node = model_node(model, g_rand_int(model->random) % model->nodes->len);
    const ModelPort *peer = model_default_port(node);
    bool answers_arp = peer->host && model_host_carrier(peer->host);
    model_host_ask_path(host, QUERY_PATH_IPOIB, answers_arp ? peer : host->port);
}

static void take_reply(ModelQuery *query, const uint8_t *mad)
{
    const struct Client *client = &clients[query->kind];
    if (field_get(mad, IB_MAD_METHOD_F) != IB_MAD_METHOD_GET ||
        field_get(mad, IB_MAD_ATTRID_F) != client->attribute)
        model_breach(query->host->port, RULE_SA_REPLY, "it is no GetResp of attribute %#x",
                     client->attribute);
    query->status = (int)field_get(mad, IB_MAD_STATUS_F);
    memcpy(query->record, mad + IB_SA_DATA_OFFS, sizeof query->record);
    if (query->status == 0 && client->attribute == IB_SA_ATTR_MCRECORD)
        check_group(query);
    if (query->status == 0 && client->attribute == IB_SA_ATTR_PATHRECORD)
        check_path(query);
    if (query->status == 0 && query->kind == QUERY_JOIN_BROADCAST)
        gain_carrier(query->host);
}

static void read_message(void *reader, const ModelMessage *message)
{
    ModelHost *host = reader;
    uint32_t tid = (uint32_t)field_get64(message->mad.bytes, IB_MAD_TRID_F);
    for (ModelQuery *query = host->queries; query < host->queries + N_QUERY_KINDS; query++) {
        if (query->tid != tid)
            continue;
        query->tid = 0;
        if (!message->mad.timed_out)
            take_reply(query, message->mad.bytes);
        bool insists = clients[query->kind].attribute == IB_SA_ATTR_MCRECORD;
        if (message->mad.timed_out || (insists && query->status != 0)) {
            timer_start(&query->next_try, SECONDS(1 << MIN(query->failures, LONGEST_BACKOFF_LOG)));
            query->failures++;
        }
    }
}

static void handle_event(void *data)
{
    ModelHost *host = data;
    if (model_state(host->port) != LINK_ACTIVE)
        return;
    begin(&host->queries[QUERY_CLASS_PORT_INFO]);
    begin(&host->queries[QUERY_JOIN_BROADCAST]);
}

void host_notify(ModelHost *host)
{
    for (QueryKind kind = 0; kind < N_QUERY_KINDS; kind++)
        cancel(&host->queries[kind]);
    timer_start_within(&host->event, EVENT_DELAY);
}

void host_free(ModelHost *host)
{
    host_notify(host);
    timer_stop(&host->event);
    model_file_close(host->file);
    g_free(host);
}

void model_start_host(ModelPort *port)
{
    Clock *clock = port->node->model->clock;
    ModelHost *host = g_new0(ModelHost, 1);
    host->port = port;
    host->file = model_file_open(port, read_message, host);
    model_file_register(host->file, &(ModelAgent){.class = IB_SA_CLASS, .version = 2});
    timer_init(&host->event, clock, handle_event, host);
    for (QueryKind kind = 0; kind < N_QUERY_KINDS; kind++) {
        ModelQuery *query = &host->queries[kind];
        *query = (ModelQuery){.host = host, .kind = kind};
        timer_init(&query->next_try, clock, send_query, query);
    }
    port->host = host;
    host_notify(host);
}

void model_start_hosts(Model *model)
{
    for (ModelPort *port = NULL; (port = model_next_port(model, port));)
        if (!port->node->is_switch && !port->host)
            model_start_host(port);
}
