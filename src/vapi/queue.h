/* The record of what has been posted to one queue of a QP.
 *
 * The device's wr_id points to a request here. That tells which queue a failed completion belongs
 * to and whether the program wanted it, which libibverbs does not. Counting slots here is what
 * lets a list be refused whole. */
#ifndef AV_VAPI_QUEUE_H
#define AV_VAPI_QUEUE_H

#include "explain.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <vapi/vapi_types.h>

/* Unsignalled requests hold their slots until a later completion is polled. Programs that signal
 * once in a fixed time chose their depth for slower links, and would run out. So a run of this
 * many ends in a checkpoint, which gives its slots back unseen. */
enum {
    VAPI_CHECKPOINT_INTERVAL = 4096
};

enum vapi_report {
    VAPI_REPORT_ALWAYS,
    VAPI_REPORT_FAILURE,
    VAPI_REPORT_CHECKPOINT,
};

struct vapi_cq;
struct vapi_pd;
struct vapi_queue;
struct vapi_srq;
struct vapi_store;

struct vapi_request {
    VAPI_wr_id_t id;
    struct vapi_queue *queue;
    uint32_t ordinal; /* `posted` once it had been posted */
    enum vapi_report report;
    VAPI_sg_lst_entry_t first_entry; /* only in a queue that has a `roce_pd` */
};

/* The counters wrap. Pollers never need the QP's lock. */
struct vapi_queue {
    struct vapi_request *requests; /* a ring of `depth` */
    uint32_t depth;
    uint32_t max_sge;
    uint32_t checkpoint_interval;
    bool is_receive;
    bool signals_all;
    struct vapi_cq *cq;
    struct vapi_store *store;
    struct vapi_srq *srq;    /* if this is the queue of one, which has no ring and no CQ */
    struct vapi_pd *roce_pd; /* of its buffers, if it may receive datagrams over RoCE */

    /* Under the QP's lock. */
    uint32_t posted;
    uint32_t next_index;
    uint32_t unsignalled_run;

    /* Under the CQ's lock. */
    uint32_t accounted;        /* requests whose slots some completion has taken charge of */
    _Atomic uint32_t returned; /* slots given back */
};

static inline VAPI_ret_t av_vapi_queue_check_list(const struct vapi_queue *queue,
                                                  const VAPI_sg_lst_entry_t *list, uint32_t length)
{
    if (length > queue->max_sge)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_SG_NUM, "sg_lst_len is %u, and the queue takes %u",
                               length, queue->max_sge);
    return length && !list ? AV_VAPI_BECAUSE(VAPI_EINVAL_SG_FMT,
                                             "sg_lst_len is %u, and sg_lst_p is NULL", length)
                           : VAPI_OK;
}

static inline uint32_t av_vapi_queue_room(struct vapi_queue *queue)
{
    return queue->depth -
           (queue->posted - atomic_load_explicit(&queue->returned, memory_order_acquire));
}

static inline void av_vapi_queue_return(struct vapi_queue *queue, uint32_t slots)
{
    if (queue->srq) { /* no one CQ's lock guards it */
        atomic_fetch_add_explicit(&queue->returned, slots, memory_order_release);
        return;
    }

    uint32_t returned = atomic_load_explicit(&queue->returned, memory_order_relaxed);
    atomic_store_explicit(&queue->returned, returned + slots, memory_order_release);
}

/* queue.c. These need the lock of the queue's QP. */
/* May take the CQ's lock. */
bool av_vapi_queue_has_room(struct vapi_queue *queue, uint32_t count);
struct vapi_request *av_vapi_queue_record(struct vapi_queue *queue, VAPI_wr_id_t id,
                                          VAPI_comp_type_t type);
/* Returns VAPI_E2BIG_WR_NUM, with the reason. */
VAPI_ret_t av_vapi_queue_refuse(struct vapi_queue *queue, uint32_t count);
/* Takes back the newest records, which the device refused with that errno value. */
VAPI_ret_t av_vapi_queue_take_back(struct vapi_queue *queue, uint32_t count, int error);

#endif
