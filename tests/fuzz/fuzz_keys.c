/* Our file of M_Keys, and OpenSM's guid2mkey and neighbors. */
#include "fuzz.h"

#include "sm/keyring.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Keyring keyring;
    keyring_init(&keyring, "", GUID_NONE);
    for (KeyFile kind = KEY_FILE_OWN; kind <= KEY_FILE_NEIGHBORS; kind++) {
        g_autofree char *text = g_strndup((const char *)data, size);
        g_assert(keyring_parse(&keyring, kind, text ? text : (char[1]){0}) <= size);
    }
    keyring_clear(&keyring);
    return 0;
}
