/* The fabric's health, cable by cable. */
#include "service/console.h"

#include <string.h>

#include "base/error.h"
#include "perf/wording.h"

enum { DEFAULT_EVENTS = 50 };

typedef struct {
    Service *service;
    ReplyWriter *write;
    char **words;
    Reply *reply;
} Pending;

void console_off_the_loop(Service *service, ReplyWriter *write, char **words, Reply *reply)
{
    if (console_require_plan(service, reply))
        desk_submit(&service->desk, write, health_view(&service->manager->health), g_strdupv(words),
                    reply);
}

static void on_readings(void *data)
{
    g_autofree Pending *pending = data;
    console_off_the_loop(pending->service, pending->write, pending->words, pending->reply);
    g_strfreev(pending->words);
}

void console_after_reading(Service *service, Wish wish, ReplyWriter *write, char **words,
                           Reply *reply)
{
    Pending pending = {service, write, g_strdupv(words), reply};
    health_await(&service->manager->health, wish, on_readings, g_memdup2(&pending, sizeof pending));
}

static bool write_listing(FabricView *view, Question question, Reply *reply, GError **error)
{
    g_autoptr(Listing) listing = listing_new(view, &question, error);
    if (!listing)
        return false;
    if (!view->readings && (question.kind == LIST_ERRORS || question.kind == LIST_TOP))
        return error_set(error, ERR_NOT_FOUND, "no counters could be read yet; see \"perfmgr\"");
    json_object_update_new(reply->result, listing_json(listing, view));
    reply_set(reply, "links", json_array());
    for (size_t i = 0; i < listing->ids->len; i++) {
        Link link = listing_link(listing, view, i);
        link_append(reply->text, &link, question.kind);
        reply_append(reply, "links", link_json(&link, false));
    }
    listing_append_summary(reply->text, listing, view, question.kind);
    return true;
}

static bool write_links(FabricView *view, char **words, Reply *reply, GError **error)
{
    ListingKind kind = words_take(words, "--problems") ? LIST_PROBLEMS : LIST_LINKS;
    if (words[0] && words[1])
        return error_set(error, ERR_INVALID, "name one node, in quotes if it has spaces");
    return write_listing(view, (Question){kind, .node = words[0]}, reply, error);
}

static bool write_errors(FabricView *view, char **words, Reply *reply, GError **error)
{
    return write_listing(view, (Question){LIST_ERRORS, .node = words[0]}, reply, error);
}

static bool write_top(FabricView *view, char **words, Reply *reply, GError **error)
{
    return write_listing(view, (Question){LIST_TOP, .count = words[0]}, reply, error);
}

static bool write_path(FabricView *view, char **words, Reply *reply, GError **error)
{
    return write_listing(view, (Question){LIST_PATH, words[0], .target = words[1]}, reply, error);
}

static bool write_events(FabricView *view, char **words, Reply *reply, GError **error)
{
    const GPtrArray *all = view->events;
    size_t count = DEFAULT_EVENTS;
    if (!listing_parse_count(words[0], &count, error))
        return false;
    reply_set(reply, "events", json_array());
    for (size_t i = all->len - MIN(count, all->len); i < all->len; i++) {
        event_append(reply->text, all->pdata[i]);
        reply_append(reply, "events", event_json(all->pdata[i]));
    }
    if (!all->len)
        reply_line(reply, "Nothing has happened yet.");
    return true;
}

static void links(void *service, char **words, Reply *reply)
{
    console_after_reading(service, WANT_ANY, write_links, words, reply);
}

void console_errors(void *service, char **words, Reply *reply)
{
    console_after_reading(service, reply->may_change ? WANT_NEW : WANT_RECENT, write_errors, words,
                          reply);
}

static void top(void *service, char **words, Reply *reply)
{
    console_after_reading(service, WANT_RATES, write_top, words, reply);
}

static void path(void *service, char **words, Reply *reply)
{
    console_after_reading(service, WANT_ANY, write_path, words, reply);
}

static void events(void *data, char **words, Reply *reply)
{
    Service *service = data;
    desk_submit(&service->desk, write_events, health_view(&service->manager->health),
                g_strdupv(words), reply);
}

const Command console_health_commands[] = {
    {"links", "[--problems] [NODE]", 0, 2, false, "Every cable, those with problems first.", links},
    {"errors", "[NODE]", 0, 1, false, "Read the counters, and list the cables with errors.",
     console_errors},
    {"top", "[COUNT]", 0, 1, false, "The busiest cables.", top},
    {"path", "FROM TO", 2, 2, false, "The cables from one node or LID to another.", path},
    {"events", "[COUNT]", 0, 1, false, "What has lately happened.", events},
    {"perfmgr", "[ORDER...]", 0, 3, false,
     "The performance manager; \"perfmgr help\" lists its orders.", console_perfmgr},
    {"pm", "[ORDER...]", 0, 3, false, "The same.", console_perfmgr},
    {0},
};
