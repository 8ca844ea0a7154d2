/* An open /dev/infiniband/rdma_cm: its ids, and their events. The program holds one end of a
 * socket pair, which is readable while an event waits. */
#ifndef AV_CM_CHANNEL_H
#define AV_CM_CHANNEL_H

#include "cm/agent.h"
#include "cm/name.h"

/* As in librdmacm's enum rdma_cm_event_type. */
enum av_cm_event_kind {
    AV_CM_EVENT_ADDR_RESOLVED = 0,
    AV_CM_EVENT_ADDR_ERROR = 1,
    AV_CM_EVENT_ROUTE_RESOLVED = 2,
    AV_CM_EVENT_CONNECT_REQUEST = 4,
    AV_CM_EVENT_CONNECT_RESPONSE = 5,
    AV_CM_EVENT_UNREACHABLE = 7,
    AV_CM_EVENT_REJECTED = 8,
    AV_CM_EVENT_ESTABLISHED = 9,
    AV_CM_EVENT_DISCONNECTED = 10,
    AV_CM_EVENT_MULTICAST_JOIN = 12,
    AV_CM_EVENT_TIMEWAIT_EXIT = 15,
    AV_CM_EVENT_USER = 18,
    AV_CM_EVENT_INTERNAL = 19,
};

enum {
    /* The kernel's default ceiling. In tables of this size, only pages that are used take memory.
     */
    AV_CM_MOST_DESCRIPTORS = 1 << 20
};

struct av_cm_channel {
    struct av_cm_file bell; /* our end */
    struct av_table_entry by_stamp;
    struct av_list ids, events;
};

struct av_cm_event {
    struct rdma_ucm_event_resp response;
    struct av_cm_id *id;
    struct av_cm_id *child;    /* of a connection request */
    struct av_cm_group *group; /* of a join */
    struct av_list in_channel, in_id;
    bool is_spare; /* part of its id; free while `id` is NULL */
};

/* Returns the program's descriptor, or a negative errno. */
int av_cm_channel_open(int flags);
/* NULL if the descriptor is no channel of this process. */
struct av_cm_channel *av_cm_channel_of(int fd);
/* Makes the descriptor readable, or not, after events were added or taken away. */
void av_cm_channel_ring(struct av_cm_channel *channel);
void av_cm_channel_hush(struct av_cm_channel *channel, int fd);

/* The caller fills in the rest. NULL for a request that the program has not accepted: that call
 * will fail instead. Without memory, only the news of an id's own connection is sure to be posted.
 */
struct av_cm_event *av_cm_post(struct av_cm_id *id, enum av_cm_event_kind kind, int status);
void av_cm_event_destroy(struct av_cm_event *event);

#endif
