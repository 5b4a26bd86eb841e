#include "policy/grants.h"

#include <string.h>

/* Works out one port's keys at a time. */
typedef struct {
    Grants *grants;
    uint8_t *membership; /* by P_Key */
    GArray *joined;      /* of the P_Keys that have one */
    uint16_t at_index_0;
    GHashTable *known; /* 1 + the index of each set, by its content */
} Granter;

static void apply(Granter *granter, const Mention *mention)
{
    uint8_t *membership = &granter->membership[mention->pkey];
    if (!*membership)
        g_array_append_val(granter->joined, mention->pkey);
    *membership = mention->membership;
    if (*membership == MEMBER_BOTH && !granter->grants->policy->allows_both_keys)
        *membership = MEMBER_FULL;
    if (mention->at_index_0)
        granter->at_index_0 =
            mention->pkey | (mention->membership == MEMBER_LIMITED ? 0 : PKEY_FULL_MEMBER);
    else if ((granter->at_index_0 & PKEY_BASE) == mention->pkey)
        granter->at_index_0 = 0;
}

int pkey_compare(const void *a, const void *b)
{
    return (int)pkey_rank(*(const uint16_t *)a) - (int)pkey_rank(*(const uint16_t *)b);
}

/* Leaves the granter ready for the next port. */
static uint32_t take_set(Granter *granter)
{
    GArray *sets = granter->grants->sets, *joined = granter->joined;
    g_array_sort(joined, pkey_compare);
    KeySet set = {g_new(uint16_t, 2 * joined->len + 1), 0, granter->at_index_0};
    for (size_t i = 0; i < joined->len; i++) {
        uint16_t pkey = g_array_index(joined, uint16_t, i);
        if (granter->membership[pkey] & MEMBER_LIMITED)
            set.keys[set.n_keys++] = pkey;
        if (granter->membership[pkey] & MEMBER_FULL)
            set.keys[set.n_keys++] = pkey | PKEY_FULL_MEMBER;
        granter->membership[pkey] = 0;
    }
    g_array_set_size(joined, 0);
    granter->at_index_0 = 0;

    set.keys[set.n_keys] = set.at_index_0;
    g_autoptr(GBytes) content = g_bytes_new_static(set.keys, (set.n_keys + 1) * sizeof *set.keys);
    uint32_t place = GPOINTER_TO_UINT(g_hash_table_lookup(granter->known, content));
    if (place) {
        g_free(set.keys);
        return place - 1;
    }
    g_array_append_val(sets, set);
    g_hash_table_insert(granter->known, g_steal_pointer(&content), GUINT_TO_POINTER(sets->len));
    return sets->len - 1;
}

/* own are the port's mentions by GUID, up to own_end. */
static uint32_t grant(Granter *granter, unsigned kinds, const Mention *own, const Mention *own_end)
{
    const GArray *wildcards = granter->grants->policy->partitions->wildcards;
    for (size_t i = 0; i < wildcards->len; i++) {
        const Mention *wildcard = &g_array_index(wildcards, Mention, i);
        while (own < own_end && own->order < wildcard->order)
            apply(granter, own++);
        if (wildcard->kinds & kinds)
            apply(granter, wildcard);
    }
    while (own < own_end)
        apply(granter, own++);
    /* Or no limited member could reach the subnet administrator. */
    if (kinds & PORTS_SELF && !(granter->membership[PKEY_BASE] & MEMBER_FULL))
        apply(granter, &(Mention){.pkey = PKEY_BASE,
                                  .membership = MEMBER_FULL,
                                  .at_index_0 = granter->at_index_0 == PKEY_BASE});
    return take_set(granter);
}

static unsigned kinds_of(const Snapshot *snap, PortId id)
{
    return 1U << port_node(snap, &snap->ports[id])->type | (id == snap->own_port ? PORTS_SELF : 0);
}

static void grant_each(Granter *granter)
{
    Grants *grants = granter->grants;
    const Snapshot *snap = grants->snap;
    const GArray *by_guid = grants->policy->partitions->by_guid;
    const Mention none = {0}, *next = by_guid->len ? &g_array_index(by_guid, Mention, 0) : &none;
    const Mention *end = next + by_guid->len;
    uint32_t unnamed[(PORTS_ALL | PORTS_SELF) + 1] = {0}; /* 1 + the set of each kind of port */
    grants->set_of = g_new0(uint32_t, snap->n_ports);
    for (size_t i = 0; i < snap->n_end_ports; i++) {
        PortId id = snap->end_ports[i];
        unsigned kinds = kinds_of(snap, id);
        while (next < end && next->guid < snap->ports[id].guid)
            next++;
        const Mention *own = next;
        while (next < end && next->guid == snap->ports[id].guid)
            next++;
        if (own == next && !unnamed[kinds])
            unnamed[kinds] = 1 + grant(granter, kinds, own, next);
        grants->set_of[id] = own == next ? unnamed[kinds] - 1 : grant(granter, kinds, own, next);
    }
}

static void grant_keys(Grants *grants)
{
    g_autofree uint8_t *membership = g_malloc0(PKEY_BASE + 1);
    g_autoptr(GArray) joined = g_array_new(FALSE, FALSE, sizeof(uint16_t));
    g_autoptr(GHashTable) known =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    Granter granter = {grants, membership, joined, 0, known};
    grant(&granter, PORTS_ADAPTERS, NULL, NULL);
    if (!grants->policy->partitions->is_blank)
        grant_each(&granter);
}

static bool set_is_in_group(const KeySet *set, const Partitions *partitions, const PortGroup *group)
{
    for (size_t i = 0; i < set->n_keys; i++) {
        const Partition *partition = partitions_find(partitions, set->keys[i]);
        if ((group->pkeys && ranges_hold(group->pkeys, partition->pkey)) ||
            (group->partitions && g_ptr_array_find_with_equal_func(
                                      group->partitions, partition->name, g_str_equal, NULL)))
            return true;
    }
    return false;
}

static bool port_is_named_in(const Snapshot *snap, const Port *port, const PortGroup *group)
{
    if (group->guids && ranges_hold(group->guids, port->guid))
        return true;
    if (!group->port_names)
        return false;
    g_autofree char *name =
        g_strdup_printf("%s/P%u", port_node(snap, port)->description, port->number);
    return g_hash_table_contains(group->port_names, name);
}

static uint64_t *group_word(const Grants *grants, size_t group, PortId port)
{
    return &grants->members[group * (grants->snap->n_ports / 64 + 1) + port / 64];
}

static void fill_group(Grants *grants, size_t index, const PortGroup *group)
{
    const Snapshot *snap = grants->snap;
    g_autofree bool *has_set = g_new(bool, grants->sets->len);
    for (size_t i = 0; i < grants->sets->len; i++)
        has_set[i] = set_is_in_group(&g_array_index(grants->sets, KeySet, i),
                                     grants->policy->partitions, group);
    for (size_t i = 0; i < snap->n_end_ports; i++) {
        PortId id = snap->end_ports[i];
        if (group->kinds & kinds_of(snap, id) || has_set[grants->set_of ? grants->set_of[id] : 0] ||
            port_is_named_in(snap, &snap->ports[id], group))
            *group_word(grants, index, id) |= UINT64_C(1) << id % 64;
    }
}

static void clear_set(void *data)
{
    g_free(((KeySet *)data)->keys);
}

Grants *grants_make(Policy *policy, const Snapshot *snap)
{
    Grants *grants = g_new(Grants, 1);
    *grants = (Grants){policy_ref(policy ? policy : policy_default()), snap,
                       .sets = g_array_new(FALSE, FALSE, sizeof(KeySet))};
    g_array_set_clear_func(grants->sets, clear_set);
    grant_keys(grants);

    const QosRules *rules = grants->policy->rules;
    size_t n_groups = rules ? rules->groups->len : 0;
    grants->members = g_new0(uint64_t, n_groups * (snap->n_ports / 64 + 1));
    for (size_t i = 0; i < n_groups; i++)
        fill_group(grants, i, rules->groups->pdata[i]);
    return grants;
}

void grants_free(Grants *grants)
{
    policy_unref(grants->policy);
    g_array_unref(grants->sets);
    g_free(grants->set_of);
    g_free(grants->members);
    g_free(grants);
}

uint16_t grants_key(const Grants *grants, PortId port, unsigned pkey)
{
    const KeySet *set = grants_keys(grants, port);
    unsigned rank = pkey_rank(pkey | PKEY_FULL_MEMBER);
    size_t low = 0;
    for (size_t high = set->n_keys; low < high;) {
        size_t middle = (low + high) / 2;
        if (pkey_rank(set->keys[middle]) <= rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low && !((set->keys[low - 1] ^ pkey) & PKEY_BASE) ? set->keys[low - 1] : 0;
}

bool grants_may_talk(const Grants *grants, PortId a, PortId b, unsigned pkey)
{
    unsigned ours = grants_key(grants, a, pkey), theirs = grants_key(grants, b, pkey);
    return ours && theirs && (ours | theirs) & PKEY_FULL_MEMBER;
}

/* allowed is NULL for any. */
static uint16_t shared_key_among(const Grants *grants, PortId a, PortId b, const GArray *allowed)
{
    const KeySet *set = grants_keys(grants, a);
    for (const uint16_t *key = set->keys; key < set->keys + set->n_keys; key++) {
        unsigned theirs = grants_key(grants, b, *key);
        if (theirs && (*key | theirs) & PKEY_FULL_MEMBER &&
            (!allowed || ranges_hold(allowed, *key & PKEY_BASE)))
            return *key;
    }
    return 0;
}

uint16_t grants_shared_key(const Grants *grants, PortId a, PortId b)
{
    return shared_key_among(grants, a, b, NULL);
}

static bool is_in_any(const Grants *grants, const GArray *groups, PortId port)
{
    for (size_t i = 0; groups && i < groups->len; i++)
        if (*group_word(grants, g_array_index(groups, unsigned, i), port) >> port % 64 & 1)
            return true;
    return !groups;
}

static bool selects(const GArray *ranges, bool is_given, uint64_t number)
{
    return !ranges || (is_given && ranges_hold(ranges, number));
}

static const QosLevel *find_level(const Grants *grants, PortId source, PortId destination,
                                  const PathWish *wish)
{
    static const QosLevel none = {NULL, QOS_UNSET, QOS_UNSET, QOS_UNSET, QOS_UNSET, NULL};
    const QosRules *rules = grants->policy->rules;
    for (size_t i = 0; rules && i < rules->rules->len; i++) {
        const QosRule *rule = rules->rules->pdata[i];
        if (selects(rule->classes, wish->has_class, wish->qos_class) &&
            selects(rule->services, wish->has_service, wish->service_id) &&
            selects(rule->pkeys, wish->has_pkey, wish->pkey & PKEY_BASE) &&
            is_in_any(grants, rule->sources, source) &&
            is_in_any(grants, rule->destinations, destination))
            return rule->level;
    }
    return rules && rules->fallback ? rules->fallback : &none;
}

QosKind qos_kind(unsigned node_type, unsigned port_number)
{
    if (node_type == NODE_SWITCH)
        return port_number ? QOS_SWITCH_PORT : QOS_PORT_0;
    return node_type == NODE_ROUTER ? QOS_ROUTER : QOS_ADAPTER;
}

static bool drops(const Grants *grants, PortId source, PortId destination, unsigned sl)
{
    const Snapshot *snap = grants->snap;
    const QosTables *tables = grants->policy->tables;
    QosKind kind = qos_kind(port_node(snap, &snap->ports[source])->type, 1);
    return tables[kind].lane_of[sl] == LANE_DROP ||
           (source != destination && snap->n_switches &&
            tables[QOS_SWITCH_PORT].lane_of[sl] == LANE_DROP);
}

bool grants_path(const Grants *grants, PortId source, PortId destination, const PathWish *wish,
                 PathTerms *terms)
{
    const QosLevel *level = find_level(grants, source, destination, wish);
    *terms = (PathTerms){0, level->sl, level->mtu_limit, level->rate_limit, level->packet_life};
    if (!wish->has_pkey)
        terms->pkey = shared_key_among(grants, source, destination, level->pkeys);
    else if (grants_may_talk(grants, source, destination, wish->pkey) &&
             selects(level->pkeys, true, wish->pkey & PKEY_BASE))
        terms->pkey = wish->pkey;
    if (!terms->pkey || (wish->has_sl && level->sl != QOS_UNSET && wish->sl != level->sl))
        return false;

    if (wish->has_sl)
        terms->sl = wish->sl;
    else if (level->sl == QOS_UNSET)
        terms->sl = partitions_find(grants->policy->partitions, terms->pkey)->sl;
    return !grants->policy->has_qos || !drops(grants, source, destination, terms->sl);
}
