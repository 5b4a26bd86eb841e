#include "report/render.h"

#include <math.h>

#include "report/map.h"

enum {
    HEADER_HEIGHT = 96,
    LEAST_WIDTH = 860,
    EDGE = 50,
    LINE_HEIGHT = 18,
    N_SHADES = 7,
    SWATCH_WIDTH = 64
};

/* From idle to the top of the scale, darker at each step, so that it reads without colour too. */
static const struct {
    const char *line, *fill;
} shades[N_SHADES] = {{"#b9c4ce", "#eef1f4"}, {"#8fbfdc", "#dcebf5"}, {"#5fb3b3", "#cdeae6"},
                      {"#6aae4f", "#dcefc4"}, {"#d9a514", "#fdeaa7"}, {"#e8690b", "#fcc690"},
                      {"#b3122a", "#f49a9a"}};

/* The trunks that share a curve. */
typedef struct {
    uint64_t key;
    PortId busiest;
    unsigned n_cables;
    double pressure;
} Bundle;

typedef struct {
    const Study *study;
    const Snapshot *snap;
    const Map *map;
    GString *text;
    double top_pressure;
} Painter;

static void G_GNUC_PRINTF(2, 3) paint(Painter *painter, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *markup = g_markup_vprintf_escaped(format, args);
    va_end(args);
    g_string_append(painter->text, markup);
}

static double pressure_at(const Painter *painter, PortId id)
{
    return quality_pressure(&painter->study->quality, painter->snap, id);
}

static size_t shade_of(const Painter *painter, double pressure)
{
    return (size_t)MIN(pressure / painter->top_pressure * N_SHADES, N_SHADES - 1);
}

static int compare_keys(const void *a, const void *b)
{
    const Bundle *x = a, *y = b;
    return (x->key > y->key) - (x->key < y->key);
}

static int compare_pressures(const void *a, const void *b)
{
    const Bundle *x = a, *y = b;
    return (x->pressure > y->pressure) - (x->pressure < y->pressure);
}

static uint64_t bundle_key(const Map *map, uint64_t a, uint64_t b)
{
    uint64_t x = map->switches[a].stack, y = map->switches[b].stack;
    return x == y ? UINT64_C(1) << 63 | MIN(a, b) << 32 | MAX(a, b) : MIN(x, y) << 32 | MAX(x, y);
}

/* The coolest first, so that the busiest are drawn on top. */
static GArray *find_bundles(const Painter *painter)
{
    const Snapshot *snap = painter->snap;
    GArray *bundles = g_array_new(FALSE, FALSE, sizeof(Bundle));
    for (PortId id = 0; id < snap->n_ports; id++) {
        const Port *port = &snap->ports[id];
        if (!port_is_trunk(snap, port))
            continue;
        Bundle one_way = {bundle_key(painter->map, port->node, port_peer(snap, port)->node), id,
                          id < port->peer, pressure_at(painter, id)};
        g_array_append_val(bundles, one_way);
    }
    g_array_sort(bundles, compare_keys);
    Bundle *all = (Bundle *)bundles->data;
    guint count = 0;
    for (size_t i = 0; i < bundles->len; i++) {
        if (!count || all[count - 1].key != all[i].key) {
            all[count++] = all[i];
            continue;
        }
        Bundle *bundle = &all[count - 1];
        unsigned n_cables = bundle->n_cables + all[i].n_cables;
        *bundle = all[i].pressure > bundle->pressure ? all[i] : *bundle;
        bundle->n_cables = n_cables;
    }
    g_array_sort(g_array_set_size(bundles, count), compare_pressures);
    return bundles;
}

static const char *label_at(const Painter *painter, PortId id)
{
    return painter->map->labels[painter->snap->ports[id].node];
}

static void begin_path(Painter *painter, PortId from)
{
    const Port *port = &painter->snap->ports[from];
    MapCurve c = map_curve(painter->map, port->node, port_peer(painter->snap, port)->node);
    paint(painter, "<path d=\"M%.0f %.0fC%.0f %.0f %.0f %.0f %.0f %.0f\" ", c.from.x, c.from.y,
          c.leave.x, c.leave.y, c.arrive.x, c.arrive.y, c.to.x, c.to.y);
}

static char *name_trunk(const Painter *painter, PortId from)
{
    const Port *port = &painter->snap->ports[from];
    return g_strdup_printf("%s port %u to %s port %u", label_at(painter, from), port->number,
                           label_at(painter, port->peer), port_peer(painter->snap, port)->number);
}

/* A crowd of lines is drawn thinner and fainter. */
static void paint_bundles(Painter *painter)
{
    g_autoptr(GArray) bundles = find_bundles(painter);
    double boldness = CLAMP(sqrt(80.0 / MAX(bundles->len, 1)), 0.35, 1);
    paint(painter, "<g fill=\"none\" stroke-opacity=\"%.2f\">\n", 0.35 + 0.55 * boldness);
    for (size_t i = 0; i < bundles->len; i++) {
        const Bundle *bundle = &g_array_index(bundles, Bundle, i);
        g_autofree char *name = name_trunk(painter, bundle->busiest);
        bool is_hot = shade_of(painter, bundle->pressure) >= N_SHADES - 2;
        double width = MAX(1.6 * boldness * pow(bundle->n_cables, 0.3), 0.8);
        begin_path(painter, bundle->busiest);
        paint(painter,
              "stroke=\"%s\" stroke-width=\"%.1f\"><title>%u cables; the busiest, %s, has %" PRIu64
              " host pairs</title></path>\n",
              shades[shade_of(painter, bundle->pressure)].line, is_hot ? MAX(width, 2.5) : width,
              bundle->n_cables, name, painter->study->quality.loads[bundle->busiest]);
    }
    const GArray *loop = painter->study->loop;
    for (size_t i = 0; loop && i < loop->len; i++) {
        begin_path(painter, g_array_index(loop, LoopStep, i).from);
        paint(painter, "stroke=\"black\" stroke-opacity=\"1\" stroke-width=\"3\" "
                       "stroke-dasharray=\"8 5\"/>\n");
    }
    paint(painter, "</g>\n");
}

static void paint_switch(Painter *painter, NodeId s, bool is_marked)
{
    const Snapshot *snap = painter->snap;
    const MapSwitch *at = &painter->map->switches[s];
    double pressure = 0, baseline = at->box.y + at->box.height - 4;
    for_each_port (port, snap, &snap->nodes[s]) {
        if (port_is_trunk(snap, port))
            pressure = MAX(pressure, MAX(pressure_at(painter, (PortId)(port - snap->ports)),
                                         pressure_at(painter, port->peer)));
    }
    paint(painter,
          "<g><title>%s (" GUID_FMT
          "), %u hosts</title><rect x=\"%.0f\" y=\"%.0f\" width=\"%.0f\" height=\"%.0f\" "
          "fill=\"%s\" stroke=\"#7b8691\" stroke-width=\"0.7\"/>"
          "<text x=\"%.0f\" y=\"%.0f\">%s</text>",
          snap->nodes[s].description, snap->nodes[s].guid, at->n_hosts, at->box.x, at->box.y,
          at->box.width + at->hosts.width, at->box.height,
          node_is_served(snap, &snap->nodes[s]) ? shades[shade_of(painter, pressure)].fill
                                                : "white",
          at->box.x + 3, baseline, painter->map->labels[s]);
    if (at->n_hosts)
        paint(painter,
              "<text x=\"%.0f\" y=\"%.0f\" text-anchor=\"end\" fill=\"#4a5560\" "
              "font-style=\"italic\">%u</text>",
              at->hosts.x + at->hosts.width - 3, baseline, at->n_hosts);
    if (is_marked)
        paint(painter,
              "<rect x=\"%.0f\" y=\"%.0f\" width=\"%.0f\" height=\"%.0f\" fill=\"none\" "
              "stroke=\"black\" stroke-width=\"2\"/>",
              at->box.x + 1, at->box.y + 1, at->box.width + at->hosts.width - 2,
              at->box.height - 2);
    paint(painter, "</g>\n");
}

static void paint_header(Painter *painter)
{
    const Study *study = painter->study;
    paint(painter,
          "<text x=\"%d\" y=\"30\" font-size=\"17\" font-weight=\"bold\">%u hosts on %u switches, "
          "%s engine</text>\n"
          "<text x=\"%d\" y=\"52\">Busiest link %" PRIu64 " host pairs, lower bound %" PRIu64
          ". Bandwidth %.3f. %" PRIu64 " lost pairs. %s.</text>\n",
          EDGE, study->quality.n_hosts, painter->snap->n_switches,
          engine_name(study->plan->routing->engine), EDGE, study->quality.busiest_link,
          study->quality.lower_bound, study->patterns.bandwidth, study->quality.lost_pairs,
          study->loop && study->loop->len ? "The dashed cables form a credit loop"
                                          : "No credit loop");
    for (int i = 0; i < N_SHADES; i++)
        paint(painter,
              "<rect x=\"%d\" y=\"62\" width=\"%d\" height=\"12\" fill=\"%s\"/><rect x=\"%d\" "
              "y=\"74\" width=\"%d\" height=\"4\" fill=\"%s\"/>"
              "<text x=\"%d\" y=\"92\" font-size=\"11\">%.0f</text>\n",
              EDGE + i * SWATCH_WIDTH, SWATCH_WIDTH, shades[i].fill, EDGE + i * SWATCH_WIDTH,
              SWATCH_WIDTH, shades[i].line, EDGE + i * SWATCH_WIDTH,
              painter->top_pressure * i / N_SHADES);
    paint(painter,
          "<text x=\"%d\" y=\"72\" font-size=\"11\">Host pairs on the busiest cable of a line or "
          "switch,</text>"
          "<text x=\"%d\" y=\"86\" font-size=\"11\">scaled by rate. A switch's hosts are in "
          "italics.</text>\n",
          EDGE + N_SHADES * SWATCH_WIDTH + 12, EDGE + N_SHADES * SWATCH_WIDTH + 12);
}

static void paint_busiest(Painter *painter, const PortId *ports, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        LinkRate rate = painter->snap->ports[ports[i]].rate;
        g_autofree char *name = name_trunk(painter, ports[i]);
        if (i == 0)
            paint(painter,
                  "<text x=\"%d\" font-weight=\"bold\">The busiest cables, whose switches are "
                  "outlined</text>\n",
                  EDGE);
        paint(painter, "<text x=\"%d\" y=\"%zu\">%" PRIu64 " pairs at %s from %s</text>\n", EDGE,
              (i + 1) * LINE_HEIGHT, painter->study->quality.loads[ports[i]],
              link_rate_name(rate).text, name);
    }
}

void study_write_svg(Output *out, const void *source)
{
    const Study *study = source;
    const Snapshot *snap = study->plan->snap;
    g_autoptr(Map) map = map_new(study->plan);
    Painter painter = {study, snap, map, out->text, 0};
    PortId busiest[N_BUSIEST_SHOWN];
    size_t n_busiest = quality_busiest(&study->quality, snap, busiest, N_BUSIEST_SHOWN);
    /* So that an even load near the lower bound does not look alarming. */
    painter.top_pressure = MAX(n_busiest ? pressure_at(&painter, busiest[0]) : 1,
                               2.0 * (double)study->quality.lower_bound);
    while (n_busiest &&
           pressure_at(&painter, busiest[n_busiest - 1]) <= (double)study->quality.lower_bound)
        n_busiest--;
    g_autofree bool *is_marked = g_new0(bool, snap->n_switches + 1);
    for (const PortId *id = busiest; id < busiest + n_busiest; id++)
        is_marked[snap->ports[*id].node] = is_marked[port_peer(snap, &snap->ports[*id])->node] =
            true;

    /* The words round the map grow with it, since a wide picture is seen from further away. */
    double width = MAX(map->width, LEAST_WIDTH), zoom = MAX(width / 1400, 1);
    double map_end = zoom * HEADER_HEIGHT + map->height,
           height = map_end + zoom * (double)(n_busiest ? n_busiest + 1 : 0) * LINE_HEIGHT;
    paint(
        &painter,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %.0f %.0f\" "
        "font-family=\"sans-serif\" font-size=\"13\">\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n<g transform=\"scale(%.2f)\">\n",
        width, height, zoom);
    paint_header(&painter);
    paint(
        &painter,
        "</g>\n<g transform=\"translate(%.0f %.0f)\" font-family=\"monospace\" font-size=\"%d\">\n",
        (width - map->width) / 2, zoom * HEADER_HEIGHT, MAP_FONT_SIZE);
    paint_bundles(&painter);
    for (NodeId s = 0; s < snap->n_switches; s++)
        paint_switch(&painter, s, is_marked[s]);
    paint(&painter, "</g>\n<g transform=\"translate(0 %.0f) scale(%.2f)\">\n", map_end, zoom);
    paint_busiest(&painter, busiest, n_busiest);
    paint(&painter, "</g>\n</svg>\n");
}
