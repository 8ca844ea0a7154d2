/* Slots, lists, unsignalled requests, and what a CQ holds. */
#include "end.h"

static void slots_return_when_a_later_completion_is_polled(struct test_side *side)
{
    struct end a;
    struct end b;

    (void)side;
    pair_open(&a, &b, (struct shape){.depth = 4});
    for (unsigned i = 0; i < 4; i++) {
        VAPI_comp_type_t type = i < 3 ? VAPI_UNSIGNALED : VAPI_SIGNALED;
        post_receive(&b, i, type, 0, 0);
        post_send(&a, i, type, 0, 0);
    }
    await_entries(&a, a.send_cq, 1);
    await_entries(&b, b.receive_cq, 1);
    EXPECT(EVAPI_peek_cq(b.hca, b.receive_cq, 2), VAPI_CQ_EMPTY);

    VAPI_sr_desc_t send = send_request(&a, VAPI_SEND, 9, 0, 0);
    VAPI_rr_desc_t receive = receive_request(&b, 9, 0, 0);
    EXPECT(VAPI_post_sr(a.hca, a.qp, &send), VAPI_E2BIG_WR_NUM);
    EXPECT(VAPI_post_rr(b.hca, b.qp, &receive), VAPI_E2BIG_WR_NUM);
    CHECK_EQ(await_send(&a, 3).free_res_count, 4);
    CHECK_EQ(await_receive(&b, 3).free_res_count, 4);
    for (unsigned i = 0; i < 4; i++) {
        OK(VAPI_post_rr(b.hca, b.qp, &receive));
        OK(VAPI_post_sr(a.hca, a.qp, &send));
    }
    pair_close(&a, &b);
}

static void a_qp_can_signal_everything(struct test_side *side)
{
    struct end a;
    struct end b;

    (void)side;
    pair_open(&a, &b, (struct shape){.signal_all = true});
    post_receive(&b, 1, VAPI_UNSIGNALED, 0, 0);
    post_send(&a, 2, VAPI_UNSIGNALED, 0, 0);
    await_receive(&b, 1);
    await_send(&a, 2);
    pair_close(&a, &b);
}

/* More than the queues hold, and far more than the CQs do, with no poll at all. */
static void a_long_unsignalled_run_fills_nothing(struct test_side *side)
{
    const unsigned burst = 1000;
    const unsigned total = 30 * burst;
    struct end a;
    struct end b;

    (void)side;
    pair_open(&a, &b, (struct shape){.depth = 10000, .cq_size = 1, .sge = 1});
    test_fill(a.bytes, total, 1);
    for (unsigned i = 0; i < total; i++) {
        post_receive(&b, i, VAPI_UNSIGNALED, i, 1);
        post_send(&a, i, VAPI_UNSIGNALED, i, 1);
        WAIT_WHILE(i % burst == burst - 1 && test_load_byte(b.bytes + i) == TEST_BLANK)
        continue;
    }
    test_verify(b.bytes, total, 1);
    deliver(&a, &b, total, VAPI_SIGNALED);
    await_receive(&b, total);
    pair_close(&a, &b);
}

static void single_requests_are_checked(struct test_side *side)
{
    struct end a;
    struct end b;

    (void)side;
    pair_open(&a, &b, (struct shape){.sge = 2});
    VAPI_sr_desc_t send = send_request(&a, VAPI_RECEIVE, 1, 0, 4);
    EXPECT(VAPI_post_sr(a.hca, a.qp, &send), VAPI_EINVAL_OP);
    send.opcode = VAPI_ATOMIC_FETCH_AND_ADD;
    EXPECT(VAPI_post_sr(a.hca, a.qp, &send), VAPI_EINVAL_SG_FMT);
    send.sg_lst_len = 3;
    EXPECT(VAPI_post_sr(a.hca, a.qp, &send), VAPI_EINVAL_SG_NUM);
    EXPECT(VAPI_post_sr(a.hca, a.qp, NULL), VAPI_EINVAL_PARAM);
    EXPECT(VAPI_post_rr(a.hca, a.qp, &(VAPI_rr_desc_t){.sg_lst_len = 3}), VAPI_EINVAL_SG_NUM);
    EXPECT(VAPI_post_rr(a.hca, a.qp, &(VAPI_rr_desc_t){.sg_lst_len = 1}), VAPI_EINVAL_SG_FMT);
    EXPECT(VAPI_post_rr(a.hca, a.qp, NULL), VAPI_EINVAL_PARAM);
    EXPECT(VAPI_poll_cq(a.hca, a.send_cq, NULL), VAPI_EINVAL_PARAM);
    pair_close(&a, &b);
}

static void lists_go_whole_or_not_at_all(struct test_side *side)
{
    enum {
        DEPTH = 40
    };
    VAPI_sr_desc_t sends[DEPTH + 1];
    VAPI_rr_desc_t receives[DEPTH + 1];
    VAPI_sg_lst_entry_t pieces[2][DEPTH + 1];
    struct end a;
    struct end b;

    (void)side;
    pair_open(&a, &b, (struct shape){.depth = DEPTH});
    for (unsigned i = 0; i <= DEPTH; i++) {
        sends[i] = send_request(&a, VAPI_SEND, i, 10 * i, 10);
        receives[i] = receive_request(&b, i, 10 * i, 10);
        pieces[0][i] = a.piece;
        pieces[1][i] = b.piece;
        sends[i].sg_lst_p = &pieces[0][i];
        receives[i].sg_lst_p = &pieces[1][i];
    }
    test_fill(a.bytes, 10 * DEPTH, 2);

    EXPECT(EVAPI_post_rr_list(b.hca, b.qp, 0, receives), VAPI_EINVAL_PARAM);
    EXPECT(EVAPI_post_sr_list(a.hca, a.qp, 0, sends), VAPI_EINVAL_PARAM);
    EXPECT(EVAPI_post_rr_list(b.hca, b.qp, DEPTH + 1, receives), VAPI_EAGAIN);
    EXPECT(EVAPI_post_sr_list(a.hca, a.qp, DEPTH + 1, sends), VAPI_EAGAIN);
    receives[DEPTH].sg_lst_len = 99;
    sends[DEPTH].opcode = VAPI_NUM_OPCODES;
    EXPECT(EVAPI_post_rr_list(b.hca, b.qp, DEPTH, receives + 1), VAPI_EINVAL_SG_NUM);
    EXPECT(EVAPI_post_sr_list(a.hca, a.qp, DEPTH, sends + 1), VAPI_EINVAL_OP);

    OK(EVAPI_post_rr_list(b.hca, b.qp, DEPTH, receives));
    OK(EVAPI_post_sr_list(a.hca, a.qp, DEPTH, sends));
    for (unsigned i = 0; i < DEPTH; i++) {
        await_send(&a, i);
        await_receive(&b, i);
    }
    test_consume(b.bytes, 10 * DEPTH, 2);
    test_verify_untouched(b.memory);
    pair_close(&a, &b);
}

static void peeking_and_resizing_take_nothing(struct test_side *side)
{
    struct end a;
    struct end b;
    VAPI_cqe_num_t size = 0;
    VAPI_cq_hndl_t cq;

    (void)side;
    pair_open(&a, &b, (struct shape){.cq_size = 4});
    EXPECT(VAPI_create_cq(b.hca, UINT32_MAX, &cq, &size), VAPI_E2BIG_CQ_NUM);
    EXPECT(EVAPI_peek_cq(b.hca, b.receive_cq, 0), VAPI_E2BIG_CQ_NUM);
    EXPECT(EVAPI_peek_cq(b.hca, b.receive_cq, 5), VAPI_E2BIG_CQ_NUM);
    EXPECT(EVAPI_peek_cq(b.hca, b.receive_cq, 1), VAPI_CQ_EMPTY);
    for (unsigned i = 0; i < 4; i++)
        deliver(&a, &b, i, VAPI_SIGNALED);
    await_entries(&b, b.receive_cq, 4);

    EXPECT(VAPI_resize_cq(b.hca, b.receive_cq, 3, &size), VAPI_E2BIG_CQ_NUM);
    EXPECT(VAPI_resize_cq(b.hca, b.receive_cq, UINT32_MAX, &size), VAPI_E2BIG_CQ_NUM);
    OK(VAPI_resize_cq(b.hca, b.receive_cq, 50, &size));
    CHECK_EQ(size, 50);
    size = 0;
    OK(VAPI_query_cq(b.hca, b.receive_cq, &size));
    CHECK_EQ(size, 50);
    for (unsigned i = 4; i < 50; i++)
        deliver(&a, &b, i, VAPI_SIGNALED);
    await_entries(&b, b.receive_cq, 50);
    for (unsigned i = 0; i < 50; i++)
        await_receive(&b, i);
    expect_empty(&b, b.receive_cq);
    pair_close(&a, &b);
}

static void order_holds_in_a_cq_that_never_empties(struct test_side *side)
{
    struct end a;
    struct end b;

    (void)side;
    pair_open(&a, &b, (struct shape){.depth = 4});
    deliver(&a, &b, 0, VAPI_SIGNALED);
    for (unsigned i = 0; i < 40; i++) {
        deliver(&a, &b, i + 1, VAPI_SIGNALED);
        await_entries(&b, b.receive_cq, 2);
        await_receive(&b, i);
    }
    pair_close(&a, &b);
}

/* The depths are such that the CQ must grow while it holds entries. */
static void a_destroyed_qp_takes_only_its_own_entries(struct test_side *side)
{
    static const uint32_t depths[] = {8, 5000, 60000, 60000};
    struct end senders[TEST_COUNT(depths)];
    struct end sharers[TEST_COUNT(depths)];
    VAPI_hca_hndl_t hca = attach();
    VAPI_cq_hndl_t cq;

    (void)side;
    OK(VAPI_create_cq(hca, 16, &cq, NULL));
    for (unsigned i = 0; i < TEST_COUNT(depths); i++) {
        end_open(&senders[i], (struct shape){0});
        end_open(&sharers[i], (struct shape){.depth = depths[i], .sge = 1, .shared_cq = cq});
        pair_connect(&senders[i], &sharers[i]);
        deliver(&senders[i], &sharers[i], i, VAPI_SIGNALED);
        await_entries(&sharers[i], cq, i + 1);
    }
    deliver(&senders[1], &sharers[1], 9, VAPI_SIGNALED); /* not yet looked at */
    pair_close(&senders[1], &sharers[1]);

    for (unsigned i = 0; i < TEST_COUNT(depths); i++) {
        if (i != 1) {
            await_receive(&sharers[i], i);
            pair_close(&senders[i], &sharers[i]);
        }
    }
    EXPECT(EVAPI_peek_cq(hca, cq, 1), VAPI_CQ_EMPTY);
    OK(VAPI_destroy_cq(hca, cq));
    OK(EVAPI_release_hca_hndl(hca));
}

static void objects_keep_a_pointer_for_the_program(struct test_side *side)
{
    struct end end;
    void *user = &end;

    end_open(&end, (struct shape){0});
    OK(EVAPI_get_priv_context4qp(end.hca, end.qp, &user));
    CHECK(user == NULL);
    OK(EVAPI_set_priv_context4qp(end.hca, end.qp, side));
    OK(EVAPI_set_priv_context4cq(end.hca, end.send_cq, &end));
    OK(EVAPI_get_priv_context4qp(end.hca, end.qp, &user));
    CHECK(user == side);
    OK(EVAPI_get_priv_context4cq(end.hca, end.send_cq, &user));
    CHECK(user == &end);
    end_close(&end);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(slots_return_when_a_later_completion_is_polled, TEST_ALONE),
    TEST_SCENARIO(a_qp_can_signal_everything, TEST_ALONE),
    TEST_SCENARIO(a_long_unsignalled_run_fills_nothing, TEST_ALONE),
    TEST_SCENARIO(single_requests_are_checked, TEST_ALONE),
    TEST_SCENARIO(lists_go_whole_or_not_at_all, TEST_ALONE),
    TEST_SCENARIO(peeking_and_resizing_take_nothing, TEST_ALONE),
    TEST_SCENARIO(order_holds_in_a_cq_that_never_empties, TEST_ALONE),
    TEST_SCENARIO(a_destroyed_qp_takes_only_its_own_entries, TEST_ALONE),
    TEST_SCENARIO(objects_keep_a_pointer_for_the_program, TEST_ALONE),
};

TEST_MAIN(scenarios)
