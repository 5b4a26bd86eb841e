/* The subnet administrator: answers hosts' queries from the published plan, so that none ever waits
 * for a sweep. Only the event loop's thread calls it. */
#pragma once

#include "sa/query.h"
#include "sa/registry.h"
#include "transport/transport.h"

typedef struct Sa Sa;

/* Copies parts, which has no plan yet. */
Sa *sa_new(const SaContext *parts);
/* Valid, and kept up to date, as long as sa lives. */
const SaContext *sa_context(const Sa *sa);
void sa_free(Sa *sa);
void sa_configure(Sa *sa, const SaSettings *settings);

/* Takes its own reference. With NULL it falls silent, so that clients retry rather than fail. */
void sa_publish(Sa *sa, Plan *plan);
void sa_receive(Sa *sa, const Mad *mad);

typedef struct {
    uint64_t answered, refused, dropped;
} SaCounts;
SaCounts sa_counts(const Sa *sa);
