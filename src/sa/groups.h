/* Multicast groups and their members. Only the event loop's thread calls it. */
#pragma once

#include "base/thread.h"
#include "plan/multicast_tree.h"
#include "wire/sa.h"

typedef struct {
    Guid port;
    uint8_t join_state;
    bool by_proxy;
} Member;

typedef struct {
    uint8_t record[MEMBER_RECORD_SIZE]; /* with no port GID and no join state */
    GHashTable *members;                /* by port GUID */
    unsigned n_full_members;
    bool permanent;
} Group;

typedef struct Groups Groups;

/* changed(data) is called whenever a tree may need to change. */
Groups *groups_new(Callback *changed, void *data);
void groups_free(Groups *groups);

Group *groups_find(const Groups *groups, const uint8_t *mgid);
/* Groups are numbered by MLID, from 0 up to this; a number may be unused. */
size_t groups_extent(const Groups *groups);
Group *groups_at(const Groups *groups, size_t number);

/* Gives the group the lowest free number below limit; NULL if there is none. */
Group *groups_add(Groups *groups, const uint8_t *record, size_t limit);
const Member *group_find_member(const Group *group, Guid port);
/* A join state of 0 removes the member. A group that is not permanent ends with its last full one.
 */
void groups_set_member(Groups *groups, Group *group, Member member);
/* Ports that the plan does not serve leave their groups; with no plan, all do. */
void groups_drop_absent(Groups *groups, const Plan *plan);

bool groups_have_changed(const Groups *groups);
/* Whether any group in this block of MLIDs has changed since the block was last taken. */
bool groups_take_change(Groups *groups, size_t block);
/* Fills ports as multicast_tree does. */
void groups_tree(const Groups *groups, size_t number, const Plan *plan, PortMask *ports);
