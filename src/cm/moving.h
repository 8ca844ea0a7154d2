/* rdma_cm's part in a move of the process. One thread calls these in turn, and holds the agent's
 * lock from the first to the last. So the program's own calls of rdma_cm, and fork, wait meanwhile.
 */
#ifndef AV_CM_MOVING_H
#define AV_CM_MOVING_H

#include "core/log.h"

/* Tells every peer that a broken tie is not our end. If it fails, nothing else is to be called. */
int av_cm_take_leave(uint32_t seconds, struct av_reason *why);
/* Once the endpoints have paused: closes ties, lookups, doors and the claims of ports. */
void av_cm_withdraw(bool is_with_peers);
/* Once they have resumed, or have refused to pause. */
void av_cm_return(bool has_withdrawn);

#endif
