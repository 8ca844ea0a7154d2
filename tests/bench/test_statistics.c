/* Medians, percentiles, fairness, and ratios between rounds. */
#include "unit.h"

#include <math.h>

TEST(median_of_odd_and_even_counts)
{
    const struct summary odd = summarise((double[]){9, 1, 4}, 3);
    assert_true(odd.median == 4 && odd.least == 1 && odd.most == 9);
    assert_true(summarise((double[]){9, 1, 4, 2}, 4).median == 3);
    assert_true(summarise((double[]){7}, 1).median == 7);
}

TEST(missing_values_are_left_out)
{
    const struct summary some = summarise((double[]){NAN, 5, INFINITY, 3}, 4);
    assert_int_equal(some.count, 2);
    assert_true(some.median == 4);
    assert_true(isnan(summarise((double[]){NAN}, 1).median));
}

TEST(percentile_needs_a_value_above_it)
{
    double values[1000];
    for (size_t i = 0; i < COUNT(values); i++)
        values[i] = (double)i + 1;
    assert_true(percentile(values, 1000, 990) == 990);
    assert_true(percentile(values, 1000, 999) == 999);
    assert_true(percentile(values, 100, 990) == 99);
    assert_true(isnan(percentile(values, 999, 999)));
    assert_true(isnan(percentile(values, 99, 990)));
    assert_true(isnan(percentile(values, 0, 990)));
}

TEST(fairness_runs_from_one_over_n_to_one)
{
    assert_true(fairness_index((double[]){3, 3, 3, 3}, 4) == 1);
    assert_true(fairness_index((double[]){8, 0, 0, 0}, 4) == 0.25);
    assert_true(fairness_index((double[]){1, 3}, 2) == 0.8);
    assert_true(isnan(fairness_index((double[]){0, 0}, 2)));
}

TEST(ratio_is_the_median_of_each_rounds_ratio)
{
    struct experiment experiment = {.comparisons = {{"rival", LATENCY_MEDIAN}}};
    add_measured(&experiment, "rival", 1, 10, 4);
    struct bench_case *ours = add_measured(&experiment, "ours", 2, 20, 40);
    SET_TEXT(ours->baselines[0], "rival");
    /* The ratio of the medians would be 5. */
    assert_true(summarise_ratio(&experiment, ours, 0).median == 2);

    experiment.cases[0].status = STATUS_FAILED;
    assert_int_equal(summarise_ratio(&experiment, ours, 0).count, 0);
    free(experiment.cases);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(median_of_odd_and_even_counts),
        cmocka_unit_test(missing_values_are_left_out),
        cmocka_unit_test(percentile_needs_a_value_above_it),
        cmocka_unit_test(fairness_runs_from_one_over_n_to_one),
        cmocka_unit_test(ratio_is_the_median_of_each_rounds_ratio),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
