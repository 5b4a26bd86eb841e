/* All that the sampler knows of the processor. Depends on libc alone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Registers go by their DWARF numbers. A call keeps those in ARCH_PRESERVED as they were. */
#if defined(__x86_64__)
#define ARCH_SUPPORTED true
#define ARCH_PRESERVED 0xf0c8U /* rbx, rbp, rsp, r12 to r15 */
#define ARCH_SYSCALL_ARGUMENTS 5, 4, 1, 10, 8, 9
enum { ARCH_N_REGISTERS = 17, ARCH_SP = 7, ARCH_RED_ZONE = 128 };
#else
#define ARCH_SUPPORTED false
#define ARCH_PRESERVED 0U
#define ARCH_SYSCALL_ARGUMENTS 0
enum { ARCH_N_REGISTERS = 1, ARCH_SP = 0, ARCH_RED_ZONE = 0 };
#endif

typedef struct {
    uint64_t pc;
    uint64_t value[ARCH_N_REGISTERS];
    uint32_t known; /* a bit for each value */
} Registers;

static inline bool registers_know(const Registers *registers, uint64_t number)
{
    return number < ARCH_N_REGISTERS && (registers->known >> number & 1);
}

static inline void registers_set(Registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= 1U << number;
}

typedef struct {
    Registers registers;
    uint64_t vector_digest; /* of the floating-point and vector registers */
    long syscall;           /* the one that it is in or just out of; negative if none */
    long syscall_result;
} CpuState;

/* These two take a thread in a ptrace stop. Reading fails for a 32-bit program. */
bool arch_read_state(pid_t tid, CpuState *state);
/* Has a call that ended with EINTR start again, unless a signal handler runs first. */
void arch_restart_syscall(pid_t tid);

typedef enum {
    CALL_NONE,      /* no call instruction ends at the address */
    CALL_UNKNOWN,   /* one does, through a register */
    CALL_ELSEWHERE, /* one does, to another function */
    CALL_MATCHES,   /* one does, to the function: straight, through a stub or by a tail call */
} CallMatch;

/* Could the function that starts at function return to return_address? */
CallMatch arch_match_call(pid_t tid, uint64_t return_address, uint64_t function);
