/* VAPI's refusals, in its own names. */
#include "explain/log.h"
#include "vapi/end.h"

static void refusals(struct test_side *side)
{
    (void)side;
    start_log("error");
    struct end end;
    end_open(&end, (struct shape){0});
    CHECK_EQ(count_lines(""), 0);
    EXPECT(VAPI_destroy_qp(end.hca, 0x4242), VAPI_EINVAL_QP_HNDL);
    EXPECT_LINE(
        "error: VAPI_destroy_qp refused with VAPI_EINVAL_QP_HNDL: *: 0x4242 was never given out*");
    EXPECT(EVAPI_alloc_pd(end.hca, 1, NULL), VAPI_EINVAL_PARAM);
    EXPECT_LINE("VAPI_alloc_pd refused with VAPI_EINVAL_PARAM: handle is NULL");
    EXPECT(VAPI_dealloc_pd(end.hca, end.pd), VAPI_EBUSY);
    EXPECT_LINE(
        "ibv_dealloc_pd refused with EBUSY: the domain is still used by 1 QP (%#x), 1 region*",
        end.self.qp_num);
    EXPECT_LINE("VAPI_dealloc_pd refused with VAPI_EBUSY: *");
    EXPECT(end_move(&end, connection_attr(&end), VAPI_INIT, MASK_TO_INIT & ~QP_ATTR_PORT),
           VAPI_EINVAL_ATTR);
    EXPECT_LINE("VAPI_modify_qp *: from VAPI_RESET to VAPI_INIT, the mask lacks PORT");
    VAPI_sr_desc_t request = send_request(&end, VAPI_SEND, 1, 0, 8);
    EXPECT(VAPI_post_sr(end.hca, end.qp, &request), VAPI_EINVAL_QP_STATE);
    EXPECT_LINE("VAPI_post_sr refused with VAPI_EINVAL_QP_STATE: QP %#x is in VAPI_RESET",
                end.self.qp_num);
    EXPECT(VAPI_modify_hca_attr(end.hca, 1, NULL, NULL), VAPI_ENOSYS);
    EXPECT_LINE("VAPI_modify_hca_attr refused with VAPI_ENOSYS: Not supported");
    expect_empty(&end, end.send_cq);
    end_close(&end);
    CHECK_EQ(count_lines(""), 7);
}

static void failed_request(struct test_side *side)
{
    (void)side;
    start_log("error");
    struct end a;
    struct end b;
    pair_open(&a, &b, (struct shape){0});
    VAPI_sr_desc_t request = send_request(&a, VAPI_RDMA_WRITE, 0x77, 0, 8);
    request.remote_addr += END_BYTES;
    OK(VAPI_post_sr(a.hca, a.qp, &request));
    await_status(&a, a.send_cq, 0x77, VAPI_REM_ACCESS_ERR);
    EXPECT_LINE("RC QP %#x failed: it refuses RDMA_WRITE * the range ends 8 bytes past *",
                b.self.qp_num);
    EXPECT_LINE("RC QP %#x failed: RDMA_WRITE wr_id * REM_ACCESS_ERR: *", a.self.qp_num);
    EXPECT_LINE("QP %#x: wr_id *, which failed, is the VAPI request with id 0x77", a.self.qp_num);
    pair_close(&a, &b);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(refusals, TEST_ONCE),
    TEST_SCENARIO(failed_request, TEST_ONCE),
};

TEST_MAIN(scenarios)
