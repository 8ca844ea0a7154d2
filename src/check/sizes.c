#include "check/sizes.h"

#include "check/objects.h"
#include "check/report.h"

#include <inttypes.h>

/* A failure completes every request, signalled or not. The sum over a CQ's queues is left to the
 * posts: many programs size a queue that they never use, or share out the CQ by credits. */
static void check_fits(const struct av_cq_record *cq, const struct av_queue *queue,
                       const char *name)
{
    if (cq && cq->entries > 0 && queue->asked > cq->entries)
        av_report(AV_SMALL_CQ, AV_BLAMING("created", cq->object.created),
                  "%s has %" PRIu64 " entries, but the %s queue of %s alone holds %u requests",
                  av_name_of(&cq->object).text, cq->entries, name, av_name_of(queue->owner).text,
                  queue->asked);
}

void av_qp_check_sizes(struct av_qp_record *qp)
{
    qp->is_size_checked = true;
    check_fits(qp->sends.cq, &qp->sends, "send");
    check_fits(qp->receives.cq, qp->srq ? &qp->srq->receives : &qp->receives, "receive");
}

void av_srq_check_size(const struct av_srq_record *srq)
{
    check_fits(srq->receives.cq, &srq->receives, "receive");
}

static bool is_token(const struct av_cq_record *cq)
{
    return cq && cq->is_token;
}

/* A request has no pieces left if it was inline or answered, or if its QP is known to have failed.
 */
static void check_ever_signalled(const struct av_qp_record *qp)
{
    if (qp->has_signalled || qp->sends.count == 0 || qp->sends.count >= qp->sends.depth)
        return;
    const struct av_request *last =
        AV_CONTAINER(qp->sends.requests.previous, struct av_request, in_queue);
    if (last->piece_count > 0 && !last->is_answered)
        av_report(AV_UNSIGNALLED, AV_BLAMING("posted", last->posted),
                  "%s never signalled a request, so nothing shows that the %" PRIu64
                  " in its send queue finished",
                  av_name_of(&qp->object).text, qp->sends.count);
}

void av_check_last_state(struct av_object *object)
{
    if (object->kind != AV_QP || object->is_inherited)
        return;
    struct av_qp_record *qp = (struct av_qp_record *)object;
    if (!qp->is_size_checked && !is_token(qp->sends.cq) && !is_token(qp->receives.cq))
        av_qp_check_sizes(qp);
    check_ever_signalled(qp);
}
