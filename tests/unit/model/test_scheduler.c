#include "unit/unit.h"

#include "model/trial/shapes.h"
#include "model/trial/subject.h"

enum { UNTOLD = -1 };

static void note(void *outcome, bool settled)
{
    *(int *)outcome = settled;
}

TEST(whoever_waits_for_a_sweep_is_told_when_sweeping_goes_off_first)
{
    for (int has_begun = 0; has_begun < 2; has_begun++) {
        g_autoptr(Clock) clock = clock_new_virtual();
        g_autoptr(Model) model = model_new(clock, &MODEL_DEFAULTS);
        shape_build_tree(model, 4, 2, 3);
        g_autoptr(Subject) subject = subject_new(model_find_port(model, "h0"), false);
        subject_start(subject);
        assert_true(subject_settle(subject, NULL));

        Scheduler *scheduler = &subject->manager->scheduler;
        int outcome = UNTOLD;
        model_find_port(model, "h0")->node->health = NODE_MUTE;
        scheduler_request(scheduler, (SweepOrder){.replans = true});
        scheduler_await(scheduler, note, &outcome);
        while (has_begun && !scheduler->n_setbacks)
            clock_step(clock, G_MAXINT64);
        subject->manager->hold.sweeping_is_off = true;
        scheduler_await(scheduler, note, &(int){UNTOLD});
        model_run_for(model, SECONDS(1));
        assert_int_equal(outcome, false);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whoever_waits_for_a_sweep_is_told_when_sweeping_goes_off_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
