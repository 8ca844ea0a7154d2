/* The table that turns handles into objects, and the locks of the library.
 *
 * The order of locks is: the control lock, a QP, a domain's addresses, a CQ, and last any one of
 * an SRQ, an address handle, a domain's regions and a dispatcher. */
#ifndef AV_VAPI_HANDLES_H
#define AV_VAPI_HANDLES_H

#include "explain.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <vapi/vapi.h>

enum vapi_kind {
    VAPI_KIND_HCA,
    VAPI_KIND_PD,
    VAPI_KIND_MR,
    VAPI_KIND_FMR,
    VAPI_KIND_MW,
    VAPI_KIND_ADDRESS,
    VAPI_KIND_CQ,
    VAPI_KIND_QP,
    VAPI_KIND_SRQ,
    VAPI_KIND_ASYNC_HANDLER,
    VAPI_KINDS
};

struct vapi_hca;

/* The first member of everything that has a handle. */
struct vapi_object {
    uint32_t handle;       /* never 0 */
    pthread_mutex_t *lock; /* the table's, so that it outlives the object */
    struct vapi_hca *hca;
};

/* Guards making, changing and destroying objects. Its holder can't be cancelled. */
void av_vapi_control_lock(void);
void av_vapi_control_unlock(void);
/* A condition variable on that lock. */
void av_vapi_control_wait(void);
void av_vapi_control_wake(void);

/* These need the control lock. */
VAPI_ret_t av_vapi_add(struct vapi_object *object, enum vapi_kind kind, struct vapi_hca *hca);
/* Waits for a thread that has entered the object; none can afterwards. */
void av_vapi_remove(struct vapi_object *object);
void *av_vapi_find(VAPI_hca_hndl_t hca, uint64_t handle, enum vapi_kind kind);
struct vapi_hca *av_vapi_find_hca(VAPI_hca_hndl_t hca);
/* The adapter after `previous`, or the first after NULL. */
struct vapi_hca *av_vapi_next_hca(const struct vapi_hca *previous);

/* Finds an object and takes its lock, without the control lock. */
void *av_vapi_enter(VAPI_hca_hndl_t hca, uint64_t handle, enum vapi_kind kind);

static inline void av_vapi_hold(const struct vapi_object *object)
{
    pthread_mutex_lock(object->lock);
}

static inline void av_vapi_leave(const struct vapi_object *object)
{
    pthread_mutex_unlock(object->lock);
}

/* `result`, unless the adapter's handle is bad: that fault is always reported first. */
VAPI_ret_t av_vapi_refuse(VAPI_hca_hndl_t hca, VAPI_ret_t result);

#endif
