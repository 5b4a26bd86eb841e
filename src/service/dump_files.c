#include "service/dump_files.h"

#include <string.h>

#include "base/budget.h"
#include "report/dumps.h"
#include "sa/groups.h"

enum { LOG_ROUTING = 0x40 };
#define CPU_SHARE 0.01
#define CPU_CREDIT MILLISECONDS(500)

typedef struct {
    char *folder;
    DumpKinds kinds;
    Plan *plan;
    GArray *multicast;
    Micros cpu_time;
    GError *failure;
} Job;

struct DumpFiles {
    Manager *manager;
    DumpKinds wanted, stale;
    uint64_t multicast_version; /* the registry's, at the last sweep */
    char *folder, *last_failure;
    Timer timer;
    Budget budget;
    Job job;
    Background *running;
    atomic_bool is_cancelled;
};

/* The trees change on the loop, so the thread gets a copy. */
static GArray *copy_multicast(const MulticastTrees *trees, const Snapshot *snap)
{
    GArray *copy = g_array_new(FALSE, FALSE, sizeof(DumpedMasks));
    for (NodeId s = 0; trees && s < snap->n_switches; s++) {
        for (size_t block = 0; block < multicast_trees_extent(trees); block++) {
            for (size_t position = 0; position < mft_positions(snap->nodes[s].n_ports);
                 position++) {
                const uint8_t *masks = multicast_trees_block(trees, block, s, position);
                if (!masks)
                    continue;
                DumpedMasks dumped = {s, (uint16_t)block, (uint16_t)position, {0}};
                memcpy(dumped.masks, masks, sizeof dumped.masks);
                g_array_append_val(copy, dumped);
            }
        }
    }
    return copy;
}

/* Returns false if there is nothing to write, or the fabric does not match the plan just now. */
static bool begin_job(DumpFiles *files)
{
    const Scheduler *scheduler = &files->manager->scheduler;
    const Plan *plan = sweep_plan(scheduler->sweep);
    if (!files->stale || !plan || !scheduler->is_up || sweep_is_running(scheduler->sweep))
        return false;
    files->job = (Job){g_strdup(files->folder), files->stale, .plan = plan_ref((Plan *)plan)};
    if (files->stale & DUMP_MULTICAST)
        files->job.multicast =
            copy_multicast(groups_trees(files->manager->registry->groups), plan->snap);
    files->stale = 0;
    return true;
}

static void run_job(void *data)
{
    DumpFiles *files = data;
    Job *job = &files->job;
    thread_step_back();
    dumps_write(job->folder, job->kinds, &(DumpSource){job->plan, job->multicast},
                &files->is_cancelled, &job->failure);
    job->cpu_time = thread_cpu_time();
}

static void end_job(DumpFiles *files)
{
    Job *job = &files->job;
    const char *failure = job->failure && !files->is_cancelled ? job->failure->message : NULL;
    if (failure && g_strcmp0(failure, files->last_failure) != 0)
        log_line(files->manager->subnet.log, LEVEL_ERROR,
                 "The dump files are out of date: %s; see dump_files_dir", failure);
    g_free(files->last_failure);
    files->last_failure = g_strdup(failure);
    g_free(job->folder);
    plan_unref(job->plan);
    g_clear_pointer(&job->multicast, g_array_unref);
    g_clear_error(&job->failure);
    files->running = NULL;
}

static void write_soon(DumpFiles *files)
{
    if (files->stale && !files->running)
        timer_start(&files->timer, budget_ready(&files->budget) - clock_now(files->timer.clock));
}

static void on_written(void *data)
{
    DumpFiles *files = data;
    budget_spend(&files->budget, clock_now(files->timer.clock), files->job.cpu_time);
    end_job(files);
    write_soon(files);
}

static void start(void *data)
{
    DumpFiles *files = data;
    if (begin_job(files))
        files->running = background_start(files->timer.clock, run_job, on_written, files);
}

/* A reload is followed by a sweep, so new settings are noticed here too. */
static void on_swept(void *data, const SweepReport *report)
{
    DumpFiles *files = data;
    const SmConfig *config = files->manager->subnet.config;
    DumpKinds wanted = config->log_flags & LOG_ROUTING ? DUMP_ALL : DUMP_LINKS;
    if (report->outcome == SWEEP_SUBNET_UP || wanted != files->wanted ||
        g_strcmp0(config->dump_files_dir, files->folder) != 0)
        files->stale = DUMP_ALL;
    else if (files->multicast_version != files->manager->registry->version)
        files->stale |= DUMP_MULTICAST;
    files->multicast_version = files->manager->registry->version;
    files->stale &= files->wanted = wanted;
    g_free(files->folder);
    files->folder = g_strdup(config->dump_files_dir);
    write_soon(files);
}

DumpFiles *dump_files_new(Manager *manager)
{
    DumpFiles *files = g_new0(DumpFiles, 1);
    files->manager = manager;
    files->budget = (Budget){CPU_SHARE, CPU_CREDIT, 0};
    timer_init(&files->timer, manager->subnet.clock, start, files);
    scheduler_listen(&manager->scheduler, on_swept, files);
    return files;
}

static void wait_for_job(DumpFiles *files)
{
    if (!files->running)
        return;
    background_abandon(files->running);
    end_job(files);
}

void dump_files_free(DumpFiles *files)
{
    timer_stop(&files->timer);
    files->is_cancelled = !files->manager->subnet.config->once;
    wait_for_job(files);
    if (!files->is_cancelled)
        start(files);
    wait_for_job(files);
    g_free(files->folder);
    g_free(files->last_failure);
    g_free(files);
}
