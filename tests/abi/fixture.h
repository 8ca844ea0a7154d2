/* cmocka, and an open device with one object of each kind. */
#ifndef TEST_ABI_FIXTURE_H
#define TEST_ABI_FIXTURE_H

#include <errno.h>
#include <infiniband/verbs.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

/* The call returns `failure` and sets errno. */
#define assert_fails(call, failure, error)              \
    do {                                                \
        errno = 0;                                      \
        const intptr_t result_ = (intptr_t)(call);      \
        const int error_ = errno;                       \
        assert_int_equal(result_, (intptr_t)(failure)); \
        assert_int_equal(error_, error);                \
    } while (0)

#define assert_makes_nothing(call) assert_fails(call, NULL, EOPNOTSUPP)
#define assert_unsupported(call) assert_int_equal(call, EOPNOTSUPP)

struct fixture {
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_mr *mr;
    struct ibv_cq *cq;
    struct ibv_qp *qp;
    char buffer[64];
};

static inline struct ibv_context *open_only_device(void)
{
    struct ibv_device **list = ibv_get_device_list(NULL);
    assert_non_null(list);
    struct ibv_context *context = ibv_open_device(list[0]);
    assert_non_null(context);
    ibv_free_device_list(list);
    return context;
}

static inline int open_fixture(void **state)
{
    static struct fixture f;
    setenv("ANYVERBS_INTERFACE", "lo", 1);
    f.context = open_only_device();
    f.pd = ibv_alloc_pd(f.context);
    assert_non_null(f.pd);
    f.mr = ibv_reg_mr(f.pd, f.buffer, sizeof f.buffer, IBV_ACCESS_LOCAL_WRITE);
    assert_non_null(f.mr);
    f.cq = ibv_create_cq(f.context, 2, NULL, NULL, 0);
    assert_non_null(f.cq);
    struct ibv_qp_init_attr attr = {.send_cq = f.cq,
                                    .recv_cq = f.cq,
                                    .cap = {.max_send_wr = 1, .max_recv_wr = 1},
                                    .qp_type = IBV_QPT_RC};
    f.qp = ibv_create_qp(f.pd, &attr);
    assert_non_null(f.qp);
    *state = &f;
    return 0;
}

/* Also shows that no refusal has harmed an object, or kept a hold on one. */
static inline int close_fixture(void **state)
{
    struct fixture *f = *state;
    return ibv_destroy_qp(f->qp) || ibv_destroy_cq(f->cq) || ibv_dereg_mr(f->mr) ||
           ibv_dealloc_pd(f->pd) || ibv_close_device(f->context);
}

/* Each test has its own fixture, since cmocka ignores a failed teardown of a group. */
#define fixture_test(test) cmocka_unit_test_setup_teardown(test, open_fixture, close_fixture)

#endif
