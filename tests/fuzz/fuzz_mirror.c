/* The pieces that a master sends a standby: each is a modifier's low byte and an SMP's data. */
#include "fuzz.h"

#include "sm/election.h"

static void unpack(void *data G_GNUC_UNUSED, GBytes *text)
{
    g_assert(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Clock) clock = clock_new_virtual();
    Subnet subnet = {.clock = clock};
    Election election = {.subnet = &subnet};
    mirror_init(&election.mirror, &election);
    election.mirror.unpack = unpack;
    for (size_t at = 0; at + 1 + SMP_DATA_SIZE <= size; at += 1 + SMP_DATA_SIZE)
        mirror_take_piece(&election.mirror, data[at], data + at + 1);
    mirror_clear(&election.mirror);
    return 0;
}
