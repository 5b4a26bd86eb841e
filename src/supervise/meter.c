#include "supervise/meter.h"

#include <unistd.h>

#include "base/budget.h"
#include "base/quantity.h"

#define SHORTEST_INTERVAL MILLISECONDS(10)
#define USUAL_INTERVAL SECONDS(1)
#define STEADY_INTERVAL SECONDS(3)
/* Memory that moves by less than one part in this many counts as steady, and as known. */
enum { TOLERANCE = 64 };
/* How fast one CPU can fill memory, in bytes a microsecond. */
enum { FASTEST_GROWTH = 2000 };

struct Meter {
    const JobSpec *spec;
    unsigned n_cpus;
    const Cgroup *cgroup;
    Census *census;
    const CensusTotals *totals;
    Usage *usage;
    bool cgroup_has_memory;

    /* Routine work stays under 0.1% of a CPU in all. The last is spent only near a limit. */
    Budget censuses, page_walks, thread_counts, urgent;

    Sample previous;
    Micros last_census, last_change, last_page_walk;
    uint64_t previous_doubt;
    unsigned previous_busy_threads;

    Micros reaped_cpu_time;
    uint64_t reaped_faults, reaped_most_rss;
    uint64_t most_overhead;
};

Meter *meter_new(const JobSpec *spec, unsigned n_cpus, const Cgroup *cgroup, Census *census,
                 Usage *usage)
{
    Meter *meter = g_new(Meter, 1);
    *meter = (Meter){
        .spec = spec,
        .n_cpus = n_cpus,
        .cgroup = cgroup,
        .census = census,
        .totals = census_totals(census),
        .usage = usage,
        .cgroup_has_memory = spec->method == METHOD_AUTO && cgroup_version(cgroup, CGROUP_MEMORY),
        .censuses = {.share = 0.0004, .credit = MILLISECONDS(20)},
        .page_walks = {.share = 0.0003, .credit = MILLISECONDS(20)},
        .thread_counts = {.share = 0.00005, .credit = MILLISECONDS(3)},
        .urgent = {.share = 0.005, .credit = MILLISECONDS(50)},
    };
    /* The cgroup gives all that limits need, so the census is then only for the report's extras. */
    if (meter->cgroup_has_memory)
        meter->censuses.share /= 4;
    usage->peak_was_sampled = true;
    return meter;
}

void meter_free(Meter *meter)
{
    g_free(meter);
}

const char *meter_source(const Meter *meter)
{
    if (meter->spec->method != METHOD_AUTO)
        return memory_method_names[meter->spec->method];
    return meter->cgroup_has_memory ? "cgroup" : "proc";
}

static bool is_near(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b) <= MAX(a / TOLERANCE, MIB(1));
}

/* The soonest that the job could reach a limit, going flat out from the last figures. */
static Micros time_to_limit(const Meter *meter)
{
    const JobLimits *limits = &meter->spec->limits;
    Micros memory = (Micros)(less(limits->memory, meter->usage->memory) / FASTEST_GROWTH);
    Micros soonest = limits->memory ? memory : G_MAXINT64 / 2;
    if (limits->cpu_time)
        soonest = MIN(soonest, limits->cpu_time - meter->usage->cpu_time);
    return soonest / meter->n_cpus;
}

/* When the next census may be taken, if the job could have reached a limit by then. */
static Micros urgent_census_ready(const Meter *meter)
{
    return MAX(budget_ready(&meter->urgent), meter->last_census + time_to_limit(meter));
}

static Micros census_ready(const Meter *meter)
{
    Micros routine = budget_ready(&meter->censuses);
    if (meter->spec->interval)
        return 0;
    if (!meter->cgroup_has_memory || !cgroup_version(meter->cgroup, CGROUP_CPU_TIME))
        return MIN(routine, urgent_census_ready(meter));
    return MAX(routine, meter->last_census + MIN(meter->last_census / 3, 2 * STEADY_INTERVAL));
}

static bool take_census(Meter *meter, Micros now)
{
    Usage *usage = meter->usage;
    if (now < census_ready(meter))
        return false;
    Micros before = own_cpu_time();
    census_update(meter->census);
    Micros cost = own_cpu_time() - before;
    /* Meeting more processes than ever before happens once. Were it charged, a wide job would go
     * unwatched for minutes just as it starts work. */
    if (meter->totals->n_processes > usage->peak_processes)
        cost = cost * usage->peak_processes / meter->totals->n_processes;
    budget_spend(budget_allows(&meter->censuses, now) ? &meter->censuses : &meter->urgent, now,
                 cost);
    meter->last_census = now;

    usage->rss = meter->totals->rss;
    usage->virtual_size = meter->totals->virtual_size;
    usage->n_processes = meter->totals->n_processes;
    usage->peak_rss = MAX(usage->peak_rss, usage->rss);
    usage->peak_virtual_size = MAX(usage->peak_virtual_size, usage->virtual_size);
    usage->peak_processes = MAX(usage->peak_processes, usage->n_processes);
    return true;
}

/* The budget that pays for a walk of the job's pages now; NULL if none is worth its cost. */
static Budget *page_walk_payer(Meter *meter, Micros now)
{
    uint64_t least = meter->totals->pss, most = least + meter->totals->doubt;
    uint64_t limit = meter->spec->limits.memory;
    if (meter->spec->method == METHOD_PSS || (limit && least > limit))
        return &meter->page_walks;
    /* A walk while the job is still changing is soon out of date, so is put off for a while. */
    bool settled = is_near(least, meter->previous.memory) &&
                   is_near(meter->totals->doubt, meter->previous_doubt);
    if (!is_near(least, most) && budget_allows(&meter->page_walks, now) &&
        (settled || now - meter->last_page_walk >= USUAL_INTERVAL))
        return &meter->page_walks;
    return limit && most > limit && budget_allows(&meter->urgent, now) ? &meter->urgent : NULL;
}

static uint64_t census_memory(Meter *meter, Micros now)
{
    if (meter->spec->method == METHOD_RSS)
        return meter->totals->rss + meter->totals->swap;
    Budget *payer = page_walk_payer(meter, now);
    if (payer) {
        Micros before = own_cpu_time();
        uint64_t expected = meter->totals->pss;
        census_measure(meter->census);
        /* A job whose last walk found nothing new can wait longer for the next. */
        int weight = payer == &meter->page_walks && is_near(expected, meter->totals->pss) ? 3 : 1;
        budget_spend(payer, now, weight * (own_cpu_time() - before));
        meter->last_page_walk = now;
        meter->usage->n_page_walks++;
    }
    meter->previous_doubt = meter->totals->doubt;
    return meter->totals->pss;
}

static uint64_t cgroup_held_memory(Meter *meter)
{
    CgroupMemory memory = cgroup_memory(meter->cgroup);
    meter->most_overhead = MAX(meter->most_overhead, memory.overhead);
    return memory.held;
}

/* Threads that are runnable at two looks in a row, and far outnumber the CPUs. */
static void count_busy_threads(Meter *meter, Micros now)
{
    unsigned too_many = MAX(2 * meter->n_cpus, meter->n_cpus + 2) + 1, busy = 0;
    if (!budget_allows(&meter->thread_counts, now) || now < MILLISECONDS(50))
        return;
    if (meter->totals->n_active_threads >= too_many) {
        Micros before = own_cpu_time();
        busy = census_count_busy_threads(meter->census);
        budget_spend(&meter->thread_counts, now, own_cpu_time() - before);
    }
    unsigned lasting = MIN(busy, meter->previous_busy_threads);
    if (lasting >= too_many)
        meter->usage->busy_threads = MAX(meter->usage->busy_threads, lasting);
    meter->previous_busy_threads = busy;
}

static void read_cpu_time(Meter *meter)
{
    Micros used = cgroup_version(meter->cgroup, CGROUP_CPU_TIME)
                      ? cgroup_cpu_time(meter->cgroup)
                      : meter->reaped_cpu_time + meter->totals->cpu_time;
    meter->usage->cpu_time = MAX(meter->usage->cpu_time, used);
}

/* Often while the job is young or is heading for a limit, and seldom while it is steady. */
static Micros wanted_interval(const Meter *meter, Sample sample)
{
    const JobLimits *limits = &meter->spec->limits;
    Micros interval = MIN(sample.time / 2, USUAL_INTERVAL);
    Micros restful = MIN((sample.time - meter->last_change) / 2, STEADY_INTERVAL);
    interval = MAX(interval, MIN(restful, time_to_limit(meter)));

    Micros soon = interval;
    if (limits->cpu_time > sample.cpu_time)
        soon = MIN(soon, (limits->cpu_time - sample.cpu_time) / meter->n_cpus);
    if (limits->memory > sample.memory && sample.memory > meter->previous.memory) {
        double pace = (double)(sample.time - meter->previous.time) /
                      (double)(sample.memory - meter->previous.memory);
        soon = (Micros)MIN((double)soon, pace * (double)(limits->memory - sample.memory));
    }
    return MAX(soon, MIN(interval, MAX(SHORTEST_INTERVAL, sample.time / 100)));
}

static Micros next_sample(Meter *meter, Sample sample)
{
    if (meter->spec->interval)
        return sample.time + meter->spec->interval;
    Micros wanted = sample.time + MAX(wanted_interval(meter, sample), SHORTEST_INTERVAL);
    return meter->cgroup_has_memory ? wanted : MAX(wanted, census_ready(meter));
}

Micros meter_sample(Meter *meter, Micros now)
{
    Usage *usage = meter->usage;
    bool counted = take_census(meter, now);
    if (counted)
        count_busy_threads(meter, now);
    if (meter->cgroup_has_memory)
        usage->memory = cgroup_held_memory(meter);
    else if (counted)
        usage->memory = census_memory(meter, now);
    read_cpu_time(meter);
    if (meter->spec->limits.memory)
        usage->oom_kills = cgroup_oom_kills(meter->cgroup);
    usage->wall_time = now;
    usage->peak_memory = MAX(usage->peak_memory, usage->memory);
    usage->n_samples++;

    Sample sample = {now, usage->cpu_time, usage->memory};
    timeline_add(&usage->timeline, sample);
    if (!is_near(sample.memory, meter->previous.memory))
        meter->last_change = now;
    Micros next = next_sample(meter, sample);
    meter->previous = sample;
    return next;
}

void meter_reaped(Meter *meter, const struct rusage *usage)
{
    meter->reaped_cpu_time += rusage_cpu_time(usage);
    meter->reaped_faults += (uint64_t)(usage->ru_minflt + usage->ru_majflt);
    meter->reaped_most_rss = MAX(meter->reaped_most_rss, KIB(usage->ru_maxrss));
}

/* The most that any one process held. The kernel's mark takes in mapped files, so those that were
 * seen come off it; and since each other page took a fault of its own, the faults bound it too. */
static uint64_t process_high_water(const Meter *meter)
{
    uint64_t mark = less(meter->reaped_most_rss, meter->totals->most_file_rss);
    uint64_t faulted = meter->reaped_faults * (uint64_t)getpagesize();
    /* Asking about huge pages is dear, and matters only if a whole one could explain the gap. */
    if (mark >= faulted + MIB(2))
        faulted += census_read_huge_page_bytes(meter->census);
    return MIN(mark, faulted);
}

static uint64_t high_water(Meter *meter)
{
    if (meter->spec->method == METHOD_RSS)
        return meter->reaped_most_rss;
    uint64_t alone = process_high_water(meter);
    uint64_t group = meter->cgroup_has_memory ? cgroup_memory_peak(meter->cgroup) : 0;
    if (!group)
        return alone;
    /* The group's mark covers processes that peak together, but also file cache, some of which may
     * have come and gone unseen. There cannot have been more of that than the job's I/O. */
    cgroup_held_memory(meter);
    IoBytes io = meter->usage->io;
    uint64_t passing = MAX(io.read + io.written, io.storage_read + io.storage_written);
    return MAX(MIN(alone, group), less(group, MAX(meter->most_overhead, passing)));
}

void meter_finish(Meter *meter, Micros now)
{
    Usage *usage = meter->usage;
    census_update(meter->census);
    read_cpu_time(meter);
    usage->oom_kills = cgroup_oom_kills(meter->cgroup);
    usage->io = census_read_io(meter->census);
    usage->wall_time = now;
    usage->peak_rss = MAX(usage->peak_rss, meter->reaped_most_rss);
    timeline_add(&usage->timeline, (Sample){now, usage->cpu_time, usage->memory});

    uint64_t mark = high_water(meter);
    if (mark > usage->peak_memory) {
        usage->peak_was_sampled = usage->n_samples && is_near(mark, usage->peak_memory);
        usage->peak_memory = mark;
    }
}
