/* WRITEs and READs that need no thread of the target's, and refuse what its responder would. */
#include "support/host.h"
#include "support/process.h"
#include "support/work.h"

#include <signal.h>
#include <stdlib.h>

enum {
    ENTRIES = 32,
    SPAN = 3 * TEST_MIB,
    GAP = 64,
    SHORT = 100
};

struct batch {
    size_t count;
    size_t length;
    int entries;
    unsigned flags;
    bool is_list;
};

/* Around the last word, the tail, and the most that one system call takes. */
static const struct batch batches[] = {
    {1, 8, 1, 0, false},
    {1, 0, 1, 0, false},
    {3, 1, 1, 0, false},
    {3, 9, 1, 0, false},
    {3, 65, 1, 0, false},
    {3, 64, 1, IBV_SEND_INLINE, false},
    {40, 64, ENTRIES, IBV_SEND_INLINE, true},
    {2, TEST_MIB + 1, 1, 0, true},
    {1, SPAN - GAP, 1, 0, false},
    {3, ENTRIES, ENTRIES, 0, true},
    {2, ENTRIES * 40001, ENTRIES, 0, true},
    {64, 1001, 1, 0, true},
    {64, 1001, 1, 0, false},
    {64, ENTRIES * 999, ENTRIES, IBV_SEND_FENCE, false},
};

/* The requester's entries lie in reverse order. */
static size_t entry_offset(const struct batch *batch, size_t message, int entry)
{
    return message * (batch->length + GAP) +
           (size_t)(batch->entries - 1 - entry) * (batch->length / batch->entries);
}

static void visit(struct test_end *end, const struct batch *batch, bool fills)
{
    const size_t each = batch->length / batch->entries;
    for (size_t i = 0; i < batch->count; i++) {
        for (int entry = 0; entry < batch->entries; entry++) {
            int place = end->side->is_requester ? entry : batch->entries - 1 - entry;
            uint8_t *bytes = end->memory.bytes + entry_offset(batch, i, place);
            if (fills) {
                test_fill_piece(bytes, each, i, entry * each);
            } else {
                test_verify_piece(bytes, each, i, entry * each);
                test_blank(bytes, each);
            }
        }
    }
}

static void request_batch(struct test_end *end, const struct batch *batch,
                          enum ibv_wr_opcode opcode)
{
    static struct test_request requests[64];
    static struct ibv_sge entries[TEST_COUNT(requests)][ENTRIES];
    for (size_t i = 0; i < batch->count; i++) {
        struct ibv_send_wr *wr = &requests[i].wr;
        test_prepare(&requests[i], end, opcode, i, i * (batch->length + GAP), 0);
        for (int entry = 0; entry < batch->entries; entry++)
            entries[i][entry] =
                test_entry(end->mr, entry_offset(batch, i, entry), batch->length / batch->entries);
        wr->sg_list = entries[i];
        wr->num_sge = batch->entries;
        wr->send_flags |= batch->flags & (opcode == IBV_WR_RDMA_READ ? ~IBV_SEND_INLINE : ~0);
        wr->next = batch->is_list && i + 1 < batch->count ? &requests[i + 1].wr : NULL;
    }
    for (size_t i = 0; i < (batch->is_list ? 1 : batch->count); i++)
        test_submit(end, &requests[i]);
    for (size_t i = 0; i < batch->count; i++)
        test_expect_done(end, opcode, i, batch->length);
}

static void serve_stopped(struct test_end *end, const struct batch *batch,
                          enum ibv_wr_opcode opcode)
{
    struct test_side *side = end->side;
    test_note("%zu %ss of %zu bytes", batch->count, test_opcode_name(opcode), batch->length);
    if (side->is_responder == (opcode == IBV_WR_RDMA_READ))
        visit(end, batch, true);
    pid_t target = test_other_process(side);
    if (side->is_requester) {
        test_stop_process(target);
        request_batch(end, batch, opcode);
        CHECK_SYS(kill(target, SIGCONT));
    }
    test_barrier(side);
    visit(end, batch, false);
    test_verify_untouched(end->memory);
}

static void serve_every_shape(struct test_side *side, bool requester_is_first)
{
    test_need_crossing(side);
    struct test_options options = test_defaults();
    options.cap.max_send_sge = ENTRIES;
    options.memory_bytes = SPAN;
    struct test_end *end = test_open(side, &options);
    test_meet(end);
    if (side->is_requester == requester_is_first)
        test_advance(end, IBV_QPS_RTS);
    test_barrier(side);
    test_advance(end, IBV_QPS_RTS);
    for (size_t i = 0; i < TEST_COUNT(batches); i++) {
        serve_stopped(end, &batches[i], requester_is_first ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ);
        serve_stopped(end, &batches[i], requester_is_first ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE);
        /* It uses PSNs, and the direct requests don't. */
        if (i % 4 == 3)
            test_ping(end);
    }
}

static void stopped_target_that_was_ready_last(struct test_side *side)
{
    serve_every_shape(side, true);
}

static void stopped_target_that_was_ready_first(struct test_side *side)
{
    serve_every_shape(side, false);
}

enum spoiling {
    WRONG_KEY_BYTE,
    WRONG_KEY_SLOT,
    PAST_THE_END,
    BEFORE_THE_START,
    WRAPPING,
    OTHER_DOMAIN,
    REGION_LACKS_RIGHT,
    REGION_GONE,
    QP_LOSES_RIGHT,
    /* From here on the responder is silent. */
    QP_RESET,
    QP_FAILED,
    QP_DESTROYED,
    QP_EXPECTS_OTHER_PSN,
    QP_HAS_OTHER_PEER,
    SPOILINGS
};

static enum ibv_wc_status status_of(enum spoiling how)
{
    if (how == QP_LOSES_RIGHT)
        return IBV_WC_REM_INV_REQ_ERR;
    return how >= QP_RESET ? IBV_WC_RETRY_EXC_ERR : IBV_WC_REM_ACCESS_ERR;
}

static void change_target(struct test_end *end, enum spoiling how, int right)
{
    if (how == QP_LOSES_RIGHT) {
        struct ibv_qp_attr attr = {.qp_access_flags = TEST_REMOTE_RIGHTS & ~right};
        CHECK_EQ(ibv_modify_qp(end->qp, &attr, IBV_QP_ACCESS_FLAGS), 0);
    } else if (how == REGION_GONE) {
        CHECK_EQ(ibv_dereg_mr(end->mr), 0);
        end->mr = NULL;
    } else if (how == QP_DESTROYED) {
        test_destroy_qp(end);
    } else if (how >= QP_RESET) {
        test_set_state(end, how == QP_FAILED ? IBV_QPS_ERR : IBV_QPS_RESET);
    }
    if (how >= QP_EXPECTS_OTHER_PSN) {
        end->options.attr.rq_psn -= how == QP_EXPECTS_OTHER_PSN ? 1000 : 0;
        end->options.attr.dest_qp_num += how == QP_HAS_OTHER_PEER;
        test_advance(end, IBV_QPS_RTS);
    }
}

static void change_aim(struct test_end *end, enum spoiling how)
{
    end->peer.rkey ^= (how == WRONG_KEY_BYTE) | (how == WRONG_KEY_SLOT) << 20;
    if (how == PAST_THE_END)
        end->peer.address += end->memory.size - SHORT + 1;
    if (how == BEFORE_THE_START)
        end->peer.address--;
    if (how == WRAPPING)
        end->peer.address = (uint64_t)-8;
}

/* The requester has learnt the target's cards by then, from a request that was direct. */
static void expect_refusal(struct test_end *first, struct ibv_pd *other_pd, enum spoiling how,
                           enum ibv_wr_opcode opcode)
{
    struct test_side *side = first->side;
    struct test_options options = test_defaults();
    options.sibling = first;
    options.attr.timeout = TEST_TIMEOUT_SHORT - 2;
    struct test_end *end = test_connect(side, &options);
    const int right = opcode == IBV_WR_RDMA_READ ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
    struct ibv_mr *odd =
        test_register(how == OTHER_DOMAIN ? other_pd : end->pd, end->memory.bytes, SHORT,
                      how == OTHER_DOMAIN ? TEST_ALL_RIGHTS : TEST_ALL_RIGHTS & ~right);
    serve_stopped(end, &batches[0], opcode);
    test_note("spoiling %d of a %s", how, test_opcode_name(opcode));
    if (how == OTHER_DOMAIN || how == REGION_LACKS_RIGHT)
        test_advertise(end, odd);
    test_fill(end->memory.bytes, SHORT, side->is_requester);
    if (side->is_responder)
        change_target(end, how, right);
    test_barrier(side);
    if (side->is_requester) {
        change_aim(end, how);
        test_post(end, opcode, 1, 0, SHORT);
        test_post(end, opcode, 2, 0, 0);
        test_expect_send(end, 1, status_of(how));
        test_expect_failure(end, 2, IBV_WC_WR_FLUSH_ERR);
    } else if (how < QP_RESET) {
        test_expect_event(end,
                          how == QP_LOSES_RIGHT ? IBV_EVENT_QP_REQ_ERR : IBV_EVENT_QP_ACCESS_ERR);
        CHECK_EQ(test_state_of(end), IBV_QPS_ERR);
    }
    test_barrier(side);
    test_consume(end->memory.bytes, SHORT, side->is_requester);
    test_verify_untouched(end->memory);
    CHECK_EQ(ibv_dereg_mr(odd), 0);
}

static void refusals_are_the_responders(struct test_side *side)
{
    test_need_crossing(side);
    struct test_end *first = test_connect(side, NULL);
    test_ping(first);
    struct ibv_pd *other_pd = ibv_alloc_pd(first->context);
    CHECK(other_pd);
    for (enum spoiling how = 0; how < SPOILINGS; how++) {
        expect_refusal(first, other_pd, how, IBV_WR_RDMA_WRITE);
        expect_refusal(first, other_pd, how, IBV_WR_RDMA_READ);
    }
    CHECK_EQ(ibv_dealloc_pd(other_pd), 0);
    test_ping(first);
}

/* They would share one system call. */
static void nothing_behind_a_refused_write_lands(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    test_ping(end);
    if (side->is_requester) {
        struct test_request list[3];
        test_fill(end->memory.bytes, 3 * SHORT, 1);
        for (size_t i = 0; i < 3; i++) {
            test_prepare(&list[i], end, IBV_WR_RDMA_WRITE, i, i * SHORT, SHORT);
            list[i].wr.next = i < 2 ? &list[i + 1].wr : NULL;
        }
        list[1].wr.wr.rdma.rkey ^= 1;
        test_submit(end, list);
        test_expect_send(end, 0, IBV_WC_SUCCESS);
        test_expect_send(end, 1, IBV_WC_REM_ACCESS_ERR);
        test_expect_failure(end, 2, IBV_WC_WR_FLUSH_ERR);
    }
    test_barrier(side);
    test_consume(end->memory.bytes, side->is_requester ? 3 * SHORT : SHORT, 1);
    test_verify_untouched(end->memory);
}

static void either_side_can_switch_single_copy_off(struct test_side *side, bool at_requester)
{
    if (side->is_requester == at_requester)
        test_need_the_responder();
    struct test_end *end = test_connect(side, NULL);
    test_ping(end);
    pid_t target = test_other_process(side);
    if (side->is_requester) {
        test_stop_process(target);
        test_fill(end->memory.bytes, SHORT, 1);
        test_post(end, IBV_WR_RDMA_WRITE, 1, 0, SHORT);
        test_let_settle();
        test_expect_no_completion(end);
        CHECK_SYS(kill(target, SIGCONT));
        test_expect_done(end, IBV_WR_RDMA_WRITE, 1, SHORT);
    }
    test_barrier(side);
    test_verify(end->memory.bytes, SHORT, 1);
}

static void requester_can_switch_it_off(struct test_side *side)
{
    either_side_can_switch_single_copy_off(side, true);
}

static void target_can_switch_it_off(struct test_side *side)
{
    either_side_can_switch_single_copy_off(side, false);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(stopped_target_that_was_ready_last, TEST_ONE_HOST | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(stopped_target_that_was_ready_first, TEST_ONE_HOST | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(refusals_are_the_responders, TEST_ONE_HOST | TEST_ON_SHM),
    TEST_SCENARIO(nothing_behind_a_refused_write_lands, TEST_ONE_HOST),
    TEST_SCENARIO(requester_can_switch_it_off, TEST_ONE_HOST),
    TEST_SCENARIO(target_can_switch_it_off, TEST_ONE_HOST),
};

TEST_MAIN(scenarios)
