/* Services, alias GUIDs, subscriptions and their dump, from the bytes that clients send. */
#include "unit/model/town.h"

#include <unistd.h>

#include "fabric/dump_reader.h"
#include "sa/services.h"
#include "sa/subscriptions.h"

#define BROADCAST "ff12:401b:ffff::ffff:ffff"
#define TWO_TENANTS "Default=0x7fff: ALL; a=1: H1=full, H4=full; b=2: H2=full, H5=full;"
#define ALIAS UINT64_C(0x0202020200000001)

static unsigned advertise(Client *client, uint64_t id, uint32_t lease, uint8_t key,
                          const char *name)
{
    memset(client->record, 0, sizeof client->record);
    be_put(client->record, 8, id);
    be_put_gid(client->record + 8, client->port->guid);
    be_put(client->record + 24, 2, 0xFFFF);
    be_put(client->record + 28, 4, lease);
    client->record[32] = key;
    memcpy(client->record + 48, name, strlen(name));
    client->record[175] = 0x5A;
    return ask(client, SET, SERVICE, 0x77);
}

TEST(a_service_is_found_by_any_field_until_its_lease_ends)
{
    Town *town = *state;
    Client *server = &town->hosts[1], *client = &town->hosts[6];
    assert_int_equal(advertise(server, 1, UINT32_MAX, 0, "store"), 0);
    assert_int_equal(advertise(server, 2, 10, 0, "cache"), 0);
    assert_int_equal(ask(server, SET, SERVICE, 0x75), TOO_FEW);
    memcpy(client->record + 48, "cache", 6);
    client->record[175] = 0x5A;
    model_run_for(town->model, MILLISECONDS(4500));
    assert_int_equal(ask(client, GET, SERVICE, 0x40), 0);
    assert_true(be_get(answer(client), 8) == 2 && be_get(answer(client) + 28, 4) == 6);
    assert_int_equal(count_records(client, SERVICE, UINT64_C(1) << 36), 2);
    assert_int_equal(advertise(server, 2, 10, 0, "cache"), 0);
    model_run_for(town->model, SECONDS(9));
    assert_int_equal(count_records(client, SERVICE, 0), 2);
    model_run_for(town->model, SECONDS(2));
    assert_int_equal(ask(client, GET, SERVICE, 0x40), NO_RECORDS);
}

TEST(a_services_key_is_hidden_and_lets_another_port_change_it)
{
    Client *server = &((Town *)*state)->hosts[1], *other = server + 1;
    assert_int_equal(advertise(server, 1, UINT32_MAX, 9, "store"), 0);
    assert_true(count_records(other, SERVICE, 0) == 1 && answer(other)[32] == 0);
    memcpy(other->record, answer(other), 176);
    assert_int_equal(ask(other, SET, SERVICE, 0x77), INVALID);
    assert_int_equal(ask(other, DELETE, SERVICE, 0x77), INVALID);
    server->is_trusted = true;
    assert_true(count_records(server, SERVICE, 0) == 1 && answer(server)[32] == 9);
    other->record[32] = 9;
    assert_int_equal(ask(other, DELETE, SERVICE, 0x77), 0);
    assert_int_equal(ask(other, DELETE, SERVICE, 0x77), NO_RECORDS);
}

TEST(a_service_stays_within_its_partition)
{
    Town *town = *state;
    Client *h = town->hosts;
    town_set_partitions(town, TWO_TENANTS);
    advertise(&h[1], 1, 0, 0, "gone at once");
    be_put(h[1].record + 24, 8, UINT64_C(0x80020000FFFFFFFF));
    assert_int_equal(ask(&h[1], SET, SERVICE, 0x77), INVALID);
    h[1].record[25] = 1;
    assert_int_equal(ask(&h[1], SET, SERVICE, 0x77), 0);
    assert_true(count_records(&h[4], SERVICE, 0) == 1 && count_records(&h[2], SERVICE, 0) == 0);
}

static unsigned set_alias(Client *client, uint8_t method, unsigned index, uint64_t guid)
{
    memset(client->record, 0, sizeof client->record);
    be_put(client->record, 2, model_lid(client->port));
    client->record[2] = (uint8_t)(index / 8);
    be_put(client->record + 8 + (size_t)8 * (index % 8), 8, guid);
    return ask(client, method, GUIDS, 3 | 0x10U << index % 8);
}

static void note_guids(void *guids, const ModelAccess *access)
{
    if (access->is_set && access->attribute == IB_ATTR_GUID_INFO)
        memcpy(guids, access->data, 64);
}

TEST(an_alias_is_written_to_its_port_and_again_after_a_reboot)
{
    Town *town = *state;
    Client *client = &town->hosts[4];
    static uint8_t held[64];
    town->model->observe = note_guids;
    town->model->observer = held;
    town->subject->config->sm_assigned_guid = 0xAB;
    town_reload(town);
    assert_int_equal(set_alias(client, SET, 1, ALIAS), 0);
    for (int again = 0; again < 2; again++) {
        assert_int_equal(set_alias(client, SET, 7, 0), 0);
        assert_int_equal(be_get(answer(client) + 64, 8), 0x001405AB00000001);
    }
    assert_true(be_get(answer(client) + 8, 8) == client->port->guid &&
                be_get(answer(client) + 16, 8) == ALIAS);
    town_settle(town);
    assert_memory_equal(held, answer(client) + 8, sizeof held);
    memset(held, 0, sizeof held);
    model_reboot(client->port->node);
    town_settle(town);
    assert_memory_equal(held, answer(client) + 8, sizeof held);

    assert_int_equal(set_alias(client, DELETE, 1, 0), 0);
    town_settle(town);
    assert_true(be_get(held + 8, 8) == 0 && be_get(held + 56, 8) != 0);
    assert_true(set_alias(client, SET, 0, ALIAS) == INVALID &&
                set_alias(client, SET, 8, ALIAS) == INVALID);
    set_alias(client, GET, 1, ALIAS);
    memcpy(town->hosts[5].record, client->record, sizeof client->record);
    assert_int_equal(ask(&town->hosts[5], SET, GUIDS, 0x23), DENIED);
}

TEST(an_alias_resolves_in_paths_and_joins_and_moves_only_from_a_port_that_is_away)
{
    Town *town = *state;
    Client *owner = &town->hosts[4], *other = &town->hosts[8];
    set_alias(owner, SET, 1, ALIAS);
    be_put_gid(other->record + 8, ALIAS);
    be_put_gid(other->record + 24, other->port->guid);
    assert_int_equal(ask(other, GET, PATH, 0xC), 0);
    assert_true(be_get(answer(other) + 16, 8) == ALIAS &&
                be_get(answer(other) + 40, 2) == model_lid(owner->port));

    join(other, BROADCAST, 1);
    join(owner, BROADCAST, 1);
    be_put_gid(owner->record + 16, ALIAS);
    assert_true(ask(owner, SET, MEMBER, 0x10083) == 0 && answer(owner)[49] == 0);
    assert_true(leave(owner, BROADCAST, 1) == 0 && reach(town, 8, 0xC000) == 1);
    set_alias(owner, DELETE, 1, 0);
    assert_int_equal(reach(town, 8, 0xC000), 0);

    set_alias(owner, SET, 1, ALIAS);
    assert_true(set_alias(other, SET, 1, ALIAS) == 0 && be_get(answer(other) + 16, 8) == 0);
    assert_true(set_alias(other, SET, 1, owner->port->guid) == 0 &&
                be_get(answer(other) + 16, 8) == 0);
    model_power_off(owner->port->node);
    town_settle(town);
    assert_true(set_alias(other, SET, 1, ALIAS) == 0 && be_get(answer(other) + 16, 8) == ALIAS);
    model_power_on(owner->port->node);
    town_settle(town);
    assert_int_equal(set_alias(owner, GET, 1, 0), 0);
}

/* As srp_daemon does it, but for the wildcard. */
static unsigned subscribe(Client *client, unsigned trap, bool begins)
{
    memset(client->record, 0, sizeof client->record);
    be_put(client->record + 16, 2, 0xFFFF);
    client->record[22] = 1;
    client->record[23] = begins;
    be_put(client->record + 24, 2, trap == 64 ? 3 : trap == 144 ? 4 : 0xFFFF);
    be_put(client->record + 26, 2, trap);
    be_put(client->record + 28, 4, begins ? 0 : CLIENT_QP << 8);
    be_put(client->record + 33, 3, trap == 64 ? 4 : trap == 144 ? 1 : 0xFFFFFF);
    return ask(client, SET, INFORM, 0x80);
}

/* Such as "65 64", and forgets them. */
static void assert_heard(Client *client, const char *expected)
{
    g_autoptr(GString) heard = g_string_new("");
    for (size_t at = 0; at < client->notices->len; at += 80)
        g_string_append_printf(heard, "%s%u", at ? " " : "",
                               (unsigned)be_get(client->notices->data + at + 4, 2));
    assert_string_equal(heard->str, expected);
    g_byte_array_set_size(client->notices, 0);
}

TEST(srp_daemon_hears_of_new_ports_and_changes_on_its_own_queue_pair)
{
    Town *town = *state;
    Client *srp = &town->hosts[2], *target = &town->hosts[7];
    for (int again = 0; again < 2; again++) {
        assert_true(subscribe(srp, 64, true) == 0 && subscribe(srp, 144, true) == 0);
        assert_memory_equal(answer(srp), srp->record, 36);
    }
    assert_true(count_records(srp, INFORM_LIST, 0) == 2 && be_get(answer(srp) + 52, 3) == 0);
    model_reboot(target->port->node);
    town_settle(town);
    town_settle(town);
    uint8_t notice[80] = {0x83, 0, 0, 4, 0, 64};
    be_put(notice + 6, 2, model_lid(town->hosts[0].port));
    be_put_gid(notice + 16, target->port->guid);
    be_put_gid(notice + 64, town->hosts[0].port->guid);
    assert_memory_equal(srp->notices->data, notice, sizeof notice);
    assert_heard(srp, "64");

    model_describe(target->port->node, "renamed");
    town_settle(town);
    assert_true(be_get(srp->notices->data + 6, 2) == model_lid(target->port) &&
                be_get(srp->notices->data + 72, 8) == target->port->guid);
    assert_heard(srp, "144");
    assert_int_equal(subscribe(srp, 144, false), 0);
    assert_int_equal(subscribe(srp, 144, false), INVALID);
    model_describe(target->port->node, "again");
    town_settle(town);
    assert_heard(srp, "");
}

TEST(notices_stay_within_partitions_and_security_traps_need_trust)
{
    Town *town = *state;
    Client *h = town->hosts;
    town_set_partitions(town, TWO_TENANTS);
    assert_true(subscribe(&h[1], 0xFFFF, true) == 0 && subscribe(&h[2], 0xFFFF, true) == 0);
    prepare_join(&h[4], "ff12::5", 1);
    be_put(h[4].record + 40, 2, 0x8001);
    assert_int_equal(ask(&h[4], SET, MEMBER, 0x173F7), 0);
    model_power_off(h[4].port->node);
    town_settle(town);
    town_settle(town);
    assert_heard(&h[1], "66 67 65");
    assert_heard(&h[2], "");

    assert_int_equal(subscribe(&h[1], 257, true), INVALID);
    h[1].is_trusted = true;
    assert_int_equal(subscribe(&h[1], 257, true), 0);
}

TEST(a_silent_subscriber_loses_its_backlog_and_holds_nobody_up)
{
    Town *town = *state;
    Client *deaf = &town->hosts[1], *keen = &town->hosts[2];
    deaf->is_deaf = true;
    assert_true(subscribe(deaf, 66, true) == 0 && subscribe(keen, 66, true) == 0);
    prepare_join(&town->hosts[3], "::", 1);
    for (int i = 0; i < 100; i++)
        ask(&town->hosts[3], SET, MEMBER, 0x130C7);
    model_run_for(town->model, MILLISECONDS(500));
    assert_int_equal(keen->notices->len, 100 * 80);
    model_run_for(town->model, SECONDS(60));
    assert_heard(deaf, "66 66 66 66");
    deaf->is_deaf = false;
    ask(&town->hosts[3], SET, MEMBER, 0x130C7);
    model_run_for(town->model, SECONDS(60));
    assert_heard(deaf, "66");
}

TEST(a_port_that_goes_keeps_its_subscriptions_and_services_unless_told)
{
    Town *town = *state;
    Client *client = &town->hosts[4];
    subscribe(client, 64, true);
    advertise(client, 1, UINT32_MAX, 0, "store");
    for (size_t n_kept = 2; n_kept-- > 0;) {
        model_reboot(client->port->node);
        town_settle(town);
        assert_int_equal(count_records(client, INFORM_LIST, 0), n_kept);
        assert_int_equal(count_records(client, SERVICE, 0), n_kept);
        town->subject->config->drop_event_subscriptions = true;
        town_reload(town);
    }
}

TEST(one_host_gets_only_so_many_services_and_subscriptions)
{
    Client *greedy = &((Town *)*state)->hosts[1], *other = greedy + 1;
    for (unsigned i = 0; i <= MOST_SERVICES_A_PORT; i++)
        assert_int_equal(advertise(greedy, i, 100, 0, ""),
                         i < MOST_SERVICES_A_PORT ? 0 : NO_RESOURCES);
    for (unsigned i = 0; i <= MOST_SUBSCRIPTIONS_A_PORT; i++)
        assert_int_equal(subscribe(greedy, 1000 + i, true),
                         i < MOST_SUBSCRIPTIONS_A_PORT ? 0 : NO_RESOURCES);
    assert_true(advertise(greedy, 0, 100, 0, "renewed") == 0 &&
                advertise(other, 0, 100, 0, "") == 0);
    assert_int_equal(subscribe(other, 64, true), 0);
    assert_int_equal(count_records(other, SERVICE, 0), MOST_SERVICES_A_PORT + 1);
}

TEST(subscriptions_that_nobody_answers_for_make_room_for_new_ones)
{
    Town *town = *state;
    Client *client = &town->hosts[4];
    subscribe(client, 66, true);
    for (unsigned i = 1; i < MOST_SUBSCRIPTIONS_A_PORT; i++)
        subscribe(client, 1000 + i, true);
    client->is_deaf = true;
    join(&town->hosts[1], "ff12::1", 1);
    model_run_for(town->model, SECONDS(10));
    assert_int_equal(subscribe(client, 64, true), 0);
    assert_int_equal(subscribe(client, 65, true), NO_RESOURCES);
}

TEST(everything_outlives_a_restart_in_a_file_that_only_its_owner_reads)
{
    Town *town = *state;
    Client *client = &town->hosts[4];
    set_alias(client, SET, 1, ALIAS);
    prepare_join(client, BROADCAST, 1);
    be_put_gid(client->record + 16, ALIAS);
    ask(client, SET, MEMBER, 0x10083);
    subscribe(client, 66, true);
    advertise(client, 1, UINT32_MAX, 9, "it's\nMC Group \\x41\xff");
    g_autoptr(GString) before = registry_dump(town->subject->manager->registry);
    town_restart(town);
    g_autoptr(GString) after = registry_dump(town->subject->manager->registry);
    assert_string_equal(before->str, after->str);
    assert_contains(after->str, "mcm_port: port_gid=0xfe80000000000000:0x0202020200000001");
    assert_int_equal(count_records(client, SERVICE, 0x57), 1);
    join(&town->hosts[1], "ff12::1", 1);
    town_settle(town);
    assert_heard(client, "66");

    GStatBuf status;
    assert_int_equal(g_stat(town->subject->manager->store.own_path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
}

TEST(a_bad_dump_is_refused_with_its_line_and_cause)
{
    static const char *const cases[][2] = {
        {"\n\nmcm_port: port_gid=0x1:0x2 scope_state=0x21 proxy_join=0x0",
         "3: a member comes before"},
        {"MC Group 0xc000 : mgid=0xff12:0x1 port_gid=0x0:0x0 qk", "1: expected qkey="},
        {"GUIDInfo Record: base_guid=0x1 lid=0x10000", "lid= and a value of 2 bytes"},
        {"0x0002c90300001234 0x0001 0x0001", "as in opensm-sa.dump"},
        {"# tacet SA dump, version 2", "a later release"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_false(
            registry_load(((Town *)*state)->subject->manager->registry, cases[i][0], &error));
        assert_error(error, cases[i][1]);
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(ScratchFile) huge = scratch_file("");
    assert_int_equal(truncate(huge, DUMP_MAX_BYTES + 1), 0);
    assert_null(sa_dump_read(huge, &error));
    assert_error(error, "limit");
}

static void babble(Town *town, ModelPort *port, int n_traps, Micros gap)
{
    for (int i = 0; i < n_traps; i++) {
        model_report_errors(port, 129);
        model_run_for(town->model, gap);
    }
    town_settle(town);
}

TEST(a_babbling_link_is_disabled_only_when_that_is_the_policy)
{
    Town *town = *state;
    ModelPort *trunk = model_find_port(town->model, "s1:1"), *own = town->hosts[0].port->peer;
    babble(town, trunk, 300, MILLISECONDS(100));
    town->subject->config->babbling_port_policy = true;
    town_reload(town);
    babble(town, trunk, 300, SECONDS(7));
    babble(town, own, 300, MILLISECONDS(100));
    assert_true(model_state(trunk) == LINK_ACTIVE && model_state(own) == LINK_ACTIVE);
    babble(town, trunk, 250, MILLISECONDS(100));
    babble(town, town->hosts[9].port, 250, MILLISECONDS(100));
    assert_true(model_state(trunk) == LINK_DOWN && model_state(town->hosts[9].port) == LINK_DOWN);
    assert_int_equal(subject_count_in_log(town->subject, "(babbling_port_policy)"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_TOWN(a_service_is_found_by_any_field_until_its_lease_ends),
        IN_TOWN(a_services_key_is_hidden_and_lets_another_port_change_it),
        IN_TOWN(a_service_stays_within_its_partition),
        IN_TOWN(an_alias_is_written_to_its_port_and_again_after_a_reboot),
        IN_TOWN(an_alias_resolves_in_paths_and_joins_and_moves_only_from_a_port_that_is_away),
        IN_TOWN(srp_daemon_hears_of_new_ports_and_changes_on_its_own_queue_pair),
        IN_TOWN(notices_stay_within_partitions_and_security_traps_need_trust),
        IN_TOWN(a_silent_subscriber_loses_its_backlog_and_holds_nobody_up),
        IN_TOWN(a_port_that_goes_keeps_its_subscriptions_and_services_unless_told),
        IN_TOWN(one_host_gets_only_so_many_services_and_subscriptions),
        IN_TOWN(subscriptions_that_nobody_answers_for_make_room_for_new_ones),
        IN_TOWN(everything_outlives_a_restart_in_a_file_that_only_its_owner_reads),
        IN_TOWN(a_bad_dump_is_refused_with_its_line_and_cause),
        IN_TOWN(a_babbling_link_is_disabled_only_when_that_is_the_policy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
