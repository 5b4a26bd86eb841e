/* Programs that would notice being harmed by a sampler. Each runs until its input ends, and then
 * prints what it saw. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "hung.h"

static atomic_bool done;
static atomic_long n_taken, n_strange;

static void *await_end(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    while (getchar() != EOF)
        continue;
    done = true;
    return unused;
}

static void count_signal(int number)
{
    atomic_fetch_add(number == SIGRTMIN ? &n_taken : &n_strange, 1);
}

/* Each signal is taken before raise returns, so the thread spends its life taking them. */
static void signals(void)
{
    for (int number = 1; number <= SIGRTMAX; number++)
        sigaction(number, &(struct sigaction){.sa_handler = count_signal}, NULL);
    long n_sent = 0;
    for (; !done; n_sent++)
        raise(SIGRTMIN);
    printf("sent %ld lost %ld strange %ld\n", n_sent, n_sent - n_taken, (long)n_strange);
}

static int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* A stop makes these calls fail with EINTR. The thread is nearly always about to enter one. */
static void fragile_calls(void)
{
    sigset_t unsent;
    sigemptyset(&unsent);
    sigaddset(&unsent, SIGUSR1);
    long n_calls = 0, n_interrupted = 0;
    for (; !done; n_calls++)
        n_interrupted +=
            sigtimedwait(&unsent, NULL, &(struct timespec){.tv_nsec = 1}) < 0 && errno == EINTR;
    printf("calls %ld interrupted %ld\n", n_calls, n_interrupted);
}

static void wait_for_input(void)
{
    int watcher = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    epoll_ctl(watcher, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    printf("result %d\n", epoll_wait(watcher, &event, 1, -1));
}

static void *live_briefly(void *unused)
{
    for (int64_t end = nanoseconds() + 300000; nanoseconds() < end;)
        continue;
    return unused;
}

static void churn(void)
{
    long n_joined = 0;
    for (pthread_t thread; !done && pthread_create(&thread, NULL, live_briefly, NULL) == 0;)
        n_joined += pthread_join(thread, NULL) == 0;
    printf("joined %ld finished %d\n", n_joined, (int)done);
}

static long voluntary_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* Prints, in nanoseconds, each gap in its running during which it was stopped: unlike an interrupt
 * or another thread's turn, a stop counts as a voluntary switch. */
static void stops(void)
{
    long switches = voluntary_switches();
    /* A stop comes between two counts, and so after the last time taken but one. */
    for (int64_t earlier = nanoseconds(), last = earlier; !done;) {
        long switches_now = voluntary_switches();
        int64_t now = nanoseconds();
        if (switches_now != switches) {
            printf("%ld\n", (long)(now - earlier));
            last = now = nanoseconds();
        }
        switches = switches_now;
        earlier = last;
        last = now;
    }
}

int main(int argc __attribute__((unused)), char **argv)
{
    static const Scene scenes[] = {SCENE(signals), SCENE(fragile_calls), SCENE(wait_for_input),
                                   SCENE(churn),   SCENE(stops),         {0}};
    pthread_t thread;
    pthread_create(&thread, NULL, await_end, NULL);
    say("ready");
    return play_scene(scenes, argv[1]);
}
