/* The output for Prometheus. */
#include "unit.h"

#include "report/formats.h"

#include <regex.h>

#define LABEL "[a-z_]+=\"([^\"\\\\]|\\\\[n\"\\\\])*\""

static void assert_valid(const char *text)
{
    regex_t form;
    assert_int_equal(regcomp(&form,
                             "^(# (HELP|TYPE) [a-z_]+ .+|[a-z_]+(\\{" LABEL "(," LABEL
                             ")*\\})? [0-9][0-9.e+-]*)$",
                             REG_EXTENDED | REG_NOSUB),
                     0);
    for (const char *next = text; *next != '\0'; next = strchr(next, '\n') + 1) {
        char line[1024];
        snprintf(line, sizeof line, "%.*s", (int)strcspn(next, "\n"), next);
        if (regexec(&form, line, 0, NULL, 0) != 0)
            fail_msg("not valid: %s", line);
        strrchr(line, ' ')[1] = '\0';
        if (line[0] != '#' && strstr(next + 1, line))
            fail_msg("twice: %s", line);
    }
    regfree(&form);
}

static char *print_metrics(struct crowd *crowd)
{
    struct snapshot snapshot = gather(crowd, GROUP_JOBS);
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    print_jobs_prometheus(stream, &snapshot);
    assert_int_equal(fclose(stream), 0);
    snapshot_free(&snapshot);
    assert_valid(text);
    return text;
}

static void test_names_are_escaped(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_process(&crowd, 1, "a\"} 1\n\\\xff", 0, 0, 2)->waiting = seconds(0.5);
    char *text = print_metrics(&crowd);
    assert_has(text, "\nanyverbs_job_parallel_efficiency{job_id=\"1\","
                     "job_name=\"a\\\"} 1\\n\\\\?\",timing=\"exact\"} 0.75\n");
    assert_has(text, "rank=\"0\",pid=\"1\",timing=\"exact\"} 1.500000000\n");
    free(text);
}

static void test_names_do_not_steer_a_terminal(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    struct av_figures *process = add_process(&crowd, 1, "caf\xc3\xa9\033[2J\xc2\x9b", 0, 0, 2);
    add_region(process, "a\r", 1, 0);
    add_region(process, "a\a", 1, 0);
    char *text = print_metrics(&crowd);
    assert_has(text, "job_name=\"caf\xc3\xa9<U+001B>[2J<U+009B>\"");
    assert_has(text, "region=\"a<U+000D>\"");
    free(text);
}

static void test_no_series_comes_twice(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    /* Two nameless jobs in a namespace whose pids can't be seen. */
    add_process(&crowd, 1, "", -1, 1, 9)->pid = 0;
    struct av_figures *process = add_process(&crowd, 1, "", -1, 2, 9);
    process->pid = 0;
    add_region(process, "a\xfe", 1, 0);
    add_region(process, "a\xff", 1, 0);
    add_flow(process, 1, 5, 2, 6)->counts.sent.bytes = 30;
    add_flow(process, 1, 5, 2, 6)->counts.sent.bytes = 12;
    process->flows[0].label.is_closed = true;
    char *text = print_metrics(&crowd);
    assert_has(text, "qp=\"5\",peer_qp=\"6\",peer_address=\"10.0.0.2\"} 42\n");
    assert_has(text, "type=\"RC\",state=\"RTS\"} 1\n");
    free(text);
}

static void test_what_is_unknown_has_no_sample(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    struct av_figures *process = add_process(&crowd, 1, "", -1, 0, 1);
    process->timing = AV_TIMING_NONE;
    add_flow(process, 1, 5, 2, 6)->label.is_native = true;
    char *text = print_metrics(&crowd);
    assert_has(text, "\nanyverbs_qp_errors_total{");
    assert_null(strstr(text, "\nanyverbs_qp_retries_total"));
    assert_null(strstr(text, "\nanyverbs_job_load_balance"));
    assert_null(strstr(text, "\nanyverbs_rank_waiting"));
    assert_null(strstr(text, "\nanyverbs_rank_run_queue"));
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_names_are_escaped),
        cmocka_unit_test(test_names_do_not_steer_a_terminal),
        cmocka_unit_test(test_no_series_comes_twice),
        cmocka_unit_test(test_what_is_unknown_has_no_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
