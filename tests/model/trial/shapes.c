#include "model/trial/shapes.h"

enum { RADIX = 24 };

typedef struct {
    Model *model;
    bool is_plain; /* one speed, ports in order, and nothing odd */
    ModelSpeed speed;
    unsigned n_switches, n_hosts;
} Builder;

static bool sometimes(const Builder *builder, unsigned one_in)
{
    return !builder->is_plain && model_pick(builder->model, 1, one_in) == 1;
}

/* Switches are added before any host, so their numbers are their indexes. */
static unsigned add_switches(Builder *builder, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        g_autofree char *name = g_strdup_printf("s%u", builder->n_switches++);
        model_add_node(builder->model, name, true, RADIX)->enhanced_port0 = !sometimes(builder, 2);
    }
    return builder->n_switches - count;
}

static ModelPort *free_port(const Builder *builder, ModelNode *node, const ModelPort *taken)
{
    unsigned start = builder->is_plain ? 0 : model_pick(builder->model, 0, node->n_ports - 1);
    for (unsigned i = 0; i < node->n_ports; i++) {
        ModelPort *port = &node->ports[1 + (start + i) % node->n_ports];
        if (!port->peer && port != taken)
            return port;
    }
    g_error("%s has no free port", node->name);
}

static void join(const Builder *builder, unsigned a, unsigned b)
{
    ModelPort *one = free_port(builder, model_node(builder->model, a), NULL);
    ModelPort *other = free_port(builder, model_node(builder->model, b), one);
    one->speed = other->speed =
        sometimes(builder, 12) ? model_pick(builder->model, SPEED_DDR, SPEED_XDR) : builder->speed;
    model_add_cable(one, other);
}

static void join_all(const Builder *builder, unsigned first_a, unsigned n_a, unsigned first_b,
                     unsigned n_b)
{
    for (unsigned a = first_a; a < first_a + n_a; a++)
        for (unsigned b = first_b; b < first_b + n_b; b++)
            join(builder, a, b);
}

static unsigned add_host(Builder *builder, unsigned n_ports)
{
    g_autofree char *name = g_strdup_printf("h%u", builder->n_hosts++);
    return model_add_node(builder->model, name, false, n_ports)->index;
}

static void add_hosts(Builder *builder, unsigned n_leaves, unsigned per_leaf)
{
    for (unsigned i = 0; i < n_leaves * per_leaf; i++) {
        bool has_two_ports = sometimes(builder, 6);
        unsigned host = add_host(builder, has_two_ports ? 2 : 1);
        join(builder, host, i / per_leaf);
        if (has_two_ports && i % per_leaf == 0)
            join(builder, host, (i / per_leaf + 1) % n_leaves);
    }
}

static void build_two_levels(Builder *builder, unsigned n_leaves, unsigned n_spines,
                             unsigned hosts_per_leaf)
{
    add_switches(builder, n_leaves + n_spines);
    join_all(builder, 0, n_leaves, n_leaves, n_spines);
    if (sometimes(builder, 3))
        join_all(builder, 0, n_leaves, n_leaves, n_spines);
    add_hosts(builder, n_leaves, hosts_per_leaf);
}

static void build_three_levels(Builder *builder, unsigned n_pods, unsigned hosts_per_leaf)
{
    unsigned leaves = add_switches(builder, 2 * n_pods);
    unsigned middles = add_switches(builder, 2 * n_pods);
    unsigned cores = add_switches(builder, 4);
    for (unsigned pod = 0; pod < n_pods; pod++) {
        join_all(builder, leaves + 2 * pod, 2, middles + 2 * pod, 2);
        for (unsigned plane = 0; plane < 2; plane++)
            join_all(builder, middles + 2 * pod + plane, 1, cores + 2 * plane, 2);
    }
    add_hosts(builder, 2 * n_pods, hosts_per_leaf);
}

static void build_ring(Builder *builder, unsigned size, unsigned n_chords, unsigned hosts_each)
{
    add_switches(builder, size);
    for (unsigned i = 0; i < size; i++)
        join(builder, i, (i + 1) % size);
    for (unsigned i = 0; i < n_chords; i++)
        join(builder, i, model_pick(builder->model, 0, size - 1));
    add_hosts(builder, size, hosts_each);
}

ModelPort *shape_build(Model *model)
{
    Builder builder = {.model = model, .speed = model_pick(model, SPEED_QDR, SPEED_NDR)};
    unsigned kind = model_pick(model, 0, 19), size = model_pick(model, 2, 7);
    unsigned width = model_pick(model, 1, 3);
    /* Some have enough LIDs for a second block of each table. */
    unsigned hosts_each = sometimes(&builder, 4) ? 12 : model_pick(model, 1, 3);
    if (kind < 8) {
        build_two_levels(&builder, size, width, hosts_each);
    } else if (kind < 13) {
        build_three_levels(&builder, width + 1, hosts_each);
    } else if (kind < 18) {
        build_ring(&builder, size + 1, width - 1, hosts_each);
    } else if (kind == 18) {
        build_two_levels(&builder, 1, 0, size);
    } else {
        unsigned first = add_host(&builder, 1);
        join(&builder, first, add_host(&builder, 2));
    }
    if (builder.n_switches && sometimes(&builder, 4))
        join(&builder, 0, 0);
    model_start(model);

    unsigned first = sometimes(&builder, 4) ? 0 : builder.n_switches;
    unsigned last = first == 0 && builder.n_switches ? builder.n_switches : model->nodes->len;
    return model_default_port(model_node(model, model_pick(model, first, last - 1)));
}

void shape_build_tree(Model *model, unsigned n_leaves, unsigned n_spines, unsigned hosts_per_leaf)
{
    Builder builder = {.model = model, .is_plain = true, .speed = SPEED_EDR};
    build_two_levels(&builder, n_leaves, n_spines, hosts_per_leaf);
    model_start(model);
}
