/* The heap of timers, against a plain array of deadlines. */
#include "core/numbers.h"
#include "core/timer.h"
#include "unit.h"

enum {
    TIMERS = 100
};

static struct av_timer timers[TIMERS];
static av_time model[TIMERS];

static av_time soonest(void)
{
    av_time least = AV_NEVER;
    for (size_t i = 0; i < TIMERS; i++)
        least = AV_MIN(least, model[i]);
    return least;
}

static void expire(struct av_timer *timer, av_time now)
{
    av_time *due = &model[timer - timers];
    assert_true(*due == soonest() && *due <= now && timer->late == now - *due);
    *due = AV_NEVER;
}

static void timers_expire_once_and_in_order(void **state)
{
    (void)state;
    struct av_timers heap = {0};
    uint64_t seed = 1;
    for (size_t i = 0; i < TIMERS; i++) {
        av_timer_init(&timers[i], expire);
        model[i] = AV_NEVER;
    }
    for (av_time now = 0; now < 50000; now++) {
        const uint32_t i = draw_below(&seed, TIMERS);
        const av_time due = now + draw_below(&seed, 500);
        const uint32_t action = draw_below(&seed, 8);
        if (action == 0) {
            av_timer_cancel(&heap, &timers[i]);
            model[i] = AV_NEVER;
        } else if (action == 1) {
            av_timer_move(&heap, &timers[i], due);
            model[i] = due;
        } else if (action == 2) {
            av_timers_run(&heap, now);
            assert_true(soonest() > now);
        } else {
            av_timer_arm(&heap, &timers[i], due);
            model[i] = AV_MIN(model[i], due);
        }
        assert_true(av_timers_next(&heap) == soonest());
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(timers_expire_once_and_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
