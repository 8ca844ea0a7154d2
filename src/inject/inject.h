/* Faults on demand: where the rest of the library asks whether one is due. */
#ifndef AV_INJECT_INJECT_H
#define AV_INJECT_INJECT_H

#include "core/log.h"

#include <stdatomic.h>
#include <stdbool.h>

struct av_qp;
struct av_send_request;

/* The calls that can be made to fail. A variant, such as ibv_create_qp_ex, counts as its base. */
enum av_call {
    AV_CALL_OPEN_DEVICE,
    AV_CALL_QUERY_DEVICE,
    AV_CALL_QUERY_PORT,
    AV_CALL_QUERY_GID,
    AV_CALL_QUERY_PKEY,
    AV_CALL_ALLOC_PD,
    AV_CALL_DEALLOC_PD,
    AV_CALL_ALLOC_TD,
    AV_CALL_OPEN_XRCD,
    AV_CALL_REG_MR,
    AV_CALL_DEREG_MR,
    AV_CALL_REREG_MR,
    AV_CALL_ALLOC_MW,
    AV_CALL_ALLOC_DM,
    AV_CALL_CREATE_COMP_CHANNEL,
    AV_CALL_CREATE_CQ,
    AV_CALL_RESIZE_CQ,
    AV_CALL_DESTROY_CQ,
    AV_CALL_REQ_NOTIFY_CQ,
    AV_CALL_POLL_CQ,
    AV_CALL_CREATE_QP,
    AV_CALL_OPEN_QP,
    AV_CALL_MODIFY_QP,
    AV_CALL_QUERY_QP,
    AV_CALL_DESTROY_QP,
    AV_CALL_CREATE_SRQ,
    AV_CALL_MODIFY_SRQ,
    AV_CALL_QUERY_SRQ,
    AV_CALL_DESTROY_SRQ,
    AV_CALL_CREATE_AH,
    AV_CALL_DESTROY_AH,
    AV_CALL_ATTACH_MCAST,
    AV_CALL_POST_SEND,
    AV_CALL_POST_RECV,
    AV_CALL_POST_SRQ_RECV,
    AV_CALLS,
};

/* Set by the first fault that is asked for. Until then, each question below costs one test. */
extern __attribute__((visibility("hidden"))) _Atomic bool av_inject_is_on;

static inline bool av_is_injecting(void)
{
    return __builtin_expect(atomic_load_explicit(&av_inject_is_on, memory_order_relaxed), false);
}

extern __attribute__((visibility("hidden"))) _Atomic bool av_inject_port_down;

static inline bool av_inject_port_is_down(void)
{
    return atomic_load_explicit(&av_inject_port_down, memory_order_relaxed);
}

/* Between these two, this thread's verbs calls are the library's own. They are neither counted nor
 * failed, nor are the requests of a context that it opens. */
void av_inject_begin_own_calls(void);
void av_inject_end_own_calls(void);
bool av_inject_call_is_own(void);

bool av_inject_judge_call(enum av_call call);

bool av_inject_judge_readiness(const struct av_qp *qp);

/* Whether this call is to fail; errno is then set. Needs no lock to be held. */
static inline bool av_inject_refuses(enum av_call call)
{
    return av_is_injecting() && av_inject_judge_call(call);
}

/* While av_is_injecting: counts a request that is being posted, and marks it with its fate. */
void av_inject_into_request(const struct av_qp *qp, struct av_send_request *request);

/* After a fatal error, a QP can only be taken down. */
bool av_inject_has_killed_device(void);

/* Whether the message that is arriving is to find no receive. */
static inline bool av_inject_hides_receives(const struct av_qp *qp)
{
    return av_is_injecting() && av_inject_judge_readiness(qp);
}

/* Checks the form of a SPEC. */
int av_inject_check(const char *text, struct av_reason *why);

#endif
