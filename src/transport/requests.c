#include "transport/requests.h"

#include <string.h>

/* A TID is a serial number over the slot's index. */
enum { SLOT_BITS = 8 };

typedef struct {
    Request *request; /* NULL if the slot is free */
    Lane *lane;
    Micros sent_at;
    uint32_t tid, modifier;
    uint16_t attribute;
    uint64_t key;
    unsigned n_silences, n_spare_keys, timeout_ms;
    bool is_set;
    bool checks_target; /* NodeInfo is asked for in place of the Set */
    /* It is lost or its target is dead, and either way it fills no queue. Leaving it out of the
     * overall window keeps a few silent nodes from stalling everything. */
    bool overdue;
} Slot;

struct Requests {
    Transport *transport;
    Clock *clock;
    Log *log;
    RequestLimits limits;
    RequestCounts counts;
    MadAddress (*address)(const Request *request);
    Slot slots[MOST_REQUESTS_IN_FLIGHT];
    Slot *free_slots[MOST_REQUESTS_IN_FLIGHT];
    unsigned n_free, n_in_window;
    uint32_t serial, n_timeouts;
    uint64_t spare_keys[MOST_SPARE_KEYS], last_key;
    size_t n_spare_keys;
    Lane strangers;
    Lane *first_ready, *last_ready; /* lanes that may send, served in turn */
    Request *spare;
    Timer deadline, starter;
    bool sends_soon; /* so a submit need not start the starter */
};

static Micros overdue_after(const Requests *requests)
{
    return MILLISECONDS(requests->limits.timeout_ms) / 4;
}

/* The kernel reports a timeout first; this is for the failures that it keeps quiet about. */
static Micros lost_after(const Slot *slot)
{
    return MILLISECONDS(slot->timeout_ms) * 9 / 8;
}

static void offer_lane(Requests *requests, Lane *lane)
{
    if (lane->is_ready || !lane->first || lane->n_in_flight >= requests->limits.window_per_device)
        return;
    lane->is_ready = true;
    lane->next_ready = NULL;
    *(requests->first_ready ? &requests->last_ready->next_ready : &requests->first_ready) = lane;
    requests->last_ready = lane;
}

static void leave_window(Requests *requests, Slot *slot)
{
    if (slot->overdue)
        return;
    slot->overdue = true;
    requests->n_in_window--;
    if (slot->lane == &requests->strangers) {
        slot->lane->n_in_flight--;
        offer_lane(requests, slot->lane);
    }
}

static void release(Requests *requests, Slot *slot)
{
    Request *request = g_steal_pointer(&slot->request);
    Batch *batch = request->batch;
    leave_window(requests, slot);
    if (slot->lane != &requests->strangers) {
        slot->lane->n_in_flight--;
        offer_lane(requests, slot->lane);
    }
    requests->free_slots[requests->n_free++] = slot;
    request->next = requests->spare;
    requests->spare = request;
    if (--batch->n_pending == 0)
        batch->done(batch->done_data);
}

static void finish(Requests *requests, Slot *slot, const uint8_t *data, unsigned status)
{
    requests->last_key = slot->key;
    if (!slot->request->batch->cancelled)
        slot->request->kind->finish(slot->request, data, status);
    release(requests, slot);
}

static void choose_key(const Requests *requests, Slot *slot, uint8_t *bytes)
{
    uint64_t prepared = slot->key = get64(bytes, SMP_M_KEY);
    slot->n_spare_keys = 0;
    for (size_t i = 0; i < requests->n_spare_keys; i++)
        if (requests->spare_keys[i] != prepared && ++slot->n_spare_keys == slot->n_silences)
            slot->key = requests->spare_keys[i];
    put(bytes, SMP_M_KEY, slot->key);
}

static void ask_who_is_there(uint8_t *bytes)
{
    put(bytes, MAD_METHOD, METHOD_GET);
    put(bytes, MAD_ATTRIBUTE, ATTR_NODE_INFO);
    put(bytes, MAD_MODIFIER, 0);
    memset(bytes + SMP_DATA_AT, 0, SMP_DATA_SIZE);
}

static unsigned timeout_for(const Requests *requests, const Slot *slot)
{
    bool is_slow = slot->attribute == ATTR_SL2VL && slot->modifier & MODIFIER_ALL_INPUTS;
    return MAX(requests->limits.timeout_ms, is_slow ? requests->limits.long_timeout_ms : 0);
}

static void transmit(Requests *requests, Slot *slot)
{
    uint8_t bytes[MAD_SIZE];
    if (slot->request->batch->cancelled || !slot->request->kind->prepare(slot->request, bytes)) {
        release(requests, slot);
        return;
    }
    choose_key(requests, slot, bytes);
    slot->is_set = get8(bytes, MAD_METHOD) == METHOD_SET;
    slot->checks_target = slot->is_set && slot->lane->node != GUID_NONE &&
                          slot->lane->checked_after != requests->n_timeouts;
    if (slot->checks_target)
        ask_who_is_there(bytes);
    slot->tid = ++requests->serial << SLOT_BITS | (uint32_t)(slot - requests->slots);
    slot->attribute = get16(bytes, MAD_ATTRIBUTE);
    slot->modifier = get32(bytes, MAD_MODIFIER);
    slot->timeout_ms = timeout_for(requests, slot);
    slot->sent_at = clock_now(requests->clock);
    put(bytes, MAD_OWN_TID, slot->tid);
    requests->counts.retried += slot->n_silences && !slot->checks_target;
    requests->counts.sent++;

    g_autoptr(GError) error = NULL;
    Mad mad = {.peer.lid = LID_PERMISSIVE, .length = sizeof bytes, .bytes = bytes};
    if (requests->address)
        mad.peer = requests->address(slot->request);
    if (!requests->transport->send(requests->transport, &mad, slot->timeout_ms, &error))
        log_line(requests->log, LEVEL_VERBOSE, "A request was not sent: %s", error->message);
    if (!timer_is_running(&requests->deadline) || slot->n_silences)
        timer_start_within(&requests->deadline, overdue_after(requests));
}

static void retry_or_give_up(Requests *requests, Slot *slot)
{
    requests->n_timeouts += slot->lane->node != GUID_NONE;
    bool is_brief = slot->request->kind->never_retried;
    unsigned n_retries = slot->n_spare_keys + (is_brief ? 0 : requests->limits.retries);
    if (slot->n_silences++ < n_retries && !(is_brief && slot->is_set)) {
        transmit(requests, slot);
        return;
    }
    requests->counts.unanswered++;
    finish(requests, slot, NULL, STATUS_SILENCE);
}

static void send_ready(void *data)
{
    Requests *requests = data;
    requests->sends_soon = true;
    while (requests->first_ready && requests->n_free &&
           requests->n_in_window < requests->limits.window) {
        Lane *lane = requests->first_ready;
        requests->first_ready = lane->next_ready;
        lane->is_ready = false;

        Slot *slot = requests->free_slots[--requests->n_free];
        *slot = (Slot){.request = lane->first, .lane = lane};
        lane->first = lane->first->next;
        lane->n_in_flight++;
        requests->n_in_window++;
        offer_lane(requests, lane);
        transmit(requests, slot);
    }
    requests->sends_soon = false;
    if (requests->n_free < MOST_REQUESTS_IN_FLIGHT)
        return;
    timer_stop(&requests->deadline);
    g_slice_free_chain(Request, g_steal_pointer(&requests->spare), next);
}

static void on_deadline(void *data)
{
    Requests *requests = data;
    Micros now = clock_now(requests->clock);
    requests->sends_soon = true;
    for (Slot *slot = requests->slots; slot < requests->slots + MOST_REQUESTS_IN_FLIGHT; slot++) {
        if (slot->request && now - slot->sent_at >= overdue_after(requests))
            leave_window(requests, slot);
        if (slot->request && now - slot->sent_at >= lost_after(slot))
            retry_or_give_up(requests, slot);
    }
    if (requests->n_free < MOST_REQUESTS_IN_FLIGHT)
        timer_start(&requests->deadline, overdue_after(requests) / 2);
    send_ready(requests);
}

Requests *requests_new(Transport *transport, Clock *clock, Log *log, RequestLimits limits)
{
    Requests *requests = g_new0(Requests, 1);
    requests->transport = transport;
    requests->clock = clock;
    requests->log = log;
    requests->limits = limits;
    while (requests->n_free < MOST_REQUESTS_IN_FLIGHT) {
        requests->free_slots[requests->n_free] = &requests->slots[requests->n_free];
        requests->n_free++;
    }
    timer_init(&requests->deadline, clock, on_deadline, requests);
    timer_init(&requests->starter, clock, send_ready, requests);
    return requests;
}

static void empty_lane(Lane *lane)
{
    g_slice_free_chain(Request, g_steal_pointer(&lane->first), next);
}

void requests_free(Requests *requests)
{
    for (Lane *lane = requests->first_ready; lane; lane = lane->next_ready)
        empty_lane(lane);
    for (Slot *slot = requests->slots; slot < requests->slots + MOST_REQUESTS_IN_FLIGHT; slot++) {
        if (slot->request) {
            empty_lane(slot->lane);
            g_slice_free(Request, slot->request);
        }
    }
    g_slice_free_chain(Request, requests->spare, next);
    timer_stop(&requests->deadline);
    timer_stop(&requests->starter);
    g_free(requests);
}

void requests_set_limits(Requests *requests, RequestLimits limits)
{
    requests->limits = limits;
}

void requests_set_address(Requests *requests, MadAddress (*address)(const Request *request))
{
    requests->address = address;
}

void requests_set_spare_keys(Requests *requests, const uint64_t *keys, size_t n_keys)
{
    requests->n_spare_keys = MIN(n_keys, MOST_SPARE_KEYS);
    memcpy(requests->spare_keys, keys, requests->n_spare_keys * sizeof *keys);
}

uint64_t requests_last_key(const Requests *requests)
{
    return requests->last_key;
}

RequestCounts requests_counts(const Requests *requests)
{
    return requests->counts;
}

void requests_submit(Requests *requests, Lane *lane, Request request)
{
    Request *copy = requests->spare ? requests->spare : g_slice_new0(Request);
    requests->spare = copy->next;
    *copy = request;
    copy->next = NULL;
    copy->batch->n_pending++;

    lane = lane ? lane : &requests->strangers;
    *(lane->first ? &lane->last->next : &lane->first) = copy;
    lane->last = copy;
    offer_lane(requests, lane);
    if (!requests->sends_soon && !timer_is_running(&requests->starter))
        timer_start(&requests->starter, 0);
}

/* A busy agent's request is left to its deadline, which spaces the tries. */
static bool answers(const Slot *slot, const Mad *mad)
{
    return mad->length >= SMP_DATA_AT + SMP_DATA_SIZE &&
           get8(mad->bytes, MAD_METHOD) == METHOD_GET_RESPONSE &&
           get16(mad->bytes, MAD_ATTRIBUTE) == slot->attribute &&
           !((get32(mad->bytes, MAD_MODIFIER) ^ slot->modifier) & ~MODIFIER_EXTENDED_SPEEDS) &&
           !(get16(mad->bytes, MAD_STATUS) & STATUS_BUSY);
}

static void take_answer(Requests *requests, Slot *slot, const uint8_t *bytes)
{
    unsigned status = get16(bytes, MAD_STATUS);
    const uint8_t *data = status == STATUS_OK ? bytes + SMP_DATA_AT : NULL;
    if (!slot->checks_target) {
        finish(requests, slot, data, status);
    } else if (data && get64(data, NODE_GUID) == slot->lane->node) {
        slot->lane->checked_after = requests->n_timeouts;
        transmit(requests, slot);
    } else {
        finish(requests, slot, NULL, STATUS_SILENCE);
    }
}

void requests_receive(Requests *requests, const Mad *mad)
{
    uint32_t tid = get32(mad->bytes, MAD_OWN_TID);
    Slot *slot = &requests->slots[tid % MOST_REQUESTS_IN_FLIGHT];
    if (!slot->request || slot->tid != tid)
        return;

    requests->sends_soon = true;
    unsigned status = get16(mad->bytes, MAD_STATUS);
    if (mad->timed_out)
        retry_or_give_up(requests, slot);
    else if (status == STATUS_REDIRECT && requests->address)
        finish(requests, slot, mad->bytes + SMP_DATA_AT, status);
    else if (answers(slot, mad))
        take_answer(requests, slot, mad->bytes);
    send_ready(requests);
}
