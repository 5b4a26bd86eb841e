/* The transport over the kernel's umad device. */
#pragma once

#include "base/log.h"
#include "transport/transport.h"
#include "transport/umad_port.h"

/* Opens the chosen port, and opens it again whenever its adapter is reset. Starts a thread. The
 * caller owns the result; NULL means *error is set. */
Transport *umad_transport_open(const UmadPort *port, Clock *clock, Log *log, GError **error);
