#include "fuzz.h"

#include <stdio.h>
#include <string.h>

#include "gridengine/commands.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *path = (char *)fuzz_file(data, size);
    g_set_prgname("qacct");
    g_assert(freopen("/dev/null", "w", stdout));
    bool is_refused =
        memchr(data, 0, MIN(size, 64)) || (memchr(data, '\r', size) && !memchr(data, '\n', size));
    g_assert((qacct_main((char *[]){"-f", path, NULL}, true) != 0) == is_refused);
    g_assert((qacct_main((char *[]){"-f", path, "-o", "ann", NULL}, false) != 0) == is_refused);
    if (g_strstr_len((const char *)data, (gssize)size, ":7:"))
        qacct_main((char *[]){"-f", path, "-j", "7", NULL}, false);
    return 0;
}
