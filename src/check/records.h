/* What the checker knows of the program's objects and requests. All of it is under the lock. */
#ifndef AV_CHECK_RECORDS_H
#define AV_CHECK_RECORDS_H

#include "check/trace.h"
#include "core/list.h"

#include <infiniband/verbs.h>

enum av_object_kind {
    AV_CONTEXT,
    AV_PD,
    AV_TD,
    AV_XRCD,
    AV_DM,
    AV_MR,
    AV_MW,
    AV_AH,
    AV_CHANNEL,
    AV_CQ,
    AV_SRQ,
    AV_QP,
};

enum av_life {
    AV_ALIVE,
    AV_DYING, /* its destroy call is under way */
    AV_DEAD,
};

struct av_events {
    uint64_t unacked;
    struct av_trace *taken; /* the last one's */
};

/* The start of each kind's record. */
struct av_object {
    struct av_range by_handle;
    struct av_range by_number; /* a QP's, or a region's lkey */
    struct av_list in_order;   /* among its context's objects, or in the quarantine */
    enum av_object_kind kind;
    enum av_life life;
    bool is_inherited;
    struct av_context_record *context;
    struct av_trace *created;
    struct av_trace *destroyed;
    void *block; /* the memory of its handle, whose release we hold back */
    size_t block_bytes;
    struct av_events async_events;
    struct ibv_async_event last_async_event;
};

struct av_context_record {
    struct av_object object;
    const struct ibv_device *device;
    bool is_software;
    struct av_list objects;
    struct verbs_context next; /* the calls that we have replaced */
};

struct av_region_record {
    struct av_object object;
    struct av_range by_rkey;
    struct av_range by_address;
    uint64_t address;
    uint64_t length; /* 0 if it has no memory of the host's */
    uint64_t iova;
    bool is_on_demand;
    uint64_t unmapped_first; /* a loss that is reported only if those bytes are used */
    uint64_t unmapped_end;
    struct av_list pieces;
};

struct av_dm_record {
    struct av_object object;
    struct ibv_dm next;
};

struct av_cq_record {
    struct av_object object;
    uint64_t entries; /* 0 if it may overflow */
    bool is_token;    /* one entry was asked for, as for a QP that only probes the limits */
    uint64_t owed;    /* completions that open requests are sure to bring */
    struct av_events events;
    struct av_ranges xrc_receives;
    struct ibv_cq_ex next;
};

struct av_queue {
    struct av_object *owner;
    struct av_cq_record *cq; /* NULL for an SRQ whose QPs have the CQs */
    struct av_list requests; /* the oldest first */
    struct av_ranges own_ids;
    struct av_ranges *by_id; /* those, or its CQ's */
    uint64_t count;
    uint32_t depth;
    uint32_t asked; /* the depth that the program wanted */
    uint32_t most_sges;
    bool has_failed;
    pthread_mutex_t posting; /* keeps our order of requests the same as the device's */
};

struct av_srq_record {
    struct av_object object;
    struct av_queue receives;
};

struct av_qp_record {
    struct av_object object;
    enum ibv_qp_type type;
    bool signals_all;
    bool has_unknown_sends; /* it can post in ways that we don't see */
    bool has_signalled;
    bool is_size_checked;
    uint32_t peer_number;
    struct av_srq_record *srq;
    struct av_queue sends;
    struct av_queue receives;
    struct av_builder *builder;
};

enum av_piece_use {
    AV_SOURCE,
    AV_RECEIVE_BUFFER,
    AV_ANSWER_BUFFER, /* of a READ or an atomic */
    AV_PIECE_USES
};

/* A scatter entry, in the host's addresses. */
struct av_piece {
    struct av_range by_address;
    struct av_list in_region;
    struct av_region_record *region;
    struct av_request *request;
};

struct av_request {
    struct av_range by_id;
    struct av_list in_queue;
    struct av_queue *queue;
    struct av_trace *posted;
    const char *name; /* as in "SEND" */
    enum av_piece_use use;
    bool is_signalled;
    bool is_answered;
    bool has_digest;
    uint64_t digest;
    uint64_t unsignalled_run; /* up to and with this one */
    size_t piece_count;
    struct av_piece pieces[];
};

/* From the range that a filter is given. */
#define AV_RECORD(range, type, member) AV_CONTAINER((uintptr_t)(range), struct type, member)

#endif
