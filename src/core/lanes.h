/* The process's lanes: which one a QP gets, and what becomes of them at fork and exit. */
#ifndef AV_CORE_LANES_H
#define AV_CORE_LANES_H

#include "core/lane.h"

/* All but the last need the process lock. */
int av_lanes_assign(const struct av_node *node, bool carries_traffic, struct av_lane **assigned,
                    struct av_reason *why);
void av_lanes_release(struct av_lane *lane);
/* Waits for all work in hand, and revokes the payloads of `owner` unless it is NULL. */
void av_lanes_revoke(const void *owner);
/* Calls `visit` for each open endpoint, under its lock, and sends what that leaves ready. */
void av_lanes_visit(void (*visit)(struct av_endpoint *endpoint));

/* The first for NULL, and NULL after the last. Those that came through a fork are left out. */
struct av_lane *av_lanes_next(const struct av_lane *lane);
/* Sees to it that there is a lane for QPs that are made after a move. */
void av_lanes_reserve(const struct av_node *node);
/* Of a paused lane, and under its lock too. Fails as av_endpoint_open does. */
int av_lane_reopen(struct av_lane *lane, uint16_t port, struct av_reason *why);
int av_lanes_open_forwarder(const struct av_node *node, uint32_t slot, struct av_lane **opened,
                            struct av_reason *why);
void av_lanes_close_forwarder(struct av_lane *lane);
void av_lanes_close_all_idle(void);

/* But for those that a process which has moved could not get again. */
void av_lanes_close_idle(void);

#endif
