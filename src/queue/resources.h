/* What -l and -binding ask for, by Grid Engine's names and units. */
#pragma once

#include "base/clock.h"
#include "queue/request.h"

#if defined(__x86_64__)
#define QUEUE_ARCH "lx-amd64"
#elif defined(__aarch64__)
#define QUEUE_ARCH "lx-arm64"
#elif defined(__powerpc64__)
#define QUEUE_ARCH "lx-ppc64"
#else
#define QUEUE_ARCH "lx-other"
#endif

enum { NOTIFY_SECONDS = 60 }; /* from a warning to the kill */

/* Bytes and seconds. Zero is no limit. */
typedef struct {
    uint64_t h_vmem, s_vmem, h_cpu, s_cpu, h_data, s_data; /* for each slot */
    uint64_t h_rss, s_rss, h_rt, s_rt, mem_free, h_fsize, s_fsize, h_stack, s_stack, h_core, s_core;
} Resources;

typedef enum { TYPE_MEMORY, TYPE_TIME, TYPE_HOST, TYPE_ARCH, TYPE_ANY } ResourceType;

typedef struct {
    const char *name, *shortcut;
    ResourceType type;
    size_t offset;
} ResourceKind;

/* Ended by a row with no name. */
extern const ResourceKind resource_kinds[];
/* By name or shortcut, in any case; NULL if there is none. */
const ResourceKind *resource_find(const char *name);

/* Fails for an unknown name, a bad value, or another machine's host name or architecture. */
bool resources_read(const Request *request, Resources *resources, GError **error);

/* K, M, G and T are powers of 1024, and k, m, g and t of 1000. INFINITY gives zero. */
bool resource_parse_memory(const char *text, uint64_t *bytes);

/* The seconds after which a job is stopped; zero for never. */
uint64_t resources_wall_time(const Resources *resources);

/* The PSS+swap at which a job on this many slots is killed, or warned; zero for never. */
uint64_t memory_limit(uint64_t per_slot, uint64_t per_job, unsigned slots);

/* The number of cores that a binding names, or zero if it leaves their choice to the queue. */
bool binding_count_cores(const char *binding, unsigned *n_cores, GError **error);
