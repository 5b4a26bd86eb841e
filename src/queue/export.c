#include "queue/export.h"

#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "http/metrics.h"

typedef struct {
    int64_t job, serial;
    unsigned task;
    char *berth, *name;
    const char *owner; /* interned */
    Room room;
    int64_t started; /* microseconds since 1970; this and the rest come from the berth */
    Micros cpu_time;
    uint64_t memory, peak_memory, io_bytes;
} Running;

typedef struct {
    Room capacity, used;
    unsigned n_jobs;
    bool store_is_stuck;
    GArray *running;
} QueueView;

typedef struct {
    const char *key, *help;
    bool is_counter;
} Measure;

static const Measure queue_measures[] = {
    {"jobs", "Jobs in the queue, waiting or running.", false},
    {"running_tasks", "Tasks that run.", false},
    {"slots", "Slots that the queue may grant.", false},
    {"slots_used", "Slots that it has granted.", false},
    {"memory_bytes", "Memory that the queue may grant.", false},
    {"memory_granted_bytes", "Memory that it has granted.", false},
};

static const Measure job_measures[] = {
    {"slots", "Slots granted to the task.", false},
    {"memory_granted_bytes", "Memory granted to the task; 0 if it asked for none.", false},
    {"start_time_seconds", "When the task started, since 1970.", false},
    {"cpu_seconds", "CPU time that the task has used.", true},
    {"memory_bytes", "The task's memory: PSS and swap, without the pages of files.", false},
    {"peak_memory_bytes", "The most memory that the task has had.", false},
    {"io_bytes", "What the task has read and written.", true},
};

static double measure_queue(const QueueView *view, size_t measure)
{
    const double values[G_N_ELEMENTS(queue_measures)] = {view->n_jobs,
                                                         view->running->len,
                                                         view->capacity.slots,
                                                         view->used.slots,
                                                         (double)view->capacity.memory,
                                                         (double)view->used.memory};
    return values[measure];
}

static double measure_job(const Running *run, size_t measure)
{
    const double values[G_N_ELEMENTS(job_measures)] = {
        run->room.slots,
        (double)run->room.memory,
        (double)(int64_t)duration_seconds(run->started),
        duration_seconds(run->cpu_time),
        (double)run->memory,
        (double)run->peak_memory,
        (double)run->io_bytes};
    return values[measure];
}

/* The records are files, so the server's thread reads them and the loop does not. */
static void read_record(Running *run)
{
    RunRecord record;
    berth_read(run->berth, run->serial, &record);
    run->started = record.started ?: g_get_real_time();
    run->cpu_time = record.cpu_time;
    run->memory = record.memory;
    run->peak_memory = record.peak_memory;
    run->io_bytes = record.io_bytes;
}

static char *metric_name(const char *family, const Measure *measure)
{
    return g_strconcat("tacet_", family, "_", measure->key, measure->is_counter ? "_total" : "",
                       NULL);
}

static void write_queue_metrics(GString *text, const QueueView *view)
{
    for (size_t i = 0; i < G_N_ELEMENTS(queue_measures); i++) {
        g_autofree char *name = metric_name("queue", &queue_measures[i]);
        metric_declare(text, name, queue_measures[i].help);
        metric_real(text, name, NULL, measure_queue(view, i));
    }
}

/* Prometheus keeps the label "job" for itself. */
static void write_job_metric(GString *text, const char *name, Running *run, size_t measure)
{
    g_autoptr(GString) labels = g_string_new(NULL);
    g_autofree char *job_name = text_printable(run->name, -1);
    g_autofree char *owner = text_printable(run->owner, -1);
    if (measure == 0)
        read_record(run);
    label_number(labels, "job_id", (uint64_t)run->job);
    label_number(labels, "task", run->task);
    label_text(labels, "name", job_name);
    label_text(labels, "owner", owner);
    metric_real(text, name, labels, measure_job(run, measure));
}

/* Each measure has a step for its declaration, and one for each task. */
static bool write_metrics(HttpCall *call)
{
    const QueueView *view = call->view;
    size_t n_steps = view->running->len + 1;
    size_t measure = call->step / n_steps, index = call->step % n_steps;
    g_autofree char *name = metric_name("job", &job_measures[measure]);
    if (call->step == 0)
        write_queue_metrics(call->body, view);
    if (index == 0)
        metric_declare(call->body, name, job_measures[measure].help);
    else
        write_job_metric(call->body, name, &g_array_index(view->running, Running, index - 1),
                         measure);
    return call->step + 1 < n_steps * G_N_ELEMENTS(job_measures);
}

static json_t *json_number(double value)
{
    return value == (double)(json_int_t)value ? json_integer((json_int_t)value) : json_real(value);
}

static json_t *describe_run(Running *run)
{
    g_autofree char *name = text_printable(run->name, -1);
    g_autofree char *owner = text_printable(run->owner, -1);
    json_t *object = json_pack("{s:I, s:i, s:s, s:s}", "id", (json_int_t)run->job, "task",
                               run->task, "name", name, "owner", owner);
    read_record(run);
    for (size_t i = 0; i < G_N_ELEMENTS(job_measures); i++)
        json_object_set_new(object, job_measures[i].key, json_number(measure_job(run, i)));
    return object;
}

static bool write_jobs(HttpCall *call)
{
    const QueueView *view = call->view;
    if (call->step == 0) {
        json_t *head = json_object();
        for (size_t i = 0; i < G_N_ELEMENTS(queue_measures); i++)
            json_object_set_new(head, queue_measures[i].key, json_number(measure_queue(view, i)));
        http_open_list(call, head, "running");
    }
    if (call->step == view->running->len)
        return http_close_list(call);
    http_begin_item(call);
    http_write_json(call, describe_run(&g_array_index(view->running, Running, call->step)));
    return true;
}

static bool write_verdict(HttpCall *call)
{
    const QueueView *view = call->view;
    return http_write_verdict(call,
                              view->store_is_stuck ? "the job store cannot be written" : NULL);
}

static bool write_index(HttpCall *call)
{
    g_string_append(call->body, "tacet-execd " TACET_VERSION "\n/metrics\n/api/jobs\n/healthz\n");
    return false;
}

static void running_clear(void *data)
{
    Running *run = data;
    g_free(run->berth);
    g_free(run->name);
}

static void *take_view(void *data, const HttpRoute *route G_GNUC_UNUSED)
{
    Queue *queue = data;
    QueueView *view = g_new(QueueView, 1);
    *view = (QueueView){
        queue->settings->capacity, queue_used(queue), (unsigned)g_tree_nnodes(queue->roster->by_id),
        timer_is_running(&queue->retry), g_array_new(FALSE, FALSE, sizeof(Running))};
    g_array_set_clear_func(view->running, running_clear);
    g_autoptr(GPtrArray) runs = queue_runs_of(queue, NULL);
    for (unsigned i = 0; i < runs->len; i++) {
        const Run *run = runs->pdata[i];
        const Entry *entry = roster_find(queue->roster, run->stored.job);
        Running copy = {entry->id,
                        run->stored.serial,
                        run->stored.task,
                        g_strdup(run->berth),
                        g_strdup(entry->name),
                        entry->owner,
                        .room = run->stored.holding.room};
        g_array_append_val(view->running, copy);
    }
    return view;
}

static void free_view(void *data)
{
    g_autofree QueueView *view = data;
    g_array_unref(view->running);
}

HttpServer *queue_export(Queue *queue, const char *address, GError **error)
{
    static const HttpRoute routes[] = {
        {"/", TYPE_TEXT, write_index},
        {"/healthz", TYPE_TEXT, write_verdict},
        {"/metrics", TYPE_METRICS, write_metrics},
        {"/api/jobs", TYPE_JSON, write_jobs},
        {0},
    };
    return http_server_new(address, &(HttpSite){routes, take_view, free_view, queue}, queue->log,
                           error);
}
