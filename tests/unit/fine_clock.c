/* The fine clock, when the processor's counter jumps as it does for a restored process. */
#include "monitor/fine_clock.h"
#include "unit.h"

static void a_jump_is_not_taken_for_a_new_rate(void **state)
{
    (void)state;
    struct av_fine_clock clock = {0};
    for (const av_time deadline = av_clock() + AV_SECOND; !clock.rate && av_clock() < deadline;)
        (void)av_fine_clock(&clock);
    if (!clock.rate)
        skip(); /* the counter isn't used here */
    const uint64_t rate = clock.rate;
    /* Five times the cycles in the same time is a speed that a processor might have. */
    clock.origin.cycles -= 4 * (clock.last.cycles - clock.origin.cycles);
    for (const av_time end = av_clock() + 5 * AV_MILLISECOND; av_clock() < end;) {
        (void)av_fine_clock_set(&clock);
        if (clock.trusted_cycles)
            assert_in_range(clock.rate, rate - rate / 16, rate + rate / 16);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_jump_is_not_taken_for_a_new_rate)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
