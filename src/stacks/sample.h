/* What is kept of one look at a thread: its stack, and digests that show whether it has moved. */
#pragma once

#include "stacks/probe.h"
#include "stacks/space.h"

typedef enum {
    WAIT_NONE,
    WAIT_BLOCKING, /* in an MPI or OpenMP call that returns only when its work is done */
    WAIT_POLLING,  /* in one that returns at once, such as MPI_Test */
} WaitKind;

/* Digests, each of which takes in the one before. */
typedef struct {
    uint64_t chain;  /* the pc and the return addresses */
    uint64_t place;  /* which registers are known; only the states of one place compare */
    uint64_t state;  /* the registers and the stack */
    uint64_t memory; /* static variables, and what the registers point to */
} View;

typedef struct {
    GBytes *sites;   /* an array of Site pointers, innermost first */
    unsigned weight; /* how many samples it stands for */
    bool complete;
    bool asleep;
    bool woke; /* it has run since the sample before */
    long syscall;
    bool moved_data; /* the call that it was just out of did */
    uint64_t io_bytes;

    /* A library that waits by polling counts its turns and reads the clock, which is no progress.
     * So a thread that is ever seen to poll is judged by its frames outside the library. */
    WaitKind wait;
    size_t wait_depth; /* how many frames, from the top, are the library's */
    bool polls;
    uint64_t outer_pc, outer_stack_pointer; /* where the library will return to */
    View outer;
    View whole; /* void if it polls */
} Sample;

void sample_init(Sample *sample, const Probe *probe, Space *space);
void sample_clear(Sample *sample);

/* Whether the site lies in the C library, or the kernel's part of it. */
bool site_is_libc(const Site *site);

static inline Site *const *sample_sites(const Sample *sample, size_t *depth)
{
    Site *const *sites = g_bytes_get_data(sample->sites, depth);
    *depth /= sizeof(Site *);
    return sites;
}
