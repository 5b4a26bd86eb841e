/* The records that hosts may set, other than multicast's, and the notices that they may ask for. */
#pragma once

#include "wire/sa.h"

enum {
    ATTR_INFORM_INFO = 0x03,
    ATTR_GUID_RECORD = 0x30,
    ATTR_SERVICE_RECORD = 0x31,
    ATTR_INFORM_RECORD = 0xF3,
};
enum { METHOD_REPORT = 0x06, SA_DENIED = 0x0700, SA_CAN2_ALIAS_GUIDS = 1 << 5 };

enum {
    SERVICE_RECORD_SIZE = 176,
    SERVICE_IDENTITY_SIZE = 26, /* the ID, the GID and the P_Key */
    SERVICE_ID = BYTES(0, 8),
    SERVICE_GID_AT = 8,
    SERVICE_PKEY = BYTES(24, 2),
    SERVICE_LEASE = BYTES(28, 4),
    SERVICE_KEY_AT = 32,
    SERVICE_KEY_SIZE = 16,
    SERVICE_NAME_AT = 48,
    SERVICE_NAME_SIZE = 64,
    SERVICE_DATA_AT = 112,
};
enum {
    SERVICE_HAS_ID,
    SERVICE_HAS_GID,
    SERVICE_HAS_PKEY,
    SERVICE_HAS_LEASE = 4,
    SERVICE_HAS_KEY,
};
#define LEASE_FOR_EVER UINT32_MAX

/* GUIDInfo, as a port holds it and as a record. */
enum { ATTR_GUID_INFO = 0x14, GUIDS_A_BLOCK = 8, MOST_GUID_BLOCKS = 32 };
#define GUID_AT(index) BYTES(8 * (index), 8)
enum {
    GUID_RECORD_SIZE = 72,
    GUID_RECORD_LID = BYTES(0, 2),
    GUID_RECORD_BLOCK = BYTES(2, 1),
    GUID_RECORD_GUIDS_AT = 8,
};
enum { GUID_RECORD_HAS_LID, GUID_RECORD_HAS_BLOCK, GUID_RECORD_HAS_FIRST_GUID = 4 };

/* In a LID range's start, a type, a trap number or a producer, all ones mean any. */
enum {
    INFORM_INFO_SIZE = 40,
    INFORM_GID_AT = 0,
    INFORM_FIRST_LID = BYTES(16, 2),
    INFORM_LAST_LID = BYTES(18, 2),
    INFORM_IS_GENERIC = BYTES(22, 1),
    INFORM_SUBSCRIBE = BYTES(23, 1),
    INFORM_TYPE = BYTES(24, 2),
    INFORM_TRAP_NUMBER = BYTES(26, 2),
    INFORM_QP = BYTES(28, 3),
    INFORM_RESPONSE_TIME = BITS(31, 3, 5),
    INFORM_PRODUCER = BYTES(33, 3),
};
/* The subscriber's GID comes first. */
enum { INFORM_RECORD_SIZE = 64, INFORM_RECORD_INFO_AT = 24 };

/* A Report's notice is a trap's, followed by the issuer's GID. */
enum { NOTICE_SIZE = 80, NOTICE_SUBJECT_GID_AT = 16, NOTICE_ISSUER_GID_AT = 64 };
enum { TRAP_PORT_CAME = 64, TRAP_PORT_WENT, TRAP_GROUP_CAME, TRAP_GROUP_WENT };
enum { TRAP_FIRST_SECURITY = 256, TRAP_LAST_SECURITY = 259 };
enum { NOTICE_OF_MANAGEMENT = 3, PRODUCER_CLASS_MANAGER = 4 };

static inline bool gid_is_zero(const uint8_t *gid)
{
    return !get64(gid, GID_PREFIX) && !get64(gid, GID_GUID);
}

static inline void gid_put(uint8_t *gid, uint64_t prefix, Guid guid)
{
    put(gid, GID_PREFIX, prefix);
    put(gid, GID_GUID, guid);
}
