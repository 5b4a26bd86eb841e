/* Seeded mixtures of what the other tests try one at a time: reloads of partitions, restarts,
 * takeovers, holds, reboots and loss, with LMC, M_Keys and QoS, and with Linux on every host.
 * MIXTURE_SEEDS in the environment asks for more of them. */
#include "unit/unit.h"

#include "base/error.h"
#include "model/faults.h"
#include "model/hosts.h"
#include "model/trial/shapes.h"
#include "model/trial/subject.h"

enum { N_LEAVES = 3, N_SPINES = 2, N_HOSTS = 6, N_TENANTS = 3, N_MANAGERS = 2 };
enum { N_SEEDS = 12, N_ROUNDS = 6, MOST_EVENTS_A_ROUND = 4 };

typedef struct {
    Model *model;
    ModelPort *hosts[N_HOSTS];
    Subject *managers[N_MANAGERS];
    Membership memberships[N_TENANTS][N_HOSTS]; /* 0 for none */
    GString *story;
} Mixture;

static unsigned pick(const Mixture *mixture, unsigned count)
{
    return model_pick(mixture->model, 0, count - 1);
}

static char *draw_partitions(Mixture *mixture)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "Default=0x7fff, ipoib, mtu=%u : ALL=full;", 4 + pick(mixture, 2));
    for (unsigned tenant = 0; tenant < N_TENANTS; tenant++) {
        g_string_append_printf(text, "%u, ipoib : NONE", tenant + 1);
        for (unsigned host = 0; host < N_HOSTS; host++) {
            Membership drawn = mixture->memberships[tenant][host] = pick(mixture, MEMBER_FULL + 1);
            if (drawn)
                g_string_append_printf(text, ", " GUID_FMT "=%s", mixture->hosts[host]->guid,
                                       drawn == MEMBER_FULL ? "full" : "limited");
        }
        g_string_append_c(text, ';');
    }
    return g_string_free(text, FALSE);
}

static void reload(Mixture *mixture)
{
    g_autofree char *text = draw_partitions(mixture);
    for (size_t i = 0; i < N_MANAGERS; i++) {
        Subject *subject = mixture->managers[i];
        PolicySource source = {text, "partitions.conf", .has_qos = subject->config->qos};
        for (size_t kind = 0; kind < N_QOS_KINDS; kind++)
            source.tables[kind] = qos_tables_default();
        g_clear_pointer(&subject->config->policy, policy_unref);
        subject->config->policy = policy_make(&source, NULL, NULL);
        if (subject->manager)
            manager_configure(subject->manager, subject->config);
    }
}

static void restart_manager(Mixture *mixture)
{
    Subject *subject = mixture->managers[pick(mixture, N_MANAGERS)];
    g_string_append_printf(mixture->story, " on %s", subject->port->node->name);
    subject_stop(subject);
    model_run_for(mixture->model, pick(mixture, 2) ? 0 : SECONDS(3));
    subject_start(subject);
}

static void reboot(Mixture *mixture, ModelNode *node)
{
    g_string_append_printf(mixture->story, " %s", node->name);
    model_reboot(node);
}

static void reboot_host(Mixture *mixture)
{
    reboot(mixture, mixture->hosts[1 + pick(mixture, N_HOSTS - 2)]->node);
}

static void reboot_switch(Mixture *mixture)
{
    reboot(mixture, model_node(mixture->model, pick(mixture, N_LEAVES + N_SPINES)));
}

/* Long enough for a request to go unanswered, and so for a sweep to be cut short. */
static void mute_node(Mixture *mixture)
{
    ModelNode *node = pick(mixture, 2) ? model_node(mixture->model, N_LEAVES)
                                       : mixture->hosts[1 + pick(mixture, N_HOSTS - 2)]->node;
    g_string_append_printf(mixture->story, " %s", node->name);
    node->health = pick(mixture, 2) ? NODE_MUTE : NODE_HIDES_WRITES;
    model_run_for(mixture->model, SECONDS(2));
    model_excuse(mixture->model);
    node->health = NODE_HEALTHY;
}

static void swap_cables(Mixture *mixture)
{
    unsigned first = 1 + pick(mixture, N_HOSTS - 3);
    ModelPort *a = mixture->hosts[first], *b = mixture->hosts[first + 1];
    ModelPort *a_was_in = a->peer, *b_was_in = b->peer;
    g_string_append_printf(mixture->story, " %s and %s", a->node->name, b->node->name);
    model_unplug(a);
    model_unplug(b);
    model_plug(a, b_was_in);
    model_plug(b, a_was_in);
}

static void freeze_manager(Mixture *mixture)
{
    Subject *subject = mixture->managers[pick(mixture, N_MANAGERS)];
    g_string_append_printf(mixture->story, " %s", subject->port->node->name);
    process_freeze(subject->process);
    model_run_for(mixture->model, MILLISECONDS(pick(mixture, 6000)));
    process_thaw(subject->process, pick(mixture, 2));
}

static void change_priority(Mixture *mixture)
{
    Subject *subject = mixture->managers[pick(mixture, N_MANAGERS)];
    subject->config->sm_priority = pick(mixture, 16);
    manager_configure(subject->manager, subject->config);
}

static void set_hold(const Mixture *mixture, bool is_on)
{
    for (size_t i = 0; i < N_MANAGERS; i++) {
        const Manager *manager = mixture->managers[i]->manager;
        if (manager->election.state == SM_MASTER && manager->hold.is_on != is_on)
            subject_set_hold(mixture->managers[i], is_on);
    }
}

static void begin_hold(Mixture *mixture)
{
    set_hold(mixture, true);
}

static void cause_event(Mixture *mixture)
{
    static const struct {
        const char *name;
        void (*cause)(Mixture *mixture);
    } events[] = {
        {"reload", reload},         {"restart", restart_manager},  {"reboot", reboot_host},
        {"reboot", reboot_switch},  {"mute", mute_node},           {"swap", swap_cables},
        {"freeze", freeze_manager}, {"priority", change_priority}, {"hold", begin_hold}};
    size_t drawn = pick(mixture, G_N_ELEMENTS(events));
    g_string_append_printf(mixture->story, ", %s", events[drawn].name);
    model_excuse(mixture->model);
    events[drawn].cause(mixture);
    model_run_for(mixture->model, pick(mixture, 1U << pick(mixture, 20)));
}

static bool check_keys(const ModelPort *port, const Mixture *mixture, unsigned host, GError **error)
{
    static const unsigned bits[] = {[MEMBER_FULL] = PKEY_FULL_MEMBER};
    for (unsigned tenant = 0; tenant < N_TENANTS; tenant++) {
        Membership due = mixture->memberships[tenant][host];
        int index = model_find_pkey(port, tenant + 1);
        if ((index < 0 ? 0 : model_pkey(port, (unsigned)index)) !=
            (due ? bits[due] | (tenant + 1) : 0))
            return error_set(error, ERR_INVALID, "%s:%u is wrong about partition %u",
                             port->node->name, port->number, tenant + 1);
    }
    return !port->node->is_switch || model_port_get(port, IB_PORT_PART_EN_INB_F) ||
           error_set(error, ERR_INVALID, "%s:%u enforces nothing", port->node->name, port->number);
}

static bool check(const Mixture *mixture, GError **error)
{
    model_run_for(mixture->model, SECONDS(10));
    set_hold(mixture, false);
    model_run_for(mixture->model, SECONDS(35));
    bool leads[N_MANAGERS];
    for (size_t i = 0; i < N_MANAGERS; i++)
        leads[i] = mixture->managers[i]->manager->election.state == SM_MASTER;
    if (leads[0] == leads[1])
        return error_set(error, ERR_INVALID, "%d masters", leads[0] + leads[1]);
    Subject *master = mixture->managers[leads[1]];
    if (!subject_settle(master, error) || !subject_check_paths(master, error))
        return false;
    for (unsigned host = 0; host < N_HOSTS; host++)
        if (!check_keys(mixture->hosts[host], mixture, host, error) ||
            !check_keys(mixture->hosts[host]->peer, mixture, host, error))
            return false;
    return true;
}

static void start_managers(Mixture *mixture, unsigned seed)
{
    for (size_t i = 0; i < N_MANAGERS; i++) {
        mixture->managers[i] = subject_new(mixture->hosts[i * (N_HOSTS - 1)], false);
        SmConfig *config = mixture->managers[i]->config;
        mixture->managers[i]->can_freeze = true;
        config->lmc = seed % 2 * 2;
        config->qos = seed / 2 % 2;
        config->m_key = seed % 3 ? 0xA11CE : 0;
        config->m_key_protection_level = seed % 3;
    }
    reload(mixture);
    for (size_t i = 0; i < N_MANAGERS; i++)
        subject_start(mixture->managers[i]);
}

static bool try_seed(unsigned seed)
{
    Clock *clock = clock_new_virtual();
    ModelOptions options = MODEL_DEFAULTS;
    options.seed = seed;
    g_autoptr(GString) story = g_string_new("start");
    Mixture mixture = {model_new(clock, &options), .story = story};
    shape_build_tree(mixture.model, N_LEAVES, N_SPINES, N_HOSTS / N_LEAVES);
    model_start_hosts(mixture.model);
    for (unsigned host = 0; host < N_HOSTS; host++)
        mixture.hosts[host] =
            model_default_port(model_node(mixture.model, N_LEAVES + N_SPINES + host));
    mixture.model->waived[RULE_REREGISTER] = true;  /* it cannot see that a group's MTU changed */
    mixture.model->waived[RULE_AGENT_QUEUE] = true; /* two managers can fill one */
    start_managers(&mixture, seed);

    g_autoptr(GError) error = NULL;
    for (unsigned round = 0; check(&mixture, &error) && round < N_ROUNDS; round++) {
        g_string_append(story, "; calm");
        mixture.model->noise.lost = pick(&mixture, 2) ? 0.1 : 0;
        for (unsigned n = pick(&mixture, MOST_EVENTS_A_ROUND) + 1; n > 0; n--)
            cause_event(&mixture);
        model_run_for(mixture.model, SECONDS(3));
        mixture.model->noise.lost = 0;
    }
    if (error)
        print_error("seed %u: %s after: %s\n", seed, error->message, story->str);
    for (size_t i = 0; i < N_MANAGERS; i++)
        subject_free(mixture.managers[i]);
    model_free(mixture.model);
    clock_free(clock);
    return !error;
}

TEST(every_mixture_ends_with_one_master_the_right_keys_and_all_members)
{
    const char *asked = g_getenv("MIXTURE_SEEDS");
    uint64_t n_seeds = asked ? g_ascii_strtoull(asked, NULL, 10) : N_SEEDS;
    unsigned n_failed = 0;
    for (unsigned seed = 1; seed <= n_seeds; seed++)
        n_failed += !try_seed(seed);
    assert_int_equal(n_failed, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_mixture_ends_with_one_master_the_right_keys_and_all_members),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
