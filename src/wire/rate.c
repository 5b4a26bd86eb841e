#include "wire/rate.h"

#include <stdio.h>

#include "wire/smp.h"

static const struct {
    const char *name;
    uint32_t lane_mbps;
} speeds[N_SPEEDS] = {
    {"SDR", 2500},  {"DDR", 5000},  {"QDR", 10000},  {"FDR", 14000},
    {"EDR", 25000}, {"HDR", 50000}, {"NDR", 100000}, {"XDR", 200000},
};

static const uint32_t code_mbps[RATE_CODE_HIGHEST + 1] = {
    0,      0,      2500,  10000,  30000,  5000,   20000,   40000,   60000,
    80000,  120000, 14000, 56000,  112000, 168000, 25000,   100000,  200000,
    300000, 28000,  50000, 400000, 600000, 800000, 1200000, 1600000,
};

static uint8_t widest(unsigned mask)
{
    static const struct {
        uint8_t bit, lanes;
    } widths[] = {{8, 12}, {4, 8}, {2, 4}, {16, 2}};
    for (size_t i = 0; i < sizeof widths / sizeof *widths; i++)
        if (mask & widths[i].bit)
            return widths[i].lanes;
    return 1;
}

static uint8_t fastest(unsigned basic, unsigned extended, unsigned extended_2,
                       const uint8_t *capabilities)
{
    if (extended_2 && port_info_capabilities_2(capabilities) & CAN2_SPEED_EXT2)
        return XDR;
    unsigned mask = basic & 7;
    if (get32(capabilities, PORT_CAPABILITIES) & CAN_EXTENDED_SPEEDS)
        mask |= extended << FDR;
    return mask ? (uint8_t)(31 - __builtin_clz(mask)) : SDR;
}

LinkRate link_rate_active(const uint8_t *info, const uint8_t *capabilities)
{
    return (LinkRate){widest(get8(info, PORT_WIDTH_ACTIVE)),
                      fastest(get8(info, PORT_SPEED_ACTIVE), get8(info, PORT_SPEED_EXT_ACTIVE),
                              get8(info, PORT_SPEED_EXT2_ACTIVE), capabilities)};
}

LinkRate link_rate_supported(const uint8_t *info, const uint8_t *capabilities)
{
    return (LinkRate){widest(get8(info, PORT_WIDTH_SUPPORTED)),
                      fastest(get8(info, PORT_SPEED_SUPPORTED),
                              get8(info, PORT_SPEED_EXT_SUPPORTED),
                              get8(info, PORT_SPEED_EXT2_SUPPORTED), capabilities)};
}

LinkRate link_rate_enabled(const uint8_t *info, const uint8_t *capabilities)
{
    return (LinkRate){widest(get8(info, PORT_WIDTH_ENABLED)),
                      fastest(get8(info, PORT_SPEED_ENABLED),
                              get8(info, PORT_SPEED_EXT_ENABLED) & 0xF,
                              get8(info, PORT_SPEED_EXT2_ENABLED), capabilities)};
}

RateName link_rate_name(LinkRate rate)
{
    RateName name;
    snprintf(name.text, sizeof name.text, "%ux%.3s", rate.lanes, speed_name(rate.speed));
    return name;
}

const char *speed_name(Speed speed)
{
    return speeds[speed].name;
}

uint32_t link_rate_mbps(LinkRate rate)
{
    return rate.lanes * speeds[rate.speed].lane_mbps;
}

uint32_t rate_code_mbps(unsigned code)
{
    return code <= RATE_CODE_HIGHEST ? code_mbps[code] : 0;
}

uint8_t rate_code_within(uint32_t mbps, unsigned highest_code)
{
    uint8_t best = RATE_CODE_SLOWEST;
    for (uint8_t code = best; code <= highest_code && code <= RATE_CODE_HIGHEST; code++)
        if (code_mbps[code] <= mbps && code_mbps[code] > code_mbps[best])
            best = code;
    return best;
}

uint8_t rate_code_highest_known(uint16_t capabilities_2)
{
    enum { UP_TO_2X = 20, UP_TO_HDR = 22, UP_TO_NDR = 24 };
    if (capabilities_2 & CAN2_SPEED_EXT2)
        return RATE_CODE_HIGHEST;
    if (capabilities_2 & CAN2_NDR)
        return UP_TO_NDR;
    if (capabilities_2 & CAN2_HDR)
        return UP_TO_HDR;
    return capabilities_2 & CAN2_WIDTH_2X ? UP_TO_2X : RATE_CODE_UP_TO_EDR;
}
