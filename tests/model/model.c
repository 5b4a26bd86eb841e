#include "model/device.h"

enum { BREACH_TEXTS_KEPT = 20 };

#define AS_ROW(identifier, name, racy) {name, racy},
static const struct {
    const char *name;
    bool racy;
} rules[] = {MODEL_RULES(AS_ROW)};

static void node_free(void *data)
{
    ModelNode *node = data;
    for (ModelPort *port = node->ports; port <= node->ports + node->n_ports; port++) {
        g_clear_pointer(&port->host, host_free);
        g_assert(!port->files);
        timer_stop(&port->training);
        timer_stop(&port->lease);
        trap_forget_all(port);
        g_free(port->pkeys);
    }
    g_byte_array_unref(node->lft);
    g_hash_table_unref(node->blocks);
    g_free(node->ports);
    g_free(node->name);
    g_free(node);
}

Model *model_new(Clock *clock, const ModelOptions *options)
{
    Model *model = g_new(Model, 1);
    *model = (Model){
        .clock = clock,
        .options = *options,
        .random = g_rand_new_with_seed(options->seed),
        .nodes = g_ptr_array_new_with_free_func(node_free),
        .by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .breach_texts = g_ptr_array_new_with_free_func(g_free),
        .waived[RULE_TRANSIENT_LOOP] = true,
    };
    return model;
}

void model_free(Model *model)
{
    packet_free_all(model);
    g_hash_table_unref(model->by_name);
    g_ptr_array_unref(model->nodes);
    g_ptr_array_unref(model->breach_texts);
    g_rand_free(model->random);
    g_free(model);
}

ModelNode *model_add_node(Model *model, const char *name, bool is_switch, unsigned n_ports)
{
    ModelNode *node = g_new(ModelNode, 1);
    *node = (ModelNode){
        .model = model,
        .index = model->nodes->len,
        .name = g_strdup(name),
        .is_switch = is_switch,
        .guid = 0x0002C9AA00000000 + ((uint64_t)(model->nodes->len + 1) << 8),
        .vendor = 0x2C9,
        .n_ports = n_ports,
        .ports = g_new0(ModelPort, n_ports + 1),
        .lft = g_byte_array_new(),
        .blocks = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
    };
    g_strlcpy(node->description, name, sizeof node->description);
    for (unsigned number = 0; number <= n_ports; number++) {
        node->ports[number] = (ModelPort){.node = node, .number = number, .lanes = 4};
        device_port_init(&node->ports[number]);
    }
    g_ptr_array_add(model->nodes, node);
    g_hash_table_insert(model->by_name, node->name, node);
    return node;
}

void model_add_cable(ModelPort *a, ModelPort *b)
{
    g_assert(a != b && !a->peer && !b->peer && a->number && b->number);
    a->peer = b;
    b->peer = a;
    a->cut = b->cut = false;
}

void model_start(Model *model)
{
    for (unsigned i = 0; i < model->nodes->len; i++) {
        ModelNode *node = model_node(model, i);
        node->powered = true;
        device_reset(node);
    }
    for (ModelPort *port = NULL; (port = model_next_port(model, port));) {
        /* Not the node's GUID plus the port's number, which a manager must not count on. */
        if (!port->guid && model_is_end_port(port))
            port->guid = port->node->guid + (port->number ? 0xFF - port->number : 0);
        if (port->peer)
            device_link_start(port);
    }
}

void model_run_for(Model *model, Micros duration)
{
    Micros end = clock_now(model->clock) + duration;
    while (clock_step(model->clock, end))
        continue;
}

ModelPort *model_default_port(const ModelNode *node)
{
    if (node->is_switch)
        return node->ports;
    for (unsigned number = 1; number <= node->n_ports; number++)
        if (node->ports[number].peer)
            return &node->ports[number];
    return &node->ports[1];
}

static ModelNode *find_node(const Model *model, const char *name)
{
    ModelNode *node = g_hash_table_lookup(model->by_name, name);
    for (unsigned i = 0; !node && i < model->nodes->len; i++)
        if (g_str_equal(model_node(model, i)->description, name))
            node = model_node(model, i);
    return node;
}

ModelPort *model_find_port(const Model *model, const char *text)
{
    const ModelNode *node = find_node(model, text);
    if (node)
        return model_default_port(node);

    const char *colon = strrchr(text, ':');
    if (!colon)
        return NULL;
    g_autofree char *name = g_strndup(text, (size_t)(colon - text));
    guint64 number;
    node = find_node(model, name);
    if (!node ||
        !g_ascii_string_to_unsigned(colon + 1, 10, !node->is_switch, node->n_ports, &number, NULL))
        return NULL;
    return &node->ports[number];
}

ModelPort *model_next_port(const Model *model, const ModelPort *port)
{
    if (port && port->number < port->node->n_ports)
        return &port->node->ports[port->number + 1];
    unsigned index = port ? port->node->index + 1 : 0;
    if (index >= model->nodes->len)
        return NULL;
    const ModelNode *node = model_node(model, index);
    return &node->ports[node->is_switch ? 0 : 1];
}

bool model_owns_lid(const ModelPort *port, unsigned lid)
{
    unsigned lmc = model_port_get(model_end_port(port), IB_PORT_LMC_F);
    return model_lid(port) && lid >> lmc == model_lid(port) >> lmc;
}

ModelPort *model_follow(ModelPort *from, unsigned lid, ModelCrossing *cross, void *data)
{
    if (model_owns_lid(from, lid))
        return from;
    ModelPort *at = from;
    for (unsigned hops = 0; hops <= WIRE_MAX_HOPS; hops++) {
        ModelPort *out = at;
        if (at->node->is_switch) {
            unsigned number = model_route(at->node, lid);
            if (number == WIRE_NO_ROUTE)
                return NULL;
            out = &at->node->ports[number];
        }
        if (out->number == 0 || (hops > 0 && !at->node->is_switch))
            return model_owns_lid(at, lid) ? at : NULL;
        if (!out->peer || !cross(out, data))
            return NULL;
        at = out->peer;
    }
    return NULL;
}

const char *model_rule_name(ModelRule rule)
{
    return rules[rule].name;
}

bool model_breach(const ModelPort *where, ModelRule rule, const char *format, ...)
{
    Model *model = where->node->model;
    Micros now = clock_now(model->clock);
    if (model->waived[rule] || (rules[rule].racy && now < model->excused_until))
        return false;

    if (model->breach_texts->len < BREACH_TEXTS_KEPT) {
        va_list arguments;
        va_start(arguments, format);
        g_autofree char *cause = g_strdup_vprintf(format, arguments);
        va_end(arguments);
        g_ptr_array_add(model->breach_texts,
                        g_strdup_printf("%s: %s:%u at %.6f s: %s", rules[rule].name,
                                        where->node->name, where->number, (double)now / 1e6,
                                        cause));
    }
    return false;
}

const char *model_first_breach(const Model *model)
{
    return model->breach_texts->len ? g_ptr_array_index(model->breach_texts, 0) : NULL;
}
