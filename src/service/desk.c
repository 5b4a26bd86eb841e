#include "service/desk.h"

#include "base/error.h"

typedef struct {
    Desk *desk;
    ReplyWriter *write;
    FabricView view;
    char **words;
    Reply *reply;
    GError *error;
} Task;

static void end_task(Task *task)
{
    if (task->error)
        reply_fail(task->reply, "%s", task->error->message);
    else
        reply_send(task->reply);
    g_clear_error(&task->error);
    fabric_view_clear(&task->view);
    g_strfreev(task->words);
    g_free(task);
}

static void work(void *data)
{
    Task *task = data;
    thread_step_back();
    if (task->write(&task->view, task->words, task->reply, &task->error))
        reply_pack(task->reply);
}

static void start_next(Desk *desk);

static void on_done(void *data)
{
    Desk *desk = ((Task *)data)->desk;
    desk->worker = NULL;
    end_task(g_queue_pop_head(&desk->tasks));
    start_next(desk);
}

static void start_next(Desk *desk)
{
    if (!desk->worker && desk->tasks.head)
        desk->worker = background_start(desk->clock, work, on_done, desk->tasks.head->data);
}

/* So that the queue is never longer than the number of sessions. */
static void drop_unwanted(Desk *desk)
{
    for (GList *link = desk->tasks.head ? desk->tasks.head->next : NULL, *next; link; link = next) {
        Task *task = link->data;
        next = link->next;
        if (!task->reply->deliver) {
            g_queue_delete_link(&desk->tasks, link);
            end_task(task);
        }
    }
}

void desk_submit(Desk *desk, ReplyWriter *write, FabricView view, char **words, Reply *reply)
{
    Task *task = g_new(Task, 1);
    *task = (Task){desk, write, view, words, reply, NULL};
    g_queue_push_tail(&desk->tasks, task);
    drop_unwanted(desk);
    start_next(desk);
}

void desk_clear(Desk *desk)
{
    g_clear_pointer(&desk->worker, background_abandon);
    for (Task *task; (task = g_queue_pop_head(&desk->tasks));) {
        if (!task->error)
            error_set(&task->error, ERR_CONFLICT, "the manager is stopping");
        end_task(task);
    }
}
