#include "stacks/syscalls.h"

#include <glib.h>
#include <sys/syscall.h>

#define CALL(call, its_traits) [SYS_##call] = {#call, its_traits}
#define SOCKET_IO (SYSCALL_MOVES_DATA | SYSCALL_FRAGILE)

static const struct {
    const char *name;
    unsigned traits;
} calls[] = {
    CALL(read, SOCKET_IO),
    CALL(readv, SOCKET_IO),
    CALL(write, SOCKET_IO),
    CALL(writev, SOCKET_IO),
    CALL(recvfrom, SOCKET_IO),
    CALL(recvmsg, SOCKET_IO),
    CALL(recvmmsg, SOCKET_IO),
    CALL(sendto, SOCKET_IO),
    CALL(sendmsg, SOCKET_IO),
    CALL(sendmmsg, SOCKET_IO),
    CALL(pread64, SYSCALL_MOVES_DATA),
    CALL(pwrite64, SYSCALL_MOVES_DATA),
    CALL(preadv, SYSCALL_MOVES_DATA),
    CALL(pwritev, SYSCALL_MOVES_DATA),
    CALL(sendfile, SYSCALL_MOVES_DATA),
    CALL(splice, SYSCALL_MOVES_DATA),
    CALL(copy_file_range, SYSCALL_MOVES_DATA),
    CALL(fsync, SYSCALL_MOVES_DATA),
    CALL(fdatasync, SYSCALL_MOVES_DATA),
    CALL(msgrcv, SYSCALL_MOVES_DATA),
    CALL(msgsnd, SYSCALL_MOVES_DATA),
    CALL(nanosleep, SYSCALL_NAPS | SYSCALL_ENDS_BY_ITSELF),
    CALL(clock_nanosleep, SYSCALL_NAPS | SYSCALL_ENDS_BY_ITSELF),
    CALL(futex, SYSCALL_NAPS),
    CALL(wait4, SYSCALL_NAPS),
    CALL(waitid, SYSCALL_NAPS),
    CALL(epoll_pwait, SYSCALL_FRAGILE),
    CALL(rt_sigtimedwait, SYSCALL_FRAGILE),
    CALL(semop, SYSCALL_FRAGILE),
    CALL(semtimedop, SYSCALL_FRAGILE),
    CALL(io_getevents, SYSCALL_FRAGILE),
    CALL(io_uring_enter, SYSCALL_FRAGILE),
    CALL(accept, SYSCALL_FRAGILE),
    CALL(accept4, SYSCALL_FRAGILE),
    CALL(connect, SYSCALL_FRAGILE),
    CALL(ppoll, 0),
    CALL(pselect6, 0),
    CALL(rt_sigsuspend, 0),
    CALL(restart_syscall, 0),
    CALL(sched_yield, 0),
    CALL(ioctl, 0),
    CALL(fcntl, 0),
    CALL(flock, 0),
    CALL(openat, 0),
    CALL(close, 0),
    CALL(newfstatat, 0),
    CALL(statx, 0),
    CALL(getdents64, 0),
    CALL(mmap, 0),
    CALL(munmap, 0),
    CALL(clone, 0),
    CALL(clone3, 0),
    CALL(execve, 0),
#ifdef SYS_epoll_pwait2
    CALL(epoll_pwait2, SYSCALL_FRAGILE),
#endif
#ifdef __x86_64__
    CALL(epoll_wait, SYSCALL_FRAGILE),
    CALL(poll, 0),
    CALL(select, 0),
    CALL(pause, 0),
    CALL(open, 0),
    CALL(vfork, 0),
#endif
};

static bool in_table(long number)
{
    return number >= 0 && (size_t)number < G_N_ELEMENTS(calls);
}

const char *syscall_name(long number)
{
    return in_table(number) ? calls[number].name : NULL;
}

bool syscall_has(long number, SyscallTrait trait)
{
    return in_table(number) && (calls[number].traits & trait);
}
