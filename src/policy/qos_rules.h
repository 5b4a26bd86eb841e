/* What the QoS policy file says. Never changes once parsed. */
#pragma once

#include "policy/partitions.h"

enum { MAX_QOS_BLOCKS = 4096 }; /* of each kind: port groups, levels and rules */
enum { QOS_UNSET = 0xFF };

typedef struct {
    uint64_t first, last;
} Range;

/* In all of these, an array that would be empty is NULL. */

typedef struct {
    char *name;
    GArray *guids, *pkeys;  /* of Range */
    GPtrArray *partitions;  /* their names */
    GHashTable *port_names; /* each "DESCRIPTION/P1" */
    uint8_t kinds;
    unsigned line;
} PortGroup;

typedef struct {
    char *name;
    uint8_t sl, mtu_limit, rate_limit, packet_life; /* or QOS_UNSET */
    GArray *pkeys;                                  /* of Range */
} QosLevel;

typedef struct {
    GArray *sources, *destinations; /* of indexes of groups */
    GArray *classes, *services, *pkeys;
    const QosLevel *level;

    /* As written. */
    GPtrArray *source_names, *destination_names;
    char *level_name;
    unsigned line;
} QosRule;

typedef struct {
    GPtrArray *groups, *levels;
    GPtrArray *rules; /* the first that fits wins; those of qos-ulps come last */
    const QosLevel *fallback;
} QosRules;

/* path is for messages. warnings may be NULL. NULL means *error is set. */
QosRules *qos_rules_parse(const char *text, const char *path, GPtrArray *warnings, GError **error);
void qos_rules_free(QosRules *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(QosRules, qos_rules_free)

/* ranges are in order and do not overlap, as all of the above are. */
bool ranges_hold(const GArray *ranges, uint64_t number);
