#include "model/trial/schedule.h"

#include "model/faults.h"
#include "model/trial/shapes.h"

/* A node that takes another's GUID cannot be told from it, so the change outlasts any sweep. */
#define QUICKEST_REPLACEMENT SECONDS(15)

typedef struct Deed Deed;
typedef void Doing(const Deed *deed);

/* The later part of a fault. */
struct Deed {
    Schedule *schedule;
    Doing *perform;
    ModelPort *port, *other;
    Timer timer;
};

typedef struct {
    ModelPort *port, *peer;
} Cabling;

struct Schedule {
    Model *model;
    const ModelNode *manager;
    bool is_told;
    GArray *as_built; /* Cabling, of every port */
    uint64_t *guids;  /* as built, by node */
    GPtrArray *deeds;
    Micros last_deed;
};

void schedule_tell(bool is_told, const char *what, const ModelPort *port)
{
    if (is_told)
        g_print("%11.6f fault: %s %s:%u\n", (double)clock_now(port->node->model->clock) / 1e6, what,
                port->node->name, port->number);
}

static void tell(const Schedule *schedule, const char *what, const ModelPort *port)
{
    schedule_tell(schedule->is_told, what, port);
}

static void perform_deed(void *data)
{
    const Deed *deed = data;
    deed->perform(deed);
}

static void later(Schedule *schedule, Micros delay, Doing *perform, ModelPort *port,
                  ModelPort *other)
{
    Deed *deed = g_new(Deed, 1);
    *deed = (Deed){schedule, perform, port, .other = other};
    timer_init(&deed->timer, schedule->model->clock, perform_deed, deed);
    timer_start(&deed->timer, delay);
    g_ptr_array_add(schedule->deeds, deed);
    schedule->last_deed = MAX(schedule->last_deed, deed->timer.due);
}

static void deed_free(void *data)
{
    timer_stop(&((Deed *)data)->timer);
    g_free(data);
}

Micros schedule_any_time(Model *model)
{
    return model_pick(model, 0, 1U << model_pick(model, 10, 24));
}

static Micros any_time(Schedule *schedule)
{
    return schedule_any_time(schedule->model);
}

static bool coin(Schedule *schedule)
{
    return model_pick(schedule->model, 0, 1);
}

static ModelNode *any_node(Schedule *schedule)
{
    Model *model = schedule->model;
    bool wants_switch = coin(schedule);
    ModelNode *node = NULL;
    for (unsigned tries = 0;
         !node || node == schedule->manager || (node->is_switch != wants_switch && tries < 50);
         tries++)
        node = model_node(model, model_pick(model, 0, model->nodes->len - 1));
    return node;
}

/* NULL if every cable is in somebody's hand. */
static ModelPort *any_cabled_port(Schedule *schedule)
{
    Model *model = schedule->model;
    for (unsigned tries = 0; tries < 1000; tries++) {
        unsigned index = model_pick(model, 0, schedule->as_built->len - 1);
        ModelPort *port = g_array_index(schedule->as_built, Cabling, index).port;
        if (port->peer)
            return port;
    }
    return NULL;
}

static void cut_now(const Deed *deed)
{
    tell(deed->schedule, "cut", deed->port);
    if (deed->port->peer)
        model_cut(deed->port);
}

static void mend_now(const Deed *deed)
{
    tell(deed->schedule, "mend", deed->port);
    if (deed->port->peer)
        model_mend(deed->port);
}

static void plug_now(const Deed *deed)
{
    tell(deed->schedule, "plug", deed->port);
    tell(deed->schedule, "  into", deed->other);
    model_plug(deed->port, deed->other);
}

static void power_on_now(const Deed *deed)
{
    tell(deed->schedule, "power on", deed->port);
    model_power_on(deed->port->node);
}

/* Its answers were final, so nothing else would make a manager ask again. */
static bool needs_restart(const ModelNode *node)
{
    return node->health == NODE_BABBLES || node->health == NODE_REFUSES_WRITES;
}

static void cure_now(const Deed *deed)
{
    ModelNode *node = deed->port->node;
    tell(deed->schedule, "cure", deed->port);
    if (needs_restart(node) && node->powered)
        model_reboot(node);
    node->health = NODE_HEALTHY;
}

static void restore_now(const Deed *deed)
{
    ModelNode *node = deed->port->node;
    tell(deed->schedule, "replace the clone", deed->port);
    model_power_off(node);
    model_shift_guids(node, deed->schedule->guids[node->index] - node->guid);
}

static void hush_now(const Deed *deed)
{
    tell(deed->schedule, "noise ends at", deed->port);
    deed->schedule->model->noise = (ModelNoise){0};
}

static void fail_link(Schedule *schedule)
{
    ModelPort *port = any_cabled_port(schedule);
    if (!port)
        return;
    Micros when = 0;
    for (unsigned flaps = coin(schedule) ? 0 : model_pick(schedule->model, 1, 6); flaps; flaps--) {
        later(schedule, when, cut_now, port, NULL);
        later(schedule, when += any_time(schedule) / 4, mend_now, port, NULL);
        when += any_time(schedule) / 4;
    }
    if (when == 0)
        later(schedule, 0, cut_now, port, NULL);
}

static void fail_node(Schedule *schedule)
{
    ModelPort *port = model_default_port(any_node(schedule));
    tell(schedule, "power off", port);
    model_power_off(port->node);
    if (model_pick(schedule->model, 0, 2))
        later(schedule, any_time(schedule), power_on_now, port, NULL);
}

static void swap_cables(Schedule *schedule)
{
    ModelPort *a = any_cabled_port(schedule), *b = any_cabled_port(schedule);
    if (!a || !b || a == b || a == b->peer || a->speed != b->speed)
        return;
    later(schedule, any_time(schedule) / 4, plug_now, a, b->peer);
    later(schedule, any_time(schedule) / 4, plug_now, b, a->peer);
    tell(schedule, "unplug", a);
    tell(schedule, "unplug", b);
    model_unplug(a);
    model_unplug(b);
}

static void clone_node(Schedule *schedule)
{
    ModelNode *node = any_node(schedule);
    const ModelNode *original = any_node(schedule);
    if (node == original || node->is_switch != original->is_switch)
        return;
    tell(schedule, "make a clone of", model_default_port(original));
    tell(schedule, "  out of", model_default_port(node));
    model_power_off(node);
    model_shift_guids(node, original->guid - node->guid);
    later(schedule, QUICKEST_REPLACEMENT, power_on_now, model_default_port(node), NULL);
    /* If it is the manager's only way to the original, no outcome is right, so it does not stay. */
    if (node->is_switch)
        later(schedule, QUICKEST_REPLACEMENT + any_time(schedule), restore_now, node->ports, NULL);
}

static void sicken_node(Schedule *schedule)
{
    static const char *const names[] = {
        [NODE_MUTE] = "mute",
        [NODE_DROPS_WRITES] = "drops writes",
        [NODE_HIDES_WRITES] = "hides writes",
        [NODE_REFUSES_WRITES] = "refuses writes",
        [NODE_BABBLES] = "babbles",
    };
    ModelNode *node = any_node(schedule);
    if (node->health != NODE_HEALTHY)
        return;
    node->health = model_pick(schedule->model, NODE_MUTE, NODE_BABBLES);
    tell(schedule, names[node->health], model_default_port(node));
    /* Otherwise a host would hardly ever be spoken to. */
    if (node->powered && coin(schedule))
        model_reboot(node);
    if (coin(schedule))
        later(schedule, any_time(schedule), cure_now, model_default_port(node), NULL);
}

static void raise_traps(Schedule *schedule)
{
    ModelNode *node = any_node(schedule);
    tell(schedule, "traps from", model_default_port(node));
    if (coin(schedule))
        model_describe(node, "renamed \033[2J\n");
    else
        model_report_errors(&node->ports[1], model_pick(schedule->model, 129, 131));
}

static void make_noise(Schedule *schedule)
{
    Model *model = schedule->model;
    double *chances[] = {&model->noise.lost, &model->noise.late, &model->noise.repeated,
                         &model->noise.garbled};
    for (size_t i = 0; i < G_N_ELEMENTS(chances); i++)
        *chances[i] = coin(schedule) ? 0 : 0.4 / (1 << model_pick(model, 0, 5));
    if (schedule->is_told)
        g_print("%11.6f fault: lost %g, late %g, repeated %g, garbled %g\n",
                (double)clock_now(model->clock) / 1e6, *chances[0], *chances[1], *chances[2],
                *chances[3]);
    later(schedule, SECONDS(1) + any_time(schedule), hush_now, schedule->manager->ports, NULL);
}

/* For a while, or until the manager has sent a few more requests, which is in mid-sweep. */
static void pause_before_fault(Schedule *schedule)
{
    Model *model = schedule->model;
    if (coin(schedule)) {
        model_run_for(model, any_time(schedule));
        return;
    }
    uint64_t enough = model->counts.requests + model_pick(model, 1, 1U << model_pick(model, 2, 10));
    Micros limit = clock_now(model->clock) + SECONDS(25);
    while (model->counts.requests < enough && clock_step(model->clock, limit))
        continue;
}

void schedule_inflict(Schedule *schedule)
{
    static void (*const faults[])(Schedule *) = {
        fail_link,   fail_link,   fail_link,   fail_node,  fail_node,  fail_node,  swap_cables,
        swap_cables, sicken_node, sicken_node, make_noise, make_noise, clone_node, raise_traps,
    };
    Model *model = schedule->model;
    for (unsigned left = model_pick(model, 1, 8); left > 0; left--) {
        pause_before_fault(schedule);
        faults[model_pick(model, 0, G_N_ELEMENTS(faults) - 1)](schedule);
    }
    model_run_for(model, MAX(schedule->last_deed - clock_now(model->clock), 0) + SECONDS(1));
}

void schedule_mend(Schedule *schedule)
{
    Model *model = schedule->model;
    const Cabling *first = (Cabling *)schedule->as_built->data,
                  *end = first + schedule->as_built->len;
    tell(schedule, "mend all round", schedule->manager->ports);
    for (const Cabling *built = first; built < end; built++)
        if (built->port->peer && built->port->peer != built->peer)
            model_unplug(built->port);
    for (unsigned i = 0; i < model->nodes->len; i++) {
        ModelNode *node = model_node(model, i);
        if (node->guid != schedule->guids[i] || needs_restart(node))
            model_power_off(node);
        model_shift_guids(node, schedule->guids[i] - node->guid);
        node->health = NODE_HEALTHY;
    }
    model_run_for(model, QUICKEST_REPLACEMENT);

    for (const Cabling *built = first; built < end; built++) {
        if (built->peer && !built->port->peer)
            model_plug(built->port, built->peer);
        if (built->peer)
            model_mend(built->port);
        built->port->node->powered = true;
    }
}

Schedule *schedule_new(const ModelPort *manager, bool is_told)
{
    Model *model = manager->node->model;
    Schedule *schedule = g_new(Schedule, 1);
    *schedule = (Schedule){
        .model = model,
        .manager = manager->node,
        .is_told = is_told,
        .as_built = g_array_new(false, false, sizeof(Cabling)),
        .guids = g_new(uint64_t, model->nodes->len),
        .deeds = g_ptr_array_new_with_free_func(deed_free),
    };
    for (ModelPort *port = NULL; (port = model_next_port(model, port));) {
        g_array_append_val(schedule->as_built, ((Cabling){port, port->peer}));
        schedule->guids[port->node->index] = port->node->guid;
    }
    return schedule;
}

void schedule_free(Schedule *schedule)
{
    g_array_unref(schedule->as_built);
    g_ptr_array_unref(schedule->deeds);
    g_free(schedule->guids);
    g_free(schedule);
}
