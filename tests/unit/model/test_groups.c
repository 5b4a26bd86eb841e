/* Multicast, from the bytes that clients send to the ports that packets reach. */
#include "unit/model/town.h"

#define BROADCAST "ff12:401b:ffff::ffff:ffff"
#define ALL_HOSTS "ff12:401b:ffff::1"
#define TENANT_BROADCAST "ff12:401b:8001::ffff:ffff"
#define TENANT_ALL_HOSTS "ff12:401b:8001::1"
#define DEFAULT_PARTITION "Default=0x7fff,ipoib: ALL=full;"

TEST(ipoib_joins_the_broadcast_group_and_the_kernel_leaves_it)
{
    Town *town = *state;
    Client *a = &town->hosts[1], *b = &town->hosts[9];
    prepare_join(a, BROADCAST, 1);
    memset(a->record + 32, 0xEE, 8); /* outside the mask */
    for (int again = 0; again < 2; again++) {
        assert_int_equal(ask(a, SET, MEMBER, 0x10083), 0);
        assert_true(a->reply->len == 256 && !(a->reply->data[26] & 1));
        assert_memory_equal(answer(a), a->record, 32);
        assert_memory_equal(answer(a) + 32,
                            "\0\0\x0b\x1b\xc0\0\x84\0\xff\xff\x83\x92\0\0\0\0\x21\0", 18);
    }
    join(b, BROADCAST, 1);
    assert_true(reach(town, 1, 0xC000) == 1 && reach(town, 9, 0xC000) == 1);

    assert_int_equal(leave(a, BROADCAST, 2), INVALID);
    assert_int_equal(leave(a, BROADCAST, 1), 0);
    assert_int_equal(answer(a)[48], 0x20);
    assert_int_equal(leave(a, BROADCAST, 1), INVALID);
    assert_int_equal(reach(town, 9, 0xC000), 0);
    assert_int_equal(leave(b, BROADCAST, 1), 0);
    assert_int_equal(join(a, BROADCAST, 1), 0xC000);
}

TEST(ipoib_creates_other_groups_which_end_with_their_last_full_member)
{
    Town *town = *state;
    Client *h = town->hosts;
    prepare_join(&h[1], ALL_HOSTS, 1);
    assert_int_equal(ask(&h[1], SET, MEMBER, 0x10083), TOO_FEW);
    for (uint8_t not_full = 2; not_full <= 4; not_full += 2) {
        prepare_join(&h[1], ALL_HOSTS, not_full);
        assert_int_equal(ask(&h[1], SET, MEMBER, 0x173F7), INVALID);
    }
    assert_int_equal(join(&h[1], ALL_HOSTS, 8), 0xC001);
    assert_memory_equal(answer(&h[1]) + 32,
                        "\0\0\x0b\x1b\xc0\x01\x84\0\xff\xff\x83\x92\0\0\0\0\x28", 17);
    join(&h[4], ALL_HOSTS, 2);
    join(&h[7], ALL_HOSTS, 4);
    join(&h[10], ALL_HOSTS, 1);
    assert_true(reach(town, 1, 0xC001) == 2 && reach(town, 7, 0xC001) == 2);
    assert_int_equal(reach(town, 10, 0xC001), 1);
    join(&h[1], ALL_HOSTS, 1);
    assert_true(answer(&h[1])[48] == 0x29 && reach(town, 10, 0xC001) == 2);

    assert_int_equal(leave(&h[1], ALL_HOSTS, 9), 0);
    assert_int_equal(leave(&h[10], ALL_HOSTS, 1), 0);
    assert_true(reach(town, 7, 0xC001) == 0 && count_records(&h[1], MEMBER, 0) == 1);
    assert_int_equal(join(&h[1], "ff12:401b:ffff::2", 1), 0xC001);
}

TEST(rdma_cm_and_ibacm_create_their_groups)
{
    Client *client = &((Town *)*state)->hosts[3];
    for (uint8_t join_state = 1; join_state <= 8; join_state += 7) {
        prepare_join(client, "::", join_state);
        be_put(client->record + 32, 4, 0x01234567);
        assert_int_equal(ask(client, SET, MEMBER, 0x130C7), 0);
        assert_memory_equal(answer(client), "\xff\x12\xa0\x1b", 4);
        assert_memory_equal(answer(client) + 32, "\x01\x23\x45\x67\xc0", 5);
        assert_int_equal(answer(client)[48], 0x20 | join_state);
    }
    assert_int_equal(count_records(client, MEMBER, 0), 3);

    prepare_join(client, "ff15:4001:ffff::1", 1);
    client->record[38] = 0x85; /* exactly 4096 bytes and 40 Gb/s */
    client->record[42] = 0x87;
    client->record[48] |= 0x50;
    assert_int_equal(ask(client, SET, MEMBER, 0x1B3F7), 0);
    assert_memory_equal(answer(client) + 36, "\xc0\x03\x85\0\xff\xff\x87\x92\0\0\0\0\x51", 13);
    client->record[15]++;
    client->record[42] = 0x80 | 23; /* 800 Gb/s */
    assert_int_equal(ask(client, SET, MEMBER, 0x1B3F7), INVALID);
}

TEST(a_group_made_with_no_mtu_or_rate_gets_what_every_link_carries)
{
    Town *town = *state;
    Client *client = &town->hosts[3];
    ModelPort *slow = town->hosts[9].port;
    static const struct {
        ModelSpeed speed;
        unsigned lanes, highest_code, rate_code;
    } cases[] = {
        {SPEED_EDR, 4, 25, 16}, {SPEED_EDR, 4, 9, 9}, {SPEED_QDR, 4, 25, 7}, {SPEED_SDR, 1, 25, 3}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        slow->speed = slow->peer->speed = cases[i].speed;
        slow->lanes = slow->peer->lanes = cases[i].lanes;
        model_reboot(slow->node);
        model_reboot(slow->peer->node);
        town->subject->config->max_rate_enum = cases[i].highest_code;
        town_reload(town);
        prepare_join(client, "::", 1);
        assert_int_equal(ask(client, SET, MEMBER, 0x130C7), 0);
        assert_int_equal(answer(client)[38], 0x80 | model_port_get(slow, IB_PORT_MTU_CAP_F));
        assert_int_equal(answer(client)[42], 0x80 | cases[i].rate_code);
    }
}

TEST(a_proxy_may_act_for_a_port_but_not_against_its_own_join)
{
    Town *town = *state;
    Client *proxy = &town->hosts[1], *port = &town->hosts[5];
    join(proxy, BROADCAST, 1);
    be_put_gid(proxy->record + 16, port->port->guid);
    assert_int_equal(ask(proxy, SET, MEMBER, 0x10083), 0);
    assert_true(answer(proxy)[49] == 0x80 && reach(town, 1, 0xC000) == 1);
    assert_int_equal(ask(proxy, DELETE, MEMBER, 0x10003), 0);
    join(port, BROADCAST, 1);
    assert_int_equal(ask(proxy, DELETE, MEMBER, 0x10003), INVALID);
    assert_int_equal(ask(proxy, SET, MEMBER, 0x10003), INVALID);

    assert_int_equal(count_records(proxy, MEMBER, 1), 1);
    assert_true(be_get(answer(proxy) + 24, 8) == 0 && answer(proxy)[48] == 0x20);
    proxy->is_trusted = true;
    assert_int_equal(count_records(proxy, MEMBER, 1), 2);
}

TEST(the_validation_settings_decide_who_may_disagree)
{
    Town *town = *state;
    Client *client = &town->hosts[1];
    static const char *const mgids[] = {BROADCAST, ALL_HOSTS, "ff15:401b:ffff::1"};
    for (int is_lax = 0; is_lax < 2; is_lax++) {
        for (size_t i = 0; i < G_N_ELEMENTS(mgids); i++) {
            prepare_join(client, mgids[i], 1);
            client->record[35]++;
            assert_int_equal(ask(client, SET, MEMBER, 0x173F7), is_lax ? 0 : INVALID);
        }
        town->subject->config->mcgroup_join_validation = false;
        town->subject->config->ipoib_mcgroup_creation_validation = false;
        town_reload(town);
    }
    client->record[38]++;
    assert_int_equal(ask(client, SET, MEMBER, 0x173F7), INVALID);
    assert_int_equal(subject_count_in_log(town->subject, "another MTU or rate"), 1);
}

TEST(solicited_node_groups_share_an_mlid_when_told_to)
{
    Town *town = *state;
    Client *h = town->hosts;
    town->subject->config->consolidate_ipv6_snm_req = true;
    town_reload(town);
    assert_int_equal(join(&h[1], "ff12:601b:ffff::1:ff00:7", 1), 0xC001);
    assert_int_equal(join(&h[1], "ff12:601b:ffff::1:ff00:1", 1), 0xC001);
    assert_int_equal(join(&h[5], "ff12:601b:ffff::1:ffab:5", 1), 0xC001);
    assert_int_equal(join(&h[5], "ff12:601b:ffff::1", 1), 0xC002);
    assert_int_equal(leave(&h[1], "ff12:601b:ffff::1:ff00:7", 1), 0);
    assert_int_equal(reach(town, 5, 0xC001), 1);
    assert_int_equal(join(&h[5], "ff12:601b:ffff::2", 1), 0xC003);
    assert_int_equal(leave(&h[1], "ff12:601b:ffff::1:ff00:1", 1), 0);
    assert_int_equal(reach(town, 5, 0xC001), 0);
}

static unsigned create_until_refused(Client *client)
{
    unsigned count = 0, status;
    for (prepare_join(client, "::", 1); !(status = ask(client, SET, MEMBER, 0x130C7));)
        count++;
    assert_int_equal(status, NO_RESOURCES);
    return count;
}

TEST(one_host_cannot_take_all_mlids_and_gives_them_back_when_it_goes)
{
    Town *town = *state;
    assert_int_equal(create_until_refused(&town->hosts[1]), 512);
    unsigned total = 1 + 512;
    for (unsigned host = 2; host < N_HOSTS; host++)
        total += create_until_refused(&town->hosts[host]);
    assert_true(total == 1024 && count_records(&town->hosts[1], MEMBER, 0) == total);
    model_reboot(town->hosts[1].port->node);
    town_settle(town);
    assert_int_equal(join(&town->hosts[11], ALL_HOSTS, 1), 0xC001);
}

TEST(trees_are_repaired_after_any_trunk_or_spine_fails)
{
    Town *town = *state;
    for (unsigned host = 0; host < N_HOSTS; host++)
        join(&town->hosts[host], ALL_HOSTS, 1);
    static const char *const trunks[] = {"s0:1", "s1:2", "s2:1", "s3:2"};
    for (size_t i = 0; i < G_N_ELEMENTS(trunks); i++) {
        model_cut(model_find_port(town->model, trunks[i]));
        town_settle(town);
        assert_true(reach(town, 0, 0xC001) == N_HOSTS - 1 &&
                    reach(town, 11, 0xC001) == N_HOSTS - 1);
        model_mend(model_find_port(town->model, trunks[i]));
        town_settle(town);
    }
    for (unsigned spine = 4; spine <= 5; spine++) {
        model_reboot(model_node(town->model, spine));
        town_settle(town);
        assert_int_equal(reach(town, 5, 0xC001), N_HOSTS - 1);
    }
}

TEST(the_highest_groups_tree_is_cleared_even_where_no_top_would_hide_it)
{
    Town *town = *state;
    subject_stop(town->subject);
    for (unsigned s = 0; s < 6; s++) {
        ModelPort *port_0 = model_node(town->model, s)->ports;
        model_reboot(port_0->node);
        field_set(port_0->info, IB_PORT_CAPMASK_F,
                  model_port_get(port_0, IB_PORT_CAPMASK_F) & ~0x40000000U);
    }
    town_restart(town);
    model_run_for(town->model, SECONDS(31)); /* for the restored groups' members */
    for (int i = 0; i < 31; i++)
        join(&town->hosts[1], "::", 1);
    assert_int_equal(join(&town->hosts[4], ALL_HOSTS, 1), 0xC020);
    join(&town->hosts[8], ALL_HOSTS, 2);
    assert_int_equal(reach(town, 4, 0xC020), 1);
    model_power_off(town->hosts[4].port->node);
    town_settle(town);
    assert_false(model_multicasts_to(town->hosts[8].port->peer, 0xC020));
}

TEST(a_host_keeps_what_it_joined_just_after_an_activation_that_was_cut_short)
{
    Town *town = *state;
    Client *host = &town->hosts[4];
    join(&town->hosts[1], BROADCAST, 1);
    model_reboot(host->port->node);
    while (model_state(host->port) != LINK_ACTIVE)
        assert_true(clock_step(town->clock, clock_now(town->clock) + SECONDS(60)));
    election_doubt(&town->subject->manager->election);
    join(host, BROADCAST, 1);
    town_settle(town);
    assert_int_equal(reach(town, 1, 0xC000), 1);
}

static unsigned join_tenant(Client *client, const char *mgid, uint64_t mask)
{
    prepare_join(client, mgid, 1);
    be_put(client->record + 40, 2, 0x8001);
    return ask(client, SET, MEMBER, mask);
}

TEST(groups_and_members_follow_the_partitions)
{
    Town *town = *state;
    Client *h = town->hosts;
    town_set_partitions(town, DEFAULT_PARTITION "a=1,ipoib: mgid=ff12::77,sl=0\n H1=full, H4, H7;");
    assert_true(count_records(&h[1], MEMBER, 0) == 3 && count_records(&h[2], MEMBER, 0) == 1);
    for (unsigned host = 1; host <= 7; host += 3)
        assert_int_equal(join_tenant(&h[host], TENANT_BROADCAST, 0x10083), 0);
    assert_int_equal(join_tenant(&h[2], TENANT_BROADCAST, 0x10003), INVALID);
    assert_int_equal(join_tenant(&h[2], TENANT_ALL_HOSTS, 0x173F7), INVALID);
    prepare_join(&h[2], TENANT_ALL_HOSTS, 1); /* squatting, with its own P_Key */
    assert_int_equal(ask(&h[2], SET, MEMBER, 0x173F7), INVALID);
    assert_int_equal(reach(town, 1, 0xC001), 2);

    town_set_partitions(town, DEFAULT_PARTITION "a=1,ipoib: H1=full, H4;");
    assert_true(reach(town, 1, 0xC001) == 1 && count_records(&h[1], MEMBER, 0) == 2);
    assert_int_equal(subject_count_in_log(town->subject, TENANT_BROADCAST " lost 1 members"), 1);
    assert_int_equal(subject_count_in_log(town->subject, "ff12::77 is no longer in the policy"), 1);
    town_set_partitions(town, DEFAULT_PARTITION);
    assert_true(reach(town, 1, 0xC001) == 0 && count_records(&h[1], MEMBER, 0) == 1);
}

TEST(a_new_mtu_reaches_the_hosts_and_their_other_groups)
{
    Town *town = *state;
    ModelPort *linux_port = town->hosts[4].port;

    model_start_host(linux_port);
    linux_port->host->joins_all_hosts = true;
    town_settle(town);
    join(&town->hosts[8], ALL_HOSTS, 1);
    town_set_partitions(town, "Default=0x7fff,ipoib,mtu=5: ALL=full;");
    for (QueryKind kind = QUERY_JOIN_BROADCAST; kind <= QUERY_JOIN_ALL_HOSTS; kind++) {
        const ModelQuery *query = &linux_port->host->queries[kind];
        assert_true(query->status == 0 && query->record[38] == 0x85);
    }
    assert_int_equal(reach(town, 8, 0xC001), 1);
    assert_int_equal(subject_count_in_log(town->subject, BROADCAST " now has mtu=5"), 1);
}

TEST(a_new_rate_that_a_link_cannot_carry_costs_it_the_group)
{
    Town *town = *state;
    join(&town->hosts[4], BROADCAST, 1);
    town_set_partitions(town, "Default=0x7fff,ipoib,rate=23: ALL=full;");
    town->hosts[5].is_trusted = true;
    assert_int_equal(count_records(&town->hosts[5], MEMBER, 0), 0);
    assert_int_equal(subject_count_in_log(town->subject, "lost 1 members whose links are below"),
                     1);
    assert_int_equal(ask(&town->hosts[4], SET, MEMBER, 0x10083), INVALID);
}

static void count_mft_sets(void *count, const ModelAccess *access)
{
    *(unsigned *)count += access->is_set && access->attribute == IB_ATTR_MULTICASTFORWTBL;
}

static void make_groups_with_a_gap(Town *town)
{
    join(&town->hosts[1], "ff12::1", 1);
    join(&town->hosts[1], ALL_HOSTS, 1);
    join(&town->hosts[5], ALL_HOSTS, 1);
    join(&town->hosts[11], ALL_HOSTS, 8);
    leave(&town->hosts[1], "ff12::1", 1);
    assert_int_equal(reach(town, 11, 0xC002), 2);
}

TEST(a_restart_keeps_mlids_and_members_and_writes_no_table)
{
    Town *town = *state;
    make_groups_with_a_gap(town);
    static unsigned n_sets;
    town->model->observe = count_mft_sets;
    town->model->observer = &n_sets;
    town_restart(town);
    model_run_for(town->model, SECONDS(60));
    assert_true(n_sets == 0 && reach(town, 11, 0xC002) == 2);
    assert_int_equal(join(&town->hosts[2], ALL_HOSTS, 1), 0xC002);
    assert_true(reach(town, 11, 0xC002) == 3 && n_sets == 1);
}

TEST(without_its_file_a_new_master_keeps_the_trees_while_hosts_join_again)
{
    Town *town = *state;
    make_groups_with_a_gap(town);
    subject_free(town->subject);
    town->subject = subject_new(town->hosts[3].port, false);
    subject_start(town->subject);
    town_settle(town);
    assert_int_equal(reach(town, 11, 0xC002), 2);
    model_run_for(town->model, SECONDS(31));
    assert_int_equal(reach(town, 11, 0xC002), 0);
}

TEST(random_requests_are_all_answered_and_leave_sound_trees)
{
    static const uint8_t methods[] = {GET, SET, SET, GET_TABLE, DELETE};
    static const uint8_t attributes[] = {MEMBER, MEMBER, MEMBER,     SERVICE,
                                         GUIDS,  INFORM, INFORM_LIST};
    Town *town = *state;
    Model *model = town->model;
    for (int round = 0; round < 6000; round++) {
        Client *client = &town->hosts[model_pick(model, 0, N_HOSTS - 1)];
        uint8_t attribute = attributes[model_pick(model, 0, G_N_ELEMENTS(attributes) - 1)];
        prepare_join(client, ALL_HOSTS, (uint8_t)model_pick(model, 0, 15));
        client->record[15] = (uint8_t)model_pick(model, 1, 5);
        if (attribute == GUIDS)
            be_put(client->record, 3, model_lid(client->port) << 8);
        for (unsigned n = model_pick(model, 0, 2); n > 0; n--)
            client->record[model_pick(model, 0, 63)] = (uint8_t)model_pick(model, 0, 255);
        ask(client, methods[model_pick(model, 0, G_N_ELEMENTS(methods) - 1)], attribute,
            round % 2 ? 0x173F7 : model_pick(model, 0, 0x3FFFF));
    }
    for (unsigned mlid = 0xC000; mlid < 0xC010; mlid++)
        assert_true(reach(town, 1, mlid) >= 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_TOWN(ipoib_joins_the_broadcast_group_and_the_kernel_leaves_it),
        IN_TOWN(ipoib_creates_other_groups_which_end_with_their_last_full_member),
        IN_TOWN(rdma_cm_and_ibacm_create_their_groups),
        IN_TOWN(a_group_made_with_no_mtu_or_rate_gets_what_every_link_carries),
        IN_TOWN(a_proxy_may_act_for_a_port_but_not_against_its_own_join),
        IN_TOWN(the_validation_settings_decide_who_may_disagree),
        IN_TOWN(solicited_node_groups_share_an_mlid_when_told_to),
        IN_TOWN(one_host_cannot_take_all_mlids_and_gives_them_back_when_it_goes),
        IN_TOWN(trees_are_repaired_after_any_trunk_or_spine_fails),
        IN_TOWN(the_highest_groups_tree_is_cleared_even_where_no_top_would_hide_it),
        IN_TOWN(a_host_keeps_what_it_joined_just_after_an_activation_that_was_cut_short),
        IN_TOWN(groups_and_members_follow_the_partitions),
        IN_TOWN(a_new_mtu_reaches_the_hosts_and_their_other_groups),
        IN_TOWN(a_new_rate_that_a_link_cannot_carry_costs_it_the_group),
        IN_TOWN(a_restart_keeps_mlids_and_members_and_writes_no_table),
        IN_TOWN(without_its_file_a_new_master_keeps_the_trees_while_hosts_join_again),
        IN_TOWN(random_requests_are_all_answered_and_leave_sound_trees),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
