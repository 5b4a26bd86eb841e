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

/* Names the thread through which to reach the process, since any other may have ended. */
void space_go_through(Space *space, pid_t tid);

/* Reads the mappings afresh. So that a huge or ever-changing map cannot take all our time, it may
 * decline, and returns false. */
bool space_refresh(Space *space);

/* NULL if there is no code at address. */
Site *space_site(Space *space, uint64_t address);

/* Where the program, as against its libraries, keeps its static variables. */
Span space_statics(const Space *space);
bool space_is_program(const Space *space, uint64_t code_address);
