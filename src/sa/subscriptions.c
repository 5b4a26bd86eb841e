#include "sa/subscriptions.h"

#include <string.h>

#include "sa/tally.h"

enum { REPORT_TIMEOUT_MS = 1000, MOST_TRIES = 4 };
/* One round is short and sends few, so that queries are not kept waiting nor hosts flooded. */
enum { REPORTS_A_ROUND = 32, LOOKS_A_ROUND = 8192 };
#define ROUND_PERIOD MILLISECONDS(1)

typedef struct {
    uint8_t bytes[NOTICE_SIZE];
    Lid subject_lid;
    /* Only those who can talk to a holder of these keys may hear of it. */
    uint32_t n_keys;
    uint16_t keys[];
} Notice;

struct Subscriptions {
    Registry *registry;
    GTree *by_record;
    Tally *held;
    Plan *announced;

    Notice **backlog;              /* by serial number, modulo its size; NULL until it is needed */
    uint64_t n_notices, n_noticed; /* the second lags until all have been put in turn */
    GQueue turns;
    Timer round;
    GHashTable *by_tid;
    uint32_t last_tid;
};

static Guid subscriber_of(const uint8_t *record)
{
    return get64(record, GID_GUID);
}

static void stop_waiting(Subscription *subscription)
{
    g_hash_table_remove(subscription->subscriptions->by_tid, GUINT_TO_POINTER(subscription->tid));
    subscription->tid = 0;
    timer_stop(&subscription->deadline);
}

static void subscription_free(void *data)
{
    Subscription *subscription = data;
    stop_waiting(subscription);
    if (subscription->turn.data)
        g_queue_unlink(&subscription->subscriptions->turns, &subscription->turn);
    tally_remove(subscription->subscriptions->held, subscriber_of(subscription->record));
    g_free(subscription);
}

static void give_turn(Subscription *subscription)
{
    Subscriptions *subscriptions = subscription->subscriptions;
    if (subscription->tid || subscription->turn.data ||
        subscription->next_notice == subscriptions->n_notices)
        return;
    subscription->turn.data = subscription;
    g_queue_push_tail_link(&subscriptions->turns, &subscription->turn);
    timer_start_within(&subscriptions->round, ROUND_PERIOD);
}

static bool selects(const uint8_t *info, Field field, unsigned value)
{
    return get32(info, field) == field_mask(field) || get32(info, field) == value;
}

static bool is_about_selected_port(const uint8_t *info, const Notice *notice)
{
    const uint8_t *gid = info + INFORM_GID_AT;
    if (!gid_is_zero(gid))
        return memcmp(gid, notice->bytes + NOTICE_ISSUER_GID_AT, GID_SIZE) == 0 ||
               memcmp(gid, notice->bytes + NOTICE_SUBJECT_GID_AT, GID_SIZE) == 0;
    Lid first = get16(info, INFORM_FIRST_LID), last = MAX(first, get16(info, INFORM_LAST_LID));
    Lid issuer = get16(notice->bytes, NOTICE_ISSUER_LID);
    return first == LID_PERMISSIVE || (issuer >= first && issuer <= last) ||
           (notice->subject_lid && notice->subject_lid >= first && notice->subject_lid <= last);
}

static bool may_hear(const SaContext *context, const Port *port, const Notice *notice)
{
    for (size_t i = 0; i < notice->n_keys; i++) {
        uint16_t held = context_held_pkey(context, port, notice->keys[i]);
        if (held && (held | notice->keys[i]) & PKEY_FULL_MEMBER)
            return true;
    }
    return false;
}

static bool wants(const Subscription *subscription, const Port *port, const Notice *notice)
{
    const uint8_t *info = subscription->record + INFORM_RECORD_INFO_AT;
    unsigned number = get16(notice->bytes, NOTICE_TRAP_NUMBER);
    bool is_generic = get8(notice->bytes, NOTICE_IS_GENERIC);
    return selects(info, INFORM_TRAP_NUMBER, number) &&
           is_generic == (get8(info, INFORM_IS_GENERIC) != 0) &&
           selects(info, INFORM_TYPE, get8(notice->bytes, NOTICE_TYPE)) &&
           selects(info, INFORM_PRODUCER, get32(notice->bytes, NOTICE_PRODUCER)) &&
           (subscription->is_trusted || !is_generic || !trap_needs_trust(number)) &&
           is_about_selected_port(info, notice) &&
           may_hear(subscription->subscriptions->registry->context, port, notice);
}

/* Each try has a TID of its own, since the kernel may not yet have given up on the last. */
static void send_report(Subscription *subscription, const Port *port, const Notice *notice)
{
    Subscriptions *subscriptions = subscription->subscriptions;
    const SaContext *context = subscriptions->registry->context;
    subscription->tid = subscriptions->last_tid = subscriptions->last_tid % UINT32_MAX + 1;
    g_hash_table_insert(subscriptions->by_tid, GUINT_TO_POINTER(subscription->tid), subscription);
    timer_start(&subscription->deadline, MILLISECONDS(REPORT_TIMEOUT_MS));

    uint8_t bytes[MAD_SIZE] = {0};
    put(bytes, MAD_BASE_VERSION, 1);
    put(bytes, MAD_CLASS, CLASS_SA);
    put(bytes, MAD_CLASS_VERSION, SA_CLASS_VERSION);
    put(bytes, MAD_METHOD, METHOD_REPORT);
    put(bytes, MAD_OWN_TID, subscription->tid);
    put(bytes, MAD_ATTRIBUTE, ATTR_NOTICE);
    memcpy(bytes + SA_DATA_AT, notice->bytes, NOTICE_SIZE);
    if (plan_port(context->plan, subscription->address.lid) != port)
        subscription->address.lid = plan_lid(context->plan, port);
    Mad report = {.peer = subscription->address, .length = sizeof bytes, .bytes = bytes};
    context->transport->send(context->transport, &report, REPORT_TIMEOUT_MS, NULL);
}

static void skip_to(Subscription *subscription, uint64_t serial)
{
    subscription->n_gaps++;
    subscription->n_tries = 0;
    subscription->next_notice = serial;
}

/* Looks for its next notice and sends it. Returns how many it looked at. */
static size_t take_turn(Subscription *subscription, size_t most_looks)
{
    const Subscriptions *subscriptions = subscription->subscriptions;
    const Registry *registry = subscriptions->registry;
    const Port *port = registry->context
                           ? registry_find_port(registry, subscriber_of(subscription->record))
                           : NULL;
    if (!port)
        subscription->next_notice = subscriptions->n_notices;
    if (subscriptions->n_notices - subscription->next_notice > MOST_NOTICES_KEPT)
        skip_to(subscription, subscriptions->n_notices - MOST_NOTICES_KEPT);

    size_t n_looks = 0;
    while (n_looks++ < most_looks && subscription->next_notice < subscriptions->n_notices) {
        const Notice *notice =
            subscriptions->backlog[subscription->next_notice % MOST_NOTICES_KEPT];
        if (wants(subscription, port, notice)) {
            send_report(subscription, port, notice);
            break;
        }
        subscription->next_notice++;
    }
    return n_looks;
}

static void run_round(void *data)
{
    Subscriptions *subscriptions = data;
    /* Those who wait for a turn will see what is new anyway, so the rest are woken only after them.
     */
    if (!subscriptions->turns.length && subscriptions->n_noticed < subscriptions->n_notices) {
        subscriptions->n_noticed = subscriptions->n_notices;
        for_each_in_tree (Subscription, subscription, subscriptions->by_record)
            give_turn(subscription);
    }
    size_t n_looks = 0, n_sent = 0;
    for (GList *turn; n_looks < LOOKS_A_ROUND && n_sent < REPORTS_A_ROUND &&
                      (turn = g_queue_pop_head_link(&subscriptions->turns));) {
        Subscription *subscription = g_steal_pointer(&turn->data);
        n_looks += take_turn(subscription, LOOKS_A_ROUND - n_looks);
        n_sent += subscription->tid != 0;
        give_turn(subscription);
    }
    if (subscriptions->turns.length || subscriptions->n_noticed < subscriptions->n_notices)
        timer_start_within(&subscriptions->round, ROUND_PERIOD);
}

/* A subscriber that stays silent loses its whole backlog, and is tried again with the next notice.
 */
static void on_deadline(void *data)
{
    Subscription *subscription = data;
    const Subscriptions *subscriptions = subscription->subscriptions;
    stop_waiting(subscription);
    if (++subscription->n_tries == MOST_TRIES) {
        skip_to(subscription, subscriptions->n_notices);
        subscription->is_deaf = true;
        log_line(subscriptions->registry->log, LEVEL_VERBOSE,
                 "The subscriber at %s answers no Report", gid_text(subscription->record).text);
    }
    give_turn(subscription);
}

void subscriptions_receive(Subscriptions *subscriptions, const Mad *mad)
{
    Subscription *subscription = g_hash_table_lookup(
        subscriptions->by_tid, GUINT_TO_POINTER(get32(mad->bytes, MAD_OWN_TID)));
    if (!subscription || mad->timed_out || mad->peer.lid != subscription->address.lid)
        return;
    stop_waiting(subscription);
    subscription->n_delivered++;
    subscription->is_deaf = false;
    subscription->n_tries = 0;
    subscription->next_notice++;
    give_turn(subscription);
}

static bool has_audience(const Subscriptions *subscriptions)
{
    return subscriptions->registry->context && g_tree_nnodes(subscriptions->by_record) > 0;
}

/* The caller fills in the rest. */
static Notice *post(Subscriptions *subscriptions, const Port *issuer, const uint16_t *keys,
                    uint32_t n_keys)
{
    const SaContext *context = subscriptions->registry->context;
    if (!subscriptions->backlog)
        subscriptions->backlog = g_new0(Notice *, MOST_NOTICES_KEPT);
    Notice **place = &subscriptions->backlog[subscriptions->n_notices++ % MOST_NOTICES_KEPT];
    g_free(*place);
    Notice *notice = *place = g_malloc0(sizeof *notice + n_keys * sizeof *keys);
    for (; notice->n_keys < n_keys; notice->n_keys++)
        notice->keys[notice->n_keys] = keys[notice->n_keys];
    put(notice->bytes, NOTICE_ISSUER_LID, plan_lid(context->plan, issuer));
    gid_put(notice->bytes + NOTICE_ISSUER_GID_AT, context->settings.subnet_prefix, issuer->guid);
    timer_start_within(&subscriptions->round, ROUND_PERIOD);
    return notice;
}

static Notice *post_own(Subscriptions *subscriptions, unsigned trap, const uint16_t *keys,
                        uint32_t n_keys)
{
    const Snapshot *snap = subscriptions->registry->context->plan->snap;
    Notice *notice = post(subscriptions, &snap->ports[snap->own_port], keys, n_keys);
    put(notice->bytes, NOTICE_IS_GENERIC, 1);
    put(notice->bytes, NOTICE_TYPE, NOTICE_OF_MANAGEMENT);
    put(notice->bytes, NOTICE_PRODUCER, PRODUCER_CLASS_MANAGER);
    put(notice->bytes, NOTICE_TRAP_NUMBER, trap);
    return notice;
}

static const KeySet *keys_of(const Plan *plan, const Port *port)
{
    return grants_keys(plan->grants, (PortId)(port - plan->snap->ports));
}

void subscriptions_note_group(Subscriptions *subscriptions, unsigned trap, const uint8_t *record)
{
    uint16_t key = get16(record, MEMBER_PKEY) | PKEY_FULL_MEMBER;
    if (has_audience(subscriptions))
        memcpy(post_own(subscriptions, trap, &key, 1)->bytes + NOTICE_SUBJECT_GID_AT,
               record + MEMBER_MGID_AT, GID_SIZE);
}

static bool is_in_service(const Plan *plan, Guid guid)
{
    const Port *port = snapshot_find_port(plan->snap, guid);
    return port && plan_lid(plan, port) != LID_NONE;
}

static bool is_coming_up(const Port *port)
{
    return port->number != 0 && port->state < PORT_ACTIVE;
}

/* Reports each port of plan that is not in service in `other`, or whose link has just come up. */
static void note_ports_of(Subscriptions *subscriptions, unsigned trap, const Plan *plan,
                          const Plan *other)
{
    const SaContext *context = subscriptions->registry->context;
    for (size_t i = 0; i < plan->snap->n_end_ports; i++) {
        const Port *port = &plan->snap->ports[plan->snap->end_ports[i]];
        const Port *now = registry_find_port(subscriptions->registry, port->guid);
        if (!is_in_service(plan, port->guid) ||
            ((!other || is_in_service(other, port->guid)) && !(now && is_coming_up(now))))
            continue;
        const KeySet *keys = keys_of(plan, port);
        Notice *notice = post_own(subscriptions, trap, keys->keys, keys->n_keys);
        gid_put(notice->bytes + NOTICE_SUBJECT_GID_AT, context->settings.subnet_prefix, port->guid);
        notice->subject_lid = plan_lid(plan, port);
    }
}

void subscriptions_note_ports(Subscriptions *subscriptions)
{
    const SaContext *context = subscriptions->registry->context;
    if (!context || !context->plan || context->plan == subscriptions->announced)
        return;
    g_autoptr(Plan) old = subscriptions->announced;
    subscriptions->announced = plan_ref((Plan *)context->plan);
    if (!has_audience(subscriptions))
        return;
    if (old)
        note_ports_of(subscriptions, TRAP_PORT_WENT, old, context->plan);
    note_ports_of(subscriptions, TRAP_PORT_CAME, context->plan, old);
}

void subscriptions_forward(Subscriptions *subscriptions, const uint8_t *trap, const Port *issuer)
{
    if (!has_audience(subscriptions))
        return;
    const Plan *plan = subscriptions->registry->context->plan;
    const KeySet *keys = keys_of(plan, issuer);
    Notice *notice = post(subscriptions, issuer, keys->keys, keys->n_keys);
    memcpy(notice->bytes, trap, SMP_DATA_SIZE);
    put(notice->bytes, NOTICE_ISSUER_LID, plan_lid(plan, issuer));
}

Subscriptions *subscriptions_new(Registry *registry)
{
    Subscriptions *subscriptions = g_new0(Subscriptions, 1);
    subscriptions->registry = registry;
    subscriptions->by_record = g_tree_new_full(
        registry_compare_bytes, GSIZE_TO_POINTER(INFORM_RECORD_SIZE), NULL, subscription_free);
    subscriptions->held = tally_new();
    subscriptions->by_tid = g_hash_table_new(NULL, NULL);
    timer_init(&subscriptions->round, registry->clock, run_round, subscriptions);
    return subscriptions;
}

void subscriptions_free(Subscriptions *subscriptions)
{
    timer_stop(&subscriptions->round);
    g_tree_unref(subscriptions->by_record);
    g_hash_table_unref(subscriptions->held);
    g_hash_table_unref(subscriptions->by_tid);
    g_clear_pointer(&subscriptions->announced, plan_unref);
    for (size_t i = 0; i < MIN(subscriptions->n_notices, MOST_NOTICES_KEPT); i++)
        g_free(subscriptions->backlog[i]);
    g_free(subscriptions->backlog);
    g_free(subscriptions);
}

GTree *subscriptions_all(const Subscriptions *subscriptions)
{
    return subscriptions->by_record;
}

/* A daemon that dies leaves its subscriptions behind, and comes back on another queue pair. */
static bool make_room(Subscriptions *subscriptions, const uint8_t *record)
{
    if (g_tree_nnodes(subscriptions->by_record) < MOST_SUBSCRIPTIONS &&
        tally_of(subscriptions->held, subscriber_of(record)) < MOST_SUBSCRIPTIONS_A_PORT)
        return true;
    uint8_t first[INFORM_RECORD_SIZE] = {0};
    memcpy(first, record, GID_SIZE);
    for (GTreeNode *at = g_tree_lower_bound(subscriptions->by_record, first);
         at && memcmp(g_tree_node_key(at), first, GID_SIZE) == 0; at = g_tree_node_next(at))
        if (((const Subscription *)g_tree_node_value(at))->is_deaf)
            return g_tree_remove(subscriptions->by_record, g_tree_node_key(at));
    return false;
}

bool subscriptions_add(Subscriptions *subscriptions, const uint8_t *record, MadAddress address,
                       bool is_trusted)
{
    Subscription *subscription = g_tree_lookup(subscriptions->by_record, record);
    if (!subscription) {
        if (!make_room(subscriptions, record))
            return false;
        subscription = g_new0(Subscription, 1);
        memcpy(subscription->record, record, sizeof subscription->record);
        subscription->subscriptions = subscriptions;
        subscription->next_notice = subscriptions->n_notices;
        timer_init(&subscription->deadline, subscriptions->registry->clock, on_deadline,
                   subscription);
        g_tree_insert(subscriptions->by_record, subscription->record, subscription);
        tally_add(subscriptions->held, subscriber_of(record));
    }
    subscription->address = address;
    subscription->address.qp = MAX(get32(record + INFORM_RECORD_INFO_AT, INFORM_QP), 1);
    subscription->is_trusted = is_trusted;
    subscription->is_deaf = false;
    registry_note_change(subscriptions->registry);
    return true;
}

bool subscriptions_remove(Subscriptions *subscriptions, const uint8_t *record)
{
    if (!g_tree_remove(subscriptions->by_record, record))
        return false;
    registry_note_change(subscriptions->registry);
    return true;
}

void subscriptions_drop_absent(Subscriptions *subscriptions)
{
    g_autoptr(GPtrArray) all = tree_values(subscriptions->by_record);
    for (size_t i = 0; i < all->len; i++) {
        const Subscription *subscription = all->pdata[i];
        const Port *port =
            registry_find_port(subscriptions->registry, subscriber_of(subscription->record));
        if (!port || port_is_fresh(port))
            subscriptions_remove(subscriptions, subscription->record);
    }
}
