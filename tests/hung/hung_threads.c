/* Threads that spin, sleep or work, in ways that are easy to mistake for one another. */
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "hung.h"

static atomic_bool never;

FUNCTION void wait_for_ever(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    while (!never)
        pthread_cond_wait(&condition, &mutex);
}

static void *run_thread(void *data)
{
    const Scene *scene = data;
    pthread_setname_np(pthread_self(), scene->name);
    scene->play();
    return NULL;
}

static void start(const Scene *scene)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run_thread, (void *)scene);
}

static void one_of_each(void)
{
    static const Scene threads[] = {SCENE(broken_push), SCENE(compute)};
    start(&threads[0]);
    start(&threads[1]);
    wait_for_ever();
}

static void compute_until_input(void)
{
    for (double x = 1; x > 0 && poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0;)
        for (int i = 0; i < 100000; i++)
            x += 1 / x;
    broken_push();
}

static void first_thread_ends(void)
{
    static const Scene thread = SCENE(broken_push);
    start(&thread);
    pthread_exit(NULL);
}

static void yield_loop(void)
{
    while (!never)
        sched_yield();
}

static void nap_loop(void)
{
    while (!never)
        usleep(1000);
}

static void flag_scan(void)
{
    static atomic_bool flags[4];
    for (unsigned i = 0; !flags[i];)
        i = (i + 1) % 4;
}

static void on_signal(int number __attribute__((unused)))
{
    broken_push();
    say("pushed"); // NOLINT(bugprone-signal-handler): never reached
}

static void spin_in_handler(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    raise(SIGUSR1);
    say("handled");
}

/* Its registers never change. */
static void count_on_heap(void)
{
    atomic_long *counter = calloc(1, sizeof *counter);
    while (!never)
        atomic_fetch_add(counter, 1);
}

static void call_library(void)
{
    for (double x = 0; x >= 0;)
        x += 2 + sin(x);
    say("overflow");
}

static void read_clock(void)
{
    struct timespec now = {0};
    while (now.tv_sec >= 0)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

static void slow_steps(void)
{
    for (volatile long step = 0; !never; step++)
        usleep(20000);
}

static void copy_zeros(void)
{
    int null = open("/dev/null", O_WRONLY);
    while (write(null, "", 1) == 1)
        continue;
}

/* These calls are missing from the kernel's count of bytes read and written. */
static void send_zeros(void)
{
    int ends[2];
    static char bytes[4096];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    while (send(ends[0], bytes, sizeof bytes, 0) > 0 && recv(ends[1], bytes, sizeof bytes, 0) > 0)
        continue;
}

/* The kernel holds the parent in uninterruptible sleep until the child ends. */
static void uninterruptible(void)
{
    if (vfork() == 0) { // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        pause();        // NOLINT(clang-analyzer-unix.Vfork)
        _exit(0);
    }
    say("resumed");
}

static void long_system_calls(void)
{
    const size_t size = (size_t)256 << 20;
    while (!never)
        munmap(mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
               size);
}

/* A system call of its own, so that the top frame is the inlined one. */
static inline __attribute__((always_inline)) void inner(void)
{
#ifdef __x86_64__
    __asm__ volatile("mov %0, %%eax; syscall; nop" : : "i"(SYS_pause) : "rax", "rcx", "r11");
#endif
}

static inline __attribute__((always_inline)) void outer(void)
{
    inner();
}

static void sleep_inlined(void)
{
    outer();
}

FUNCTION void leave_return_addresses(int depth)
{
    if (depth > 0)
        leave_return_addresses(depth - 1);
    if (never)
        say("left");
}

/* Its frame is found only through the frame pointer, and is full of stale return addresses. */
FUNCTION void sleep_in_big_frame(size_t size)
{
    char unused[size];
    if (read(STDIN_FILENO, unused, 1) >= 0)
        say("read");
}

FUNCTION void tail_call_sleeper(void)
{
    sleep_in_big_frame(never ? 1 : 100000);
}

static void stale_stack(void)
{
    leave_return_addresses(100);
    tail_call_sleeper();
    say("woke");
}

FUNCTION void descend(int levels)
{
    if (levels > 0)
        descend(levels - 1);
    else
        wait_for_ever();
    say("woke");
}

static void deep_stack(void)
{
    descend(100000);
}

int main(int argc, char **argv)
{
    static const Scene scenes[] = {
        SCENE(broken_push),
        SCENE(compute),
        SCENE(wait_for_ever),
        SCENE(one_of_each),
        SCENE(first_thread_ends),
        SCENE(yield_loop),
        SCENE(nap_loop),
        SCENE(flag_scan),
        SCENE(spin_in_handler),
        SCENE(count_on_heap),
        SCENE(call_library),
        SCENE(read_clock),
        SCENE(slow_steps),
        SCENE(copy_zeros),
        SCENE(send_zeros),
        SCENE(uninterruptible),
        SCENE(stale_stack),
        SCENE(deep_stack),
        SCENE(long_system_calls),
        SCENE(sleep_inlined),
        SCENE(compute_until_input),
        {0},
    };
    if (argc > 2) /* its parent is then its debugger */
        ptrace(PTRACE_TRACEME, 0, 0, 0);
    say("ready");
    return play_scene(scenes, argv[1]);
}
