/* The subnet administrator's records that describe the fabric. Each begins with the LID of an end
 * port, and most go on with an SMP attribute. */
#pragma once

#include "wire/sa.h"

enum {
    ATTR_NODE_RECORD = 0x11,
    ATTR_PORT_INFO_RECORD = 0x12,
    ATTR_SL_TO_VL_RECORD = 0x13,
    ATTR_SWITCH_INFO_RECORD = 0x14,
    ATTR_LFT_RECORD = 0x15,
    ATTR_MFT_RECORD = 0x17,
    ATTR_SM_INFO_RECORD = 0x18,
    ATTR_LINK_RECORD = 0x20,
    ATTR_PKEY_TABLE_RECORD = 0x33,
    ATTR_VL_ARBITRATION_RECORD = 0x36,
};

enum { RECORD_LID = BYTES(0, 2), RECORD_HAS_LID = 0 };
/* Where a record's attribute begins, after a short or a long identifier. */
enum { RECORD_INFO_AT = 4, RECORD_TABLE_AT = 8 };

enum {
    NODE_RECORD_SIZE = 112,
    NODE_RECORD_DESCRIPTION_AT = 44,
    NODE_RECORD_HAS_NODE_GUID = 7,
    NODE_RECORD_HAS_PORT_GUID = 8,
};

enum {
    PORT_RECORD_SIZE = 72,
    PORT_RECORD_NUMBER = BYTES(2, 1),
    PORT_RECORD_KNOWS_EXTENDED_SPEEDS = BITS(3, 0, 1),
    PORT_RECORD_HAS_NUMBER = 1,
    PORT_RECORD_HAS_OPTIONS = 2,
    PORT_RECORD_HAS_CAPABILITIES = 7,
    PORT_RECORD_HAS_CAPABILITIES_2 = 53,
};
/* In a request's modifier: a port matches if it has these capabilities, whatever others. */
#define MODIFIER_SOME_CAPABILITIES UINT32_C(0x80000000)

enum { SWITCH_RECORD_SIZE = 24, SM_RECORD_SIZE = 32, TABLE_RECORD_SIZE = 72 };

enum {
    SL_TO_VL_RECORD_SIZE = 16,
    SL_TO_VL_RECORD_IN = BYTES(2, 1),
    SL_TO_VL_RECORD_OUT = BYTES(3, 1),
    LFT_RECORD_BLOCK = BYTES(2, 2),
    MFT_RECORD_POSITION = BITS(2, 0, 4),
    MFT_RECORD_BLOCK = BITS(2, 7, 9),
    PKEY_RECORD_BLOCK = BYTES(2, 2),
    PKEY_RECORD_PORT = BYTES(4, 1),
    ARBITRATION_RECORD_PORT = BYTES(2, 1),
    ARBITRATION_RECORD_BLOCK = BYTES(3, 1),
};
enum { SL_TO_VL_RECORD_HAS_IN = 1, SL_TO_VL_RECORD_HAS_OUT };
enum { LFT_RECORD_HAS_BLOCK = 1 };
enum { MFT_RECORD_HAS_POSITION = 1, MFT_RECORD_HAS_BLOCK = 3 };
enum { PKEY_RECORD_HAS_BLOCK = 1, PKEY_RECORD_HAS_PORT };
enum { ARBITRATION_RECORD_HAS_PORT = 1, ARBITRATION_RECORD_HAS_BLOCK };

enum {
    LINK_RECORD_SIZE = 8,
    LINK_FROM_PORT = BYTES(2, 1),
    LINK_TO_PORT = BYTES(3, 1),
    LINK_TO_LID = BYTES(4, 2),
    LINK_HAS_TO_LID = 3,
};
