#include "perf/listing.h"

#include "base/error.h"
#include "fabric/lookup.h"

enum { DEFAULT_TOP = 10 };

typedef struct {
    double rank, tie_break; /* the highest first */
    LinkId id;
} Ranked;

static int compare_ranked(const void *a, const void *b)
{
    const Ranked *x = a, *y = b;
    if (x->rank != y->rank)
        return x->rank > y->rank ? -1 : 1;
    if (x->tie_break != y->tie_break)
        return x->tie_break > y->tie_break ? -1 : 1;
    return (x->id > y->id) - (x->id < y->id);
}

static double total_at(const Link *link, size_t end, CounterSet counters)
{
    return link->tallies[end] ? (double)counters_sum(link->tallies[end]->total, counters) : 0;
}

static double total_at_both(const Link *link, CounterSet counters)
{
    return total_at(link, 0, counters) + total_at(link, 1, counters);
}

static double bytes_leaving(const Link *link, size_t end)
{
    return MAX(total_at(link, end, COUNTER_BIT(COUNTER_SENT_BYTES)),
               total_at(link, !end, COUNTER_BIT(COUNTER_RECEIVED_BYTES)));
}

/* Turns the link so that its busier direction leads. */
static bool rank_by_traffic(const FabricView *view, const Link *link, Ranked *ranked)
{
    if (link->state >= LINK_HELD)
        return false;
    const double *rates = link->bytes_per_second;
    bool turns = rates[0] != rates[1] ? rates[1] > rates[0]
                                      : bytes_leaving(link, 1) > bytes_leaving(link, 0);
    *ranked = (Ranked){link->load, bytes_leaving(link, turns),
                       turns ? view->plan->snap->ports[ranked->id].peer : ranked->id};
    return link->tallies[0] || link->tallies[1];
}

/* Returns whether the link belongs in the listing. */
static bool rank(const FabricView *view, ListingKind kind, const Link *link, Ranked *ranked)
{
    if (kind == LIST_TOP)
        return rank_by_traffic(view, link, ranked);
    if (kind == LIST_ERRORS) {
        ranked->rank = (link->problems & 1U << PROBLEM_ERRORS ? 2 : 0) +
                       (total_at_both(link, CABLE_COUNTERS) > 0);
        ranked->tie_break = total_at_both(link, ERROR_COUNTERS);
        return ranked->tie_break > 0;
    }
    ranked->rank = link->problems ? N_PROBLEMS - __builtin_ctz(link->problems) : 0;
    return kind == LIST_LINKS || link->problems;
}

static bool is_wanted(const FabricView *view, LinkId id, const Node *node)
{
    const Snapshot *snap = view->plan->snap;
    if (!node)
        return link_is_listed(view, id);
    if (id < snap->n_ports)
        return snap->ports[id].peer != NO_ID && port_node(snap, &snap->ports[id]) == node;
    Link link = link_judge(view, id);
    return link.ends[0].guid == node->guid || link.ends[1].guid == node->guid;
}

static void count_problems(Listing *listing, const Link *link)
{
    listing->n_judged++;
    for (Problem problem = 0; problem < N_PROBLEMS; problem++)
        listing->n_with[problem] += link->problems >> problem & 1;
}

static void list_ranked(Listing *listing, FabricView *view, ListingKind kind, const Node *node)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Ranked));
    for (LinkId id = 0, bound = fabric_view_count_links(view); id < bound; id++) {
        if (!is_wanted(view, id, node))
            continue;
        Link link = link_judge(view, id);
        Ranked ranked = {.id = id};
        count_problems(listing, &link);
        if (rank(view, kind, &link, &ranked))
            g_array_append_val(all, ranked);
    }
    g_array_sort(all, compare_ranked);
    for (size_t i = 0; i < all->len; i++)
        g_array_append_val(listing->ids, g_array_index(all, Ranked, i).id);
}

/* By LID, port GUID or node, of which it takes the first port that has a LID. */
static const Port *find_end_port(const Plan *plan, const char *word, Lid *lid, GError **error)
{
    const Snapshot *snap = plan->snap;
    guint64 number = 0;
    if (g_ascii_string_to_unsigned(word, 10, 1, LID_FIRST_MULTICAST - 1, &number, NULL) &&
        plan_port(plan, *lid = (Lid)number))
        return plan_port(plan, *lid);
    const Node *node = snapshot_lookup(snap, word, error);
    if (!node)
        return NULL;
    const Port *port = snapshot_find_port(snap, g_ascii_strtoull(word, NULL, 16));
    if (!port || port_node(snap, port) != node || !plan_lid(plan, port))
        port = node_port(snap, node, 0);
    while (port->number < node->n_ports && !plan_lid(plan, port))
        port++;
    if ((*lid = plan_lid(plan, port)))
        return port;
    error_set(error, ERR_NOT_FOUND, "\"%s\" has no LID, so nothing is routed to it; is it held?",
              node->description);
    return NULL;
}

static bool list_path(Listing *listing, FabricView *view, const Question *question, GError **error)
{
    const Plan *plan = view->plan;
    const Snapshot *snap = plan->snap;
    if (!question->node || !question->target)
        return error_set(error, ERR_INVALID, "a path needs both from and to");
    Lid lid;
    const Port *at = find_end_port(plan, question->node, &lid, error);
    const Port *goal = at ? find_end_port(plan, question->target, &lid, error) : NULL;
    if (!goal)
        return false;
    fabric_view_count_links(view);
    while (at != goal && !(port_on_switch(snap, at) && at->node == goal->node)) {
        const Port *out = port_on_switch(snap, at) ? plan_next_port(plan, at->node, lid) : at;
        if (!out || out->peer == NO_ID || listing->ids->len > snap->n_switches)
            return error_set(error, ERR_NOT_FOUND, "the route to LID %u ends at \"%s\"", lid,
                             port_node(snap, at)->description);
        LinkId id = (LinkId)(out - snap->ports);
        Link link = link_judge(view, id);
        count_problems(listing, &link);
        g_array_append_val(listing->ids, id);
        at = port_peer(snap, out);
    }
    return true;
}

bool listing_parse_count(const char *text, size_t *count, GError **error)
{
    guint64 number = *count;
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, UINT32_MAX, &number, NULL))
        return error_set(error, ERR_INVALID, "expected how many to list, not \"%s\"", text);
    *count = number;
    return true;
}

Listing *listing_new(FabricView *view, const Question *question, GError **error)
{
    g_autoptr(Listing) listing = g_new(Listing, 1);
    *listing = (Listing){.ids = g_array_new(FALSE, FALSE, sizeof(LinkId))};
    size_t most = question->kind == LIST_TOP ? DEFAULT_TOP : UINT32_MAX;
    const Node *node = NULL;
    if (!listing_parse_count(question->count, &most, error))
        return NULL;
    if (question->kind == LIST_PATH) {
        if (!list_path(listing, view, question, error))
            return NULL;
    } else if (!question->node ||
               (node = snapshot_lookup(view->plan->snap, question->node, error))) {
        list_ranked(listing, view, question->kind, node);
    } else {
        return NULL;
    }
    listing->n_matching = listing->ids->len;
    g_array_set_size(listing->ids, (guint)MIN(most, listing->ids->len));
    return g_steal_pointer(&listing);
}

void listing_free(Listing *listing)
{
    g_array_unref(listing->ids);
    g_free(listing);
}
