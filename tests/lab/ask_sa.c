/* ask-sa SM_LID HEX: sends the subnet administrator one MAD, and prints its answer the same way. */
#include <glib.h>
#include <infiniband/umad.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAD_BYTES = 256, SA_CLASS = 3, SA_VERSION = 2, WAIT_MS = 5000 };
#define SA_Q_KEY ((int)0x80010000)

int main(int argc, char **argv)
{
    int port = argc == 3 && umad_init() == 0 ? umad_open_port(NULL, 0) : -1;
    int agent = port < 0 ? -1 : umad_register(port, SA_CLASS, SA_VERSION, 1, NULL);
    if (agent < 0) {
        fputs("usage: ask-sa SM_LID HEX, with a fabric to attach to\n", stderr);
        return 2;
    }
    g_autofree void *umad = g_malloc0(umad_size() + MAD_BYTES);
    uint8_t *mad = umad_get_mad(umad);
    for (size_t i = 0; i < MIN(strlen(argv[2]) / 2, MAD_BYTES); i++)
        mad[i] = (uint8_t)(g_ascii_xdigit_value(argv[2][2 * i]) << 4 |
                           g_ascii_xdigit_value(argv[2][2 * i + 1]));

    int length = MAD_BYTES;
    umad_set_addr(umad, (int)strtol(argv[1], NULL, 0), 1, 0, SA_Q_KEY);
    if (umad_send(port, agent, umad, length, WAIT_MS, 0) < 0 ||
        umad_recv(port, umad, &length, WAIT_MS) < 0 || umad_status(umad))
        return 1;
    for (int i = 0; i < length; i++)
        printf("%02x", mad[i]);
    return 0;
}
