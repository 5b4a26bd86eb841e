#include "model/counters.h"

#include <string.h>

enum { ON_QP1, ON_OWN_QP, OWN_QP = 77, EXTENDED_ERRORS = 0x2, SHORT_EXTENDED_SIZE = 72 };

/* In the order of the selection bits. */
static const struct {
    enum MAD_FIELDS basic, extended;
} twins[] = {
    {IB_PC_ERR_SYM_F, IB_PC_EXT_ERR_SYM_F},
    {IB_PC_LINK_RECOVERS_F, IB_PC_EXT_LINK_RECOVERS_F},
    {IB_PC_LINK_DOWNED_F, IB_PC_EXT_LINK_DOWNED_F},
    {IB_PC_ERR_RCV_F, IB_PC_EXT_ERR_RCV_F},
    {IB_PC_ERR_PHYSRCV_F, IB_PC_EXT_ERR_PHYSRCV_F},
    {IB_PC_ERR_SWITCH_REL_F, IB_PC_EXT_ERR_SWITCH_REL_F},
    {IB_PC_XMT_DISCARDS_F, IB_PC_EXT_XMT_DISCARDS_F},
    {IB_PC_ERR_XMTCONSTR_F, IB_PC_EXT_ERR_XMTCONSTR_F},
    {IB_PC_ERR_RCVCONSTR_F, IB_PC_EXT_ERR_RCVCONSTR_F},
    {IB_PC_ERR_LOCALINTEG_F, IB_PC_EXT_ERR_LOCALINTEG_F},
    {IB_PC_ERR_EXCESS_OVR_F, IB_PC_EXT_ERR_EXCESS_OVR_F},
    {IB_PC_VL15_DROPPED_F, IB_PC_EXT_VL15_DROPPED_F},
    {IB_PC_XMT_BYTES_F, IB_PC_EXT_XMT_BYTES_F},
    {IB_PC_RCV_BYTES_F, IB_PC_EXT_RCV_BYTES_F},
    {IB_PC_XMT_PKTS_F, IB_PC_EXT_XMT_PKTS_F},
    {IB_PC_RCV_PKTS_F, IB_PC_EXT_RCV_PKTS_F},
    {IB_PC_XMT_WAIT_F, IB_PC_EXT_XMT_WAIT_F},
};

static ModelPortCounters *counters_of(ModelCounters *agent, unsigned port)
{
    const ModelNode *node = agent->port->node;
    if (agent->boots != node->boots)
        memset(agent->ports, 0, (node->n_ports + 1) * sizeof *agent->ports);
    agent->boots = node->boots;
    return &agent->ports[port];
}

static void add_until_full(uint8_t *counters, enum MAD_FIELDS counter, uint64_t amount)
{
    uint8_t ones[IB_PC_DATA_SZ];
    uint64_t full = field_get(memset(ones, 0xFF, sizeof ones), counter);
    field_set(counters, counter, (unsigned)MIN(field_get(counters, counter) + amount, full));
}

void model_count(ModelCounters *agent, unsigned port, enum MAD_FIELDS counter, uint64_t amount)
{
    ModelPortCounters *at = counters_of(agent, port);
    add_until_full(at->basic, counter, amount);
    for (size_t i = 0; i < G_N_ELEMENTS(twins); i++)
        if (twins[i].basic == counter)
            field_set64(at->extended, twins[i].extended,
                        field_get64(at->extended, twins[i].extended) + amount);
}

void model_reset_counters(ModelCounters *agent, unsigned port)
{
    *counters_of(agent, port) = (ModelPortCounters){0};
}

static void describe(const ModelCounters *agent, uint8_t *data)
{
    memset(data, 0, IB_PC_DATA_SZ);
    field_set(data, IB_CPI_CAPMASK_F, agent->capabilities);
    field_set(data, IB_CPI_CAPMASK2_F, agent->has_extended_errors ? EXTENDED_ERRORS : 0);
}

static unsigned redirect(const ModelCounters *agent, uint8_t *mad)
{
    uint8_t *data = mad + IB_PC_DATA_OFFS;
    describe(agent, data);
    field_set(mad, IB_MAD_ATTRID_F, CLASS_PORT_INFO);
    field_set(data, IB_CPI_REDIRECT_LID_F, model_lid(agent->port));
    field_set(data, IB_CPI_REDIRECT_PKEY_F, WIRE_DEFAULT_PKEY);
    field_set(data, IB_CPI_REDIRECT_QP_F, OWN_QP);
    field_set(data, IB_CPI_REDIRECT_QKEY_F, IB_DEFAULT_QP1_QKEY);
    return IB_MAD_STS_REDIRECT;
}

static void serve_basic(const ModelCounters *agent, ModelPortCounters *at, bool is_set,
                        uint8_t *data)
{
    unsigned chosen =
        field_get(data, IB_PC_COUNTER_SELECT_F) | field_get(data, IB_PC_COUNTER_SELECT2_F) << 16;
    for (size_t i = 0; i < G_N_ELEMENTS(twins); i++) {
        if (is_set && chosen >> i & 1)
            field_set(at->basic, twins[i].basic, 0);
        field_copy(data, at->basic, twins[i].basic);
    }
    if (!(agent->capabilities & AGENT_WAIT))
        field_set(data, IB_PC_XMT_WAIT_F, g_rand_int(agent->port->node->model->random));
}

static void serve_sums(ModelCounters *agent, uint8_t *data)
{
    ModelPortCounters sums = {0};
    for (unsigned port = 1; port <= agent->port->node->n_ports; port++)
        for (size_t i = 0; i < G_N_ELEMENTS(twins) - agent->sums_omit_waiting; i++)
            add_until_full(sums.basic, twins[i].basic,
                           field_get(counters_of(agent, port)->basic, twins[i].basic));
    serve_basic(agent, &sums, false, data);
}

/* What an agent does not offer holds whatever it likes. */
static unsigned serve_extended(const ModelCounters *agent, const ModelPortCounters *at, bool is_set,
                               uint8_t *data)
{
    enum { FIRST_COUNTER_AT = 8 };
    if (is_set || !(agent->capabilities & (AGENT_EXTENDED | AGENT_WITHOUT_CASTS)))
        model_breach(agent->port, RULE_ATTRIBUTE, "extended counters were set, or not offered");
    if (agent->refuses_extended)
        return IB_MAD_STS_METHOD_ATTR_NOT_SUPPORTED;
    memset(data + FIRST_COUNTER_AT, 0x5A, IB_PC_DATA_SZ - FIRST_COUNTER_AT);
    memcpy(data + FIRST_COUNTER_AT, at->extended + FIRST_COUNTER_AT,
           (agent->has_extended_errors ? IB_PC_DATA_SZ : SHORT_EXTENDED_SIZE) - FIRST_COUNTER_AT);
    return 0;
}

/* Returns the status. */
static unsigned serve(ModelCounters *agent, uint8_t *mad, bool is_set)
{
    uint8_t *data = mad + IB_PC_DATA_OFFS;
    const ModelPort *end = agent->port;
    unsigned attribute = field_get(mad, IB_MAD_ATTRID_F);
    unsigned number = field_get(data, IB_PC_PORT_SELECT_F);
    if (attribute == CLASS_PORT_INFO) {
        describe(agent, data);
        return 0;
    }
    if (number == 0xFF && attribute == IB_GSI_PORT_COUNTERS && !is_set &&
        agent->capabilities & AGENT_SUMS) {
        serve_sums(agent, data);
        return 0;
    }
    if (end->node->is_switch ? number == 0 || number > end->node->n_ports : number != end->number) {
        model_breach(end, RULE_ATTRIBUTE, "counters of port %u", number);
        return IB_MAD_STS_INV_ATTR_VALUE;
    }
    if (attribute == IB_GSI_PORT_COUNTERS_EXT)
        return serve_extended(agent, counters_of(agent, number), is_set, data);
    if (attribute != IB_GSI_PORT_COUNTERS)
        return IB_MAD_STS_METHOD_ATTR_NOT_SUPPORTED;
    serve_basic(agent, counters_of(agent, number), is_set, data);
    return 0;
}

static void on_request(void *data, const ModelMessage *request)
{
    ModelCounters *agent = data;
    uint8_t mad[IB_MAD_SIZE];
    memcpy(mad, request->mad.bytes, sizeof mad);
    bool is_set = field_get(mad, IB_MAD_METHOD_F) == IB_MAD_METHOD_SET;
    ++*(is_set ? &agent->n_sets : &agent->n_gets);
    if (agent->is_mute)
        return;
    bool sends_on = agent->redirects && request->agent == ON_QP1;
    wire_make_response(mad, sends_on ? redirect(agent, mad) : serve(agent, mad, is_set));
    ModelMessage answer = *request;
    answer.mad.bytes = mad;
    if (!is_set || !agent->hides_sets)
        model_file_send(agent->file, &answer);
}

ModelCounters *model_counters_new(ModelPort *end_port)
{
    ModelCounters *agent =
        g_malloc0(sizeof *agent + (end_port->node->n_ports + 1) * sizeof *agent->ports);
    agent->capabilities = AGENT_SUMS | AGENT_EXTENDED | AGENT_WAIT;
    agent->port = end_port;
    agent->file = model_file_open(end_port, on_request, agent);
    ModelAgent wish = {IB_PERFORMANCE_CLASS, 1,
                       .methods = {1 << IB_MAD_METHOD_GET | 1 << IB_MAD_METHOD_SET}};
    g_assert_cmpint(model_file_register(agent->file, &wish), ==, ON_QP1);
    wish.own_qp = OWN_QP;
    g_assert_cmpint(model_file_register(agent->file, &wish), ==, ON_OWN_QP);
    return agent;
}

void model_counters_free(ModelCounters *agent)
{
    model_file_close(agent->file);
    g_free(agent);
}
