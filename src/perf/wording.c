#include "perf/wording.h"

#include <time.h>

#include "base/quantity.h"
#include "report/json.h"

static json_t *end_json(const LinkEnd *end)
{
    return json_named_port(end->description, end->guid, end->number);
}

static json_t *totals_json(const PortTally *tally, CounterSet counters, bool with_zeros)
{
    json_t *totals = json_object();
    for_each_counter (c, counters & tally->known) {
        if (with_zeros || tally->total[c])
            json_object_set_new(totals, counter_kinds[c].key,
                                json_integer((json_int_t)MIN(tally->total[c], INT64_MAX)));
    }
    return totals;
}

static json_t *link_end_json(const Link *link, size_t end, bool with_all_counters)
{
    json_t *object = end_json(&link->ends[end]);
    const PortTally *tally = link->tallies[end];
    if (!tally)
        return object;
    json_object_set_new(object, "errors", totals_json(tally, ERROR_COUNTERS, false));
    json_object_update_new(object, totals_json(tally, COUNTER_BIT(COUNTER_SENT_BYTES), true));
    json_object_set_new(object, "transmit_bytes_per_second",
                        json_integer((json_int_t)MIN(link->bytes_per_second[end], 1e18)));
    if (with_all_counters)
        json_object_set_new(object, "counters", totals_json(tally, tally->known, true));
    if (!tally->saturated)
        return object;
    json_t *saturated = json_array();
    for_each_counter (c, tally->saturated)
        json_array_append_new(saturated, json_string(counter_kinds[c].key));
    json_object_set_new(object, "saturated", saturated);
    return object;
}

static bool has_load(const Link *link)
{
    return link->state < LINK_HELD && ((link->tallies[0] && link->tallies[0]->has_rates) ||
                                       (link->tallies[1] && link->tallies[1]->has_rates));
}

json_t *link_json(const Link *link, bool with_all_counters)
{
    json_t *problems = json_array();
    for (Problem problem = 0; problem < N_PROBLEMS; problem++)
        if (link->problems >> problem & 1)
            json_array_append_new(problems, json_string(problem_names[problem]));
    return json_pack(
        "{s:o, s:o, s:s, s:o, s:o, s:o, s:i, s:o}", "from",
        link_end_json(link, 0, with_all_counters), "to", link_end_json(link, 1, with_all_counters),
        "state", link_state_name(link->state), "rate", json_rate(link->rate), "capable_rate",
        json_rate(link->capable_rate), "load", has_load(link) ? json_real(link->load) : json_null(),
        "recent_failures", link->n_failures, "problems", problems);
}

json_t *listing_json(const Listing *listing, const FabricView *view)
{
    const Readings *readings = view->readings;
    json_t *problems = json_object();
    for (Problem problem = 0; problem < N_PROBLEMS; problem++)
        json_object_set_new(problems, problem_names[problem],
                            json_integer((json_int_t)listing->n_with[problem]));
    return json_pack("{s:I, s:o, s:o, s:I}", "matching", (json_int_t)listing->n_matching,
                     "problems", problems, "counters_age_seconds",
                     readings ? json_real(duration_seconds(view->now - readings->ended_at))
                              : json_null(),
                     "unread_agents", readings ? (json_int_t)readings->n_agents_failed : 0);
}

json_t *event_json(const Event *event)
{
    return json_pack("{s:I, s:I, s:s, s:s, s:o*, s:o*}", "serial", (json_int_t)event->serial,
                     "time", (json_int_t)(event->time / G_USEC_PER_SEC), "kind", event->kind,
                     "text", event->text, "from",
                     event->ends[0].guid ? end_json(&event->ends[0]) : NULL, "to",
                     event->ends[1].guid ? end_json(&event->ends[1]) : NULL);
}

char *name_ends(const LinkEnd *ends)
{
    g_autofree char *near = name_port(ends[0].description, ends[0].guid, ends[0].number);
    if (!ends[1].guid)
        return g_steal_pointer(&near);
    g_autofree char *far = name_port(ends[1].description, ends[1].guid, ends[1].number);
    return g_strconcat(near, " to ", far, NULL);
}

static void append_problems(GString *text, const Link *link)
{
    if (link->problems >> PROBLEM_ERRORS & 1)
        g_string_append(text, "  [errors rising]");
    if (link->problems >> PROBLEM_FLAPPING & 1)
        g_string_append_printf(text, "  [flapping: down %u times]", link->n_failures);
    if (link->problems >> PROBLEM_DEGRADED & 1)
        g_string_append_printf(text, "  [degraded: could be %s]",
                               link_rate_name(link->capable_rate).text);
    if (link->problems >> PROBLEM_CONGESTED & 1)
        g_string_append(text, "  [congested]");
    if (link->state != LINK_IN_USE)
        g_string_append_printf(text, "  [%s]", link_state_name(link->state));
}

static void append_errors(GString *text, const Link *link, size_t end)
{
    const PortTally *tally = link->tallies[end];
    if (!tally || !counters_sum(tally->total, ERROR_COUNTERS))
        return;
    g_string_append_printf(text, "          at \"%s\" port %u: ", link->ends[end].description,
                           link->ends[end].number);
    counters_append(text, tally->total, ERROR_COUNTERS, tally->saturated);
    g_string_append_c(text, '\n');
}

void link_append(GString *text, const Link *link, ListingKind kind)
{
    g_autofree char *name = name_ends(link->ends);
    if (kind == LIST_TOP)
        g_string_append_printf(text, "%5.1f%% %9.3f Gb/s  ", link->load * 100,
                               link->bytes_per_second[0] * 8e-9);
    g_string_append_printf(text, "%-7s %s",
                           link->rate.lanes ? link_rate_name(link->rate).text : "-", name);
    append_problems(text, link);
    g_string_append_c(text, '\n');
    for (size_t end = 0; end < 2 && (kind == LIST_ERRORS || kind == LIST_PATH ||
                                     link->problems >> PROBLEM_ERRORS & 1);
         end++)
        append_errors(text, link, end);
}

void counters_append_heading(GString *text)
{
    g_string_append(text, "description\tguid\tport");
    for (Counter c = 0; c < N_COUNTERS; c++)
        g_string_append_printf(text, "\t%s", counter_kinds[c].key);
    g_string_append_c(text, '\n');
}

void link_append_counters(GString *text, const Link *link, size_t end, bool as_row)
{
    const PortTally *tally = link->tallies[end];
    const LinkEnd *near = &link->ends[end];
    if (!tally)
        return;
    if (as_row) {
        g_string_append_printf(text, "%s\t" GUID_FMT "\t%u", near->description, near->guid,
                               near->number);
        for (Counter c = 0; c < N_COUNTERS; c++)
            g_string_append_printf(text, tally->known & COUNTER_BIT(c) ? "\t%" PRIu64 : "\t",
                                   tally->total[c]);
        g_string_append_c(text, '\n');
        return;
    }
    g_autofree char *name = name_ends((LinkEnd[]){*near, link->ends[!end]});
    g_string_append_printf(text, "%s\n", name);
    for_each_counter (c, tally->known)
        g_string_append_printf(text, "  %-32s %" PRIu64 "%s\n", counter_kinds[c].key,
                               tally->total[c], tally->saturated & COUNTER_BIT(c) ? "+" : "");
}

static void append_verdict(GString *text, const Listing *listing)
{
    size_t start = g_string_append_c(text, ':')->len;
    for (Problem problem = 0; problem < N_PROBLEMS; problem++)
        if (listing->n_with[problem])
            g_string_append_printf(
                text, "%s %zu %s", text->len > start ? "," : "", listing->n_with[problem],
                problem == PROBLEM_ERRORS ? "with errors rising" : problem_names[problem]);
    g_string_append(text, text->len > start ? "." : " no problem.");
}

void listing_append_summary(GString *text, const Listing *listing, const FabricView *view,
                            ListingKind kind)
{
    const Readings *readings = view->readings;
    if (kind == LIST_ERRORS)
        g_string_append_printf(text, "%zu of %zu links have counted errors.", listing->n_matching,
                               listing->n_judged);
    else
        g_string_append_printf(text, "%zu link%s", listing->n_judged,
                               listing->n_judged == 1 ? "" : "s");
    if (kind != LIST_ERRORS)
        append_verdict(text, listing);
    if (readings)
        g_string_append_printf(text, " Counters were read %.0f s ago.",
                               duration_seconds(view->now - readings->ended_at));
    else
        g_string_append(text, " No counters have been read yet.");
    if (readings && readings->n_agents_failed)
        g_string_append_printf(text, " %zu nodes did not give theirs; \"perfmgr\" names them.",
                               readings->n_agents_failed);
    g_string_append_c(text, '\n');
}

void event_append(GString *text, const Event *event)
{
    time_t seconds = event->time / G_USEC_PER_SEC;
    struct tm local;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%F %T", localtime_r(&seconds, &local));
    g_autofree char *name = event->ends[0].guid ? name_ends(event->ends) : NULL;
    g_string_append_printf(text, "%s  %s%s%s\n", stamp, event->text, name ? ": " : "",
                           name ? name : "");
}
