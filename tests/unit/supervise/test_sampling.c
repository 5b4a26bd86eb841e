#include "unit/unit.h"

#include "base/budget.h"
#include "supervise/usage.h"

TEST(eager_work_gets_its_share_and_its_credit_and_no_more)
{
    Budget budget = {.share = 0.001, .credit = MILLISECONDS(20)};
    Micros spent = 0, start = SECONDS(5000), cost = MILLISECONDS(3);
    for (Micros now = start; now < start + SECONDS(1000); now += MILLISECONDS(10))
        if (budget_allows(&budget, now)) {
            budget_spend(&budget, now, cost);
            spent += cost;
        }
    assert_in_range(spent, MILLISECONDS(1020) - cost, MILLISECONDS(1020) + cost);
}

TEST(a_long_life_fits_the_timeline_and_keeps_its_spike)
{
    static Timeline timeline;
    enum { LIFE = 1000000, SPIKE = 123457 };
    for (int second = 1; second <= LIFE; second++)
        timeline_add(&timeline, (Sample){SECONDS(second), second, second == SPIKE ? 9 : 1});

    unsigned spikes = 0;
    assert_in_range(timeline.length, TIMELINE_POINTS / 2, TIMELINE_POINTS);
    for (unsigned i = 1; i < timeline.length; i++) {
        assert_in_range(timeline.points[i].time - timeline.points[i - 1].time, 1,
                        SECONDS(LIFE / 64));
        spikes += timeline.points[i].memory == 9;
    }
    assert_int_equal(spikes, 1);
    assert_int_equal(timeline.points[timeline.length - 1].cpu_time, LIFE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eager_work_gets_its_share_and_its_credit_and_no_more),
        cmocka_unit_test(a_long_life_fits_the_timeline_and_keeps_its_spike),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
