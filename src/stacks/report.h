/* What sampling found, on one node or merged from many. Every string in it is safe to print. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "stacks/targets.h"
#include "stacks/verdict.h"

typedef struct {
    const char *function;
    const char *location; /* "FILE:LINE", or else "MODULE+0xADDRESS" */
    bool inlined;         /* into the next frame */
} StackFrame;

/* Samples with the same functions. The locations are those of the commonest among them. */
typedef struct {
    unsigned count;
    GArray *frames; /* of StackFrame, innermost first */
} Stack;

typedef struct {
    const char *host, *name;
    int pid, tid, rank;
    Verdict verdict;
    bool waits;        /* in an MPI call or the OpenMP runtime */
    const char *where; /* the function that the verdict is about */
    const char *call;  /* the system call that it is blocked in, or NULL */
    const char *evidence;
    int cpu_percent;
    GArray *stacks; /* of Stack, commonest first */
} ThreadReport;

typedef struct {
    GPtrArray *threads;  /* of ThreadReport */
    GPtrArray *problems; /* a sentence for each process that could not be read */
    int n_ranks;         /* of the whole job, sampled or not; 0 if unknown */
    GStringChunk *strings;
} Report;

Report *report_new(void);
void report_free(Report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Report, report_free)

/* A printable copy that lasts as long as the report. Equal texts give the same pointer. */
const char *report_string(Report *report, const char *untrusted);

ThreadReport *report_add_thread(Report *report);
/* The result is valid until the next is added. */
Stack *thread_add_stack(ThreadReport *thread, unsigned count);

/* Puts threads in the order of rank, host, pid and tid, drops all but the last added of any that
 * appears twice, and puts each one's commonest stack first. Call it after the last is added. */
void report_finish(Report *report);

extern const char *const verdict_names[N_VERDICTS + 1];

static inline const Stack *thread_stack(const ThreadReport *thread, size_t index)
{
    return &g_array_index(thread->stacks, Stack, index);
}

static inline const StackFrame *stack_frame(const Stack *stack, size_t index)
{
    return &g_array_index(stack->frames, StackFrame, index);
}

/* The commonest stack that passes through the thread's "where", and the index of that frame; NULL
 * if there is none. */
const Stack *thread_anchor(const ThreadReport *thread, size_t *index);
