/* Known results, as a table, as CSV and as JSON. */
#include "output/files.h"
#include "output/grid.h"
#include "output/tables.h"
#include "unit.h"

#include <math.h>

static struct results results = {.circumstances = {.host = "=host", .interface = "eth\"0"},
                                 .rounds = 3};

static int set_up(__attribute__((unused)) void **state)
{
    static const struct experiment model = {
        .name = "trial",
        .title = "A trial",
        .shown = {LATENCY_MEDIAN, BANDWIDTH},
        .comparisons = {{"rival", LATENCY_MEDIAN}},
    };
    struct experiment *experiment = add_experiment(&results, &model);
    SET_TEXT(add_measured(experiment, "ours", 3, 1, NAN)->baselines[0], "rival");
    add_measured(experiment, "rival", 6, 2, 5);
    struct bench_case *hung = add_measured(experiment, "hung", 77, NAN, NAN);
    hung->status = STATUS_TIMED_OUT;
    explain(&hung->why, "no end");
    return 0;
}

TEST(values_have_three_digits)
{
    assert_string_equal(format_value(0.1234).text, "0.123");
    assert_string_equal(format_value(9.999).text, "10.0");
    assert_string_equal(format_value(4567.8).text, "4568");
    assert_string_equal(format_value(NAN).text, "-");
    assert_string_equal(format_size(1536).text, "1536");
    assert_string_equal(format_size(4 * MIB).text, "4M");
}

TEST(table_shows_failures_and_no_empty_column)
{
    FILE *file = start_capture();
    print_experiment(file, &results.experiments[0]);
    assert_string_equal(finish_capture(file), "\n== trial: A trial\n"
                                              "          size  median   median\n"
                                              "         bytes      us  / rival\n"
                                              "  ours       8    2.00    0.500\n"
                                              "  rival      8    5.00        -\n"
                                              "  hung       8  FAILED   FAILED\n"
                                              "  timed out: hung at 8: no end\n");
}

TEST(csv_has_a_row_for_each_metric_ratio_and_failure)
{
    FILE *file = start_capture();
    write_csv(file, &results);
    assert_memory_equal(finish_capture(file), "format_version,host,", 20);
    assert_captured("\n1,\"'=host\",\"\",\"eth\"\"0\",\"trial\",\"ours\",");
    assert_captured(",8,8,\"ok\",\"\",\"latency_median\",\"\",\"us\",2,1,3,2\n");
    assert_captured(",\"latency_median\",\"rival\",\"ratio\",0.5,0.5,0.5,2\n");
    assert_captured(",\"timed out\",\"no end\",,,,,,,0\n");
}

TEST(json_has_each_round_and_no_figure_of_a_failure)
{
    FILE *file = start_capture();
    write_json(file, &results);
    assert_null(strstr(finish_capture(file), "77"));
    assert_captured("{\"format_version\": 1, ");
    assert_captured("\"interface\": \"eth\\\"0\"");
    assert_captured("\"median\": 2, \"min\": 1, \"max\": 3, \"rounds\": [3, 1, null]");
    assert_captured("\"relative_to\": \"rival\", \"median\": 0.5");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_have_three_digits),
        cmocka_unit_test(table_shows_failures_and_no_empty_column),
        cmocka_unit_test(csv_has_a_row_for_each_metric_ratio_and_failure),
        cmocka_unit_test(json_has_each_round_and_no_figure_of_a_failure),
    };
    const int failures = cmocka_run_group_tests(tests, set_up, NULL);
    free_results(&results);
    return failures;
}
