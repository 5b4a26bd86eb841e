/* What the subnet administrator answers from. Only the event loop's thread uses it. */
#pragma once

#include "base/clock.h"
#include "sa/plan_index.h"
#include "transport/transport.h"

typedef struct {
    uint64_t subnet_prefix;
    uint64_t key;
    uint8_t packet_lifetime;
    uint8_t highest_rate_code;
    Micros longest_wait; /* of a request, before it is dropped; 0 for no limit */
} SaSettings;

/* What the devices hold at this moment, which the manager knows from their last answers. */
typedef struct {
    /* Fills in an SMP attribute of one of the plan's ports, over zeros. index is a table's block,
     * as in an SMP's modifier, or the way in for SL to VL. Returns false if there is no such. */
    bool (*read)(void *data, const Plan *plan, const Port *port, unsigned attribute, uint32_t index,
                 uint8_t *out);
    void *data;
} Holdings;

/* The pointers are borrowed. */
typedef struct {
    Transport *transport;
    Clock *clock;
    struct Registry *registry;
    SaSettings settings;
    Holdings holdings;
    const Plan *plan; /* the published one; NULL while the administrator is silent */
    PlanIndex *index; /* holds the reference to it */
} SaContext;

/* plan may be NULL, as it must be before the context is discarded. */
void context_set_plan(SaContext *context, Plan *plan);
/* The copy keeps the present plan. */
void context_copy(SaContext *copy, const SaContext *context);

/* The served end port with this GID, under our prefix or the link-local one; else NULL. */
const Port *context_port_with_gid(const SaContext *context, const uint8_t *gid);

/* The key of pkey's partition as the end port holds it, with its own membership bit; else 0. */
uint16_t context_held_pkey(const SaContext *context, const Port *port, uint16_t pkey);
/* Whether two end ports share a partition in which at least one is a full member. */
bool context_may_talk(const SaContext *context, const Port *a, const Port *b);
