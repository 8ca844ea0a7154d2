/* The process's lanes: which one a QP gets, and what becomes of them at fork and exit. */
#ifndef AV_CORE_LANES_H
#define AV_CORE_LANES_H

#include "core/lane.h"

/* These four need the process lock. */
int av_lanes_assign(const struct av_node *node, bool carries_traffic, struct av_lane **assigned,
                    struct av_reason *why);
void av_lanes_release(struct av_lane *lane);
/* Waits for all work in hand, and revokes the payloads of `owner` unless it is NULL. */
void av_lanes_revoke(const void *owner);
/* Calls `visit` for each open endpoint, under its lock, and sends what that leaves ready. */
void av_lanes_visit(void (*visit)(struct av_endpoint *endpoint));

void av_lanes_close_idle(void);

#endif
