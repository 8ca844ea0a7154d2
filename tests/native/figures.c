/* figures PATTERN: the counts and the waiting of a process on the mock's devices. */
#include "fixture.h"

#include <sys/resource.h>

static void counts_only_accepted_requests(void **state)
{
    (void)state;
    struct ibv_sge sges[] = {{.length = 1}, {.length = 20}, {.length = 300}};
    struct ibv_send_wr wrs[] = {
        {.next = &wrs[1], .sg_list = sges, .num_sge = 3, .opcode = IBV_WR_SEND},
        {.next = &wrs[2], .sg_list = sges, .num_sge = 2, .opcode = IBV_WR_RDMA_READ},
        {.sg_list = sges, .num_sge = 1, .opcode = IBV_WR_SEND}};
    struct ibv_send_wr *bad = NULL;
    for (int refused = 0; refused < 3; refused++) {
        ((struct mock_qp *)qp)->refuses = &wrs[refused];
        errno = 0;
        assert_int_equal(ibv_post_send(qp, wrs, &bad), ENOMEM);
        assert_int_equal(errno, ENOMEM);
        assert_ptr_equal(bad, &wrs[refused]);
    }
    assert_volume(sent, 2, 2 * 321);
    assert_volume(received, 1, 21);
}

static void own_reading_of_requests_is_safe(void **state)
{
    (void)state;
    struct ibv_sge sge = {.length = 5};
    struct ibv_send_wr wr = {.sg_list = &sge, .num_sge = -1, .opcode = IBV_WR_SEND};
    struct ibv_send_wr *bad = NULL;
    assert_int_equal(ibv_post_send(qp, &wr, &bad), ENOMEM);
    wr.num_sge = 1;
    ((struct mock_qp *)qp)->spoils_requests = true;
    assert_int_equal(ibv_post_send(qp, &wr, &bad), 0);
    assert_volume(sent, 1, 5);
}

static void counts_built_requests(void **state)
{
    (void)state;
    struct ibv_qp_ex *builder = ibv_qp_to_qp_ex(qp);
    char text[7] = "";
    ibv_wr_start(builder);
    ibv_wr_send(builder);
    ibv_wr_set_sge(builder, 0, 0, 50000);
    ibv_wr_abort(builder);

    ibv_wr_start(builder);
    ibv_wr_send_imm(builder, 1);
    ibv_wr_set_inline_data(builder, text, sizeof text);
    ibv_wr_local_inv(builder, 1);
    ibv_wr_rdma_write_imm(builder, 1, 0, 1);
    ibv_wr_set_inline_data_list(builder, 2, (struct ibv_data_buf[]){{text, 1}, {text, 2}});
    ibv_wr_rdma_read(builder, 1, 0);
    ibv_wr_set_sge_list(builder, 2, (struct ibv_sge[]){{.length = 100}, {.length = 200}});
    ibv_wr_atomic_fetch_add(builder, 1, 0, 1);
    ibv_wr_set_sge(builder, 0, 0, 8);
    ibv_wr_rdma_write(builder, 1, 0);
    assert_int_equal(ibv_wr_complete(builder), 0);
    assert_int_equal(((struct mock_qp *)qp)->builder_calls, 15);

    rig_move(qp, IBV_QPS_RESET);
    ibv_wr_start(builder);
    ibv_wr_send(builder);
    assert_int_equal(ibv_wr_complete(builder), EINVAL);
    assert_volume(sent, 4, 7 + 3 + 8);
    assert_volume(received, 1, 300);
}

static int drain(struct ibv_cq *cq)
{
    struct ibv_cq_ex *cursor = (struct ibv_cq_ex *)cq;
    if (ibv_start_poll(cursor, &(struct ibv_poll_cq_attr){0}) != 0)
        return 0;
    int count = 1;
    while (ibv_next_poll(cursor) == 0)
        count++;
    ibv_end_poll(cursor);
    return count;
}

static void counts_receives_and_errors(void **state)
{
    (void)state;
    const uint32_t number = qp->qp_num;
    const struct ibv_wc wcs[] = {
        rig_arrival(qp, 10),
        {.opcode = IBV_WC_RECV_RDMA_WITH_IMM, .byte_len = 200, .qp_num = number},
        {.opcode = IBV_WC_RDMA_READ, .byte_len = 3000, .qp_num = number},
        {.opcode = IBV_WC_RECV, .byte_len = 3000, .qp_num = 0xabcdef},
        {.status = IBV_WC_LOC_LEN_ERR, .opcode = IBV_WC_RECV, .byte_len = 3000, .qp_num = number},
        {.status = IBV_WC_WR_FLUSH_ERR, .qp_num = number}};
    struct ibv_wc polled[8];
    rig_offer(rig.cq, wcs, 6);
    assert_int_equal(ibv_poll_cq(rig.cq, 8, polled), 6);
    assert_int_equal(polled[4].status, IBV_WC_LOC_LEN_ERR);
    rig_offer(rig.cq, wcs, 6);
    assert_int_equal(drain(rig.cq), 6);
    assert_volume(received, 4, 420);
    assert_int_equal(GROWTH(errors), 2);
    assert_int_equal(GROWTH(waiting_ns), 0);
}

static void own_reading_keeps_to_the_fields_of_a_cq(void **state)
{
    (void)state;
    const struct ibv_wc arrival = rig_arrival(qp, 10);
    const uint64_t fields[] = {0, IBV_WC_EX_WITH_QP_NUM};
    for (int i = 0; i < 2; i++) {
        struct ibv_cq *cq = rig_cq(rig.context, fields[i]);
        rig_offer(cq, &arrival, 1);
        assert_int_equal(drain(cq), 1);
        assert_int_equal(ibv_destroy_cq(cq), 0);
    }
    assert_volume(received, 1, 0);
}

static void own_records_leave_a_vendors_qp_alone(void **state)
{
    (void)state;
    struct mock_qp unknown = {.verbs.qp_base = {.context = rig.context, .qp_num = 0xabcdef}};
    struct ibv_send_wr wr = {.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
    struct ibv_send_wr *bad;
    const unsigned posted = mock_seen()->signalled_sends;
    rig_start(&unknown.verbs.qp_base, rig_address("fe80::9", 0), 5);
    assert_int_equal(ibv_post_send(&unknown.verbs.qp_base, &wr, &bad), 0);
    assert_int_equal(mock_seen()->signalled_sends, posted + 1);
    assert_volume(sent, 0, 0);
}

static void counts_on_after_a_failed_destruction(void **state)
{
    (void)state;
    ((struct mock_qp *)qp)->is_busy = true;
    assert_int_equal(ibv_destroy_qp(qp), EBUSY);
    assert_int_equal(errno, EBUSY);
    ((struct mock_qp *)qp)->is_busy = false;
    rig_post(qp, IBV_WR_SEND, 3);
    rig_complete(rig.cq, rig_arrival(qp, 4));
    assert_volume(sent, 1, 3);
    assert_volume(received, 1, 4);
}

static void counts_vain_polls_as_waiting(void **state)
{
    (void)state;
    struct ibv_wc wc;
    for (int i = 0; i < 1000; i++)
        assert_int_equal(ibv_poll_cq(rig.cq, 1, &wc), 0);
    assert_true(GROWTH(waiting_ns) > 0);
    rig_post(qp, IBV_WR_SEND, 1);
    before = figures_now();
    for (int i = 0; i < 1000; i++)
        assert_int_equal(drain(rig.cq), 0);
    assert_true(GROWTH(waiting_ns) > 0);
    assert_int_equal(figures_now().timing, ANYVERBS_TIMING_ESTIMATED);
    assert_int_equal(ibv_req_notify_cq(rig.cq, 0), EINVAL);
}

static long sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static void sleep_comes_of_vain_polls(void **state)
{
    (void)state;
    const long enough = sleeps() + 10;
    struct ibv_wc wc;
    for (int round = 0; round < 10000 && sleeps() < enough; round++)
        for (int i = 0; i < 1000; i++)
            assert_int_equal(ibv_poll_cq(rig.cq, 1, &wc), 0);
    assert_true(sleeps() >= enough);
    rig_complete(rig.cq, rig_arrival(qp, 1));
}

static bool is_the_mocks(void *function)
{
    Dl_info place;
    return dladdr(function, &place) && strstr(place.dli_fname, "/mock/libibverbs");
}

static void nothing_is_wrapped(void **state)
{
    (void)state;
    assert_true(is_the_mocks(rig.context->ops.post_send));
    assert_true(is_the_mocks(rig.context->ops.poll_cq));
    assert_true(is_the_mocks(rig.context->ops.req_notify_cq));
    assert_true(is_the_mocks(verbs_get_ctx(rig.context)->create_qp_ex));
    assert_true(is_the_mocks(((struct ibv_cq_ex *)rig.cq)->start_poll));
    assert_true(is_the_mocks(ibv_qp_to_qp_ex(qp)->wr_send));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(counts_only_accepted_requests),
        TEST(counts_built_requests),
        TEST(counts_receives_and_errors),
        TEST(counts_on_after_a_failed_destruction),
        TEST(counts_vain_polls_as_waiting),
        TEST(own_reading_of_requests_is_safe),
        TEST(own_reading_keeps_to_the_fields_of_a_cq),
        TEST(own_records_leave_a_vendors_qp_alone),
        TEST(sleep_comes_of_vain_polls),
        TEST(nothing_is_wrapped),
    };
    if (argc != 2)
        return EXIT_FAILURE;
    cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
