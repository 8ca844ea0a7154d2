/* Memory, QPs and processes that go while a peer on the same host is copying. */
#include "support/host.h"
#include "support/partner.h"
#include "support/process.h"
#include "support/work.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LENGTH = 2 * TEST_MIB,
    OPEN = 4,
    ROUNDS = 12,
    LONGEST_PAUSE_US = 1500,
};

static const size_t lengths[] = {8, 5000, LENGTH};

static void pause_at_random(uint64_t seed)
{
    usleep(test_random(&seed) % LONGEST_PAUSE_US);
}

static struct test_end *connect_impatient(struct test_side *side, struct test_end *sibling)
{
    struct test_options options = test_defaults();
    options.sibling = sibling;
    options.memory_bytes = LENGTH;
    options.attr.timeout = TEST_TIMEOUT_SHORT - 2;
    return test_connect(side, &options);
}

/* Meets the other side once the traffic flows. Returns the first failure. */
static enum ibv_wc_status hammer(struct test_end *end, enum ibv_wr_opcode opcode, size_t length)
{
    for (unsigned i = 0; i < OPEN; i++)
        test_post(end, opcode, i, 0, length);
    enum ibv_wc_status status = test_expect_send(end, 0, IBV_WC_SUCCESS).status;
    test_tell(end->side, &status, sizeof status);
    /* With no naps, so that a stop is likely to find it in the middle of a request. */
    for (int64_t deadline = test_deadline(); status == IBV_WC_SUCCESS;) {
        CHECK_LE(test_now_ns(), deadline);
        test_post(end, opcode, OPEN, 0, length);
        status = test_next_completion(end->send_cq).status;
    }
    return status;
}

static void deregister(struct test_end *end)
{
    CHECK_EQ(ibv_dereg_mr(end->mr), 0);
    end->mr = NULL;
}

static void fail_qp(struct test_end *end)
{
    test_set_state(end, IBV_QPS_ERR);
}

static void take_away_under_a_writer(struct test_side *side, void (*take_away)(struct test_end *),
                                     enum ibv_wc_status expected)
{
    struct test_end *first = test_connect(side, NULL);
    pid_t writer = test_other_process(side);
    for (unsigned round = 0; round < 2 * ROUNDS; round++) {
        struct test_end *end = connect_impatient(side, first);
        const size_t length = lengths[round % TEST_COUNT(lengths)];
        const bool stops = round % 4 != 0;
        enum ibv_wc_status status;
        test_note("round %u", round);
        if (side->is_requester) {
            test_fill(end->memory.bytes, length, round);
            CHECK_EQ(hammer(end, IBV_WR_RDMA_WRITE, length), expected);
            test_barrier(side);
            continue;
        }
        test_hear(side, &status, sizeof status);
        pause_at_random(round);
        /* Not waited for, so it may also stop while we are taking away. */
        if (stops)
            CHECK_SYS(kill(writer, SIGSTOP));
        take_away(end);
        test_consume(end->memory.bytes, length, round);
        CHECK_SYS(kill(writer, SIGCONT));
        test_barrier(side);
        test_verify_untouched(end->memory);
    }
    test_ping(first);
}

static void deregistration_is_final(struct test_side *side)
{
    take_away_under_a_writer(side, deregister, IBV_WC_REM_ACCESS_ERR);
}

static void destroying_the_qp_is_final(struct test_side *side)
{
    take_away_under_a_writer(side, test_destroy_qp, IBV_WC_RETRY_EXC_ERR);
}

static void failing_the_qp_is_final(struct test_side *side)
{
    take_away_under_a_writer(side, fail_qp, IBV_WC_RETRY_EXC_ERR);
}

/* The requester answers the target's call, and is copying before the target has heard that. */
static void deregistration_is_final_while_connecting(struct test_side *side)
{
    test_need_crossing(side);
    pid_t target = test_other_process(side);
    for (unsigned round = 0; round < 3 * ROUNDS; round++) {
        test_note("round %u", round);
        struct test_end *end = test_open(side, NULL);
        test_meet(end);
        if (side->is_responder) {
            test_advance(end, IBV_QPS_RTS);
            test_barrier(side);
            test_hear(side, &round, sizeof round);
            deregister(end);
            test_consume(end->memory.bytes, lengths[0], round);
            test_barrier(side);
        } else {
            test_barrier(side);
            test_stop_process(target);
            test_advance(end, IBV_QPS_RTS);
            test_fill(end->memory.bytes, lengths[0], round);
            test_post(end, IBV_WR_RDMA_WRITE, 1, 0, lengths[0]);
            test_expect_send(end, 1, IBV_WC_SUCCESS);
            test_tell(side, &round, sizeof round);
            CHECK_SYS(kill(target, SIGCONT));
            test_barrier(side);
            test_post(end, IBV_WR_RDMA_WRITE, 2, 0, lengths[0]);
            test_expect_failure(end, 2, IBV_WC_REM_ACCESS_ERR);
        }
        test_barrier(side);
        if (side->is_responder)
            test_verify_untouched(end->memory);
    }
}

/* As good as unmapped, with no hole that another mapping could take. The tail stays: the device
 * stores it without the kernel, and would crash as the program would. */
static void take_pages(struct test_end *end)
{
    CHECK(mmap(end->memory.bytes, LENGTH - getpagesize(), PROT_NONE,
               MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

static void deregister_and_blank(struct test_end *end)
{
    deregister(end);
    test_blank(end->memory.bytes, LENGTH);
}

/* Returns the first failure of OPEN + 1 SENDs or receives, of which the last comes too late. */
static enum ibv_wc_status stream(struct test_end *end, void (*take_away)(struct test_end *),
                                 unsigned round)
{
    struct test_request send;
    test_prepare(&send, end, IBV_WR_SEND, 0, 0, LENGTH);
    const bool sends = end->side->is_requester;
    for (unsigned i = 0; i <= OPEN; i++) {
        if (i == OPEN) {
            test_barrier(end->side);
            pause_at_random(round);
            if (take_away)
                take_away(end);
        }
        if (sends)
            test_submit(end, &send);
        else
            test_post_scatter(end, 0, &send.sge, 1);
    }
    /* A receiver hears nothing of its sender's failure. */
    enum ibv_wc_status status = IBV_WC_SUCCESS;
    while (status == IBV_WC_SUCCESS && (sends || take_away))
        status = test_next_completion(sends ? end->send_cq : end->recv_cq).status;
    return status;
}

static void take_away_under_sends(struct test_side *side, void (*take_away)(struct test_end *),
                                  bool at_sender)
{
    struct test_end *first = test_connect(side, NULL);
    /* Only the kernel's copy survives unmapped memory. */
    if (take_away == take_pages)
        test_need_crossing(side);
    test_ping(first);
    test_let_settle();
    const bool takes = side->is_requester == at_sender;
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct test_options options = test_defaults();
        options.sibling = first;
        options.memory_bytes = LENGTH;
        options.attr.min_rnr_timer = 1;
        struct test_end *end = test_connect(side, &options);
        test_note("round %u", round);
        if (side->is_requester)
            test_fill(end->memory.bytes, LENGTH, round);
        /* What the first message leaves, no later one may spoil. */
        if (side->is_responder) {
            test_post_receive(end, 1, 0, LENGTH);
            test_expect_arrival(end, IBV_WR_SEND, 1, LENGTH);
        } else {
            test_post(end, IBV_WR_SEND, 1, 0, LENGTH);
            test_expect_done(end, IBV_WR_SEND, 1, LENGTH);
        }
        enum ibv_wc_status status = stream(end, takes ? take_away : NULL, round);
        if (takes || side->is_requester)
            CHECK_EQ(status, takes ? IBV_WC_LOC_PROT_ERR : IBV_WC_REM_OP_ERR);
        test_ping(first);
        if (!takes)
            test_verify(end->memory.bytes, LENGTH, round);
        else if (take_away != take_pages)
            test_verify_untouched(end->memory);
    }
}

static void source_of_a_send_is_deregistered(struct test_side *side)
{
    take_away_under_sends(side, deregister_and_blank, true);
}

static void destination_of_a_send_is_deregistered(struct test_side *side)
{
    take_away_under_sends(side, deregister_and_blank, false);
}

static void source_of_a_send_is_unmapped(struct test_side *side)
{
    take_away_under_sends(side, take_pages, true);
}

static void destination_of_a_send_is_unmapped(struct test_side *side)
{
    take_away_under_sends(side, take_pages, false);
}

static void *kill_soon(void *round)
{
    pause_at_random(*(unsigned *)round);
    kill(getpid(), SIGKILL);
    return NULL;
}

/* It writes to the second half of the other's memory, and takes requests in its own first. */
static void be_victim(struct test_side *side)
{
    static unsigned round;
    test_hear(side, &round, sizeof round);
    struct test_options options = test_defaults();
    options.memory_bytes = LENGTH;
    struct test_end *end = test_open(side, &options);
    test_fill(end->memory.bytes, LENGTH, round);
    test_meet(end);
    test_advance(end, IBV_QPS_INIT);
    for (unsigned i = 0; i < options.cap.max_recv_wr; i++)
        test_post_receive(end, i, 0, LENGTH / 2);
    /* The clock starts before the connection, or after its first use. */
    pthread_t killer;
    if (round % 3 == 0)
        CHECK_EQ(pthread_create(&killer, NULL, kill_soon, &round), 0);
    test_advance(end, IBV_QPS_RTS);
    for (bool is_first = true;; is_first = false) {
        test_post(end, IBV_WR_RDMA_WRITE, 0, LENGTH / 2, LENGTH / 2);
        test_expect_send(end, 0, IBV_WC_SUCCESS);
        if (is_first && round % 3 != 0)
            CHECK_EQ(pthread_create(&killer, NULL, kill_soon, &round), 0);
    }
}

static void killed_peer_hangs_nobody(struct test_side *side)
{
    CHECK_SYS(setenv("ANYVERBS_PATIENCE", "100ms", 1));
    struct test_partner victims[ROUNDS + 3];
    for (unsigned i = 0; i < TEST_COUNT(victims); i++)
        test_start_partner(&victims[i], side, be_victim);
    struct test_end *own = test_connect(side, NULL);
    test_ping(own);
    const size_t segments = test_count_shared_segments();
    for (unsigned round = 0; round < TEST_COUNT(victims); round++) {
        test_note("round %u", round);
        test_tell(&victims[round].side, &round, sizeof round);
        struct test_options options = test_defaults();
        options.memory_bytes = LENGTH;
        options.attr.timeout = TEST_TIMEOUT_SHORT - 2;
        struct test_end *end = test_open(&victims[round].side, &options);
        test_meet(end);
        test_advance(end, IBV_QPS_RTS);
        WAIT_WHILE(!test_is_readable(end->side->channel) &&
                   test_load_byte(end->memory.bytes + LENGTH / 2) == TEST_BLANK)
        {
        }
        enum ibv_wc_status status = IBV_WC_SUCCESS;
        WAIT_WHILE(status == IBV_WC_SUCCESS)
        {
            test_post(end, test_data_opcodes[round % TEST_DATA_OPCODES], 0, 0, LENGTH / 2);
            status = test_next_completion(end->send_cq).status;
        }
        CHECK_EQ(status, IBV_WC_RETRY_EXC_ERR);
        test_kill_partner(&victims[round]);
        test_ping(own);
    }
    test_expect_ways(segments, 0);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(deregistration_is_final, TEST_ONE_HOST),
    TEST_SCENARIO(destroying_the_qp_is_final, TEST_ONE_HOST),
    TEST_SCENARIO(failing_the_qp_is_final, TEST_ONE_HOST),
    TEST_SCENARIO(deregistration_is_final_while_connecting, TEST_ONE_HOST | TEST_PER_QP),
    TEST_SCENARIO(source_of_a_send_is_deregistered, TEST_ONE_HOST),
    TEST_SCENARIO(destination_of_a_send_is_deregistered, TEST_ONE_HOST),
    TEST_SCENARIO(source_of_a_send_is_unmapped, TEST_ONE_HOST | TEST_SHARED),
    TEST_SCENARIO(destination_of_a_send_is_unmapped, TEST_ONE_HOST | TEST_SHARED),
    TEST_SCENARIO(killed_peer_hangs_nobody, TEST_ALONE),
};

TEST_MAIN(scenarios)
