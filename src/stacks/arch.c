#include "stacks/arch.h"

#if defined(__x86_64__)

#include <elf.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "stacks/digest.h"
#include "stacks/memory.h"

enum {
    ERESTARTNOHAND = 514,    /* the kernel's own; programs never see it */
    XSAVE_TO_ZMM31 = 2688,   /* bytes */
    XSAVE_X87 = 32,          /* where the registers start, after status words */
    XSAVE_XMM_END = 416,     /* bookkeeping follows, which a context switch may change */
    XSAVE_EXTENDED = 576,    /* where the upper halves start */
    OP_CALL = 0xe8,          /* and a 32-bit distance */
    OP_JUMP = 0xe9,          /* the same */
    OP_SHORT_JUMP = 0xeb,    /* and an 8-bit distance */
    OP_INDIRECT = 0xff,      /* and a byte that says which way: */
    CALL_BY_SLOT = 0x15,     /* through a pointer at a 32-bit distance */
    JUMP_BY_SLOT = 0x25,     /* the same */
    LONGEST_STUB_PREFIX = 5, /* endbr64 and bnd */
    TAIL_CALL_REACH = 256,   /* only the short functions that wrap another are followed */
};

static size_t read_register_set(pid_t tid, uintptr_t set, void *bytes, size_t size)
{
    struct iovec room = {bytes, size};
    return ptrace(PTRACE_GETREGSET, tid, set, &room) == 0 ? room.iov_len : 0;
}

static uint64_t digest_vectors(pid_t tid)
{
    uint8_t area[XSAVE_TO_ZMM31] = {0};
    if (!read_register_set(tid, NT_X86_XSTATE, area, sizeof area))
        read_register_set(tid, NT_PRFPREG, area, sizeof(struct user_fpregs_struct));
    uint64_t digest = digest_bytes(0, area + XSAVE_X87, XSAVE_XMM_END - XSAVE_X87);
    return digest_bytes(digest, area + XSAVE_EXTENDED, sizeof area - XSAVE_EXTENDED);
}

bool arch_read_state(pid_t tid, CpuState *state)
{
    struct user_regs_struct r = {0};
    if (read_register_set(tid, NT_PRSTATUS, &r, sizeof r) != sizeof r)
        return false;
    *state = (CpuState){
        .registers = {.pc = r.rip,
                      .value = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9,
                                r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip},
                      .known = (1U << ARCH_N_REGISTERS) - 1},
        .vector_digest = digest_vectors(tid),
        .syscall = (long)r.orig_rax,
        .syscall_result = (long)r.rax,
    };
    return true;
}

void arch_restart_syscall(pid_t tid)
{
    ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), -(long)ERESTARTNOHAND);
}

/* Where an instruction points that ends at end, with the 32-bit distance at distance. */
static uint64_t aim(uint64_t end, const uint8_t *distance)
{
    int32_t value;
    memcpy(&value, distance, sizeof value);
    return end + (uint64_t)(int64_t)value;
}

static uint64_t read_slot(pid_t tid, uint64_t slot)
{
    uint64_t pointer = 0;
    memory_read(tid, slot, &pointer, sizeof pointer);
    return pointer;
}

/* Where the linker's stub at target leads; target itself if it is no stub. */
static uint64_t skip_stub(pid_t tid, uint64_t target)
{
    uint8_t code[LONGEST_STUB_PREFIX + 6] = {0};
    memory_read(tid, target, code, sizeof code);
    for (size_t i = 0; i <= LONGEST_STUB_PREFIX; i++)
        if (code[i] == OP_INDIRECT && code[i + 1] == JUMP_BY_SLOT)
            return read_slot(tid, aim(target + i + 6, code + i + 2));
    return target;
}

static bool ends_in_jump_to(pid_t tid, uint64_t start, uint64_t function)
{
    uint8_t code[TAIL_CALL_REACH];
    size_t size = memory_read(tid, start, code, sizeof code);
    for (size_t i = 0; i + 5 <= size; i++) {
        if (code[i] == OP_JUMP && skip_stub(tid, aim(start + i + 5, code + i + 1)) == function)
            return true;
        if (code[i] == OP_SHORT_JUMP && start + i + 2 + (uint64_t)(int8_t)code[i + 1] == function)
            return true;
    }
    return false;
}

static CallMatch match_target(pid_t tid, uint64_t target, uint64_t function)
{
    target = skip_stub(tid, target);
    return target == function || ends_in_jump_to(tid, target, function) ? CALL_MATCHES
                                                                        : CALL_ELSEWHERE;
}

CallMatch arch_match_call(pid_t tid, uint64_t return_address, uint64_t function)
{
    uint8_t code[7];
    const uint8_t *end = code + sizeof code;
    if (memory_read(tid, return_address - sizeof code, code, sizeof code) != sizeof code)
        return CALL_NONE;
    uint64_t aimed_at = aim(return_address, end - 4);
    if (end[-6] == OP_INDIRECT && end[-5] == CALL_BY_SLOT)
        return match_target(tid, read_slot(tid, aimed_at), function);
    if (end[-5] == OP_CALL)
        return match_target(tid, aimed_at, function);
    for (const uint8_t *at = code; at < end - 1; at++)
        if (at[0] == OP_INDIRECT && (at[1] >> 3 & 7) == 2)
            return CALL_UNKNOWN;
    return CALL_NONE;
}

#else /* The rest of tacet builds here; the sampler refuses to start. */

#pragma GCC diagnostic ignored "-Wunused-parameter"

bool arch_read_state(pid_t tid, CpuState *state)
{
    return false;
}

void arch_restart_syscall(pid_t tid)
{
}

CallMatch arch_match_call(pid_t tid, uint64_t return_address, uint64_t function)
{
    return CALL_NONE;
}

#endif
