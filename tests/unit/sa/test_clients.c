/* What Linux's clients send, at the offsets that the specification gives. */
#include "unit/planner.h"

#include "sa/sa.h"

enum { LEAF, HOST_A, HOST_B, FAR_LEAF, HOST_C, RECORD = 56 };
enum {
    GET = 1,
    SET = 2,
    GET_TABLE = 0x12,
    DELETE = 0x15,
    PATH = 0x35,
    MEMBER = 0x38,
    NO_ANSWER = -1
};
static const uint8_t broadcast[16] = {0xFF, 0x12,        0x40, 0x1B, 0xFF,
                                      0xFF, [12] = 0xFF, 0xFF, 0xFF, 0xFF};

typedef struct {
    Transport transport;
    Layout *layout;
    Planner planner;
    Clock *clock;
    Log *log;
    Registry *registry;
    Sa *sa;
    uint8_t request[256], reply[1024];
    size_t reply_length;
    MadAddress replied_to;
} Rig;

static bool keep_reply(Transport *transport, const Mad *mad, unsigned timeout_ms,
                       GError **error G_GNUC_UNUSED)
{
    Rig *rig = (Rig *)transport;
    assert_int_equal(timeout_ms, 0);
    memcpy(rig->reply, mad->bytes, MIN(mad->length, sizeof rig->reply));
    rig->reply_length = mad->length;
    rig->replied_to = mad->peer;
    return true;
}

static void ignore(void *data G_GNUC_UNUSED)
{
}

static int set_up(void **state)
{
    Rig *rig = *state = g_new0(Rig, 1);
    rig->transport.send = keep_reply;
    rig->layout = layout_new(1);
    layout_add_switch(rig->layout, 2);
    layout_join(rig->layout, LEAF, layout_add_switch(rig->layout, 1))->rate = (LinkRate){4, QDR};
    rig->planner = planner_make();
    planner_run(&rig->planner, rig->layout);
    rig->clock = clock_new_virtual();
    rig->log = log_open(rig->clock, &(LogSettings){.path = "stdout"}, NULL);
    rig->registry = registry_new(rig->clock, rig->log, ignore, NULL);
    rig->sa = sa_new(&(SaContext){.clock = rig->clock,
                                  .transport = &rig->transport,
                                  .registry = rig->registry,
                                  .settings = {LINK_LOCAL_PREFIX, 1, 18, RATE_CODE_HIGHEST, 0}});
    sa_publish(rig->sa, rig->planner.plan);
    return 0;
}

static int tear_down(void **state)
{
    Rig *rig = *state;
    sa_free(rig->sa);
    registry_free(rig->registry);
    log_free(rig->log);
    clock_free(rig->clock);
    planner_clear(&rig->planner);
    layout_free(rig->layout);
    g_free(rig);
    return 0;
}

static void put_gid(Rig *rig, size_t at, size_t host)
{
    uint64_t gid[] = {GUINT64_TO_BE(LINK_LOCAL_PREFIX),
                      GUINT64_TO_BE(layout_node(rig->layout, host)->guid + 1)};
    memcpy(rig->request + RECORD + at, gid, sizeof gid);
}

static int ask(Rig *rig, size_t host, uint8_t method, uint8_t attribute, uint64_t mask)
{
    memcpy(rig->request,
           (uint8_t[]){1, 3, 2, method, 0, 0, 0, 0, 9, 8, 7, 6, 5, 4, 3, 2, 0, attribute}, 18);
    mask = GUINT64_TO_BE(mask);
    memcpy(rig->request + 48, &mask, sizeof mask);
    rig->reply_length = 0;
    MadAddress from = {
        .lid = planner_lid(&rig->planner, rig->layout, host), .qp = 77, .pkey_index = 3};
    sa_receive(rig->sa, &(Mad){.peer = from, .length = sizeof rig->request, .bytes = rig->request});
    if (!rig->reply_length)
        return NO_ANSWER;
    assert_int_equal(rig->reply[3], 0x80 | (method == SET ? GET : method));
    assert_memory_equal(rig->reply + 8, rig->request + 8, 10);
    assert_true(rig->replied_to.qp == 77 && rig->replied_to.pkey_index == 3);
    return rig->reply[4] << 8 | rig->reply[5];
}

static int ask_path(Rig *rig, size_t from, size_t to, uint8_t method, uint64_t mask)
{
    put_gid(rig, 8, to);
    put_gid(rig, 24, from);
    rig->request[RECORD + 49] = 0x81;
    rig->request[RECORD + 50] = rig->request[RECORD + 51] = 0xFF;
    return ask(rig, from, method, PATH, mask);
}

static int ask_member(Rig *rig, size_t host, const uint8_t *mgid, uint8_t method, uint64_t mask,
                      uint8_t join_state)
{
    memcpy(rig->request + RECORD, mgid, 16);
    put_gid(rig, 16, host);
    rig->request[RECORD + 40] = rig->request[RECORD + 41] = 0xFF;
    rig->request[RECORD + 48] = join_state;
    return ask(rig, host, method, MEMBER, mask);
}

TEST(a_path_has_the_slowest_links_rate_and_repeats_the_policy_inputs)
{
    static const uint64_t masks_of_ipoib_cm_and_srp[] = {0x340C, 0x780F, 0x3C0F, 0x300F};
    Rig *rig = *state;
    const uint8_t *path = rig->reply + RECORD;
    rig->request[RECORD + 7] = rig->request[RECORD + 48] = 0x20;
    for (size_t i = 0; i < G_N_ELEMENTS(masks_of_ipoib_cm_and_srp); i++) {
        uint64_t mask = masks_of_ipoib_cm_and_srp[i];
        assert_int_equal(ask_path(rig, HOST_A, HOST_C, GET, mask), 0);
        assert_true(rig->reply_length == 256 && !(rig->reply[26] & 1));
        assert_memory_equal(path + 8, rig->request + RECORD + 8, 32);
        assert_int_equal(path[41], planner_lid(&rig->planner, rig->layout, HOST_C));
        assert_int_equal(path[43], planner_lid(&rig->planner, rig->layout, HOST_A));
        assert_memory_equal(path + 49, "\x80\xff\xff\x00\x00\x85\x87\x92", 8);
        assert_true(path[7] == (mask & 3 ? 0x20 : 0) && path[48] == (mask & 0x400 ? 0x20 : 0));
    }
    assert_int_equal(ask_path(rig, HOST_A, HOST_A, GET, 0x340C), 0);
    assert_memory_equal(path + 54, "\x85\x90\x80", 3);
}

TEST(selectors_lower_a_path_or_rule_it_out)
{
    Rig *rig = *state;
    rig->request[RECORD + 54] = 0x40 | 4; /* an MTU below 2048 */
    rig->request[RECORD + 55] = 0x40 | 7; /* a rate below 40 Gb/s */
    assert_int_equal(ask_path(rig, HOST_A, HOST_C, GET, 0xF000C), 0);
    assert_memory_equal(rig->reply + RECORD + 54, "\x83\x84", 2);
    rig->request[RECORD + 55] = 12; /* above 56 Gb/s */
    assert_int_equal(ask_path(rig, HOST_A, HOST_C, GET, 0xF000C), 0x300);
    assert_int_equal(ask_path(rig, HOST_A, HOST_B, GET, 0xF000C), 0);
}

TEST(a_table_goes_by_rmpp_at_its_exact_length)
{
    Rig *rig = *state;
    assert_int_equal(ask_path(rig, HOST_A, HOST_A, GET_TABLE, 0x1008), 0);
    assert_true(rig->reply_length == RECORD + 5 * 64 && rig->reply[26] & 1 && rig->reply[45] == 8);
    rig->request[RECORD + 40] = 0x70;
    assert_int_equal(ask_path(rig, HOST_A, HOST_A, GET_TABLE, 0x18), 0);
    assert_true(rig->reply_length == RECORD && rig->reply[26] & 1 && rig->reply[45] == 0);
}

TEST(what_cannot_be_served_gets_a_status_or_silence)
{
    Rig *rig = *state;
    assert_int_equal(ask(rig, HOST_A, GET, PATH, 0xC), 0x300);
    assert_int_equal(ask(rig, HOST_A, GET, 0x39, 0), 0x0C);
    assert_int_equal(ask(rig, HOST_A, SET, PATH, 0), 0x0C);
    assert_int_equal(ask(rig, HOST_A, GET, 0x01, 0), 0);
    assert_int_equal(rig->reply[RECORD + 5] & 0x02, 0x02); /* send-only full members */
    rig->request[43] = 2;
    assert_int_equal(ask(rig, HOST_A, GET, 0x01, 0), NO_ANSWER);
    rig->request[43] = 0;
    sa_publish(rig->sa, NULL);
    assert_int_equal(ask(rig, HOST_A, GET, 0x01, 0), NO_ANSWER);
}

static void replan(Rig *rig)
{
    planner_run(&rig->planner, rig->layout);
    sa_publish(rig->sa, rig->planner.plan);
}

static void put_lid(Rig *rig, size_t at, size_t host)
{
    rig->request[RECORD + at] = 0;
    rig->request[RECORD + at + 1] = (uint8_t)planner_lid(&rig->planner, rig->layout, host);
}

TEST(ibacm_asks_by_gid_or_lid_with_no_count_and_gets_one_path_of_many)
{
    static const uint64_t masks[] = {0x280C, 0x2830, 0x283C};
    Rig *rig = *state;
    rig->planner.request.lmc = 2;
    replan(rig);
    put_lid(rig, 40, HOST_C);
    put_lid(rig, 42, HOST_A);
    for (size_t i = 0; i < G_N_ELEMENTS(masks); i++) {
        assert_int_equal(ask_path(rig, HOST_A, HOST_C, GET, masks[i]), 0);
        assert_memory_equal(rig->reply + RECORD + 8, rig->request + RECORD + 8, 36);
    }
    assert_int_equal(ask_path(rig, HOST_A, HOST_C, GET_TABLE, 0xC), 0);
    assert_int_equal(rig->reply_length, RECORD + 16 * 64);
}

TEST(srp_daemon_tries_each_of_its_keys_and_learns_a_remote_lid)
{
    Rig *rig = *state;
    g_autofree char *text = g_strdup_printf("Default=0x7fff: ALL=full; Storage=0x12: " GUID_FMT
                                            "=limited, " GUID_FMT "=full, " GUID_FMT ";",
                                            layout_node(rig->layout, HOST_A)->guid + 1,
                                            layout_node(rig->layout, HOST_C)->guid + 1,
                                            layout_node(rig->layout, HOST_B)->guid + 1);
    g_autoptr(Policy) policy = policy_make(&(PolicySource){.partitions_text = text}, NULL, NULL);
    rig->planner.request.policy = policy;
    replan(rig);
    put_lid(rig, 40, HOST_C);
    put_lid(rig, 42, HOST_A);
    memcpy(rig->request + RECORD + 50, (uint8_t[]){0x80, 0x12}, 2);
    assert_int_equal(ask(rig, HOST_A, GET, PATH, 0x2030), 0);
    assert_memory_equal(rig->reply + RECORD + 50, "\x80\x12", 2);
    put_lid(rig, 40, HOST_B); /* another limited member */
    assert_int_equal(ask(rig, HOST_A, GET, PATH, 0x2030), 0x300);

    put_gid(rig, 8, HOST_C);
    put_gid(rig, 24, HOST_C);
    memcpy(rig->request + RECORD + 44, (uint8_t[]){0x80, 0, 0, 0, 0, 1}, 6);
    assert_int_equal(ask(rig, HOST_A, GET, PATH, 0x124C), 0);
    assert_int_equal(rig->reply[RECORD + 41], planner_lid(&rig->planner, rig->layout, HOST_C));
}

TEST(a_request_that_shows_another_ports_gid_is_dropped)
{
    Rig *rig = *state;
    assert_int_equal(ask_path(rig, HOST_A, HOST_C, GET, 0x340C), 0);
    for (size_t gid_at = 8; gid_at <= 24; gid_at += 16) {
        Mad mad = {rig->replied_to, .length = 256, .bytes = rig->request};
        mad.peer.has_grh = true;
        memcpy(mad.peer.gid, rig->request + RECORD + gid_at, 16);
        rig->reply_length = 0;
        sa_receive(rig->sa, &mad);
        assert_int_equal(rig->reply_length, gid_at == 24 ? 256 : 0);
    }
}

static void narrow_along(const Plan *plan, const Port *from, Lid to, uint32_t *mbps)
{
    const Port *out = from->number ? from : plan_next_port(plan, from->node, to);
    for (; out && out->number; out = plan_next_port(plan, port_peer(plan->snap, out)->node, to)) {
        *mbps = MIN(*mbps, link_rate_mbps(out->rate));
        if (!port_on_switch(plan->snap, port_peer(plan->snap, out)))
            break;
    }
}

TEST(capacity_is_that_of_the_narrowest_link_either_way_on_any_fabric)
{
    for (uint32_t seed = 1; seed <= 40; seed++) {
        g_autoptr(Layout) layout = layout_any(seed);
        for (size_t i = 0; i < layout->links->len; i++)
            if (layout_draw(layout, seed % 2 ? 2 : 40) == 0)
                layout_link(layout, i)->rate =
                    (LinkRate){4, (uint8_t)layout_draw(layout, N_SPEEDS)};
        g_auto(Planner) planner = planner_make();
        const Plan *plan = planner_run(&planner, layout);
        PlanIndex *index = plan_index_new(planner.plan);
        for (int round = 0; round < 300; round++) {
            Lid a = (Lid)layout_draw(layout, plan->addresses->top + 1U);
            Lid b = (Lid)layout_draw(layout, plan->addresses->top + 1U);
            if (a == b || !plan_port(plan, a) || !plan_port(plan, b))
                continue;
            uint32_t mbps = UINT32_MAX;
            narrow_along(plan, plan_port(plan, a), b, &mbps);
            narrow_along(plan, plan_port(plan, b), a, &mbps);
            assert_int_equal(plan_index_capacity(index, a, b).mbps, mbps);
        }
        plan_index_unref(index);
    }
}

TEST(random_requests_are_all_answered)
{
    static const uint8_t methods[] = {GET, SET, GET_TABLE, DELETE};
    Rig *rig = *state;
    for (int round = 0; round < 20000; round++) {
        for (size_t i = RECORD; i < RECORD + 64; i++)
            rig->request[i] = (uint8_t)layout_draw(rig->layout, round % 2 ? 256 : 4);
        uint64_t mask = layout_draw(rig->layout, 1 << 23);
        mask &= layout_draw(rig->layout, 1 << 23);
        uint8_t method = methods[layout_draw(rig->layout, 4)];
        int status =
            round % 3 ? ask_path(rig, HOST_A, HOST_C, method, mask)
                      : ask_member(rig, HOST_B, broadcast, method, mask | 0x10003, (uint8_t)round);
        assert_int_not_equal(status, NO_ANSWER);
    }
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(a_path_has_the_slowest_links_rate_and_repeats_the_policy_inputs),
        RIGGED(selectors_lower_a_path_or_rule_it_out),
        RIGGED(a_table_goes_by_rmpp_at_its_exact_length),
        RIGGED(what_cannot_be_served_gets_a_status_or_silence),
        RIGGED(ibacm_asks_by_gid_or_lid_with_no_count_and_gets_one_path_of_many),
        RIGGED(srp_daemon_tries_each_of_its_keys_and_learns_a_remote_lid),
        RIGGED(a_request_that_shows_another_ports_gid_is_dropped),
        cmocka_unit_test(capacity_is_that_of_the_narrowest_link_either_way_on_any_fabric),
        RIGGED(random_requests_are_all_answered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
