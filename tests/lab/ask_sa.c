/* ask-sa SM_LID [HEX]: sends the subnet administrator one MAD, or one for each line of standard
 * input, and prints each answer the same way. Silence is an empty line. */
#include <glib.h>
#include <infiniband/umad.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAD_BYTES = 256, MOST_REPLY_BYTES = 64 << 20, SA_CLASS = 3, SA_VERSION = 2, WAIT_MS = 5000 };
#define SA_Q_KEY ((int)0x80010000)

static bool ask(int port, int agent, int lid, const char *hex, void *umad)
{
    memset(umad, 0, umad_size() + MAD_BYTES);
    uint8_t *mad = umad_get_mad(umad);
    for (size_t i = 0; i < MIN(strlen(hex) / 2, MAD_BYTES); i++)
        mad[i] =
            (uint8_t)(g_ascii_xdigit_value(hex[2 * i]) << 4 | g_ascii_xdigit_value(hex[2 * i + 1]));

    int length = MOST_REPLY_BYTES;
    umad_set_addr(umad, lid, 1, 0, SA_Q_KEY);
    if (umad_send(port, agent, umad, MAD_BYTES, WAIT_MS, 1) < 0 ||
        umad_recv(port, umad, &length, 3 * WAIT_MS) < 0 || umad_status(umad))
        return false;
    for (int i = 0; i < 2 * length; i++)
        putchar_unlocked("0123456789abcdef"[mad[i / 2] >> (i % 2 ? 0 : 4) & 0xF]);
    return true;
}

int main(int argc, char **argv)
{
    int port = (argc == 2 || argc == 3) && umad_init() == 0 ? umad_open_port(NULL, 0) : -1;
    int agent = port < 0 ? -1 : umad_register(port, SA_CLASS, SA_VERSION, 1, NULL);
    if (agent < 0) {
        fputs("usage: ask-sa SM_LID [HEX], with a fabric to attach to\n", stderr);
        return 2;
    }
    int lid = (int)strtol(argv[1], NULL, 0);
    g_autofree void *umad = g_malloc(umad_size() + MOST_REPLY_BYTES);
    if (argc == 3)
        return !ask(port, agent, lid, argv[2], umad);
    for (char line[2 * MAD_BYTES + 2]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        ask(port, agent, lid, line, umad);
        putchar('\n');
    }
    return 0;
}
