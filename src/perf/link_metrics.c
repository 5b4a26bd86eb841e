#include "perf/link_metrics.h"

#include "http/metrics.h"

enum { IDS_IN_A_PIECE = 128 };
/* A metric's samples must stand together, so the fabric is walked once for each. */
enum {
    WALK_CABLE_ERRORS = N_COUNTERS,
    WALK_RATE,
    WALK_PROBLEMS,
    WALK_STATES,
    WALK_SATURATED,
    N_WALKS
};

/* These are zero on nearly every port, and so are left out there: at 70,000 ports they would be a
 * million series. The errors among them name the far end too. */
#define RARE_COUNTERS                                                                              \
    (ERROR_COUNTERS | COUNTER_BIT(COUNTER_SENT_MULTICAST) | COUNTER_BIT(COUNTER_RECEIVED_MULTICAST))

static const struct {
    const char *name, *help;
} walks[] = {
    {"tacet_port_cable_errors_total",
     "The sum of the errors that blame the port's cable, zero too."},
    {"tacet_link_rate_bytes_per_second", "The data that the link can carry each way."},
    {"tacet_link_problem", "1 for each problem that the link has; absent otherwise."},
    {"tacet_link_state", "1 while the link is resting, drained, held or down; absent otherwise."},
    {"tacet_port_saturated",
     "1 if this counter has been full, so that its total is a lower bound; absent otherwise."},
};

typedef struct {
    GString *text, *labels;
    const FabricView *view;
    char name[64];
} Writer;

static void label_end(GString *labels, const LinkEnd *end, const char *const *names)
{
    char guid[] = "0x0000000000000000";
    for (size_t i = 0; i < 16; i++)
        guid[17 - i] = "0123456789abcdef"[end->guid >> 4 * i & 0xF];
    label_text(labels, names[0], guid);
    label_number(labels, names[1], end->number);
    label_text(labels, names[2], end->description);
}

/* far may be NULL. */
static void label_ends(Writer *writer, const LinkEnd *near, const LinkEnd *far)
{
    g_string_truncate(writer->labels, 0);
    label_end(writer->labels, near, (const char *[]){"guid", "port", "description"});
    if (far)
        label_end(writer->labels, far,
                  (const char *[]){"peer_guid", "peer_port", "peer_description"});
}

static void write_flag(Writer *writer, const Link *link, size_t end, const char *label,
                       const char *value)
{
    label_ends(writer, &link->ends[end], &link->ends[!end]);
    label_text(writer->labels, label, value);
    metric_count(writer->text, writer->name, writer->labels, 1);
}

static void write_port(Writer *writer, const Port *port, size_t walk)
{
    CounterSet counters = walk == WALK_CABLE_ERRORS ? CABLE_COUNTERS : COUNTER_BIT(walk);
    const Snapshot *snap = writer->view->plan->snap;
    const PortTally *tally = readings_tally(writer->view->readings, snap, port);
    if (!tally || !(tally->known & counters) ||
        (RARE_COUNTERS & COUNTER_BIT(walk) && !tally->total[walk]))
        return;
    LinkEnd near = link_end(snap, port), far = link_end(snap, port_peer(snap, port));
    label_ends(writer, &near, walk < N_ERROR_COUNTERS ? &far : NULL);
    metric_count(writer->text, writer->name, writer->labels, counters_sum(tally->total, counters));
}

static void write_link(Writer *writer, const Link *link, size_t walk)
{
    if (walk == WALK_RATE && link->state != LINK_LOST) {
        label_ends(writer, &link->ends[0], &link->ends[1]);
        metric_count(writer->text, writer->name, writer->labels,
                     (uint64_t)link_rate_bytes(link->rate));
    }
    for (Problem problem = 0; problem < N_PROBLEMS && walk == WALK_PROBLEMS; problem++)
        if (link->problems >> problem & 1)
            write_flag(writer, link, 0, "problem", problem_names[problem]);
    if (walk == WALK_STATES && link->state != LINK_IN_USE)
        write_flag(writer, link, 0, "state", link_state_name(link->state));
    for (size_t end = 0; end < 2 && walk == WALK_SATURATED; end++) {
        for_each_counter (c, link->tallies[end] ? link->tallies[end]->saturated : 0)
            write_flag(writer, link, end, "kind", counter_kinds[c].key);
    }
}

bool link_metrics_write(GString *text, FabricView *view, size_t piece)
{
    size_t bound = fabric_view_count_links(view), pieces_in_a_walk = bound / IDS_IN_A_PIECE + 1;
    size_t walk = piece / pieces_in_a_walk, first = piece % pieces_in_a_walk * IDS_IN_A_PIECE;
    g_autoptr(GString) labels = g_string_sized_new(256);
    Writer writer = {text, labels, view, ""};
    if (walk < N_COUNTERS)
        g_snprintf(writer.name, sizeof writer.name, "tacet_port_%s_total", counter_kinds[walk].key);
    else
        g_strlcpy(writer.name, walks[walk - N_COUNTERS].name, sizeof writer.name);
    if (first == 0)
        metric_declare(text, writer.name,
                       walk < N_COUNTERS ? counter_kinds[walk].help
                                         : walks[walk - N_COUNTERS].help);

    for (LinkId id = (LinkId)first; id < MIN(first + IDS_IN_A_PIECE, bound); id++) {
        const Snapshot *snap = view->plan->snap;
        if (walk < WALK_RATE && id < snap->n_ports && snap->ports[id].peer != NO_ID) {
            write_port(&writer, &snap->ports[id], walk);
        } else if (walk >= WALK_RATE && link_is_listed(view, id)) {
            Link link = link_judge(view, id);
            write_link(&writer, &link, walk);
        }
    }
    return piece + 1 < N_WALKS * pieces_in_a_walk;
}
