#include "proc/cores.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

enum { MOST_CORES = 65536 };
/* Sharing a CPU is worse than any amount of sharing cores. */
#define SHARED_CPU_COST (UINT64_C(1) << 32)
#define IMPOSSIBLE UINT64_MAX

char *cpu_set_format(const CpuSet *cpus)
{
    size_t size = (size_t)hwloc_bitmap_list_snprintf(NULL, 0, cpus) + 1;
    char *text = g_malloc(size);
    hwloc_bitmap_list_snprintf(text, size, cpus);
    return text;
}

/* Where the kernel names no cores, each CPU is one. */
static int core_depth(const Machine *machine)
{
    return hwloc_get_type_or_below_depth(machine->topology, HWLOC_OBJ_CORE);
}

static hwloc_obj_t core_at(const Machine *machine, unsigned index)
{
    return hwloc_get_obj_by_depth(machine->topology, core_depth(machine), index);
}

static bool is_allowed(const Machine *machine, hwloc_obj_t core)
{
    return core && hwloc_bitmap_intersects(core->cpuset, machine->allowed);
}

/* The most jobs on any one of its threads. */
static unsigned core_load(const Machine *machine, hwloc_obj_t core)
{
    unsigned most = 0;
    for (int cpu = -1; (cpu = hwloc_bitmap_next(core->cpuset, cpu)) >= 0;)
        if (hwloc_bitmap_isset(machine->allowed, (unsigned)cpu))
            most = MAX(most, machine->load[cpu]);
    return most;
}

/* What can be granted: one CPU, or one whole core. */
typedef struct {
    CpuSet *cpus;
    uint64_t cost;
    unsigned node_room; /* offers in its NUMA node that are as cheap as any */
} Offer;

static void offer_clear(void *offer)
{
    hwloc_bitmap_free(((Offer *)offer)->cpus);
}

static void offer_threads(GArray *offers, const Machine *machine, const CpuSet *threads)
{
    uint64_t on_core = 0;
    for (int cpu = -1; (cpu = hwloc_bitmap_next(threads, cpu)) >= 0;)
        on_core += machine->load[cpu];
    for (int cpu = -1; (cpu = hwloc_bitmap_next(threads, cpu)) >= 0;) {
        /* A later thread is taken after an earlier one, so shares the core with it. */
        Offer offer = {hwloc_bitmap_alloc(), machine->load[cpu] * SHARED_CPU_COST + on_core++, 0};
        hwloc_bitmap_only(offer.cpus, (unsigned)cpu);
        g_array_append_val(offers, offer);
    }
}

static int cheapest_first(const void *a, const void *b)
{
    const Offer *x = a, *y = b;
    if (x->cost != y->cost)
        return x->cost < y->cost ? -1 : 1;
    return (int)y->node_room - (int)x->node_room;
}

static hwloc_obj_t next_node(const Machine *machine, hwloc_obj_t node)
{
    return hwloc_get_next_obj_by_type(machine->topology, HWLOC_OBJ_NUMANODE, node);
}

static void note_room(GArray *offers, const CpuSet *node)
{
    Offer *all = (Offer *)offers->data;
    unsigned room = 0;
    for (unsigned i = 0; i < offers->len; i++)
        room += all[i].cost == all[0].cost && hwloc_bitmap_isincluded(all[i].cpus, node);
    for (unsigned i = 0; i < offers->len; i++)
        if (hwloc_bitmap_isincluded(all[i].cpus, node))
            all[i].node_room = room;
}

/* Cheapest first; among equals the emptiest node first, so that a wide job spans few. */
static GArray *list_offers(const Machine *machine, bool whole_cores)
{
    GArray *offers = g_array_new(FALSE, FALSE, sizeof(Offer));
    g_array_set_clear_func(offers, offer_clear);
    for (hwloc_obj_t core = core_at(machine, 0); core; core = core->next_cousin) {
        g_autoptr(CpuSet) threads = hwloc_bitmap_alloc();
        hwloc_bitmap_and(threads, core->cpuset, machine->allowed);
        if (!whole_cores) {
            offer_threads(offers, machine, threads);
        } else if (is_allowed(machine, core)) {
            Offer offer = {g_steal_pointer(&threads), core_load(machine, core), 0};
            g_array_append_val(offers, offer);
        }
    }
    g_array_sort(offers, cheapest_first);
    for (hwloc_obj_t node = NULL; (node = next_node(machine, node));)
        note_room(offers, node->cpuset);
    g_array_sort(offers, cheapest_first);
    return offers;
}

typedef struct {
    uint64_t cost;
    unsigned room;
} Deal;

/* Sets cpus to the first count offers that lie within a set. */
static Deal take_offers(const GArray *offers, unsigned count, const CpuSet *within, CpuSet *cpus)
{
    Deal deal = {0};
    hwloc_bitmap_zero(cpus);
    for (unsigned i = 0; i < offers->len && count; i++) {
        const Offer *offer = &g_array_index(offers, Offer, i);
        if (hwloc_bitmap_isincluded(offer->cpus, within)) {
            hwloc_bitmap_or(cpus, cpus, offer->cpus);
            deal = (Deal){deal.cost + offer->cost, offer->node_room};
            count--;
        }
    }
    return count ? (Deal){.cost = IMPOSSIBLE} : deal;
}

/* Prefers the fullest node that does as well as the whole machine, which keeps the emptier nodes
 * for wider jobs. NULL if there are too few. */
static CpuSet *choose(const Machine *machine, unsigned count, bool whole_cores)
{
    g_autoptr(GArray) offers = list_offers(machine, whole_cores);
    g_autoptr(CpuSet) chosen = hwloc_bitmap_alloc();
    g_autoptr(CpuSet) local = hwloc_bitmap_alloc();
    Deal best = {take_offers(offers, count, machine->allowed, chosen).cost, UINT_MAX};
    if (best.cost == IMPOSSIBLE)
        return NULL;
    for (hwloc_obj_t node = NULL; (node = next_node(machine, node));) {
        Deal deal = take_offers(offers, count, node->cpuset, local);
        if (deal.cost == best.cost && deal.room < best.room) {
            best = deal;
            hwloc_bitmap_copy(chosen, local);
        }
    }
    return g_steal_pointer(&chosen);
}

CpuSet *cores_choose(const Machine *machine, unsigned slots)
{
    return choose(machine, slots, false);
}

static bool parse_count(const char *text, unsigned least, unsigned *count, GError **error)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(text, 10, least, MOST_CORES, &number, NULL))
        return error_set(error, ERR_INVALID, "\"%s\" is not a number from %u to %d", text, least,
                         MOST_CORES);
    *count = (unsigned)number;
    return true;
}

static hwloc_obj_t find_core(const Machine *machine, const char *place, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(place, ",", 0);
    unsigned socket = 0, index = 0;
    if (g_strv_length(parts) != 2 || !parse_count(parts[0], 0, &socket, NULL) ||
        !parse_count(parts[1], 0, &index, NULL)) {
        error_set(error, ERR_INVALID, "\"%s\" is not SOCKET,CORE", place);
        return NULL;
    }
    hwloc_topology_t topology = machine->topology;
    hwloc_obj_t package = hwloc_get_obj_by_depth(
        topology, hwloc_get_type_or_above_depth(topology, HWLOC_OBJ_PACKAGE), socket);
    hwloc_obj_t core = package ? hwloc_get_obj_inside_cpuset_by_depth(topology, package->cpuset,
                                                                      core_depth(machine), index)
                               : NULL;
    if (!core)
        error_set(error, ERR_INVALID, "this machine has no core %u on socket %u", index, socket);
    return core;
}

static bool add_core(const Machine *machine, hwloc_obj_t core, CpuSet *cpus, GError **error)
{
    if (!core)
        return error_set(error, ERR_INVALID, "it runs past this machine's last core");
    if (!is_allowed(machine, core))
        return error_set(error, ERR_INVALID, "CPU %d is outside the caller's affinity",
                         hwloc_bitmap_first(core->cpuset));
    hwloc_bitmap_or(cpus, cpus, core->cpuset);
    hwloc_bitmap_and(cpus, cpus, machine->allowed);
    return true;
}

static CpuSet *stride_from(const Machine *machine, hwloc_obj_t first, unsigned count, unsigned step,
                           GError **error)
{
    g_autoptr(CpuSet) cpus = hwloc_bitmap_alloc();
    for (unsigned i = 0; i < count; i++)
        if (!add_core(machine, core_at(machine, first->logical_index + i * step), cpus, error))
            return NULL;
    return g_steal_pointer(&cpus);
}

/* The load of the busiest core that cpus touches, and of the idlest that is left to others. */
typedef struct {
    unsigned taken, left;
} Crowding;

static Crowding crowding(const Machine *machine, const CpuSet *cpus)
{
    Crowding found = {0, UINT_MAX};
    for (hwloc_obj_t core = core_at(machine, 0); core; core = core->next_cousin)
        if (hwloc_bitmap_intersects(core->cpuset, cpus))
            found.taken = MAX(found.taken, core_load(machine, core));
        else if (is_allowed(machine, core))
            found.left = MIN(found.left, core_load(machine, core));
    return found;
}

static CpuSet *stride_anywhere(const Machine *machine, unsigned count, unsigned step)
{
    CpuSet *best = NULL;
    for (hwloc_obj_t first = core_at(machine, 0); first; first = first->next_cousin) {
        g_autoptr(CpuSet) cpus = stride_from(machine, first, count, step, NULL);
        if (cpus && (!best || crowding(machine, cpus).taken < crowding(machine, best).taken)) {
            hwloc_bitmap_free(best);
            best = g_steal_pointer(&cpus);
        }
    }
    return best;
}

static CpuSet *bind_stride(const Machine *machine, unsigned count, unsigned step, const char *start,
                           GError **error)
{
    if (start) {
        hwloc_obj_t first = find_core(machine, start, error);
        return first ? stride_from(machine, first, count, step, error) : NULL;
    }
    CpuSet *cpus = step == 1 ? choose(machine, count, true) : stride_anywhere(machine, count, step);
    if (!cpus)
        error_set(error, ERR_INVALID, "the caller's affinity holds too few cores");
    return cpus;
}

static CpuSet *bind_explicit(const Machine *machine, char **places, GError **error)
{
    g_autoptr(CpuSet) cpus = hwloc_bitmap_alloc();
    for (; *places; places++) {
        hwloc_obj_t core = find_core(machine, *places, error);
        if (!core || !add_core(machine, core, cpus, error))
            return NULL;
    }
    return g_steal_pointer(&cpus);
}

static CpuSet *bind_words(const Machine *machine, char **words, unsigned slots, GError **error)
{
    unsigned n_words = g_strv_length(words), count = slots, step = 1;
    bool linear = n_words >= 1 && n_words <= 3 && strcmp(words[0], "linear") == 0;
    bool striding = n_words >= 3 && n_words <= 4 && strcmp(words[0], "striding") == 0;
    if (n_words >= 2 && strcmp(words[0], "explicit") == 0)
        return bind_explicit(machine, words + 1, error);
    if (!linear && !striding) {
        error_set(error, ERR_INVALID,
                  "it is not linear[:N[:S,C]], striding:N:STEP[:S,C] or explicit:S,C[:S,C...]");
        return NULL;
    }
    if (words[1] && strcmp(words[1], "slots") != 0 && !parse_count(words[1], 1, &count, error))
        return NULL;
    if (striding && !parse_count(words[2], 1, &step, error))
        return NULL;
    return bind_stride(machine, count, step, words[MIN(n_words, linear ? 2U : 3U)], error);
}

CpuSet *cores_bind(const Machine *machine, const char *binding, unsigned slots, GError **error)
{
    g_auto(GStrv) words = g_strsplit(binding, ":", 0);
    g_autoptr(CpuSet) cpus = bind_words(machine, words, slots, error);
    if (cpus) {
        Crowding load = crowding(machine, cpus);
        if (load.taken <= load.left)
            return g_steal_pointer(&cpus);
        error_set(error, ERR_CONFLICT, "another job holds one of its cores, while others are free");
    }
    g_prefix_error(error, "binding %s cannot be met: ", binding);
    return NULL;
}
