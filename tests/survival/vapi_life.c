/* The objects that VAPI adds memory, descriptors or threads to. */
#include "life.h"

#include <vapi.h>
#include <vapi_common.h>

enum {
    DEPTH = 4
};

struct belongings {
    VAPI_hca_hndl_t hca;
    VAPI_pd_hndl_t pd;
    VAPI_mr_hndl_t mr;
    VAPI_cq_hndl_t cq;
    VAPI_qp_hndl_t qp;
    EVAPI_compl_handler_hndl_t completion_handler;
    EVAPI_async_handler_hndl_t event_handler;
    unsigned steps;
};

/* VAPI has one result for every shortage. */
static bool is_done(struct belongings *own, const char *call, VAPI_ret_t result)
{
    if (result != VAPI_OK && result != VAPI_EAGAIN)
        FAIL("%s gave %s", call, VAPI_strerror_sym(result));
    own->steps += result == VAPI_OK;
    return result == VAPI_OK;
}

#define STEP(call) ATTEMPT(is_done(own, #call, call), #call, ENOMEM)

static void ignore_completion(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq, void *unused)
{
    (void)hca;
    (void)cq;
    (void)unused;
}

static void ignore_event(VAPI_hca_hndl_t hca, VAPI_event_record_t *event, void *unused)
{
    (void)hca;
    (void)event;
    (void)unused;
}

static bool live(struct belongings *own)
{
    static char bytes[64];
    STEP(EVAPI_get_hca_hndl("InfiniHost0", &own->hca));
    STEP(VAPI_alloc_pd(own->hca, &own->pd));
    VAPI_mr_t region = {.type = VAPI_MR,
                        .start = (uintptr_t)bytes,
                        .size = sizeof bytes,
                        .pd_hndl = own->pd,
                        .acl = VAPI_EN_LOCAL_WRITE};
    STEP(VAPI_register_mr(own->hca, &region, &own->mr, &(VAPI_mr_t){0}));
    STEP(VAPI_create_cq(own->hca, DEPTH, &own->cq, &(VAPI_cqe_num_t){0}));
    VAPI_qp_init_attr_t wishes = {.sq_cq_hndl = own->cq,
                                  .rq_cq_hndl = own->cq,
                                  .cap = {.max_oust_wr_sq = DEPTH,
                                          .max_oust_wr_rq = DEPTH,
                                          .max_sg_size_sq = 1,
                                          .max_sg_size_rq = 1},
                                  .pd_hndl = own->pd,
                                  .ts_type = VAPI_TS_RC};
    STEP(VAPI_create_qp(own->hca, &wishes, &own->qp, &(VAPI_qp_prop_t){0}));
    STEP(EVAPI_set_comp_eventh(own->hca, own->cq, ignore_completion, NULL,
                               &own->completion_handler));
    STEP(EVAPI_set_async_event_handler(own->hca, ignore_event, NULL, &own->event_handler));
    return true;
}

bool live_with_vapi(const struct test_side *side)
{
    (void)side;
    struct belongings own = {0};
    const bool is_whole = live(&own);
    if (own.steps > 6)
        CHECK_EQ(EVAPI_clear_async_event_handler(own.hca, own.event_handler), VAPI_OK);
    if (own.steps > 5)
        CHECK_EQ(EVAPI_clear_comp_eventh(own.hca, own.completion_handler), VAPI_OK);
    if (own.steps > 4)
        CHECK_EQ(VAPI_destroy_qp(own.hca, own.qp), VAPI_OK);
    if (own.steps > 3)
        CHECK_EQ(VAPI_destroy_cq(own.hca, own.cq), VAPI_OK);
    if (own.steps > 2)
        CHECK_EQ(VAPI_deregister_mr(own.hca, own.mr), VAPI_OK);
    if (own.steps > 1)
        CHECK_EQ(VAPI_dealloc_pd(own.hca, own.pd), VAPI_OK);
    if (own.steps > 0)
        CHECK_EQ(EVAPI_release_hca_hndl(own.hca), VAPI_OK);
    return is_whole;
}
