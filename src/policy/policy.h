/* A site's partitions and quality of service, whatever the fabric. Never changes once made, so any
 * thread may read it. */
#pragma once

#include "policy/qos_rules.h"
#include "policy/qos_tables.h"

typedef struct {
    const char *partitions_text, *partitions_path; /* a text of NULL stands for a missing file */
    const char *qos_text, *qos_path;
    bool allows_both_keys, has_qos;
    QosTables tables[N_QOS_KINDS];
} PolicySource;

typedef struct {
    /* Their groups and SLs are final: QoS rules have been applied, and without QoS an SL is 0. */
    Partitions *partitions;
    char *partitions_text;
    bool is_open; /* as partitions_are_open */
    bool allows_both_keys;
    uint32_t digest; /* the same for equal policies, on any host */

    bool has_qos;
    QosRules *rules; /* NULL without QoS */
    char *qos_text;
    QosTables tables[N_QOS_KINDS];
} Policy;

/* warnings may be NULL. NULL means *error is set. */
Policy *policy_make(const PolicySource *source, GPtrArray *warnings, GError **error);
/* Every port a full member of the default partition, with IPoIB, and no QoS. Never freed. */
Policy *policy_default(void);
/* The same with other partitions, whose text must be good. */
Policy *policy_with_partitions(const Policy *policy, const char *text);
Policy *policy_ref(Policy *policy);
void policy_unref(Policy *policy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Policy, policy_unref)

bool policy_equal(const Policy *a, const Policy *b);
