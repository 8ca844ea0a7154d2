/* libmlx5 doesn't take our objects for its own. */
#include "fixture.h"

#include <infiniband/mlx5dv.h>

static void device_is_refused(void **state)
{
    struct fixture *f = *state;
    assert_false(mlx5dv_is_supported(f->context->device));
    assert_makes_nothing(mlx5dv_open_device(f->context->device, &(struct mlx5dv_context_attr){0}));
}

static void context_is_refused(void **state)
{
    struct fixture *f = *state;
    char command[64] = "";
    assert_unsupported(mlx5dv_query_device(f->context, &(struct mlx5dv_context){0}));
    assert_unsupported(mlx5dv_query_port(f->context, 1, &(struct mlx5dv_port){0}));
    assert_unsupported(mlx5dv_get_clock_info(f->context, &(struct mlx5dv_clock_info){0}));
    assert_unsupported(mlx5dv_set_context_attr(f->context, MLX5DV_CTX_ATTR_BUF_ALLOCATORS,
                                               &(struct mlx5dv_ctx_allocators){0}));
    assert_unsupported(
        mlx5dv_devx_general_cmd(f->context, command, sizeof command, command, sizeof command));
    assert_makes_nothing(mlx5dv_devx_alloc_uar(f->context, 0));
    assert_makes_nothing(mlx5dv_devx_umem_reg(f->context, f->buffer, sizeof f->buffer, 0));
    assert_makes_nothing(mlx5dv_dr_domain_create(f->context, MLX5DV_DR_DOMAIN_TYPE_NIC_RX));
    assert_makes_nothing(mlx5dv_create_cq(f->context, &(struct ibv_cq_init_attr_ex){0}, NULL));
    assert_makes_nothing(mlx5dv_create_qp(f->context, &(struct ibv_qp_init_attr_ex){0},
                                          &(struct mlx5dv_qp_init_attr){0}));
    assert_fails(mlx5dv_vfio_get_events_fd(f->context), -1, EOPNOTSUPP);
    assert_unsupported(mlx5dv_vfio_process_events(f->context));
}

static void objects_are_refused(void **state)
{
    struct fixture *f = *state;
    struct mlx5dv_obj object = {.qp = {f->qp, &(struct mlx5dv_qp){0}},
                                .cq = {f->cq, &(struct mlx5dv_cq){0}},
                                .pd = {f->pd, &(struct mlx5dv_pd){0}}};
    assert_unsupported(mlx5dv_init_obj(&object, MLX5DV_OBJ_QP));
    assert_unsupported(mlx5dv_init_obj(&object, MLX5DV_OBJ_CQ));
    assert_unsupported(mlx5dv_init_obj(&object, MLX5DV_OBJ_PD));
    assert_unsupported(mlx5dv_modify_qp_udp_sport(f->qp, 1));
    assert_makes_nothing(mlx5dv_create_mkey(&(struct mlx5dv_mkey_init_attr){.pd = f->pd}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(device_is_refused),
        fixture_test(context_is_refused),
        fixture_test(objects_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
