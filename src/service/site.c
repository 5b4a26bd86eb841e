#include "service/site.h"

#include <string.h>

#include "base/error.h"
#include "http/metrics.h"
#include "perf/wording.h"
#include "service/console.h"

enum { HTTP_BAD_REQUEST = 400, HTTP_NOT_FOUND = 404, HTTP_UNAVAILABLE = 503 };

/* Builds a file of the page into the program, as a route's function. */
#define EMBED(name, file)                                                                          \
    __asm__(".pushsection .rodata\n" #name "_text: .incbin \"" PAGE_FOLDER file "\"\n"             \
            ".byte 0\n.popsection");                                                               \
    extern const char name##_text[] __attribute__((visibility("hidden")));                         \
    static bool write_##name(HttpCall *call)                                                       \
    {                                                                                              \
        g_string_append(call->body, name##_text);                                                  \
        return false;                                                                              \
    }
EMBED(index, "index.html")
EMBED(style, "page.css")
EMBED(page_script, "page.js")
EMBED(map_script, "map.js")

const Plan *site_require_plan(HttpCall *call)
{
    const Plan *plan = ((SiteView *)call->view)->fabric.plan;
    if (!plan)
        http_fail(call, HTTP_UNAVAILABLE, "this manager has configured no fabric");
    return plan;
}

static bool write_listing(HttpCall *call, Question question)
{
    FabricView *view = &((SiteView *)call->view)->fabric;
    if (call->step == 0) {
        g_autoptr(GError) error = NULL;
        if (!site_require_plan(call))
            return false;
        question.node = http_argument(call, question.kind == LIST_PATH ? "from" : "node");
        question.target = http_argument(call, "to");
        question.count = http_argument(call, "count");
        call->free_state = (GDestroyNotify)listing_free;
        if (!(call->state = listing_new(view, &question, &error)))
            return http_fail(call,
                             error_is(error, ERR_NOT_FOUND) ? HTTP_NOT_FOUND : HTTP_BAD_REQUEST,
                             error->message);
        http_open_list(call, listing_json(call->state, view), "links");
    }
    const Listing *listing = call->state;
    if (call->step == listing->ids->len)
        return http_close_list(call);
    http_begin_item(call);
    Link link = listing_link(listing, view, call->step);
    http_write_json(call, link_json(&link, http_argument(call, "node") != NULL));
    return true;
}

static bool write_links(HttpCall *call)
{
    return write_listing(call, (Question){.kind = LIST_LINKS});
}

static bool write_problems(HttpCall *call)
{
    return write_listing(call, (Question){.kind = LIST_PROBLEMS});
}

static bool write_errors(HttpCall *call)
{
    return write_listing(call, (Question){.kind = LIST_ERRORS});
}

static bool write_top(HttpCall *call)
{
    return write_listing(call, (Question){.kind = LIST_TOP});
}

static bool write_path(HttpCall *call)
{
    return write_listing(call, (Question){.kind = LIST_PATH});
}

static bool write_events(HttpCall *call)
{
    const GPtrArray *all = ((SiteView *)call->view)->fabric.events;
    g_autoptr(GError) error = NULL;
    size_t count = MOST_EVENTS;
    if (!listing_parse_count(http_argument(call, "count"), &count, &error))
        return http_fail(call, HTTP_BAD_REQUEST, error->message);
    json_t *events = json_array();
    for (size_t i = all->len - MIN(count, all->len); i < all->len; i++)
        json_array_append_new(events, event_json(all->pdata[i]));
    return http_write_json(call, json_pack("{s:o}", "events", events));
}

static bool write_status(HttpCall *call)
{
    return http_write_json(call, json_incref(((SiteView *)call->view)->status));
}

static bool write_verdict(HttpCall *call)
{
    const json_t *status = ((SiteView *)call->view)->status;
    const char *state = json_string_value(json_object_get(status, "state"));
    bool is_well = json_is_true(json_object_get(status, "subnet_up")) ||
                   strcmp(state, sm_state_name(SM_STANDBY)) == 0;
    return http_write_verdict(call, is_well ? NULL : "the subnet is not up");
}

static const HttpRoute routes[] = {
    {"/", "text/html; charset=utf-8", write_index},
    {"/page.css", "text/css; charset=utf-8", write_style},
    {"/page.js", "text/javascript; charset=utf-8", write_page_script},
    {"/map.js", "text/javascript; charset=utf-8", write_map_script},
    {"/healthz", TYPE_TEXT, write_verdict},
    {"/metrics", TYPE_METRICS, site_write_metrics},
    {"/api/status", TYPE_JSON, write_status},
    {"/api/links", TYPE_JSON, write_links},
    {"/api/problems", TYPE_JSON, write_problems},
    {"/api/errors", TYPE_JSON, write_errors},
    {"/api/top", TYPE_JSON, write_top},
    {"/api/path", TYPE_JSON, write_path},
    {"/api/events", TYPE_JSON, write_events},
    {"/api/map", TYPE_JSON, site_write_map},
    {0},
};

static void *take_view(void *data, const HttpRoute *route)
{
    Service *service = data;
    SiteView *view = g_new(SiteView, 1);
    *view = (SiteView){health_view(&service->manager->health), NULL};
    if (route->write != write_verdict)
        health_note_watcher(&service->manager->health);
    if (route->write == write_verdict || route->write == write_status ||
        route->write == site_write_metrics)
        view->status = console_status_json(service);
    return view;
}

static void free_view(void *data)
{
    g_autofree SiteView *view = data;
    fabric_view_clear(&view->fabric);
    json_decref(view->status);
}

/* The old server ends first, because the new address may overlap its own. */
bool site_listen(Service *service, const char *address, GError **error)
{
    const HttpSite site = {routes, take_view, free_view, service};
    const char *old = service->site ? service->loaded->config->http_listen : NULL;
    if (g_strcmp0(old, address) == 0)
        return true;
    g_clear_pointer(&service->site, http_server_free);
    if (!address || (service->site = http_server_new(address, &site, service->log, error)))
        return true;
    if (old)
        service->site = http_server_new(old, &site, service->log, NULL);
    return false;
}
