/* Rings of work requests. Indices run free, and wrap around 32 bits. */
#ifndef AV_CORE_WORK_QUEUE_H
#define AV_CORE_WORK_QUEUE_H

#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <stdbool.h>

struct av_cq;

struct av_send_request {
    uint64_t wr_id;
    uint64_t remote_address;
    uint64_t operand;
    uint64_t swap;
    uint32_t rkey;
    __be32 immediate;
    uint32_t length;
    uint32_t psn; /* not cut to 24 bits */
    uint32_t end_psn;
    uint8_t kind;        /* enum av_piece_kind */
    uint8_t piece_flags; /* AV_PIECE_AWAITED means signalled */
    uint8_t wc_opcode;
    uint8_t status; /* a local error, reported when its turn comes */
    bool is_fenced;
    bool is_inline;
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
};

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
