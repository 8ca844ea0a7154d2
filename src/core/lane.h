/* An endpoint with its lock, its clock, and its send and receive daemons. A QP that has its own
 * daemons is alone in a lane; QPs that share daemons share one.
 *
 * Whoever holds the lock does the work: the thread that posts or polls if it can, else a daemon. */
#ifndef AV_CORE_LANE_H
#define AV_CORE_LANE_H

#include "core/endpoint.h"
#include "core/numbers.h"
#include "core/process.h"
#include "core/system.h"

#include <stdatomic.h>

/* How often the send daemon looks whether the program has stopped polling, and how late a timer
 * may be when nobody polls. */
#define AV_TICK AV_MILLISECOND

enum {
    AV_LONG_BURST = 16 /* posts, after which the next burst is expected to be long too */
};

/* Who notices arrivals. While the program keeps polling, the receive daemon stays off the sockets
 * and nothing wakes it. */
struct av_watch {
    _Atomic bool by_caller;
    _Atomic uint32_t polls;
    _Atomic bool last_poll_was_empty;
    uint32_t polls_at_last_arrival;
    uint32_t streak;        /* arrivals in a row that found the program polling */
    uint32_t streak_needed; /* doubles whenever the program leaves work lying */
    av_time stranded_at;
    uint32_t polls_at_last_miss, missed_ticks; /* in a row, with no poll */
    uint64_t dozers; /* the bells of threads that may be asleep in a poll */
    _Atomic av_time dozing_until;
};

struct av_lane {
    struct av_lock lock;
    struct av_watch watch;
    struct av_rough_clock clock;
    bool was_polled_in_vain; /* since the last post or arrival */

    av_time compared_at; /* the question about cores that it last answered */
    av_time next_look;   /* at the sockets that aren't read at every turn */

    /* Posts that follow each other closely. */
    av_time last_post_ended;
    uint32_t burst_length;
    bool last_burst_was_long;
    uint64_t deferred_bytes;
    av_time distrusted_until; /* it left some lying */

    _Atomic bool has_daemons;
    bool is_stopping;
    bool was_busy;           /* since the send daemon last looked */
    av_time sender_wakes_at; /* 0: it is awake, or has been rung */
    _Atomic uint32_t sender_bell;
    _Atomic uint32_t receiver_bell;
    int interrupt_fd; /* gets the receive daemon off the sockets */
    pthread_t sender, receiver;

    /* Under the process lock. */
    struct av_list in_process;
    struct av_fork_hook fork_hook;
    uint32_t slot;       /* of its home */
    bool awaits_daemons; /* it gets them when it is resumed */
    int claim_fd;
    uint32_t qp_count;
    bool is_shared;
    bool is_orphan; /* it came through a fork */

    struct av_endpoint endpoint;
};

/* For the program's threads: takes the lock and sets the endpoint's time. Work that needs no time
 * and sends nothing takes the lock itself. */
void av_lane_enter(struct av_lane *lane);
/* Sends what is ready, and leaves the rest with the daemons. */
void av_lane_leave(struct av_lane *lane);

struct av_posts {
    uint64_t bytes;
    uint32_t bytes_worth_a_flush; /* the backend's */
    bool ends_run;                /* the last is signalled, and the one before was not */
    bool is_direct;               /* the last needs no responder */
};

/* The same after posts, which may wait for the next so that they share a frame. */
void av_lane_leave_after_post(struct av_lane *lane, const struct av_posts *posts);

static inline bool av_lane_expects_lone_post(const struct av_lane *lane)
{
    return lane->burst_length <= 1;
}

/* Then the time is not worth reading: a poll or the next tick ends the burst, and sends what waits.
 */
static inline bool av_lane_is_amid_burst(const struct av_lane *lane)
{
    return lane->deferred_bytes > 0 && lane->burst_length >= AV_LONG_BURST;
}

/* The time, up to a microsecond old. Needs the lock. */
static inline av_time av_lane_clock(struct av_lane *lane)
{
    const av_time rough = av_rough_clock(&lane->clock);
    return AV_MAX(rough, lane->endpoint.now);
}

struct av_parting;
struct av_waiter;

/* The program polled a CQ, which holds `*completions`, and found it empty. `waiter` may be NULL.
 * Returns true now and then while another thread keeps the lane locked. */
bool av_lane_poll(struct av_lane *lane, const _Atomic uint32_t *completions, bool is_only_lane,
                  struct av_waiter *waiter);
/* The program armed a CQ, and so is about to stop polling. */
void av_lane_expect_sleep(struct av_lane *lane);

/* Works, with the lock held and now and then dropped, until the peer has all that it is owed, or
 * until `deadline` or a pause. With no peer given, every peer. A QP's peer may change meanwhile. */
void av_lane_linger(struct av_lane *lane, struct av_peer *const *peer, av_time deadline);

/* lane_doze.c. All need the lock. */
void av_lane_compare_cores(struct av_lane *lane, struct av_parting *parting);
/* `cq` only tells one CQ from another. */
void av_lane_offer_doze(struct av_lane *lane, const void *cq, struct av_waiter *waiter);
void av_lane_ring_dozers(struct av_lane *lane);

/* For whoever may have changed what a sleeping poller waits for: its memory, a CQ, or a timer. */
static inline void av_lane_wake_dozers(struct av_lane *lane)
{
    if (lane->watch.dozers)
        av_lane_ring_dozers(lane);
}

/* Whether progress has something to do even if nothing arrives. */
static inline bool av_lane_has_work(const struct av_lane *lane, av_time now)
{
    return av_timers_next(&lane->endpoint.timers) <= now || av_endpoint_has_output(&lane->endpoint);
}

struct av_socket_events {
    uint8_t by_rank[AV_MOST_TRANSPORTS];
};

/* sockets.c. Waiting needs no lock, and returns what to note once it is held. */
struct av_socket_events av_sockets_await(const struct av_lane *lane);
void av_sockets_note(struct av_lane *lane, struct av_socket_events events);
void av_sockets_look(struct av_lane *lane, av_time now);

/* av_endpoint_progress, and now and then a look at the sockets. While the receive daemon watches
 * them they are left to it: it would sleep through a call that another thread had taken. */
static inline bool av_lane_progress(struct av_lane *lane, av_time now)
{
    if (now >= lane->next_look && (lane->watch.by_caller || !lane->has_daemons))
        av_sockets_look(lane, now);
    return av_endpoint_progress(&lane->endpoint, now);
}

/* daemons.c. Starting and stopping need the process lock; the others, the lane's. */
int av_daemons_start(struct av_lane *lane);
void av_daemons_stop(struct av_lane *lane);
/* Wakes the send daemon, and returns true, if nobody else would see to the output or a timer. */
bool av_daemons_cover(struct av_lane *lane);
/* Whether the send daemon wakes within a tick anyway; it then goes on ticking. */
bool av_daemons_will_tick(struct av_lane *lane);
/* An arrival found the program polling, or did not. */
void av_daemons_note_arrival(struct av_lane *lane, bool found_polling);
void av_daemons_take_over(struct av_lane *lane);

#endif
