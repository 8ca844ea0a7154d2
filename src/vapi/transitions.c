#include "transitions.h"

#include "explain.h"

#include <string.h>
#include <vapi/vapi_common.h>

enum {
    ADMISSION = QP_ATTR_REMOTE_ATOMIC_FLAGS | QP_ATTR_QKEY,
    TO_INIT = QP_ATTR_PKEY_IX | QP_ATTR_PORT | ADMISSION,
    TO_RTR = QP_ATTR_AV | QP_ATTR_PATH_MTU | QP_ATTR_DEST_QP_NUM | QP_ATTR_RQ_PSN |
             QP_ATTR_QP_OUS_RD_ATOM | QP_ATTR_MIN_RNR_TIMER,
    RETRIES = QP_ATTR_TIMEOUT | QP_ATTR_RETRY_COUNT | QP_ATTR_RNR_RETRY,
    TO_RTS = RETRIES | QP_ATTR_SQ_PSN | QP_ATTR_OUS_DST_RD_ATOM,
    WHILE_SENDING = ADMISSION | QP_ATTR_MIN_RNR_TIMER,
    WHILE_DRAINED = WHILE_SENDING | RETRIES | TO_INIT | QP_ATTR_AV | QP_ATTR_QP_OUS_RD_ATOM |
                    QP_ATTR_OUS_DST_RD_ATOM,
    /* Allowed in every change, and never given to the device. */
    HARMLESS = QP_ATTR_QP_STATE | QP_ATTR_SCHED_QUEUE,

    RELIABLE_ONLY =
        RETRIES | QP_ATTR_MIN_RNR_TIMER | QP_ATTR_QP_OUS_RD_ATOM | QP_ATTR_OUS_DST_RD_ATOM,
    CONNECTED_ONLY = TO_RTR | QP_ATTR_REMOTE_ATOMIC_FLAGS,
};

static const struct transition {
    VAPI_qp_state_t from, to;
    VAPI_qp_attr_mask_t required, optional;
} transitions[] = {
    {VAPI_RESET, VAPI_INIT, TO_INIT, 0},
    {VAPI_INIT, VAPI_INIT, 0, TO_INIT},
    {VAPI_INIT, VAPI_RTR, TO_RTR, QP_ATTR_PKEY_IX | ADMISSION},
    {VAPI_RTR, VAPI_RTS, TO_RTS, WHILE_SENDING},
    {VAPI_RTS, VAPI_RTS, 0, WHILE_SENDING},
    {VAPI_RTS, VAPI_SQD, 0, QP_ATTR_EN_SQD_ASYN_NOTIF},
    {VAPI_SQD, VAPI_SQD, 0, WHILE_DRAINED},
    {VAPI_SQD, VAPI_RTS, 0, WHILE_SENDING},
    {VAPI_SQE, VAPI_RTS, 0, ADMISSION},
};

VAPI_qp_attr_mask_t av_vapi_attributes_of(VAPI_ts_type_t service)
{
    VAPI_qp_attr_mask_t lacking = service == VAPI_TS_UD ? CONNECTED_ONLY : QP_ATTR_QKEY;

    if (service != VAPI_TS_RC)
        lacking |= RELIABLE_ONLY;
    return ~lacking;
}

static VAPI_ret_t check_mask(VAPI_ts_type_t service, const struct transition *transition,
                             VAPI_qp_attr_mask_t mask)
{
    VAPI_qp_attr_mask_t lacking = transition->required & av_vapi_attributes_of(service) & ~mask;
    VAPI_qp_attr_mask_t surplus = mask & ~(transition->required | transition->optional | HARMLESS);
    char names[400];

    if (!lacking && !surplus)
        return VAPI_OK;
    VAPI_qp_attr_mask_sym(names, sizeof names, lacking ? lacking : surplus);
    char *last_plus = strrchr(names, '+');
    if (last_plus && last_plus[1] == '\0')
        *last_plus = '\0';
    return AV_VAPI_BECAUSE(lacking ? VAPI_EINVAL_ATTR : VAPI_ENOSYS_ATTR,
                           "from %s to %s, the mask %s %s", VAPI_qp_state_sym(transition->from),
                           VAPI_qp_state_sym(transition->to), lacking ? "lacks" : "may not have",
                           names);
}

VAPI_ret_t av_vapi_check_transition(VAPI_ts_type_t service, VAPI_qp_state_t from,
                                    VAPI_qp_state_t to, VAPI_qp_attr_mask_t mask)
{
    if (to == VAPI_RESET || (to == VAPI_ERR && from != VAPI_RESET))
        return check_mask(service, &(struct transition){from, to, 0, 0}, mask);
    for (size_t i = 0; i < sizeof transitions / sizeof transitions[0]; i++)
        if (transitions[i].from == from && transitions[i].to == to)
            return check_mask(service, &transitions[i], mask);
    return AV_VAPI_BECAUSE(VAPI_EINVAL_QP_STATE, "a QP can't go from %s to %s",
                           VAPI_qp_state_sym(from), VAPI_qp_state_sym(to));
}
