#include "stacks/sample.h"

#include "stacks/digest.h"
#include "stacks/syscalls.h"
#include "stacks/unwind.h"

/* In bytes. Scalars lie near the ends of a frame, and of the statics; large arrays fill the rest.
 */
enum { FRAME_REACH = 2048, STATICS_REACH = 32768, POINTER_REACH = 128 };
#define LOWEST_POINTER 0x10000U
#define HIGHEST_POINTER (UINT64_C(1) << 56)

static bool module_is(const Site *site, const char *prefix)
{
    return g_str_has_prefix(module_name(site->module), prefix);
}

bool site_is_libc(const Site *site)
{
    return module_is(site, "libc.so") || module_is(site, "libc-2.") ||
           module_is(site, "libpthread") || module_is(site, "[vdso]");
}

static bool is_mpich(const Site *site)
{
    return module_is(site, "libmpich") || module_is(site, "libmpi.so.12");
}

/* Waiting for the clock is no hang, so MPI_Wtime does not count. */
static bool is_mpi(const Site *site)
{
    return (g_str_has_prefix(site->function, "PMPI_") || module_is(site, "libmpi.so") ||
            is_mpich(site)) &&
           !g_str_has_suffix(site->function, "MPI_Wtime");
}

static bool mentions(const Site *site, const char *const *words)
{
    for (; site->named && *words; words++)
        if (strcasestr(site->function, *words))
            return true;
    return false;
}

/* MPICH does not export the names that would tell. */
static bool is_polling(const Site *site)
{
    static const char *const words[] = {"progress", "poll", "wait", NULL};
    return mentions(site, words) || (!site->named && is_mpich(site));
}

static bool is_openmp(const Site *site)
{
    return module_is(site, "libgomp.") || module_is(site, "libomp.") || module_is(site, "libiomp5");
}

/* How many frames, from the top, belong to an MPI call; 0 if it has called the program back. */
static size_t mpi_depth(const Backtrace *trace)
{
    size_t depth = trace->depth;
    while (depth > 0 && !is_mpi(trace->frames[depth - 1].site))
        depth--;
    if (depth == 0 || depth == trace->depth)
        return 0;
    const Module *caller = trace->frames[depth].site->module;
    if (caller == trace->frames[depth - 1].site->module) /* linked statically */
        return depth;
    for (size_t i = 0; i < depth; i++)
        if (trace->frames[i].site->module == caller)
            return 0;
    return depth;
}

/* The same for the OpenMP runtime, whose frames further out only start a parallel region. */
static size_t openmp_depth(const Backtrace *trace)
{
    size_t depth = 0;
    for (size_t i = 0; i + 1 < trace->depth; i++)
        if (is_openmp(trace->frames[i].site))
            depth = i + 1;
        else if (depth || !site_is_libc(trace->frames[i].site))
            break;
    return depth;
}

static void find_wait(Sample *sample, const Backtrace *trace)
{
    static const char *const return_at_once[] = {"_Test", "_Iprobe", "_Improbe", "_get_status",
                                                 NULL};
    if ((sample->wait_depth = mpi_depth(trace))) {
        const Site *call = trace->frames[sample->wait_depth - 1].site;
        sample->wait = mentions(call, return_at_once) ? WAIT_POLLING : WAIT_BLOCKING;
        sample->polls = sample->wait == WAIT_POLLING || sample->syscall >= 0;
        for (size_t i = 0; i < sample->wait_depth && !sample->polls; i++)
            sample->polls = is_polling(trace->frames[i].site);
    } else if ((sample->wait_depth = openmp_depth(trace))) {
        sample->wait = WAIT_BLOCKING;
        sample->polls = true;
    }
}

static uint64_t digest_stack(uint64_t digest, const Backtrace *trace, size_t first,
                             const StackCopy *stack)
{
    for (size_t i = first; i < trace->depth; i++) {
        uint64_t start = trace->frames[i].registers.value[ARCH_SP];
        uint64_t end = i + 1 < trace->depth ? trace->frames[i + 1].registers.value[ARCH_SP]
                       : trace->complete    ? start
                                            : start + FRAME_REACH;
        digest = stack_copy_digest(stack, digest, start, end, FRAME_REACH);
    }
    return digest;
}

static uint64_t digest_pointed_to(uint64_t digest, const Registers *registers,
                                  const StackCopy *stack)
{
    for (unsigned number = 0; number < ARCH_N_REGISTERS; number++) {
        uint64_t value = registers->value[number];
        if (registers_know(registers, number) && value >= LOWEST_POINTER &&
            value < HIGHEST_POINTER && value != registers->pc)
            digest = stack_copy_digest(stack, digest, value, value + POINTER_REACH, POINTER_REACH);
    }
    return digest;
}

/* The view that leaves out the frames above first. */
static View view_from(size_t first, const Probe *probe, const Backtrace *trace, const Space *space)
{
    const StackCopy *stack = &probe->stack;
    Registers registers = trace->frames[first].registers;
    bool mid_function = first == 0 && probe->cpu.syscall < 0 && !probe->asleep;
    if (!mid_function)
        registers.known &= ARCH_PRESERVED;

    View view = {.chain = digest_word(0, registers.pc)};
    for (size_t i = first + 1; i < trace->depth; i++)
        view.chain = digest_word(view.chain, trace->frames[i].registers.pc);
    view.place = digest_word(view.chain, registers.known);

    view.state = digest_stack(view.place, trace, first, stack);
    for (unsigned number = 0; number < ARCH_N_REGISTERS; number++)
        if (registers_know(&registers, number))
            view.state = digest_word(view.state, registers.value[number]);
    uint64_t sp = registers.value[ARCH_SP];
    if (mid_function)
        view.state = stack_copy_digest(stack, digest_word(view.state, probe->cpu.vector_digest),
                                       sp - ARCH_RED_ZONE, sp, FRAME_REACH);

    view.memory = digest_pointed_to(view.state, &registers, stack);
    /* A library that is linked statically keeps its counters among the program's variables. */
    if (first == 0 || !space_is_program(space, trace->frames[first - 1].code)) {
        Span statics = space_statics(space);
        view.memory =
            stack_copy_digest(stack, view.memory, statics.start, statics.end, STATICS_REACH);
    }
    return view;
}

void sample_init(Sample *sample, const Probe *probe, Space *space)
{
    Backtrace trace;
    unwind(space, &probe->cpu.registers, &probe->stack, &trace);
    Site **sites = g_new(Site *, trace.depth);
    for (size_t i = 0; i < trace.depth; i++)
        sites[i] = trace.frames[i].site;

    long syscall = probe->cpu.syscall;
    *sample = (Sample){
        .sites = g_bytes_new_take(sites, trace.depth * sizeof(Site *)),
        .weight = 1,
        .complete = trace.complete,
        .asleep = probe->asleep || syscall_has(syscall, SYSCALL_NAPS),
        .woke = true,
        .syscall = syscall,
        .moved_data = syscall_has(syscall, SYSCALL_MOVES_DATA) && probe->cpu.syscall_result > 0,
        .io_bytes = probe->io_bytes,
    };
    find_wait(sample, &trace);
    sample->outer_pc = trace.frames[sample->wait_depth].registers.pc;
    sample->outer_stack_pointer = trace.frames[sample->wait_depth].registers.value[ARCH_SP];
    sample->whole = sample->outer = view_from(sample->wait_depth, probe, &trace, space);
    if (sample->wait && !sample->polls)
        sample->whole = view_from(0, probe, &trace, space);
}

void sample_clear(Sample *sample)
{
    g_clear_pointer(&sample->sites, g_bytes_unref);
}
