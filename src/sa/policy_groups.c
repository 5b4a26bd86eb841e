#include "sa/policy_groups.h"

#include <string.h>

#include "sa/groups.h"
#include "sa/query.h"

/* What IPoIB copies from its broadcast group to the groups that it creates. */
static const Field terms[] = {
    MEMBER_Q_KEY,
    MEMBER_TRAFFIC_CLASS,
    MEMBER_SL,
    MEMBER_FLOW_LABEL,
    MEMBER_PKEY_BASE,
    SELECTED_AT(MEMBER_MTU_AT),
    SELECTED_AT(MEMBER_RATE_AT),
};

static const Lanes *lanes_of(const Registry *registry)
{
    return &registry->context->plan->routing->lanes;
}

static void describe(const Registry *registry, const PolicyGroup *wanted, uint8_t *record)
{
    memcpy(record + MEMBER_MGID_AT, wanted->mgid, GID_SIZE);
    put(record, MEMBER_Q_KEY, wanted->qkey);
    put(record, MEMBER_TRAFFIC_CLASS, wanted->traffic_class);
    put(record, MEMBER_PKEY, wanted->pkey);
    put(record, MEMBER_SL, lanes_multicast_sl(lanes_of(registry), wanted->sl));
    put(record, MEMBER_FLOW_LABEL, wanted->flow_label);
    put(record, MEMBER_SCOPE, wanted->scope);
    record_put_exactly(record, (Graded){.at = MEMBER_MTU_AT}, wanted->mtu);
    record_put_exactly(record, (Graded){.at = MEMBER_RATE_AT}, wanted->rate);
    record_put_exactly(record, (Graded){.at = MEMBER_LIFETIME_AT},
                       registry->context->settings.packet_lifetime);
}

static void set_term(Group *group, Field term, uint32_t value)
{
    group->has_altered |= get32(group->record, term) != value;
    put(group->record, term, value);
}

static void take_terms(Group *group, const uint8_t *record)
{
    for (size_t i = 0; i < G_N_ELEMENTS(terms); i++)
        set_term(group, terms[i], get32(record, terms[i]));
}

static Group *provide(Registry *registry, const PolicyGroup *wanted)
{
    uint8_t record[MEMBER_RECORD_SIZE] = {0};
    describe(registry, wanted, record);
    Group *group = groups_find(registry->groups, wanted->mgid);
    if (!group)
        return groups_add(registry->groups, record, GUID_NONE);

    take_terms(group, record);
    if (!group->has_altered)
        return group;
    log_line(registry->log, LEVEL_INFO,
             "Multicast group %s now has mtu=%u, rate=%u, sl=%u and Q_Key=0x%x; its %d members "
             "are asked to join again",
             gid_text(wanted->mgid).text, wanted->mtu, wanted->rate, get8(record, MEMBER_SL),
             wanted->qkey, g_tree_nnodes(group->members));
    registry_note_change(registry);
    return group;
}

/* Hosts will ask for their broadcast group's new terms, and would be refused by groups that kept
 * the old. */
static void follow_policy(const Registry *registry, Group *group)
{
    const Groups *groups = registry->groups;
    uint8_t mgid[GID_SIZE];
    const Group *broadcast =
        mgid_broadcast_of(group->record + MEMBER_MGID_AT, mgid) ? groups_find(groups, mgid) : NULL;
    if (broadcast && broadcast->has_altered)
        take_terms(group, broadcast->record);
    set_term(group, MEMBER_SL,
             lanes_multicast_sl(lanes_of(registry), get8(group->record, MEMBER_SL)));
}

void policy_groups_apply(Registry *registry)
{
    const GArray *wanted = grants_groups(registry->context->plan->grants);
    g_autoptr(GHashTable) provided = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < wanted->len; i++) {
        const PolicyGroup *next = &g_array_index(wanted, PolicyGroup, i);
        Group *group = provide(registry, next);
        if (group)
            g_hash_table_add(provided, group);
        else
            log_line(registry->log, LEVEL_ERROR,
                     "The switches have no MLID left for the policy's multicast group %s",
                     gid_text(next->mgid).text);
    }
    for_each_in_tree (Group, group, groups_all(registry->groups)) {
        bool is_wanted = g_hash_table_contains(provided, group);
        if (group->permanent && !is_wanted)
            log_line(
                registry->log, LEVEL_INFO,
                "Multicast group %s is no longer in the policy, so it ends with its last member",
                gid_text(group->record).text);
        group->permanent = is_wanted;
        if (!is_wanted)
            follow_policy(registry, group);
    }
}
