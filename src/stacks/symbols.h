/* The functions of one ELF file, by address. */
#pragma once

#include <elfutils/libdwfl.h>
#include <glib.h>

#include "stacks/spans.h"

typedef struct {
    Span span;
    const char *name; /* as the linker has it; owned by the file */
    int merit;        /* among names for one address */
} Symbol;

/* A table of Symbol for spans_find. The caller frees it. */
GArray *symbols_read(Dwfl_Module *file);

/* Where the function round address starts, by the unwinding index, which even stripped files keep;
 * address itself if there is no index. */
uint64_t symbols_unnamed_start(Elf *elf, uint64_t address);

/* The name as its programmer knows it: demangled, without parameters, version or the suffix of a
 * compiler's clone. The caller frees the result. */
char *symbol_readable(const char *name);
