/* Stacks merged from the root down. */
#pragma once

#include "stacks/report.h"

typedef struct CallNode CallNode;
struct CallNode {
    char *label;
    uint64_t count;      /* of the samples that pass through it */
    GPtrArray *threads;  /* whose they are, in the order added */
    GPtrArray *children; /* in the order added */
    GHashTable *child_by_label;
};

CallNode *call_node_new(const char *label);
void call_node_free(CallNode *node);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallNode, call_node_free)

/* Counts samples of thread in the child with this label, which it adds if need be and returns. */
CallNode *call_node_enter(CallNode *node, const char *label, const ThreadReport *thread,
                          unsigned count);

/* Every sample of these threads, labelled by function. */
CallNode *call_tree_of_samples(const GPtrArray *threads);
