/* Partitions, lane tables, M_Keys and port settings, with the real manager on the model. */
#include "unit/unit.h"

#include <sys/stat.h>

#include "model/faults.h"
#include "model/hosts.h"
#include "model/trial/shapes.h"
#include "model/trial/subject.h"

#define OLD_KEY UINT64_C(0xA11CE0000000AAAA)
#define NEW_KEY UINT64_C(0xA11CE0000000BBBB)

/* Leaves s0 to s2 have uplinks 1 and 2, to spines s3 and s4, and two hosts each. The manager is on
 * h0, and not yet started. */
typedef struct {
    Clock *clock;
    Model *model;
    Subject *subject;
    unsigned n_table_sets, n_map_sets;
    uint8_t low_weights[16]; /* as last written to any switch's port 1 */
} Site;

static char *state_path(const Site *site, const char *prefix)
{
    return g_strdup_printf("%s/%s." GUID_FMT, site->subject->folder, prefix,
                           site->subject->port->guid);
}

static void check_key_is_stored(const Site *site, uint64_t key)
{
    g_autofree char *path = state_path(site, "tacet-keys");
    g_autofree char *wanted = g_strdup_printf("%" PRIx64, key);
    g_autofree char *text = NULL;
    struct stat file = {0};
    assert_true(g_file_get_contents(path, &text, NULL, NULL) && stat(path, &file) == 0);
    assert_contains(text, wanted);
    assert_int_equal(file.st_mode & 0777, 0600);
}

static void observe(void *data, const ModelAccess *access)
{
    Site *site = data;
    if (!access->is_set)
        return;
    site->n_map_sets += access->attribute == IB_ATTR_SLVL_TABLE;
    if (access->attribute == IB_ATTR_VL_ARBITRATION && access->modifier == (1 << 16 | 1))
        memcpy(site->low_weights, access->data, sizeof site->low_weights);
    site->n_table_sets += access->attribute != IB_ATTR_PORT_INFO &&
                          access->attribute != IB_ATTR_SWITCH_INFO &&
                          access->attribute != IB_ATTR_MULTICASTFORWTBL;
    uint64_t key = field_get64(model_end_port(access->entry)->info, IB_PORT_MKEY_F);
    if ((key == OLD_KEY || key == NEW_KEY) && access->sender == site->subject->port)
        check_key_is_stored(site, key);
}

static ModelPort *port(const Site *site, const char *name)
{
    return model_find_port(site->model, name);
}

static Site *site_of(void (*build)(Model *model))
{
    Site *site = g_new0(Site, 1);
    site->clock = clock_new_virtual();
    site->model = model_new(site->clock, &MODEL_DEFAULTS);
    build(site->model);
    model_start_hosts(site->model);
    site->model->observe = observe;
    site->model->observer = site;
    site->subject = subject_new(port(site, "h0"), false);
    return site;
}

static void build_tree(Model *model)
{
    shape_build_tree(model, 3, 2, 2);
}

static Site *site_new(void)
{
    return site_of(build_tree);
}

static void site_free(Site *site)
{
    subject_free(site->subject);
    model_free(site->model);
    clock_free(site->clock);
    g_free(site);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Site, site_free)

static void settle(Site *site)
{
    g_autoptr(GError) error = NULL;
    if (!subject_settle(site->subject, &error))
        fail_msg("%s", error->message);
}

static void start(Site *site)
{
    subject_stop(site->subject);
    subject_start(site->subject);
    settle(site);
}

/* In the text, h2 and its like stand for the hosts' GUIDs. */
static void set_policy(const Site *site, SmConfig *config, const char *partitions)
{
    g_autoptr(GString) text = g_string_new(partitions);
    for (char name[] = "h0"; name[1] < '6'; name[1]++) {
        g_autofree char *guid = g_strdup_printf(GUID_FMT, port(site, name)->guid);
        g_string_replace(text, name, guid, 0);
    }
    g_autoptr(ScratchFile) file = scratch_file(text->str);
    g_free(config->partition_config_file);
    config->partition_config_file = g_strdup(file);
    option_set(options_find(&sm_options, "qos_policy_file"), config, "/dev/null", NULL);
    g_clear_pointer(&config->policy, policy_unref);
    config->policy = policy_load(config, NULL, NULL);
    assert_non_null(config->policy);
}

/* With one setting changed, if key is not NULL. */
static void reload_on(const Site *site, Subject *subject, const char *partitions, const char *key,
                      const char *value)
{
    g_autoptr(SmConfig) old = subject->config;
    subject->config = options_copy(&sm_options, old);
    assert_true(!key || option_set(options_find(&sm_options, key), subject->config, value, NULL));
    set_policy(site, subject->config, partitions);
    assert_true(manager_prepare(subject->manager, subject->config, NULL));
    manager_configure(subject->manager, subject->config);
}

static void reload(const Site *site, const char *partitions, const char *key, const char *value)
{
    reload_on(site, site->subject, partitions, key, value);
}

static void assert_keys(const ModelPort *at, const char *wanted)
{
    g_autoptr(GString) found = g_string_new(NULL);
    for (unsigned index = 0; index < model_pkey_cap(at); index++)
        if (model_pkey(at, index))
            g_string_append_printf(found, " %u:%04x", index, model_pkey(at, index));
    assert_string_equal(found->str + (found->len > 0), wanted);
}

static unsigned enforcement(const ModelPort *at)
{
    return 2 * model_port_get(at, IB_PORT_PART_EN_INB_F) +
           model_port_get(at, IB_PORT_PART_EN_OUTB_F);
}

#define DEFAULT "Default=0x7fff, ipoib : ALL, SELF=full;"
#define TENANTS DEFAULT "blue=1 : h1=full, h2; red=2 : h2=full, h3=full;"

static Site *site_with_tenants(void)
{
    Site *site = site_new();
    set_policy(site, site->subject->config, TENANTS);
    start(site);
    return site;
}

TEST(switches_enforce_what_hosts_hold_and_a_reload_moves_no_key)
{
    g_autoptr(Site) site = site_with_tenants();
    const ModelPort *host = port(site, "h2");
    assert_keys(host, "0:7fff 1:0001 2:8002");
    assert_keys(host->peer, "0:7fff 1:0001 2:8002");
    assert_int_equal(enforcement(host->peer), 3);
    assert_int_equal(enforcement(port(site, "s0:1")), 0);

    site->n_table_sets = 0;
    reload(site, DEFAULT "blue=1 : h1=full; red=2 : h2, h3=full; new=3 : h2;", "part_enforce",
           "in");
    settle(site);
    assert_keys(host, "0:7fff 2:0002 3:0003");
    assert_keys(host->peer, "0:7fff 2:0002 3:0003");
    assert_int_equal(enforcement(host->peer), 2);
    assert_int_equal(site->n_table_sets, 2);
}

TEST(a_switch_port_follows_whatever_is_plugged_into_it)
{
    g_autoptr(Site) site = site_with_tenants();
    ModelPort *tenant = port(site, "h3"), *other = port(site, "h5");
    ModelPort *first = tenant->peer, *second = other->peer;
    model_unplug(tenant);
    model_unplug(other);
    model_run_for(site->model, SECONDS(2));
    model_plug(other, first);
    model_plug(tenant, second);
    settle(site);
    assert_keys(first, "0:7fff");
    assert_keys(second, "0:7fff 1:8002");

    model_unplug(tenant);
    model_unplug(other);
    model_run_for(site->model, SECONDS(2));
    model_plug(first, second);
    settle(site);
    assert_int_equal(model_state(first), LINK_ACTIVE);
    assert_int_equal(enforcement(first) + enforcement(second), 0);
}

TEST(so_it_does_if_cables_move_just_before_it_is_armed)
{
    g_autoptr(Site) site = site_new();
    set_policy(site, site->subject->config, TENANTS);
    ModelPort *tenant = port(site, "h3"), *other = port(site, "h2");
    ModelPort *first = tenant->peer, *second = other->peer;
    subject_start(site->subject);
    while (!enforcement(first) || !enforcement(second))
        assert_true(clock_step(site->clock, clock_now(site->clock) + SECONDS(60)));
    /* As if they had been unplugged and had trained again, all between two requests. */
    tenant->peer = second;
    second->peer = tenant;
    other->peer = first;
    first->peer = other;
    field_set(first->node->switch_info, IB_SW_STATE_CHANGE_F, 1);
    site->model->waived[RULE_READY_BEFORE_ACTIVE] = site->model->waived[RULE_PATH_RECORD] = true;
    model_run_for(site->model, SECONDS(30));
    assert_true(model_find_pkey(first, 1) > 0 && model_find_pkey(second, 1) < 0);
}

TEST(a_host_that_is_reset_just_after_it_got_its_keys_gets_them_again)
{
    g_autoptr(Site) site = site_with_tenants();
    ModelPort *host = port(site, "h3");
    model_reboot(host->node);
    while (model_find_pkey(host, 2) < 0)
        assert_true(clock_step(site->clock, clock_now(site->clock) + SECONDS(60)));
    /* As if it had also trained again, all between two requests. */
    g_clear_pointer(&host->pkeys, g_free);
    field_set(host->peer->node->switch_info, IB_SW_STATE_CHANGE_F, 1);
    model_run_for(site->model, SECONDS(30));
    assert_keys(host, "0:7fff 1:8002");
}

TEST(a_host_that_refuses_to_give_a_key_up_loses_it_at_its_switch)
{
    g_autoptr(Site) site = site_with_tenants();
    ModelPort *host = port(site, "h3");
    host->node->health = NODE_REFUSES_WRITES;
    reload(site, DEFAULT, NULL, NULL);
    settle(site);
    assert_keys(host, "0:7fff 1:8002");
    assert_keys(host->peer, "0:7fff");
}

TEST(a_silent_host_is_cut_off_by_a_new_policy_until_it_answers_again)
{
    enum { BY_RELOAD, BY_RESTART, BY_FIRST_POLICY };
    for (int way = 0; way <= BY_FIRST_POLICY; way++) {
        g_autoptr(Site) site = site_new();
        set_policy(site, site->subject->config, way == BY_FIRST_POLICY ? "" : TENANTS);
        start(site);
        ModelPort *host = port(site, "h2");
        host->node->health = NODE_MUTE;
        reload(site, DEFAULT "blue=1 : h2;", NULL, NULL);
        if (way == BY_RESTART)
            start(site);
        model_run_for(site->model, SECONDS(10));
        assert_int_equal(model_state(host), LINK_INIT);
        assert_int_equal(subject_count_in_log(site->subject, "out of service"), 1);
        host->node->health = NODE_HEALTHY;
        settle(site);
        assert_true(model_find_pkey(host->peer, 1) > 0 && model_find_pkey(host->peer, 2) < 0);
        assert_int_equal(enforcement(host->peer), 3);
    }
}

TEST(under_the_same_policy_it_keeps_its_link)
{
    g_autoptr(Site) site = site_with_tenants();
    ModelPort *host = port(site, "h2");
    host->node->health = NODE_MUTE;
    scheduler_request(&site->subject->manager->scheduler, (SweepOrder){.look = LOOK_AT_EVERY_PORT});
    model_run_for(site->model, SECONDS(60));
    assert_int_equal(subject_count_in_log(site->subject, "does not answer"), 1);
    assert_int_equal(model_state(host), LINK_ACTIVE);
}

TEST(keys_that_do_not_fit_a_switch_port_do_not_end_enforcement)
{
    g_autoptr(Site) site = site_new();
    g_autoptr(GString) text = g_string_new(DEFAULT);
    for (unsigned pkey = 1; pkey <= 40; pkey++)
        g_string_append_printf(text, "%u%s : h2;", pkey, pkey == 1 ? ", indx0" : "");
    set_policy(site, site->subject->config, text->str);
    subject_start(site->subject);
    model_run_for(site->model, SECONDS(5));
    const ModelPort *host = port(site, "h2");
    assert_true(model_find_pkey(host, 40) > 0 && model_find_pkey(host->peer, 40) < 0);
    assert_true(model_find_pkey(host->peer, PKEY_DEFAULT) > 0 && enforcement(host->peer) == 3);
    assert_int_equal(subject_count_in_log(site->subject, "so 9 are left out"), 1);
}

TEST(a_manager_without_the_file_keeps_the_partitions_that_it_finds)
{
    g_autoptr(Site) site = site_with_tenants();
    subject_free(site->subject);
    site->subject = subject_new(port(site, "h0"), false);
    ModelPort *cheat = port(site, "h4"), *absent = port(site, "h5");
    word_set(cheat->pkeys + 2, 0x8002);
    model_power_off(absent->node);
    site->n_table_sets = 0;
    start(site);
    assert_int_equal(subject_count_in_log(site->subject, "The fabric is partitioned"), 1);
    assert_keys(port(site, "h2"), "0:7fff 1:0001 2:8002");
    assert_keys(cheat, "0:7fff");

    model_power_on(absent->node);
    model_reboot(port(site, "h3")->node);
    model_reboot(port(site, "s1")->node);
    settle(site);
    assert_keys(absent, "0:7fff");
    assert_keys(port(site, "h3"), "0:7fff 1:8002");
    assert_keys(port(site, "h3")->peer, "0:7fff 1:8002");

    reload(site, POLICY_FOR_NO_PARTITIONS, NULL, NULL);
    settle(site);
    assert_keys(port(site, "h3"), "0:ffff");
    assert_keys(port(site, "h3")->peer, "0:ffff");
}

TEST(a_switch_that_answers_nonsense_does_not_close_an_open_fabric)
{
    g_autoptr(Site) site = site_new();
    start(site);
    ModelPort *babbler = port(site, "s1");
    babbler->pkeys = g_malloc0(2 * MODEL_MAX_PKEYS);
    memset(babbler->pkeys, 0x5A, 16);
    start(site);
    assert_int_equal(subject_count_in_log(site->subject, "The fabric is partitioned"), 0);
    assert_keys(babbler, "0:ffff");
}

static void check_lanes(const Site *site, const char *switch_port, unsigned n_lanes)
{
    const ModelPort *out = port(site, switch_port);
    for (unsigned in = 0; in <= out->node->n_ports; in++)
        for (unsigned sl = 0; sl < 15; sl++)
            assert_int_equal(tables_lane(&out->node->ports[in], out, sl), sl % n_lanes);
}

TEST(lane_tables_fit_each_link_and_a_restart_writes_no_table)
{
    unsigned n_map_sets[2];
    for (int is_optimized = 0; is_optimized < 2; is_optimized++) {
        g_autoptr(Site) site = site_new();
        SmConfig *config = site->subject->config;
        config->qos = true;
        config->qos_swe.high_limit = 9;
        config->use_optimized_slvl = is_optimized;
        set_policy(site, config, TENANTS);
        start(site);
        n_map_sets[is_optimized] = site->n_map_sets;
        site->n_table_sets = 0;
        start(site);
        assert_int_equal(site->n_table_sets, 0);

        model_reboot(port(site, "s1")->node);
        settle(site);
        check_lanes(site, "s1:1", 8);
        check_lanes(site, "s1:3", 4);
        assert_int_equal(model_port_get(port(site, "s1:3"), IB_PORT_VL_HIGH_LIMIT_F), 9);
        reload(site, TENANTS, "qos_swe_sl2vl", "0,1,0,1,0,1,0,1,0,1,0,1,0,1,0");
        settle(site);
        check_lanes(site, "s1:1", 2);
    }
    assert_true(3 * n_map_sets[true] < n_map_sets[false]);
}

/* Six switches, joined by ports 1 and 2, with a host on port 3 and port 4 free. */
static void build_ring(Model *model)
{
    ModelNode *switches[6];
    for (unsigned i = 0; i < 6; i++) {
        switches[i] = model_add_node(model, (char[]){'s', (char)('0' + i), 0}, true, 4);
        ModelNode *host = model_add_node(model, (char[]){'h', (char)('0' + i), 0}, false, 1);
        model_add_cable(&switches[i]->ports[3], &host->ports[1]);
    }
    for (unsigned i = 0; i < 6; i++)
        model_add_cable(&switches[i]->ports[1], &switches[(i + 1) % 6]->ports[2]);
    model_start(model);
}

/* SL 1 is of the second class, if there are two. */
static void check_routing_lanes(const Site *site, unsigned n_classes)
{
    const Plan *plan = sweep_plan(site->subject->manager->scheduler.sweep);
    const Lanes *lanes = &plan->routing->lanes;
    assert_int_equal(lanes->plan, LANES_BY_PORT);
    const ModelNode *node = port(site, "s1")->node;
    const Node *planned = snapshot_find_node(plan->snap, node->guid);
    const Port *out = node_port(plan->snap, planned, 1);
    assert_int_equal(lanes_on_link(lanes, out) * n_classes, 8);
    for (unsigned in = 0; in <= node->n_ports; in++) {
        unsigned lane = lanes_lane(lanes, plan->snap, node_port(plan->snap, planned, in), out, 0);
        assert_int_equal(tables_lane(&node->ports[in], &node->ports[1], 0), lane);
        assert_int_equal(tables_lane(&node->ports[in], &node->ports[1], 1),
                         lane + 4 * (n_classes - 1));
    }
}

TEST(the_routings_lanes_are_written_with_qos_or_without)
{
    g_autoptr(Site) site = site_of(build_ring);
    start(site);
    check_routing_lanes(site, 1);
    assert_memory_equal(site->low_weights, "\0@\1@\2@\3@\4@\5@\6@\7@", 16);
    site->n_table_sets = 0;
    start(site);
    assert_int_equal(site->n_table_sets, 0);

    model_plug(port(site, "s1:4"), port(site, "s4:4"));
    settle(site);
    check_routing_lanes(site, 1);

    reload(site, "", "qos_sl2vl", "0,1");
    reload(site, "", "qos_vlarb_low", "0:9,1:3");
    reload(site, "", "qos", "TRUE");
    settle(site);
    check_routing_lanes(site, 2);
    assert_memory_equal(site->low_weights, "\0\11\1\11\2\11\3\11\4\3\5\3\6\3\7\3", 16);
}

TEST(without_a_policy_no_key_or_lane_table_is_written)
{
    g_autoptr(Site) site = site_new();
    start(site);
    assert_int_equal(site->n_table_sets, site->model->counts.table_blocks);
}

static void assert_protected(const Site *site, uint64_t key, unsigned level)
{
    for (const ModelPort *at = NULL; (at = model_next_port(site->model, at));) {
        if (!model_is_end_port(at))
            continue;
        assert_int_equal(field_get64(at->info, IB_PORT_MKEY_F), key);
        assert_int_equal(model_port_get(at, IB_PORT_MKEY_PROT_BITS_F), level);
    }
}

static Site *site_with_key(unsigned level)
{
    Site *site = site_new();
    site->subject->config->m_key = OLD_KEY;
    site->subject->config->m_key_protection_level = level;
    site->subject->config->m_key_lease_period = 60;
    start(site);
    return site;
}

TEST(a_protected_fabric_is_managed_without_one_wrong_key)
{
    for (unsigned level = 0; level <= 3; level++) {
        g_autoptr(Site) site = site_with_key(level);
        model_reboot(port(site, "s1")->node);
        model_reboot(port(site, "h5")->node);
        model_cut(port(site, "s0:1"));
        settle(site);
        start(site);
        assert_protected(site, OLD_KEY, level);
        reload(site, "", "m_key", "0xA11CE0000000BBBB");
        settle(site);
        assert_protected(site, NEW_KEY, level);
        assert_int_equal(site->model->counts.key_violations, 0);

        reload(site, "", "m_key", "0");
        settle(site);
        assert_protected(site, 0, 0);
        assert_int_equal(subject_count_in_log(site->subject, "now lose it"), 1);
    }
}

TEST(a_crash_or_lost_answers_in_a_change_of_key_lock_nobody_out)
{
    for (unsigned n_sets = 0; n_sets <= 12; n_sets++) {
        unsigned level = n_sets % 3;
        g_autoptr(Site) site = site_with_key(level);
        uint64_t last = site->model->counts.sets + n_sets;
        site->model->noise.lost = n_sets % 2 ? 0.1 : 0;
        reload(site, "", "m_key", "0xA11CE0000000BBBB");
        Micros end = clock_now(site->clock) + SECONDS(5);
        while (site->model->counts.sets < last && clock_step(site->clock, end))
            continue;
        site->model->noise.lost = 0;
        start(site);
        assert_protected(site, NEW_KEY, level);
    }
}

TEST(a_standby_stays_one_through_a_change_of_key_and_can_then_take_over)
{
    for (unsigned round = 0; round < 6; round++) {
        unsigned level = round / 2;
        g_autoptr(Site) site = site_with_key(level);
        g_autoptr(Subject) standby = subject_new(port(site, "h4"), false);
        standby->config->m_key = OLD_KEY;
        standby->config->m_key_protection_level = level;
        subject_start(standby);
        Subject *order[] = {site->subject, standby};
        for (unsigned step = 0; step < 2; step++) {
            model_run_for(site->model, SECONDS(30));
            reload_on(site, order[(round + step) % 2], "", "m_key", "0xA11CE0000000BBBB");
        }
        settle(site);
        assert_int_equal(subject_count_in_log(standby, "Entering MASTER"), 0);
        assert_int_equal(subject_count_in_log(standby, "non-matching"), 0);

        subject_stop(site->subject);
        model_reboot(port(site, "h2")->node);
        assert_true(subject_settle(standby, NULL));
        assert_protected(site, NEW_KEY, level);
    }
}

TEST(sm_info_is_as_well_guarded_as_a_port)
{
    static const KeyVerdict without_key[] = {KEY_ACCEPTED, KEY_HIDES_SECRETS, KEY_REFUSED};
    for (unsigned level = 0; level < 3; level++) {
        g_autoptr(Site) site = site_with_key(level);
        const Subnet *subnet = &site->subject->manager->subnet;
        for (unsigned method = METHOD_GET; method <= METHOD_SET; method++) {
            uint8_t mad[MAD_SIZE];
            smp_init(mad, method, ATTR_SM_INFO, 0);
            assert_int_equal(
                keyring_judge(&subnet->keyring, subnet->config, &subnet->inventory, mad),
                method == METHOD_GET ? without_key[level] : KEY_REFUSED);
        }
    }
}

TEST(a_port_whose_key_is_lost_comes_back_when_its_lease_ends)
{
    for (unsigned level = 1; level <= 2; level++) {
        g_autoptr(Site) site = site_with_key(level);
        subject_stop(site->subject);
        field_set64(port(site, "h3")->info, IB_PORT_MKEY_F, 0x105E);
        subject_start(site->subject);
        model_run_for(site->model, SECONDS(200));
        settle(site);
        assert_protected(site, OLD_KEY, level);
    }
}

static void write_state(const Site *site, const char *name, const GString *text)
{
    g_autofree char *path = g_build_filename(site->subject->folder, name, NULL);
    assert_true(g_file_set_contents(path, text->str, -1, NULL));
}

static void give_each_port_its_own_key(Site *site, unsigned level)
{
    g_autoptr(GString) keys = g_string_new("\xef\xbb\xbf# saved\r\n0x12\r\n");
    g_autoptr(GString) neighbours = g_string_new(NULL);
    for (ModelPort *at = NULL; (at = model_next_port(site->model, at));) {
        if (at->peer)
            g_string_append_printf(neighbours, GUID_FMT ":%u " GUID_FMT ":%u\n\n",
                                   model_end_port(at)->guid, at->number,
                                   model_end_port(at->peer)->guid, at->peer->number);
        if (!model_is_end_port(at))
            continue;
        field_set64(at->info, IB_PORT_MKEY_F, ~at->guid);
        field_set(at->info, IB_PORT_MKEY_PROT_BITS_F, level);
        g_string_append_printf(keys, GUID_FMT " " GUID_FMT "\r\n\r\n", at->guid, ~at->guid);
    }
    write_state(site, "guid2mkey", keys);
    write_state(site, "neighbors", neighbours);
}

TEST(opensms_saved_keys_open_its_fabric_unless_lookup_is_off)
{
    for (unsigned level = 1; level <= 2; level++) {
        g_autoptr(Site) site = site_new();
        SmConfig *config = site->subject->config;
        give_each_port_its_own_key(site, level);
        config->m_key = NEW_KEY;
        config->m_key_protection_level = level;
        config->m_key_lookup = false;
        subject_start(site->subject);
        model_run_for(site->model, SECONDS(30));
        assert_int_equal(site->model->counts.sets, 0);

        config->m_key_lookup = true;
        start(site);
        assert_protected(site, NEW_KEY, level);
        assert_int_equal(subject_count_in_log(site->subject, "guid2mkey:2: this is not"), 1);
        start(site);
    }
}

TEST(a_key_that_cannot_be_stored_is_not_used)
{
    g_autoptr(Site) site = site_new();
    start(site);
    g_autofree char *path = state_path(site, "tacet-keys");
    g_autoptr(SmConfig) config = sm_config_new();
    g_autoptr(GError) error = NULL;
    config->m_key = NEW_KEY;
    g_mkdir(path, 0700);
    assert_false(manager_prepare(site->subject->manager, config, &error));
    assert_error(error, "must be stored");
    g_rmdir(path);
}

TEST(links_are_limited_to_the_speeds_and_widths_asked_for)
{
    g_autoptr(Site) site = site_new();
    SmConfig *config = site->subject->config;
    config->force_link_width = 2 | 8;
    config->force_link_speed = 3;
    config->force_link_speed_ext = 30;
    start(site);
    const ModelPort *trunk = port(site, "s1:1");
    assert_int_equal(model_port_get(trunk, IB_PORT_LINK_WIDTH_ENABLED_F), 2);
    assert_int_equal(model_port_get(trunk, IB_PORT_LINK_SPEED_ENABLED_F), 3);
    assert_int_equal(model_port_get(trunk, IB_PORT_LINK_SPEED_EXT_ENABLED_F), 0);
    reload(site, "", "force_link_speed_ext", "31");
    settle(site);
    assert_int_equal(model_port_get(trunk, IB_PORT_LINK_SPEED_EXT_ENABLED_F), 3);
}

TEST(a_link_that_was_armed_with_too_many_lanes_is_trained_again)
{
    g_autoptr(Site) site = site_new();
    ModelPort *host = port(site, "h3");
    assert_true(model_port_get(host->peer, IB_PORT_OPER_VLS_F) >
                model_port_get(host, IB_PORT_VL_CAP_F));
    field_set(host->peer->info, IB_PORT_STATE_F, LINK_ARMED);
    start(site);
    assert_int_equal(model_state(host), LINK_ACTIVE);
}

TEST(only_an_enhanced_port_0_takes_the_lmc)
{
    g_autoptr(Site) site = site_new();
    ModelNode *enhanced = port(site, "s1")->node;
    enhanced->enhanced_port0 = true;
    port(site, "s2")->node->enhanced_port0 = false;
    model_reboot(enhanced);
    model_reboot(port(site, "s2")->node);
    site->subject->config->lmc = 2;
    site->subject->config->lmc_esp0 = true;
    start(site);
    assert_int_equal(model_port_get(enhanced->ports, IB_PORT_LMC_F), 2);
    assert_int_equal(model_port_get(port(site, "s2"), IB_PORT_LMC_F), 0);
    for (unsigned lid = model_lid(enhanced->ports), i = 0; i < 4; i++)
        assert_true(model_route(enhanced, lid + i) == 0 &&
                    model_route(port(site, "s2")->node, lid + i) != WIRE_NO_ROUTE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(switches_enforce_what_hosts_hold_and_a_reload_moves_no_key),
        cmocka_unit_test(a_switch_port_follows_whatever_is_plugged_into_it),
        cmocka_unit_test(so_it_does_if_cables_move_just_before_it_is_armed),
        cmocka_unit_test(a_host_that_is_reset_just_after_it_got_its_keys_gets_them_again),
        cmocka_unit_test(a_host_that_refuses_to_give_a_key_up_loses_it_at_its_switch),
        cmocka_unit_test(a_silent_host_is_cut_off_by_a_new_policy_until_it_answers_again),
        cmocka_unit_test(under_the_same_policy_it_keeps_its_link),
        cmocka_unit_test(keys_that_do_not_fit_a_switch_port_do_not_end_enforcement),
        cmocka_unit_test(a_manager_without_the_file_keeps_the_partitions_that_it_finds),
        cmocka_unit_test(a_switch_that_answers_nonsense_does_not_close_an_open_fabric),
        cmocka_unit_test(lane_tables_fit_each_link_and_a_restart_writes_no_table),
        cmocka_unit_test(the_routings_lanes_are_written_with_qos_or_without),
        cmocka_unit_test(without_a_policy_no_key_or_lane_table_is_written),
        cmocka_unit_test(a_protected_fabric_is_managed_without_one_wrong_key),
        cmocka_unit_test(a_crash_or_lost_answers_in_a_change_of_key_lock_nobody_out),
        cmocka_unit_test(a_standby_stays_one_through_a_change_of_key_and_can_then_take_over),
        cmocka_unit_test(sm_info_is_as_well_guarded_as_a_port),
        cmocka_unit_test(a_port_whose_key_is_lost_comes_back_when_its_lease_ends),
        cmocka_unit_test(opensms_saved_keys_open_its_fabric_unless_lookup_is_off),
        cmocka_unit_test(a_key_that_cannot_be_stored_is_not_used),
        cmocka_unit_test(links_are_limited_to_the_speeds_and_widths_asked_for),
        cmocka_unit_test(a_link_that_was_armed_with_too_many_lanes_is_trained_again),
        cmocka_unit_test(only_an_enhanced_port_0_takes_the_lmc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
