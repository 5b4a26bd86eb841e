/* The calls that count CPUs, name them or bind to them. */
#include <pthread.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "cpuview/preload/preload.h"

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

int kernel_affinity(CpuMask *mask)
{
    return (int)NEXT(syscall)(SYS_sched_getaffinity, 0, sizeof *mask, mask);
}

/* _SC_NPROCESSORS_CONF stays true: it sizes arrays that the kernel's numbers index. */
EXPORT long sysconf(int name)
{
    const Numbering *view = name == _SC_NPROCESSORS_ONLN ? view_for(CALLER) : NULL;
    return view ? view->count : NEXT(sysconf)(name);
}

EXPORT int get_nprocs(void)
{
    const Numbering *view = view_for(CALLER);
    return view ? (int)view->count : NEXT(get_nprocs)();
}

static unsigned shown_cpu(const void *caller, unsigned real)
{
    const Numbering *view = view_for(caller);
    if (!view)
        return real;
    int cpu = numbering_find(view, real);
    /* Even a thread that something else has moved must get a number below the count. */
    return cpu < 0 ? real % view->count : (unsigned)cpu;
}

EXPORT int sched_getcpu(void)
{
    int real = NEXT(sched_getcpu)();
    return real < 0 ? real : (int)shown_cpu(CALLER, (unsigned)real);
}

EXPORT int getcpu(unsigned *cpu, unsigned *node)
{
    int result = NEXT(getcpu)(cpu, node);
    if (result == 0 && cpu)
        *cpu = shown_cpu(CALLER, *cpu);
    return result;
}

static int show_mask(const void *caller, int result, cpu_set_t *mask, size_t size)
{
    const Numbering *view = result == 0 ? view_for(caller) : NULL;
    if (view)
        numbering_to_job(view, mask, size);
    return result;
}

EXPORT int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *mask)
{
    return show_mask(CALLER, NEXT(sched_getaffinity)(pid, size, mask), mask, size);
}

EXPORT int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *mask)
{
    return show_mask(CALLER, NEXT(pthread_getaffinity_np)(thread, size, mask), mask, size);
}

EXPORT int pthread_attr_getaffinity_np(const pthread_attr_t *attr, size_t size, cpu_set_t *mask)
{
    return show_mask(CALLER, NEXT(pthread_attr_getaffinity_np)(attr, size, mask), mask, size);
}

typedef struct {
    const cpu_set_t *mask;
    size_t size;
} Request;

/* Code that uses the kernel's numbers is kept within the grant too. */
static Request confine(const void *caller, const cpu_set_t *mask, size_t size, CpuMask *real)
{
    const Numbering *grant = job_grant();
    if (!grant || !mask || !size)
        return (Request){mask, size};
    numbering_to_kernel(grant, mask, size, !view_for(caller), real);
    return (Request){real->sets, CPU_ALLOC_SIZE(grant->real[grant->count - 1] + 1U)};
}

EXPORT int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *mask)
{
    CpuMask real;
    Request request = confine(CALLER, mask, size, &real);
    return NEXT(sched_setaffinity)(pid, request.size, request.mask);
}

EXPORT int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *mask)
{
    CpuMask real;
    Request request = confine(CALLER, mask, size, &real);
    return NEXT(pthread_setaffinity_np)(thread, request.size, request.mask);
}

EXPORT int pthread_attr_setaffinity_np(pthread_attr_t *attr, size_t size, const cpu_set_t *mask)
{
    CpuMask real;
    Request request = confine(CALLER, mask, size, &real);
    return NEXT(pthread_attr_setaffinity_np)(attr, request.size, request.mask);
}

/* LLVM's and Intel's OpenMP, and programs older than glibc's wrappers, come this way. Like libc's
 * own, it takes six arguments whatever the call. */
EXPORT long syscall(long number, ...)
{
    long arg[6];
    va_list args;
    va_start(args, number);
    for (size_t i = 0; i < sizeof arg / sizeof *arg; i++)
        arg[i] = va_arg(args, long);
    va_end(args);

    if (number == SYS_sched_setaffinity) {
        CpuMask real;
        Request request = confine(CALLER, (const cpu_set_t *)arg[2], (unsigned)arg[1], &real);
        return NEXT(syscall)(number, arg[0], request.size, request.mask);
    }
    long result = NEXT(syscall)(number, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
    if (number == SYS_sched_getaffinity && result > 0)
        show_mask(CALLER, 0, (cpu_set_t *)arg[2], (size_t)result);
    if (number == SYS_getcpu && result == 0 && arg[0])
        *(unsigned *)arg[0] = shown_cpu(CALLER, *(unsigned *)arg[0]);
    return result;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
