/* The lane tables that the qos_ settings give each kind of port. */
#pragma once

#include <glib.h>

#include "wire/smp.h"

typedef enum { QOS_ADAPTER, QOS_PORT_0, QOS_SWITCH_PORT, QOS_ROUTER, N_QOS_KINDS } QosKind;

enum { MAX_ARBITRATION_ENTRIES = 2 * VLARB_BLOCK_SIZE };

typedef struct {
    uint8_t lane, weight;
} ArbitrationEntry;

typedef struct {
    uint8_t lane_of[N_SERVICE_LEVELS];
    ArbitrationEntry low[MAX_ARBITRATION_ENTRIES], high[MAX_ARBITRATION_ENTRIES];
    uint8_t high_limit;
} QosTables;

QosTables qos_tables_default(void);

/* Each replaces the whole table; what the text leaves out is zero. */
bool qos_parse_lanes(const char *text, uint8_t *lane_of, GError **error);
bool qos_parse_arbitration(const char *text, ArbitrationEntry *entries, GError **error);
