/* path-client SM_LID COUNT PER_SECOND GUID...: asks for paths between random pairs of those ports,
 * at that pace or, with 0, as fast as it can. For each answer it prints when the query was due and
 * how long after that the answer came, in microseconds, so that a stall counts for all that it
 * delays. */
#include <infiniband/umad.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "wire/sa.h"

enum { IN_FLIGHT = 8, PATIENCE_MS = 120000, FIRST_GUID = 4, IPOIB_COMPONENTS = 0x340C };

typedef struct {
    int port, agent, sm_lid;
    void *umad;
    Guid *guids;
    int n_guids;
} Client;

static void ask(const Client *client, uint32_t number)
{
    uint8_t *mad = umad_get_mad(memset(client->umad, 0, umad_size() + MAD_SIZE));
    memcpy(mad, (uint8_t[]){1, CLASS_SA, SA_CLASS_VERSION, METHOD_GET}, 4);
    put(mad, MAD_OWN_TID, number);
    put(mad, MAD_ATTRIBUTE, ATTR_PATH_RECORD);
    put(mad, SA_COMPONENTS, IPOIB_COMPONENTS);
    uint8_t *record = mad + SA_DATA_AT;
    for (size_t at = PATH_DGID_AT; at <= PATH_SGID_AT; at += GID_SIZE) {
        put(record + at, GID_PREFIX, LINK_LOCAL_PREFIX);
        put(record + at, GID_GUID, client->guids[g_random_int_range(0, client->n_guids)]);
    }
    put(record, PATH_COUNT, 1);
    put(record, PATH_PKEY, PKEY_DEFAULT);
    umad_set_addr(client->umad, client->sm_lid, 1, 0, (int)SA_Q_KEY);
    if (umad_send(client->port, client->agent, client->umad, MAD_SIZE, PATIENCE_MS, 0) < 0)
        g_error("cannot send");
}

static uint32_t await_answer(const Client *client)
{
    int length = MAD_SIZE;
    const uint8_t *mad = umad_get_mad(client->umad);
    if (umad_recv(client->port, client->umad, &length, PATIENCE_MS) < 0 ||
        umad_status(client->umad) || get16(mad, MAD_STATUS) || !get16(mad + SA_DATA_AT, PATH_DLID))
        g_error("a query got no path");
    return get32(mad, MAD_OWN_TID);
}

int main(int argc, char **argv)
{
    Client client = {.port = argc > FIRST_GUID && umad_init() == 0 ? umad_open_port(NULL, 0) : -1};
    client.agent =
        client.port < 0 ? -1 : umad_register(client.port, CLASS_SA, SA_CLASS_VERSION, 1, NULL);
    if (client.agent < 0) {
        fputs("usage: path-client SM_LID COUNT PER_SECOND GUID..., on a fabric\n", stderr);
        return 2;
    }
    g_autofree void *umad = client.umad = g_malloc(umad_size() + MAD_SIZE);
    g_autofree Guid *guids = client.guids = g_new(Guid, (size_t)argc);
    for (int i = FIRST_GUID; i < argc; i++)
        guids[client.n_guids++] = strtoull(argv[i], NULL, 0);
    client.sm_lid = (int)strtol(argv[1], NULL, 0);
    uint32_t count = (uint32_t)strtoul(argv[2], NULL, 0);
    long per_second = strtol(argv[3], NULL, 0);
    g_random_set_seed(1);

    g_autofree Micros *due = g_new0(Micros, count + 1);
    Micros start = g_get_monotonic_time();
    for (uint32_t n_sent = 0, n_answered = 0; n_answered < count;) {
        Micros now = g_get_monotonic_time();
        due[n_sent] = per_second ? start + SECONDS(n_sent) / per_second : now;
        if (n_sent < count && n_sent - n_answered < IN_FLIGHT && due[n_sent] <= now) {
            ask(&client, n_sent++);
        } else if (n_sent == n_answered) {
            g_usleep((gulong)(due[n_sent] - now));
        } else {
            Micros was_due = due[await_answer(&client) % count];
            printf("%" PRId64 " %" PRId64 "\n", was_due, g_get_monotonic_time() - was_due);
            n_answered++;
        }
    }
    return 0;
}
