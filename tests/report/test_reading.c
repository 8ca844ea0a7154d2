/* What the library prints, the reader reads. */
#include "unit.h"

#include "monitor/report_text.h"
#include "report/reader.h"

static char *print_and_free(struct crowd *crowd)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    av_report_print(stream, crowd->processes);
    assert_int_equal(fclose(stream), 0);
    av_figures_free(crowd->processes);
    free(crowd->processes);
    return text;
}

static struct av_figures read_and_free(char *text)
{
    struct av_figures figures = {0};
    struct fault fault;
    if (!read_report(text, strlen(text), &figures, &fault))
        fail_msg("%s", fault.text);
    free(text);
    return figures;
}

static void test_every_figure_comes_back(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    struct av_figures *process = add_process(&crowd, 1, "a\"\\\n\x7f\xe2\x82\xac", 3, 1.7e9, 2);
    process->identity.job_size = 4;
    process->waiting = 11;
    process->cpu = 12;
    process->run_queue = 13;
    process->knows_run_queue = true;
    process->mpi_calls = 14;
    add_region(process, "solve", 2, 1);
    struct av_flow_figures *flow = add_flow(process, 1, 5, 2, 6);
    flow->label.kind = AV_FLOW_OF_PEER;
    flow->label.type = IBV_QPT_XRC_RECV;
    flow->label.state = IBV_QPS_ERR;
    flow->label.is_closed = true;
    flow->label.peer_port.gid = (struct av_address){{0xfe, 0x80, [15] = 7}};
    flow->counts = (struct av_flow_counts){{1, 2}, {3, 4}, {5, 6}, {7, 8}, 9, 10};
    const struct av_figures before = *process;
    const struct av_region_figures region_before = *process->regions;
    const struct av_flow_figures flow_before = *flow;

    struct av_figures after = read_and_free(print_and_free(&crowd));
    assert_string_equal(after.identity.host, "host1");
    assert_string_equal(after.identity.job, before.identity.job);
    assert_true(after.identity.rank == 3 && after.identity.job_size == 4 && after.pid == 1);
    assert_int_equal(after.identity.started_at, before.identity.started_at);
    assert_int_equal(after.taken_at, before.taken_at);
    assert_true(after.has_exited && after.timing == AV_TIMING_MPI && after.knows_run_queue);
    assert_true(after.elapsed == seconds(2) && after.waiting == 11 && after.cpu == 12);
    assert_true(after.run_queue == 13 && after.mpi_calls == 14);
    assert_true(after.region_count == 1 && after.flow_count == 1);
    assert_memory_equal(after.regions, &region_before, sizeof region_before);
    assert_memory_equal(&after.flows->counts, &flow_before.counts, sizeof flow_before.counts);
    const struct av_flow_label *label = &after.flows->label;
    assert_true(label->kind == AV_FLOW_OF_PEER && label->type == IBV_QPT_XRC_RECV);
    assert_true(label->state == IBV_QPS_ERR && label->is_closed && !label->is_native);
    assert_true(label->qp_number == 5 && label->peer_qp_number == 6);
    assert_memory_equal(&label->port, &flow_before.label.port, sizeof label->port);
    assert_memory_equal(&label->peer_port, &flow_before.label.peer_port, sizeof label->port);
    av_figures_free(&after);
}

static void test_bytes_that_are_no_utf8_become_marks(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    /* A stray byte, a long form, a surrogate, one past the last, and one cut off. */
    add_process(&crowd, 1, "\x80 \xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82", -1, 0, 1)->cpu =
        UINT64_MAX;
    struct av_figures after = read_and_free(print_and_free(&crowd));
    assert_string_equal(after.identity.job, "? ?? ??? ???? ??");
    assert_int_equal(after.identity.rank, -1);
    assert_int_equal(after.cpu, INT64_MAX);
    assert_false(after.knows_run_queue);
    av_figures_free(&after);
}

static void test_every_cut_is_called_one(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_flow(add_process(&crowd, 1, "\xe2\x82\xac\n", 0, 0, 1), 1, 1, 2, 2);
    char *text = print_and_free(&crowd);
    for (size_t length = 0; length < strlen(text) - 1; length++) {
        struct av_figures figures;
        struct fault fault;
        assert_false(read_report(text, length, &figures, &fault));
        assert_has(fault.text, length == 0 ? "empty" : "cut off");
    }
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_figure_comes_back),
        cmocka_unit_test(test_bytes_that_are_no_utf8_become_marks),
        cmocka_unit_test(test_every_cut_is_called_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
