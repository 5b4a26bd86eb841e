/* sa-in-process TOPOLOGY [PARTITIONS]: brings a model fabric up, then hands the manager queries
 * from random hosts and discards the replies. Prints the CPU time of each kind as a line of JSON.
 */
#include <stdio.h>
#include <string.h>

#include "model/hosts.h"
#include "model/trial/subject.h"
#include "wire/records.h"
#include "wire/registry.h"

enum { N_PREPARED = 1 << 16, REQUEST_SIZE = SA_DATA_AT + 104 };
#define TIME_FOR_EACH MILLISECONDS(150)

typedef enum {
    ALL,
    BY_HOST_LID,
    BY_SWITCH_LID,
    BY_SOURCE_GID,
    BY_BOTH_GIDS,
    BY_TWO_PAIRS
} Selection;

typedef struct {
    const char *name;
    unsigned attribute, method;
    Selection selection;
    uint64_t components;
} Case;

static const Case cases[] = {
    {"PathRecord, as IPoIB asks", ATTR_PATH_RECORD, METHOD_GET, BY_BOTH_GIDS, 0x340C},
    {"PathRecord, to all", ATTR_PATH_RECORD, METHOD_GET_TABLE, BY_SOURCE_GID, 0x1008},
    {"MultiPathRecord, two by two", ATTR_MULTIPATH_RECORD, METHOD_GET_MULTI, BY_TWO_PAIRS,
     0x180000},
    {"ClassPortInfo", ATTR_CLASS_PORT_INFO, METHOD_GET, ALL, 0},
    {"NodeRecord, one", ATTR_NODE_RECORD, METHOD_GET, BY_HOST_LID, 1},
    {"NodeRecord, all", ATTR_NODE_RECORD, METHOD_GET_TABLE, ALL, 0},
    {"PortInfoRecord, one", ATTR_PORT_INFO_RECORD, METHOD_GET, BY_HOST_LID, 1},
    {"PortInfoRecord, all", ATTR_PORT_INFO_RECORD, METHOD_GET_TABLE, ALL, 0},
    {"LinkRecord, all", ATTR_LINK_RECORD, METHOD_GET_TABLE, ALL, 0},
    {"SwitchInfoRecord, all", ATTR_SWITCH_INFO_RECORD, METHOD_GET_TABLE, ALL, 0},
    {"SMInfoRecord, all", ATTR_SM_INFO_RECORD, METHOD_GET_TABLE, ALL, 0},
    {"LFT, a switch's", ATTR_LFT_RECORD, METHOD_GET_TABLE, BY_SWITCH_LID, 1},
    {"LFT, all", ATTR_LFT_RECORD, METHOD_GET_TABLE, ALL, 0},
    {"MFT, all", ATTR_MFT_RECORD, METHOD_GET_TABLE, ALL, 0},
    {"P_KeyTable, all", ATTR_PKEY_TABLE_RECORD, METHOD_GET_TABLE, ALL, 0},
    {"SLtoVL, a switch's", ATTR_SL_TO_VL_RECORD, METHOD_GET_TABLE, BY_SWITCH_LID, 1},
    {"VLArbitration, all", ATTR_VL_ARBITRATION_RECORD, METHOD_GET_TABLE, ALL, 0},
    {"MCMemberRecord, all", ATTR_MEMBER_RECORD, METHOD_GET_TABLE, ALL, 0},
    {"GUIDInfoRecord, all", ATTR_GUID_RECORD, METHOD_GET_TABLE, ALL, 0},
    {"ServiceRecord, registering", ATTR_SERVICE_RECORD, METHOD_SET, ALL, 0x57},
    {"ServiceRecord, all", ATTR_SERVICE_RECORD, METHOD_GET_TABLE, ALL, 0},
    {"InformInfo, subscribing", ATTR_INFORM_INFO, METHOD_SET, ALL, 0},
    {"InformInfoRecord, all", ATTR_INFORM_RECORD, METHOD_GET_TABLE, ALL, 0},
};

typedef struct {
    Lid from;
    uint8_t bytes[REQUEST_SIZE];
} Prepared;

static bool (*send_to_model)(Transport *, const Mad *, unsigned, GError **);
static size_t n_replies, n_records;

static bool count_reply(Transport *transport, const Mad *mad, unsigned timeout_ms, GError **error)
{
    if (get8(mad->bytes, MAD_CLASS) != CLASS_SA)
        return send_to_model(transport, mad, timeout_ms, error);
    if (get16(mad->bytes, MAD_STATUS))
        g_error("a query was refused with %#x", get16(mad->bytes, MAD_STATUS));
    size_t size = 8 * (size_t)get16(mad->bytes, SA_RECORD_WORDS);
    n_replies++;
    n_records += !get8(mad->bytes, RMPP_ACTIVE) ? 1 : size ? (mad->length - SA_DATA_AT) / size : 0;
    return true;
}

static const ModelPort *pick_port(Model *model, bool of_switch)
{
    for (;;) {
        ModelNode *node = model_node(model, g_rand_int(model->random) % model->nodes->len);
        if (node->is_switch == of_switch)
            return model_default_port(node);
    }
}

static void put_gid(uint8_t *gid, const ModelPort *port)
{
    put(gid, GID_PREFIX, LINK_LOCAL_PREFIX);
    put(gid, GID_GUID, port->guid);
}

static void prepare(const Subject *subject, const Case *of, Prepared *request)
{
    Model *model = subject->model;
    const ModelPort *from = pick_port(model, false);
    const ModelPort *other = pick_port(model, of->selection == BY_SWITCH_LID);
    *request = (Prepared){.from = (Lid)model_lid(from)};
    uint8_t *bytes = request->bytes, *record = bytes + SA_DATA_AT;
    memcpy(bytes, (uint8_t[]){1, CLASS_SA, SA_CLASS_VERSION, (uint8_t)of->method}, 4);
    put(bytes, MAD_ATTRIBUTE, of->attribute);
    put(bytes, SA_KEY, subject->config->sa_key);
    put(bytes, SA_COMPONENTS, of->components);
    if (of->selection == BY_TWO_PAIRS) {
        put(record, MULTIPATH_SOURCES, 2);
        put(record, MULTIPATH_TARGETS, 2);
        for (size_t i = 0; i < 4; i++)
            put_gid(record + MULTIPATH_GIDS_AT + i * GID_SIZE, pick_port(model, false));
    } else if (of->attribute == ATTR_PATH_RECORD) {
        put_gid(record + PATH_SGID_AT, from);
        put_gid(record + PATH_DGID_AT, other);
        put(record, PATH_COUNT, 1);
        put(record, PATH_PKEY, PKEY_DEFAULT);
    } else if (of->attribute == ATTR_SERVICE_RECORD) {
        put_gid(record + SERVICE_GID_AT, from);
        put(record, SERVICE_PKEY, PKEY_DEFAULT);
        put(record, SERVICE_LEASE, UINT32_MAX);
    } else if (of->attribute == ATTR_INFORM_INFO) {
        put(record, INFORM_FIRST_LID, LID_PERMISSIVE);
        put(record, INFORM_IS_GENERIC, 1);
        put(record, INFORM_SUBSCRIBE, 1);
        put(record, INFORM_TRAP_NUMBER, TRAP_LOCAL_CHANGE);
        put(record, INFORM_QP, 1);
    } else {
        put(record, RECORD_LID, model_lid(other));
    }
}

static Micros cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return timespec_micros(time);
}

static void measure(const Subject *subject, const Case *of, Prepared *requests)
{
    Transport *transport = subject->transport;
    for (size_t i = 0; i < N_PREPARED; i++)
        prepare(subject, of, &requests[i]);
    n_replies = n_records = 0;
    Micros began = cpu_time(), spent = 0;
    for (size_t n_asked = 0; spent < TIME_FOR_EACH; spent = cpu_time() - began) {
        for (size_t batch_end = n_asked + n_asked / 8 + 1; n_asked < batch_end;) {
            const Prepared *request = &requests[n_asked++ % N_PREPARED];
            transport->receive(transport->receiver, &(Mad){{.lid = request->from, .qp = 1},
                                                           .length = sizeof request->bytes,
                                                           .bytes = request->bytes});
            while (n_replies < n_asked)
                clock_step(subject->model->clock, G_MAXINT64);
        }
    }
    printf("{\"query\": \"%s\", \"records\": %zu, \"microseconds\": %.3f}\n", of->name,
           n_records / n_replies, (double)spent / (double)n_replies);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Clock) clock = clock_new_virtual();
    g_autoptr(Model) model = argc > 1 ? model_load(clock, argv[1], &MODEL_DEFAULTS, &error) : NULL;
    if (!model) {
        fprintf(stderr, "%s\n",
                error ? error->message : "usage: sa-in-process TOPOLOGY [PARTITIONS]");
        return 2;
    }
    g_autoptr(Subject) subject = subject_new(model_default_port(model_node(model, 0)), false);
    model->waived[RULE_TRANSIENT_LOOP] = true;
    subject->config->sweep_interval = 0;
    subject->config->policy =
        policy_make(&(PolicySource){.partitions_text = argv[2], .has_qos = true}, NULL, &error);
    g_assert_no_error(error);
    model_start_hosts(model);
    subject_start(subject);
    do
        model_run_for(model, SECONDS(1));
    while (!manager_is_settled(subject->manager));

    send_to_model = subject->transport->send;
    subject->transport->send = count_reply;
    g_autofree Prepared *requests = g_new(Prepared, N_PREPARED);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        measure(subject, &cases[i], requests);
    return 0;
}
