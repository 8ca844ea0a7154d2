/* Faults of single calls, requests and messages. */
#include "inject/inject.h"

#include "core/names.h"
#include "core/qp.h"
#include "core/system.h"
#include "inject/device.h"
#include "inject/plan.h"

static _Thread_local unsigned own_calls;

void av_inject_begin_own_calls(void)
{
    own_calls++;
}

void av_inject_end_own_calls(void)
{
    own_calls--;
}

bool av_inject_call_is_own(void)
{
    return own_calls > 0;
}

/* A program must still be able to drain its queues and take everything down. */
static bool works_on_dead_device(enum av_call call)
{
    switch (call) {
    case AV_CALL_DEALLOC_PD:
    case AV_CALL_DEREG_MR:
    case AV_CALL_DESTROY_CQ:
    case AV_CALL_DESTROY_QP:
    case AV_CALL_DESTROY_SRQ:
    case AV_CALL_DESTROY_AH:
    case AV_CALL_MODIFY_QP:
    case AV_CALL_QUERY_QP:
    case AV_CALL_REQ_NOTIFY_CQ:
    case AV_CALL_POLL_CQ:
    case AV_CALL_POST_SEND:
    case AV_CALL_POST_RECV:
    case AV_CALL_POST_SRQ_RECV:
        return true;
    default:
        return false;
    }
}

bool av_inject_judge_call(enum av_call call)
{
    if (av_inject_call_is_own())
        return false;
    av_inject_keep_watch();
    const enum av_fault fault = AV_FAULT_OF_CALL + call;
    const bool is_dead = av_inject_device_is_dead() && !works_on_dead_device(call);
    int error = EIO;
    if (!is_dead && !av_plan_strikes(fault, &error))
        return false;
    av_log_limited(AV_LOG_CAUSE, (uintptr_t)av_fault_name(fault), "injected: %s fails with %s%s",
                   av_fault_name(fault), av_errno_name(error).text,
                   is_dead ? ", after a fatal error of the device" : "");
    errno = error;
    return true;
}

static bool is_own(const struct av_qp *qp)
{
    return av_context_of(qp->verbs.context)->is_own;
}

/* Each then completes in its turn, with nothing sent. */
static void lose(const struct av_qp *qp, struct av_send_request *request)
{
    if (request->status != IBV_WC_SUCCESS)
        return;
    request->is_injected = true;
    if (qp->service == AV_SERVICE_UD)
        request->route.leads_nowhere = true;
    else
        request->kind = AV_PIECE_NONE;
}

static enum ibv_wc_status judge_programs_request(const struct av_qp *qp,
                                                 struct av_send_request *request)
{
    const unsigned moments = av_plan_count_request(av_clock());
    if (moments)
        av_inject_note_moments(moments);
    if (av_plan_strikes(AV_FAULT_BREAK, NULL))
        av_endpoint_break_soon(qp->endpoint);
    int status = IBV_WC_SUCCESS;
    const bool fails = av_plan_strikes(AV_FAULT_REQUEST, &status);
    if (av_inject_device_is_dead())
        return IBV_WC_WR_FLUSH_ERR;
    if (!fails && !av_qp_is_reliable(qp) && request->kind != AV_PIECE_NONE &&
        av_plan_strikes(AV_FAULT_LOSE, NULL))
        lose(qp, request);
    return (enum ibv_wc_status)status;
}

void av_inject_into_request(const struct av_qp *qp, struct av_send_request *request)
{
    const enum ibv_wc_status status =
        is_own(qp) ? IBV_WC_SUCCESS : judge_programs_request(qp, request);
    if (status != IBV_WC_SUCCESS && request->status == IBV_WC_SUCCESS) {
        request->status = (uint8_t)status;
        request->is_injected = true;
    }
    if (av_inject_port_is_down() && !av_qp_is_reliable(qp))
        lose(qp, request);
}

bool av_inject_has_killed_device(void)
{
    return av_inject_device_is_dead() && !av_inject_call_is_own();
}

bool av_inject_judge_readiness(const struct av_qp *qp)
{
    return av_qp_is_reliable(qp) && av_plan_strikes(AV_FAULT_RNR, NULL);
}
