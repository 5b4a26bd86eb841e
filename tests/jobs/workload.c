/* Jobs of known size: "workload MODE MIB COUNT". Each prints "ready" once it is in its stride, and
 * goes on until its standard input ends. */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static size_t size, count;

static void touch(volatile char *memory, size_t length)
{
    for (size_t at = 0; at < length; at += 4096)
        memory[at] = 1;
}

static char *fill(size_t length, int sharing)
{
    char *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(1, "mmap");
    touch(memory, length);
    return memory;
}

static void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

static bool input_ends_within(int milliseconds)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, milliseconds) > 0;
}

static void rest(void)
{
    say_ready();
    input_ends_within(-1);
    while (wait(NULL) > 0)
        continue;
}

/* Starts COUNT - 1 children, and returns when each has done its work on the memory. */
static void fork_children(char *memory, void (*work)(char *memory))
{
    int done[2];
    char byte;
    if (pipe(done) < 0)
        err(1, "pipe");
    for (size_t i = 1; i < count; i++)
        if (fork() == 0) {
            if (work)
                work(memory);
            close(done[1]);
            _exit(!input_ends_within(-1));
        }
    close(done[1]);
    if (read(done[0], &byte, 1) != 0)
        err(1, "read");
}

/* In COUNT mappings: neighbours with different protection cannot merge. */
static char *fill_mappings(void)
{
    char *memory = fill(size, MAP_PRIVATE);
    size_t page = (size_t)getpagesize(), stride = size / count / page * page;
    for (size_t i = 1; i < count; i += 2)
        if (mprotect(memory + i * stride, stride, PROT_READ) < 0)
            err(1, "mprotect");
    return memory;
}

static void hold(void)
{
    fill_mappings();
    rest();
}

static void compute(void)
{
    volatile char *memory = fill_mappings();
    say_ready();
    while (!input_ends_within(0))
        for (size_t at = 0; at < size; at += 4096)
            (void)memory[at];
}

static void write_all(char *memory)
{
    touch(memory, size);
}

static void swap_for_huge_pages(char *memory)
{
    madvise(memory, size, MADV_DONTNEED);
    madvise(memory, size, MADV_HUGEPAGE);
    touch(memory, size);
}

/* Changes no process's RSS, and takes few faults. */
static void replace(void)
{
    fork_children(fill(size, MAP_PRIVATE), swap_for_huge_pages);
    rest();
}

static void inherit(void)
{
    fork_children(fill(size, MAP_PRIVATE), NULL);
    rest();
}

static void share(void)
{
    fork_children(fill(size, MAP_SHARED), write_all);
    rest();
}

/* Copying on write changes no process's RSS. */
static void copy(void)
{
    fork_children(fill(size, MAP_PRIVATE), write_all);
    rest();
}

/* COUNT processes share half of the memory, and each keeps taking and freeing some of the rest. */
static void churn(void)
{
    fill(size / 2, MAP_PRIVATE);
    say_ready();
    for (size_t i = 1; i < count && fork() != 0; i++)
        continue;
    for (size_t round = 0; !input_ends_within(0); round++) {
        size_t length = size / 2 / count / 8 * (round % 8 + 1);
        char *memory = fill(length, MAP_PRIVATE);
        input_ends_within(50 * (int)count);
        munmap(memory, length);
    }
}

static void fork_and_exec(void)
{
    char *argv[] = {"true", NULL};
    fill(size, MAP_PRIVATE);
    say_ready();
    for (bool by_fork = true; !input_ends_within(0); by_fork = !by_fork) {
        pid_t child;
        if (!by_fork)
            posix_spawnp(&child, argv[0], NULL, NULL, argv, environ);
        else if (fork() == 0)
            _exit(execvp(argv[0], argv));
        wait(NULL);
    }
}

static int wait_for_input(void *unused __attribute__((unused)))
{
    say_ready();
    return !input_ends_within(-1);
}

/* A child that stays in its parent's address space, as one does between vfork and exec. */
static void lend(void)
{
    enum { STACK = 1 << 16 };
    fill(size, MAP_PRIVATE);
    clone(wait_for_input, fill(STACK, MAP_PRIVATE) + STACK, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
}

/* For COUNT milliseconds. */
static void spike(void)
{
    char *memory = fill(size, MAP_PRIVATE);
    usleep((useconds_t)count * 1000);
    munmap(memory, size);
    rest();
}

/* Writes a file in the current folder, then maps and reads it. */
static void cache(void)
{
    static char block[1 << 20];
    int fd = open("cache", O_RDWR | O_CREAT | O_TRUNC, 0600);
    unlink("cache");
    for (size_t at = 0; at < size; at += sizeof block)
        if (write(fd, block, sizeof block) < 0)
            err(1, "write");
    volatile char *memory = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    for (size_t at = 0; at < size; at += 4096)
        (void)memory[at];
    rest();
}

static void *spin(void *unused __attribute__((unused)))
{
    while (!input_ends_within(0))
        continue;
    return NULL;
}

static void *sleep_on(void *unused __attribute__((unused)))
{
    input_ends_within(-1);
    return NULL;
}

static void start_threads(void *(*run)(void *))
{
    pthread_t thread;
    for (size_t i = 0; i < count; i++)
        pthread_create(&thread, NULL, run, NULL);
}

static void busy_threads(void)
{
    start_threads(spin);
    rest();
}

static void idle_threads(void)
{
    start_threads(sleep_on);
    say_ready();
    spin(NULL);
}

static void sleepers(void)
{
    start_threads(sleep_on);
    rest();
}

/* The first thread ends, and the process lives on in the others. */
static void headless(void)
{
    fill(size, MAP_PRIVATE);
    start_threads(sleep_on);
    say_ready();
    pthread_exit(NULL);
}

/* Uses COUNT milliseconds of CPU, and ends. */
static void burn(void)
{
    while ((size_t)clock() < count * (CLOCKS_PER_SEC / 1000))
        continue;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {
        {"hold", hold},
        {"compute", compute},
        {"inherit", inherit},
        {"share", share},
        {"copy", copy},
        {"replace", replace},
        {"churn", churn},
        {"lend", lend},
        {"spike", spike},
        {"fork-and-exec", fork_and_exec},
        {"cache", cache},
        {"headless", headless},
        {"busy-threads", busy_threads},
        {"burn", burn},
        {"idle-threads", idle_threads},
        {"sleepers", sleepers},
    };
    for (size_t i = 0; argc == 4 && i < sizeof modes / sizeof *modes; i++)
        if (strcmp(argv[1], modes[i].name) == 0) {
            size = strtoul(argv[2], NULL, 10) << 20;
            count = strtoul(argv[3], NULL, 10);
            modes[i].run();
            return 0;
        }
    errx(2, "usage: workload MODE MIB COUNT");
}
