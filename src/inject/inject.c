#include "inject/inject.h"
#include "link/link.h"

#include <errno.h>

_Atomic bool av_inject_is_on;

bool av_inject_judge_call(enum av_call call)
{
    (void)call;
    return false;
}
enum ibv_wc_status av_inject_judge_request(const struct av_qp *qp)
{
    (void)qp;
    return IBV_WC_SUCCESS;
}
bool av_inject_judge_readiness(const struct av_qp *qp)
{
    (void)qp;
    return false;
}
int av_inject_check(const char *text, struct av_reason *why)
{
    (void)text;
    return av_fail(why, EINVAL, "not available");
}
int av_link_send_with_faults(struct av_link *link, struct av_batch *batch, av_time now)
{
    return link->hub->carrier->send(link, batch, now);
}
void av_link_end_faults(struct av_link *link)
{
    (void)link;
}
