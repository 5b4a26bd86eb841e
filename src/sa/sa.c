/* A request is answered as it arrives, with two exceptions. While the transport is behind, requests
 * are set aside and served host by host, so that a flood costs its sender alone. And a query that
 * proves long starts again in a queue of its own, whose head runs a slice at each turn of the loop.
 */
#include "sa/sa.h"

#include <string.h>

#include "base/throttle.h"
#include "sa/fair_queue.h"
#include "sa/path_records.h"
#include "sa/served.h"

enum { REQUESTS_A_TURN = 64, SHORT_WORK = 512, SHORT_REPLY_BYTES = 16 << 10, WORK_A_TURN = 4096 };

/* The kernel holds a table until it is acknowledged, or for this long, and does not say which. So
 * tables are rationed, in bytes a microsecond, with that much time's worth in credit. */
#define TABLE_HELD_FOR SECONDS(8)
enum { HOST_RATION = 8, TOTAL_RATION = 32, KERNEL_BYTES_A_TABLE = 1024 };
#define RATION_CHECK_PERIOD MILLISECONDS(10)

/* A query that outlasts a turn of the loop, and so perhaps the published plan. */
typedef struct {
    SaRequest *request; /* NULL while none runs */
    SaContext context;
    Query query;
} LongQuery;

struct Sa {
    SaContext context;
    GByteArray *reply;
    SaCounts counts;

    FairQueue set_aside, long_queries;
    LongQuery running;
    Timer turn;
    Throttle all_tables, *tables_of_host; /* by LID */
};

static void take_turn(void *data);

Sa *sa_new(const SaContext *parts)
{
    Sa *sa = g_new(Sa, 1);
    *sa = (Sa){*parts, .reply = g_byte_array_new(),
               .tables_of_host = g_new0(Throttle, LID_FIRST_MULTICAST)};
    fair_queue_init(&sa->set_aside);
    fair_queue_init(&sa->long_queries);
    timer_init(&sa->turn, parts->clock, take_turn, sa);
    return sa;
}

const SaContext *sa_context(const Sa *sa)
{
    return &sa->context;
}

static void end_long_query(LongQuery *running)
{
    if (!running->request)
        return;
    g_clear_pointer(&running->request, g_free);
    g_byte_array_unref(running->query.reply);
    context_set_plan(&running->context, NULL);
}

void sa_free(Sa *sa)
{
    timer_stop(&sa->turn);
    end_long_query(&sa->running);
    fair_queue_clear(&sa->set_aside);
    fair_queue_clear(&sa->long_queries);
    context_set_plan(&sa->context, NULL);
    g_byte_array_unref(sa->reply);
    g_free(sa->tables_of_host);
    g_free(sa);
}

void sa_configure(Sa *sa, const SaSettings *settings)
{
    sa->context.settings = *settings;
}

void sa_publish(Sa *sa, Plan *plan)
{
    context_set_plan(&sa->context, plan);
    registry_publish(sa->context.registry, &sa->context);
    if (!plan)
        end_long_query(&sa->running);
}

SaCounts sa_counts(const Sa *sa)
{
    return sa->counts;
}

/* NULL if the request deserves no answer. */
static const Port *identify(const SaContext *context, const MadAddress *peer, const uint8_t *bytes)
{
    uint64_t key = get64(bytes, SA_KEY);
    if (!context->plan || (key && key != context->settings.key))
        return NULL;
    const Port *port = plan_port(context->plan, peer->lid);
    const Port *claimed = peer->has_grh ? context_port_with_gid(context, peer->gid) : NULL;
    return !claimed || claimed == port ? port : NULL;
}

static Query query_of(const SaContext *context, const SaRequest *request, GByteArray *reply)
{
    const uint8_t *bytes = request->bytes;
    return (Query){.context = context,
                   .plan = context->plan,
                   .settings = &context->settings,
                   .kind = served_kind(get16(bytes, MAD_ATTRIBUTE)),
                   .peer = request->peer,
                   .requester = plan_port(context->plan, request->host),
                   .trusted = get64(bytes, SA_KEY) != 0,
                   .method = get8(bytes, MAD_METHOD),
                   .modifier = get32(bytes, MAD_MODIFIER),
                   .components = get64(bytes, SA_COMPONENTS),
                   .record = bytes + SA_DATA_AT,
                   .reply = reply,
                   .most_bytes = SHORT_REPLY_BYTES,
                   .work_left = SHORT_WORK};
}

static bool wants_table(const Query *query)
{
    return query->method == METHOD_GET_TABLE || query->method == METHOD_GET_MULTI;
}

static unsigned run_query(Query *query, const uint8_t *request)
{
    if (get8(request, MAD_BASE_VERSION) != 1 ||
        get8(request, MAD_CLASS_VERSION) != SA_CLASS_VERSION)
        return STATUS_BAD_VERSION;
    if (!query->kind || query->method >= 32 || !(query->kind->methods & SERVES(query->method)))
        return STATUS_UNSUPPORTED;
    unsigned status = query->kind->answer(query);
    if (query->method == METHOD_GET && query->n_records > 1)
        return SA_TOO_MANY_RECORDS;
    if (query->has_overflowed)
        return SA_NO_RESOURCES;
    if (wants_table(query))
        return status == SA_NO_RECORDS ? STATUS_OK : status;
    return status == STATUS_OK && !query->n_records ? SA_NO_RECORDS : status;
}

static bool has_ration(const Sa *sa, const Throttle *throttle)
{
    return !throttle_wait(throttle, clock_now(sa->context.clock), 2, TABLE_HELD_FOR);
}

static void charge_table(Sa *sa, Lid host, size_t n_bytes)
{
    Micros now = clock_now(sa->context.clock), cost = (Micros)n_bytes + KERNEL_BYTES_A_TABLE;
    throttle_count(&sa->tables_of_host[host], now, cost / HOST_RATION);
    throttle_count(&sa->all_tables, now, cost / TOTAL_RATION);
}

/* A table always goes by RMPP, at its exact length. Nothing else does, because the kernel's own
 * client cannot reassemble. */
static void send_reply(Sa *sa, const Query *query, const SaRequest *request, unsigned status)
{
    bool is_table = wants_table(query) && status == STATUS_OK;
    size_t record_size = status == STATUS_OK && query->n_records ? query->kind->record_size : 0;
    size_t length = SA_DATA_AT + query->n_records * record_size;
    if (query->reply->len < MAD_SIZE)
        g_byte_array_set_size(query->reply, MAD_SIZE);
    uint8_t *bytes = query->reply->data;

    memcpy(bytes, request->bytes, SA_DATA_AT);
    mad_make_response(bytes, status);
    memset(bytes + SA_RMPP_AT, 0, SA_RMPP_SIZE);
    put(bytes, SA_KEY, 0);
    put(bytes, SA_RECORD_WORDS, record_size / 8);
    if (query->method == METHOD_GET_MULTI && query->kind == &multipath_records)
        put(bytes, MAD_ATTRIBUTE, ATTR_PATH_RECORD);
    if (is_table) {
        put(bytes, RMPP_VERSION, 1);
        put(bytes, RMPP_TYPE, RMPP_DATA);
        put(bytes, RMPP_ACTIVE, 1);
    } else {
        memset(bytes + length, 0, MAD_SIZE - length);
    }
    if (wants_table(query))
        charge_table(sa, request->host, query->has_overflowed ? query->most_bytes : length);
    *(status == STATUS_OK ? &sa->counts.answered : &sa->counts.refused) += 1;

    /* A failure here is mostly a client's retry meeting the first answer, and it will ask again. */
    Mad reply = {.peer = request->peer, .length = is_table ? length : MAD_SIZE, .bytes = bytes};
    sa->context.transport->send(sa->context.transport, &reply, 0, NULL);
}

/* The kernel retries after silence and gives up on any status, so one too many gets no answer. */
static void postpone(Sa *sa, FairQueue *queue, const SaRequest *request)
{
    SaRequest stamped = *request;
    stamped.arrived_at = clock_now(sa->context.clock);
    if (fair_queue_push(queue, &stamped))
        timer_start_within(&sa->turn, 0);
    else
        sa->counts.dropped++;
}

static void serve(Sa *sa, const SaRequest *request)
{
    Query query = query_of(&sa->context, request, sa->reply);
    bool may_run = !wants_table(&query) || (has_ration(sa, &sa->all_tables) &&
                                            has_ration(sa, &sa->tables_of_host[request->host]));
    unsigned status = may_run ? run_query(&query, request->bytes) : SA_UNFINISHED;
    if (status == SA_UNFINISHED || query.has_overflowed)
        postpone(sa, &sa->long_queries, request);
    else
        send_reply(sa, &query, request, status);
}

/* NULL if it has waited too long, or the fabric or the settings have changed against it. */
static SaRequest *take_waiting(Sa *sa, FairQueue *queue)
{
    g_autofree SaRequest *request = fair_queue_pop(queue);
    Micros patience = sa->context.settings.longest_wait;
    const Port *requester = identify(&sa->context, &request->peer, request->bytes);
    if (requester && plan_lid(sa->context.plan, requester) == request->host &&
        (!patience || clock_now(sa->context.clock) - request->arrived_at <= patience))
        return g_steal_pointer(&request);
    sa->counts.dropped++;
    return NULL;
}

/* Returns false if every host that waits is out of rations. */
static bool start_long_query(Sa *sa)
{
    FairQueue *queue = &sa->long_queries;
    size_t n_hosts = has_ration(sa, &sa->all_tables) ? queue->turns.length : 0;
    for (; n_hosts && !has_ration(sa, &sa->tables_of_host[fair_queue_peek(queue)->host]); n_hosts--)
        fair_queue_pass(queue);
    LongQuery *running = &sa->running;
    if (n_hosts && (running->request = take_waiting(sa, queue))) {
        context_copy(&running->context, &sa->context);
        running->query = query_of(&running->context, running->request, g_byte_array_new());
        running->query.most_bytes = SA_MOST_REPLY_BYTES;
    }
    return n_hosts;
}

static void continue_long_query(Sa *sa)
{
    LongQuery *running = &sa->running;
    running->query.work_left = WORK_A_TURN;
    unsigned status = run_query(&running->query, running->request->bytes);
    if (status == SA_UNFINISHED)
        return;
    send_reply(sa, &running->query, running->request, status);
    end_long_query(running);
}

static void take_turn(void *data)
{
    Sa *sa = data;
    for (int i = 0; i < REQUESTS_A_TURN && sa->set_aside.n_waiting; i++) {
        g_autofree SaRequest *request = take_waiting(sa, &sa->set_aside);
        if (request)
            serve(sa, request);
    }
    bool is_rationed = !sa->running.request && !start_long_query(sa);
    if (sa->running.request)
        continue_long_query(sa);

    if (sa->set_aside.n_waiting || sa->running.request)
        timer_start(&sa->turn, 0);
    else if (sa->long_queries.n_waiting)
        timer_start(&sa->turn, is_rationed ? RATION_CHECK_PERIOD : 0);
}

void sa_receive(Sa *sa, const Mad *mad)
{
    const Port *requester =
        mad->length < SA_DATA_AT ? NULL : identify(&sa->context, &mad->peer, mad->bytes);
    if (!requester) {
        sa->counts.dropped++;
        return;
    }
    SaRequest request = {mad->peer, .host = plan_lid(sa->context.plan, requester)};
    memcpy(request.bytes, mad->bytes, MIN(mad->length, MAD_SIZE));
    if (sa->context.transport->is_behind || fair_queue_holds(&sa->set_aside, request.host))
        postpone(sa, &sa->set_aside, &request);
    else
        serve(sa, &request);
}
