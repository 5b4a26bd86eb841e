/* What the subnet administrator answers from. Only the event loop's thread uses it. */
#pragma once

#include "base/clock.h"
#include "plan/plan.h"
#include "transport/transport.h"

typedef struct {
    uint64_t subnet_prefix;
    uint64_t key;
    uint8_t packet_lifetime;
    uint8_t highest_rate_code;
} SaSettings;

/* The pointers are borrowed. */
typedef struct {
    Transport *transport;
    Clock *clock;
    struct Groups *groups;
    SaSettings settings;
    const Plan *plan; /* the published one; NULL while the administrator is silent */
} SaContext;

/* The served end port with this GID, under our prefix or the link-local one; else NULL. */
const Port *context_port_with_gid(const SaContext *context, const uint8_t *gid);

/* The key of pkey's partition as the end port holds it, with its own membership bit; else 0. */
uint16_t context_held_pkey(const SaContext *context, const Port *port, uint16_t pkey);
/* Whether two end ports share a partition in which at least one is a full member. */
bool context_may_talk(const SaContext *context, const Port *a, const Port *b);
