/* A job's CPUs, numbered from 0. This goes into the preloaded library, where an allocator may call
 * it while starting up: it uses libc alone, and neither allocates nor locks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "proc/cpu_mask.h"

/* The variable that carries the kernel's numbers for the grant, as in "4-5,9". */
#define GRANT_VARIABLE "TACET_CPUS"

typedef struct {
    unsigned count;
    uint16_t real[MOST_CPUS]; /* ascending */
} Numbering;

bool numbering_parse(Numbering *numbering, const char *list);

/* The job's number for one of the kernel's, or -1 if that CPU is not granted. */
int numbering_find(const Numbering *numbering, unsigned long real);

/* Rewrites a mask of the kernel's numbers in the job's. */
void numbering_to_job(const Numbering *numbering, cpu_set_t *mask, size_t size);

/* The granted CPUs that a mask asks for, whether it is in the kernel's numbers or the job's. A mask
 * that names none of them wraps round, so that pinning thread i to CPU i always works. */
void numbering_to_kernel(const Numbering *numbering, const cpu_set_t *mask, size_t size,
                         bool mask_is_real, CpuMask *real);

typedef enum { CPU_FILE_CPUINFO, CPU_FILE_STAT } CpuFile;

/* Copies /proc/cpuinfo or /proc/stat between descriptors, less the CPUs that are not granted. */
bool numbering_filter(const Numbering *numbering, CpuFile file, bool renumber, int from, int to);
