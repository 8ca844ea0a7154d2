/* A move of the process, with rdma_cm's part around the core's. */
#ifndef AV_CM_MOVING_H
#define AV_CM_MOVING_H

#include "core/log.h"
#include "core/node.h"

/* As anyverbs_pause and anyverbs_resume. */
int av_cm_pause_process(uint32_t seconds, bool is_with_peers, struct av_reason *why);
int av_cm_resume_process(av_backend_chooser *choose, const char *interface, const char *backend,
                         struct av_reason *why);

#endif
