#include "stacks/render.h"

#include <inttypes.h>

#include "stacks/calltree.h"
#include "stacks/summary.h"

/* In pixels. */
enum { WIDTH = 1200, MARGIN = 10, HEADER = 64, ROW = 20, LETTER = 7, NARROWEST = 2 };

typedef enum { SHADE_SPINNING, SHADE_BLOCKED, SHADE_PROGRESSING, SHADE_WAITING, SHADE_MIXED } Shade;

static const struct {
    const char *name, *colour;
} shades[] = {
    {"spinning", "#f29078"}, {"blocked", "#c9b6e4"}, {"progressing", "#9fd6a5"},
    {"waiting", "#a5c8ec"},  {"mixed", "#dcdcdc"},
};

typedef struct {
    GString *boxes;
    int n_rows;
} Drawing;

static Shade shade_of(const CallNode *node)
{
    Shade shade = SHADE_MIXED;
    for (unsigned i = 0; i < node->threads->len; i++) {
        const ThreadReport *thread = node->threads->pdata[i];
        Shade own = thread->waits ? SHADE_WAITING : (Shade)thread->verdict;
        if (i > 0 && own != shade)
            return SHADE_MIXED;
        shade = own;
    }
    return shade;
}

static void append_label(GString *out, int x, int y, int width, const char *text)
{
    long room = width / LETTER;
    if (room < 4)
        return;
    bool fits = g_utf8_strlen(text, -1) <= room;
    g_autofree char *shown =
        g_markup_escape_text(text, fits ? -1 : g_utf8_offset_to_pointer(text, room - 2) - text);
    g_string_append_printf(out, "<text x=\"%d\" y=\"%d\">%s%s</text>", x, y, shown,
                           fits ? "" : "..");
}

static void append_box(GString *out, const CallNode *node, bool name_members, int x, int width,
                       int row)
{
    g_autoptr(GString) label = g_string_new(node->label);
    summary_append_members(g_string_append(label, ": "), node->threads);
    g_autofree char *title = g_markup_escape_text(label->str, -1);
    int y = HEADER + row * ROW;
    g_string_append_printf(out,
                           "<g><title>%s; %" PRIu64 " samples</title>"
                           "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\"/>",
                           title, node->count, x, y, width - 1, ROW - 1,
                           shades[shade_of(node)].colour);
    append_label(out, x + 3, y + ROW - 6, width - 6, name_members ? label->str : node->label);
    g_string_append(out, "</g>\n");
}

/* Where ranks part ways, one among thousands must still be seen. */
static double weight_of(const CallNode *node, const CallNode *parent)
{
    bool parts_ways = node->threads->len < parent->threads->len &&
                      node->count * parent->threads->len * 2 > parent->count * node->threads->len;
    return (double)(parts_ways ? MAX(node->count, parent->count / 5) : node->count);
}

static void draw_children(Drawing *drawing, const CallNode *parent, double x, double width, int row)
{
    double total = (double)parent->count;
    for (unsigned i = 0; i < parent->children->len; i++) {
        const CallNode *node = parent->children->pdata[i];
        total += weight_of(node, parent) - (double)node->count;
    }
    for (unsigned i = 0; i < parent->children->len; i++) {
        const CallNode *node = parent->children->pdata[i];
        double share = width * weight_of(node, parent) / total;
        if (share >= NARROWEST) {
            append_box(drawing->boxes, node, node->threads->len != parent->threads->len, (int)x,
                       (int)(x + share) - (int)x, row);
            drawing->n_rows = MAX(drawing->n_rows, row + 1);
            draw_children(drawing, node, x, share, row + 1);
        }
        x += share;
    }
}

static void append_legend(GString *out)
{
    enum { ENTRY = 120, Y = 34 };
    for (int i = 0; i <= SHADE_MIXED; i++) {
        int x = MARGIN + i * ENTRY;
        g_string_append_printf(out,
                               "<rect x=\"%d\" y=\"%d\" width=\"14\" height=\"14\" fill=\"%s\"/>",
                               x, Y, shades[i].colour);
        append_label(out, x + 20, Y + 11, ENTRY, shades[i].name);
    }
}

void render_svg(const Report *report, GString *out)
{
    g_autoptr(GPtrArray) keys = summary_key_threads(report);
    g_autoptr(CallNode) root = call_tree_of_samples(keys);
    g_autoptr(GString) boxes = g_string_new(NULL);
    Drawing drawing = {boxes, 0};
    draw_children(&drawing, root, MARGIN, WIDTH - 2 * MARGIN, 0);

    g_autofree char *sentence = summary_sentence(report);
    int height = HEADER + drawing.n_rows * ROW + MARGIN;
    g_string_append_printf(out,
                           "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                           "viewBox=\"0 0 %d %d\" font-family=\"monospace\" font-size=\"11.5\">\n"
                           "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
                           WIDTH, height, WIDTH, height);
    append_label(out, MARGIN, 22, WIDTH - 2 * MARGIN, sentence);
    append_legend(out);
    g_string_append_printf(out, "\n%s</svg>\n", boxes->str);
}
