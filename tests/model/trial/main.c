/* Puts the real subnet manager through seeded fault schedules, or through the bring-up of a file's
 * fabric, on the model and on virtual time. */
#include "base/error.h"
#include "model/faults.h"
#include "model/hosts.h"
#include "model/trial/rivalry.h"
#include "model/trial/schedule.h"
#include "model/trial/shapes.h"
#include "model/trial/subject.h"
#include "model/verdict.h"

typedef struct {
    char *topology, *node;
    int first_seed, n_seeds;
    gboolean has_rivals, without_faults, with_lids, is_guarded, is_told, is_traced;
} Choices;

typedef struct {
    const Choices *choices;
    Subject *subject;
    GHashTable *lids; /* of each GUID, when it was first seen Active */
} Trial;

static void trace(const ModelAccess *access)
{
    const ModelNode *node = access->entry->node;
    g_print("%11.6f %s:%u %s %#x %#x", (double)clock_now(node->model->clock) / 1e6, node->name,
            access->entry->number, access->is_set ? "Set" : "Get", access->attribute,
            access->modifier);
    if (access->status)
        g_print(" status %#x", access->status);
    else if (access->attribute == IB_ATTR_PORT_INFO)
        g_print(" state %u LID %u", field_get(access->data, IB_PORT_STATE_F),
                field_get(access->data, IB_PORT_LID_F));
    else if (access->attribute == IB_ATTR_SWITCH_INFO)
        g_print(" top %u change %u", field_get(access->data, IB_SW_LINEAR_FDB_TOP_F),
                field_get(access->data, IB_SW_STATE_CHANGE_F));
    g_print("\n");
}

/* Peers cache paths, so even a port that has been away must come back with its LID. */
static void observe(void *observer, const ModelAccess *access)
{
    const Trial *trial = observer;
    const ModelPort *port = access->entry;
    if (trial->choices->is_traced)
        trace(access);
    if (access->attribute != IB_ATTR_PORT_INFO || model_state(port) != LINK_ACTIVE ||
        !model_lid(port))
        return;
    const ModelPort *end = model_end_port(port);
    unsigned first = GPOINTER_TO_UINT(g_hash_table_lookup(trial->lids, &end->guid));
    if (!first)
        g_hash_table_insert(trial->lids, g_memdup2(&end->guid, sizeof end->guid),
                            GUINT_TO_POINTER(model_lid(end)));
    else if (first != model_lid(end))
        model_breach(end, RULE_LIVE_LID, "Active with LID %u, after %u", model_lid(end), first);
}

static bool in_phase(const char *phase, bool passed, GError **error)
{
    if (!passed)
        g_prefix_error(error, "%s: ", phase);
    return passed;
}

static bool suffer_faults(Trial *trial, GError **error)
{
    Subject *subject = trial->subject;
    g_autoptr(Schedule) schedule = schedule_new(subject->port, trial->choices->is_told);
    bool waits_for_bring_up = model_pick(subject->model, 0, 2);
    if (waits_for_bring_up && !in_phase("bring-up", subject_settle(subject, error), error))
        return false;
    schedule_inflict(schedule);
    if (model_pick(subject->model, 0, 3) == 0) {
        if (trial->choices->is_told)
            g_print("fault: the manager restarts\n");
        subject_stop(subject);
        subject_start(subject);
    }
    if (!in_phase("after the faults",
                  subject_settle(subject, error) && subject_check_calm(subject, error), error))
        return false;
    schedule_mend(schedule);
    return in_phase("after mending",
                    subject_settle(subject, error) && subject_check_calm(subject, error) &&
                        subject_check_paths(subject, error),
                    error);
}

static bool bring_up(Trial *trial, GError **error)
{
    Subject *subject = trial->subject;
    if (!subject_settle(subject, error) || !subject_check_paths(subject, error))
        return false;
    ModelVerdict verdict = model_judge(subject->port);
    g_print("sound: %u hosts, %u switches, %" PRIu64 " requests\n", verdict.hosts, verdict.switches,
            subject->model->counts.requests);
    return true;
}

static void guard(Subject *subject)
{
    SmConfig *config = subject->config;
    PolicySource source = {POLICY_FOR_NO_PARTITIONS "hosts=1 : ALL_CAS;", "", .has_qos = true};
    for (size_t kind = 0; kind < N_QOS_KINDS; kind++)
        source.tables[kind] = qos_tables_default();
    config->policy = policy_make(&source, NULL, NULL);
    config->use_optimized_slvl = model_pick(subject->model, 0, 1);
    config->m_key = 0x5EC;
    config->m_key_protection_level = model_pick(subject->model, 0, 2);
}

static bool run_trial(const Choices *choices, uint32_t seed, GError **error)
{
    ModelOptions options = MODEL_DEFAULTS;
    options.seed = seed;
    options.lids_from_file = choices->with_lids;
    g_autoptr(Clock) clock = clock_new_virtual();
    g_autoptr(Model) model = choices->topology
                                 ? model_load(clock, choices->topology, &options, error)
                                 : model_new(clock, &options);
    if (!model)
        return false;
    ModelPort *port =
        choices->topology ? model_default_port(model_node(model, 0)) : shape_build(model);
    if (choices->node && !(port = model_find_port(model, choices->node)))
        return error_set(error, ERR_NOT_FOUND, "there is no port %s", choices->node);
    model_start_hosts(model);

    g_autoptr(Subject) subject = subject_new(model_end_port(port), choices->is_told);
    g_autoptr(GHashTable) lids = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    Trial trial = {choices, subject, lids};
    model->observe = observe;
    model->observer = &trial;
    subject->config->routing_threads_num = choices->topology ? 0 : 1;
    subject->config->lmc = !choices->topology && model_pick(model, 0, 7) == 0 ? 2 : 0;
    if (choices->is_guarded)
        guard(subject);
    if (choices->has_rivals)
        return rivalry_run(subject, choices->is_guarded ? guard : NULL, choices->is_told, error);
    subject_start(subject);
    return choices->without_faults ? bring_up(&trial, error) : suffer_faults(&trial, error);
}

static bool parse(Choices *choices, int argc, char **argv, GError **error)
{
    const GOptionEntry entries[] = {
        {"seed", 0, 0, G_OPTION_ARG_INT, &choices->first_seed, "The first seed (1)", "N"},
        {"count", 0, 0, G_OPTION_ARG_INT, &choices->n_seeds, "How many seeds (1)", "N"},
        {"topology", 0, 0, G_OPTION_ARG_FILENAME, &choices->topology,
         "The fabric, instead of one drawn from the seed", "FILE"},
        {"node", 0, 0, G_OPTION_ARG_STRING, &choices->node, "Where the manager runs", "PORT"},
        {"lids", 0, 0, G_OPTION_ARG_NONE, &choices->with_lids, "Start with the file's LIDs", NULL},
        {"rivals", 0, 0, G_OPTION_ARG_NONE, &choices->has_rivals,
         "Run three managers, and harm those", NULL},
        {"no-faults", 0, 0, G_OPTION_ARG_NONE, &choices->without_faults, "Only bring it up", NULL},
        {"guarded", 0, 0, G_OPTION_ARG_NONE, &choices->is_guarded,
         "With partitions, QoS and an M_Key", NULL},
        {"tell", 0, 0, G_OPTION_ARG_NONE, &choices->is_told, "Print the faults and the log", NULL},
        {"trace", 0, 0, G_OPTION_ARG_NONE, &choices->is_traced, "Print each SMP served", NULL},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_add_main_entries(context, entries, NULL);
    return g_option_context_parse(context, &argc, &argv, error) &&
           (argc == 1 || error_set(error, ERR_INVALID, "%s is not an option", argv[1]));
}

int main(int argc, char **argv)
{
    static Choices choices = {.first_seed = 1, .n_seeds = 1};
    g_autoptr(GError) error = NULL;
    if (!parse(&choices, argc, argv, &error)) {
        g_printerr("model-trial: %s\n", error->message);
        return 2;
    }
    int n_failed = 0;
    for (int seed = choices.first_seed; seed < choices.first_seed + choices.n_seeds; seed++) {
        /* Said first, so that a crash names its seed too. */
        g_print("--seed %d: ", seed);
        bool passed = run_trial(&choices, (uint32_t)seed, &error);
        g_print("%s%s\n", passed ? "passed" : "FAILED ", passed ? "" : error->message);
        g_clear_error(&error);
        n_failed += !passed;
    }
    g_print("%d of %d failed\n", n_failed, choices.n_seeds);
    return n_failed > 0;
}
