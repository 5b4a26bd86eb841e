/* A small model fabric, and a hand-driven manager that sends it one MAD at a time. */
#pragma once

#include "unit/unit.h"

#include "model/faults.h"
#include "model/kernel.h"

/* Paths from the manager, as port numbers in a string. */
#define TO_SELF ""
#define TO_A "\1"
#define TO_B "\1\2"
#define TO_HOST "\1\2\2"
#define TO_HOST_PORT_2 "\1\4"

enum { SILENCE = -1, BAD_VALUE = IB_MAD_STS_INV_ATTR_VALUE };
enum { AGENT_SMP, AGENT_TRAPS, AGENT_SA };
enum { LID_SELF = 1, LID_A, LID_B, LID_HOST };

static const char probe_topology[] = "Ca 1 \"self\"\n[1] \"A\"[1]\n"
                                     "Switch 8 \"A\" # \"A\" enhanced port 0\n"
                                     "[2] \"B\"[1]\n[3] \"B\"[3]\n[4] \"host\"[2]\n"
                                     "Switch 8 \"B\"\n[2] \"host\"[1]\n"
                                     "Ca 2 \"host\"\n";

typedef struct {
    Clock *clock;
    Model *model;
    ModelFile *file;
    uint64_t mkey, last_tid;
    unsigned n_received;
    Mad received; /* the last one */
    uint8_t bytes[1024];
    uint8_t data[IB_SMP_DATA_SIZE]; /* sent by the next Set, and replaced by every response */
} Probe;

static inline void probe_keep(void *reader, const ModelMessage *message)
{
    Probe *probe = reader;
    probe->n_received++;
    probe->received = message->mad;
    probe->received.bytes = memcpy(probe->bytes, message->mad.bytes, message->mad.length);
}

static inline ModelPort *probe_port(const Probe *probe, const char *name)
{
    return model_find_port(probe->model, name);
}

static inline void probe_open(Probe *probe, const char *port)
{
    probe->file = model_file_open(probe_port(probe, port), probe_keep, probe);
    const ModelAgent agents[] = {
        [AGENT_SMP] = {IB_SMI_DIRECT_CLASS, 1, .methods = {1 << IB_MAD_METHOD_GET}},
        [AGENT_TRAPS] = {IB_SMI_CLASS, 1, .methods = {1 << IB_MAD_METHOD_TRAP}},
        [AGENT_SA] = {IB_SA_CLASS, 2, true, .methods = {UINT32_MAX}},
    };
    for (int i = 0; i < (int)G_N_ELEMENTS(agents); i++)
        assert_int_equal(model_file_register(probe->file, &agents[i]), i);
}

static inline Probe *probe_new(void)
{
    Probe *probe = g_new0(Probe, 1);
    probe->clock = clock_new_virtual();
    probe->model = model_new(probe->clock, &MODEL_DEFAULTS);
    assert_true(model_read_topology(probe->model, probe_topology, NULL));
    probe_open(probe, "self");
    return probe;
}

/* Fails on any breach that the test has not asked for. */
static inline void probe_free(Probe *probe)
{
    if (model_first_breach(probe->model))
        fail_msg("%s", model_first_breach(probe->model));
    model_file_close(probe->file);
    model_free(probe->model);
    clock_free(probe->clock);
    g_free(probe);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Probe, probe_free)

#define assert_breach(probe, rule)                                                                 \
    do {                                                                                           \
        const char *breach = model_first_breach((probe)->model);                                   \
        assert_contains(breach ? breach : "no breach", model_rule_name(rule));                     \
        g_ptr_array_set_size((probe)->model->breach_texts, 0);                                     \
    } while (0)

/* A message that refers to mad, which must have room for 256 bytes. */
static inline ModelMessage probe_directed(Probe *probe, uint8_t *mad, const char *path,
                                          unsigned method, unsigned attribute, unsigned modifier)
{
    memset(mad, 0, IB_MAD_SIZE);
    wire_start(mad, IB_SMI_DIRECT_CLASS, method, attribute);
    field_set64(mad, IB_MAD_TRID_F, ++probe->last_tid);
    field_set(mad, IB_MAD_ATTRMOD_F, modifier);
    field_set64(mad, IB_MAD_MKEY_F, probe->mkey);
    field_set(mad, IB_DRSMP_DRSLID_F, WIRE_PERMISSIVE_LID);
    field_set(mad, IB_DRSMP_DRDLID_F, WIRE_PERMISSIVE_LID);
    field_set(mad, IB_DRSMP_HOPCNT_F, (unsigned)strlen(path));
    memcpy(mad + WIRE_INITIAL_PATH + 1, path, strlen(path) + 1);
    memcpy(mad + IB_SMP_DATA_OFFS, probe->data, sizeof probe->data);
    return (ModelMessage){.timeout_ms = 200,
                          .mad = {{.lid = WIRE_PERMISSIVE_LID}, false, IB_MAD_SIZE, mad}};
}

static inline bool probe_wait(Probe *probe, Micros longest)
{
    unsigned before = probe->n_received;
    Micros limit = clock_now(probe->clock) + longest;
    while (probe->n_received == before && clock_step(probe->clock, limit))
        continue;
    return probe->n_received > before;
}

/* Returns the response's status, or SILENCE. */
static inline int probe_ask(Probe *probe, const char *path, unsigned method, unsigned attribute,
                            unsigned modifier)
{
    uint8_t mad[IB_MAD_SIZE];
    ModelMessage message = probe_directed(probe, mad, path, method, attribute, modifier);
    assert_int_equal(model_file_send(probe->file, &message), 0);
    do
        assert_true(probe_wait(probe, SECONDS(1)));
    while (!wire_is_directed(probe->bytes));
    if (probe->received.timed_out)
        return SILENCE;
    memcpy(probe->data, probe->bytes + IB_SMP_DATA_OFFS, sizeof probe->data);
    return (int)field_get(probe->bytes, IB_DRSMP_STATUS_F);
}

static inline int probe_get(Probe *probe, const char *path, unsigned attribute, unsigned modifier)
{
    return probe_ask(probe, path, IB_MAD_METHOD_GET, attribute, modifier);
}

static inline int probe_set(Probe *probe, const char *path, unsigned attribute, unsigned modifier)
{
    return probe_ask(probe, path, IB_MAD_METHOD_SET, attribute, modifier);
}

/* Reads PortInfo, and makes of it a Set that changes nothing. */
static inline void probe_edit_port(Probe *probe, const char *path, unsigned number)
{
    assert_int_equal(probe_get(probe, path, IB_ATTR_PORT_INFO, number), 0);
    field_set(probe->data, IB_PORT_STATE_F, 0);
    field_set(probe->data, IB_PORT_PHYS_STATE_F, 0);
    field_set(probe->data, IB_PORT_CLIENT_REREG_F, 0);
}

static inline int probe_set_port(Probe *probe, const char *path, unsigned number,
                                 enum MAD_FIELDS field, unsigned value)
{
    probe_edit_port(probe, path, number);
    field_set(probe->data, field, value);
    return probe_set(probe, path, IB_ATTR_PORT_INFO, number);
}

static inline void probe_give_lid(Probe *probe, const char *path, unsigned lid)
{
    probe_edit_port(probe, path, 0);
    field_set(probe->data, IB_PORT_LID_F, lid);
    field_set(probe->data, IB_PORT_SMLID_F, LID_SELF);
    assert_int_equal(probe_set(probe, path, IB_ATTR_PORT_INFO, 0), 0);
}

/* Writes the four LIDs' out ports, and the top. */
static inline void probe_route(Probe *probe, const char *path, const uint8_t ports[4])
{
    memset(probe->data, WIRE_NO_ROUTE, sizeof probe->data);
    memcpy(probe->data + 1, ports, 4);
    assert_int_equal(probe_set(probe, path, IB_ATTR_LINEARFORWTBL, 0), 0);
    assert_int_equal(probe_get(probe, path, IB_ATTR_SWITCH_INFO, 0), 0);
    field_set(probe->data, IB_SW_LINEAR_FDB_TOP_F, LID_HOST);
    assert_int_equal(probe_set(probe, path, IB_ATTR_SWITCH_INFO, 0), 0);
}

static inline void probe_give_lids(Probe *probe)
{
    probe_give_lid(probe, TO_SELF, LID_SELF);
    probe_give_lid(probe, TO_A, LID_A);
    probe_give_lid(probe, TO_B, LID_B);
    probe_give_lid(probe, TO_HOST, LID_HOST);
}

/* Takes every port to that state, but those of the link to the host's second port. */
static inline void probe_raise_ports(Probe *probe, LinkState state)
{
    static const struct {
        const char *path;
        unsigned number;
    } ports[] = {{TO_SELF, 1}, {TO_A, 0}, {TO_A, 1}, {TO_A, 2},   {TO_A, 3},
                 {TO_B, 1},    {TO_B, 2}, {TO_B, 3}, {TO_HOST, 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(ports); i++) {
        probe_edit_port(probe, ports[i].path, ports[i].number);
        field_set(probe->data, IB_PORT_NEIGHBOR_MTU_F, 4);
        field_set(probe->data, IB_PORT_STATE_F, state);
        assert_int_equal(probe_set(probe, ports[i].path, IB_ATTR_PORT_INFO, ports[i].number), 0);
    }
}

static inline Probe *probe_new_active(void)
{
    Probe *probe = probe_new();
    probe_give_lids(probe);
    probe_route(probe, TO_A, (uint8_t[]){1, 0, 2, 2});
    probe_route(probe, TO_B, (uint8_t[]){1, 1, 0, 2});
    probe_raise_ports(probe, LINK_ARMED);
    probe_raise_ports(probe, LINK_ACTIVE);
    return probe;
}
