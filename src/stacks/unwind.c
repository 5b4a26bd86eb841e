#include "stacks/unwind.h"

#include <dwarf.h>

#include "stacks/expression.h"

enum {
    SEARCH_REACH = 1 << 20, /* bytes of one frame */
    SEARCH_TRIES = 64,      /* chains followed in one search */
    FRAME_ALIGNMENT = 16,
};

typedef struct {
    Space *space;
    const StackCopy *stack;
} Walk;

typedef enum { STEP_DONE, STEP_OUTERMOST, STEP_NO_FRAME_ADDRESS, STEP_NO_CODE, STEP_FAILED } Step;

static void restore(const Frame *frame, const ExpressionScope *scope, unsigned number,
                    Registers *caller)
{
    Dwarf_Op room[3], *ops;
    size_t n_ops;
    if (dwarf_frame_register(frame->site->rules, (int)number, room, &ops, &n_ops) != 0)
        return;
    uint64_t value;
    if (n_ops == 0) {
        if (registers_know(&frame->registers, number) && (ARCH_PRESERVED >> number & 1))
            registers_set(caller, number, frame->registers.value[number]);
    } else if (expression_evaluate(ops, n_ops, scope, &value)) {
        bool is_value = ops[n_ops - 1].atom == DW_OP_stack_value || ops[0].atom == DW_OP_regx;
        if (is_value || stack_copy_word(scope->stack, value, &value))
            registers_set(caller, number, value);
    }
}

/* A return address may lie past the end of the calling function; an interrupted pc never does. */
static Step locate(const Walk *walk, Frame *frame, bool interrupted)
{
    frame->code = frame->registers.pc - !interrupted;
    frame->site = space_site(walk->space, frame->code);
    return frame->site ? STEP_DONE : STEP_NO_CODE;
}

static Step step_from(const Walk *walk, const Frame *frame, uint64_t frame_address, Frame *caller)
{
    ExpressionScope scope = {&frame->registers, walk->stack, frame_address};
    bool is_signal_frame;
    int return_column = dwarf_frame_info(frame->site->rules, NULL, NULL, &is_signal_frame);
    caller->registers = (Registers){0};
    for (unsigned number = 0; number < ARCH_N_REGISTERS; number++)
        restore(frame, &scope, number, &caller->registers);
    registers_set(&caller->registers, ARCH_SP, frame_address);

    if (!registers_know(&caller->registers, (uint64_t)return_column))
        return STEP_FAILED;
    caller->registers.pc = caller->registers.value[return_column];
    return caller->registers.pc ? locate(walk, caller, is_signal_frame) : STEP_OUTERMOST;
}

static bool has_no_caller(Dwarf_Frame *rules)
{
    Dwarf_Op room[3], *ops;
    size_t n_ops;
    int return_column = dwarf_frame_info(rules, NULL, NULL, NULL);
    return dwarf_frame_register(rules, return_column, room, &ops, &n_ops) == 0 && n_ops == 0 && ops;
}

static Step step(const Walk *walk, const Frame *frame, Frame *caller)
{
    Dwarf_Frame *rules = frame->site->rules;
    if (rules && has_no_caller(rules))
        return STEP_OUTERMOST;
    Dwarf_Op *ops;
    size_t n_ops;
    uint64_t frame_address;
    ExpressionScope scope = {&frame->registers, walk->stack, 0};
    if (!rules || dwarf_frame_cfa(rules, &ops, &n_ops) != 0 ||
        !expression_evaluate(ops, n_ops, &scope, &frame_address))
        return STEP_NO_FRAME_ADDRESS;
    return step_from(walk, frame, frame_address, caller);
}

/* Whether the chain from frame on holds, as far as the rules alone can follow it. */
static bool chain_holds(const Walk *walk, Frame frame)
{
    Step outcome = frame.site->rules ? STEP_DONE : STEP_FAILED;
    for (size_t depth = 0; outcome == STEP_DONE && depth < MAX_FRAMES; depth++) {
        Frame caller;
        outcome = step(walk, &frame, &caller);
        if (outcome == STEP_DONE)
            frame = caller;
    }
    return outcome != STEP_NO_CODE && outcome != STEP_FAILED;
}

/* Supposes that frame's return address is the word just below frame_address. */
static bool suppose(const Walk *walk, const Frame *frame, uint64_t frame_address,
                    uint64_t return_address, Frame *caller)
{
    bool by_rules = frame->site->rules &&
                    step_from(walk, frame, frame_address, caller) == STEP_DONE &&
                    caller->registers.pc == return_address;
    if (!by_rules) {
        caller->registers = (Registers){.pc = return_address};
        registers_set(&caller->registers, ARCH_SP, frame_address);
        locate(walk, caller, false);
    }
    return chain_holds(walk, *caller);
}

/* Finds the caller of a function without rules, or one whose rules need a frame pointer that is not
 * known. The stack also holds return addresses left by earlier calls, so the one taken follows a
 * call of this very function or, if there is none such, a call through a pointer. */
static Step search(const Walk *walk, const Frame *frame, Frame *caller)
{
    uint64_t function = frame->code - (frame->site->address - frame->site->function_start);
    uint64_t start = (frame->registers.value[ARCH_SP] / FRAME_ALIGNMENT + 1) * FRAME_ALIGNMENT;
    Step outcome = STEP_FAILED;
    unsigned tries = 0;
    g_autofree StackCopy *window = g_memdup2(walk->stack, sizeof *window);
    for (uint64_t at = start; at - start < SEARCH_REACH && tries < SEARCH_TRIES;
         at += FRAME_ALIGNMENT) {
        uint64_t word, slot = at - sizeof word;
        if (slot - window->start >= window->size)
            stack_copy_take(window, window->tid, slot);
        if (!stack_copy_word(window, slot, &word))
            break;
        if (!space_site(walk->space, word - 1))
            continue;
        CallMatch match = arch_match_call(window->tid, word, function);
        if (match != CALL_MATCHES && (match != CALL_UNKNOWN || outcome == STEP_DONE))
            continue;
        tries++;
        Frame supposed;
        if (!suppose(walk, frame, at, word, &supposed))
            continue;
        *caller = supposed;
        outcome = STEP_DONE;
        if (match == CALL_MATCHES)
            break;
    }
    return outcome;
}

static Step walk_all(const Walk *walk, Backtrace *trace)
{
    trace->depth = 0;
    Step outcome = locate(walk, &trace->frames[0], true);
    while (outcome == STEP_DONE && ++trace->depth < MAX_FRAMES) {
        Frame *caller = &trace->frames[trace->depth];
        outcome = step(walk, caller - 1, caller);
        if (outcome == STEP_NO_FRAME_ADDRESS)
            outcome = search(walk, caller - 1, caller);
    }
    return outcome;
}

void unwind(Space *space, const Registers *registers, const StackCopy *stack, Backtrace *trace)
{
    Walk walk = {space, stack};
    space_go_through(space, stack->tid);
    trace->frames[0].registers = *registers;
    Step outcome = walk_all(&walk, trace);
    if (outcome == STEP_NO_CODE && space_refresh(space))
        outcome = walk_all(&walk, trace);
    trace->complete = outcome == STEP_OUTERMOST;
}
