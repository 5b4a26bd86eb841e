#include "sa/groups.h"

#include <string.h>

#include "sa/subscriptions.h"
#include "sa/tally.h"

/* Solicited-node groups of one partition and scope differ only after this many bytes. */
enum { SOLICITED_NODE_STEM = 13 };

typedef struct {
    Guid creator;
    uint32_t n_groups;
} Mlid;

typedef struct {
    Guid port;
    uint16_t number;
    bool receives;
} Heirloom;

struct Groups {
    Registry *registry;
    GTree *by_mgid;
    MulticastTrees *trees;
    GArray *misinformed;
    GroupGrades usual; /* zero until it is needed */

    Mlid mlids[MOST_TREES];
    size_t limit, n_mlids, first_maybe_free;
    Tally *mlids_made, *memberships_made;
    size_t n_memberships;

    bool awaits_members; /* so groups that have none stay */
    GArray *heirlooms;
    Timer rejoining;
};

static void group_free(void *data)
{
    Group *group = data;
    g_tree_unref(group->members);
    g_free(group);
}

static void end_rejoining(void *data);

Groups *groups_new(Registry *registry)
{
    Groups *groups = g_new0(Groups, 1);
    groups->registry = registry;
    groups->by_mgid =
        g_tree_new_full(registry_compare_bytes, GSIZE_TO_POINTER(GID_SIZE), NULL, group_free);
    groups->misinformed = g_array_new(FALSE, FALSE, sizeof(Guid));
    groups->limit = MOST_TREES;
    groups->mlids_made = tally_new();
    groups->memberships_made = tally_new();
    groups->heirlooms = g_array_new(FALSE, FALSE, sizeof(Heirloom));
    timer_init(&groups->rejoining, registry->clock, end_rejoining, groups);
    return groups;
}

void groups_free(Groups *groups)
{
    timer_stop(&groups->rejoining);
    g_clear_pointer(&groups->trees, multicast_trees_free);
    g_tree_unref(groups->by_mgid);
    g_array_unref(groups->misinformed);
    g_hash_table_unref(groups->mlids_made);
    g_hash_table_unref(groups->memberships_made);
    g_array_unref(groups->heirlooms);
    g_free(groups);
}

Group *groups_find(const Groups *groups, const uint8_t *mgid)
{
    return g_tree_lookup(groups->by_mgid, mgid);
}

GTree *groups_all(const Groups *groups)
{
    return groups->by_mgid;
}

const Member *group_find_member(const Group *group, Guid guid)
{
    return g_tree_lookup(group->members, &guid);
}

MulticastTrees *groups_trees(const Groups *groups)
{
    return groups->trees;
}

bool group_suits_link(const Group *group, const Port *port)
{
    return port->mtu >= group_code(group, MEMBER_MTU_AT) &&
           link_rate_mbps(port->rate) >= rate_code_mbps(group_code(group, MEMBER_RATE_AT));
}

GroupGrades groups_usual_grades(Groups *groups)
{
    if (groups->usual.mtu)
        return groups->usual;
    const Snapshot *snap = groups->registry->context->plan->snap;
    unsigned mtu = MTU_CODE_4096, highest_code = RATE_CODE_HIGHEST;
    uint32_t mbps = UINT32_MAX;
    for (const Port *port = snap->ports; port < snap->ports + snap->n_ports; port++) {
        if (!port_carries(port))
            continue;
        mtu = MIN(mtu, port->mtu);
        if (!port_on_switch(snap, port)) {
            mbps = MIN(mbps, link_rate_mbps(port->rate));
            highest_code = MIN(highest_code, port->highest_rate_code);
        }
    }
    mbps = MAX(mbps, rate_code_mbps(RATE_CODE_10_GBPS));
    groups->usual = (GroupGrades){MAX(mtu, MTU_CODE_2048), rate_code_within(mbps, highest_code)};
    return groups->usual;
}

bool mgid_broadcast_of(const uint8_t *mgid, uint8_t *broadcast)
{
    gid_put(broadcast, UINT64_C(0xFF10401B00000000), UINT32_MAX);
    put(broadcast, MGID_SCOPE, get8(mgid, MGID_SCOPE));
    put(broadcast, MGID_PKEY, get16(mgid, MGID_PKEY));
    return mgid_is_for_ip(mgid);
}

void group_describe(const Group *group, const Member *member, uint64_t prefix, uint8_t *record)
{
    memcpy(record, group->record, MEMBER_RECORD_SIZE);
    if (!member)
        return;
    gid_put(record + MEMBER_PORT_GID_AT, prefix, member->guid);
    put(record, MEMBER_JOIN_STATE, member->join_state);
    put(record, MEMBER_PROXY, member->by_proxy);
}

static Group *insert(Groups *groups, const uint8_t *record, size_t number, Guid creator)
{
    Group *group = g_new0(Group, 1);
    memcpy(group->record, record, sizeof group->record);
    gid_put(group->record + MEMBER_PORT_GID_AT, 0, GUID_NONE);
    put(group->record, MEMBER_JOIN_STATE, 0);
    put(group->record, MEMBER_PROXY, 0);
    put(group->record, MEMBER_MLID, LID_FIRST_MULTICAST + number);
    group->members = g_tree_new_full(registry_compare_guids, NULL, NULL, g_free);
    g_tree_insert(groups->by_mgid, group->record + MEMBER_MGID_AT, group);

    if (groups->mlids[number].n_groups++ == 0) {
        groups->mlids[number].creator = creator;
        groups->n_mlids++;
        tally_add(groups->mlids_made, creator);
    }
    registry_note_change(groups->registry);
    return group;
}

/* A sibling in another partition would bring one tenant's packets to another's ports. */
static const Group *solicited_node_sibling(const Groups *groups, const uint8_t *record)
{
    static const uint8_t tail_of_stem[] = {0, 0, 0, 0, 0, 1, 0xFF};
    uint8_t stem[GID_SIZE] = {0};
    memcpy(stem, record + MEMBER_MGID_AT, SOLICITED_NODE_STEM);
    if (!groups->registry->settings.shares_solicited_node_mlids ||
        get16(stem, MGID_SIGNATURE) != SIGNATURE_IPV6 ||
        memcmp(stem + SOLICITED_NODE_STEM - sizeof tail_of_stem, tail_of_stem,
               sizeof tail_of_stem) != 0)
        return NULL;
    GTreeNode *next = g_tree_lower_bound(groups->by_mgid, stem);
    const Group *sibling = next ? g_tree_node_value(next) : NULL;
    return sibling && memcmp(sibling->record + MEMBER_MGID_AT, stem, SOLICITED_NODE_STEM) == 0 &&
                   get16(sibling->record, MEMBER_PKEY_BASE) == get16(record, MEMBER_PKEY_BASE)
               ? sibling
               : NULL;
}

/* One host can so take half of the MLIDs, the next half of the rest, and so on. */
static bool may_take_mlid(const Groups *groups, Guid creator)
{
    size_t n_held = creator == GUID_NONE ? 0 : tally_of(groups->mlids_made, creator);
    return n_held < MLIDS_ANY_PORT_MAY_TAKE || n_held + groups->n_mlids < groups->limit;
}

Group *groups_add(Groups *groups, const uint8_t *record, Guid creator)
{
    const Group *sibling = solicited_node_sibling(groups, record);
    size_t *number = &groups->first_maybe_free;
    while (*number < groups->limit && groups->mlids[*number].n_groups)
        ++*number;
    if (!sibling && (*number >= groups->limit || !may_take_mlid(groups, creator)))
        return NULL;
    Group *group = insert(groups, record, sibling ? group_number(sibling) : *number, creator);
    subscriptions_note_group(groups->registry->subscriptions, TRAP_GROUP_CAME, group->record);
    return group;
}

static bool is_full(const Member *member)
{
    return member->join_state & (JOIN_FULL | JOIN_SEND_ONLY_FULL);
}

static bool receives(const Member *member)
{
    return member->join_state & (JOIN_FULL | JOIN_NON_MEMBER);
}

static void remove_member(Groups *groups, Group *group, const Member *member)
{
    if (member->port)
        multicast_trees_remove(groups->trees, group_number(group), member->port, receives(member));
    group->n_full_members -= is_full(member);
    groups->n_memberships--;
    tally_remove(groups->memberships_made, member->sponsor);
    g_tree_remove(group->members, &member->guid);
    registry_note_change(groups->registry);
}

static void end_if_deserted(Groups *groups, Group *group)
{
    if (group->permanent || group->n_full_members)
        return;
    for (GTreeNode *first; (first = g_tree_node_first(group->members));)
        remove_member(groups, group, g_tree_node_value(first));
    size_t number = group_number(group);
    if (--groups->mlids[number].n_groups == 0) {
        groups->n_mlids--;
        groups->first_maybe_free = MIN(groups->first_maybe_free, number);
        tally_remove(groups->mlids_made, groups->mlids[number].creator);
    }
    subscriptions_note_group(groups->registry->subscriptions, TRAP_GROUP_WENT, group->record);
    g_tree_remove(groups->by_mgid, group->record + MEMBER_MGID_AT);
    registry_note_change(groups->registry);
}

bool groups_may_sponsor(const Groups *groups, Guid sponsor)
{
    return groups->n_memberships < MOST_MEMBERSHIPS &&
           tally_of(groups->memberships_made, sponsor) < MOST_MEMBERSHIPS_A_PORT;
}

void groups_set_member(Groups *groups, Group *group, Member member)
{
    const Member *old = group_find_member(group, member.guid);
    if (old && old->join_state == member.join_state && old->by_proxy == member.by_proxy)
        return;
    bool may_desert = old && is_full(old);
    member.sponsor = old ? old->sponsor : member.sponsor;
    if (member.join_state && member.port)
        multicast_trees_add(groups->trees, group_number(group), member.port, receives(&member));
    if (old)
        remove_member(groups, group, old);
    if (member.join_state) {
        Member *copy = g_memdup2(&member, sizeof member);
        g_tree_insert(group->members, &copy->guid, copy);
        group->n_full_members += is_full(copy);
        groups->n_memberships++;
        tally_add(groups->memberships_made, member.sponsor);
        registry_note_change(groups->registry);
    }
    if (may_desert)
        end_if_deserted(groups, group);
}

void groups_drop_member(Groups *groups, Guid guid)
{
    g_autoptr(GPtrArray) all = tree_values(groups->by_mgid);
    for (size_t i = 0; i < all->len; i++)
        groups_set_member(groups, all->pdata[i], (Member){.guid = guid});
}

void groups_restore(Groups *groups, const uint8_t *record)
{
    size_t number = get16(record, MEMBER_MLID) - (size_t)LID_FIRST_MULTICAST;
    if (number >= MOST_TREES || record[MEMBER_MGID_AT] != GID_MULTICAST_BYTE)
        return;
    Group *group = groups_find(groups, record + MEMBER_MGID_AT);
    group = group ? group : insert(groups, record, number, GUID_NONE);
    groups->awaits_members = true;
    Guid guid = get64(record + MEMBER_PORT_GID_AT, GID_GUID);
    Member member = {guid, guid, NULL, get8(record, MEMBER_JOIN_STATE), get8(record, MEMBER_PROXY)};
    if (guid != GUID_NONE && member.join_state && groups_may_sponsor(groups, guid))
        groups_set_member(groups, group, member);
}

static size_t smallest_table(const Snapshot *snap)
{
    size_t limit = MOST_TREES;
    for (const Node *node = snap->nodes; node < snap->nodes + snap->n_switches; node++)
        if (node_is_served(snap, node) && node->mft_capacity)
            limit = MIN(limit, node->mft_capacity);
    return limit;
}

void groups_unplant(Groups *groups)
{
    const SaContext *context = groups->registry->context;
    g_clear_pointer(&groups->trees, multicast_trees_free);
    groups->usual = (GroupGrades){0};
    if (!context)
        timer_stop(&groups->rejoining);
    groups->limit = context ? smallest_table(context->plan->snap) : MOST_TREES;
    for_each_in_tree (Group, group, groups->by_mgid)
        for_each_in_tree (Member, member, group->members)
            member->port = NULL;
}

static void plant_group(Groups *groups, Group *group)
{
    Registry *registry = groups->registry;
    unsigned n_outside = 0, n_too_slow = 0;
    g_autoptr(GPtrArray) members = tree_values(group->members);
    for (size_t i = 0; i < members->len; i++) {
        Member *member = members->pdata[i];
        const Port *port = registry_find_port(registry, member->guid);
        bool is_present = port && !port_is_fresh(port);
        bool is_outside = is_present && !context_held_pkey(registry->context, port,
                                                           get16(group->record, MEMBER_PKEY));
        bool is_too_slow = is_present && group->has_altered && !group_suits_link(group, port);
        n_outside += is_outside;
        n_too_slow += is_too_slow;
        if (is_present && group->has_altered)
            g_array_append_val(groups->misinformed, port->guid);
        if (is_present && !is_outside && !is_too_slow)
            multicast_trees_add(groups->trees, group_number(group), member->port = port,
                                receives(member));
        else
            remove_member(groups, group, member);
    }
    group->has_altered = false;
    if (n_outside)
        log_line(registry->log, LEVEL_INFO,
                 "Multicast group %s lost %u members that are no longer in partition 0x%04x",
                 gid_text(group->record).text, n_outside, get16(group->record, MEMBER_PKEY_BASE));
    if (n_too_slow)
        log_line(registry->log, LEVEL_ERROR,
                 "Multicast group %s lost %u members whose links are below its new MTU or rate",
                 gid_text(group->record).text, n_too_slow);
}

static void end_deserted_groups(Groups *groups)
{
    g_autoptr(GPtrArray) all = tree_values(groups->by_mgid);
    for (size_t i = 0; i < all->len; i++)
        end_if_deserted(groups, all->pdata[i]);
}

static void place_heirlooms(Groups *groups,
                            void (*change)(MulticastTrees *, size_t, const Port *, bool))
{
    for (size_t i = 0; i < groups->heirlooms->len; i++) {
        const Heirloom *heirloom = &g_array_index(groups->heirlooms, Heirloom, i);
        const Port *port =
            snapshot_find_port(groups->registry->context->plan->snap, heirloom->port);
        if (port)
            change(groups->trees, heirloom->number, port, heirloom->receives);
    }
}

void groups_plant(Groups *groups)
{
    groups->trees = multicast_trees_new(groups->registry->context->plan);
    for_each_in_tree (Group, group, groups->by_mgid)
        plant_group(groups, group);
    place_heirlooms(groups, multicast_trees_add);
    if (groups->awaits_members || groups->heirlooms->len)
        timer_start_within(&groups->rejoining, REJOINING_TIME);
    if (!groups->awaits_members)
        end_deserted_groups(groups);
}

void groups_inherit(Groups *groups, size_t number, const Port *port, bool is_receiver)
{
    if (number >= groups->limit || groups->heirlooms->len == MOST_MEMBERSHIPS)
        return;
    Heirloom heirloom = {port->guid, (uint16_t)number, is_receiver};
    g_array_append_val(groups->heirlooms, heirloom);
    multicast_trees_add(groups->trees, number, port, is_receiver);
    timer_start(&groups->rejoining, REJOINING_TIME);
}

static void end_rejoining(void *data)
{
    Groups *groups = data;
    place_heirlooms(groups, multicast_trees_remove);
    g_array_set_size(groups->heirlooms, 0);
    groups->awaits_members = false;
    end_deserted_groups(groups);
    groups->registry->changed(groups->registry->data);
}

GArray *groups_take_misinformed(Groups *groups)
{
    GArray *taken = groups->misinformed;
    groups->misinformed = g_array_new(FALSE, FALSE, sizeof(Guid));
    return taken;
}
