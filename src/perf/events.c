#include "perf/events.h"

Event *event_ref(Event *event)
{
    return g_rc_box_acquire(event);
}

static void event_clear(void *data)
{
    Event *event = data;
    g_free((char *)event->ends[0].description);
    g_free((char *)event->ends[1].description);
    g_free(event->text);
}

void event_unref(Event *event)
{
    g_rc_box_release_full(event, event_clear);
}

void events_clear(Events *events)
{
    for (size_t i = 0; i < MOST_EVENTS; i++)
        g_clear_pointer(&events->ring[i], event_unref);
}

Event *events_add(Events *events, const char *kind, const LinkEnd *ends, const char *format, ...)
{
    Event **slot = &events->ring[events->count % MOST_EVENTS];
    g_clear_pointer(slot, event_unref);
    Event *event = *slot = g_rc_box_new(Event);
    va_list args;
    va_start(args, format);
    *event =
        (Event){++events->count, g_get_real_time(), kind, .text = g_strdup_vprintf(format, args)};
    va_end(args);
    for (size_t i = 0; ends && i < 2; i++)
        event->ends[i] = (LinkEnd){ends[i].guid, g_strdup(ends[i].description), ends[i].number};
    return event;
}

GPtrArray *events_list(const Events *events)
{
    GPtrArray *list = g_ptr_array_new_with_free_func((GDestroyNotify)event_unref);
    for (uint64_t i = events->count - MIN(events->count, MOST_EVENTS); i < events->count; i++)
        g_ptr_array_add(list, event_ref(events->ring[i % MOST_EVENTS]));
    return list;
}
