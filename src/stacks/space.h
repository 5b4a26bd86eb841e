/* Which code a process has where. For one thread's use. */
#pragma once

#include <sys/types.h>

#include "stacks/module.h"
#include "stacks/spans.h"

/* The modules that several spaces share. It must outlive them, and every Site from them. */
GHashTable *module_table_new(void);

typedef struct Space Space;
Space *space_new(GHashTable *modules);
void space_free(Space *space);

/* Reads the mappings afresh through this thread, since the process's first may have ended. So that
 * a huge or ever-changing map cannot take all our time, it may decline, and returns false. */
bool space_refresh(Space *space, pid_t tid);

/* NULL if there is no code at address. */
Site *space_site(Space *space, uint64_t address);

/* Where the program, as against its libraries, keeps its static variables. */
Span space_statics(const Space *space);
bool space_is_program(const Space *space, uint64_t code_address);
