/* The blocking poll. It sleeps on a semaphore because a signal or a cancellation ends that wait. */
#include "cq.h"

#include <time.h>

enum {
    MICROSECONDS_PER_SECOND = 1000000,
    NANOSECONDS_PER_MICROSECOND = 1000,
};

struct sleep {
    struct vapi_cq *cq;
    bool was_woken;
};

void av_vapi_wake_sleepers(struct vapi_cq *cq)
{
    for (; cq->sleepers_unwoken; cq->sleepers_unwoken--)
        sem_post(&cq->wake_up);
}

static struct timespec deadline_after(MT_size_t microseconds)
{
    struct timespec deadline;

    clock_gettime(CLOCK_MONOTONIC, &deadline);
    MT_size_t fraction = (MT_size_t)deadline.tv_nsec / NANOSECONDS_PER_MICROSECOND + 1 +
                         microseconds % MICROSECONDS_PER_SECOND;
    deadline.tv_sec +=
        (time_t)(microseconds / MICROSECONDS_PER_SECOND + fraction / MICROSECONDS_PER_SECOND);
    deadline.tv_nsec = (long)(fraction % MICROSECONDS_PER_SECOND) * NANOSECONDS_PER_MICROSECOND;
    return deadline;
}

/* Returns 0 or an errno value. */
static int await_wake_up(struct vapi_cq *cq, MT_size_t microseconds)
{
    if (!microseconds)
        return sem_wait(&cq->wake_up) ? errno : 0;

    struct timespec deadline = deadline_after(microseconds);
    return sem_clockwait(&cq->wake_up, CLOCK_MONOTONIC, &deadline) ? errno : 0;
}

/* Takes the CQ's lock back. One who leaves unwoken must not leave a wake-up for a later sleeper. */
static void end_sleep(const struct sleep *sleep)
{
    struct vapi_cq *cq = sleep->cq;

    av_vapi_hold(&cq->object);
    cq->sleepers--;
    if (sleep->was_woken)
        return;
    if (cq->sleepers_unwoken)
        cq->sleepers_unwoken--;
    else
        sem_trywait(&cq->wake_up);
}

static void end_cancelled_sleep(void *argument)
{
    const struct sleep *sleep = argument;

    end_sleep(sleep);
    av_vapi_leave(&sleep->cq->object);
}

/* Lets go of the CQ's lock meanwhile; a CQ with sleepers can't be destroyed. */
static int sleep_once(struct vapi_cq *cq, MT_size_t microseconds)
{
    struct sleep sleep = {.cq = cq};
    int error;

    cq->sleepers++;
    cq->sleepers_unwoken++;
    av_vapi_notify_at_count(cq, 1);
    av_vapi_leave(&cq->object);

    pthread_cleanup_push(end_cancelled_sleep, &sleep);
    error = await_wake_up(cq, microseconds);
    pthread_cleanup_pop(0);

    sleep.was_woken = !error;
    end_sleep(&sleep);
    return error;
}

static VAPI_ret_t poll_or_sleep(struct vapi_cq *cq, MT_size_t microseconds,
                                VAPI_wc_desc_t *completion)
{
    if (cq->handler != EVAPI_POLL_CQ_UNBLOCK_HANDLER)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM,
                               "the CQ's handler is not EVAPI_POLL_CQ_UNBLOCK_HANDLER");

    VAPI_ret_t result = av_vapi_poll(cq, completion);
    if (result != VAPI_CQ_EMPTY)
        return result;
    if (cq->unblock_pending) {
        cq->unblock_pending = false;
        return VAPI_CQ_EMPTY;
    }

    int error = sleep_once(cq, microseconds);
    result = av_vapi_poll(cq, completion);
    if (result != VAPI_CQ_EMPTY || !error)
        return result;
    return error == EINTR ? VAPI_EINTR : VAPI_ETIMEOUT;
}

static VAPI_ret_t unblock(struct vapi_cq *cq)
{
    if (cq->handler != EVAPI_POLL_CQ_UNBLOCK_HANDLER)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM,
                               "the CQ's handler is not EVAPI_POLL_CQ_UNBLOCK_HANDLER");
    /* The caller can't know whether the other thread has fallen asleep yet. */
    cq->unblock_pending = !cq->sleepers_unwoken;
    av_vapi_wake_sleepers(cq);
    return VAPI_OK;
}

VAPI_ret_t EVAPI_poll_cq_block(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq, MT_size_t microseconds,
                               VAPI_wc_desc_t *completion)
{
    struct vapi_cq *found = av_vapi_enter(hca, cq, VAPI_KIND_CQ);

    if (!found)
        return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_EINVAL_CQ_HNDL));
    VAPI_ret_t result = poll_or_sleep(found, microseconds, completion);
    av_vapi_leave(&found->object);
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t EVAPI_poll_cq_unblock(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq)
{
    struct vapi_cq *found = av_vapi_enter(hca, cq, VAPI_KIND_CQ);

    if (!found)
        return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_EINVAL_CQ_HNDL));
    VAPI_ret_t result = unblock(found);
    av_vapi_leave(&found->object);
    return AV_VAPI_ANSWER(result);
}
