/* libmana doesn't take our objects for its own. */
#include "fixture.h"

#include <infiniband/manadv.h>

static void every_call_refuses(void **state)
{
    struct fixture *f = *state;
    assert_unsupported(manadv_set_context_attr(f->context, MANADV_CTX_ATTR_BUF_ALLOCATORS,
                                               &(struct manadv_ctx_allocators){0}));
    struct manadv_obj object = {.qp = {f->qp, &(struct manadv_qp){0}},
                                .cq = {f->cq, &(struct manadv_cq){0}}};
    assert_unsupported(manadv_init_obj(&object, MANADV_OBJ_QP | MANADV_OBJ_CQ));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(every_call_refuses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
