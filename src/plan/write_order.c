#include "plan/write_order.h"

#include <string.h>

#include "base/thread.h"
#include "plan/passing_loops.h"

typedef struct {
    const Plan *plan;
    const OldTable *installed;
    uint64_t *changed;        /* by block, then switch: a bit for each entry */
    atomic_bool *has_changes; /* by block */
} Difference;

static void compare_table(void *data, size_t s, unsigned worker G_GNUC_UNUSED)
{
    const Difference *difference = data;
    const Routing *routing = difference->plan->routing;
    const uint8_t *old = difference->installed[s].entries, *new = routing_row(routing, s);
    size_t length = MIN(difference->installed[s].length, routing->n_lids);
    if (!length || memcmp(old, new, length) == 0)
        return;
    for (size_t first = 0; first < length; first += LFT_BLOCK_SIZE) {
        uint64_t lanes = block_difference(old + first, new + first);
        if (lanes) {
            difference->changed[first / LFT_BLOCK_SIZE * routing->n_switches + s] = lanes;
            difference->has_changes[first / LFT_BLOCK_SIZE] = true;
        }
    }
}

static uint32_t changes_downstream(const Plan *plan, const uint64_t *changed, NodeId s, Lid lid)
{
    uint32_t count = 0;
    while (s != plan->routing->exits[lid].at) {
        const Port *out = plan_next_port(plan, s, lid);
        if (!out)
            break;
        s = port_peer(plan->snap, out)->node;
        count += (uint32_t)(changed[s] >> lid % LFT_BLOCK_SIZE & 1);
    }
    return count;
}

static void add_writes(GArray *writes, const Plan *plan, const uint64_t *changed, Switch s,
                       uint16_t block)
{
    size_t first = writes->len;
    for (uint64_t lanes = changed[s]; lanes; lanes &= lanes - 1) {
        Lid lid = (Lid)(block * LFT_BLOCK_SIZE + __builtin_ctzll(lanes));
        BlockWrite write = {0, 1 + changes_downstream(plan, changed, s, lid), s, block};
        size_t i = first;
        while (i < writes->len && g_array_index(writes, BlockWrite, i).wave != write.wave)
            i++;
        if (i == writes->len)
            g_array_append_val(writes, write);
        g_array_index(writes, BlockWrite, i).lanes |= lanes & -lanes;
    }
}

static int compare_waves(const void *a, const void *b)
{
    const BlockWrite *x = a, *y = b;
    return (x->wave > y->wave) - (x->wave < y->wave);
}

GArray *write_order_plan(const Plan *plan, const OldTable *installed, unsigned n_threads)
{
    size_t n_switches = plan->routing->n_switches,
           n_blocks = plan->routing->n_lids / LFT_BLOCK_SIZE;
    g_autofree uint64_t *changed = g_new0(uint64_t, n_blocks * n_switches + 1);
    g_autofree atomic_bool *has_changes = g_new0(atomic_bool, n_blocks);
    Difference difference = {plan, installed, changed, has_changes};
    parallel_for(n_threads, n_switches, compare_table, &difference);

    GArray *writes = g_array_new(FALSE, FALSE, sizeof(BlockWrite));
    g_autofree uint64_t *dropped = passing_loops_break(plan, installed, changed, has_changes);
    for (size_t i = 0; dropped && i < n_blocks * n_switches; i++) {
        BlockWrite write = {dropped[i], WAVE_THAT_DROPS, (Switch)(i % n_switches),
                            (uint16_t)(i / n_switches)};
        if (write.lanes)
            g_array_append_val(writes, write);
    }
    for (size_t block = 0; block < n_blocks; block++)
        for (size_t s = has_changes[block] ? 0 : n_switches; s < n_switches; s++)
            if (changed[block * n_switches + s])
                add_writes(writes, plan, changed + block * n_switches, (Switch)s, (uint16_t)block);
    g_array_sort(writes, compare_waves);
    return writes;
}

void block_write_apply(const BlockWrite *write, const Plan *plan, uint8_t *block)
{
    const uint8_t *wanted = routing_row(plan->routing, write->at) + write->block * LFT_BLOCK_SIZE;
    for (size_t lane = 0; lane < LFT_BLOCK_SIZE; lane++)
        if (write->lanes >> lane & 1)
            block[lane] = write->wave == WAVE_THAT_DROPS ? LFT_DROP : wanted[lane];
}
