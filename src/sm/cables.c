#include "sm/cables.h"

#define FLAPS_ARE_FORGOTTEN_AFTER SECONDS(900)
enum { MOST_DOUBLINGS = 7 };

typedef struct {
    Cable cable;
    unsigned n_failures;
    Micros failed_at;
    Micros rests_until; /* 0 if it is not resting */
    Event *last_failure;
    bool is_lost_trunk;
} History;

static void history_free(void *data)
{
    g_autofree History *history = data;
    g_clear_pointer(&history->last_failure, event_unref);
}

static LinkEnd end_of(const DevicePort *port)
{
    return (LinkEnd){port->device->guid, port->device->description ?: "", port->number};
}

Cable cable_between(Guid a, uint8_t port_a, Guid b, uint8_t port_b)
{
    if (a < b || (a == b && port_a < port_b))
        return (Cable){{a, b}, {port_a, port_b}};
    return (Cable){{b, a}, {port_b, port_a}};
}

Cable cable_at(const DevicePort *trunk)
{
    return cable_between(trunk->device->guid, trunk->number, trunk->peer->device->guid,
                         trunk->peer->number);
}

static guint hash_cable(const void *data)
{
    const Cable *cable = data;
    return (g_int64_hash(&cable->guids[0]) * 257 + cable->ports[0]) * 31 + cable->ports[1];
}

static gboolean cables_equal(const void *a, const void *b)
{
    const Cable *x = a, *y = b;
    return x->guids[0] == y->guids[0] && x->guids[1] == y->guids[1] && x->ports[0] == y->ports[0] &&
           x->ports[1] == y->ports[1];
}

void cables_init(Cables *cables, Clock *clock, Log *log)
{
    *cables = (Cables){clock, log, g_hash_table_new_full(hash_cable, cables_equal, g_free, NULL),
                       g_hash_table_new_full(hash_cable, cables_equal, history_free, NULL),
                       .drains = g_array_new(FALSE, FALSE, sizeof(Drain))};
}

void cables_clear(Cables *cables)
{
    g_hash_table_unref(cables->known);
    g_hash_table_unref(cables->history);
    g_array_unref(cables->drains);
    events_clear(&cables->events);
}

void cables_add_known(Cables *cables, Cable cable)
{
    if (!cables_is_known(cables, cable))
        g_hash_table_add(cables->known, g_memdup2(&cable, sizeof cable));
}

void cables_add_active(Cables *cables, const Inventory *inventory)
{
    for_each_device (device, inventory) {
        for_each_device_port (port, device) {
            if (device_port_is_trunk(port) && device_port_state(port) == PORT_ACTIVE)
                cables_add_known(cables, cable_at(port));
        }
    }
}

bool cables_is_known(const Cables *cables, Cable cable)
{
    return g_hash_table_contains(cables->known, &cable);
}

static History *history_of(Cables *cables, const DevicePort *port)
{
    History fresh = {.cable = cable_at(port)};
    History *history = g_hash_table_lookup(cables->history, &fresh.cable);
    if (!history)
        g_hash_table_add(cables->history, history = g_memdup2(&fresh, sizeof fresh));
    if (clock_now(cables->clock) - history->failed_at > FLAPS_ARE_FORGOTTEN_AFTER)
        history->n_failures = 0;
    return history;
}

static Event *tell_of_change(Cables *cables, const DevicePort *port, const History *history,
                             bool is_up)
{
    g_autofree char *name = device_port_name_cable(port);
    const char *word = is_up ? "up" : "down";
    /* Two kinds of line, so that a rack of rebooting hosts cannot crowd a trunk out of the log. */
    if (!device_port_is_trunk(port))
        log_line(cables->log, LEVEL_INFO, "Link %s: %s, a host link", word, name);
    else if (!history || history->n_failures <= BEARABLE_FAILURES)
        log_line(cables->log, LEVEL_INFO, "Link %s: %s", word, name);

    const DevicePort *first = device_is_switch(port->device) ? port : port->peer;
    LinkEnd ends[] = {end_of(first), end_of(first->peer)};
    return events_add(&cables->events, is_up ? "link_up" : "link_down", ends, "Link %s", word);
}

void cables_note_failure(Cables *cables, const DevicePort *port)
{
    History *history = history_of(cables, port);
    history->failed_at = clock_now(cables->clock);
    history->rests_until = 0;
    history->n_failures++;
    history->is_lost_trunk = device_port_is_trunk(port);
    g_clear_pointer(&history->last_failure, event_unref);
    history->last_failure = event_ref(tell_of_change(cables, port, history, false));
    if (history->n_failures != BEARABLE_FAILURES + 1)
        return;
    g_autofree char *name = device_port_name_cable(port);
    events_add(&cables->events, "flapping", history->last_failure->ends, "Link is flapping");
    if (device_port_is_trunk(port))
        log_line(cables->log, LEVEL_ERROR,
                 "Link is flapping, so routes keep off it until it stays up: %s", name);
}

void cables_note_up(Cables *cables, const DevicePort *port)
{
    Cable cable = cable_at(port);
    History *history = g_hash_table_lookup(cables->history, &cable);
    if (history)
        history->is_lost_trunk = false;
    tell_of_change(cables, port, history, true);
}

static bool has_failed_lately(const History *history, Micros now)
{
    return history->n_failures && now - history->failed_at <= FLAPS_ARE_FORGOTTEN_AFTER;
}

static void failures_clear(void *failures)
{
    event_unref(((Failures *)failures)->last);
}

GArray *cables_list_failures(const Cables *cables)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(Failures));
    g_array_set_clear_func(list, failures_clear);
    Micros now = clock_now(cables->clock);
    GHashTableIter all;
    g_hash_table_iter_init(&all, cables->history);
    for (History *history; g_hash_table_iter_next(&all, (void **)&history, NULL);) {
        unsigned n_lately = has_failed_lately(history, now) ? history->n_failures : 0;
        if (history->last_failure && (n_lately || history->is_lost_trunk))
            g_array_append_vals(list, &(Failures){event_ref(history->last_failure), n_lately}, 1);
    }
    return list;
}

void cables_forget_lost(Cables *cables)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, cables->history);
    for (History *history; g_hash_table_iter_next(&all, (void **)&history, NULL);) {
        g_clear_pointer(&history->last_failure, event_unref);
        history->is_lost_trunk = false;
    }
}

void cables_start_rest(Cables *cables, const DevicePort *trunk, Micros hold_down,
                       bool if_it_has_failed)
{
    if (!hold_down)
        return;
    History *history = history_of(cables, trunk);
    if (if_it_has_failed && !history->n_failures)
        return;
    unsigned doublings = MIN(MAX(history->n_failures, 1) - 1, MOST_DOUBLINGS);
    history->rests_until = clock_now(cables->clock) + (hold_down << doublings);
}

bool cables_take_ended_rests(Cables *cables)
{
    Micros now = clock_now(cables->clock);
    bool ended = false;
    GHashTableIter all;
    g_hash_table_iter_init(&all, cables->history);
    for (History *history; g_hash_table_iter_next(&all, (void **)&history, NULL);) {
        if (history->rests_until > now)
            continue;
        ended |= history->rests_until != 0;
        history->rests_until = 0;
        if (!has_failed_lately(history, now) && !history->is_lost_trunk)
            g_hash_table_iter_remove(&all);
    }
    return ended;
}

Micros cables_next_end_of_rest(const Cables *cables)
{
    Micros next = G_MAXINT64;
    GHashTableIter all;
    g_hash_table_iter_init(&all, cables->history);
    for (History *history; g_hash_table_iter_next(&all, (void **)&history, NULL);)
        if (history->rests_until)
            next = MIN(next, history->rests_until);
    return next;
}

bool cables_set_drained(Cables *cables, Drain drain, bool drained)
{
    for (guint i = 0; i < cables->drains->len; i++) {
        const Drain *listed = &g_array_index(cables->drains, Drain, i);
        if (listed->guid != drain.guid || listed->number != drain.number)
            continue;
        if (!drained)
            g_array_remove_index(cables->drains, i);
        return !drained;
    }
    if (drained)
        g_array_append_val(cables->drains, drain);
    return drained;
}

static void mark_trunks(const Inventory *inventory, Drain place, LinkUse use, MarkLink *mark,
                        void *data)
{
    Device *device = inventory_find(inventory, place.guid);
    if (!device)
        return;
    for_each_device_port (port, device) {
        if ((!place.number || port->number == place.number) && device_port_is_trunk(port))
            mark(data, port, use);
    }
}

void cables_mark(const Cables *cables, const Inventory *inventory, MarkLink *mark, void *data)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, cables->history);
    for (History *history; g_hash_table_iter_next(&all, (void **)&history, NULL);)
        if (history->rests_until)
            mark_trunks(inventory, (Drain){history->cable.guids[0], history->cable.ports[0]},
                        LINK_RESTING, mark, data);
    for (size_t i = 0; i < cables->drains->len; i++)
        mark_trunks(inventory, g_array_index(cables->drains, Drain, i), LINK_DRAINED, mark, data);
}
