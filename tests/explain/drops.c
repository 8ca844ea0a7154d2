/* UD and UC lose messages without a completion, so only the log tells why. */
#include "explain/log.h"
#include "support/message.h"

#include <stdlib.h>

static void say_altered(struct test_end *end, uint32_t qkey)
{
    test_barrier(end->side);
    if (end->side->is_responder)
        return;
    struct test_request request;
    test_prepare_message(&request, end, 100);
    request.wr.wr.ud.remote_qkey = qkey;
    test_deliver(end, &request);
}

static void datagrams(struct test_side *side)
{
    start_log("info");
    struct test_end *end = test_connect_as(side, IBV_QPT_UD);
    say_altered(end, 0x42);
    say_altered(end, TEST_QKEY);
    if (side->is_responder) {
        EXPECT_LINE("info: UD QP %#x drops a datagram (100 bytes) from QP %#x at *.*: its Q_Key is "
                    "0x42, and this QP's is 0x1234abcd",
                    end->qp->qp_num, end->peer.qp_number);
        EXPECT_LINE("drops a datagram (100 bytes) *: it has no receive posted");
        test_post_receive(end, 5, 0, 100);
    }
    say_altered(end, TEST_QKEY);
    if (side->is_responder) {
        EXPECT_LINE(
            "error: UD QP * receive wr_id 0x5 completes with LOC_LEN_ERR: the receive holds "
            "only 100 bytes, and needs 140 with the 40 for a GRH");
        test_post_scatter(end, 6, &(struct ibv_sge){8, 200, 0x12345}, 1);
    }
    say_altered(end, TEST_QKEY);
    if (side->is_responder)
        EXPECT_LINE(
            "cause: UD QP * failed: it can't store a datagram * wr_id 0x6 completes with "
            "LOC_PROT_ERR: sg_list?0? uses 140 bytes at 0x8 with lkey 0x12345, and no region*");
    say_altered(end, TEST_QKEY);
    if (side->is_responder)
        EXPECT_LINE("drops a datagram (100 bytes) *: it is in ERR, *");
}

static void unreliable_connection(struct test_side *side)
{
    start_log("info");
    struct test_end *end = test_connect_as(side, IBV_QPT_UC);
    if (side->is_requester) {
        test_post(end, IBV_WR_SEND, 1, 0, 100);
        end->peer.address += end->memory.size - 92;
        test_post(end, IBV_WR_RDMA_WRITE, 2, 0, 100);
    } else {
        EXPECT_LINE(
            "info: UC QP %#x drops SEND (100 bytes) from QP %#x at *: it has no receive posted",
            end->qp->qp_num, end->peer.qp_number);
        EXPECT_LINE(
            "info: UC QP * drops RDMA_WRITE (100 bytes at *: the range ends 8 bytes past *");
        test_post_receive(end, 5, 0, 99);
    }
    test_barrier(side);
    if (side->is_requester)
        test_post(end, IBV_WR_SEND, 3, 0, 100);
    else
        EXPECT_LINE("error: UC QP * drops SEND * LOC_LEN_ERR: the receive holds only 99 bytes");
    test_barrier(side);
    CHECK_EQ(count_lines("cause: *"), 0);
    if (!test_is_on_roce())
        EXPECT_LINE("info: the path to port * of *.* is open, over %s",
                    getenv("ANYVERBS_BACKEND") ? getenv("ANYVERBS_BACKEND") : "tcp");
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(datagrams, TEST_APART),
    TEST_SCENARIO(unreliable_connection, TEST_APART),
};

TEST_MAIN(scenarios)
