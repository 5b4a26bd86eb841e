/* Becoming another user for good. */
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
