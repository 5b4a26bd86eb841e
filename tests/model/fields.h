/* The model's view of the wire: libibmad's field table, which shares nothing with the product's. */
#pragma once

#include <infiniband/mad.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    WIRE_PERMISSIVE_LID = 0xFFFF,
    WIRE_FIRST_MLID = 0xC000,
    WIRE_NO_ROUTE = 0xFF,
    WIRE_HEADER_SIZE = 24,
    WIRE_MAX_HOPS = 63,
    WIRE_INITIAL_PATH = 128,
    WIRE_RETURN_PATH = 192,
    WIRE_FULL_MEMBER = 0x8000,
    WIRE_DEFAULT_PKEY = 0xFFFF,
};

typedef enum { LINK_DOWN = 1, LINK_INIT, LINK_ARMED, LINK_ACTIVE } LinkState;
enum { LINK_SLEEP = 1, LINK_POLLING, LINK_DISABLED, LINK_UP = 5 };

enum {
    WIRE_CAN_BE_SM = 0x2,
    WIRE_CAN_TRAP = 0x8,
    WIRE_CAN_MAP_SLS = 0x40,
    WIRE_CAN_SYSTEM_GUID = 0x800,
    WIRE_CAN_EXTENDED_SPEEDS = 0x4000,
    WIRE_CAN_MASK2 = 0x8000,
    WIRE_CAN_NOTICE_CHANGES = 0x400000,
    WIRE_CAN_REREGISTER = 0x2000000,
    WIRE_CAN_MULTICAST_TOP = 0x40000000,
};

static inline unsigned field_get(const uint8_t *bytes, enum MAD_FIELDS field)
{
    return mad_get_field((void *)bytes, 0, field);
}

static inline uint64_t field_get64(const uint8_t *bytes, enum MAD_FIELDS field)
{
    return mad_get_field64((void *)bytes, 0, field);
}

static inline void field_set(uint8_t *bytes, enum MAD_FIELDS field, unsigned value)
{
    mad_set_field(bytes, 0, field, value);
}

static inline void field_set64(uint8_t *bytes, enum MAD_FIELDS field, uint64_t value)
{
    mad_set_field64(bytes, 0, field, value);
}

static inline void field_copy(uint8_t *to, const uint8_t *from, enum MAD_FIELDS field)
{
    field_set(to, field, field_get(from, field));
}

/* For the few fields that libibmad does not name. */
static inline unsigned word_get(const uint8_t *bytes)
{
    return (unsigned)bytes[0] << 8 | bytes[1];
}

static inline void word_set(uint8_t *bytes, unsigned value)
{
    bytes[0] = (uint8_t)(value >> 8);
    bytes[1] = (uint8_t)value;
}

static inline bool wire_is_smp(const uint8_t *mad)
{
    unsigned class = field_get(mad, IB_MAD_MGMTCLASS_F);
    return class == IB_SMI_CLASS || class == IB_SMI_DIRECT_CLASS;
}

static inline bool wire_is_directed(const uint8_t *mad)
{
    return field_get(mad, IB_MAD_MGMTCLASS_F) == IB_SMI_DIRECT_CLASS;
}

static inline void wire_start(uint8_t *mad, unsigned class, unsigned method, unsigned attribute)
{
    field_set(mad, IB_MAD_BASEVER_F, 1);
    field_set(mad, IB_MAD_MGMTCLASS_F, class);
    field_set(mad, IB_MAD_CLASSVER_F, class == IB_SA_CLASS ? 2 : 1);
    field_set(mad, IB_MAD_METHOD_F, method);
    field_set(mad, IB_MAD_ATTRID_F, attribute);
}

/* Turns a Get or a Set into its GetResp. */
static inline void wire_make_response(uint8_t *mad, unsigned status)
{
    field_set(mad, IB_MAD_METHOD_F, IB_MAD_METHOD_GET);
    field_set(mad, IB_MAD_RESPONSE_F, 1);
    field_set(mad, IB_MAD_STATUS_F, status);
    if (wire_is_directed(mad))
        field_set(mad, IB_DRSMP_DIRECTION_F, 1);
}
