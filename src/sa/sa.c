#include "sa/sa.h"

#include <string.h>

#include "sa/member_records.h"
#include "sa/path_records.h"

struct Sa {
    Transport *transport;
    Groups *groups;
    SaSettings settings;
    Plan *plan;
    GByteArray *reply;
    SaCounts counts;
};

static unsigned class_port_info_answer(Query *query, Groups *groups G_GNUC_UNUSED)
{
    enum { RESPONSE_TIME_268_MS = 16 };
    uint8_t *record = query_add_record(query);
    put(record, CLASS_PORT_BASE_VERSION, 1);
    put(record, CLASS_PORT_CLASS_VERSION, SA_CLASS_VERSION);
    put(record, CLASS_PORT_CAPABILITIES, SA_CAN_MULTICAST);
    put(record, CLASS_PORT_CAPABILITIES_2,
        SA_CAN2_MFT_TOP | SA_CAN2_EXTENDED_SPEEDS | SA_CAN2_SEND_ONLY_FULL_MEMBER |
            SA_CAN2_WIDTH_2X | SA_CAN2_HDR | SA_CAN2_NDR);
    put(record, CLASS_PORT_RESPONSE_TIME, RESPONSE_TIME_268_MS);
    return STATUS_OK;
}

#define READ (1U << METHOD_GET | 1U << METHOD_GET_TABLE)
#define WRITE (1U << METHOD_SET | 1U << METHOD_DELETE)

static const struct {
    unsigned attribute, methods;
    size_t record_size;
    unsigned (*answer)(Query *query, Groups *groups);
} served[] = {
    {ATTR_PATH_RECORD, READ, PATH_RECORD_SIZE, path_records_answer},
    {ATTR_MEMBER_RECORD, READ | WRITE, MEMBER_RECORD_SIZE, member_records_answer},
    {ATTR_CLASS_PORT_INFO, 1U << METHOD_GET, CLASS_PORT_INFO_SIZE, class_port_info_answer},
};

Sa *sa_new(Transport *transport, Groups *groups, const SaSettings *settings)
{
    Sa *sa = g_new(Sa, 1);
    *sa = (Sa){transport, groups, *settings, .reply = g_byte_array_new()};
    member_records_add_broadcast_group(groups, settings);
    return sa;
}

void sa_free(Sa *sa)
{
    g_clear_pointer(&sa->plan, plan_unref);
    g_byte_array_unref(sa->reply);
    g_free(sa);
}

void sa_configure(Sa *sa, const SaSettings *settings)
{
    sa->settings = *settings;
}

void sa_publish(Sa *sa, Plan *plan)
{
    g_autoptr(Plan) old = sa->plan;
    sa->plan = plan ? plan_ref(plan) : NULL;
    if (plan)
        groups_drop_absent(sa->groups, plan);
}

SaCounts sa_counts(const Sa *sa)
{
    return sa->counts;
}

static unsigned run_query(Sa *sa, Query *query, const uint8_t *request)
{
    if (get8(request, MAD_BASE_VERSION) != 1 ||
        get8(request, MAD_CLASS_VERSION) != SA_CLASS_VERSION)
        return STATUS_BAD_VERSION;
    for (size_t i = 0; i < G_N_ELEMENTS(served); i++) {
        if (served[i].attribute == get16(request, MAD_ATTRIBUTE) && query->method < 32 &&
            served[i].methods >> query->method & 1) {
            query->record_size = served[i].record_size;
            return served[i].answer(query, sa->groups);
        }
    }
    return STATUS_UNSUPPORTED;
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
    size_t length = SA_DATA_AT + n_records * query->record_size;
    g_byte_array_set_size(reply, is_table ? (guint)length : MAD_SIZE);
    memset(reply->data + length, 0, reply->len - length);

    memcpy(reply->data, request, SA_DATA_AT);
    mad_make_response(reply->data, status);
    memset(reply->data + SA_RMPP_AT, 0, SA_RMPP_SIZE);
    put(reply->data, SA_KEY, 0);
    put(reply->data, SA_RECORD_WORDS, n_records ? query->record_size / 8 : 0);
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
    if (!requester || request->length < SA_DATA_AT || (key && key != sa->settings.key)) {
        sa->counts.dropped++;
        return;
    }
    Query query = {.plan = sa->plan,
                   .settings = &sa->settings,
                   .requester = requester,
                   .method = get8(bytes, MAD_METHOD),
                   .trusted = key != 0,
                   .components = get64(bytes, SA_COMPONENTS),
                   .record = bytes + SA_DATA_AT,
                   .reply = sa->reply};
    unsigned status = settle_status(&query, run_query(sa, &query, bytes));
    finish_reply(&query, bytes, status);
    *(status == STATUS_OK ? &sa->counts.answered : &sa->counts.refused) += 1;

    /* A failure here is mostly a client's retry meeting the first answer, and it will ask again. */
    Mad reply = {.peer = request->peer, .length = sa->reply->len, .bytes = sa->reply->data};
    sa->transport->send(sa->transport, &reply, 0, NULL);
}
