/* Preloaded into a subnet manager: counts the requests that it sends, in the file that
 * REQUEST_COUNTS names, as 64-bit words that another process may read. */
#include <dlfcn.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

enum { SMP_CLASS = 1, GET = 1, SET = 2, FORWARDING_TABLE = 0x19 };

static struct {
    _Atomic uint64_t requests, sets, table_blocks;
    _Atomic uint64_t last_request_ns, last_table_block_ns, longest_pause_ns;
} * counts;
static int (*real_send)(int, int, void *, int, int, int);

__attribute__((constructor)) static void map_counts(void)
{
    const char *path = getenv("REQUEST_COUNTS");
    real_send = dlsym(RTLD_NEXT, "umad_send");
    counts = mmap(NULL, sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED,
                  open(path ? path : "", O_RDWR | O_CLOEXEC), 0);
}

static void count(const uint8_t *mad)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    uint64_t last = atomic_exchange(&counts->last_request_ns, ns);
    if (counts->requests++ && ns > last && ns - last > counts->longest_pause_ns)
        counts->longest_pause_ns = ns - last;
    if (mad[3] != SET)
        return;
    counts->sets++;
    if (mad[16] == 0 && mad[17] == FORWARDING_TABLE) {
        counts->table_blocks++;
        counts->last_table_block_ns = ns;
    }
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
    const uint8_t *mad = umad_get_mad(umad);
    if ((mad[1] & 0x7F) == SMP_CLASS && (mad[3] == GET || mad[3] == SET))
        count(mad);
    return real_send(portid, agentid, umad, length, timeout_ms, retries);
}
