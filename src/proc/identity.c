#include "proc/identity.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include "base/text.h"

bool identity_assume(const Identity *identity)
{
    return !identity || (initgroups(identity->name, identity->gid) == 0 &&
                         setgid(identity->gid) == 0 && setuid(identity->uid) == 0);
}

typedef struct {
    unsigned id;
    const char *name;
} Answer;

static Answer answer(unsigned id, const char *name)
{
    g_autofree char *text = name ? text_printable(name, -1) : g_strdup_printf("%u", id);
    return (Answer){id, g_intern_string(text)};
}

const char *identity_user_name(uid_t uid)
{
    static Answer last;
    if (!last.name || last.id != uid) {
        const struct passwd *user = getpwuid(uid);
        last = answer(uid, user ? user->pw_name : NULL);
    }
    return last.name;
}

const char *identity_group_name(gid_t gid)
{
    static Answer last;
    if (!last.name || last.id != gid) {
        const struct group *group = getgrgid(gid);
        last = answer(gid, group ? group->gr_name : NULL);
    }
    return last.name;
}
