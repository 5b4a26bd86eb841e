#include "sa/sa.h"

#include <string.h>

#include "sa/member_records.h"
#include "sa/served.h"

struct Sa {
    SaContext context;
    Plan *plan;
    GByteArray *reply;
    SaCounts counts;
};

Sa *sa_new(const SaContext *parts)
{
    Sa *sa = g_new(Sa, 1);
    *sa = (Sa){*parts, .reply = g_byte_array_new()};
    member_records_add_broadcast_group(parts->groups, &parts->settings);
    return sa;
}

const SaContext *sa_context(const Sa *sa)
{
    return &sa->context;
}

void sa_free(Sa *sa)
{
    g_clear_pointer(&sa->plan, plan_unref);
    g_byte_array_unref(sa->reply);
    g_free(sa);
}

void sa_configure(Sa *sa, const SaSettings *settings)
{
    sa->context.settings = *settings;
}

void sa_publish(Sa *sa, Plan *plan)
{
    g_autoptr(Plan) old = sa->plan;
    sa->context.plan = sa->plan = plan ? plan_ref(plan) : NULL;
    if (plan)
        groups_drop_absent(sa->context.groups, plan);
}

SaCounts sa_counts(const Sa *sa)
{
    return sa->counts;
}

static unsigned run_query(Query *query, const uint8_t *request)
{
    if (get8(request, MAD_BASE_VERSION) != 1 ||
        get8(request, MAD_CLASS_VERSION) != SA_CLASS_VERSION)
        return STATUS_BAD_VERSION;
    if (!query->kind || query->method >= 32 || !(query->kind->methods & SERVES(query->method)))
        return STATUS_UNSUPPORTED;
    unsigned status = SA_UNFINISHED;
    while (status == SA_UNFINISHED)
        status = query->kind->answer(query);
    return query->has_overflowed ? SA_NO_RESOURCES : status;
}

static unsigned settle_status(const Query *query, unsigned status)
{
    if (query->method == METHOD_GET_TABLE)
        return status == SA_NO_RECORDS ? STATUS_OK : status;
    if (status != STATUS_OK || query->n_records == 1)
        return status;
    return query->n_records ? SA_TOO_MANY_RECORDS : SA_NO_RECORDS;
}

/* A table always goes by RMPP, at its exact length. Nothing else does, because the kernel's own
 * client cannot reassemble. */
static void finish_reply(const Query *query, const uint8_t *request, unsigned status)
{
    GByteArray *reply = query->reply;
    bool is_table = query->method == METHOD_GET_TABLE && status == STATUS_OK;
    size_t n_records = status == STATUS_OK ? query->n_records : 0;
    size_t length = SA_DATA_AT + (n_records ? n_records * query->kind->record_size : 0);
    g_byte_array_set_size(reply, is_table ? (guint)length : MAD_SIZE);
    memset(reply->data + length, 0, reply->len - length);

    memcpy(reply->data, request, SA_DATA_AT);
    mad_make_response(reply->data, status);
    memset(reply->data + SA_RMPP_AT, 0, SA_RMPP_SIZE);
    put(reply->data, SA_KEY, 0);
    put(reply->data, SA_RECORD_WORDS, n_records ? query->kind->record_size / 8 : 0);
    if (is_table) {
        put(reply->data, RMPP_VERSION, 1);
        put(reply->data, RMPP_TYPE, RMPP_DATA);
        put(reply->data, RMPP_ACTIVE, 1);
    }
}

void sa_receive(Sa *sa, const Mad *request)
{
    uint8_t bytes[MAD_SIZE] = {0};
    memcpy(bytes, request->bytes, MIN(request->length, sizeof bytes));
    const Port *requester = sa->plan ? plan_port(sa->plan, request->peer.lid) : NULL;
    uint64_t key = get64(bytes, SA_KEY);
    if (!requester || request->length < SA_DATA_AT || (key && key != sa->context.settings.key)) {
        sa->counts.dropped++;
        return;
    }
    Query query = {.context = &sa->context,
                   .plan = sa->plan,
                   .kind = served_kind(get16(bytes, MAD_ATTRIBUTE)),
                   .peer = request->peer,
                   .modifier = get32(bytes, MAD_MODIFIER),
                   .settings = &sa->context.settings,
                   .requester = requester,
                   .method = get8(bytes, MAD_METHOD),
                   .trusted = key != 0,
                   .components = get64(bytes, SA_COMPONENTS),
                   .record = bytes + SA_DATA_AT,
                   .reply = sa->reply};
    unsigned status = settle_status(&query, run_query(&query, bytes));
    finish_reply(&query, bytes, status);
    *(status == STATUS_OK ? &sa->counts.answered : &sa->counts.refused) += 1;

    /* A failure here is mostly a client's retry meeting the first answer, and it will ask again. */
    Mad reply = {.peer = request->peer, .length = sa->reply->len, .bytes = sa->reply->data};
    sa->context.transport->send(sa->context.transport, &reply, 0, NULL);
}
