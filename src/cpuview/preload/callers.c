/* Whether this process is in a job, and which of its code gets the job's numbers. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cpuview/preload/preload.h"

static Numbering grant;
static _Atomic enum { UNREAD, OUTSIDE, INSIDE } standing;

/* Launchers carry the environment to other jobs and machines, where the grant means nothing. */
static bool runs_within_grant(void)
{
    CpuMask mask = {0};
    if (kernel_affinity(&mask) < 0)
        return false;
    for (unsigned cpu = 0; cpu < MOST_CPUS; cpu++)
        if (CPU_ISSET_S(cpu, sizeof mask, mask.sets) && numbering_find(&grant, cpu) < 0)
            return false;
    return true;
}

const Numbering *job_grant(void)
{
    /* Other libraries may ask before this one's constructor has run, or even libc's. */
    if (standing == UNREAD && environ) {
        const char *list = getenv(GRANT_VARIABLE);
        standing = list && numbering_parse(&grant, list) && runs_within_grant() ? INSIDE : OUTSIDE;
    }
    return standing == INSIDE ? &grant : NULL;
}

void *hidden_address(Hidden *function)
{
    if (!function->address)
        function->address = dlsym(RTLD_NEXT, function->name);
    return function->address;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
extern Hidden __start_hidden_functions[], __stop_hidden_functions[];

/* Before the program can change its environment, or start a thread. */
__attribute__((constructor)) static void start_up(void)
{
    for (Hidden *function = __start_hidden_functions; function < __stop_hidden_functions;
         function++)
        hidden_address(function);
    dlerror(); /* musl lacks some of them */
    job_grant();
}

/* AddressSanitizer aborts if any library comes before its own. This covers a job that replaces the
 * ASAN_OPTIONS which the supervisor set. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
EXPORT const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

static bool is_topology_library(const char *path)
{
    /* Open MPI may hold its own copy of hwloc. */
    static const char *const names[] = {"libhwloc", "libnuma", "libopen-pal"};
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strncmp(name, names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

static bool links_topology_library(const struct dl_phdr_info *object, const ElfW(Dyn) * dynamic)
{
    uintptr_t strings = 0;
    for (const ElfW(Dyn) *entry = dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_STRTAB)
            strings = entry->d_un.d_ptr;
    /* Only some loaders relocate this entry. */
    if (strings < object->dlpi_addr)
        strings += object->dlpi_addr;
    for (const ElfW(Dyn) *entry = dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED &&
            is_topology_library((const char *)(strings + entry->d_un.d_val)))
            return true;
    return false;
}

typedef struct {
    uintptr_t caller;
    bool past_program, needs_real;
} Search;

/* The program comes first, and decides for all its libraries if it knows the topology itself. */
static int examine(struct dl_phdr_info *object, size_t size __attribute__((unused)), void *data)
{
    Search *search = data;
    const ElfW(Dyn) *dynamic = NULL;
    bool holds_caller = false;
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC)
            dynamic = (const void *)start;
        holds_caller |= segment->p_type == PT_LOAD && search->caller - start < segment->p_memsz;
    }
    if (holds_caller || !search->past_program)
        search->needs_real = is_topology_library(object->dlpi_name) ||
                             (dynamic && links_topology_library(object, dynamic));
    search->past_program = true;
    return holds_caller || search->needs_real;
}

static bool needs_real_numbers(uintptr_t caller)
{
    /* sched_getcpu sits in inner loops, so each place that calls is looked up once. */
    static _Atomic uintptr_t verdicts[251];
    _Atomic uintptr_t *slot = &verdicts[caller % (sizeof verdicts / sizeof *verdicts)];
    uintptr_t verdict = atomic_load_explicit(slot, memory_order_relaxed);
    if (verdict >> 1 != caller) {
        Search search = {.caller = caller};
        dl_iterate_phdr(examine, &search);
        verdict = caller << 1 | search.needs_real;
        atomic_store_explicit(slot, verdict, memory_order_relaxed);
    }
    return verdict & 1;
}

const Numbering *view_for(const void *caller)
{
    return job_grant() && !needs_real_numbers((uintptr_t)caller) ? &grant : NULL;
}
