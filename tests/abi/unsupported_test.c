/* Every verb that the device lacks fails as its manual page says. Objects that can't be made are
 * stood in for by their public part. */
#include "fixture.h"

static void shared_receive_queues(void **state)
{
    struct fixture *f = *state;
    assert_makes_nothing(ibv_create_srq(f->pd, &(struct ibv_srq_init_attr){0}));
    struct ibv_srq_init_attr_ex xrc = {.comp_mask = IBV_SRQ_INIT_ATTR_TYPE,
                                       .srq_type = IBV_SRQT_XRC};
    assert_makes_nothing(ibv_create_srq_ex(f->context, &xrc));

    struct ibv_srq srq = {.context = f->context};
    assert_unsupported(ibv_modify_srq(&srq, &(struct ibv_srq_attr){0}, IBV_SRQ_LIMIT));
    assert_unsupported(ibv_query_srq(&srq, &(struct ibv_srq_attr){0}));
    assert_unsupported(ibv_get_srq_num(&srq, &(uint32_t){0}));
    assert_unsupported(
        ibv_post_srq_ops(&srq, &(struct ibv_ops_wr){0}, &(struct ibv_ops_wr *){NULL}));
    struct ibv_recv_wr wr = {0};
    struct ibv_recv_wr *bad_wr = NULL;
    assert_unsupported(ibv_post_srq_recv(&srq, &wr, &bad_wr));
    assert_ptr_equal(bad_wr, &wr);
    assert_unsupported(ibv_destroy_srq(&srq));
}

static void datagrams(void **state)
{
    struct fixture *f = *state;
    struct ibv_ah_attr attr = {.dlid = 1, .port_num = 1};
    struct ibv_wc wc = {0};
    struct ibv_grh grh = {0};
    assert_makes_nothing(ibv_create_ah(f->pd, &attr));
    assert_makes_nothing(ibv_create_ah_from_wc(f->pd, &wc, &grh, 1));
    assert_fails(ibv_init_ah_from_wc(f->context, 1, &wc, &grh, &attr), -1, EOPNOTSUPP);
    assert_unsupported(ibv_destroy_ah(&(struct ibv_ah){.context = f->context}));
    uint8_t mac[ETHERNET_LL_SIZE];
    uint16_t vlan;
    assert_fails(ibv_resolve_eth_l2_from_gid(f->context, &attr, mac, &vlan), -EOPNOTSUPP,
                 EOPNOTSUPP);
    assert_unsupported(ibv_attach_mcast(f->qp, &grh.dgid, 0xc000));
    assert_unsupported(ibv_detach_mcast(f->qp, &grh.dgid, 0xc000));
}

static void memory_extensions(void **state)
{
    struct fixture *f = *state;
    const struct ibv_mr before = *f->mr;
    assert_fails(ibv_rereg_mr(f->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0),
                 IBV_REREG_MR_ERR_INPUT, EOPNOTSUPP);
    assert_memory_equal(f->mr, &before, sizeof before);
    assert_makes_nothing(ibv_reg_dmabuf_mr(f->pd, 0, 4096, 0, -1, 0));
    assert_makes_nothing(ibv_alloc_null_mr(f->pd));
    assert_unsupported(
        ibv_advise_mr(f->pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, &(struct ibv_sge){0}, 1));

    struct ibv_mw mw = {.context = f->context, .pd = f->pd, .type = IBV_MW_TYPE_1};
    assert_makes_nothing(ibv_alloc_mw(f->pd, IBV_MW_TYPE_1));
    assert_unsupported(ibv_bind_mw(f->qp, &mw, &(struct ibv_mw_bind){0}));
    assert_unsupported(ibv_dealloc_mw(&mw));

    struct ibv_dm dm = {.context = f->context};
    assert_makes_nothing(ibv_alloc_dm(f->context, &(struct ibv_alloc_dm_attr){0}));
    assert_makes_nothing(ibv_reg_dm_mr(f->pd, &dm, 0, 8, 0));
    assert_unsupported(ibv_free_dm(&dm));
}

static void cq_extensions(void **state)
{
    struct fixture *f = *state;
    const int entries = f->cq->cqe;
    assert_unsupported(ibv_resize_cq(f->cq, 2 * entries));
    assert_int_equal(f->cq->cqe, entries);
    assert_unsupported(ibv_modify_cq(f->cq, &(struct ibv_modify_cq_attr){0}));
    assert_makes_nothing(ibv_create_cq_ex(f->context, &(struct ibv_cq_init_attr_ex){.cqe = 1}));
    assert_unsupported(ibv_query_rt_values_ex(f->context, &(struct ibv_values_ex){0}));
}

static void qp_extensions(void **state)
{
    struct fixture *f = *state;
    struct ibv_qp_init_attr_ex attr = {.send_cq = f->cq,
                                       .recv_cq = f->cq,
                                       .qp_type = IBV_QPT_RC,
                                       .comp_mask =
                                           IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                       .pd = f->pd,
                                       .send_ops_flags = IBV_QP_EX_WITH_SEND};
    assert_makes_nothing(ibv_create_qp_ex(f->context, &attr));
    assert_makes_nothing(ibv_qp_to_qp_ex(f->qp));
    assert_unsupported(ibv_modify_qp_rate_limit(f->qp, &(struct ibv_qp_rate_limit_attr){0}));
    assert_unsupported(ibv_query_ece(f->qp, &(struct ibv_ece){0}));
    assert_unsupported(ibv_set_ece(f->qp, &(struct ibv_ece){0}));
}

static void domains(void **state)
{
    struct fixture *f = *state;
    assert_makes_nothing(ibv_open_xrcd(f->context, &(struct ibv_xrcd_init_attr){0}));
    assert_unsupported(ibv_close_xrcd(&(struct ibv_xrcd){.context = f->context}));
    assert_makes_nothing(ibv_open_qp(f->context, &(struct ibv_qp_open_attr){0}));
    assert_makes_nothing(ibv_alloc_td(f->context, &(struct ibv_td_init_attr){0}));
    assert_unsupported(ibv_dealloc_td(&(struct ibv_td){.context = f->context}));
    assert_makes_nothing(
        ibv_alloc_parent_domain(f->context, &(struct ibv_parent_domain_init_attr){.pd = f->pd}));
}

static void imports(void **state)
{
    struct fixture *f = *state;
    assert_makes_nothing(ibv_import_device(f->context->cmd_fd));
    assert_makes_nothing(ibv_import_pd(f->context, f->pd->handle));
    assert_makes_nothing(ibv_import_mr(f->pd, f->mr->handle));
    assert_makes_nothing(ibv_import_dm(f->context, 0));
    ibv_unimport_mr(f->mr);
    ibv_unimport_pd(f->pd);
    ibv_unimport_dm(&(struct ibv_dm){.context = f->context});
}

static void work_queues(void **state)
{
    struct fixture *f = *state;
    struct ibv_wq wq = {.context = f->context};
    assert_makes_nothing(ibv_create_wq(f->context, &(struct ibv_wq_init_attr){0}));
    assert_unsupported(ibv_modify_wq(&wq, &(struct ibv_wq_attr){0}));
    assert_unsupported(ibv_destroy_wq(&wq));
    assert_makes_nothing(
        ibv_create_rwq_ind_table(f->context, &(struct ibv_rwq_ind_table_init_attr){0}));
    assert_unsupported(
        ibv_destroy_rwq_ind_table(&(struct ibv_rwq_ind_table){.context = f->context}));
}

static void flows_and_counters(void **state)
{
    struct fixture *f = *state;
    struct ibv_flow flow = {.context = f->context};
    assert_makes_nothing(ibv_create_flow(f->qp, &(struct ibv_flow_attr){0}));
    assert_unsupported(ibv_destroy_flow(&flow));

    struct ibv_flow_action action = {.context = f->context};
    assert_makes_nothing(
        ibv_create_flow_action_esp(f->context, &(struct ibv_flow_action_esp_attr){0}));
    assert_unsupported(ibv_modify_flow_action_esp(&action, &(struct ibv_flow_action_esp_attr){0}));
    assert_unsupported(ibv_destroy_flow_action(&action));

    struct ibv_counters counters = {.context = f->context};
    assert_makes_nothing(ibv_create_counters(f->context, &(struct ibv_counters_init_attr){0}));
    assert_unsupported(
        ibv_attach_counters_point_flow(&counters, &(struct ibv_counter_attach_attr){0}, &flow));
    assert_unsupported(ibv_read_counters(&counters, &(uint64_t){0}, 1, 0));
    assert_unsupported(ibv_destroy_counters(&counters));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(shared_receive_queues),
        fixture_test(datagrams),
        fixture_test(memory_extensions),
        fixture_test(cq_extensions),
        fixture_test(qp_extensions),
        fixture_test(domains),
        fixture_test(imports),
        fixture_test(work_queues),
        fixture_test(flows_and_counters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
