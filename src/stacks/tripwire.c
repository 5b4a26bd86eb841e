#include "stacks/tripwire.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int tripwire_set(pid_t tid, uint64_t address)
{
    struct perf_event_attr breakpoint = {
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof breakpoint,
        .bp_type = HW_BREAKPOINT_X,
        .bp_addr = address,
        .bp_len = sizeof(long),
        .sample_period = 1,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
    };
    int fd = (int)syscall(SYS_perf_event_open, &breakpoint, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 || (fd < sysconf(_SC_OPEN_MAX) / 2 && ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) == 0))
        return fd;
    close(fd);
    return -1;
}

bool tripwire_is_tripped(int tripwire)
{
    uint64_t count = 0;
    return tripwire >= 0 && read(tripwire, &count, sizeof count) == sizeof count && count > 0;
}
