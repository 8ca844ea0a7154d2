/* The verbs that the device doesn't have. */
#ifndef AV_VERBS_UNSUPPORTED_H
#define AV_VERBS_UNSUPPORTED_H

#include <infiniband/verbs.h>

/* Fills the entries that the header's inline calls use without a test for NULL. */
void av_refuse_unchecked_ops(struct verbs_context *context);

#endif
