#include "core/outcomes.h"

#include "core/qp.h"
#include "core/system.h"

void av_outcomes_add(struct av_outcomes *outcomes, struct av_qp *qp, struct av_cq *cq,
                     const struct av_completion *completion)
{
    /* With no ACK to go first, and no other thread to share the CQ's cache lines with. */
    if (outcomes->are_for_caller && outcomes->count == 0 && !av_endpoint_has_output(qp->endpoint) &&
        av_cq_push_quietly(cq, completion))
        return;
    outcomes->qps[outcomes->count] = qp;
    outcomes->cqs[outcomes->count] = cq;
    outcomes->completions[outcomes->count++] = *completion;
    if (!outcomes->are_held || outcomes->count == AV_MOST_OUTCOMES)
        av_outcomes_publish(outcomes);
}

AV_ASIDE void av_outcomes_publish(struct av_outcomes *outcomes)
{
    for (uint32_t first = 0, end; first < outcomes->count; first = end) {
        struct av_cq *cq = outcomes->cqs[first];
        for (end = first + 1; end < outcomes->count && outcomes->cqs[end] == cq;)
            end++;
        const uint32_t stored = av_cq_push(cq, &outcomes->completions[first], end - first);
        for (uint32_t lost = first + stored; lost < end; lost++)
            av_qp_lost_completion(outcomes->qps[lost]);
    }
    outcomes->count = 0;
}
