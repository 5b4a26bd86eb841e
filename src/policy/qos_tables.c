#include "policy/qos_tables.h"

#include <string.h>

#include "policy/words.h"

enum { DEFAULT_WEIGHT = 4, LANE_OF_LAST_LEVEL = 7 };

QosTables qos_tables_default(void)
{
    QosTables tables = {.lane_of[N_SERVICE_LEVELS - 1] = LANE_OF_LAST_LEVEL};
    for (uint8_t lane = 0; lane < (uint8_t)LANE_DROP; lane++) {
        tables.lane_of[lane] = lane;
        tables.high[lane] = (ArbitrationEntry){lane, lane ? 0 : DEFAULT_WEIGHT};
        tables.low[lane] = (ArbitrationEntry){lane, lane ? DEFAULT_WEIGHT : 0};
    }
    return tables;
}

bool qos_parse_lanes(const char *text, uint8_t *lane_of, GError **error)
{
    g_autofree char *copy = g_strdup(text);
    memset(lane_of, 0, N_SERVICE_LEVELS);
    size_t sl = 0;
    for (char *rest = copy; rest && *g_strstrip(rest); sl++) {
        if (sl == N_SERVICE_LEVELS)
            return error_set(error, ERR_INVALID, "more than %d lanes", N_SERVICE_LEVELS);
        if (!word_byte(word_cut(&rest, ", \t"), "a lane", 0, LANE_DROP, &lane_of[sl], error))
            return false;
    }
    return true;
}

bool qos_parse_arbitration(const char *text, ArbitrationEntry *entries, GError **error)
{
    g_autofree char *copy = g_strdup(text);
    memset(entries, 0, MAX_ARBITRATION_ENTRIES * sizeof *entries);
    ArbitrationEntry *entry = entries;
    for (char *rest = copy; rest && *g_strstrip(rest); entry++) {
        if (entry == entries + MAX_ARBITRATION_ENTRIES)
            return error_set(error, ERR_INVALID, "more than %d entries", MAX_ARBITRATION_ENTRIES);
        char *weight = word_cut(&rest, ","), *lane = word_cut(&weight, ":");
        if (!word_byte(lane, "a lane", 0, LANE_DROP, &entry->lane, error) ||
            !word_byte(weight ? g_strstrip(weight) : NULL, "a weight (as in LANE:WEIGHT)", 0,
                       UINT8_MAX, &entry->weight, error))
            return false;
        entry->lane %= LANE_DROP; /* as OpenSM reads the lists that run on to 15 */
    }
    return true;
}
