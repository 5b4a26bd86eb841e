#include "service/console.h"

#include "fabric/lookup.h"

typedef struct {
    Service *service;
    char **words;
    Reply *reply;
    Continuation *next;
} Pending;

const Plan *console_require_plan(const Service *service, Reply *reply)
{
    const Plan *plan = sweep_plan(service->manager->scheduler.sweep);
    if (!plan)
        reply_fail(reply, "this manager is %s and has configured no fabric",
                   sm_state_name(service->manager->election.state));
    return plan;
}

bool console_require_sweeping(const Service *service, Reply *reply)
{
    const Manager *manager = service->manager;
    if (manager->election.state != SM_MASTER)
        reply_fail(reply, "this manager is %s, not MASTER", sm_state_name(manager->election.state));
    else if (manager->hold.sweeping_is_off)
        reply_fail(reply, "sweeping is off; \"sweep on\" resumes it");
    else
        return true;
    return false;
}

bool console_parse_on_off(const char *word, bool *on, Reply *reply)
{
    *on = g_ascii_strcasecmp(word, "on") == 0;
    if (*on || g_ascii_strcasecmp(word, "off") == 0)
        return true;
    reply_fail(reply, "expected on or off, not \"%s\"", word);
    return false;
}

const Node *console_find_node(const Snapshot *snap, const char *word, Reply *reply)
{
    g_autoptr(GError) error = NULL;
    const Node *node = snapshot_lookup(snap, word, &error);
    if (!node)
        reply_fail(reply, "%s", error->message);
    return node;
}

void console_warn_of_standbys(const Manager *manager, Reply *reply)
{
    const GArray *rivals = manager->election.rivals;
    if (!manager->hold.is_on && !manager->hold.sweeping_is_off && !manager->cables.drains->len)
        return;
    for (size_t i = 0; i < rivals->len && manager->election.state == SM_MASTER; i++) {
        const Rival *rival = &g_array_index(rivals, Rival, i);
        if (rival->shares_our_key && !rival->is_tacet)
            reply_line(reply,
                       "Warning: the manager at port " GUID_FMT
                       " shares no hold or drain, and would ignore them if it took over.",
                       rival->guid);
    }
}

bool console_save_hold(Service *service, Reply *reply)
{
    Election *election = &service->manager->election;
    const Rival *master = election_find_rival(election, election->watch.guid);
    if (master && master->is_tacet)
        reply_line(reply,
                   "Warning: the master's hold will replace this one; give the command there.");
    console_warn_of_standbys(service->manager, reply);
    mirror_update(&election->mirror, true);
    g_autoptr(GError) error = NULL;
    if (hold_save(&service->manager->hold, &service->manager->subnet.inventory, &error))
        return true;
    reply_fail(reply, "done, but it will not outlast a restart: %s", error->message);
    return false;
}

static void on_settled(void *data, bool settled)
{
    g_autofree Pending *pending = data;
    g_auto(GStrv) words = pending->words;
    if (settled)
        pending->next(pending->service, words, pending->reply);
    else
        reply_fail(
            pending->reply,
            "no sweep could finish, so this has not taken effect; see \"status\" and the log");
}

void console_after_sweep(Service *service, char **words, Reply *reply, Continuation *next)
{
    Pending pending = {service, g_strdupv(words), reply, next};
    scheduler_await(&service->manager->scheduler, on_settled, g_memdup2(&pending, sizeof pending));
}

static void just_send(Service *service G_GNUC_UNUSED, char **words G_GNUC_UNUSED, Reply *reply)
{
    reply_send(reply);
}

void console_sweep_and_send(Service *service, SweepOrder order, Reply *reply)
{
    scheduler_request(&service->manager->scheduler, order);
    console_after_sweep(service, NULL, reply, just_send);
}

const char *node_type_name(const Node *node)
{
    return node->type == NODE_SWITCH ? "switch" : node->type == NODE_ROUTER ? "router" : "ca";
}
