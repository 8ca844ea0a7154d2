/* A request that the responder refuses: each side says what it knows, once. */
#include "explain/log.h"
#include "support/access.h"
#include "support/objects.h"
#include "support/window.h"

#include <stdio.h>

enum {
    ID = 0x77,
    RECEIVE_ID = 0x99,
    REGION_BYTES = 4096
};

struct target {
    uint64_t address;
    uint64_t rkey;
};

static struct test_end *connect_at(struct test_side *side, const char *level)
{
    start_log(level);
    return test_connect(side, NULL);
}

static void fail_request(struct test_end *end, enum ibv_wr_opcode opcode, size_t length,
                         enum ibv_wc_status status)
{
    test_barrier(end->side);
    if (end->side->is_requester) {
        test_post(end, opcode, ID, 0, length);
        test_expect_failure(end, ID, status);
    }
}

/* The responder's target counts. */
static void expect_denial(struct test_end *end, enum ibv_wr_opcode opcode, const char *name,
                          size_t length, struct target target, const char *why)
{
    const struct target own = target;
    test_exchange(end->side, &own, &target, sizeof target);
    target = end->side->is_responder ? own : target;
    end->peer.address = target.address;
    end->peer.rkey = (uint32_t)target.rkey;
    fail_request(end, opcode, length, IBV_WC_REM_ACCESS_ERR);
    if (end->side->is_requester)
        EXPECT_LINE("cause: RC QP %#x failed: %s wr_id 0x77 (%zu bytes at %#" PRIx64
                    " with rkey %#" PRIx64 ") to QP %#x at *.* completes with REM_ACCESS_ERR: "
                    "that key doesn't open that range*",
                    end->qp->qp_num, name, length, target.address, target.rkey,
                    end->peer.qp_number);
    else
        EXPECT_LINE("cause: RC QP %#x failed: it refuses %s (%zu bytes at %#" PRIx64
                    " with rkey %#" PRIx64 ") from QP %#x at *.*: %s",
                    end->qp->qp_num, name, length, target.address, target.rkey, end->peer.qp_number,
                    why);
    test_recover(end);
}

static void keys_and_ranges(struct test_side *side)
{
    struct test_end *end = connect_at(side, "cause");
    uint8_t *bytes = end->memory.bytes + REGION_BYTES;
    const uint64_t start = (uintptr_t)bytes;
    const uint32_t key = test_make_mr(end, bytes, REGION_BYTES, TEST_ALL_RIGHTS)->rkey;
    const uint32_t bare = test_make_mr(end, bytes, REGION_BYTES, IBV_ACCESS_LOCAL_WRITE)->rkey;
    const uint32_t foreign =
        test_keep_mr(end, ibv_reg_mr(test_make_pd(end), bytes, REGION_BYTES, TEST_ALL_RIGHTS))
            ->rkey;
    char past[128];
    (void)snprintf(past, sizeof past,
                   "the range ends 8 bytes past the region of that key (4096 bytes at %p)",
                   (void *)bytes);

    /* After these, shm serves such requests directly. */
    test_expect_full_access(end, end->memory.bytes, 64);
    expect_denial(end, IBV_WR_RDMA_WRITE, "RDMA_WRITE", 4104, (struct target){start, key}, past);
    expect_denial(end, IBV_WR_RDMA_READ, "RDMA_READ", 16, (struct target){start + 4088, key}, past);
    expect_denial(end, IBV_WR_RDMA_READ, "RDMA_READ", 16, (struct target){start - 3, key},
                  "the range starts 3 bytes before the region of that key*");
    expect_denial(end, IBV_WR_RDMA_WRITE, "RDMA_WRITE", 8, (struct target){start, key ^ 1},
                  "no region has that key: it is wrong, or was deregistered");
    expect_denial(end, IBV_WR_RDMA_WRITE, "RDMA_WRITE", 8, (struct target){start, foreign},
                  "the region of that key is in another protection domain");
    expect_denial(end, IBV_WR_RDMA_WRITE, "RDMA_WRITE", 8, (struct target){start, bare},
                  "the region of that key lacks IBV_ACCESS_REMOTE_WRITE");
    expect_denial(end, IBV_WR_ATOMIC_FETCH_AND_ADD, "ATOMIC_FETCH_AND_ADD", 8,
                  (struct target){start, bare},
                  "the region of that key lacks IBV_ACCESS_REMOTE_ATOMIC");

    struct ibv_mw *window = test_make_window(end, IBV_MW_TYPE_1);
    expect_denial(end, IBV_WR_RDMA_READ, "RDMA_READ", 8, (struct target){start, window->rkey},
                  "the window of that key is not bound*");
    const uint32_t bound =
        test_bind(end, window, test_span(test_make_bindable(end), REGION_BYTES, 64));
    expect_denial(end, IBV_WR_RDMA_READ, "RDMA_READ", 65, (struct target){start, bound},
                  "the range ends 1 bytes past the window of that key (64 bytes at *)");
    (void)test_bind(end, window, (struct ibv_mw_bind_info){0});
    CHECK_EQ(count_lines(""), 9);
}

static void expect_both(struct test_end *end, const char *requesters, const char *responders)
{
    EXPECT_LINE("cause: RC QP %#x failed: %s", end->qp->qp_num,
                end->side->is_requester ? requesters : responders);
    test_recover(end);
}

static void receives_and_rights(struct test_side *side)
{
    struct test_end *end = connect_at(side, "cause");
    if (side->is_responder)
        test_post_receive(end, RECEIVE_ID, 0, 100);
    fail_request(end, IBV_WR_SEND, 101, IBV_WC_REM_INV_REQ_ERR);
    expect_both(
        end, "SEND wr_id 0x77 (101 bytes) to * REM_INV_REQ_ERR: the peer's receive is too short*",
        "it refuses SEND (101 bytes) from *, and receive wr_id 0x99 completes with "
        "LOC_LEN_ERR: the receive holds only 100 bytes");

    struct ibv_sge entries[] = {test_entry(end->mr, 0, 8), {1, 100, 0x12345}};
    if (side->is_responder)
        test_post_scatter(end, RECEIVE_ID, entries, 2);
    fail_request(end, IBV_WR_SEND, 20, IBV_WC_REM_OP_ERR);
    expect_both(end, "SEND * REM_OP_ERR: the peer couldn't store it*",
                "it refuses SEND (20 bytes) * LOC_PROT_ERR: sg_list?1? uses 12 bytes at 0x1 with "
                "lkey 0x12345, and no region has that key*");

    end->peer.address += 4;
    fail_request(end, IBV_WR_ATOMIC_CMP_AND_SWP, 8, IBV_WC_REM_INV_REQ_ERR);
    end->peer.address -= 4;
    end->options.attr.qp_access_flags = IBV_ACCESS_REMOTE_READ;
    end->options.attr.max_dest_rd_atomic = 0;
    expect_both(end, "ATOMIC_CMP_AND_SWP * the address is not a multiple of 8",
                "it refuses ATOMIC_CMP_AND_SWP * at an address that is a multiple of 8");

    fail_request(end, IBV_WR_RDMA_WRITE, 8, IBV_WC_REM_INV_REQ_ERR);
    expect_both(end, "RDMA_WRITE * the peer's qp_access_flags forbid it*",
                "*: this QP's qp_access_flags lack IBV_ACCESS_REMOTE_WRITE");
    fail_request(end, IBV_WR_RDMA_READ, 8, IBV_WC_REM_INV_REQ_ERR);
    end->options.attr.path_mtu = side->is_requester ? IBV_MTU_1024 : IBV_MTU_512;
    expect_both(end, "RDMA_READ * max_dest_rd_atomic*", "*: this QP's max_dest_rd_atomic is 0");

    if (side->is_responder)
        test_post_receive(end, RECEIVE_ID, 0, 4096);
    fail_request(end, IBV_WR_SEND, 4096, IBV_WC_REM_INV_REQ_ERR);
    expect_both(end, "SEND * its path MTU differs*", "it refuses SEND *1024*here*is 512");
    CHECK_EQ(count_lines(""), 6);
}

static void missing_xrc_srq(struct test_side *side)
{
    start_log("error");
    struct test_end *end = test_connect_as(side, IBV_QPT_XRC_SEND);
    /* A number that leads to the responder's process, and is not its SRQ's. */
    const uint32_t srq =
        (uint32_t)(side->is_requester ? end->peer.srq_number : test_card_of(end).srq_number);
    const uint32_t target = side->is_requester ? end->peer.qp_number : end->qp->qp_num;
    const uint32_t number = test_is_on_roce() ? target : srq ^ 1;
    end->peer.srq_number = number;
    fail_request(end, IBV_WR_SEND, 8, IBV_WC_REM_INV_REQ_ERR);
    if (side->is_requester)
        EXPECT_LINE("SEND wr_id 0x77 (8 bytes, SRQ %#x) * the peer has no XRC SRQ of that number*",
                    number);
    else
        EXPECT_LINE("no *SRQ *%#x*", number);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(keys_and_ranges, TEST_APART),
    TEST_SCENARIO(receives_and_rights, TEST_APART),
    TEST_SCENARIO(missing_xrc_srq, TEST_APART | TEST_SHARED),
};

TEST_MAIN(scenarios)
