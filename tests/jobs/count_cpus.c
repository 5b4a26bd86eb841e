/* Prints, as JSON, what libc says of the CPUs to programs that are right outside a job. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* Where the kernel really lets the calling thread run. */
static void *print_real_cpus(void *key)
{
    char line[4096], cpus[sizeof line] = "";
    FILE *status = fopen("/proc/thread-self/status", "r");
    while (status && fgets(line, sizeof line, status))
        sscanf(line, "Cpus_allowed_list: %s", cpus);
    if (status)
        fclose(status);
    printf(", \"%s\": \"%s\"", (const char *)key, cpus);
    return NULL;
}

static int bits_below(const cpu_set_t *mask, int count)
{
    int bits = 0;
    for (int cpu = 0; cpu < count; cpu++)
        bits += CPU_ISSET((size_t)cpu, mask) != 0;
    return bits;
}

static void print_masks(int count)
{
    cpu_set_t mask;
    sched_getaffinity(0, sizeof mask, &mask);
    printf(", \"affinity\": %d, \"bits_below\": %d", CPU_COUNT(&mask), bits_below(&mask, count));
    pthread_getaffinity_np(pthread_self(), sizeof mask, &mask);
    printf(", \"thread_bits_below\": %d", bits_below(&mask, count));
    syscall(SYS_sched_getaffinity, 0, sizeof mask, &mask);
    printf(", \"syscall_bits_below\": %d", bits_below(&mask, count));
}

static void pin_to(size_t cpu, const char *key)
{
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(cpu, &mask);
    if (sched_setaffinity(0, sizeof mask, &mask) == 0)
        print_real_cpus((void *)key);
}

#ifdef __GLIBC__
static void start_thread_on(size_t cpu, const char *key)
{
    cpu_set_t mask;
    pthread_attr_t attr;
    pthread_t thread;
    CPU_ZERO(&mask);
    CPU_SET(cpu, &mask);
    pthread_attr_init(&attr);
    pthread_attr_setaffinity_np(&attr, sizeof mask, &mask);
    if (pthread_create(&thread, &attr, print_real_cpus, (void *)key) == 0)
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attr);
}
#endif

int main(void)
{
    int count = get_nprocs();
    printf("{\"get_nprocs\": %d, \"online\": %ld, \"configured\": %ld, \"current\": %d", count,
           sysconf(_SC_NPROCESSORS_ONLN), sysconf(_SC_NPROCESSORS_CONF), sched_getcpu());
    print_masks(count);
#ifdef __GLIBC__
    start_thread_on(0, "thread_on_first");
#endif
    pin_to(0, "pinned_to_first");
    pin_to((size_t)count - 1, "pinned_to_last");
    pin_to((size_t)count, "pinned_beyond");
    puts("}");
    return 0;
}
