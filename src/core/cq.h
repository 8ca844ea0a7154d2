/* Completion queues and completion channels. */
#ifndef AV_CORE_CQ_H
#define AV_CORE_CQ_H

#include "core/domain.h"
#include "monitor/armer.h"

struct av_lane;

struct av_channel {
    struct ibv_comp_channel verbs;
    struct av_list in_context;
    struct av_event_queue events;
};

struct av_completion {
    struct ibv_wc wc;
    /* As on hardware, a queue's slots come back when the completion is polled. */
    _Atomic uint32_t *released;
    uint32_t release_to;
    bool solicited;
};

enum av_cq_arming {
    AV_CQ_UNARMED,
    AV_CQ_ARMED_FOR_SOLICITED,
    AV_CQ_ARMED_FOR_ANY,
};

struct av_cq_lane {
    struct av_lane *lane;
    uint32_t queues;
};

struct av_cq_ring {
    struct av_completion *entries;
    av_time *stamps; /* one for each entry, or NULL */
    uint32_t mask;
    uint32_t capacity;
    struct av_ring_memory memory;
};

static inline void av_cq_ring_copy(struct av_cq_ring *to, uint32_t to_index,
                                   const struct av_cq_ring *from, uint32_t from_index)
{
    to->entries[to_index & to->mask] = from->entries[from_index & from->mask];
    if (to->stamps && from->stamps)
        to->stamps[to_index & to->mask] = from->stamps[from_index & from->mask];
}

/* Where ibv_start_poll stands. The front's, and held from there to ibv_end_poll. */
struct av_cq_cursor {
    struct av_lock lock;
    struct ibv_wc wc;
    av_time stamp;
};

struct av_cq_options {
    uint32_t entries;
    struct av_channel *channel;
    void *user;
    struct av_pd *parent; /* may be NULL */
    bool has_stamps;
    bool ignores_overflow;
};

struct av_cq {
    union {
        struct ibv_cq_ex extended;
        struct ibv_cq verbs;
    };
    struct av_cq_options options;
    struct av_cq_cursor cursor;
    struct av_list in_context;
    struct av_armer armer; /* under `lock` */
    struct av_event completion_event;
    struct av_event error_event;
    struct av_fork_hook fork_hook;

    struct av_lock lock;
    struct av_cq_ring ring;
    uint32_t oldest;
    _Atomic uint32_t count;
    enum av_cq_arming arming;
    bool overflowed;

    /* The lanes that feed it. Polling an empty CQ does their work. */
    struct av_lock lanes_lock;
    struct av_cq_lane *lanes;
    uint32_t lane_count;
    uint32_t next_lane;
};

static inline struct av_cq *av_cq_of(struct ibv_cq *cq)
{
    return AV_CONTAINER(cq, struct av_cq, verbs);
}

static inline struct av_channel *av_channel_of(struct ibv_comp_channel *channel)
{
    return AV_CONTAINER(channel, struct av_channel, verbs);
}

int av_channel_create(struct av_context *context, struct av_channel **created);
int av_channel_destroy(struct av_channel *channel);

/* cq_life.c, as are the channels. */
int av_cq_create(struct av_context *context, const struct av_cq_options *options,
                 struct av_cq **created);
int av_cq_resize(struct av_cq *cq, uint32_t entries);
int av_cq_destroy(struct av_cq *cq);

/* Once for each work queue that completes here. Both need the process lock. */
int av_cq_attach(struct av_cq *cq, struct av_lane *lane);
void av_cq_detach(struct av_cq *cq, struct av_lane *lane);

/* Returns how many it stored: fewer if the CQ has overflowed, now or earlier. */
uint32_t av_cq_push(struct av_cq *cq, const struct av_completion *completions, uint32_t count);
/* Stores one, unless that would raise an event. */
bool av_cq_push_quietly(struct av_cq *cq, const struct av_completion *completion);
/* Removes the entries of one work queue. */
void av_cq_purge(struct av_cq *cq, const _Atomic uint32_t *released);
/* `stamp`, unless it is NULL, gets the time of the last that was taken, if the CQ keeps that. */
uint32_t av_cq_poll(struct av_cq *cq, uint32_t room, struct ibv_wc *wc, av_time *stamp);
void av_cq_arm(struct av_cq *cq, enum av_cq_arming arming);

#endif
