#include "sa/groups.h"

#include <string.h>

enum { MOST_GROUPS = LID_PERMISSIVE - LID_FIRST_MULTICAST };

struct Groups {
    GPtrArray *by_number;
    GTree *by_mgid; /* hosts choose the keys, so no hash table */
    bool block_changed[MOST_GROUPS / MFT_BLOCK_SIZE + 1];
    Callback *changed;
    void *data;
};

static int compare_gids(const void *a, const void *b, void *data G_GNUC_UNUSED)
{
    return memcmp(a, b, GID_SIZE);
}

static void group_free(void *data)
{
    Group *group = data;
    g_hash_table_unref(group->members);
    g_free(group);
}

Groups *groups_new(Callback *changed, void *data)
{
    Groups *groups = g_new0(Groups, 1);
    groups->by_number = g_ptr_array_new();
    groups->by_mgid = g_tree_new_full(compare_gids, NULL, NULL, group_free);
    groups->changed = changed;
    groups->data = data;
    return groups;
}

void groups_free(Groups *groups)
{
    g_ptr_array_unref(groups->by_number);
    g_tree_unref(groups->by_mgid);
    g_free(groups);
}

Group *groups_find(const Groups *groups, const uint8_t *mgid)
{
    return g_tree_lookup(groups->by_mgid, mgid);
}

size_t groups_extent(const Groups *groups)
{
    return groups->by_number->len;
}

Group *groups_at(const Groups *groups, size_t number)
{
    return number < groups->by_number->len ? groups->by_number->pdata[number] : NULL;
}

Group *groups_add(Groups *groups, const uint8_t *record, size_t limit)
{
    size_t number = 0;
    while (groups_at(groups, number))
        number++;
    if (number >= MIN(limit, MOST_GROUPS))
        return NULL;

    Group *group = g_new0(Group, 1);
    memcpy(group->record, record, sizeof group->record);
    put(group->record, MEMBER_MLID, LID_FIRST_MULTICAST + number);
    group->members = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    if (number == groups->by_number->len)
        g_ptr_array_add(groups->by_number, NULL);
    groups->by_number->pdata[number] = group;
    g_tree_insert(groups->by_mgid, group->record + MEMBER_MGID_AT, group);
    return group;
}

const Member *group_find_member(const Group *group, Guid port)
{
    return g_hash_table_lookup(group->members, &port);
}

static bool is_full(const Member *member)
{
    return member && member->join_state & (JOIN_FULL | JOIN_SEND_ONLY_FULL);
}

static void note_change(Groups *groups, Group *group)
{
    size_t number = get16(group->record, MEMBER_MLID) - (size_t)LID_FIRST_MULTICAST;
    groups->block_changed[number / MFT_BLOCK_SIZE] = true;
    if (!group->permanent && !group->n_full_members) {
        groups->by_number->pdata[number] = NULL;
        g_tree_remove(groups->by_mgid, group->record + MEMBER_MGID_AT);
    }
    groups->changed(groups->data);
}

void groups_set_member(Groups *groups, Group *group, Member member)
{
    const Member *old = group_find_member(group, member.port);
    if (old && old->join_state == member.join_state && old->by_proxy == member.by_proxy)
        return;
    group->n_full_members = group->n_full_members - is_full(old) + is_full(&member);
    g_hash_table_remove(group->members, &member.port);
    if (member.join_state) {
        Member *copy = g_memdup2(&member, sizeof member);
        g_hash_table_insert(group->members, &copy->port, copy);
    }
    note_change(groups, group);
}

static bool drop_absent_members(Group *group, const Plan *plan)
{
    size_t n_before = g_hash_table_size(group->members);
    GHashTableIter members;
    g_hash_table_iter_init(&members, group->members);
    for (Member *member; g_hash_table_iter_next(&members, NULL, (void **)&member);) {
        const Port *port = plan ? snapshot_find_port(plan->snap, member->port) : NULL;
        if (port && port->served)
            continue;
        group->n_full_members -= is_full(member);
        g_hash_table_iter_remove(&members);
    }
    return g_hash_table_size(group->members) < n_before;
}

void groups_drop_absent(Groups *groups, const Plan *plan)
{
    for (size_t number = 0; number < groups_extent(groups); number++) {
        Group *group = groups_at(groups, number);
        if (group && drop_absent_members(group, plan))
            note_change(groups, group);
    }
}

bool groups_have_changed(const Groups *groups)
{
    return memchr(groups->block_changed, true, sizeof groups->block_changed) != NULL;
}

bool groups_take_change(Groups *groups, size_t block)
{
    bool changed = groups->block_changed[block];
    groups->block_changed[block] = false;
    return changed;
}

void groups_tree(const Groups *groups, size_t number, const Plan *plan, PortMask *ports)
{
    const Group *group = groups_at(groups, number);
    g_autofree TreeMember *list = g_new(TreeMember, g_hash_table_size(group->members) + 1);
    size_t count = 0;
    GHashTableIter members;
    g_hash_table_iter_init(&members, group->members);
    for (Member *member; g_hash_table_iter_next(&members, NULL, (void **)&member);)
        list[count++] =
            (TreeMember){member->port, member->join_state & (JOIN_FULL | JOIN_NON_MEMBER)};
    multicast_tree(plan, list, count, ports);
}
