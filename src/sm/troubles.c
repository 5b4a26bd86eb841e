#include "sm/troubles.h"

#define FIRST_RETRY MILLISECONDS(125)
/* A first failure is mostly a cable that moved in mid-sweep, so it is not worth a line. */
enum { MOST_DOUBLINGS = 9, TRIES_BEFORE_LOGGING = 2 };

static int compare_ports(const void *a, const void *b, void *data G_GNUC_UNUSED)
{
    const DevicePort *x = a, *y = b;
    if (x->device->guid != y->device->guid)
        return x->device->guid < y->device->guid ? -1 : 1;
    return x->number - y->number;
}

void troubles_init(Troubles *troubles, Inventory *inventory, Clock *clock, Log *log)
{
    *troubles =
        (Troubles){inventory, clock, log, g_tree_new_full(compare_ports, NULL, NULL, g_free)};
}

void troubles_clear(Troubles *troubles)
{
    g_tree_unref(troubles->by_port);
}

char *trouble_describe(const Trouble *trouble)
{
    static const char *const causes[] = {
        [TROUBLE_SILENT] = "does not answer; it may be booting, hung, or locked by an M_Key",
        [TROUBLE_GARBLED] = "gives answers that make no sense",
        [TROUBLE_DUPLICATE] = "has a duplicate GUID; the other holder stays in service",
        [TROUBLE_REFUSES] = "does not take its settings",
        [TROUBLE_PAST_LIMIT] = "is past the limit of 63 hops, 16000 switches or 100000 nodes",
    };
    g_autofree char *port = device_port_name(trouble->port);
    g_autofree char *culprit = g_strdup_printf(" " GUID_FMT, trouble->culprit);
    return g_strdup_printf("The node%s behind %s %s", trouble->culprit ? culprit : "", port,
                           causes[trouble->kind]);
}

static Micros retry_delay(const Trouble *trouble)
{
    return FIRST_RETRY << MIN(trouble->n_tries, MOST_DOUBLINGS);
}

static void note(Troubles *troubles, DevicePort *port, TroubleKind kind, Guid culprit, bool quietly)
{
    Trouble *trouble = g_tree_lookup(troubles->by_port, port);
    if (!trouble)
        g_tree_insert(troubles->by_port, port, trouble = g_new0(Trouble, 1));
    if (culprit == GUID_NONE && port->peer)
        culprit = port->peer->device->guid;
    Micros wait = retry_delay(trouble);
    *trouble = (Trouble){port, culprit ? culprit : trouble->culprit, kind, trouble->n_tries + 1,
                         clock_now(troubles->clock) + wait};
    inventory_cut(troubles->inventory, port);
    port->needs_probe = false;
    port->claim = NULL;

    if (trouble->n_tries == TRIES_BEFORE_LOGGING && !quietly) {
        g_autofree char *text = trouble_describe(trouble);
        log_line(troubles->log, LEVEL_ERROR, "%s", text);
    }
}

void troubles_note(Troubles *troubles, DevicePort *port, TroubleKind kind, Guid culprit)
{
    note(troubles, port, kind, culprit, false);
}

void troubles_note_around(Troubles *troubles, Device *device, TroubleKind kind)
{
    bool is_named = false;
    for_each_device_port (port, device) {
        if (device_port_is_trunk(port) || port->peer == troubles->inventory->own_port) {
            note(troubles, port->peer, kind, device->guid, is_named);
            is_named = true;
        }
    }
}

TroubleKind troubles_of(const Troubles *troubles, const DevicePort *port)
{
    const Trouble *trouble = g_tree_lookup(troubles->by_port, port);
    return trouble ? trouble->kind : TROUBLE_NONE;
}

void troubles_drop(Troubles *troubles, const DevicePort *port)
{
    g_tree_remove(troubles->by_port, port);
}

static GPtrArray *list(const Troubles *troubles, bool linked)
{
    GPtrArray *found = g_ptr_array_new();
    for (GTreeNode *at = g_tree_node_first(troubles->by_port); at; at = g_tree_node_next(at))
        if ((((const DevicePort *)g_tree_node_key(at))->peer != NULL) == linked)
            g_ptr_array_add(found, g_tree_node_value(at));
    return found;
}

GPtrArray *troubles_list(const Troubles *troubles)
{
    return list(troubles, false);
}

void troubles_drop_mended(Troubles *troubles)
{
    g_autoptr(GPtrArray) mended = list(troubles, true);
    for (size_t i = 0; i < mended->len; i++)
        troubles_drop(troubles, ((const Trouble *)mended->pdata[i])->port);
}

void troubles_retry_due(Troubles *troubles)
{
    g_autoptr(GPtrArray) open = troubles_list(troubles);
    Micros now = clock_now(troubles->clock);
    for (size_t i = 0; i < open->len; i++) {
        Trouble *trouble = open->pdata[i];
        if (trouble->retry_at > now)
            continue;
        /* In case this sweep ends before it gets there. */
        trouble->retry_at = now + retry_delay(trouble);
        device_port_doubt(trouble->port);
    }
}

Micros troubles_next_retry(const Troubles *troubles)
{
    g_autoptr(GPtrArray) open = troubles_list(troubles);
    Micros next = G_MAXINT64;
    for (size_t i = 0; i < open->len; i++)
        next = MIN(next, ((const Trouble *)open->pdata[i])->retry_at);
    return next;
}
