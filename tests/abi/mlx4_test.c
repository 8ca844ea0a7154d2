/* libmlx4 doesn't take our objects for its own. */
#include "fixture.h"

#include <infiniband/mlx4dv.h>

static void every_call_refuses(void **state)
{
    struct fixture *f = *state;
    assert_unsupported(mlx4dv_query_device(f->context, &(struct mlx4dv_context){0}));
    assert_unsupported(
        mlx4dv_set_context_attr(f->context, MLX4DV_SET_CTX_ATTR_LOG_WQS_RANGE_SZ, &(uint8_t){1}));
    assert_makes_nothing(mlx4dv_create_qp(f->context, &(struct ibv_qp_init_attr_ex){0},
                                          &(struct mlx4dv_qp_init_attr){0}));
    struct mlx4dv_obj object = {.qp = {f->qp, &(struct mlx4dv_qp){.comp_mask = 0}},
                                .cq = {f->cq, &(struct mlx4dv_cq){.comp_mask = 0}}};
    assert_unsupported(mlx4dv_init_obj(&object, MLX4DV_OBJ_QP | MLX4DV_OBJ_CQ));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(every_call_refuses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
