/* Multicast groups, their members and their MLIDs. The trees follow each change at once. */
#pragma once

#include "plan/multicast_tree.h"
#include "sa/registry.h"

enum { MOST_MEMBERSHIPS_A_PORT = 16384, MOST_MEMBERSHIPS = 4 << 20, MLIDS_ANY_PORT_MAY_TAKE = 16 };
/* How long hosts get to join again after we have taken over. */
#define REJOINING_TIME SECONDS(30)

typedef struct {
    Guid guid;        /* its port's, or an alias */
    Guid sponsor;     /* the port that first asked, which pays for it */
    const Port *port; /* in the published plan; else NULL */
    uint8_t join_state;
    bool by_proxy;
} Member;

typedef struct {
    uint8_t record[MEMBER_RECORD_SIZE]; /* with no port GID and no join state */
    GTree *members;                     /* by GUID */
    unsigned n_full_members;
    bool permanent;   /* the policy names it */
    bool has_altered; /* since its members joined */
} Group;

typedef struct Groups Groups;

Groups *groups_new(Registry *registry);
void groups_free(Groups *groups);

Group *groups_find(const Groups *groups, const uint8_t *mgid);
/* Borrowed; of Group, by MGID. */
GTree *groups_all(const Groups *groups);
const Member *group_find_member(const Group *group, Guid guid);

/* Gives the group the lowest free MLID, or its solicited-node siblings'. NULL if none is free, or
 * if the creator holds as many as are. The manager's own creations have GUID_NONE. */
Group *groups_add(Groups *groups, const uint8_t *record, Guid creator);
bool groups_may_sponsor(const Groups *groups, Guid sponsor);
/* A join state of 0 removes the member. A group that is not permanent ends with its last full one.
 */
void groups_set_member(Groups *groups, Group *group, Member member);
/* For an alias that is no more. */
void groups_drop_member(Groups *groups, Guid guid);
/* The group keeps the record's MLID, and waits for members for the rejoining time. No plan may be
 * published. */
void groups_restore(Groups *groups, const uint8_t *record);

/* Round each change of plan. Planting drops the members that have gone, restarted or left the
 * group's partition, and grows the trees anew. */
void groups_unplant(Groups *groups);
void groups_plant(Groups *groups);
/* NULL while no plan is published. */
MulticastTrees *groups_trees(const Groups *groups);
/* Keeps a port that was found on another manager's tree there, for the rejoining time. */
void groups_inherit(Groups *groups, size_t number, const Port *port, bool is_receiver);
/* The GUIDs of the ports whose groups have altered under them. The caller frees the array. */
GArray *groups_take_misinformed(Groups *groups);

static inline size_t group_number(const Group *group)
{
    return get16(group->record, MEMBER_MLID) - (size_t)LID_FIRST_MULTICAST;
}

/* Of its MTU, rate or lifetime. */
static inline unsigned group_code(const Group *group, unsigned at)
{
    return get8(group->record, SELECTED_AT(at));
}

typedef struct {
    unsigned mtu, rate; /* codes */
} GroupGrades;
/* What every host of the published plan can take, but no less than the default broadcast group's,
 * so that one link that has trained low slows nobody down to it. */
GroupGrades groups_usual_grades(Groups *groups);

bool group_suits_link(const Group *group, const Port *port);
/* For an IPoIB group's MGID, writes its broadcast group's and returns true. */
bool mgid_broadcast_of(const uint8_t *mgid, uint8_t *broadcast);
/* Fills MEMBER_RECORD_SIZE bytes. member may be NULL. */
void group_describe(const Group *group, const Member *member, uint64_t prefix, uint8_t *record);
