/* The real manager on a small tree, and a client on each host that sends the administrator bytes at
 * the offsets that the specification gives. Leaves s0 to s3 have uplinks 1 and 2, to spines s4 and
 * s5, and three hosts each. The manager is on h0. */
#pragma once

#include "unit/unit.h"

#include <arpa/inet.h>

#include "model/faults.h"
#include "model/hosts.h"
#include "model/trial/shapes.h"
#include "model/trial/subject.h"
#include "model/verdict.h"

enum { N_HOSTS = 12, CLIENT_QP = 77, RECORD = 56 };
enum { GET = 1, SET = 2, REPORT = 6, GET_TABLE = 0x12, DELETE = 0x15 };
enum { INFORM = 3, GUIDS = 0x30, SERVICE = 0x31, PATH = 0x35, MEMBER = 0x38, INFORM_LIST = 0xF3 };
enum { NO_RESOURCES = 0x100, INVALID = 0x200, NO_RECORDS = 0x300, TOO_FEW = 0x600, DENIED = 0x700 };

typedef struct {
    ModelPort *port;
    ModelFile *file;
    uint8_t record[200]; /* of the next request */
    bool is_trusted, is_deaf;
    uint32_t tid;
    GByteArray *reply;   /* the whole MAD */
    GByteArray *notices; /* 80 bytes for each Report */
} Client;

typedef struct {
    Clock *clock;
    Model *model;
    Subject *subject;
    Client hosts[N_HOSTS];
} Town;

static inline void be_put(uint8_t *bytes, size_t size, uint64_t value)
{
    for (; size-- > 0; value >>= 8)
        bytes[size] = (uint8_t)value;
}

static inline uint64_t be_get(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

static inline void be_put_gid(uint8_t *gid, uint64_t guid)
{
    be_put(gid, 8, 0xFE80000000000000);
    be_put(gid + 8, 8, guid);
}

static inline void client_read(void *data, const ModelMessage *message)
{
    Client *client = data;
    if (message->mad.bytes[3] != REPORT) {
        g_byte_array_append(client->reply, message->mad.bytes, (guint)message->mad.length);
        return;
    }
    uint8_t mad[256];
    memcpy(mad, message->mad.bytes, sizeof mad);
    assert_int_equal(be_get(mad + 16, 2), 2);
    g_byte_array_append(client->notices, mad + RECORD, 80);
    mad[3] |= 0x80;
    if (!client->is_deaf)
        model_file_send(client->file,
                        &(ModelMessage){.qkey = IB_DEFAULT_QP1_QKEY,
                                        .mad = {message->mad.peer, false, sizeof mad, mad}});
}

/* Returns the status. */
static inline unsigned ask(Client *client, uint8_t method, uint8_t attribute, uint64_t mask)
{
    uint8_t mad[256] = {1, 3, 2, method, [17] = attribute, [43] = client->is_trusted};
    be_put(mad + 12, 4, ++client->tid);
    be_put(mad + 48, 8, mask);
    memcpy(mad + RECORD, client->record, sizeof client->record);
    MadAddress manager = {.lid = (uint16_t)model_port_get(client->port, IB_PORT_SMLID_F),
                          .pkey_index = (uint16_t)model_find_pkey(client->port, 0x7FFF),
                          .qp = 1};
    g_byte_array_set_size(client->reply, 0);
    model_file_send(client->file, &(ModelMessage){.timeout_ms = 100,
                                                  .qkey = IB_DEFAULT_QP1_QKEY,
                                                  .mad = {manager, false, sizeof mad, mad}});
    while (!client->reply->len)
        assert_true(clock_step(client->port->node->model->clock, G_MAXINT64 - 1));
    assert_true(client->reply->len >= RECORD);
    assert_int_equal(client->reply->data[3], 0x80 | (method == SET ? GET : method));
    return (unsigned)be_get(client->reply->data + 4, 2);
}

static inline const uint8_t *answer(const Client *client)
{
    return client->reply->data + RECORD;
}

static inline size_t count_records(Client *client, uint8_t attribute, uint64_t mask)
{
    assert_int_equal(ask(client, GET_TABLE, attribute, mask), 0);
    return (client->reply->len - RECORD) / MAX(8 * be_get(client->reply->data + 44, 2), 1);
}

/* Fills in what IPoIB copies from the default broadcast group. */
static inline void prepare_join(Client *client, const char *mgid, uint8_t join_state)
{
    memset(client->record, 0, sizeof client->record);
    g_assert(inet_pton(AF_INET6, mgid, client->record) == 1);
    be_put_gid(client->record + 16, client->port->guid);
    memcpy(client->record + 32, "\0\0\x0b\x1b\0\0\x84\0\xff\xff\x83", 11);
    client->record[48] = join_state;
}

/* Joins or creates as IPoIB does, and returns the MLID. */
static inline unsigned join(Client *client, const char *mgid, uint8_t join_state)
{
    prepare_join(client, mgid, join_state);
    assert_int_equal(ask(client, SET, MEMBER, 0x173F7), 0);
    return (unsigned)be_get(answer(client) + 36, 2);
}

static inline unsigned leave(Client *client, const char *mgid, uint8_t join_state)
{
    prepare_join(client, mgid, join_state);
    return ask(client, DELETE, MEMBER, 0x10003);
}

static inline void town_settle(Town *town)
{
    g_autoptr(GError) error = NULL;
    model_run_for(town->model, MILLISECONDS(500));
    if (!subject_settle(town->subject, &error))
        fail_msg("%s", error->message);
}

/* How many others get what this host sends to the MLID, once the tables are written. */
static inline int reach(Town *town, unsigned host, unsigned mlid)
{
    model_run_for(town->model, MILLISECONDS(100));
    return model_multicast_reach(town->hosts[host].port, mlid);
}

static inline void town_reload(Town *town)
{
    assert_true(manager_prepare(town->subject->manager, town->subject->config, NULL));
    manager_configure(town->subject->manager, town->subject->config);
    town_settle(town);
}

/* In the text, each Hn stands for that host's port GUID. */
static inline void town_set_partitions(Town *town, const char *pattern)
{
    g_autoptr(GString) text = g_string_new(pattern);
    for (unsigned i = N_HOSTS; i-- > 0;) {
        g_autofree char *name = g_strdup_printf("H%u", i);
        g_autofree char *guid = g_strdup_printf("%#" PRIx64, town->hosts[i].port->guid);
        g_string_replace(text, name, guid, 0);
    }
    town->model->waived[RULE_REREGISTER] = true; /* the model cannot see that a group changed */
    g_autoptr(Policy) old = town->subject->config->policy;
    town->subject->config->policy = policy_make(
        &(PolicySource){.partitions_text = text->str, .partitions_path = "partitions.conf"}, NULL,
        NULL);
    assert_non_null(town->subject->config->policy);
    town_reload(town);
}

static inline void town_restart(Town *town)
{
    subject_stop(town->subject);
    subject_start(town->subject);
    town_settle(town);
}

static inline int town_set_up(void **state)
{
    Town *town = *state = g_new0(Town, 1);
    town->clock = clock_new_virtual();
    town->model = model_new(town->clock, &MODEL_DEFAULTS);
    shape_build_tree(town->model, 4, 2, 3);
    for (unsigned i = 0; i < N_HOSTS; i++) {
        g_autofree char *name = g_strdup_printf("h%u", i);
        Client *client = &town->hosts[i];
        *client = (Client){model_find_port(town->model, name), .reply = g_byte_array_new(),
                           .notices = g_byte_array_new()};
        client->file = model_file_open(client->port, client_read, client);
        model_file_register(client->file, &(ModelAgent){3, 2, true, CLIENT_QP, {1 << REPORT}});
    }
    town->subject = subject_new(town->hosts[0].port, false);
    subject_start(town->subject);
    town_settle(town);
    return 0;
}

static inline int town_tear_down(void **state)
{
    Town *town = *state;
    if (model_first_breach(town->model))
        fail_msg("%s", model_first_breach(town->model));
    for (Client *client = town->hosts; client < town->hosts + N_HOSTS; client++) {
        model_file_close(client->file);
        g_byte_array_unref(client->reply);
        g_byte_array_unref(client->notices);
    }
    subject_free(town->subject);
    model_free(town->model);
    clock_free(town->clock);
    g_free(town);
    return 0;
}

#define IN_TOWN(test) cmocka_unit_test_setup_teardown(test, town_set_up, town_tear_down)
