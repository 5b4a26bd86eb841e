#include "report/dumps.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "report/trace.h"

static const char *const type_names[] = {
    [NODE_ADAPTER] = "Channel Adapter", [NODE_SWITCH] = "Switch", [NODE_ROUTER] = "Router"};

/* There is a line for each entry of each table, which printf would take minutes over. */
static void put_digits(char *at, size_t count, unsigned number, unsigned base)
{
    for (; count-- > 0; number /= base)
        at[count] = "0123456789ABCDEF"[number % base];
}

/* Returns where the copy begins, until the next change. */
static char *append_copy(GString *text, const char *line, size_t length)
{
    g_string_append_len(text, line, (gssize)length);
    return text->str + text->len - length;
}

/* A piece of text for each LID or port, made once and copied many times. */
typedef struct {
    GString *text;
    size_t *start; /* one more marks the end */
} Pieces;

static void pieces_clear(Pieces *pieces)
{
    g_string_free(pieces->text, TRUE);
    g_free(pieces->start);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pieces, pieces_clear)

static Pieces pieces_make(const Plan *plan, size_t count,
                          void (*append)(GString *, const Plan *, size_t))
{
    Pieces pieces = {g_string_new(NULL), g_new0(size_t, count + 1)};
    for (size_t i = 0; i < count; i++) {
        append(pieces.text, plan, i);
        pieces.start[i + 1] = pieces.text->len;
    }
    return pieces;
}

static char *append_piece(GString *text, const Pieces *pieces, size_t i)
{
    return append_copy(text, pieces->text->str + pieces->start[i],
                       pieces->start[i + 1] - pieces->start[i]);
}

static void make_link_end(GString *text, const Plan *plan, size_t id)
{
    static const char *const types[] = {
        [NODE_ADAPTER] = "CA", [NODE_SWITCH] = "SW", [NODE_ROUTER] = "Rt"};
    const Port *port = &plan->snap->ports[id];
    const Node *node = port_node(plan->snap, port);
    if (port->guid == GUID_NONE)
        return;
    char head[192];
    int length = snprintf(head, sizeof head,
                          "{ %s%s Ports:%02X SystemGUID:%016" PRIx64 " NodeGUID:%016" PRIx64
                          " PortGUID:%016" PRIx64 " VenID:%06X DevID:%04X Rev:%08X {",
                          types[node->type], id == plan->snap->own_port ? "-SM" : "", node->n_ports,
                          node->system_guid ?: node->guid, node->guid, port->guid, node->vendor_id,
                          node->device_id, node->revision);
    output_name(g_string_append_len(text, head, length), node->description, "{}");
    const char tail[] = "} LID:0000 PN:00 } ";
    put_digits(append_copy(text, tail, strlen(tail)) + strlen("} LID:"), 4, plan_lid(plan, port),
               16);
}

static void append_link_end(GString *text, const Snapshot *snap, const Pieces *ends,
                            const Port *port)
{
    append_piece(text, ends, (size_t)(port_addressed(snap, port) - snap->ports));
    put_digits(text->str + text->len - strlen("00 } "), 2, port->number, 16);
}

static void dump_subnet(Output *out, const void *source)
{
    static const char *const lane_rates[N_SPEEDS] = {"2.5", "5",  "10",  "14",
                                                     "25",  "50", "100", "200"};
    const Plan *plan = ((const DumpSource *)source)->plan;
    const Snapshot *snap = plan->snap;
    g_auto(Pieces) ends = pieces_make(plan, snap->n_ports, make_link_end);
    for (const Port *port = snap->ports; port < snap->ports + snap->n_ports && output_goes_on(out);
         port++) {
        if (!port_carries(port))
            continue;
        append_link_end(out->text, snap, &ends, port);
        append_link_end(out->text, snap, &ends, port_peer(snap, port));
        char rate[32];
        snprintf(rate, sizeof rate, "PHY=%ux LOG=ACT SPD=%s\n", port->rate.lanes,
                 lane_rates[port->rate.speed]);
        g_string_append(out->text, rate);
    }
}

/* Visits the served switches, until the output fails. */
#define for_each_dumped_switch(node, snap, out)                                                    \
    for (const Node *(node) = (snap)->nodes;                                                       \
         (node) < (snap)->nodes + (snap)->n_switches && output_goes_on(out); (node)++)             \
        if (node_port(snap, node, 0)->served)

static void make_lft_line(GString *text, const Plan *plan, size_t lid)
{
    const Port *port = plan_port(plan, (Lid)lid);
    if (!port)
        return;
    const Node *node = port_node(plan->snap, port);
    g_string_append_printf(text, "0x%04zx 000 # %s portguid " GUID_FMT ": '", lid,
                           type_names[node->type], port->guid);
    output_name(text, node->description, "'");
    g_string_append(text, "'\n");
}

void dump_lfts(Output *out, const void *source)
{
    const Plan *plan = ((const DumpSource *)source)->plan;
    const Snapshot *snap = plan->snap;
    Lid top = plan->addresses->top;
    g_auto(Pieces) lines = pieces_make(plan, top + 1U, make_lft_line);
    for_each_dumped_switch (node, snap, out) {
        const uint8_t *row = routing_row(plan->routing, (size_t)(node - snap->nodes));
        g_string_append_printf(out->text,
                               "Unicast lids [0-%u] of switch Lid %u guid " GUID_FMT " ('", top,
                               plan_lid(plan, node_port(snap, node, 0)), node->guid);
        output_name(out->text, node->description, "'");
        g_string_append(out->text, "'):\n");
        for (Lid lid = 1; lid <= top && output_goes_on(out); lid++)
            if (row[lid] != LFT_DROP && plan_port(plan, lid))
                put_digits(append_piece(out->text, &lines, lid) + strlen("0x0000 "), 3, row[lid],
                           10);
        g_string_append_printf(out->text, "%u lids dumped\n", top);
    }
}

/* The shortest way to a switch that begins with this channel. */
static unsigned hops_by(const Graph *graph, const uint8_t *distances, PortId channel, size_t to)
{
    Switch next = graph->peer[channel];
    return next == NO_SWITCH
               ? DISTANCE_NONE
               : MIN(distances[(size_t)next * graph->n_switches + to] + 1U, DISTANCE_NONE);
}

static void append_fdb_line(GString *text, const Plan *plan, const Graph *graph,
                            const uint8_t *distances, size_t s, Lid lid)
{
    static const char unreachable[] = "0x0000 : UNREACHABLE\n",
                      shortest[] = "0x0000 : 000  : 00   : yes\n",
                      longer[] = "0x0000 : 000  : 00   : No 00 hop path possible\n";
    uint8_t entry = routing_row(plan->routing, s)[lid];
    Exit exit = plan->routing->exits[lid];
    if (entry == LFT_DROP || exit.at == NO_SWITCH || plan->addresses->port_of_lid[lid] == NO_ID) {
        put_digits(append_copy(text, unreachable, strlen(unreachable)) + 2, 4, lid, 16);
        return;
    }
    unsigned least = distances[s * graph->n_switches + exit.at], last = exit.port != 0;
    unsigned hops = exit.at == s ? 0 : hops_by(graph, distances, graph->first[s] + entry, exit.at);
    char *line = hops == least ? append_copy(text, shortest, strlen(shortest))
                               : append_copy(text, longer, strlen(longer));
    put_digits(line + strlen("0x"), 4, lid, 16);
    put_digits(line + strlen("0x0000 : "), 3, entry, 10);
    put_digits(line + strlen("0x0000 : 000  : "), 2, MIN(hops + last, 99), 10);
    if (hops != least)
        put_digits(line + strlen("0x0000 : 000  : 00   : No "), 2, MIN(least + last, 99), 10);
}

static void dump_fdbs(Output *out, const void *source)
{
    const Plan *plan = ((const DumpSource *)source)->plan;
    g_auto(Graph) graph = {0};
    graph_init(&graph, plan->snap, plan->routing);
    g_autofree uint8_t *distances = distances_find(&graph);
    for_each_dumped_switch (node, plan->snap, out) {
        g_string_append_printf(
            out->text, "dump_ucast_routes: Switch " GUID_FMT "\nLID    : Port : Hops : Optimal\n",
            node->guid);
        for (Lid lid = 1; lid <= plan->addresses->top; lid++)
            append_fdb_line(out->text, plan, &graph, distances, (size_t)(node - plan->snap->nodes),
                            lid);
    }
}

static void make_matrix_tail(GString *text, const Plan *plan, size_t s)
{
    g_string_append_printf(text, " # portguid " GUID_FMT "\n",
                           node_port(plan->snap, &plan->snap->nodes[s], 0)->guid);
}

static void append_hex(GString *text, unsigned number, unsigned n_digits)
{
    while (n_digits-- > 0)
        g_string_append_c(text, "0123456789abcdef"[number >> 4 * n_digits & 0xF]);
}

static void dump_lid_matrix(Output *out, const void *source)
{
    const Plan *plan = ((const DumpSource *)source)->plan;
    g_auto(Graph) graph = {0};
    graph_init(&graph, plan->snap, plan->routing);
    g_autofree uint8_t *distances = distances_find(&graph);
    g_auto(Pieces) tails = pieces_make(plan, graph.n_switches, make_matrix_tail);
    for_each_dumped_switch (node, plan->snap, out) {
        size_t s = (size_t)(node - plan->snap->nodes);
        g_string_append_printf(out->text, "Switch: guid " GUID_FMT "\n", node->guid);
        for (Lid lid = 1; lid <= plan->addresses->top; lid++) {
            Exit exit = plan->routing->exits[lid];
            if (exit.port != 0)
                continue;
            append_hex(g_string_append(out->text, "0x"), lid, 4);
            append_hex(g_string_append(out->text, ": "), distances[s * graph.n_switches + exit.at],
                       2);
            for (PortId channel = graph.first[s] + 1; channel < graph.first[s + 1]; channel++)
                append_hex(g_string_append_c(out->text, ' '),
                           hops_by(&graph, distances, channel, exit.at), 2);
            append_piece(out->text, &tails, exit.at);
        }
    }
}

static void append_sl_map(GString *text, const Plan *plan, const Port *in, const Port *out)
{
    static const QosTables none;
    const Policy *policy = plan->grants->policy;
    uint8_t vls[LANE_MAP_SLS];
    char ports[16];
    lanes_map(&plan->routing->lanes, plan->snap, in, out,
              (policy->has_qos ? &policy->tables[QOS_SWITCH_PORT] : &none)->lane_of, vls);
    snprintf(ports, sizeof ports, "%-3u %-3u :", in->number, out->number);
    g_string_append(text, ports);
    for (size_t sl = 0; sl < LANE_MAP_SLS; sl++)
        append_copy(text, &" 0  1  2  3  4  5  6  7  8  9  10 11 12 13 14 15"[3 * vls[sl]], 3);
    g_string_append_c(text, '\n');
}

static void dump_sl2vl(Output *out, const void *source)
{
    static const char rule[] = "#--------------------------------------------------------\n";
    const DumpSource *dump = source;
    const Snapshot *snap = dump->plan->snap;
    for_each_dumped_switch (node, snap, out) {
        const Port *port_0 = node_port(snap, node, 0);
        g_string_append_printf(out->text, "Switch " GUID_FMT ", base LID %u, \"", port_0->guid,
                               plan_lid(dump->plan, port_0));
        output_name(out->text, node->description, "\"");
        g_string_append_printf(
            out->text, "\"\n#in out : 0  1  2  3  4  5  6  7  8  9  10 11 12 13 14 15\n%s", rule);
        for_each_port (leaving, snap, node) {
            bool is_set = port_carries(leaving) &&
                          (dump->plan->grants->policy->has_qos || port_is_trunk(snap, leaving));
            for (const Port *in = port_0; is_set && in <= port_0 + node->n_ports; in++)
                append_sl_map(out->text, dump->plan, in, leaving);
        }
        g_string_append_printf(out->text, "%s\n", rule);
    }
}

static void append_multicast_block(GString *text, const DumpedMasks *first, const DumpedMasks *end)
{
    for (unsigned lane = 0; lane < MFT_BLOCK_SIZE; lane++) {
        bool has_line = false;
        for (const DumpedMasks *at = first; at < end; at++) {
            for (unsigned mask = get16(at->masks, WORD_AT(lane)); mask; mask &= mask - 1) {
                if (!has_line)
                    g_string_append_printf(text, "0x%04X :",
                                           LID_FIRST_MULTICAST +
                                               (unsigned)at->block * MFT_BLOCK_SIZE + lane);
                g_string_append_printf(text, " 0x%03X ",
                                       at->position * MFT_PORTS_PER_MASK + __builtin_ctz(mask));
                has_line = true;
            }
        }
        g_string_append(text, has_line ? "\n" : "");
    }
}

static void dump_mcfdbs(Output *out, const void *source)
{
    const DumpSource *dump = source;
    if (!dump->multicast || !dump->multicast->len)
        return;
    const DumpedMasks *all = (const DumpedMasks *)dump->multicast->data,
                      *last = all + dump->multicast->len - 1;
    for (const DumpedMasks *first = all, *end = all; first <= last && output_goes_on(out);
         first = end) {
        while (end <= last && end->at == first->at && end->block == first->block)
            end++;
        if (first == all || first[-1].at != first->at)
            g_string_append_printf(out->text, "\nSwitch " GUID_FMT "\nLID    : Out Port(s)\n",
                                   dump->plan->snap->nodes[first->at].guid);
        append_multicast_block(out->text, first, end);
    }
}

void dump_host_order(Output *out, const void *source)
{
    const Plan *plan = ((const DumpSource *)source)->plan;
    for (size_t i = 0; i < plan->routing->n_ordered_hosts && output_goes_on(out); i++) {
        Lid lid = plan->routing->host_order[i];
        const Port *host = plan_port(plan, lid);
        append_hex(g_string_append(out->text, "0x"), lid, 4);
        g_string_append_c(out->text, '\t');
        g_string_append(out->text, host ? port_node(plan->snap, host)->description : "DUMMY");
        g_string_append_c(out->text, '\n');
    }
}

static void dump_roots(Output *out, const void *source)
{
    const Plan *plan = ((const DumpSource *)source)->plan;
    for_each_dumped_switch (node, plan->snap, out) {
        if (plan->routing->levels[node - plan->snap->nodes] + 1U == plan->routing->n_levels)
            g_string_append_printf(out->text, GUID_FMT "\n", node->guid);
    }
}

bool dumps_write(const char *folder, DumpKinds kinds, const DumpSource *source,
                 const atomic_bool *is_cancelled, GError **error)
{
    const Routing *routing = source->plan->routing;
    bool has_lanes = source->plan->grants->policy->has_qos || routing->lanes.plan != LANES_FLAT;
    const struct {
        const char *name;
        DumpKinds kind;
        Writer *writer; /* NULL if it does not apply */
    } files[] = {
        {"opensm-subnet.lst", DUMP_LINKS, dump_subnet},
        {"opensm-ftree-ca-order.dump", DUMP_LINKS,
         routing->n_ordered_hosts ? dump_host_order : NULL},
        {"opensm-updn-roots.dump", DUMP_LINKS, routing->levels ? dump_roots : NULL},
        {"opensm.mcfdbs", DUMP_MULTICAST, dump_mcfdbs},
        {"opensm.fdbs", DUMP_UNICAST, dump_fdbs},
        {"opensm-sl2vl.dump", DUMP_UNICAST, has_lanes ? dump_sl2vl : NULL},
        {"opensm-lid-matrix.dump", DUMP_UNICAST, dump_lid_matrix},
        {"opensm-lfts.dump", DUMP_UNICAST, dump_lfts},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = g_build_filename(folder, files[i].name, NULL);
        if (!(kinds & files[i].kind))
            continue;
        if (!files[i].writer)
            unlink(path);
        else if (!output_replace(path, files[i].writer, source, is_cancelled, error))
            return false;
    }
    return true;
}
