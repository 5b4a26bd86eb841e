#include "wire/smp.h"

#include <string.h>

enum {
    SMP_HOP_COUNT = BYTES(7, 1),
    SMP_DIRECTED_SOURCE_LID = BYTES(32, 2),
    SMP_DIRECTED_DESTINATION_LID = BYTES(34, 2),
    SMP_FIRST_HOP_AT = 129,
};

void smp_init(uint8_t *mad, unsigned method, unsigned attribute, uint32_t modifier)
{
    memset(mad, 0, MAD_SIZE);
    put(mad, MAD_BASE_VERSION, 1);
    put(mad, MAD_CLASS, CLASS_SMP);
    put(mad, MAD_CLASS_VERSION, 1);
    put(mad, MAD_METHOD, method);
    put(mad, MAD_ATTRIBUTE, attribute);
    put(mad, MAD_MODIFIER, modifier);
}

void smp_direct(uint8_t *mad, const Path *path)
{
    put(mad, MAD_CLASS, CLASS_DIRECTED_SMP);
    put(mad, SMP_HOP_COUNT, path->hops);
    put(mad, SMP_DIRECTED_SOURCE_LID, LID_PERMISSIVE);
    put(mad, SMP_DIRECTED_DESTINATION_LID, LID_PERMISSIVE);
    memcpy(mad + SMP_FIRST_HOP_AT, path->ports, path->hops);
}

Path smp_path(const uint8_t *mad)
{
    Path path = {.hops = get8(mad, SMP_HOP_COUNT)};
    memcpy(path.ports, mad + SMP_FIRST_HOP_AT, sizeof path.ports);
    return path;
}

PortState port_info_state(const uint8_t *info)
{
    enum { ACTIVE_DEFER = 5 };
    unsigned state = get8(info, PORT_STATE);
    if (state == ACTIVE_DEFER)
        return PORT_ACTIVE;
    return state > PORT_ACTIVE ? PORT_UNKNOWN : state;
}

const char *port_state_name(PortState state)
{
    static const char *const names[] = {"Unknown", "Down", "Init", "Armed", "Active"};
    return names[state];
}

uint16_t port_info_capabilities_2(const uint8_t *info)
{
    bool valid = get32(info, PORT_CAPABILITIES) & CAN_CAPABILITIES_2;
    return valid ? get16(info, PORT_CAPABILITIES_2) : 0;
}

void port_info_make_neutral(uint8_t *info)
{
    static const Field zero_means_no_change[] = {
        PORT_WIDTH_ENABLED,      PORT_STATE,
        PORT_PHYSICAL_STATE,     PORT_DOWN_DEFAULT_STATE,
        PORT_SPEED_ENABLED,      PORT_CLIENT_REREGISTER,
        PORT_SPEED_EXT2_ENABLED, PORT_SPEED_EXT_ENABLED,
    };
    for (size_t i = 0; i < sizeof zero_means_no_change / sizeof *zero_means_no_change; i++)
        put(info, zero_means_no_change[i], 0);
}

const char *sm_state_name(SmState state)
{
    static const char *const names[] = {"NOT-ACTIVE", "DISCOVERING", "STANDBY", "MASTER"};
    return state <= SM_MASTER ? names[state] : "UNKNOWN";
}
