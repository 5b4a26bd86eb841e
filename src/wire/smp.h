/* Subnet management packets (SMPs) and their attributes. */
#pragma once

#include "wire/mad.h"

enum { SMP_DATA_AT = 64, SMP_DATA_SIZE = 64, SMP_MAX_HOPS = 63, MAX_PORT_NUMBER = 254 };

enum { SMP_M_KEY = BYTES(24, 8) };

/* The ports by which a directed SMP leaves each node in turn. */
typedef struct {
    uint8_t hops;
    uint8_t ports[SMP_MAX_HOPS];
} Path;

/* Fills all MAD_SIZE bytes, leaving the TID and the data zero. */
void smp_init(uint8_t *mad, unsigned method, unsigned attribute, uint32_t modifier);
void smp_direct(uint8_t *mad, const Path *path);
Path smp_path(const uint8_t *mad);

enum {
    ATTR_NOTICE = 0x02,
    ATTR_NODE_DESCRIPTION = 0x10,
    ATTR_NODE_INFO = 0x11,
    ATTR_SWITCH_INFO = 0x12,
    ATTR_PORT_INFO = 0x15,
    ATTR_PKEY_TABLE = 0x16,
    ATTR_SL2VL = 0x17,
    ATTR_VL_ARBITRATION = 0x18,
    ATTR_LFT = 0x19,
    ATTR_MFT = 0x1B,
    ATTR_SM_INFO = 0x20,
};

typedef enum { NODE_ADAPTER = 1, NODE_SWITCH = 2, NODE_ROUTER = 3 } NodeType;

enum {
    NODE_INFO_SIZE = 40,
    NODE_TYPE = BYTES(2, 1),
    NODE_PORT_COUNT = BYTES(3, 1),
    NODE_SYSTEM_GUID = BYTES(4, 8),
    NODE_GUID = BYTES(12, 8),
    NODE_PORT_GUID = BYTES(20, 8),
    NODE_PKEY_CAPACITY = BYTES(28, 2),
    NODE_DEVICE_ID = BYTES(30, 2),
    NODE_REVISION = BYTES(32, 4),
    NODE_ENTRY_PORT = BYTES(36, 1),
    NODE_VENDOR_ID = BYTES(37, 3),
};

enum {
    SWITCH_LFT_CAPACITY = BYTES(0, 2),
    SWITCH_MFT_CAPACITY = BYTES(4, 2),
    SWITCH_LFT_TOP = BYTES(6, 2),
    SWITCH_LIFETIME = BITS(11, 0, 5),
    SWITCH_PORT_STATE_CHANGE = BITS(11, 5, 1), /* writing 1 clears it */
    SWITCH_SETS_LANES_AT_ONCE = BITS(11, 7, 1),
    SWITCH_PKEY_CAPACITY = BYTES(14, 2), /* of each port but port 0 */
    SWITCH_ENHANCED_PORT_0 = BITS(16, 4, 1),
    SWITCH_MFT_TOP = BYTES(18, 2),
};

enum {
    PORT_M_KEY = BYTES(0, 8),
    PORT_GID_PREFIX = BYTES(8, 8),
    PORT_LID = BYTES(16, 2),
    PORT_SM_LID = BYTES(18, 2),
    PORT_CAPABILITIES = BYTES(20, 4),
    PORT_M_KEY_LEASE = BYTES(26, 2),
    PORT_WIDTH_ENABLED = BYTES(29, 1),
    PORT_WIDTH_SUPPORTED = BYTES(30, 1),
    PORT_WIDTH_ACTIVE = BYTES(31, 1),
    PORT_SPEED_SUPPORTED = BITS(32, 0, 4),
    PORT_STATE = BITS(32, 4, 4),
    PORT_PHYSICAL_STATE = BITS(33, 0, 4),
    PORT_DOWN_DEFAULT_STATE = BITS(33, 4, 4),
    PORT_M_KEY_PROTECTION = BITS(34, 0, 2),
    PORT_LMC = BITS(34, 5, 3),
    PORT_SPEED_ACTIVE = BITS(35, 0, 4),
    PORT_SPEED_ENABLED = BITS(35, 4, 4),
    PORT_NEIGHBOR_MTU = BITS(36, 0, 4),
    PORT_SM_SL = BITS(36, 4, 4),
    PORT_VL_CAPACITY = BITS(37, 0, 4),
    PORT_VL_HIGH_LIMIT = BYTES(38, 1),
    PORT_VLARB_HIGH_CAPACITY = BYTES(39, 1),
    PORT_VLARB_LOW_CAPACITY = BYTES(40, 1),
    PORT_MTU_CAPACITY = BITS(41, 4, 4),
    PORT_VL_STALL_COUNT = BITS(42, 0, 3),
    PORT_HOQ_LIFE = BITS(42, 3, 5),
    PORT_OPERATIONAL_VLS = BITS(43, 0, 4),
    PORT_PKEY_ENFORCEMENT = BITS(43, 4, 2),
    PORT_GUID_CAPACITY = BYTES(50, 1),
    PORT_CLIENT_REREGISTER = BITS(51, 0, 1),
    PORT_SUBNET_TIMEOUT = BITS(51, 3, 5),
    PORT_PHY_ERROR_THRESHOLD = BITS(53, 0, 4),
    PORT_OVERRUN_THRESHOLD = BITS(53, 4, 4),
    PORT_SPEED_EXT2_ACTIVE = BITS(56, 1, 2),
    PORT_SPEED_EXT2_SUPPORTED = BITS(56, 3, 2),
    PORT_SPEED_EXT2_ENABLED = BITS(56, 5, 3),
    PORT_CAPABILITIES_2 = BYTES(60, 2),
    PORT_SPEED_EXT_ACTIVE = BITS(62, 0, 4),
    PORT_SPEED_EXT_SUPPORTED = BITS(62, 4, 4),
    PORT_SPEED_EXT_ENABLED = BITS(63, 3, 5),
};

enum { PROTECTION_HIDES_KEY = 1, PROTECTION_REFUSES_READS };

typedef enum { PORT_UNKNOWN, PORT_DOWN, PORT_INIT, PORT_ARMED, PORT_ACTIVE } PortState;

enum {
    CAN_MANAGE_SUBNET = 0x2,
    CAN_MAP_LANES = 0x40,
    CAN_NEVER_MANAGE_SUBNET = 0x400,
    CAN_EXTENDED_SPEEDS = 0x4000,
    CAN_CAPABILITIES_2 = 0x8000,
    CAN_CLIENT_REREGISTER = 0x02000000,
    CAN_MFT_TOP = 0x40000000,
};
enum { CAN2_WIDTH_2X = 0x10, CAN2_HDR = 0x20, CAN2_NDR = 0x400, CAN2_SPEED_EXT2 = 0x800 };

/* In a PortInfo Set's modifier: the manager knows of extended speeds. */
#define MODIFIER_EXTENDED_SPEEDS UINT32_C(0x80000000)

PortState port_info_state(const uint8_t *info);
const char *port_state_name(PortState state);
uint16_t port_info_capabilities_2(const uint8_t *info);
/* Turns what a Get showed into a Set that changes nothing. */
void port_info_make_neutral(uint8_t *info);

enum { LFT_BLOCK_SIZE = 64, LFT_DROP = 0xFF };
enum { MFT_BLOCK_SIZE = 32, MFT_PORTS_PER_MASK = 16, MFT_POSITION_SHIFT = 28 };
enum { PKEY_BLOCK_SIZE = 32, VLARB_BLOCK_SIZE = 32 };
enum { N_SERVICE_LEVELS = 16, LANE_DROP = 15, MODIFIER_ALL_INPUTS = 0x20000 };
#define WORD_AT(index) BYTES(2 * (index), 2) /* in a P_Key or MFT block */

enum {
    SM_INFO_GUID = BYTES(0, 8),
    SM_INFO_KEY = BYTES(8, 8),
    SM_INFO_ACTIVITY = BYTES(16, 4),
    SM_INFO_PRIORITY = BITS(20, 0, 4),
    SM_INFO_STATE = BITS(20, 4, 4),
};
typedef enum { SM_NOT_ACTIVE, SM_DISCOVERING, SM_STANDBY, SM_MASTER } SmState;
enum { SM_HANDOVER = 1, SM_ACKNOWLEDGE, SM_DISABLE, SM_STAND_BY, SM_DISCOVER };
const char *sm_state_name(SmState state);

enum {
    NOTICE_IS_GENERIC = BITS(0, 0, 1),
    NOTICE_TYPE = BITS(0, 1, 7),
    NOTICE_PRODUCER = BYTES(1, 3),
    NOTICE_TRAP_NUMBER = BYTES(4, 2),
    NOTICE_ISSUER_LID = BYTES(6, 2),
    NOTICE_144_LID = BYTES(12, 2),
    NOTICE_144_HAS_CHANGES = BYTES(15, 1),
    NOTICE_144_CAPABILITIES = BYTES(16, 4),
    NOTICE_144_CHANGES = BYTES(20, 2),
};
enum { TRAP_LINK_STATE = 128, TRAP_LOCAL_CHANGE = 144 };
enum { NOTICE_INFORMATIONAL = 4, CHANGED_SM_PRIORITY = 0x8 };
