#include "proc/identity.h"

#include <grp.h>
#include <unistd.h>

bool identity_assume(const Identity *identity)
{
    return !identity || (initgroups(identity->name, identity->gid) == 0 &&
                         setgid(identity->gid) == 0 && setuid(identity->uid) == 0);
}
