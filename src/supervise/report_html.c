/* The report as one page that needs no script and fetches nothing. */
#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "supervise/report.h"

enum { WIDTH = 860, HEIGHT = 230, LEFT = 84, RIGHT = 830, TOP = 16, BOTTOM = 200, DIVISIONS = 4 };

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n<style>\n"
    ":root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }\n"
    "body { max-width: 860px; margin: 2em auto; padding: 0 1em }\n"
    "h1 { font: bold 1.2em ui-monospace, monospace; overflow-wrap: anywhere }\n"
    "h2 { font-size: 1em; margin: 1.6em 0 0 }\n"
    "th { text-align: left; vertical-align: top; padding-right: 1.5em }\n"
    "pre { overflow-x: auto }\n"
    "text { fill: currentColor; font-size: 12px }\n"
    ".grid { stroke: #8884 }\n"
    ".data { fill: #2b7bd633; stroke: #2b7bd6; stroke-width: 1.5; stroke-linejoin: round }\n"
    ".mark { stroke: #d9534f; stroke-dasharray: 5 4 }\n"
    "</style>\n";

typedef struct {
    GString *page;
    Micros duration;
    double top;
} Plot;

/* Whole numbers, since a locale could put a comma in any other. */
static int x_of(const Plot *plot, Micros time)
{
    return LEFT + (int)((RIGHT - LEFT) * (double)time / (double)plot->duration);
}

static int y_of(const Plot *plot, double value)
{
    return BOTTOM - (int)((BOTTOM - TOP) * MIN(value / plot->top, 1));
}

static void draw_level(const Plot *plot, const char *class, double value)
{
    g_string_append_printf(plot->page, "<path class=\"%s\" d=\"M%d %dH%d\"/>\n", class, LEFT,
                           y_of(plot, value), RIGHT);
}

static void draw_label(const Plot *plot, int x, int y, const char *anchor, const char *text)
{
    g_string_append_printf(plot->page, "<text x=\"%d\" y=\"%d\" text-anchor=\"%s\">%s</text>\n", x,
                           y, anchor, text);
}

static void draw_mark(const Plot *plot, double value, bool at_left, const char *label)
{
    draw_level(plot, "mark", value);
    draw_label(plot, at_left ? LEFT + 4 : RIGHT, y_of(plot, value) - 4, at_left ? "start" : "end",
               label);
}

/* The scale ends at the first multiple of a power of two that clears highest. */
static Plot open_plot(GString *page, const JobReport *report, const char *title, double highest,
                      char *(*format)(double value))
{
    double step = 0.25;
    while (step * DIVISIONS < highest)
        step *= 2;
    Plot plot = {page, MAX(report->usage.wall_time, 1), step * DIVISIONS};
    g_string_append_printf(page,
                           "<h2>%s</h2>\n<svg viewBox=\"0 0 %d %d\" role=\"img\" "
                           "aria-label=\"%s over time\">\n",
                           title, WIDTH, HEIGHT, title);
    for (int i = 0; i <= DIVISIONS; i++) {
        Micros time = plot.duration * i / DIVISIONS;
        g_autofree char *level = format(step * i);
        g_autofree char *moment = duration_format(time);
        draw_level(&plot, "grid", step * i);
        draw_label(&plot, LEFT - 8, y_of(&plot, step * i) + 4, "end", i ? level : "0");
        draw_label(&plot, x_of(&plot, time), BOTTOM + 20, "middle", i ? moment : "0");
    }
    g_string_append_printf(page, "<path class=\"data\" d=\"M%d %d", LEFT, BOTTOM);
    return plot;
}

static void close_curve(const Plot *plot)
{
    g_string_append_printf(plot->page, "V%dZ\"/>\n", BOTTOM);
}

static char *format_bytes(double value)
{
    return size_format((uint64_t)value);
}

static char *format_cpus(double value)
{
    return g_strdup_printf("%g", value);
}

static void plot_memory(GString *page, const JobReport *report)
{
    const Timeline *timeline = &report->usage.timeline;
    uint64_t peak = report->usage.peak_memory, limit = report->limits.memory;
    Plot plot =
        open_plot(page, report, "Memory", (double)MAX(MAX(peak, limit), MIB(1)), format_bytes);
    for (const Sample *at = timeline->points; at < timeline->points + timeline->length; at++)
        g_string_append_printf(page, "L%d %d", x_of(&plot, at->time),
                               y_of(&plot, (double)at->memory));
    close_curve(&plot);
    draw_mark(&plot, (double)peak, true,
              report->usage.peak_was_sampled ? "peak" : "peak, between samples");
    if (limit)
        draw_mark(&plot, (double)limit, false, "limit");
    g_string_append(page, "</svg>\n");
}

static void plot_cpu(GString *page, const JobReport *report)
{
    const Timeline *timeline = &report->usage.timeline;
    double granted = cpu_set_count(report->cpus);
    Plot plot = open_plot(page, report, "CPUs in use", granted, format_cpus);
    Sample before = {0};
    for (const Sample *at = timeline->points; at < timeline->points + timeline->length; at++) {
        double rate =
            (double)(at->cpu_time - before.cpu_time) / (double)MAX(at->time - before.time, 1);
        g_string_append_printf(page, "V%dH%d", y_of(&plot, rate), x_of(&plot, at->time));
        before = *at;
    }
    close_curve(&plot);
    draw_mark(&plot, granted, false, "granted");
    g_string_append(page, "</svg>\n");
}

G_GNUC_PRINTF(2, 3) static void append_escaped(GString *page, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *markup = g_markup_vprintf_escaped(format, args);
    va_end(args);
    g_string_append(page, markup);
}

char *report_html(const JobReport *report)
{
    g_autofree char *words = g_strjoinv(" ", report->command);
    g_autofree char *command = text_printable(words, 2000);
    g_autofree char *ending = report_ending(report);
    g_autoptr(GPtrArray) facts = report_facts(report);

    GString *page = g_string_new(head);
    append_escaped(page, "<title>tacet: %s</title>\n<h1>%s</h1>\n<p>The job %s.</p>\n<table>\n",
                   command, command, ending);
    for (unsigned i = 0; i < facts->len; i += 2)
        append_escaped(page, "<tr><th>%s</th><td>%s</td></tr>\n", (const char *)facts->pdata[i],
                       (const char *)facts->pdata[i + 1]);
    g_string_append(page, "</table>\n");
    plot_memory(page, report);
    plot_cpu(page, report);
    const char *tree =
        json_string_value(json_object_get(json_object_get(report->extras, "stacks"), "tree"));
    if (tree)
        append_escaped(page, "<h2>Stacks</h2>\n<pre>%s</pre>\n", tree);
    g_string_append(page, "</html>\n");
    return g_string_free(page, FALSE);
}
