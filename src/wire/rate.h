/* Link widths and speeds, and the subnet administrator's codes for the rates that they give. */
#pragma once

#include "wire/field.h"

typedef enum { SDR, DDR, QDR, FDR, EDR, HDR, NDR, XDR, N_SPEEDS } Speed;

typedef struct {
    uint8_t lanes;
    uint8_t speed;
} LinkRate;

/* capabilities is the PortInfo that holds the port's masks: port 0's on a switch, else its own. */
LinkRate link_rate_active(const uint8_t *info, const uint8_t *capabilities);
/* The most that the port could run at, and the most that it is enabled to. */
LinkRate link_rate_supported(const uint8_t *info, const uint8_t *capabilities);
LinkRate link_rate_enabled(const uint8_t *info, const uint8_t *capabilities);
const char *speed_name(Speed speed);
/* Such as "4xEDR". */
typedef struct {
    char text[8];
} RateName;
RateName link_rate_name(LinkRate rate);

/* Rate codes are not in order of speed, so rates are compared in megabits a second. */
uint32_t link_rate_mbps(LinkRate rate);
/* 0 for a code that names no rate. */
uint32_t rate_code_mbps(unsigned code);
/* The fastest code up to highest_code that is no faster than mbps. */
uint8_t rate_code_within(uint32_t mbps, unsigned highest_code);
/* The highest code that an end port with this CapabilityMask2 understands. */
uint8_t rate_code_highest_known(uint16_t capabilities_2);

enum {
    RATE_CODE_SLOWEST = 2,
    RATE_CODE_10_GBPS = 3,
    RATE_CODE_UP_TO_EDR = 18,
    RATE_CODE_HIGHEST = 25
};
enum { MTU_CODE_256 = 1, MTU_CODE_2048 = 4, MTU_CODE_4096 = 5 };
