#include "stacks/expression.h"

#include <dwarf.h>
#include <glib.h>

typedef struct {
    uint64_t values[16];
    size_t depth;
} Operands;

static bool push(Operands *operands, uint64_t value)
{
    if (operands->depth == G_N_ELEMENTS(operands->values))
        return false;
    operands->values[operands->depth++] = value;
    return true;
}

static bool push_register(Operands *operands, const Registers *registers, uint64_t number,
                          uint64_t offset)
{
    return registers_know(registers, number) && push(operands, registers->value[number] + offset);
}

static bool combine(Operands *operands, unsigned operation)
{
    if (operands->depth < 2)
        return false;
    uint64_t right = operands->values[--operands->depth];
    uint64_t left = operands->values[--operands->depth];
    switch (operation) {
    case DW_OP_plus:
        return push(operands, left + right);
    case DW_OP_minus:
        return push(operands, left - right);
    case DW_OP_mul:
        return push(operands, left * right);
    case DW_OP_and:
        return push(operands, left & right);
    case DW_OP_shl:
        return push(operands, left << (right & 63));
    case DW_OP_ge:
        return push(operands, (int64_t)left >= (int64_t)right);
    default:
        return false;
    }
}

static bool execute(Operands *operands, const Dwarf_Op *op, const ExpressionScope *scope)
{
    uint64_t *top = operands->depth ? &operands->values[operands->depth - 1] : NULL;
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(operands, op->atom - (unsigned)DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(operands, op->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(operands, scope->registers, op->atom - (unsigned)DW_OP_breg0,
                             op->number);
    case DW_OP_bregx:
        return push_register(operands, scope->registers, op->number, op->number2);
    case DW_OP_regx:
        return push_register(operands, scope->registers, op->number, 0);
    case DW_OP_call_frame_cfa:
        return push(operands, scope->frame_address);
    case DW_OP_plus_uconst:
        return push(operands, op->number) && combine(operands, DW_OP_plus);
    case DW_OP_deref:
        return top && stack_copy_word(scope->stack, *top, top);
    case DW_OP_drop:
        return top && operands->depth--;
    case DW_OP_stack_value:
        return true;
    default:
        return combine(operands, op->atom);
    }
}

bool expression_evaluate(const Dwarf_Op *ops, size_t n_ops, const ExpressionScope *scope,
                         uint64_t *result)
{
    Operands operands = {0};
    for (size_t i = 0; i < n_ops; i++)
        if (!execute(&operands, &ops[i], scope))
            return false;
    if (operands.depth)
        *result = operands.values[operands.depth - 1];
    return operands.depth > 0;
}
