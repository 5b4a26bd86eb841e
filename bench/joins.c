/* joins TOPOLOGY: brings a model fabric up, then has every host join what IPoIB with IPv6 joins,
 * all at once, and leave again. The model's own work is in no figure but that for the tables. */
#include <stdio.h>
#include <string.h>

#include "model/trial/subject.h"
#include "model/verdict.h"
#include "sa/groups.h"

enum { GROUPS_A_HOST = 4, IPOIB_MASK = 0x173F7 };

static bool (*send_to_model)(Transport *, const Mad *, unsigned, GError **);
static size_t n_replies;

static bool count_reply(Transport *transport, const Mad *mad, unsigned timeout_ms, GError **error)
{
    if (get8(mad->bytes, MAD_CLASS) != CLASS_SA)
        return send_to_model(transport, mad, timeout_ms, error);
    if (get16(mad->bytes, MAD_STATUS))
        g_error("a request was refused with %#x", get16(mad->bytes, MAD_STATUS));
    n_replies++;
    return true;
}

static double cpu_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)timespec_micros(time) / 1000;
}

static void settle(const Subject *subject)
{
    do
        model_run_for(subject->model, MILLISECONDS(1));
    while (!manager_is_settled(subject->manager));
}

/* The broadcast group, IPv4's and IPv6's groups of all hosts, and the host's solicited-node group.
 */
static void ask(const Subject *subject, const ModelPort *host, unsigned method, unsigned group)
{
    static const uint64_t tails[GROUPS_A_HOST] = {UINT32_MAX, 1, 1, UINT64_C(0x1FF000000)};
    uint8_t bytes[MAD_SIZE] = {1, CLASS_SA, SA_CLASS_VERSION, (uint8_t)method};
    uint8_t *record = bytes + SA_DATA_AT;
    put(bytes, MAD_ATTRIBUTE, ATTR_MEMBER_RECORD);
    put(bytes, SA_COMPONENTS, IPOIB_MASK);
    gid_put(record, group < 2 ? UINT64_C(0xFF12401BFFFF0000) : UINT64_C(0xFF12601BFFFF0000),
            tails[group] | (group == 3 ? host->guid & 0xFFFFFF : 0));
    gid_put(record + MEMBER_PORT_GID_AT, LINK_LOCAL_PREFIX, host->guid);
    put(record, MEMBER_Q_KEY, 0x0B1B);
    put(record, MEMBER_PKEY, PKEY_DEFAULT);
    record_put_exactly(record, (Graded){.at = MEMBER_MTU_AT}, MTU_CODE_2048);
    record_put_exactly(record, (Graded){.at = MEMBER_RATE_AT}, RATE_CODE_10_GBPS);
    put(record, MEMBER_JOIN_STATE, JOIN_FULL);
    size_t n_before = n_replies;
    subject->transport->receive(
        subject->transport->receiver,
        &(Mad){{.lid = (Lid)model_lid(host), .qp = 1}, .length = sizeof bytes, .bytes = bytes});
    while (n_replies == n_before)
        clock_step(subject->model->clock, G_MAXINT64);
}

static void storm(const Subject *subject, const GPtrArray *hosts, unsigned method)
{
    Model *model = subject->model;
    uint64_t n_sets = model->counts.sets;
    Micros began_at = clock_now(model->clock);
    double began = cpu_ms();
    for (unsigned group = 0; group < GROUPS_A_HOST; group++)
        for (size_t i = 0; i < hosts->len; i++)
            ask(subject, hosts->pdata[i], method, group);
    double answered = cpu_ms();
    settle(subject);
    printf("%u %s: %.2f us each; %" PRIu64 " table writes, %.0f ms of CPU, %.0f ms on the fabric\n",
           GROUPS_A_HOST * hosts->len, method == METHOD_SET ? "joins" : "leaves",
           (answered - began) * 1000 / (GROUPS_A_HOST * hosts->len), model->counts.sets - n_sets,
           cpu_ms() - answered, (double)(clock_now(model->clock) - began_at) / 1000);
    int n_reached = model_multicast_reach(hosts->pdata[0], LID_FIRST_MULTICAST);
    g_assert(n_reached == (method == METHOD_SET ? (int)hosts->len - 1 : 0));
}

static void time_upkeep(Registry *registry)
{
    double began = cpu_ms();
    registry_publish(registry, registry->context);
    registry_note_change(registry);
    double planted = cpu_ms();
    g_autoptr(GByteArray) dump = sa_dump_take(registry);
    double taken = cpu_ms();
    g_autoptr(GString) text = sa_dump_format(dump);
    printf(
        "%d groups: %.1f ms to grow all trees anew; %.1f ms to copy them for saving, and %.1f ms "
        "to format %.1f MB\n",
        g_tree_nnodes(groups_all(registry->groups)), planted - began, taken - planted,
        cpu_ms() - taken, (double)text->len / 1e6);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Clock) clock = clock_new_virtual();
    g_autoptr(Model) model = argc == 2 ? model_load(clock, argv[1], &MODEL_DEFAULTS, &error) : NULL;
    if (!model) {
        g_printerr("%s\n", error ? error->message : "usage: joins TOPOLOGY");
        return 2;
    }
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    for (unsigned i = 0; i < model->nodes->len; i++) {
        ModelNode *node = model_node(model, i);
        if (node->is_switch)
            field_set(node->switch_info, IB_SW_MCAST_FDB_CAP_F, MOST_TREES + 1);
        else
            g_ptr_array_add(hosts, model_default_port(node));
    }
    g_autoptr(Subject) subject = subject_new(hosts->pdata[0], false);
    model->waived[RULE_TRANSIENT_LOOP] = true;
    subject->config->sweep_interval = 0;
    subject_start(subject);
    settle(subject);
    /* So that the plan knows the ports as Active, and can be published again below. */
    scheduler_request(&subject->manager->scheduler, (SweepOrder){.replans = true});
    settle(subject);
    send_to_model = subject->transport->send;
    subject->transport->send = count_reply;

    storm(subject, hosts, METHOD_SET);
    time_upkeep(subject->manager->registry);
    settle(subject);
    storm(subject, hosts, METHOD_DELETE);
    return model_first_breach(model) != NULL;
}
