#include "plan/multicast_tree.h"

enum { MOST_BLOCKS = MOST_TREES / MFT_BLOCK_SIZE + 1 };

/* One switch's part in a block of trees. */
typedef struct {
    uint32_t n_members[MFT_BLOCK_SIZE]; /* on its own ports */
    uint8_t n_children[MFT_BLOCK_SIZE];
    uint8_t masks[][SMP_DATA_SIZE]; /* by position */
} Fork;

typedef struct {
    NodeId top[MFT_BLOCK_SIZE]; /* each tree's switch nearest the root; NO_ID if it is empty */
    bool has_changed;
    Fork *forks[]; /* by switch; NULL where no tree has been */
} TreeBlock;

struct MulticastTrees {
    Plan *plan;
    uint32_t *depth; /* by switch; 0 off the spanning tree */
    TreeBlock *blocks[MOST_BLOCKS];
    size_t extent, n_changed;
    /* How many receivers an exit has beyond the first, for aliases and shared MLIDs. */
    GHashTable *surplus;
};

typedef struct {
    MulticastTrees *trees;
    const Snapshot *snap;
    TreeBlock *block;
    unsigned lane;
} Tree;

static const Port *way_up(const Plan *plan, NodeId s)
{
    uint8_t number = plan->routing->tree_port[s];
    return number ? node_port(plan->snap, &plan->snap->nodes[s], number) : NULL;
}

static NodeId parent_of(const Plan *plan, NodeId s)
{
    return port_peer(plan->snap, way_up(plan, s))->node;
}

/* Only the first served switch's tree counts, so that any two climbs meet. */
static uint32_t *measure_depths(const Plan *plan)
{
    const Snapshot *snap = plan->snap;
    uint32_t *depth = g_new0(uint32_t, snap->n_switches + 1);
    g_autofree NodeId *queue = g_new(NodeId, snap->n_switches + 1);
    NodeId root = 0;
    while (root < snap->n_switches && !node_is_served(snap, &snap->nodes[root]))
        root++;
    if (root == snap->n_switches)
        return depth;
    while (way_up(plan, root))
        root = parent_of(plan, root);

    depth[queue[0] = root] = 1;
    for (size_t i = 0, n_queued = 1; i < n_queued; i++) {
        for_each_port (down, snap, &snap->nodes[queue[i]]) {
            const Port *up = port_peer(snap, down);
            if (port_is_trunk(snap, down) && up == way_up(plan, up->node))
                depth[queue[n_queued++] = up->node] = depth[queue[i]] + 1;
        }
    }
    return depth;
}

MulticastTrees *multicast_trees_new(const Plan *plan)
{
    MulticastTrees *trees = g_new0(MulticastTrees, 1);
    trees->plan = plan_ref((Plan *)plan);
    trees->depth = measure_depths(plan);
    trees->surplus = g_hash_table_new(NULL, NULL);
    return trees;
}

void multicast_trees_free(MulticastTrees *trees)
{
    for (size_t block = 0; block < trees->extent; block++) {
        for (size_t s = 0; s < trees->plan->snap->n_switches; s++)
            g_free(trees->blocks[block]->forks[s]);
        g_free(trees->blocks[block]);
    }
    g_hash_table_unref(trees->surplus);
    g_free(trees->depth);
    plan_unref(trees->plan);
    g_free(trees);
}

static void note_change(MulticastTrees *trees, TreeBlock *block)
{
    trees->n_changed += !block->has_changed;
    block->has_changed = true;
}

static Tree tree_of(MulticastTrees *trees, size_t number)
{
    const Snapshot *snap = trees->plan->snap;
    while (trees->extent <= number / MFT_BLOCK_SIZE) {
        TreeBlock *block = g_malloc0(sizeof *block + snap->n_switches * sizeof(Fork *));
        for (size_t lane = 0; lane < MFT_BLOCK_SIZE; lane++)
            block->top[lane] = NO_ID;
        note_change(trees, block); /* switches will forward by it now, whatever it holds */
        trees->blocks[trees->extent++] = block;
    }
    return (Tree){trees, snap, trees->blocks[number / MFT_BLOCK_SIZE], number % MFT_BLOCK_SIZE};
}

static Fork *fork_at(Tree tree, NodeId s)
{
    Fork **fork = &tree.block->forks[s];
    if (!*fork)
        *fork =
            g_malloc0(sizeof **fork + mft_positions(tree.snap->nodes[s].n_ports) * SMP_DATA_SIZE);
    return *fork;
}

static bool is_marked(Tree tree, const Port *port)
{
    const uint8_t *masks = fork_at(tree, port->node)->masks[port->number / MFT_PORTS_PER_MASK];
    return get16(masks, WORD_AT(tree.lane)) >> port->number % MFT_PORTS_PER_MASK & 1;
}

static void toggle(Tree tree, const Port *port)
{
    uint8_t *masks = fork_at(tree, port->node)->masks[port->number / MFT_PORTS_PER_MASK];
    put(masks, WORD_AT(tree.lane),
        get16(masks, WORD_AT(tree.lane)) ^ 1U << port->number % MFT_PORTS_PER_MASK);
    note_change(tree.trees, tree.block);
}

/* Adds or removes the link from s to its parent, and returns the parent. */
static NodeId set_link_up(Tree tree, NodeId s, bool is_on_tree)
{
    const Port *up = way_up(tree.trees->plan, s), *down = port_peer(tree.snap, up);
    toggle(tree, up);
    toggle(tree, down);
    uint8_t *n_children = &fork_at(tree, down->node)->n_children[tree.lane];
    *n_children = (uint8_t)(is_on_tree ? *n_children + 1 : *n_children - 1);
    return down->node;
}

/* The newcomer and the top climb, the deeper one first, until they meet or it meets the tree. */
static void graft(Tree tree, NodeId s)
{
    NodeId *top = &tree.block->top[tree.lane];
    if (*top == NO_ID)
        *top = s;
    while (s != *top) {
        if (tree.trees->depth[s] <= tree.trees->depth[*top])
            *top = set_link_up(tree, *top, true);
        else if (is_marked(tree, way_up(tree.trees->plan, s)))
            return;
        else
            s = set_link_up(tree, s, true);
    }
}

static bool only_relays(Tree tree, NodeId s, unsigned n_children)
{
    const Fork *fork = fork_at(tree, s);
    return !fork->n_members[tree.lane] && fork->n_children[tree.lane] == n_children;
}

static void prune(Tree tree, NodeId s)
{
    NodeId *top = &tree.block->top[tree.lane];
    while (s != *top && only_relays(tree, s, 0))
        s = set_link_up(tree, s, false);
    while (only_relays(tree, *top, 1)) {
        const Port *down = node_port(tree.snap, &tree.snap->nodes[*top], 1);
        while (!is_marked(tree, down))
            down++;
        *top = port_peer(tree.snap, down)->node;
        set_link_up(tree, *top, false);
    }
    if (only_relays(tree, *top, 0))
        *top = NO_ID;
}

static void count_receiver(Tree tree, size_t number, const Port *exit, bool comes)
{
    GHashTable *surplus = tree.trees->surplus;
    void *key = GSIZE_TO_POINTER((size_t)(exit - tree.snap->ports) * MOST_TREES + number);
    size_t n_more = GPOINTER_TO_SIZE(g_hash_table_lookup(surplus, key));
    if (comes ? !is_marked(tree, exit) : !n_more)
        toggle(tree, exit);
    else if (comes || n_more > 1)
        g_hash_table_insert(surplus, key, GSIZE_TO_POINTER(comes ? n_more + 1 : n_more - 1));
    else
        g_hash_table_remove(surplus, key);
}

static void change(MulticastTrees *trees, size_t number, const Port *port, bool receives,
                   bool comes)
{
    const Port *exit = port_exit(trees->plan->snap, port);
    if (!exit || !trees->depth[exit->node])
        return;
    Tree tree = tree_of(trees, number);
    if (receives)
        count_receiver(tree, number, exit, comes);
    uint32_t *n_members = &fork_at(tree, exit->node)->n_members[tree.lane];
    *n_members = comes ? *n_members + 1 : *n_members - 1;
    (comes ? graft : prune)(tree, exit->node);
}

void multicast_trees_add(MulticastTrees *trees, size_t number, const Port *port, bool receives)
{
    change(trees, number, port, receives, true);
}

void multicast_trees_remove(MulticastTrees *trees, size_t number, const Port *port, bool receives)
{
    change(trees, number, port, receives, false);
}

const uint8_t *multicast_trees_block(const MulticastTrees *trees, size_t block, NodeId s,
                                     size_t position)
{
    const Fork *fork = block < trees->extent ? trees->blocks[block]->forks[s] : NULL;
    return fork && position < mft_positions(trees->plan->snap->nodes[s].n_ports)
               ? fork->masks[position]
               : NULL;
}

size_t multicast_trees_extent(const MulticastTrees *trees)
{
    return trees->extent;
}

bool multicast_trees_have_changed(const MulticastTrees *trees)
{
    return trees->n_changed > 0;
}

bool multicast_trees_take_change(MulticastTrees *trees, size_t block)
{
    if (block >= trees->extent || !trees->blocks[block]->has_changed)
        return false;
    trees->blocks[block]->has_changed = false;
    trees->n_changed--;
    return true;
}
