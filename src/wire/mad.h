/* Identifiers, and the header that every management datagram (MAD) begins with. */
#pragma once

#include <inttypes.h>

#include "wire/field.h"

typedef uint64_t Guid;
#define GUID_NONE ((Guid)0)
#define GUID_FMT "0x%016" PRIx64

typedef uint16_t Lid;
enum { LID_NONE = 0, LID_FIRST_MULTICAST = 0xC000, LID_PERMISSIVE = 0xFFFF };

#define LINK_LOCAL_PREFIX UINT64_C(0xFE80000000000000)

enum { PKEY_FULL_MEMBER = 0x8000, PKEY_BASE = 0x7FFF, PKEY_DEFAULT = 0xFFFF };

enum { MAD_SIZE = 256, MAD_HEADER_SIZE = 24 };

enum {
    MAD_BASE_VERSION = BYTES(0, 1),
    MAD_CLASS = BYTES(1, 1),
    MAD_CLASS_VERSION = BYTES(2, 1),
    MAD_METHOD = BYTES(3, 1),
    MAD_IS_RESPONSE = BITS(3, 0, 1),
    MAD_STATUS = BITS(4, 1, 15), /* less a directed SMP's direction bit */
    MAD_TID = BYTES(8, 8),
    MAD_OWN_TID = BYTES(12, 4), /* the kernel owns the upper half */
    MAD_ATTRIBUTE = BYTES(16, 2),
    MAD_MODIFIER = BYTES(20, 4),
};

enum { CLASS_SMP = 0x01, CLASS_SA = 0x03, CLASS_PERFORMANCE = 0x04, CLASS_DIRECTED_SMP = 0x81 };

enum {
    METHOD_GET = 0x01,
    METHOD_SET = 0x02,
    METHOD_TRAP = 0x05,
    METHOD_TRAP_REPRESS = 0x07,
    METHOD_GET_TABLE = 0x12,
    METHOD_GET_TRACE_TABLE = 0x13,
    METHOD_GET_MULTI = 0x14,
    METHOD_DELETE = 0x15,
    METHOD_GET_RESPONSE = 0x81,
};

enum {
    STATUS_OK = 0,
    STATUS_BUSY = 0x01,
    STATUS_REDIRECT = 0x02,
    STATUS_BAD_VERSION = 0x04,
    STATUS_UNSUPPORTED = 0x0C,
    STATUS_BAD_VALUE = 0x1C,
};

/* Turns a copy of a request into the start of its response. */
static inline void mad_make_response(uint8_t *mad, unsigned status)
{
    if (get8(mad, MAD_METHOD) == METHOD_SET)
        put(mad, MAD_METHOD, METHOD_GET);
    put(mad, MAD_IS_RESPONSE, 1);
    put(mad, BITS(4, 0, 1), get8(mad, MAD_CLASS) == CLASS_DIRECTED_SMP);
    put(mad, MAD_STATUS, status);
}
