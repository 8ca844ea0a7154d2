/* A set of QPs behind one port, and their peers.
 *
 * From here down to the roles of a QP, code reads no clock, takes no lock of its own and starts no
 * thread: the caller gives the time, and sees to it that one thread calls at once. */
#ifndef AV_CORE_ENDPOINT_H
#define AV_CORE_ENDPOINT_H

#include "core/counters.h"
#include "core/list.h"
#include "core/node.h"
#include "core/outcomes.h"

struct av_qp;

enum {
    AV_PEER_BUCKETS = 256,
    AV_HOME_BUCKETS = 32,
    AV_MOST_VISITORS = 1024,
};

enum av_presence {
    AV_PRESENT,
    AV_LEAVING,
    AV_PAUSED, /* it has no transports, and all its peers are holders */
};

struct av_endpoint {
    const struct av_node *node;
    struct av_transport *transports[AV_MOST_TRANSPORTS]; /* by rank */
    uint8_t transport_count;                             /* 0 once closed */
    bool carries_packets;
    bool is_captured;
    bool is_unusual; /* either of the two, or faults are injected; for the fast paths */
    struct av_timers timers;
    av_time now;
    struct av_counters *counters; /* `own_counters`, unless the lane has a shared place for them */

    struct av_qp **qps;
    uint32_t first_qp_number;
    uint32_t qp_numbers;
    uint32_t next_qp_index;

    struct av_list peers;
    struct av_list buckets[AV_PEER_BUCKETS];
    struct av_list peers_with_output;
    struct av_outcomes outcomes;
    bool wants_answers;    /* a request could be served directly once those before it have theirs */
    uint32_t served_alone; /* requests of peers that took no receive */
    uint32_t strangers;    /* peers that no QP is connected to */
    /* Strangers that came unasked, oldest first. Beyond the limit, the oldest makes way. */
    struct av_list visitors;
    uint32_t visitor_count, most_visitors;
    uint32_t correspondents; /* peers whose mailbags are in use */
    struct av_timer break_timer;
    int group_fd; /* sends to multicast groups; -1 until it is needed */
    struct av_counters own_counters;

    /* See absence.h. */
    struct av_location home;
    struct av_location place; /* where it listens; or where the one listens that it forwards to */
    uint8_t presence;
    bool only_forwards;
    uint16_t pauses;
    uint32_t epoch, absence_seconds;
    struct av_list home_buckets[AV_HOME_BUCKETS];
};

/* Returns 0 or a negative errno; -EADDRINUSE if the slot is taken. */
int av_endpoint_open(struct av_endpoint *endpoint, const struct av_node *node, uint32_t slot,
                     struct av_reason *why);
/* For one that is paused: at that port of the node's site. Fails as av_endpoint_open does. */
int av_endpoint_reopen(struct av_endpoint *endpoint, uint16_t port, struct av_reason *why);
/* Its peers must all be holders. */
void av_endpoint_close_sockets(struct av_endpoint *endpoint);
/* Drops every peer and socket without a word. No QP may be connected. */
void av_endpoint_close_transports(struct av_endpoint *endpoint);
void av_endpoint_close(struct av_endpoint *endpoint);

/* Returns the QP's number. The endpoint must have one left. */
uint32_t av_endpoint_add_qp(struct av_endpoint *endpoint, struct av_qp *qp);
void av_endpoint_remove_qp(struct av_endpoint *endpoint, uint32_t number);

static inline struct av_qp *av_endpoint_qp(const struct av_endpoint *endpoint, uint32_t number)
{
    const uint32_t index = number - endpoint->first_qp_number;
    return index < endpoint->qp_numbers ? endpoint->qps[index] : NULL;
}

/* These find or make the peer that has that home, or that listens there. NULL if there is no
 * memory. */
struct av_peer *av_endpoint_peer(struct av_endpoint *endpoint, const struct av_location *home);
struct av_peer *av_endpoint_peer_at(struct av_endpoint *endpoint,
                                    const struct av_location *location);
/* NULL unless there is one that listens there. */
struct av_peer *av_endpoint_find_peer(struct av_endpoint *endpoint,
                                      const struct av_location *location);
struct av_list *av_endpoint_home_bucket(struct av_endpoint *endpoint,
                                        const struct av_location *home);

static inline bool av_endpoint_is_at_home(const struct av_endpoint *endpoint)
{
    return endpoint->presence == AV_PRESENT && av_location_equal(&endpoint->home, &endpoint->place);
}

static inline bool av_endpoint_is_open(const struct av_endpoint *endpoint)
{
    return endpoint->transport_count > 0;
}

/* Whether `receive` is worth calling when nothing is known of the transport's descriptor. */
static inline bool av_endpoint_is_using(const struct av_endpoint *endpoint,
                                        const struct av_transport *transport)
{
    return transport->open_paths > 0 || endpoint->transport_count == 1;
}

static inline bool av_endpoint_has_output(const struct av_endpoint *endpoint)
{
    return !av_list_is_empty(&endpoint->peers_with_output);
}

/* Sends a bounded amount, so there may be output left. */
void av_endpoint_transmit(struct av_endpoint *endpoint);
/* Receives, runs timers and transmits, all bounded. Returns whether anything arrived. */
bool av_endpoint_progress(struct av_endpoint *endpoint, av_time now);
/* Returns false if something has arrived that no descriptor will tell of. */
bool av_endpoint_prepare_to_sleep(struct av_endpoint *endpoint, enum av_sleeper sleeper);
void av_endpoint_revoke(struct av_endpoint *endpoint, const void *owner);
/* The injected faults have changed. */
void av_endpoint_follow_faults(struct av_endpoint *endpoint);
/* Every connection breaks, once what is ready has been sent. */
void av_endpoint_break_soon(struct av_endpoint *endpoint);
/* av_peer_settle for every peer. */
bool av_endpoint_settle(struct av_endpoint *endpoint);

#endif
