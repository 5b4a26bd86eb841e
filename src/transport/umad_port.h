/* Choosing a local InfiniBand port, and claiming it for a subnet manager. */
#pragma once

#include <glib.h>

#include "wire/mad.h"

typedef struct {
    char device[32];
    int number;
    Guid guid;
    char name[48];   /* as in "mlx5_0 port 1" */
    bool is_passive; /* it only sends requests, so another manager may have the port */

    /* While it is open: */
    int handle, issm_fd;
    int directed_agent, smp_agent, sa_agent, performance_agent;
} UmadPort;

/* The port with this GUID; or, for GUID_NONE, the first one that is cabled, or else the first.
 * Never one that is Ethernet or bars subnet managers. */
bool umad_port_choose(UmadPort *port, Guid guid, GError **error);

/* Registers the manager's agents and announces it to the fabric. */
bool umad_port_open(UmadPort *port, GError **error);
void umad_port_close(UmadPort *port);
