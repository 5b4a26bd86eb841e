#include "fuzz.h"

#include <string.h>

#include "fabric/node_names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(NodeNames) names = node_names_read(fuzz_file(data, size), NULL);
    const char *name = node_names_find(names, 17, "");
    g_assert(g_utf8_validate(name, -1, NULL) && !strpbrk(name, "\n\x1b"));
    return 0;
}
