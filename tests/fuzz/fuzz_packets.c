/* Every class of packet, to a whole manager that is master of a small model fabric. An input is a
 * few frames, each a byte of flags, a byte that picks the sender, and a MAD. */
#include "fuzz.h"

#include <string.h>

#include "model/trial/shapes.h"
#include "model/trial/subject.h"

enum { FRAME_SIZE = 2 + MAD_SIZE, MOST_FRAMES = 8 };
/* Bringing a fabric up costs as much as hundreds of inputs. */
enum { INPUTS_A_FABRIC = 400 };

enum {
    TIMED_OUT = 1,
    HAS_GRH = 2,
    IS_BEHIND = 4,
    IS_SHORT = 8,
    THEN_WAIT = 16,
    /* Only an awaited answer is decoded, so this has a sweep run and flips bits in its nth. */
    SPOILS_AN_ANSWER = 32,
};

static const char partitions[] = "Default=0x7fff,ipoib: ALL, ALL_SWITCHES=full, SELF=full;"
                                 "Blue=0x0001,ipoib,sl=1: ALL_CAS=full;";

static struct {
    Subject *subject;
    unsigned n_inputs;
    void (*receive)(void *receiver, const Mad *mad);
    const uint8_t *spoiler;
    unsigned n_answers_to_spare;
} rig;

static void pass_on(void *receiver, const Mad *mad)
{
    if (!rig.spoiler || mad->length != MAD_SIZE || rig.n_answers_to_spare--) {
        rig.receive(receiver, mad);
        return;
    }
    uint8_t bytes[MAD_SIZE];
    for (size_t i = 0; i < MAD_SIZE; i++)
        bytes[i] = mad->bytes[i] ^ rig.spoiler[i];
    rig.spoiler = NULL;
    rig.receive(receiver, &(Mad){mad->peer, .length = MAD_SIZE, .bytes = bytes});
}

static void tear_down(void)
{
    Model *model = rig.subject->model;
    Clock *clock = model->clock;
    g_clear_pointer(&rig.subject, subject_free);
    model_free(model);
    clock_free(clock);
}

static void set_up(void)
{
    Model *model = model_new(clock_new_virtual(), &MODEL_DEFAULTS);
    shape_build_tree(model, 2, 2, 2);
    rig.subject = subject_new(model_find_port(model, "h0"), false);
    rig.subject->config->lmc = 1;
    rig.subject->config->policy =
        policy_make(&(PolicySource){.partitions_text = partitions, .has_qos = true}, NULL, NULL);
    subject_start(rig.subject);
    g_assert(subject_settle(rig.subject, NULL));
    rig.receive = rig.subject->transport->receive;
    rig.subject->transport->receive = pass_on;
}

static void deliver(const uint8_t *frame)
{
    unsigned flags = frame[0], pick = frame[1];
    const uint8_t *bytes = frame + 2;
    Transport *transport = rig.subject->transport;
    if (flags & SPOILS_AN_ANSWER) {
        rig.spoiler = bytes;
        rig.n_answers_to_spare = pick;
        scheduler_request(&rig.subject->manager->scheduler,
                          (SweepOrder){.look = LOOK_AT_EVERY_PORT, .rewrites_ports = true});
    } else {
        Mad mad = {{.lid = pick % 32, .qp = pick / 128, .has_grh = flags & HAS_GRH},
                   .timed_out = flags & TIMED_OUT,
                   .length = flags & IS_SHORT ? bytes[MAD_SIZE - 1] : MAD_SIZE};
        memcpy(mad.peer.gid, bytes + MAD_SIZE - sizeof mad.peer.gid, sizeof mad.peer.gid);
        g_autofree uint8_t *exact = g_memdup2(bytes, mad.length);
        mad.bytes = exact;
        transport->is_behind = flags & IS_BEHIND;
        rig.receive(transport->receiver, &mad);
        transport->is_behind = false;
    }
    model_run_for(rig.subject->model, flags & (THEN_WAIT | SPOILS_AN_ANSWER) ? SECONDS(1) : 0);
    rig.spoiler = NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!rig.n_inputs)
        atexit(tear_down);
    if (rig.subject &&
        (rig.n_inputs % INPUTS_A_FABRIC == 0 || !sa_context(rig.subject->manager->sa)->plan))
        tear_down();
    if (!rig.subject)
        set_up();
    rig.n_inputs++;
    for (size_t at = 0; at < MIN(size, MOST_FRAMES * (size_t)FRAME_SIZE); at += FRAME_SIZE) {
        uint8_t frame[FRAME_SIZE] = {0};
        memcpy(frame, data + at, MIN(size - at, FRAME_SIZE));
        deliver(frame);
    }
    return 0;
}
