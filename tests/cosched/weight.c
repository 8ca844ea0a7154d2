/* The formula, and the weight that it starts from. */
#include "cosched/weight.h"
#include "cosched/threads.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>

static void rises_with_traffic_and_only_falls_in_silence(void **state)
{
    (void)state;
    const uint64_t expected[] = {2048, 2341, 2458, 2510};
    double prediction = 0;
    for (size_t i = 0; i < 4; i++) {
        prediction = weight_predict(prediction, 100);
        assert_int_equal(weight_boosted(WEIGHT_PLAIN, prediction), expected[i]);
    }
    uint64_t last = expected[3];
    for (int tick = 0; tick < 2000; tick++) { /* until the double has underflowed */
        prediction = weight_predict(prediction, 0);
        const uint64_t weight = weight_boosted(WEIGHT_PLAIN, prediction);
        assert_in_range(weight, WEIGHT_PLAIN, last);
        last = weight;
    }
    assert_int_equal(last, WEIGHT_PLAIN);
}

static void stays_within_four_times_the_base(void **state)
{
    (void)state;
    for (int nice = -20; nice <= 19; nice++) {
        const uint64_t base = weight_of_thread(SCHED_OTHER, nice);
        assert_int_equal(weight_boosted(base, 0), base);
        assert_int_equal(weight_boosted(base, 1e28), 4 * base);
    }
}

static void bursts_do_not_ratchet(void **state)
{
    (void)state;
    double prediction = 0;
    for (int tick = 0; tick < 1000; tick++) {
        prediction = weight_predict(prediction, tick % 2 ? 0 : 100);
        assert_true(weight_boosted(WEIGHT_PLAIN, prediction) < weight_boosted(WEIGHT_PLAIN, 100));
    }
}

static void settings_stay_in_the_kernels_ranges(void **state)
{
    (void)state;
    assert_int_equal(weight_as_shares(0), 2);
    assert_int_equal(weight_as_shares(2341), 2341);
    assert_int_equal(weight_as_shares(1000000), 262144);
    assert_int_equal(weight_as_percent(3), 1);
    assert_int_equal(weight_as_percent(1024), 100);
    assert_int_equal(weight_as_percent(4096), 400);
    assert_int_equal(weight_as_percent(1000000), 10000);
}

static void the_base_follows_what_lasts(void **state)
{
    (void)state;
    struct weight_base base = weight_base_of(1024);
    const uint64_t samples[] = {9000, 1024, 1024, 1024, 1024, 3072, 3072, 3072, 15, 15, 15};
    const uint64_t values[] = {1024, 1024, 1024, 1024, 1024, 1024, 1024, 3072, 3072, 3072, 15};
    for (size_t i = 0; i < sizeof samples / sizeof samples[0]; i++) {
        weight_base_add(&base, samples[i]);
        assert_int_equal(weight_base_value(&base), values[i]);
    }
}

static struct thread parsed(const char *name, char state, int nice, int policy)
{
    char stat[512];
    snprintf(
        stat, sizeof stat,
        "7 (%s) %c 4 5 6 7 8 %d 10 11 12 13 14 15 16 17 18 %d 20 21 22 23 24 25 26 27 28 29 30 "
        "31 32 33 34 35 36 37 38 39 40 %d 42 43\n",
        name, state, state == 'Z' ? 4194308 : 4194304, nice, policy);
    struct thread thread;
    assert_int_equal(thread_parse(stat, &thread), 0);
    return thread;
}

static void threads_are_read_whatever_their_names(void **state)
{
    (void)state;
    assert_true(parsed("a) S (b\n", 'R', 0, SCHED_OTHER).is_busy);
    assert_false(parsed(") R ", 'S', 0, SCHED_OTHER).is_busy);
    assert_false(parsed("", 'S', 0, SCHED_OTHER).has_ended);
    assert_true(parsed("", 'Z', 0, SCHED_OTHER).has_ended);
    assert_true(parsed("a", 'R', 0, SCHED_RR).is_real_time);
    assert_false(parsed("a", 'R', 0, SCHED_BATCH).is_real_time);
    assert_int_equal(parsed("a", 'R', 0, SCHED_OTHER).weight, 1024);
    assert_int_equal(parsed("a", 'R', 19, SCHED_OTHER).weight, 15);
    assert_int_equal(parsed("a", 'R', -5, SCHED_OTHER).weight, 3125);
    assert_int_equal(parsed("a", 'R', -5, SCHED_IDLE).weight, 3);
    struct thread thread;
    assert_int_equal(thread_parse("", &thread), -EINVAL);
    assert_int_equal(thread_parse("7 (a) R 4 5 ", &thread), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rises_with_traffic_and_only_falls_in_silence),
        cmocka_unit_test(stays_within_four_times_the_base),
        cmocka_unit_test(bursts_do_not_ratchet),
        cmocka_unit_test(settings_stay_in_the_kernels_ranges),
        cmocka_unit_test(the_base_follows_what_lasts),
        cmocka_unit_test(threads_are_read_whatever_their_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
