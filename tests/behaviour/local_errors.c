/* Requests that are wrong at their own end: refused by the post, or completed in error. */
#include "support/work.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    GOOD = 1,
    BAD,
    BEHIND,
    WORD = 8
};

/* The request before the bad one still succeeds, and nothing of it or after it reaches the peer. */
static void expect_local_failure(struct test_end *end, struct test_request *bad,
                                 enum ibv_wc_status status)
{
    struct test_side *side = end->side;
    if (side->is_responder)
        test_post_receive(end, BAD, 0, end->memory.size);
    test_barrier(side);
    if (side->is_requester) {
        test_fill(end->memory.bytes, end->memory.size, 1);
        bad->wr.send_flags = 0;
        test_post(end, IBV_WR_RDMA_WRITE, GOOD, 0, 0);
        test_submit(end, bad);
        test_post(end, IBV_WR_RDMA_WRITE, BEHIND, 0, WORD);
        test_expect_send(end, GOOD, IBV_WC_SUCCESS);
        test_expect_failure(end, BAD, status);
        test_expect_send(end, BEHIND, IBV_WC_WR_FLUSH_ERR);
        test_consume(end->memory.bytes, end->memory.size, 1);
    }
    test_barrier(side);
    if (side->is_responder)
        CHECK_EQ(test_state_of(end), IBV_QPS_RTS);
    test_expect_no_completion(end);
    test_expect_no_event(end);
    test_verify_untouched(end->memory);
    test_reconnect(end);
}

static void expect_protection_errors(struct test_end *end, struct ibv_sge entry)
{
    for (size_t i = 0; i < TEST_DATA_OPCODES; i++) {
        struct test_request request;
        test_note("%s", test_opcode_name(test_data_opcodes[i]));
        test_prepare(&request, end, test_data_opcodes[i], BAD, 0, 0);
        request.sge = entry;
        expect_local_failure(end, &request, IBV_WC_LOC_PROT_ERR);
    }
    test_ping(end);
}

static void wrong_local_key_is_a_protection_error(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    struct ibv_sge entry = test_entry(end->mr, 0, WORD);
    entry.lkey ^= 0x10001;
    expect_protection_errors(end, entry);
}

static void entry_outside_its_region_is_a_protection_error(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    expect_protection_errors(end, test_entry(end->mr, end->memory.size - WORD + 1, WORD));
    expect_protection_errors(end, test_entry(end->mr, (size_t)-1, WORD));
    expect_protection_errors(end, (struct ibv_sge){UINT64_MAX - 3, WORD, end->mr->lkey});
}

static void local_key_of_another_domain_is_a_protection_error(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    struct ibv_pd *pd = ibv_alloc_pd(end->context);
    CHECK(pd);
    struct ibv_mr *mr = test_register(pd, end->memory.bytes, WORD, TEST_ALL_RIGHTS);
    expect_protection_errors(end, test_entry(mr, 0, WORD));
    CHECK_EQ(ibv_dereg_mr(mr), 0);
    CHECK_EQ(ibv_dealloc_pd(pd), 0);
}

static void deregistered_local_key_is_a_protection_error(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    struct ibv_mr *mr = test_register(end->pd, end->memory.bytes, WORD, TEST_ALL_RIGHTS);
    struct test_request request;
    test_prepare(&request, end, IBV_WR_RDMA_WRITE, GOOD, 0, 0);
    request.sge = test_entry(mr, 0, WORD);
    /* Used once, in case the device remembers keys. */
    test_submit(end, &request);
    test_expect_send(end, GOOD, IBV_WC_SUCCESS);
    CHECK_EQ(ibv_dereg_mr(mr), 0);
    expect_protection_errors(end, request.sge);
}

/* An adapter finds this out when the answer comes, so the responder may have done its part. */
static void result_needs_the_local_write_right(struct test_side *side)
{
    static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD};
    struct test_end *end = test_connect(side, NULL);
    struct ibv_mr *mr = test_register(end->pd, end->memory.bytes, WORD, IBV_ACCESS_REMOTE_READ);
    test_fill(end->memory.bytes, WORD, side->is_requester);
    for (size_t i = 0; i < TEST_COUNT(opcodes); i++) {
        if (side->is_requester) {
            struct test_request request;
            test_prepare(&request, end, opcodes[i], BAD, 0, WORD);
            request.sge.lkey = mr->lkey;
            test_submit(end, &request);
            test_expect_failure(end, BAD, IBV_WC_LOC_PROT_ERR);
            test_verify(end->memory.bytes, WORD, side->is_requester);
        }
        test_reconnect(end);
    }
    CHECK_EQ(ibv_dereg_mr(mr), 0);
}

static void message_over_two_gibibytes_is_a_length_error(struct test_side *side)
{
    const size_t most = (size_t)1 << 31;
    struct test_end *end = test_connect(side, NULL);
    uint8_t *pages = test_map_pages(most, PROT_READ);
    struct ibv_mr *mr = test_register(end->pd, pages, most, 0);
    /* The second sum is 0 in 32 bits. */
    const size_t extras[] = {1, most};
    for (size_t i = 0; i < TEST_COUNT(extras); i++) {
        struct ibv_sge entries[] = {test_entry(mr, 0, most), test_entry(mr, 0, extras[i])};
        struct test_request request;
        test_prepare(&request, end, IBV_WR_SEND, BAD, 0, 0);
        request.wr.sg_list = entries;
        request.wr.num_sge = 2;
        expect_local_failure(end, &request, IBV_WC_LOC_LEN_ERR);
    }
    CHECK_EQ(ibv_dereg_mr(mr), 0);
    CHECK_SYS(munmap(pages, most));
}

/* Devices differ in whether the post or the completion says so. */
static void atomic_with_a_short_result_fails(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    struct test_request request;
    struct ibv_send_wr *refused;
    test_prepare(&request, end, IBV_WR_ATOMIC_FETCH_AND_ADD, BAD, 0, WORD / 2);
    int error = ibv_post_send(end->qp, &request.wr, &refused);
    if (error)
        CHECK_EQ(error, EINVAL);
    else
        test_expect_failure(end, BAD, IBV_WC_LOC_LEN_ERR);
    test_verify_untouched(end->memory);
}

/* What stands before it in the chain is posted, what stands after it isn't, and the QP lives. */
static void expect_refused_post(struct test_end *end, struct test_request *bad)
{
    struct test_request before;
    struct test_request after;
    struct ibv_send_wr *refused = NULL;
    test_prepare(&before, end, IBV_WR_RDMA_WRITE, GOOD, 0, 0);
    test_prepare(&after, end, IBV_WR_RDMA_WRITE, BEHIND, 0, 0);
    before.wr.next = &bad->wr;
    bad->wr.next = &after.wr;
    CHECK_GE(ibv_post_send(end->qp, &before.wr, &refused), 1);
    CHECK(refused == &bad->wr);
    test_expect_send(end, GOOD, IBV_WC_SUCCESS);
    test_ping(end);
}

static void malformed_request_is_refused_by_the_post(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    struct ibv_sge entries[64] = {{0}};
    struct test_request request;

    test_note("too many entries");
    test_prepare(&request, end, IBV_WR_RDMA_WRITE, BAD, 0, 0);
    request.wr.sg_list = entries;
    request.wr.num_sge = (int)end->options.cap.max_send_sge + 1;
    expect_refused_post(end, &request);
    test_note("a negative number of entries");
    request.wr.num_sge = -1;
    expect_refused_post(end, &request);

    test_note("too much inline data");
    test_prepare(&request, end, IBV_WR_RDMA_WRITE, BAD, 0, end->options.cap.max_inline_data + 1);
    request.wr.send_flags |= IBV_SEND_INLINE;
    expect_refused_post(end, &request);

    static const int opcodes[] = {IBV_WR_TSO, 200, -1};
    for (size_t i = 0; i < TEST_COUNT(opcodes); i++) {
        test_note("opcode %d", opcodes[i]);
        test_prepare(&request, end, IBV_WR_SEND, BAD, 0, 0);
        request.wr.opcode = opcodes[i];
        expect_refused_post(end, &request);
    }
}

static void receive_with_too_many_entries_is_refused_by_the_post(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    struct ibv_sge entries[64] = {{0}};
    struct ibv_recv_wr after = {.wr_id = BEHIND};
    struct ibv_recv_wr bad = {BAD, &after, entries, (int)end->options.cap.max_recv_sge + 1};
    struct ibv_recv_wr before = {.wr_id = GOOD, .next = &bad};
    struct ibv_recv_wr *refused = NULL;
    CHECK_EQ(ibv_post_recv(end->qp, &before, &refused), EINVAL);
    CHECK(refused == &bad);
    test_set_state(end, IBV_QPS_ERR);
    test_expect_receive(end, GOOD, IBV_WC_WR_FLUSH_ERR);
    test_expect_no_completion(end);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(wrong_local_key_is_a_protection_error, TEST_GOOD_LINKS),
    TEST_SCENARIO(entry_outside_its_region_is_a_protection_error, TEST_TWO_HOSTS),
    TEST_SCENARIO(local_key_of_another_domain_is_a_protection_error, TEST_TWO_HOSTS),
    TEST_SCENARIO(deregistered_local_key_is_a_protection_error, TEST_TWO_HOSTS),
    TEST_SCENARIO(result_needs_the_local_write_right, TEST_TWO_HOSTS),
    TEST_SCENARIO(message_over_two_gibibytes_is_a_length_error, TEST_TWO_HOSTS),
    TEST_SCENARIO(atomic_with_a_short_result_fails, TEST_ALONE),
    TEST_SCENARIO(malformed_request_is_refused_by_the_post, TEST_ALONE),
    TEST_SCENARIO(receive_with_too_many_entries_is_refused_by_the_post, TEST_ALONE),
};

TEST_MAIN(scenarios)
