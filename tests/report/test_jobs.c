/* Which processes make a job, and what travels between them. */
#include "unit.h"

/* `wanted` has each job's pids in the order of its ranks, as in "1 2|3 4". */
static void assert_jobs(struct crowd *crowd, enum grouping grouping, const char *wanted)
{
    struct snapshot snapshot = gather(crowd, grouping);
    char text[256] = "";
    size_t used = 0;
    for (size_t i = 0; i < snapshot.job_count; i++) {
        const char *separator = i > 0 ? "|" : "";
        for (size_t j = 0; j < snapshot.jobs[i].rank_count; j++)
            used +=
                (size_t)snprintf(text + used, sizeof text - used, "%s%d", j > 0 ? " " : separator,
                                 snapshot.jobs[i].ranks[j]->figures->pid);
    }
    snapshot_free(&snapshot);
    assert_string_equal(text, wanted);
}

/* Every such pair has the same QP numbers. */
static void add_pair(struct crowd *crowd, const char *job, unsigned far_host, double start,
                     double far_start)
{
    add_flow(add_process(crowd, 1, job, -1, start, 5), 1, 10, far_host, 20);
    add_flow(add_process(crowd, far_host, job, -1, far_start, 5), far_host, 20, 1, 10);
}

static void test_names_and_flows_make_jobs(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_process(&crowd, 1, "a", 1, 0, 9);
    add_process(&crowd, 1, "a", 0, 1, 9);
    add_process(&crowd, 1, "b", 0, 2, 9);
    add_pair(&crowd, "", 1, 3, 4);
    add_process(&crowd, 1, "", -1, 5, 9);
    assert_jobs(&crowd, GROUP_JOBS, "2 1|3|4 5|6");
}

static void test_nameless_processes_at_one_time_are_one_run(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_process(&crowd, 1, "", -1, 0, 9);
    add_process(&crowd, 2, "", -1, 1, 9);
    add_process(&crowd, 1, "a", -1, 2, 9);
    add_process(&crowd, 1, "", -1, 20, 9);
    assert_jobs(&crowd, GROUP_RUNS, "1 2|3|4");
}

static struct av_figures *add_launched(struct crowd *crowd, unsigned host, const char *command,
                                       int32_t rank, int32_t size, double start)
{
    struct av_figures *process = add_process(crowd, host, "", rank, start, 100 - start);
    process->identity.job_size = size;
    snprintf(process->identity.command, sizeof process->identity.command, "%s", command);
    return process;
}

static void test_ranks_with_only_numbers_go_by_their_launch(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_launched(&crowd, 1, "a", 1, 2, 0);
    add_launched(&crowd, 1, "b", 0, 2, 1);
    add_launched(&crowd, 1, "a", 0, 3, 2);
    add_launched(&crowd, 1, "a", 1, 2, 3);
    add_launched(&crowd, 1, "a", 0, 2, 4);
    add_launched(&crowd, 1, "a", 0, 2, 5);
    add_launched(&crowd, 1, "b", 1, 2, 60);
    assert_jobs(&crowd, GROUP_JOBS, "5 1|2|3|6 4|7");

    /* The flows say otherwise than the order of the starts. */
    add_flow(add_launched(&crowd, 1, "a", 0, 3, 0), 1, 10, 1, 11);
    add_flow(add_launched(&crowd, 1, "a", 0, 3, 1), 1, 20, 1, 21);
    add_flow(add_launched(&crowd, 1, "a", 1, 3, 2), 1, 21, 1, 20);
    add_flow(add_launched(&crowd, 1, "a", 1, 3, 3), 1, 11, 1, 10);
    add_launched(&crowd, 1, "a", 2, 3, 4);
    assert_jobs(&crowd, GROUP_JOBS, "1 4 5|2 3");
}

static void test_launches_at_one_time_are_separate_runs(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_launched(&crowd, 1, "a", 0, 2, 0);
    add_launched(&crowd, 1, "b", 0, 2, 1);
    add_launched(&crowd, 1, "b", 1, 2, 2);
    add_launched(&crowd, 1, "c", 2, 3, 3);
    add_launched(&crowd, 2, "another program", 1, 2, 30);
    assert_jobs(&crowd, GROUP_RUNS, "1 5|2 3|4");
}

static void test_reused_qp_numbers_keep_runs_apart(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_pair(&crowd, "", 1, 0, 1);
    add_pair(&crowd, "", 1, 10, 11);
    assert_jobs(&crowd, GROUP_RUNS, "1 2|3 4");

    /* Each run has lost the file that the other has. */
    add_flow(add_process(&crowd, 1, "", -1, 0, 5), 1, 10, 1, 20);
    add_flow(add_process(&crowd, 1, "", -1, 10, 5), 1, 20, 1, 10);
    assert_jobs(&crowd, GROUP_RUNS, "1|2");

    add_flow(add_process(&crowd, 1, "", -1, 0, 5), 1, 10, 2, 20);
    add_pair(&crowd, "", 2, 100, 101);
    assert_jobs(&crowd, GROUP_RUNS, "1|2 3");
}

static void test_flows_and_names_win_over_clocks(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_pair(&crowd, "", 2, 0, 120);
    add_pair(&crowd, "", 2, 120, 240);
    assert_jobs(&crowd, GROUP_RUNS, "1 2|3 4");

    add_process(&crowd, 1, "a", 0, 0, 5);
    add_process(&crowd, 2, "a", 1, 300, 5);
    add_process(&crowd, 1, "b", 0, 300, 5);
    assert_jobs(&crowd, GROUP_RUNS, "1 2|3");
}

static void test_a_name_that_is_used_again_is_another_run(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_pair(&crowd, "a", 1, 0, 1);
    add_pair(&crowd, "a", 1, 10, 11);
    assert_jobs(&crowd, GROUP_RUNS, "1 2|3 4");

    for (int run = 0; run < 2; run++) {
        add_process(&crowd, 1, "a", 0, 60 * run, 5);
        add_process(&crowd, 2, "a", 1, 60 * run + 60, 5);
    }
    assert_jobs(&crowd, GROUP_RUNS, "1 2|3 4");

    add_process(&crowd, 1, "a", 0, 0, 5);
    add_process(&crowd, 1, "a", 1, 59, 5);
    add_process(&crowd, 1, "a", 0, 60, 5);
    assert_jobs(&crowd, GROUP_RUNS, "1|3 2");
}

static void test_a_lid_serves_only_where_a_gid_is_zero(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    for (size_t zeroed = 1; zeroed <= 2; zeroed++) {
        add_pair(&crowd, "", 2, 0, 100);
        for (size_t i = 0; i < zeroed; i++)
            crowd.processes[i].flows->label.peer_port.gid = (struct av_address){{0}};
        assert_jobs(&crowd, GROUP_JOBS, "1 2");
    }
    add_pair(&crowd, "", 2, 0, 1);
    crowd.processes[0].flows->label.peer_port.gid = port_of(3).gid;
    assert_jobs(&crowd, GROUP_JOBS, "1|2");
}

static void test_loopback_stays_on_its_host(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_pair(&crowd, "", 2, 0, 1);
    const struct av_port_name loopback = {av_address_from_ipv4(htonl(INADDR_LOOPBACK)), 1};
    for (size_t i = 0; i < 2; i++)
        crowd.processes[i].flows->label.port = crowd.processes[i].flows->label.peer_port = loopback;
    assert_jobs(&crowd, GROUP_JOBS, "1|2");
}

static void test_a_peer_need_not_point_back(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_flow(add_process(&crowd, 1, "", -1, 0, 5), 1, 10, 1, 20);
    add_flow(add_process(&crowd, 1, "", -1, 1, 5), 1, 20, 0, 0);
    assert_jobs(&crowd, GROUP_JOBS, "1 2");

    add_flow(add_process(&crowd, 1, "", -1, 0, 5), 1, 10, 1, 20);
    add_flow(add_process(&crowd, 1, "", -1, 1, 5), 1, 20, 1, 30);
    assert_jobs(&crowd, GROUP_JOBS, "1|2");
}

static void test_numbers_leave_the_launchers_free(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_process(&crowd, 1, "a", -1, 0, 5);
    add_process(&crowd, 1, "a", 1, 1, 5)->identity.job_size = 3;
    add_process(&crowd, 1, "a", 1, 2, 5);
    struct snapshot snapshot = gather(&crowd, GROUP_RUNS);
    assert_int_equal(snapshot.jobs->rank_count, 3);
    assert_int_equal(snapshot.jobs->ranks[0]->figures->pid, 2);
    assert_int_equal(snapshot.jobs->ranks[0]->number, 1);
    assert_int_equal(snapshot.jobs->ranks[1]->number, 3);
    assert_int_equal(snapshot.jobs->ranks[2]->number, 4);
    snapshot_free(&snapshot);
}

static void test_traffic_has_what_one_side_never_saw(void **state)
{
    (void)state;
    struct crowd crowd = {0};
    add_pair(&crowd, "", 2, 0, 1);
    /* The first writes 100 bytes and reads 30 unseen, and each sends the other a little. */
    crowd.processes[0].flows->counts = (struct av_flow_counts){
        .sent = {2, 107}, .sent_unseen = {1, 100}, .received = {2, 35}, .received_unseen = {1, 30}};
    crowd.processes[1].flows->counts = (struct av_flow_counts){.sent = {1, 5}, .received = {1, 7}};
    struct av_flow_figures *outward = add_flow(&crowd.processes[1], 2, 21, 9, 9);
    outward->counts.received = (struct av_volume){1, 3};
    outward->label.is_native = true;

    struct snapshot snapshot = gather(&crowd, GROUP_RUNS);
    const struct job *job = snapshot.jobs;
    assert_int_equal(job->ranks[1]->links[0].totals.received.bytes, 107);
    assert_int_equal(job->ranks[1]->links[0].totals.sent.bytes, 35);
    assert_int_equal(job->route_count, 3);
    assert_true(job->routes[0].from == job->ranks[0] && job->routes[0].to == job->ranks[1]);
    assert_int_equal(job->routes[0].volume.bytes, 107);
    assert_true(job->routes[1].from == job->ranks[1] && job->routes[1].to == job->ranks[0]);
    assert_int_equal(job->routes[1].volume.bytes, 35);
    assert_null(job->routes[2].from);
    assert_string_equal(job->routes[2].address.text, "10.0.0.9");
    assert_true(job->totals.lacks_retries && !job->ranks[0]->totals.lacks_retries);
    snapshot_free(&snapshot);
}

static struct av_flow_counts *add_datagram_flow(struct av_figures *process, unsigned host,
                                                unsigned peer_host)
{
    struct av_flow_figures *flow = add_flow(process, host, 7, peer_host, 7);
    flow->label.kind = AV_FLOW_OF_PEER;
    if (peer_host == 0)
        flow->label.peer_port = (struct av_port_name){0};
    return &flow->counts;
}

/* On a RoCE adapter, the receiver has one flow with no address for all senders with a QP number. */
static void test_datagrams_with_no_senders_address_count_once(void **state)
{
    (void)state;
    for (uint64_t strays = 0; strays <= 1; strays++) {
        struct crowd crowd = {0};
        add_datagram_flow(add_process(&crowd, 1, "", -1, 0, 5), 1, 3)->sent =
            (struct av_volume){2, 200};
        add_datagram_flow(add_process(&crowd, 2, "", -1, 0, 5), 2, 3)->sent =
            (struct av_volume){1, 100};
        add_datagram_flow(add_process(&crowd, 3, "", -1, 0, 5), 3, 0)->received =
            (struct av_volume){3 + strays, 300 + 8 * strays};
        struct snapshot snapshot = gather(&crowd, GROUP_JOBS);
        const struct job *job = snapshot.jobs;
        assert_int_equal(job->rank_count, 3);
        assert_int_equal(job->ranks[2]->totals.received.messages, 3 + strays);
        assert_int_equal(job->route_count, 2 + strays);
        assert_true(job->routes[0].from == job->ranks[0] && job->routes[0].to == job->ranks[2]);
        assert_true(!strays || (!job->routes[2].from && job->routes[2].volume.bytes == 8));
        snapshot_free(&snapshot);
    }
}

/* As on adapters, every host has the same QP numbers. */
static void test_ten_thousand_ranks(void **state)
{
    (void)state;
    const unsigned ranks = 10000;
    const unsigned reach = 5;
    struct crowd crowd = {0};
    for (unsigned i = 0; i < ranks; i++) {
        struct av_figures *process = add_process(&crowd, 1 + i, "", (int32_t)i, 0, 5);
        for (unsigned step = 1; step <= reach; step++) {
            add_flow(process, 1 + i, step, 1 + (i + step) % ranks, 100 + step)->counts.sent.bytes =
                1;
            add_flow(process, 1 + i, 100 + step, 1 + (i + ranks - step) % ranks, step);
        }
    }
    struct snapshot snapshot = gather(&crowd, GROUP_JOBS);
    assert_int_equal(snapshot.job_count, 1);
    assert_int_equal(snapshot.jobs->route_count, ranks * reach);
    for (unsigned i = 0; i < ranks; i++)
        assert_int_equal(snapshot.jobs->ranks[i]->links[0].reverse->rank->number, (i + 1) % ranks);
    snapshot_free(&snapshot);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_names_and_flows_make_jobs),
        cmocka_unit_test(test_nameless_processes_at_one_time_are_one_run),
        cmocka_unit_test(test_ranks_with_only_numbers_go_by_their_launch),
        cmocka_unit_test(test_launches_at_one_time_are_separate_runs),
        cmocka_unit_test(test_reused_qp_numbers_keep_runs_apart),
        cmocka_unit_test(test_flows_and_names_win_over_clocks),
        cmocka_unit_test(test_a_name_that_is_used_again_is_another_run),
        cmocka_unit_test(test_a_lid_serves_only_where_a_gid_is_zero),
        cmocka_unit_test(test_loopback_stays_on_its_host),
        cmocka_unit_test(test_a_peer_need_not_point_back),
        cmocka_unit_test(test_numbers_leave_the_launchers_free),
        cmocka_unit_test(test_traffic_has_what_one_side_never_saw),
        cmocka_unit_test(test_datagrams_with_no_senders_address_count_once),
        cmocka_unit_test(test_ten_thousand_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
