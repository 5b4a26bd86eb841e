/* A policy applied to one snapshot: which keys each end port holds, and on what terms two may talk.
 * Never changes once made, so any thread may read it. Every PortId is of an end port. */
#pragma once

#include "fabric/snapshot.h"
#include "policy/policy.h"

typedef struct {
    /* With their membership bits, by pkey_rank. Both keys of one partition only with
     * allow_both_pkeys. */
    uint16_t *keys;
    uint32_t n_keys;
    uint16_t at_index_0; /* one of them, or 0 if the policy names none */
} KeySet;

typedef struct {
    Policy *policy;
    const Snapshot *snap;
    GArray *sets;      /* of KeySet; ports with the same keys share one */
    uint32_t *set_of;  /* by PortId; NULL if all hold the first set */
    uint64_t *members; /* for each QoS port group, a bit for each PortId */
} Grants;

/* policy may be NULL for the default one. snap must outlive the result. */
Grants *grants_make(Policy *policy, const Snapshot *snap);
void grants_free(Grants *grants);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grants, grants_free)

/* OpenSM's order of keys, which decides who gets which index and which shared key a path has. */
static inline unsigned pkey_rank(unsigned pkey)
{
    return (pkey & 0xFF) << 8 | (pkey & 0x7F00) >> 7 | pkey >> 15;
}

/* Of two uint16_t, by rank. */
int pkey_compare(const void *a, const void *b);

static inline const KeySet *grants_keys(const Grants *grants, PortId port)
{
    return &g_array_index(grants->sets, KeySet, grants->set_of ? grants->set_of[port] : 0);
}

/* The port's key in pkey's partition, the full one if it has both; 0 if it is no member. */
uint16_t grants_key(const Grants *grants, PortId port, unsigned pkey);
/* Whether both are in pkey's partition, at least one as a full member. */
bool grants_may_talk(const Grants *grants, PortId a, PortId b, unsigned pkey);
/* a's key in the first partition in which the two may talk; 0 if there is none. */
uint16_t grants_shared_key(const Grants *grants, PortId a, PortId b);

/* The groups that must exist: IPoIB's broadcast groups and the mgid= lines, as PolicyGroup. */
static inline const GArray *grants_groups(const Grants *grants)
{
    return grants->policy->partitions->groups;
}

/* What a path request selects. */
typedef struct {
    bool has_pkey, has_sl, has_class, has_service;
    uint8_t sl;
    uint16_t pkey, qos_class;
    uint64_t service_id;
} PathWish;

typedef struct {
    uint16_t pkey;                              /* the one asked for, else one of the source's */
    uint8_t sl;                                 /* before the routing engine has its say */
    uint8_t mtu_limit, rate_limit, packet_life; /* codes, or QOS_UNSET */
} PathTerms;

/* False if the policy allows no such path: no shared key, another SL than the QoS level's, or an SL
 * that is mapped to the lane that drops. */
bool grants_path(const Grants *grants, PortId source, PortId destination, const PathWish *wish,
                 PathTerms *terms);

QosKind qos_kind(unsigned node_type, unsigned port_number);
