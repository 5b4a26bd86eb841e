/* Multicast members that join once and never again, whatever they are asked. Their groups outlive a
 * master only if it has passed them on. */
#pragma once

#include "model/kernel.h"

enum { N_QUIET_GROUPS = 3, MEMBERS_OF_EACH = 2 };

typedef struct {
    ModelPort *ports[MEMBERS_OF_EACH];
    unsigned mlids[N_QUIET_GROUPS]; /* 0 where a join has failed */
} QuietMembers;

/* Runs the clock while both ports, which must have carrier, join each group. */
void quiet_members_join(QuietMembers *members);
/* Whether each group's packets pass from either port to the other, and to nobody else. */
bool quiet_members_check(const QuietMembers *members, GError **error);
