/* The DWARF expressions with which unwinding rules say where a value is. */
#pragma once

#include <elfutils/libdw.h>

#include "stacks/arch.h"
#include "stacks/memory.h"

typedef struct {
    const Registers *registers;
    const StackCopy *stack;
    uint64_t frame_address; /* DWARF's CFA: the caller's stack pointer */
} ExpressionScope;

/* False if the expression needs what is not known, or an operation that rules do not use. */
bool expression_evaluate(const Dwarf_Op *ops, size_t n_ops, const ExpressionScope *scope,
                         uint64_t *result);
