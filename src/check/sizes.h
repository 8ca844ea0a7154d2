/* Queues that their CQ can't hold, or that nothing frees. All need the lock. */
#ifndef AV_CHECK_SIZES_H
#define AV_CHECK_SIZES_H

#include "check/records.h"

void av_qp_check_sizes(struct av_qp_record *qp);
void av_srq_check_size(const struct av_srq_record *srq);
/* Reports what only the end of a QP's life shows. Other objects are left alone. */
void av_check_last_state(struct av_object *object);

#endif
