/* The efficiencies, and the words for what limits a job. */
#include "unit.h"

#include "report/efficiency.h"
#include "report/findings.h"
#include "report/recent.h"
#include "tool/words.h"

#include <math.h>

static struct av_figures *add_rank(struct crowd *crowd, double elapsed, double useful)
{
    struct av_figures *process = add_process(crowd, 1, "job", (int32_t)crowd->count, 0, elapsed);
    process->waiting = seconds(elapsed - useful);
    return process;
}

static void test_known_loads(void **state)
{
    (void)state;
    static const struct {
        double useful[5], elapsed, balance, communication, parallel;
    } rows[] = {
        {{10, 10, 10, 10}, 10, 1, 1, 1},      {{1, 9}, 9, 0.5556, 1, 0.5556},
        {{4.5, 5.5}, 5.5, 0.9091, 1, 0.9091}, {{5, 5}, 10, 1, 0.5, 0.5},
        {{8, 6, 4, 2}, 10, 0.625, 0.8, 0.5},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct crowd crowd = {0};
        for (const double *useful = rows[i].useful; *useful > 0; useful++)
            add_rank(&crowd, rows[i].elapsed, *useful);
        add_rank(&crowd, 0, 0);
        struct snapshot snapshot = gather(&crowd, GROUP_RUNS);
        assert_near(load_balance(&snapshot.jobs->efficiency), rows[i].balance);
        assert_near(communication_efficiency(&snapshot.jobs->efficiency), rows[i].communication);
        assert_near(parallel_efficiency(&snapshot.jobs->efficiency), rows[i].parallel);
        snapshot_free(&snapshot);
    }
}

static void test_no_useful_time_has_no_balance(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_rank(&crowd, 1, 0);
    struct snapshot snapshot = gather(&crowd, GROUP_RUNS);
    assert_true(isnan(load_balance(&snapshot.jobs->efficiency)));
    assert_near(parallel_efficiency(&snapshot.jobs->efficiency), 0);
    snapshot_free(&snapshot);
}

static void test_one_untimed_rank_leaves_no_efficiency(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_rank(&crowd, 1, 1);
    add_rank(&crowd, 1, 1)->timing = AV_TIMING_NONE;
    struct snapshot snapshot = gather(&crowd, GROUP_RUNS);
    assert_int_equal(snapshot.jobs->timing, AV_TIMING_NONE);
    assert_true(isnan(load_balance(&snapshot.jobs->efficiency)));
    assert_true(isnan(communication_efficiency(&snapshot.jobs->efficiency)));
    assert_true(isnan(parallel_efficiency(&snapshot.jobs->efficiency)));
    snapshot_free(&snapshot);
}

static void test_regions_merge_by_name(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    struct av_figures *first = add_rank(&crowd, 10, 10);
    add_region(first, "output", 1, 0);
    add_region(first, "solve", 9, 8);
    add_region(add_rank(&crowd, 10, 10), "solve", 9, 0);
    struct snapshot snapshot = gather(&crowd, GROUP_RUNS);
    assert_int_equal(snapshot.jobs->region_count, 2);
    assert_string_equal(snapshot.jobs->regions[0].name, "solve");
    assert_int_equal(snapshot.jobs->regions[0].visits, 2);
    assert_near(load_balance(&snapshot.jobs->regions[0].efficiency), 0.5556);
    assert_int_equal(snapshot.jobs->regions[1].efficiency.rank_count, 1);
    snapshot_free(&snapshot);
}

static void test_recent_figures_cover_the_interval_alone(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_flow(add_rank(&crowd, 10, 10), 1, 5, 9, 9)->counts.sent.bytes = 1000;
    add_rank(&crowd, 10, 10);
    struct snapshot before = gather(&crowd, GROUP_JOBS);
    struct av_figures *first = add_rank(&crowd, 19, 11);
    add_flow(first, 1, 4, 9, 8)->counts.sent.bytes = 70;
    add_flow(first, 1, 5, 9, 9)->counts.sent.bytes = 1500;
    add_rank(&crowd, 19, 19);
    struct snapshot now = gather(&crowd, GROUP_JOBS);
    find_recent(&now, &before, seconds(9));
    assert_near(load_balance(&now.jobs->recent_efficiency), 0.5556);
    assert_int_equal(now.jobs->ranks[0]->links[0].recent_totals.sent.bytes, 70);
    assert_int_equal(now.jobs->ranks[0]->links[1].recent_totals.sent.bytes, 500);
    assert_int_equal(now.jobs->ranks[0]->recent_totals.sent.bytes, 570);
    snapshot_free(&before);
    snapshot_free(&now);
}

static void assert_first_limit(struct crowd *crowd, const char *kind, const char *words)
{
    struct snapshot snapshot = gather(crowd, GROUP_RUNS);
    struct findings limits = find_limits(snapshot.jobs);
    assert_string_equal(limits.items[0].kind, kind);
    assert_has(limits.items[0].text, words);
    findings_free(&limits);
    snapshot_free(&snapshot);
}

static void test_limits(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_rank(&crowd, 9, 1);
    add_rank(&crowd, 9, 9);
    assert_first_limit(&crowd, "imbalance", "rank 1 has 9.00 s of useful time, and rank 0 only");

    struct av_figures *process = add_rank(&crowd, 10, 5);
    add_region(process, "all", 10, 5);
    add_region(process, "halo", 6, 4.9);
    add_region(process, "output", 1, 0.1);
    assert_first_limit(&crowd, "communication", "region \"halo\"");

    add_rank(&crowd, 5, 5);
    add_rank(&crowd, 10, 4.9);
    assert_first_limit(&crowd, "staggered", "5.00 s of the job's 10.0 s");

    add_rank(&crowd, 10, 10);
    process = add_rank(&crowd, 10, 10);
    process->knows_run_queue = true;
    process->run_queue = seconds(4);
    assert_first_limit(&crowd, "cores", "rank 1 on host1 for 4.00 s (40%");

    add_flow(add_rank(&crowd, 1, 1), 1, 1, 2, 2)->counts.errors = 3;
    assert_first_limit(&crowd, "errors", "3 on rank 0");

    add_flow(add_rank(&crowd, 1, 1), 1, 1, 2, 2)->counts =
        (struct av_flow_counts){.sent.messages = 100, .retries = 7};
    assert_first_limit(&crowd, "retries", "7 for 100 messages");

    add_flow(add_rank(&crowd, 1, 0.98), 1, 1, 2, 2)->counts =
        (struct av_flow_counts){.sent.messages = 1000, .retries = 1};
    assert_first_limit(&crowd, "nothing", "98%");

    add_rank(&crowd, 1, 1)->timing = AV_TIMING_NONE;
    assert_first_limit(&crowd, "unknown", "--monitor times");
}

static void test_waiting_for_a_killed_rank_is_put_down_to_the_kill(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_rank(&crowd, 10, 4)->has_exited = false;
    add_rank(&crowd, 3, 3)->has_exited = false;
    assert_first_limit(&crowd, "killed", "rank 1 on host1 was killed or stopped after 3.00 s");

    /* These still run: one's file lags, one began late, and one's host has another time. */
    add_rank(&crowd, 10, 4)->has_exited = false;
    add_rank(&crowd, 9.5, 4)->has_exited = false;
    add_process(&crowd, 1, "job", 2, 7, 3)->has_exited = false;
    assert_first_limit(&crowd, "communication", "rank, 0,");
    add_process(&crowd, 1, "job", 0, 60, 10)->has_exited = false;
    add_process(&crowd, 2, "job", 1, 0, 10)->has_exited = false;
    assert_first_limit(&crowd, "nothing", "100%");
}

static void test_an_estimate_says_what_it_may_have_missed(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_rank(&crowd, 10, 2);
    struct av_figures *target = add_rank(&crowd, 10, 10);
    target->timing = AV_TIMING_ESTIMATED;
    target->knows_run_queue = true;
    assert_first_limit(&crowd, "imbalance", "may only have been waiting");

    add_rank(&crowd, 10, 10)->timing = AV_TIMING_ESTIMATED;
    assert_first_limit(&crowd, "nothing", "any wait on memory");
}

static void test_units(void **state)
{
    (void)state;
    assert_string_equal(say_time(999).text, "999 ns");
    assert_string_equal(say_time(999.9e6).text, "1.00 s");
    assert_string_equal(say_time(86400e9).text, "86400 s");
    assert_string_equal(say_bytes(1536).text, "1.50 KiB");
    assert_string_equal(say_bytes(NAN).text, "-");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_known_loads),
        cmocka_unit_test(test_no_useful_time_has_no_balance),
        cmocka_unit_test(test_one_untimed_rank_leaves_no_efficiency),
        cmocka_unit_test(test_regions_merge_by_name),
        cmocka_unit_test(test_recent_figures_cover_the_interval_alone),
        cmocka_unit_test(test_limits),
        cmocka_unit_test(test_waiting_for_a_killed_rank_is_put_down_to_the_kill),
        cmocka_unit_test(test_an_estimate_says_what_it_may_have_missed),
        cmocka_unit_test(test_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
