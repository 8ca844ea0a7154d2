/* The values, layouts and macros of the headers, and the text functions. Needs no device. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <vapi.h>
#include <vapi_common.h>

/* The last member of each list, which any gap or slip before it would move. */
static void enumerations_count_as_they_did(void **state)
{
    (void)state;
    assert_true(VAPI_OK == 0 && VAPI_SUCCESS == 0 && VAPI_SIGNALED == 0 && VAPI_SIGNAL_ALL_WR == 0);
    assert_int_equal(VAPI_ESYSCALL, -246);
    assert_int_equal(VAPI_ENOSYS_ATOMIC, -231);
    assert_int_equal(VAPI_EINVAL_PORT, -221);
    assert_int_equal(VAPI_CQ_EMPTY, -213);
    assert_int_equal(VAPI_E2BIG_MCG_SIZE, -201);
    assert_int_equal(VAPI_ERROR_DUMMY_CODE, -197);
    assert_int_equal(VAPI_COMP_GENERAL_ERR, 20);
    assert_int_equal(IB_COMP_GENERAL_ERR, 20);
    assert_int_equal(VAPI_CQE_RQ_RDMA_WITH_IMM, 7);
    assert_int_equal(VAPI_TS_UD, 3);
    assert_int_equal(VAPI_ERR, 6);
    assert_int_equal(VAPI_PORT_ERROR, 15);
    assert_int_equal(IB_RNR_NAK_TIMER_327_68, 30);
    assert_int_equal(MTU4096, 5);
}

static void layouts_are_the_original_ones(void **state)
{
    (void)state;
    assert_int_equal(sizeof(VAPI_hca_hndl_t), 4);
    assert_int_equal(sizeof(VAPI_mr_hndl_t), 4);
    assert_int_equal(sizeof(VAPI_qp_hndl_t), sizeof(void *));
    assert_int_equal(sizeof(VAPI_hca_id_t), 32);
    assert_int_equal(sizeof(VAPI_cqe_opcode_t), 4);
    assert_int_equal(sizeof(VAPI_sg_lst_entry_t), 16);
    assert_int_equal(sizeof(VAPI_ud_av_t), 36);
    if (sizeof(void *) != 8)
        return;
    assert_int_equal(sizeof(VAPI_sr_desc_t), 104);
    assert_int_equal(sizeof(VAPI_wc_desc_t), 72);
    assert_int_equal(sizeof(VAPI_mrw_t), 72);
}

static void masks_change_in_place(void **state)
{
    VAPI_qp_attr_mask_t qp;
    VAPI_hca_attr_mask_t hca;

    (void)state;
    QP_ATTR_MASK_SET_ALL(qp);
    QP_ATTR_MASK_CLR(qp, QP_ATTR_AV | QP_ATTR_PORT);
    assert_int_equal(qp, 0x07FFFF5F);
    QP_ATTR_MASK_CLR_ALL(qp);
    QP_ATTR_MASK_SET(qp, QP_ATTR_AV | QP_ATTR_CAP);
    assert_true(QP_ATTR_IS_SET(qp, QP_ATTR_CAP | QP_ATTR_PORT));
    assert_false(QP_ATTR_IS_SET(qp, QP_ATTR_PORT));

    HCA_ATTR_MASK_SET_ALL(hca);
    HCA_ATTR_MASK_CLR(hca, HCA_ATTR_IS_SM);
    assert_int_equal(hca, 14);
    assert_true(HCA_ATTR_IS_FLAGS_SET(hca));
    HCA_ATTR_MASK_CLR_ALL(hca);
    HCA_ATTR_MASK_SET(hca, HCA_ATTR_MAX);
    assert_false(HCA_ATTR_IS_FLAGS_SET(hca));
}

static void helpers_compute(void **state)
{
    VAPI_srq_attr_t *srq = TNMALLOC(VAPI_srq_attr_t, 2);
    uint32_t big_endian = MOSAL_cpu_to_be32(0x01020304);
    uint16_t little_endian = MOSAL_cpu_to_le16(0x0102);
    IB_gid_t group = {0xff};

    (void)state;
    memset(srq, 1, 2 * sizeof *srq);
    VAPI_SRQ_ATTR_T_INIT(srq + 1);
    assert_int_equal(srq[1].pd_hndl, 0xFFFFFFFF);
    assert_int_equal(srq[1].max_outs_wr | srq[1].max_sentries | srq[1].srq_limit, 0);
    FREE(srq);

    assert_memory_equal(&big_endian, "\1\2\3\4", 4);
    assert_memory_equal(&little_endian, "\2\1", 2);
    assert_int_equal(MOSAL_be32_to_cpu(big_endian), 0x01020304);
    assert_int_equal(MT_UP_ALIGNX(4096, 12), 4096);
    assert_int_equal(MT_UP_ALIGNX(4097, 12), 8192);
    assert_int_equal(MT_UP_ALIGNX_U64(1, 40), UINT64_C(1) << 40);
    assert_int_equal(MT_DOWN_ALIGNX_U64(0x123456789, 12), 0x123456000);
    assert_int_equal(POWER2(1 + 2), 8);
    assert_true(IB_VALID_MULTICAST_GID(group));
}

static VAPI_ret_t pass_on(VAPI_ret_t ret)
{
    VAPI_CHECK_RET;
    return VAPI_EOL;
}

static void results_have_words(void **state)
{
    (void)state;
    for (VAPI_ret_t result = VAPI_EGEN; result <= VAPI_ERROR_DUMMY_CODE; result++)
        assert_string_not_equal(VAPI_strerror(result), "VAPI_UNKNOWN_ERROR");
    assert_string_equal(VAPI_strerror_sym(VAPI_OK), "VAPI_OK");
    assert_string_equal(VAPI_strerror_sym(VAPI_CQ_EMPTY), "VAPI_CQ_EMPTY");
    assert_string_equal(VAPI_strerror(VAPI_EINVAL_MTU), "Invalid MTU");
    assert_string_equal(VAPI_strerror(1), "VAPI_UNKNOWN_ERROR");
    assert_string_equal(VAPI_strerror_sym(-1), "VAPI_UNKNOWN_ERROR");
    assert_string_equal(mtl_strerror_sym(MT_EINTR), "MT_EINTR");
    assert_string_equal(mtl_strerror(MT_OK), "Success");
    assert_string_equal(mtl_basename("/a/b.c"), "b.c");
    assert_string_equal(mtl_basename("b.c"), "b.c");
    assert_int_equal(pass_on(VAPI_OK), VAPI_EOL);
    assert_int_equal(pass_on(VAPI_EBUSY), VAPI_EBUSY);
}

#define NAMES(function, constant)                           \
    do {                                                    \
        assert_string_equal(function(constant), #constant); \
        assert_string_equal(function(99), "UnKnown");       \
    } while (0)

static void values_have_names(void **state)
{
    (void)state;
    NAMES(VAPI_wc_status_sym, VAPI_RNR_RETRY_EXC_ERR);
    NAMES(VAPI_event_record_sym, VAPI_PORT_ACTIVE);
    NAMES(VAPI_event_syndrome_sym, VAPI_CQ_ERR_OVERRUN);
    NAMES(VAPI_cqe_opcode_sym, VAPI_CQE_INVAL_OPCODE);
    NAMES(VAPI_wr_opcode_sym, VAPI_RECEIVE);
    NAMES(VAPI_qp_state_sym, VAPI_SQD);
    NAMES(VAPI_atomic_cap_sym, VAPI_ATOMIC_CAP_GLOB);
    NAMES(VAPI_sig_type_sym, VAPI_SIGNAL_REQ_WR);
    NAMES(VAPI_ts_type_sym, VAPI_TS_UD);
    NAMES(VAPI_mig_state_sym, VAPI_ARMED);
    NAMES(VAPI_special_qp_sym, VAPI_GSI_QP);
    NAMES(VAPI_mrw_type_sym, VAPI_MSHAR);
    NAMES(VAPI_remote_node_addr_sym, VAPI_RNA_UD);
    NAMES(VAPI_comp_type_sym, VAPI_UNSIGNALED);
    NAMES(VAPI_cq_notif_sym, VAPI_NEXT_COMP);
}

static void masks_have_names(void **state)
{
    char text[64];

    (void)state;
    assert_string_equal(VAPI_qp_attr_mask_sym(text, 64, 0x81), "QP_STATE+AV+");
    assert_string_equal(VAPI_qp_attr_mask_sym(text, 13, 0x81), "QP_STATE+AV+");
    assert_string_equal(VAPI_qp_attr_mask_sym(text, 12, 0x81), "QP_STATE+");
    assert_string_equal(VAPI_qp_attr_mask_sym(text, 64, 0), "");
    assert_string_equal(VAPI_qp_attr_mask_sym(NULL, 0, 1), "");
    assert_string_equal(VAPI_hca_cap_sym(text, 64, 8), "RAW_MULTI_CAP+");
    assert_string_equal(VAPI_hca_attr_mask_sym(text, 64, 1), "IS_SM+");
    assert_string_equal(VAPI_mrw_acl_mask_sym(text, 64, 5), "LOCAL_WRITE+REMOTE_READ+");
    assert_string_equal(VAPI_mr_change_mask_sym(text, 64, 6), "PD+ACL+");
    assert_ptr_equal(VAPI_rdma_atom_acl_mask_sym(text, 64, 4), text);
    assert_string_equal(text, "ATOMIC_OP+");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(enumerations_count_as_they_did),
        cmocka_unit_test(layouts_are_the_original_ones),
        cmocka_unit_test(masks_change_in_place),
        cmocka_unit_test(helpers_compute),
        cmocka_unit_test(results_have_words),
        cmocka_unit_test(values_have_names),
        cmocka_unit_test(masks_have_names),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
