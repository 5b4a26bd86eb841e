#include "model/trial/rivalry.h"

#include "base/error.h"
#include "model/faults.h"
#include "model/hosts.h"
#include "model/trial/members.h"
#include "model/trial/schedule.h"
#include "model/trial/shapes.h"

enum { MOST_SEATS = 3 };
#define PACKET_LOSS 0.05
#define LONGEST_ELECTION SECONDS(120)
/* Longer than a new master keeps the branches of members that have not joined again. */
#define REJOINING_TIME SECONDS(45)
/* Two masters that have just met write until a trap or a light sweep shows each the other. */
#define LONGEST_MERGE SECONDS(15)

typedef struct Rivalry Rivalry;
typedef struct Seat Seat;
typedef void Mishap(Seat *seat);

/* A port where a manager runs, or will again. */
struct Seat {
    Rivalry *rivalry;
    Subject *subject;
    Timer ending, recovery;
    Mishap *ambush; /* befalls it after this many more writes */
    unsigned writes_left;
    bool is_stopping, has_restarted;
    SmState last_state;
    Micros asked_at, wrote_at;
};

struct Rivalry {
    Model *model;
    bool is_told;
    Seat seats[MOST_SEATS];
    size_t n_seats;
    GPtrArray *hosts; /* ports, on nodes that run no manager */
    GPtrArray *cuts;
    Micros whole_since; /* when the last partition will have been over for long enough */
    unsigned n_state_changes;
    char *complaint;

    ModelPort *newcomer;    /* cabled under hold */
    ModelPort *visitors[2]; /* hosts that only the first master ever sees */
    QuietMembers quiet;
    bool owes_quiet_members;
};

#define for_each_seat(seat, rivalry)                                                               \
    for (Seat * (seat) = (rivalry)->seats; (seat) < (rivalry)->seats + (rivalry)->n_seats; (seat)++)

static Micros now(const Rivalry *rivalry)
{
    return clock_now(rivalry->model->clock);
}

static void tell(const Rivalry *rivalry, const char *what, const ModelPort *port)
{
    schedule_tell(rivalry->is_told, what, port);
}

static void complain(Rivalry *rivalry, const char *what, const ModelPort *port)
{
    if (!rivalry->complaint)
        rivalry->complaint = g_strdup_printf("%s: %s at %.6f s", what, port->node->name,
                                             (double)now(rivalry) / SECONDS(1));
}

static SmState state_of(const Seat *seat)
{
    return seat->subject->manager ? seat->subject->manager->election.state : SM_NOT_ACTIVE;
}

static bool is_running(const Seat *seat)
{
    const Process *process = seat->subject->process;
    return process && !process->is_frozen && !process->is_doomed && !seat->is_stopping;
}

/* A manager may write only if it has asked after every other that lives has last written. */
static void check_right_to_write(Seat *writer)
{
    Rivalry *rivalry = writer->rivalry;
    writer->wrote_at = now(rivalry);
    for_each_seat (other, rivalry) {
        if (other != writer && other->subject->manager && other->wrote_at > writer->asked_at &&
            other->wrote_at >= rivalry->whole_since)
            complain(rivalry, "two writers", writer->subject->port);
    }
}

static void see_request(void *data, const uint8_t *mad)
{
    Seat *seat = data;
    unsigned attribute = field_get(mad, IB_MAD_ATTRID_F);
    bool is_set = field_get(mad, IB_MAD_METHOD_F) == IB_MAD_METHOD_SET;
    bool takes_news_of_a_new_switch =
        attribute == IB_ATTR_SWITCH_INFO &&
        field_get(mad + IB_SMP_DATA_OFFS, IB_SW_LINEAR_FDB_TOP_F) == 0;
    if (attribute == IB_ATTR_SMINFO && !is_set)
        seat->asked_at = now(seat->rivalry);
    if (is_set && attribute != IB_ATTR_SMINFO && !takes_news_of_a_new_switch)
        check_right_to_write(seat);
    if (is_set && seat->ambush && !seat->writes_left--)
        ((Mishap *)g_steal_pointer(&seat->ambush))(seat);
}

static void start(Seat *seat)
{
    tell(seat->rivalry, "start", seat->subject->port);
    seat->wrote_at = 0;
    subject_start(seat->subject);
    seat->subject->process->sending = see_request;
    seat->subject->process->data = seat;
}

static void recover(void *data)
{
    Seat *seat = data;
    Process *process = seat->subject->process;
    if (!process) {
        start(seat);
    } else if (process->is_frozen) {
        tell(seat->rivalry, "thaw", seat->subject->port);
        model_excuse(seat->rivalry->model); /* its overdue timers resend what was answered */
        process_thaw(process, model_pick(seat->rivalry->model, 0, 1));
    }
}

static void end_process(void *data)
{
    Seat *seat = data;
    subject_stop(seat->subject);
    seat->is_stopping = false;
    seat->has_restarted = true;
    seat->ambush = NULL;
    timer_start(&seat->recovery, schedule_any_time(seat->rivalry->model));
}

static void end_soon(void *data)
{
    Seat *seat = data;
    seat->subject->process->is_doomed = true;
    timer_start(&seat->ending, 0);
}

static void crash(Seat *seat)
{
    tell(seat->rivalry, "crash", seat->subject->port);
    end_soon(seat);
}

/* Half of the freezes end near the moment of a takeover. */
static void freeze(Seat *seat)
{
    Model *model = seat->rivalry->model;
    tell(seat->rivalry, "freeze", seat->subject->port);
    process_freeze(seat->subject->process);
    timer_start(&seat->recovery, model_pick(model, 0, 1)
                                     ? MILLISECONDS(model_pick(model, 500, 5000))
                                     : schedule_any_time(model));
}

static void stop(Seat *seat)
{
    tell(seat->rivalry, "stop", seat->subject->port);
    seat->is_stopping = true;
    process_enter(seat->subject->process);
    handover_resign(&seat->subject->manager->election.handover, end_soon, seat);
}

static void change_priority(Seat *seat)
{
    Subject *subject = seat->subject;
    tell(seat->rivalry, "change the priority of", subject->port);
    subject->config->sm_priority = model_pick(subject->model, 0, 3);
    process_enter(subject->process);
    manager_configure(subject->manager, subject->config);
}

/* Mostly a master. NULL if none is running. */
static Seat *choose_victim(Rivalry *rivalry)
{
    bool wants_master = model_pick(rivalry->model, 0, 2);
    unsigned first = model_pick(rivalry->model, 0, MOST_SEATS - 1);
    Seat *chosen = NULL;
    for (size_t i = 0; i < rivalry->n_seats; i++) {
        Seat *seat = &rivalry->seats[(first + i) % rivalry->n_seats];
        if (is_running(seat) && (!chosen || (wants_master && state_of(seat) == SM_MASTER)))
            chosen = seat;
    }
    return chosen;
}

static void harm_a_manager(Rivalry *rivalry)
{
    static Mishap *const mishaps[] = {crash, crash, freeze, freeze, freeze, stop, change_priority};
    Seat *seat = choose_victim(rivalry);
    if (seat)
        mishaps[model_pick(rivalry->model, 0, G_N_ELEMENTS(mishaps) - 1)](seat);
}

/* A standby's first writes are those of its takeover. */
static void lay_an_ambush(Rivalry *rivalry)
{
    Model *model = rivalry->model;
    Seat *seat = choose_victim(rivalry);
    if (!seat)
        return;
    seat->ambush = model_pick(model, 0, 1) ? crash : freeze;
    seat->writes_left = model_pick(model, 0, 1U << model_pick(model, 0, 8));
}

static void mark_joined(const ModelPort *entry, bool *seen)
{
    const ModelNode *node = entry->node;
    if (!node->is_switch || seen[node->index])
        return;
    seen[node->index] = true;
    for (const ModelPort *port = node->ports + 1; port <= node->ports + node->n_ports; port++)
        if (port->peer && model_state(port) == LINK_ACTIVE)
            mark_joined(port->peer, seen);
}

static bool splits_the_fabric(const ModelPort *cut)
{
    g_autofree bool *seen = g_new0(bool, cut->node->model->nodes->len);
    mark_joined(cut, seen);
    return !cut->node->is_switch || !seen[cut->peer->node->index];
}

static void cut(Rivalry *rivalry, ModelPort *port)
{
    if (!port->peer || port->cut)
        return;
    tell(rivalry, "cut", port);
    model_cut(port);
    g_ptr_array_add(rivalry->cuts, port);
    if (splits_the_fabric(port)) {
        rivalry->whole_since = G_MAXINT64;
        rivalry->owes_quiet_members = false;
    }
}

static void mend_cables(Rivalry *rivalry)
{
    for (size_t i = 0; i < rivalry->cuts->len; i++) {
        tell(rivalry, "mend", rivalry->cuts->pdata[i]);
        model_mend(rivalry->cuts->pdata[i]);
    }
    g_ptr_array_set_size(rivalry->cuts, 0);
    rivalry->whole_since = MIN(rivalry->whole_since, now(rivalry) + LONGEST_MERGE);
}

static bool is_trunk(const ModelPort *port)
{
    return port->peer && port->node->is_switch && port->peer->node->is_switch;
}

static void cut_a_trunk(Rivalry *rivalry)
{
    g_autoptr(GPtrArray) trunks = g_ptr_array_new();
    for (ModelPort *port = NULL; (port = model_next_port(rivalry->model, port));)
        if (is_trunk(port))
            g_ptr_array_add(trunks, port);
    if (trunks->len)
        cut(rivalry, trunks->pdata[model_pick(rivalry->model, 0, trunks->len - 1)]);
}

/* Cuts a manager's own cable, or every trunk between two random sets of switches. */
static void partition(Rivalry *rivalry)
{
    Model *model = rivalry->model;
    Seat *seat = choose_victim(rivalry);
    uint32_t sides = g_rand_int(model->random);
    if (seat && model_pick(model, 0, 3) == 0) {
        cut(rivalry, seat->subject->port);
        return;
    }
    for (ModelPort *port = NULL; (port = model_next_port(model, port));)
        if (is_trunk(port) &&
            (sides >> port->node->index % 32 ^ sides >> port->peer->node->index % 32) & 1)
            cut(rivalry, port);
}

/* It stays off to the end, and must then get its LID back from whoever is master. */
static void power_a_host_off(Rivalry *rivalry)
{
    if (!rivalry->hosts->len)
        return;
    ModelPort *port = rivalry->hosts->pdata[model_pick(rivalry->model, 0, rivalry->hosts->len - 1)];
    tell(rivalry, "power off", port);
    model_power_off(port->node);
}

/* A manager that restarts and takes over before it has been told anything cannot know the groups.
 */
static void watch_states(Rivalry *rivalry)
{
    for_each_seat (seat, rivalry) {
        if (state_of(seat) == seat->last_state)
            continue;
        seat->last_state = state_of(seat);
        rivalry->n_state_changes++;
        if (seat->last_state == SM_MASTER && seat->has_restarted &&
            !mirror_edition(&seat->subject->manager->election.mirror))
            rivalry->owes_quiet_members = false;
    }
    if (rivalry->newcomer && model_state(rivalry->newcomer) > LINK_INIT)
        complain(rivalry, "hold lost", rivalry->newcomer);
}

static bool run_for(Rivalry *rivalry, Micros duration, GError **error)
{
    Model *model = rivalry->model;
    Micros end = now(rivalry) + duration;
    while (!rivalry->complaint && !model_first_breach(model) && clock_step(model->clock, end))
        watch_states(rivalry);
    if (model_first_breach(model))
        return error_set(error, ERR_INVALID, "breach of %s", model_first_breach(model));
    return !rivalry->complaint || error_set(error, ERR_INVALID, "%s", rivalry->complaint);
}

static Seat *best_seat(Rivalry *rivalry)
{
    Seat *best = rivalry->seats;
    for_each_seat (seat, rivalry) {
        uint64_t ours = seat->subject->config->sm_priority,
                 theirs = best->subject->config->sm_priority;
        if (ours != theirs ? ours > theirs : seat->subject->port->guid < best->subject->port->guid)
            best = seat;
    }
    return best;
}

static bool is_decided(Rivalry *rivalry)
{
    const Seat *best = best_seat(rivalry);
    for_each_seat (seat, rivalry) {
        if (!is_running(seat) || state_of(seat) != (seat == best ? SM_MASTER : SM_STANDBY))
            return false;
    }
    return manager_is_settled(best->subject->manager);
}

/* For a few seconds on end, so that the standbys have been told all. */
static bool await_one_master(Rivalry *rivalry, GError **error)
{
    Micros end = now(rivalry) + LONGEST_ELECTION;
    while (now(rivalry) < end) {
        unsigned n_changes = rivalry->n_state_changes;
        if (!run_for(rivalry, MILLISECONDS(3100), error))
            return false;
        if (n_changes == rivalry->n_state_changes && is_decided(rivalry))
            return true;
    }
    return error_set(error, ERR_INVALID, "no one master: the states are %u, %u and %u",
                     state_of(&rivalry->seats[0]), state_of(&rivalry->seats[1]),
                     state_of(&rivalry->seats[rivalry->n_seats - 1]));
}

static bool bear_loss_alone(Rivalry *rivalry, GError **error)
{
    unsigned n_changes = rivalry->n_state_changes;
    rivalry->model->noise.lost = PACKET_LOSS;
    bool is_sound = run_for(rivalry, SECONDS(30), error);
    rivalry->model->noise.lost = 0;
    return is_sound && (n_changes == rivalry->n_state_changes ||
                        error_set(error, ERR_INVALID, "packet loss alone changed a state"));
}

static void set_hold(Rivalry *rivalry, bool is_on)
{
    Subject *master = best_seat(rivalry)->subject;
    tell(rivalry, is_on ? "hold on at" : "hold off at", master->port);
    process_enter(master->process);
    subject_set_hold(master, is_on);
}

static ModelPort *take_host(Rivalry *rivalry)
{
    GPtrArray *hosts = rivalry->hosts;
    return hosts->len
               ? g_ptr_array_steal_index(hosts, model_pick(rivalry->model, 0, hosts->len - 1))
               : NULL;
}

/* They are off to the end, and must then get their LIDs back. */
static bool receive_visitors(Rivalry *rivalry, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(rivalry->visitors) && rivalry->visitors[i]; i++) {
        model_power_on(rivalry->visitors[i]->node);
        if (!run_for(rivalry, SECONDS(2), error))
            return false;
        model_power_off(rivalry->visitors[i]->node);
        g_ptr_array_add(rivalry->hosts, rivalry->visitors[i]);
    }
    return true;
}

/* Brings the fabric up, and gives its master something to pass on. */
static bool establish(Rivalry *rivalry, ModelPort *newcomer, GError **error)
{
    if (!await_one_master(rivalry, error) || !bear_loss_alone(rivalry, error) ||
        !subject_settle(best_seat(rivalry)->subject, error))
        return false;
    rivalry->quiet = (QuietMembers){.ports = {take_host(rivalry), take_host(rivalry)}};
    rivalry->owes_quiet_members = rivalry->quiet.ports[0] && rivalry->quiet.ports[1];
    if (rivalry->owes_quiet_members)
        quiet_members_join(&rivalry->quiet);
    if (!receive_visitors(rivalry, error))
        return false;
    if (newcomer) {
        set_hold(rivalry, true);
        model_power_on(newcomer->node);
        rivalry->newcomer = newcomer;
    }
    return await_one_master(rivalry, error);
}

/* Parts of a fabric that are first numbered apart cannot all keep their LIDs, so the first bring-up
 * suffers only the first few kinds. */
static bool inflict(Rivalry *rivalry, bool is_established, GError **error)
{
    static void (*const faults[])(Rivalry *) = {
        harm_a_manager, harm_a_manager, harm_a_manager,   lay_an_ambush, lay_an_ambush,
        cut_a_trunk,    partition,      power_a_host_off, mend_cables,
    };
    enum { N_FAULTS_OF_MANAGERS = 5 };
    Model *model = rivalry->model;
    if (model_pick(model, 0, 1)) {
        tell(rivalry, "packet loss at", rivalry->seats[0].subject->port);
        model->noise.lost = PACKET_LOSS;
        rivalry->owes_quiet_members =
            false; /* a port that is lost for a moment leaves its groups */
    }
    unsigned n_kinds = is_established ? G_N_ELEMENTS(faults) : N_FAULTS_OF_MANAGERS;
    for (unsigned left = model_pick(model, 2, 12); left > 0; left--) {
        faults[model_pick(model, 0, n_kinds - 1)](rivalry);
        Micros pause = model_pick(model, 0, 1) ? MILLISECONDS(model_pick(model, 0, 4000))
                                               : schedule_any_time(model);
        if (!run_for(rivalry, pause, error))
            return false;
    }
    return true;
}

static bool mend_all(Rivalry *rivalry, GError **error)
{
    mend_cables(rivalry);
    for (size_t i = 0; i < rivalry->hosts->len; i++)
        model_power_on(((ModelPort *)rivalry->hosts->pdata[i])->node);
    if (!run_for(rivalry, SECONDS(5), error))
        return false;
    for_each_seat (seat, rivalry)
        seat->ambush = NULL;
    rivalry->model->noise.lost = 0;
    return await_one_master(rivalry, error);
}

static bool judge(Rivalry *rivalry, GError **error)
{
    Subject *master = best_seat(rivalry)->subject;
    if (g_steal_pointer(&rivalry->newcomer))
        set_hold(rivalry, false);
    unsigned n_changes = rivalry->n_state_changes;
    if (!run_for(rivalry, REJOINING_TIME, error) || !subject_settle(master, error) ||
        !subject_check_paths(master, error))
        return false;
    if (n_changes != rivalry->n_state_changes)
        return error_set(error, ERR_INVALID, "a state changed with no cause");
    return !rivalry->owes_quiet_members || quiet_members_check(&rivalry->quiet, error);
}

static void add_seat(Rivalry *rivalry, Subject *subject)
{
    Seat *seat = &rivalry->seats[rivalry->n_seats++];
    *seat = (Seat){.rivalry = rivalry, .subject = subject};
    timer_init(&seat->ending, rivalry->model->clock, end_process, seat);
    timer_init(&seat->recovery, rivalry->model->clock, recover, seat);
    subject->can_freeze = true;
    subject->config->sm_priority = model_pick(rivalry->model, 0, 2);
    subject->config->lmc = rivalry->seats[0].subject->config->lmc;
    subject->config->routing_threads_num = 1;
}

static void rivalry_clear(Rivalry *rivalry)
{
    for_each_seat (seat, rivalry) {
        timer_stop(&seat->ending);
        timer_stop(&seat->recovery);
        subject_stop(seat->subject);
        if (seat != rivalry->seats)
            subject_free(seat->subject);
    }
    g_ptr_array_unref(rivalry->hosts);
    g_ptr_array_unref(rivalry->cuts);
    g_free(rivalry->complaint);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rivalry, rivalry_clear)

static void take_seats(Rivalry *rivalry, Subject *first)
{
    Model *model = rivalry->model;
    for (unsigned i = 0; i < model->nodes->len; i++) {
        ModelNode *node = model_node(model, i);
        if (node != first->port->node && !node->is_switch)
            g_ptr_array_add(rivalry->hosts, model_default_port(node));
    }
    add_seat(rivalry, first);
    while (rivalry->n_seats < MOST_SEATS && rivalry->hosts->len)
        add_seat(rivalry, subject_new(take_host(rivalry), rivalry->is_told));
}

bool rivalry_run(Subject *first, void (*configure)(Subject *subject), bool is_told, GError **error)
{
    Model *model = first->model;
    g_auto(Rivalry) rivalry = {model, is_told, .hosts = g_ptr_array_new(),
                               .cuts = g_ptr_array_new()};
    take_seats(&rivalry, first);
    for (size_t i = 1; configure && i < rivalry.n_seats; i++)
        configure(rivalry.seats[i].subject);
    /* Each of them keeps to its own window, but they share the switches' queues. */
    model->waived[RULE_AGENT_QUEUE] = true;

    bool is_established = model_pick(model, 0, 3);
    ModelPort *newcomer = is_established && model_pick(model, 0, 1) ? take_host(&rivalry) : NULL;
    if (newcomer)
        model_power_off(newcomer->node);
    for (size_t i = 0; is_established && i < G_N_ELEMENTS(rivalry.visitors); i++)
        if (rivalry.hosts->len > MEMBERS_OF_EACH && (rivalry.visitors[i] = take_host(&rivalry)))
            model_power_off(rivalry.visitors[i]->node);
    for_each_seat (seat, &rivalry)
        timer_start(&seat->recovery, schedule_any_time(model) / 256);
    return run_for(&rivalry, MILLISECONDS(1), error) &&
           (!is_established || establish(&rivalry, newcomer, error)) &&
           inflict(&rivalry, is_established, error) && mend_all(&rivalry, error) &&
           judge(&rivalry, error);
}
