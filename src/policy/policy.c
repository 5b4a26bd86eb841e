#include "policy/policy.h"

#include <string.h>

#include "policy/words.h"

static void drop_service_levels(Partitions *partitions, const char *path, GPtrArray *warnings)
{
    bool had_any = false;
    for (size_t i = 0; i < partitions->list->len; i++) {
        had_any |= g_array_index(partitions->list, Partition, i).sl != 0;
        g_array_index(partitions->list, Partition, i).sl = 0;
    }
    for (size_t i = 0; i < partitions->groups->len; i++) {
        had_any |= g_array_index(partitions->groups, PolicyGroup, i).sl != 0;
        g_array_index(partitions->groups, PolicyGroup, i).sl = 0;
    }
    if (had_any && warnings)
        g_ptr_array_add(warnings, g_strdup_printf("%s: sl= has no effect while qos is off", path));
}

/* A rule that names a partition's key gives its level to the partition's groups too, or IPoIB's
 * broadcasts would travel on another level than its other packets. */
static void apply_rules(Partitions *partitions, const QosRules *rules)
{
    g_autofree bool *is_ruled = g_new0(bool, PKEY_BASE + 1);
    for (size_t r = 0; r < rules->rules->len; r++) {
        const QosRule *rule = rules->rules->pdata[r];
        if (!rule->pkeys || rule->level->sl == QOS_UNSET)
            continue;
        for (size_t i = 0; i < partitions->list->len; i++) {
            Partition *partition = &g_array_index(partitions->list, Partition, i);
            if (partition->sl != rule->level->sl && ranges_hold(rule->pkeys, partition->pkey)) {
                partition->sl = rule->level->sl;
                is_ruled[partition->pkey] = true;
            }
        }
    }
    for (size_t i = 0; i < partitions->groups->len; i++) {
        PolicyGroup *group = &g_array_index(partitions->groups, PolicyGroup, i);
        if (is_ruled[group->pkey & PKEY_BASE])
            group->sl = partitions_find(partitions, group->pkey)->sl;
    }
}

static uint32_t digest_of(const Policy *policy)
{
    g_autoptr(GBytes) tables =
        g_bytes_new_static(policy->tables, policy->has_qos ? sizeof policy->tables : 0);
    return (g_str_hash(policy->partitions_text) * 31 + g_str_hash(policy->qos_text)) * 31 +
           g_bytes_hash(tables) * 2 + policy->allows_both_keys;
}

Policy *policy_make(const PolicySource *source, GPtrArray *warnings, GError **error)
{
    g_autoptr(Policy) policy = g_atomic_rc_box_new0(Policy);
    policy->partitions_text = g_strdup(source->partitions_text ? source->partitions_text : "");
    policy->qos_text = g_strdup(source->has_qos && source->qos_text ? source->qos_text : "");
    policy->allows_both_keys = source->allows_both_keys;
    policy->has_qos = source->has_qos;
    memcpy(policy->tables, source->tables, sizeof policy->tables);
    policy->digest = digest_of(policy);

    policy->partitions =
        partitions_parse(policy->partitions_text, source->partitions_path, warnings, error);
    if (!policy->partitions)
        return NULL;
    policy->is_open = partitions_are_open(policy->partitions);
    if (!policy->has_qos) {
        drop_service_levels(policy->partitions, source->partitions_path, warnings);
        return g_steal_pointer(&policy);
    }
    policy->rules = qos_rules_parse(policy->qos_text, source->qos_path, warnings, error);
    if (!policy->rules)
        return NULL;
    apply_rules(policy->partitions, policy->rules);
    return g_steal_pointer(&policy);
}

static void *make_default(void *data G_GNUC_UNUSED)
{
    return policy_make(&(PolicySource){0}, NULL, NULL);
}

Policy *policy_default(void)
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, make_default, NULL);
}

Policy *policy_with_partitions(const Policy *policy, const char *text)
{
    PolicySource source = {text, "", policy->qos_text, "", .has_qos = policy->has_qos};
    source.allows_both_keys = policy->allows_both_keys;
    memcpy(source.tables, policy->tables, sizeof source.tables);
    return policy_make(&source, NULL, NULL);
}

Policy *policy_ref(Policy *policy)
{
    return g_atomic_rc_box_acquire(policy);
}

static void policy_clear(void *data)
{
    Policy *policy = data;
    g_clear_pointer(&policy->partitions, partitions_free);
    g_clear_pointer(&policy->rules, qos_rules_free);
    g_free(policy->partitions_text);
    g_free(policy->qos_text);
}

void policy_unref(Policy *policy)
{
    g_atomic_rc_box_release_full(policy, policy_clear);
}

bool policy_equal(const Policy *a, const Policy *b)
{
    return a->allows_both_keys == b->allows_both_keys && a->has_qos == b->has_qos &&
           strcmp(a->partitions_text, b->partitions_text) == 0 &&
           strcmp(a->qos_text, b->qos_text) == 0 &&
           (!a->has_qos || memcmp(a->tables, b->tables, sizeof a->tables) == 0);
}
