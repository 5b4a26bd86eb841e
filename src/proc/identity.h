/* Users: their names, and becoming one for good. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    uid_t uid;
    gid_t gid;
    const char *name; /* whose groups to take */
} Identity;

/* NULL changes nothing. Leaves errno set if it fails. */
bool identity_assume(const Identity *identity);

/* Printable, and the number if there is no name. The last answer of each is remembered, since a
 * directory service may be slow; the result lasts for ever. */
const char *identity_user_name(uid_t uid);
const char *identity_group_name(gid_t gid);
