#include "sa/fair_queue.h"

static void free_requests(void *requests)
{
    g_queue_free_full(requests, g_free);
}

void fair_queue_init(FairQueue *queue)
{
    *queue = (FairQueue){.by_host = g_hash_table_new_full(NULL, NULL, NULL, free_requests)};
}

void fair_queue_clear(FairQueue *queue)
{
    g_queue_clear(&queue->turns);
    g_hash_table_unref(queue->by_host);
}

bool fair_queue_push(FairQueue *queue, const SaRequest *request)
{
    GQueue *requests = g_hash_table_lookup(queue->by_host, GUINT_TO_POINTER(request->host));
    /* A host's first always fits, so that others' floods cannot shut it out. */
    if (requests &&
        (requests->length == MOST_WAITING_OF_A_HOST || queue->n_waiting >= MOST_WAITING))
        return false;
    if (!requests) {
        requests = g_queue_new();
        g_hash_table_insert(queue->by_host, GUINT_TO_POINTER(request->host), requests);
        g_queue_push_tail(&queue->turns, requests);
    }
    g_queue_push_tail(requests, g_memdup2(request, sizeof *request));
    queue->n_waiting++;
    return true;
}

bool fair_queue_holds(const FairQueue *queue, Lid host)
{
    return queue->n_waiting && g_hash_table_contains(queue->by_host, GUINT_TO_POINTER(host));
}

const SaRequest *fair_queue_peek(FairQueue *queue)
{
    return g_queue_peek_head(g_queue_peek_head(&queue->turns));
}

SaRequest *fair_queue_pop(FairQueue *queue)
{
    GQueue *requests = g_queue_peek_head(&queue->turns);
    SaRequest *request = g_queue_pop_head(requests);
    queue->n_waiting--;
    if (requests->length) {
        fair_queue_pass(queue);
    } else {
        g_queue_pop_head(&queue->turns);
        g_hash_table_remove(queue->by_host, GUINT_TO_POINTER(request->host));
    }
    return request;
}

void fair_queue_pass(FairQueue *queue)
{
    g_queue_push_tail_link(&queue->turns, g_queue_pop_head_link(&queue->turns));
}
