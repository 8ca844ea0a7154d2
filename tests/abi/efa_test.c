/* libefa doesn't take our objects for its own. */
#include "fixture.h"

#include <infiniband/efadv.h>

static void every_call_refuses(void **state)
{
    struct fixture *f = *state;
    struct efadv_device_attr device;
    assert_unsupported(efadv_query_device(f->context, &device, sizeof device));
    struct efadv_qp_init_attr qp = {.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD};
    assert_makes_nothing(
        efadv_create_qp_ex(f->context, &(struct ibv_qp_init_attr_ex){0}, &qp, sizeof qp));
    assert_makes_nothing(
        efadv_create_driver_qp(f->pd, &(struct ibv_qp_init_attr){0}, EFADV_QP_DRIVER_TYPE_SRD));
    struct efadv_cq_init_attr cq = {0};
    assert_makes_nothing(
        efadv_create_cq(f->context, &(struct ibv_cq_init_attr_ex){0}, &cq, sizeof cq));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(every_call_refuses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
