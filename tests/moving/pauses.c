/* What a pause means for the process and its peers. */
#include "support/access.h"
#include "support/host.h"
#include "support/message.h"
#include "support/objects.h"
#include "support/process.h"
#include "support/window.h"
#include "tour.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

static char why[ANYVERBS_REASON_SIZE];

/* Its peer would fail after a tenth of a second of silence. */
static struct test_end *connect_impatiently(struct test_side *side)
{
    struct test_options options = flow_options("100ms");
    options.attr.retry_cnt = 0;
    return test_connect(side, &options);
}

static void peers_wait_beyond_their_own_limits(struct test_side *side)
{
    struct test_end *end = connect_impatiently(side);
    if (side->is_responder) {
        test_offer(end, 1);
        tour_pause(0);
    }
    test_barrier(side);
    if (side->is_requester) {
        test_say(end, 100);
        struct anyverbs_figures *figures;
        CHECK_EQ(anyverbs_read_figures(ANYVERBS_WHOLE_RUN, &figures), 0);
        CHECK_EQ(figures->retries, 0);
        anyverbs_free_figures(figures);
    } else {
        test_sleep_ms(400);
        test_expect_no_completion(end);
        tour_stay();
        test_expect_message(end, 1, 100);
    }
}

static void peers_give_up_when_the_time_is_over(struct test_side *side)
{
    struct test_end *end = connect_impatiently(side);
    if (side->is_responder)
        CHECK_EQ(anyverbs_pause(1, 0, why, sizeof why), 0);
    test_barrier(side);
    if (side->is_requester) {
        const int said = test_capture_stderr();
        test_post(end, IBV_WR_RDMA_WRITE, 7, 0, 8);
        test_expect_failure(end, 7, IBV_WC_RETRY_EXC_ERR);
        CHECK(test_has_printed(said, "has paused, and has not come back in time"));
    }
    test_barrier(side);
}

static void a_peer_that_went_meanwhile_fails_requests(struct test_side *side)
{
    struct test_end *end = connect_impatiently(side);
    if (side->is_requester)
        tour_pause(0);
    test_barrier(side);
    if (side->is_responder)
        test_destroy_qp(end);
    test_barrier(side);
    if (side->is_requester) {
        test_post(end, IBV_WR_RDMA_WRITE, 7, 0, 8);
        tour_stay();
        test_expect_failure(end, 7, IBV_WC_RETRY_EXC_ERR);
    }
}

/* The receiver has its message and ends, and the sender still needs the ACK. */
static void *destroy_it(void *end)
{
    test_destroy_qp(end);
    return NULL;
}

static void the_last_ack_outlasts_a_pause(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    for (unsigned i = 0; i < 20; i++)
        test_ping(end);
    if (side->is_responder)
        test_offer(end, 1);
    test_barrier(side);
    if (side->is_requester) {
        test_say(end, 9);
        return;
    }
    pthread_t thread;
    test_expect_message(end, 1, 9);
    tour_pause(0);
    CHECK_EQ(pthread_create(&thread, NULL, destroy_it, end), 0);
    test_let_settle();
    CHECK_EQ(pthread_tryjoin_np(thread, NULL), EBUSY);
    tour_stay();
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

static void qps_are_made_and_connected_during_a_pause(struct test_side *side)
{
    struct test_end *first = test_connect(side, NULL);
    if (side->is_requester)
        tour_pause(0);
    struct test_end *second = test_connect(side, NULL);
    if (side->is_requester)
        tour_stay();
    test_ping(second);
    test_ping(first);
}

static void a_draining_qp_drains_after_the_move(struct test_side *side)
{
    test_need_the_responder();
    struct tour tour = tour_plan(side);
    struct test_end *end = test_connect(side, NULL);
    test_ping(end);
    if (side->is_requester) {
        /* With no receive there, the SEND stays under way. */
        struct ibv_qp_attr attr = {.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1};
        struct test_request request;
        test_prepare_message(&request, end, 100);
        test_submit(end, &request);
        test_let_settle();
        CHECK_EQ(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
        test_post(end, IBV_WR_RDMA_WRITE, 8, 0, 8);
        tour_move(&tour);
        CHECK(test_is_draining(end));
        test_barrier(side);
        test_expect_event(end, IBV_EVENT_SQ_DRAINED);
        test_expect_send(end, request.wr.wr_id, IBV_WC_SUCCESS);
        tour_move(&tour);
        test_let_settle();
        test_expect_no_completion(end);
        test_set_state(end, IBV_QPS_RTS);
        test_expect_send(end, 8, IBV_WC_SUCCESS);
    } else {
        test_barrier(side);
        test_offer(end, 1);
        test_expect_message(end, 1, 100);
    }
    test_barrier(side);
}

static void windows_keep_their_keys_and_bounds(struct test_side *side)
{
    enum {
        SPAN = 64
    };
    struct tour tour = tour_plan(side);
    struct test_end *end = test_connect(side, NULL);
    const struct ibv_mw_bind_info span = test_span(test_make_bindable(end), 0, SPAN);
    struct ibv_mw *window = test_make_window(end, IBV_MW_TYPE_2);
    test_ping(end);
    if (side->is_responder)
        tour_pause(0);
    const uint32_t rkey = test_post_bind(end, window, span);
    if (side->is_responder)
        tour_resume(&tour);
    test_expect_send(end, TEST_BIND_ID, IBV_WC_SUCCESS);
    test_show(end, span.addr, rkey);
    if (side->is_responder)
        tour_move(&tour);
    test_expect_full_access(end, end->memory.bytes, SPAN);
    test_expect_refusal(end, IBV_WR_RDMA_WRITE, SPAN + 1);
}

static void *resume_soon(void *unused)
{
    test_let_settle();
    tour_stay();
    return unused;
}

static void *pause_for_a_while(void *unused)
{
    pthread_t thread;
    tour_pause(0);
    CHECK_EQ(pthread_create(&thread, NULL, resume_soon, NULL), 0);
    CHECK_EQ(pthread_detach(thread), 0);
    return unused;
}

/* Its peer would otherwise wait for all of the ten minutes. */
static void exit_waits_for_the_resume(struct test_side *side)
{
    struct test_end *end = connect_impatiently(side);
    test_ping(end);
    test_barrier(side);
    if (side->is_responder) {
        pthread_t thread;
        CHECK_EQ(pthread_create(&thread, NULL, pause_for_a_while, NULL), 0);
        CHECK_EQ(pthread_join(thread, NULL), 0);
        test_barrier(side);
        exit(EXIT_SUCCESS);
    }
    test_barrier(side);
    test_post(end, IBV_WR_SEND, 7, 0, 8);
    test_expect_failure(end, 7, IBV_WC_RETRY_EXC_ERR);
}

static void it_pauses_with_no_device(struct test_side *side)
{
    tour_pause(0);
    tour_stay();
    test_connect(side, NULL);
    tour_pause(0);
    test_close_all(side);
    tour_stay();
    struct test_end *end = test_connect(side, NULL);
    test_ping_locally(end, end);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(peers_wait_beyond_their_own_limits, TEST_APART | TEST_ON_STREAMS),
    TEST_SCENARIO(peers_give_up_when_the_time_is_over, TEST_APART | TEST_ON_AUTO),
    TEST_SCENARIO(a_peer_that_went_meanwhile_fails_requests, TEST_APART | TEST_ON_STREAMS),
    TEST_SCENARIO(the_last_ack_outlasts_a_pause, TEST_APART | TEST_ON_STREAMS),
    TEST_SCENARIO(qps_are_made_and_connected_during_a_pause, TEST_APART | TEST_ON_STREAMS),
    TEST_SCENARIO(a_draining_qp_drains_after_the_move, TEST_APART | TEST_ON_STREAMS),
    TEST_SCENARIO(windows_keep_their_keys_and_bounds, TEST_APART | TEST_ON_STREAMS),
    TEST_SCENARIO(exit_waits_for_the_resume, TEST_APART | TEST_ON_STREAMS | TEST_RESPONDER_LEAVES),
    TEST_SCENARIO(it_pauses_with_no_device, TEST_ONCE),
};

TEST_MAIN(scenarios)
