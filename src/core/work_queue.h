/* Rings of work requests. Indices run free, and wrap around 32 bits. */
#ifndef AV_CORE_WORK_QUEUE_H
#define AV_CORE_WORK_QUEUE_H

#include "core/address.h"
#include "core/domain.h"
#include "util/newer_verbs.h"

#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <stdbool.h>

struct av_cq;

/* Where a datagram goes, and how it is labelled. */
struct av_route {
    struct av_address address; /* or the group */
    uint32_t flow;             /* a GRH's first word */
    uint8_t service_level;
    uint8_t hop_limit;
    bool is_global;
    bool leads_nowhere;
};

struct av_bind {
    uint64_t address;
    uint64_t length;
    uint32_t region_key;
    uint32_t key; /* the window's next */
    uint32_t access;
};

struct av_send_request {
    uint64_t wr_id;
    union {
        struct {
            uint64_t remote_address;
            uint64_t operand;
            uint64_t swap;
            uint32_t rkey;
        };
        struct {
            struct av_route route;
            uint32_t remote_qp_number;
        };
        struct av_bind bind;
    };
    union {
        __be32 immediate;
        uint32_t bad_length; /* what gave it LOC_LEN_ERR, up to UINT32_MAX */
    };
    uint32_t selector; /* as in a piece */
    uint32_t length;
    uint32_t psn; /* not cut to 24 bits */
    uint32_t end_psn;
    uint8_t kind;        /* enum av_piece_kind */
    uint8_t piece_flags; /* AV_PIECE_AWAITED means signalled */
    uint8_t wc_opcode;
    uint8_t status; /* a local error, reported when its turn comes */
    bool is_fenced;
    bool is_inline;
    bool is_variant;
    bool may_be_direct;
    bool is_injected;      /* its `status`, or with none, its loss */
    bool is_in_capture;    /* a datagram that has had to wait */
    struct ibv_sge sges[]; /* or the inline bytes */
};

struct av_receive_request {
    uint64_t wr_id;
    uint64_t capacity;
    struct ibv_sge sges[];
};

struct av_work_queue {
    struct av_cq *cq;
    uint8_t *slots;
    uint32_t stride;
    uint32_t mask;
    uint32_t depth;
    uint32_t posted;
    uint32_t completed;
    _Atomic uint32_t released; /* by the thread that polls */
    struct av_ring_memory memory;
};

/* Both may call the program's allocator. */
int av_work_queue_open(struct av_work_queue *queue, struct av_pd *pd, enum av_ring_use use,
                       uint32_t depth, size_t stride);
void av_work_queue_close(const struct av_work_queue *queue);

static inline size_t av_receive_stride(uint32_t entries)
{
    return sizeof(struct av_receive_request) + entries * sizeof(struct ibv_sge);
}

/* Returns 0 or a negative errno. */
int av_work_queue_post_receive(struct av_work_queue *queue, const struct ibv_recv_wr *wr,
                               uint32_t most_entries);

static inline bool av_sges_are_valid(const struct ibv_sge *sges, int count, uint32_t most)
{
    return count == 0 || (count > 0 && (uint32_t)count <= most && sges);
}

uint64_t av_sges_length(const struct ibv_sge *sges, int count);
void av_sges_copy(struct ibv_sge *to, const struct ibv_sge *from, int count);

static inline void *av_work_queue_at(const struct av_work_queue *queue, uint32_t index)
{
    return queue->slots + (size_t)(index & queue->mask) * queue->stride;
}

static inline bool av_work_queue_is_full(struct av_work_queue *queue)
{
    return queue->posted - atomic_load_explicit(&queue->released, memory_order_acquire) >=
           queue->depth;
}

static inline bool av_work_queue_is_idle(const struct av_work_queue *queue)
{
    return queue->completed == queue->posted;
}

#endif
