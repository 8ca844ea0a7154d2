/* Completion handlers and asynchronous events. */
#include "end.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

/* Long enough for a wrong call to show, most of the time. A right library can't fail by it. */
enum {
    QUIET_MS = 30
};

struct calls {
    struct end *end;
    atomic_uint begun, ended;
    atomic_bool held; /* the handler doesn't return while this is set */
    VAPI_event_record_t event;
};

static void count_call(struct calls *calls)
{
    sigset_t blocked;

    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    CHECK(sigismember(&blocked, SIGINT) && sigismember(&blocked, SIGALRM));
    CHECK(gettid() != getpid());
    calls->begun++;
    WAIT_WHILE(calls->held)
    continue;
    calls->ended++;
}

static void on_completion(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq, void *user)
{
    struct calls *calls = user;

    CHECK(hca == calls->end->hca && cq == calls->end->receive_cq);
    count_call(calls);
}

static EVAPI_compl_handler_hndl_t watch(struct end *end, struct calls *calls,
                                        VAPI_completion_event_handler_t handler)
{
    EVAPI_compl_handler_hndl_t handle;

    *calls = (struct calls){.end = end};
    OK(EVAPI_set_comp_eventh(end->hca, end->receive_cq, handler, calls, &handle));
    return handle;
}

static void await_calls(struct calls *calls, unsigned count)
{
    WAIT_WHILE(calls->begun < count)
    continue;
    test_sleep_ms(QUIET_MS);
    CHECK_EQ(calls->begun, count);
}

static void arm(const struct end *end, VAPI_cq_notif_type_t kind)
{
    OK(VAPI_req_comp_notif(end->hca, end->receive_cq, kind));
}

static void one_arming_gives_one_call(struct test_side *side)
{
    struct end a;
    struct end b;
    struct calls calls;
    EVAPI_compl_handler_hndl_t handle = VAPI_INVAL_HNDL;

    (void)side;
    pair_open(&a, &b, (struct shape){0});
    OK(EVAPI_clear_comp_eventh(b.hca, handle));
    EXPECT(EVAPI_set_comp_eventh(b.hca, b.receive_cq, NULL, NULL, &handle), VAPI_EINVAL_PARAM);
    EXPECT(VAPI_req_comp_notif(b.hca, b.receive_cq, VAPI_NOTIF_NONE), VAPI_EINVAL_NOTIF_TYPE);
    handle = watch(&b, &calls, on_completion);
    deliver(&a, &b, 1, VAPI_SIGNALED);
    await_calls(&calls, 0);

    arm(&b, VAPI_NEXT_COMP); /* with an entry waiting */
    await_calls(&calls, 1);
    await_receive(&b, 1);
    arm(&b, VAPI_NEXT_COMP);
    deliver(&a, &b, 2, VAPI_UNSIGNALED);
    await_calls(&calls, 1);
    deliver(&a, &b, 3, VAPI_SIGNALED);
    deliver(&a, &b, 4, VAPI_SIGNALED);
    await_calls(&calls, 2);

    OK(EVAPI_clear_comp_eventh(b.hca, handle));
    OK(EVAPI_clear_comp_eventh(b.hca, handle));
    arm(&b, VAPI_NEXT_COMP);
    await_calls(&calls, 2);
    pair_close(&a, &b);
}

static void a_cq_can_be_armed_before_it_has_a_qp(struct test_side *side)
{
    struct end a;
    struct end b = {.hca = attach()};
    struct calls calls;

    (void)side;
    OK(VAPI_create_cq(b.hca, 8, &b.receive_cq, NULL));
    watch(&b, &calls, on_completion);
    arm(&b, VAPI_NEXT_COMP);
    end_open(&a, (struct shape){0});
    end_open(&b, (struct shape){.shared_cq = b.receive_cq});
    pair_connect(&a, &b);
    deliver(&a, &b, 1, VAPI_SIGNALED);
    await_calls(&calls, 1);
    pair_close(&a, &b);
    OK(VAPI_destroy_cq(b.hca, b.receive_cq));
    OK(EVAPI_release_hca_hndl(b.hca));
}

static void solicited_means_marked_or_failed(struct test_side *side)
{
    struct end a;
    struct end b;
    struct calls calls;

    (void)side;
    pair_open(&a, &b, (struct shape){0});
    watch(&b, &calls, on_completion);
    arm(&b, VAPI_SOLIC_COMP);
    deliver(&a, &b, 1, VAPI_SIGNALED);
    await_calls(&calls, 0);

    post_receive(&b, 2, VAPI_SIGNALED, 0, 0);
    VAPI_sr_desc_t request = send_request(&a, VAPI_SEND, 2, 0, 0);
    request.set_se = TRUE;
    OK(VAPI_post_sr(a.hca, a.qp, &request));
    await_calls(&calls, 1);

    arm(&b, VAPI_SOLIC_COMP);
    post_receive(&b, 3, VAPI_SIGNALED, 0, 0);
    await_calls(&calls, 1);
    end_set_state(&b, VAPI_ERR);
    await_calls(&calls, 2);
    pair_close(&a, &b);
}

static void a_count_of_entries_can_be_awaited(struct test_side *side)
{
    struct end a;
    struct end b;
    struct calls calls;

    (void)side;
    pair_open(&a, &b, (struct shape){.cq_size = 40000});
    watch(&b, &calls, on_completion);
    EXPECT(EVAPI_req_ncomp_notif(b.hca, b.receive_cq, 0), VAPI_E2BIG_CQ_NUM);
    EXPECT(EVAPI_req_ncomp_notif(b.hca, b.receive_cq, 0x8000), VAPI_E2BIG_CQ_NUM);
    deliver(&a, &b, 1, VAPI_SIGNALED);
    OK(EVAPI_req_ncomp_notif(b.hca, b.receive_cq, 3));
    deliver(&a, &b, 2, VAPI_SIGNALED);
    deliver(&a, &b, 3, VAPI_UNSIGNALED);
    await_calls(&calls, 0);
    deliver(&a, &b, 4, VAPI_SIGNALED);
    await_calls(&calls, 1);
    OK(EVAPI_peek_cq(b.hca, b.receive_cq, 3));
    pair_close(&a, &b);
}

/* As NetPIPE's: it does not poll again after arming. */
static void drain_and_arm(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq, void *user)
{
    struct calls *calls = user;
    VAPI_wc_desc_t completion;

    while (VAPI_poll_cq(hca, cq, &completion) == VAPI_OK) {
        CHECK_EQ(completion.id, calls->ended);
        calls->ended++;
    }
    OK(VAPI_req_comp_notif(hca, cq, VAPI_NEXT_COMP));
}

static void draining_then_arming_misses_nothing(struct test_side *side)
{
    const unsigned messages = 1000;
    struct end end;
    struct calls calls;

    side_open(side, &end, (struct shape){.depth = messages, .cq_size = messages});
    watch(&end, &calls, drain_and_arm);
    arm(&end, VAPI_NEXT_COMP);
    test_fill(end.bytes, messages, side->is_requester);
    for (unsigned i = 0; i < messages; i++)
        post_receive(&end, i, VAPI_SIGNALED, messages + i, 1);
    test_barrier(side);
    for (unsigned i = 0; i < messages; i++) {
        post_send(&end, i, VAPI_UNSIGNALED, i, 1);
        WAIT_WHILE(i % 4 == 3 && calls.ended <= i)
        continue;
    }
    test_verify(end.bytes + messages, messages, !side->is_requester);
    side_close(side, &end);
}

static void *let_go_later(void *argument)
{
    struct calls *calls = argument;

    test_sleep_ms(QUIET_MS);
    calls->held = false;
    return NULL;
}

static void all_goes_on_while_a_handler_waits(struct test_side *side)
{
    struct end a;
    struct end b;
    struct calls calls;
    EVAPI_compl_handler_hndl_t unblocker;
    VAPI_wc_desc_t completion;
    pthread_t thread;

    (void)side;
    pair_open(&a, &b, (struct shape){0});
    EVAPI_compl_handler_hndl_t handle = watch(&b, &calls, on_completion);
    calls.held = true;
    arm(&b, VAPI_NEXT_COMP);
    deliver(&a, &b, 1, VAPI_SIGNALED);
    await_calls(&calls, 1);

    OK(EVAPI_set_comp_eventh(a.hca, a.send_cq, EVAPI_POLL_CQ_UNBLOCK_HANDLER, NULL, &unblocker));
    test_fill(a.bytes, END_BYTES, 6);
    post_receive(&b, 2, VAPI_SIGNALED, 0, END_BYTES);
    post_send(&a, 2, VAPI_SIGNALED, 0, END_BYTES);
    OK(EVAPI_poll_cq_block(a.hca, a.send_cq, 0, &completion));
    await_receive(&b, 1);
    await_receive(&b, 2);
    test_verify(b.bytes, END_BYTES, 6);

    CHECK_EQ(pthread_create(&thread, NULL, let_go_later, &calls), 0);
    OK(EVAPI_clear_comp_eventh(b.hca, handle));
    CHECK_EQ(calls.ended, 1);
    pthread_join(thread, NULL);
    pair_close(&a, &b);
}

static void tear_down(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq, void *user)
{
    struct calls *calls = user;

    (void)cq;
    end_close(calls->end);
    EXPECT(EVAPI_release_hca_hndl(hca), VAPI_EBUSY);
    calls->begun++;
}

static void a_handler_can_destroy_its_own_cq(struct test_side *side)
{
    VAPI_hca_hndl_t hca = attach();
    struct end a;
    struct end b;
    struct calls calls;

    (void)side;
    pair_open(&a, &b, (struct shape){0});
    watch(&b, &calls, tear_down);
    deliver(&a, &b, 1, VAPI_SIGNALED);
    end_close(&a);
    arm(&b, VAPI_NEXT_COMP);
    await_calls(&calls, 1);
    OK(EVAPI_release_hca_hndl(hca));
}

static void on_event(VAPI_hca_hndl_t hca, VAPI_event_record_t *event, void *user)
{
    struct calls *calls = user;

    CHECK_EQ(hca, calls->end->hca);
    calls->event = *event;
    memset(event, GARBAGE, sizeof *event);
    count_call(calls);
}

static void write_with_a_wrong_key(struct end *end)
{
    VAPI_sr_desc_t request = send_request(end, VAPI_RDMA_WRITE, 1, 0, 8);

    request.r_key = ~request.r_key;
    OK(VAPI_post_sr(end->hca, end->qp, &request));
    await_status(end, end->send_cq, 1, VAPI_REM_ACCESS_ERR);
}

static void every_handler_gets_every_event(struct test_side *side)
{
    struct end a;
    struct end b;
    struct calls calls[2] = {{.end = &a}, {.end = &a}};
    EVAPI_async_handler_hndl_t handles[2];

    (void)side;
    pair_open(&a, &b, (struct shape){0});
    EXPECT(EVAPI_set_async_event_handler(a.hca, NULL, NULL, handles), VAPI_EINVAL_PARAM);
    for (int i = 0; i < 2; i++)
        OK(EVAPI_set_async_event_handler(a.hca, on_event, &calls[i], &handles[i]));
    OK(end_move(&a, (VAPI_qp_attr_t){.en_sqd_asyn_notif = TRUE}, VAPI_SQD,
                QP_ATTR_QP_STATE | QP_ATTR_EN_SQD_ASYN_NOTIF));
    for (int i = 0; i < 2; i++) {
        await_calls(&calls[i], 1);
        CHECK_EQ(calls[i].event.type, VAPI_SEND_QUEUE_DRAINED);
        CHECK_EQ(calls[i].event.modifier.qp_hndl, a.qp);
    }

    OK(EVAPI_clear_async_event_handler(a.hca, handles[0]));
    EXPECT(EVAPI_clear_async_event_handler(a.hca, handles[0]), VAPI_EINVAL_PARAM);
    calls[1].held = true;
    end_set_state(&a, VAPI_RTS);
    write_with_a_wrong_key(&a);
    await_calls(&calls[1], 2);
    CHECK_EQ(calls[0].begun, 1);
    CHECK_EQ(calls[1].event.type, VAPI_LOCAL_WQ_ACCESS_VIOL_ERROR);
    CHECK_EQ(calls[1].event.modifier.qp_hndl, b.qp);

    pthread_t thread;
    OK(VAPI_destroy_qp(b.hca, b.qp)); /* while its event is being handled */
    b.qp = 0;
    CHECK_EQ(pthread_create(&thread, NULL, let_go_later, &calls[1]), 0);
    OK(EVAPI_clear_async_event_handler(a.hca, handles[1]));
    CHECK_EQ(calls[1].ended, 2);
    pthread_join(thread, NULL);
    pair_close(&a, &b);
}

static void earlier_events_are_not_replayed(struct test_side *side)
{
    struct end a;
    struct end b;
    struct calls calls = {.end = &a};
    EVAPI_async_handler_hndl_t handle;

    (void)side;
    pair_open(&a, &b, (struct shape){0});
    write_with_a_wrong_key(&a);
    CHECK_EQ(end_query(&b).qp_state, VAPI_ERR);
    OK(EVAPI_set_async_event_handler(a.hca, on_event, &calls, &handle));
    await_calls(&calls, 0);
    pair_close(&a, &b);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(one_arming_gives_one_call, TEST_ALONE),
    TEST_SCENARIO(a_cq_can_be_armed_before_it_has_a_qp, TEST_ALONE),
    TEST_SCENARIO(solicited_means_marked_or_failed, TEST_ALONE),
    TEST_SCENARIO(a_count_of_entries_can_be_awaited, TEST_ALONE),
    TEST_SCENARIO(draining_then_arming_misses_nothing, TEST_TWO_HOSTS),
    TEST_SCENARIO(all_goes_on_while_a_handler_waits, TEST_ALONE),
    TEST_SCENARIO(a_handler_can_destroy_its_own_cq, TEST_ALONE),
    TEST_SCENARIO(every_handler_gets_every_event, TEST_ALONE),
    TEST_SCENARIO(earlier_events_are_not_replayed, TEST_ALONE),
};

TEST_MAIN(scenarios)
