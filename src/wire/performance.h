/* The performance management class. Its attributes begin where an SMP's do. */
#pragma once

#include "wire/mad.h"

enum { ATTR_AGENT_INFO = 0x01, ATTR_PORT_COUNTERS = 0x12, ATTR_EXTENDED_COUNTERS = 0x1D };

/* ClassPortInfo */
enum {
    AGENT_CAPABILITIES = BYTES(2, 2),
    AGENT_CAPABILITIES_2 = BITS(4, 0, 27),
    AGENT_REDIRECT_SL = BITS(25, 0, 4),
    AGENT_REDIRECT_LID = BYTES(28, 2),
    AGENT_REDIRECT_PKEY = BYTES(30, 2),
    AGENT_REDIRECT_QP = BYTES(33, 3),
};
enum {
    HAS_SUMS = 0x100,
    HAS_EXTENDED = 0x200,
    HAS_EXTENDED_WITHOUT_CASTS = 0x400,
    HAS_WAIT = 0x1000
};
enum { HAS2_EXTENDED_ERRORS = 0x2 };

enum { ALL_PORTS = 0xFF, PORT_COUNTERS_SIZE = 44 };

/* Both attributes of counters. perf/counters.c places the counters themselves. */
enum {
    COUNTERS_PORT = BYTES(1, 1),
    COUNTERS_SELECT = BYTES(2, 2),
    COUNTERS_SELECT_2 = BYTES(18, 1), /* PortCounters alone */
};
