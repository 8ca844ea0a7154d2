/* Queue pairs. */
#ifndef AV_VAPI_QP_H
#define AV_VAPI_QP_H

#include "cq.h"

/* Under the object's lock. */
struct vapi_qp {
    struct vapi_object object;
    struct ibv_qp *verbs;
    struct vapi_queue send, receive;
    /* As last set or seen: the device may since have moved to the error state. */
    VAPI_qp_state_t state;
    VAPI_qp_init_attr_t init;
    VAPI_qp_attr_t attr; /* the values in force */
    VAPI_qp_attr_mask_t attr_set;
    void *user;
};

/* Brings `state` and `attr.sq_draining` up to date. */
VAPI_ret_t av_vapi_qp_refresh(struct vapi_qp *qp);
/* Empties both queues, once the device has let go of their requests. Takes the CQs' locks. */
void av_vapi_qp_purge(struct vapi_qp *qp);

#endif
