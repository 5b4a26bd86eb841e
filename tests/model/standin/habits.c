/* Prints how the umad device behaves in the cases that programs get wrong. It needs a fabric that
 * is up, with its manager on this port, and a switch behind it. */
#include <errno.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <stdio.h>
#include <string.h>

#include "model/fields.h"

static _Alignas(8) uint8_t buffer[1 << 16];

static uint8_t *start_request(unsigned class, unsigned method, unsigned attribute)
{
    memset(buffer, 0, sizeof buffer);
    wire_start(umad_get_mad(buffer), class, method, attribute);
    return umad_get_mad(buffer);
}

static void show_timeout(int port)
{
    enum { UNUSED_LID = 0xBFFF };
    start_request(IB_SMI_CLASS, IB_MAD_METHOD_GET, IB_ATTR_NODE_INFO);
    umad_set_addr(buffer, UNUSED_LID, 0, 0, 0);
    int length = IB_MAD_SIZE;
    umad_send(port, umad_register(port, IB_SMI_CLASS, 1, 0, NULL), buffer, length, 1, 1);
    umad_recv(port, buffer, &length, -1);
    printf("timeout: status %d, %d bytes\n", umad_status(buffer), length);
}

static void show_table(int port, unsigned manager_lid)
{
    start_request(IB_SA_CLASS, IB_MAD_METHOD_GET_TABLE, IB_SA_ATTR_NODERECORD);
    umad_set_addr(buffer, (int)manager_lid, 1, 0, (int)IB_DEFAULT_QP1_QKEY);
    int length = IB_MAD_SIZE;
    umad_send(port, umad_register(port, IB_SA_CLASS, 2, 1, NULL), buffer, length, 1000, 30);
    printf("table: %s", strerror(-umad_recv(port, buffer, &length, -1)));
    if (length < (int)(sizeof buffer - umad_size()) && umad_recv(port, buffer, &length, 0) >= 0)
        printf(", then %d bytes\n", length);
}

int main(void)
{
    umad_port_t about;
    if (umad_get_port("model0", 0, &about) < 0)
        return 1;
    size_t early_size = umad_size();
    int port = umad_open_port(about.ca_name, about.portnum);
    printf("header of %zu, then %zu\n", early_size, umad_size());

    char issm[256];
    umad_get_issm_path(about.ca_name, about.portnum, issm, sizeof issm);
    printf("issm: %s\n", open(issm, O_NONBLOCK) < 0 ? strerror(errno) : "opened");
    show_timeout(port);
    show_table(port, about.sm_lid);
    umad_release_port(&about);
    return umad_close_port(port);
}
