/* Completions that wait for the end of an endpoint's round of work.
 *
 * On hardware the ACK has left before the program sees a receive, so a program may die on the spot
 * and the sender still succeeds. Holding completions until the round has sent its ACKs keeps that
 * order when another thread polls. */
#ifndef AV_CORE_OUTCOMES_H
#define AV_CORE_OUTCOMES_H

#include "core/cq.h"

struct av_qp;

enum {
    AV_MOST_OUTCOMES = 128
};

struct av_outcomes {
    bool are_held;
    bool are_for_caller; /* the thread at work is one that polls */
    uint32_t count;
    struct av_qp *qps[AV_MOST_OUTCOMES];
    struct av_cq *cqs[AV_MOST_OUTCOMES];
    struct av_completion completions[AV_MOST_OUTCOMES];
};

void av_outcomes_add(struct av_outcomes *outcomes, struct av_qp *qp, struct av_cq *cq,
                     const struct av_completion *completion);
void av_outcomes_publish(struct av_outcomes *outcomes);

#endif
